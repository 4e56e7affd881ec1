package lxd

import (
	"github.com/brisk-virt/brisk.virt/pkg/lxd"
	"github.com/brisk-virt/brisk.virt/pkg/lxd/object"
	"github.com/brisk-virt/brisk.virt/pkg/lxd/volume"
	"github.com/brisk-virt/brisk.virt/pkg/module"
)

func volumeModules() []module.Module {
	return singles(names{LXD: "lxd_storage_volume", Incus: "incus_storage_volume"}, volumeDoc,
		func() module.Wish[*lxd.Client] { return new(volume.Wish) })
}

func volumeDoc() module.Doc {
	return module.Doc{
		Summary:     "Manage an LXD or Incus custom storage volume",
		Description: "Creates, changes, grows and deletes a custom volume, which instances attach as a disk device. Deleting a volume deletes its snapshots and backups.",
		Notes: []string{"A project without C(features.storage.volumes) uses the default project's volumes. " +
			"A change through such a project gives a warning, and a deletion is refused."},
		Returns: object.Returns(lxd.Volume, `{"name": "data", "type": "custom", "content_type": "filesystem", "description": "", "location": "none",
			"config": {"size": "10GiB"}, "used_by": ["/1.0/instances/db"]}`),
		Examples: `
- name: Create a volume, or grow it
  brisk.virt.lxd_storage_volume:
    pool: default
    name: database-data
    config:
      size: 20GiB
      snapshots.schedule: "@daily"

- name: Create a disk for a virtual machine on one cluster member
  brisk.virt.lxd_storage_volume:
    pool: default
    name: scratch
    content_type: block
    target: node2

- name: Restore a volume, unless it exists
  brisk.virt.lxd_storage_volume:
    pool: default
    name: web-data
    source: {type: backup, path: /srv/backups/web-data.tar.gz}

- name: Delete a volume that nothing uses
  brisk.virt.lxd_storage_volume:
    pool: default
    name: scratch
    state: absent
`,
	}
}
