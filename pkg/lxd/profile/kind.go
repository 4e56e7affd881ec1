package profile

import (
	"context"

	"github.com/brisk-virt/brisk.virt/pkg/lxd"
	"github.com/brisk-virt/brisk.virt/pkg/lxd/object"
	"github.com/brisk-virt/brisk.virt/pkg/module"
)

// Kind makes the profiles a section of fleets and exports.
func Kind() module.Kind[*lxd.Client] {
	return module.Kind[*lxd.Client]{
		Section: "profiles", Module: "lxd_profile",
		Doc: "O(state=absent) keeps the profile C(default), and only removes from it the listed devices that refer to an object which the " +
			"task removes.",
		List: list, Sweep: object.SweepRenamed,
		New: func() module.Entry[*lxd.Client] { return new(Wish) },
	}
}

func list(ctx context.Context, client *lxd.Client, run *module.Run) ([]module.Found, error) {
	return object.List(ctx, client, run, rules(), func(profile object.Listed) bool { return !profile.IsBlankBuiltin() })
}
