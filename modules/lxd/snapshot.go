package lxd

import (
	"github.com/brisk-virt/brisk.virt/pkg/lxd"
	"github.com/brisk-virt/brisk.virt/pkg/lxd/object"
	"github.com/brisk-virt/brisk.virt/pkg/lxd/snapshot"
	"github.com/brisk-virt/brisk.virt/pkg/module"
)

func snapshotModules() []module.Module {
	return singles(names{LXD: "lxd_snapshot", Incus: "incus_snapshot"}, snapshotDoc,
		func() module.Wish[*lxd.Client] { return new(snapshot.Wish) })
}

func snapshotDoc() module.Doc {
	return module.Doc{
		Summary:     "Manage a snapshot of an LXD or Incus instance",
		Description: "Takes, restores and deletes one snapshot of a container or virtual machine, and sets when it expires. Attached custom volumes are not part of it.",
		Returns: object.Returns("snapshot",
			`{"name": "before-upgrade", "instance": "web", "stateful": false, "created_at": "2031-04-17T12:00:00Z", "expires_at": "2031-05-01T12:00:00Z"}`),
		Examples: `
- name: Take a snapshot, and keep it for two weeks
  brisk.virt.lxd_snapshot:
    instance: web
    name: before-upgrade
    expiry: 2w

- name: Go back to it
  brisk.virt.lxd_snapshot:
    instance: web
    name: before-upgrade
    state: restored

- name: Delete it
  brisk.virt.lxd_snapshot:
    instance: web
    name: before-upgrade
    state: absent
`,
	}
}
