// Package lxdstoragepool is lxd_storage_pool and incus_storage_pool.
package lxdstoragepool

import (
	"context"
	"fmt"
	"path"

	"github.com/brisk-virt/brisk.virt/pkg/argspec"
	"github.com/brisk-virt/brisk.virt/pkg/lxd"
	"github.com/brisk-virt/brisk.virt/pkg/lxd/object"
	"github.com/brisk-virt/brisk.virt/pkg/module"
)

// Modules returns the module under both of its names.
func Modules() []module.Module {
	names := lxd.Names{LXD: "lxd_storage_pool", Incus: "incus_storage_pool"}
	return lxd.Modules(names, doc, func(connection lxd.Connection) module.Task { return &task{Task: object.Task{Connection: connection}} })
}

const noun = "storage pool"

type task struct {
	object.Task
	driver string
}

func memberKeys() []string {
	return []string{"source", "source.wipe", "source.recover", "size", "zfs.pool_name", "lvm.vg_name", "lvm.thinpool_name", "lvm.vg.force_reuse"}
}

func (t *task) Spec() argspec.Spec {
	return t.Declare(noun, object.MergedConfigDoc+" C(source) cannot be changed, C(size) can only grow, and C(source.wipe) and C(source.recover) count only at creation.",
		argspec.Option{Name: "driver", Into: &t.driver,
			Doc: "The driver, such as V(dir), V(btrfs), V(lvm), V(zfs) or V(ceph). It is needed to create the pool, and cannot be changed."},
		t.MemberConfigOption(memberKeys()), t.ForceOption("an instance reaches its folder by a path on the host"))
}

func (t *task) Run(ctx context.Context, run *module.Run) error {
	return t.Converge(ctx, run, object.Kind{
		Noun: noun, Collection: []string{"storage-pools"}, MemberKeys: memberKeys(), Satisfied: satisfied, Vet: vet,
		Incidental: isImageCopy, BeforeDeletion: surveyDeletion, BeforeChange: surveyChange,
	}, object.Trait{Field: "driver", Want: t.driver, Required: true})
}

// isImageCopy picks the unpacked images, which the server makes again when it needs them.
func isImageCopy(user object.User) bool { return user.Noun == "image" }

func satisfied(have map[string]string, key, want string) bool {
	// The server gives every pool a source when it builds it.
	built := have["source"] != ""
	switch key {
	case "source":
		// Drivers replace a device's path with the name or UUID of what they made on it.
		return built && (want == "" || path.Clean(want) == path.Clean(have[key]) || want == have["volatile.initial_source"])
	case "source.wipe", "source.recover":
		return built
	case "size":
		return object.SameSize(have[key], want)
	}
	return false
}

func vet(key, before, after string) error {
	switch {
	case key == "source" && before != "":
		return fmt.Errorf("its source is %s, and cannot be changed to %s in place; create another pool, and move the volumes there", before, after)
	case key == "size" && before != "" && object.SameSize(after, "0"):
		return fmt.Errorf("its size is %s, and cannot be unset; give at least the present size", before)
	case key == "size":
		return object.OnlyGrows(before, after)
	}
	return nil
}

func doc() module.Doc {
	return module.Doc{
		Summary: "Manage an LXD or Incus storage pool",
		Description: "Creates, changes and deletes a storage pool. A change that the server cannot make in place is refused: a pool is never recreated.\n\n" +
			"Deleting a pool erases its source, so the task is refused if it sees other files there. " +
			"It is also refused to create a pool on a source that holds data.\n\n" +
			"On a cluster one task does the step on each member and the final one, and finishes a pool that was left pending.",
		Returns: object.Returns(noun, `{"name": "default", "driver": "zfs", "description": "", "status": "Created", "locations": ["none"], "used_by": [],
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
