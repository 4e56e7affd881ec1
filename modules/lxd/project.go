package lxd

import (
	"github.com/brisk-virt/brisk.virt/pkg/lxd"
	"github.com/brisk-virt/brisk.virt/pkg/lxd/object"
	"github.com/brisk-virt/brisk.virt/pkg/lxd/project"
	"github.com/brisk-virt/brisk.virt/pkg/module"
)

func projectModules() []module.Module {
	return singles(names{LXD: "lxd_project", Incus: "incus_project", Replaces: "community.general.lxd_project"}, projectDoc,
		func() module.Wish[*lxd.Client] { return new(project.Wish) })
}

func projectDoc() module.Doc {
	return module.Doc{
		Summary: "Manage an LXD or Incus project",
		Description: "Creates, changes, renames and deletes a project. Only an empty project can be renamed or deleted; " +
			"its default profile and its cached images do not keep it from being deleted, and go with it.",
		Returns: object.Returns(lxd.Project, `{"name": "shop", "description": "", "config": {"features.images": "true", "features.profiles": "true"}, "used_by": []}`),
		Examples: `
- name: Create a project that shares the default project's images
  brisk.virt.lxd_project:
    name: shop
    description: The web shop
    config:
      features.images: false
      limits.instances: 10

- name: Raise one limit, and keep the other keys
  brisk.virt.lxd_project:
    name: shop
    merge_project: true
    config:
      limits.instances: 20

- name: Delete an empty project
  brisk.virt.lxd_project:
    name: shop
    state: absent
`,
	}
}
