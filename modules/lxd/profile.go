package lxd

import (
	"github.com/brisk-virt/brisk.virt/pkg/lxd"
	"github.com/brisk-virt/brisk.virt/pkg/lxd/object"
	"github.com/brisk-virt/brisk.virt/pkg/lxd/profile"
	"github.com/brisk-virt/brisk.virt/pkg/module"
)

func profileModules() []module.Module {
	return singles(names{LXD: "lxd_profile", Incus: "incus_profile", Replaces: "community.general.lxd_profile"}, profileDoc,
		func() module.Wish[*lxd.Client] { return new(profile.Wish) })
}

func profileDoc() module.Doc {
	return module.Doc{
		Summary: "Manage an LXD or Incus profile",
		Description: "Creates, changes, renames and deletes a profile: configuration and devices that instances share. " +
			"The server applies a change to every instance that has the profile.",
		Notes: []string{"A project without C(features.profiles) uses the default project's profiles. " +
			"A change through such a project gives a warning, and a deletion or renaming is refused."},
		Returns: object.Returns(lxd.Profile, `{"name": "small", "description": "", "config": {"limits.cpu": "1"}, "devices": {}, "used_by": ["/1.0/instances/web"]}`),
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
