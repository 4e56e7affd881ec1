package lxd

import (
	"github.com/brisk-virt/brisk.virt/pkg/lxd"
	"github.com/brisk-virt/brisk.virt/pkg/lxd/object"
	"github.com/brisk-virt/brisk.virt/pkg/lxd/pool"
	"github.com/brisk-virt/brisk.virt/pkg/module"
)

func poolModules() []module.Module {
	return singles(names{LXD: "lxd_storage_pool", Incus: "incus_storage_pool"}, poolDoc,
		func() module.Wish[*lxd.Client] { return new(pool.Wish) })
}

func poolDoc() module.Doc {
	return module.Doc{
		Summary: "Manage an LXD or Incus storage pool",
		Description: "Creates, changes and deletes a storage pool. A change that the server cannot make in place is refused: a pool is never recreated.\n\n" +
			"Deleting a pool erases its source, so the task is refused if it sees other files there. " +
			"A task also refuses to create a pool on a source that holds data.\n\n" +
			"On a cluster, one task defines the pool on each member and then creates it. It also finishes a pool that was left pending.",
		Returns: object.Returns(lxd.Pool, `{"name": "default", "driver": "zfs", "description": "", "status": "Created", "locations": ["none"], "used_by": [],
			"config": {"size": "50GiB", "source": "/var/lib/lxd/disks/default.img", "zfs.pool_name": "default"}}`),
		Examples: `
- name: Create a pool in a loop file
  brisk.virt.lxd_storage_pool:
    name: default
    driver: zfs
    config:
      size: 50GiB

- name: Create a pool on a disk of each cluster member
  brisk.virt.lxd_storage_pool:
    name: fast
    driver: btrfs
    member_config:
      node1: {source: /dev/nvme0n1}
      node2: {source: /dev/nvme1n1}

- name: Delete a pool that holds nothing
  brisk.virt.lxd_storage_pool:
    name: fast
    state: absent
`,
	}
}
