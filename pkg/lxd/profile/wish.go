// Package profile manages the profiles of an LXD or Incus server.
package profile

import (
	"github.com/brisk-virt/brisk.virt/pkg/argspec"
	"github.com/brisk-virt/brisk.virt/pkg/lxd"
	"github.com/brisk-virt/brisk.virt/pkg/lxd/object"
	"github.com/brisk-virt/brisk.virt/pkg/module"
)

// Wish is what a task wants of one profile.
type Wish struct {
	object.Wish
	merge bool
}

func (t *Wish) Spec() argspec.Spec {
	return t.Declare(lxd.Profile, "The whole configuration, unless O(merge_profile) is set. If the task leaves this out, it stays as it is.",
		argspec.Option{Name: "devices", Into: &t.Devices, TakesMasks: true,
			Doc: "All devices, by name, unless O(merge_profile) is set. If the task leaves this out, they stay as they are. " +
				"A C(tpm) device loses the instances' keys when it is removed, so to remove one that instances use you must give it as null."},
		argspec.Option{Name: "merge_profile", Into: &t.merge, Default: false,
			Doc: "Keep the keys, devices and device properties that the task does not list. An empty or null value removes a key or a property, and null a device."},
		t.NewNameOption(), t.ForceOption("an image names it as a profile for new instances"), lxd.ProjectOption(&t.Project))
}

func (t *Wish) Check(run *module.Run) error {
	t.Replace = !t.merge
	return t.Settle(run, rules())
}

func rules() object.Kind {
	return object.Kind{
		Noun: lxd.Profile, Collection: []string{"profiles"},
		UpdateAction: "apply_profile_configs", Builtin: "default", HasDevices: true, BeforeDeletion: findImages, BeforeChange: surveyEdit,
	}
}
