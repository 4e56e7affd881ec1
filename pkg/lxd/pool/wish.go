// Package pool manages the storage pools of an LXD or Incus server.
package pool

import (
	"fmt"
	"path"

	"github.com/brisk-virt/brisk.virt/pkg/argspec"
	"github.com/brisk-virt/brisk.virt/pkg/lxd"
	"github.com/brisk-virt/brisk.virt/pkg/lxd/object"
	"github.com/brisk-virt/brisk.virt/pkg/module"
)

// Wish is what a task wants of one pool.
type Wish struct {
	object.Wish
	driver string
}

func memberKeys() []string {
	return []string{"source", "source.wipe", "source.recover", "size", "zfs.pool_name", "lvm.vg_name", "lvm.thinpool_name", "lvm.vg.force_reuse"}
}

func (t *Wish) Spec() argspec.Spec {
	return t.Declare(lxd.Pool, object.MergedConfigDoc+" C(source) cannot be changed, C(size) can only grow, and C(source.wipe) and C(source.recover) count only at creation.",
		argspec.Option{Name: "driver", Into: &t.driver,
			Doc: "The driver, such as V(dir), V(btrfs), V(lvm), V(zfs) or V(ceph). It is needed to create the pool, and cannot be changed."},
		t.MemberConfigOption(memberKeys()), t.ForceOption("an instance reaches its folder by a path on the host"))
}

func (t *Wish) Check(run *module.Run) error {
	return t.Settle(run, rules(), object.Trait{Field: "driver", Want: t.driver, Required: true})
}

func rules() object.Kind {
	return object.Kind{
		Noun: lxd.Pool, Collection: []string{"storage-pools"}, MemberKeys: memberKeys(), Satisfied: satisfied, Vet: vet,
		Incidental: isImageCopy, BeforeDeletion: surveyDeletion, BeforeChange: surveyChange,
	}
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
