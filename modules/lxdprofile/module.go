// Package lxdprofile is lxd_profile and incus_profile.
package lxdprofile

import (
	"context"

	"github.com/brisk-virt/brisk.virt/pkg/argspec"
	"github.com/brisk-virt/brisk.virt/pkg/lxd"
	"github.com/brisk-virt/brisk.virt/pkg/lxd/object"
	"github.com/brisk-virt/brisk.virt/pkg/module"
)

// Modules returns the module under both of its names.
func Modules() []module.Module {
	names := lxd.Names{LXD: "lxd_profile", Incus: "incus_profile", Replaces: "community.general.lxd_profile"}
	return lxd.Modules(names, doc, func(connection lxd.Connection) module.Task { return &task{Task: object.Task{Connection: connection}} })
}

const noun = "profile"

type task struct {
	object.Task
	merge bool
}

func (t *task) Spec() argspec.Spec {
	return t.Declare(noun, "The whole configuration, unless O(merge_profile) is set. Left out, it stays as it is.",
		argspec.Option{Name: "devices", Into: &t.Devices, TakesMasks: true,
			Doc: "All devices, by name, unless O(merge_profile) is set. Left out, they stay as they are. " +
				"A C(tpm) device that instances use loses their keys when it goes, so it is only removed by giving it as null."},
		argspec.Option{Name: "merge_profile", Into: &t.merge, Default: false,
			Doc: "Keep the keys, devices and device properties that the task does not list. An empty or null value removes a key or a property, and null a device."},
		t.NewNameOption(), t.ForceOption("an image names it as a profile for new instances"), lxd.ProjectOption(&t.Project))
}

func (t *task) Run(ctx context.Context, run *module.Run) error {
	t.Replace = !t.merge
	return t.Converge(ctx, run, object.Kind{
		Noun: noun, Collection: []string{"profiles"}, Feature: "features.profiles",
		UpdateAction: "apply_profile_configs", Builtin: "default", HasDevices: true, BeforeDeletion: findImages, BeforeChange: surveyEdit,
	})
}

func doc() module.Doc {
	return module.Doc{
		Summary: "Manage an LXD or Incus profile",
		Description: "Creates, changes, renames and deletes a profile: configuration and devices that instances share. " +
			"The server applies a change to every instance that has the profile.",
		Notes:   []string{"A project without C(features.profiles) uses the default project's profiles. A change through it warns, and a deletion or renaming is refused."},
		Returns: object.Returns(noun, `{"name": "small", "description": "", "config": {"limits.cpu": "1"}, "devices": {}, "used_by": ["/1.0/instances/web"]}`),
		Examples: `
- name: Define a size
  brisk.virt.lxd_profile:
    name: small
    config:
      limits.cpu: 1
      limits.memory: 512MiB

- name: Give the default profile a root disk, and keep its other devices
  brisk.virt.lxd_profile:
    name: default
    merge_profile: true
    devices:
      root: {type: disk, path: /, pool: default}

- name: Rename a profile
  brisk.virt.lxd_profile:
    name: small
    new_name: tiny

- name: Delete a profile
  brisk.virt.lxd_profile:
    name: tiny
    state: absent
`,
	}
}
