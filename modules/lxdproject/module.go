// Package lxdproject is lxd_project and incus_project.
package lxdproject

import (
	"context"
	"slices"
	"strings"

	"github.com/canonical/lxd/shared"
	"github.com/canonical/lxd/shared/api"

	"github.com/brisk-virt/brisk.virt/pkg/argspec"
	"github.com/brisk-virt/brisk.virt/pkg/lxd"
	"github.com/brisk-virt/brisk.virt/pkg/lxd/object"
	"github.com/brisk-virt/brisk.virt/pkg/module"
)

// Modules returns the module under both of its names.
func Modules() []module.Module {
	names := lxd.Names{LXD: "lxd_project", Incus: "incus_project", Replaces: "community.general.lxd_project"}
	return lxd.Modules(names, doc, func(connection lxd.Connection) module.Task { return &task{Task: object.Task{Connection: connection}} })
}

const noun = "project"

type task struct {
	object.Task
	merge bool
}

func (t *task) Spec() argspec.Spec {
	return t.Declare(noun, "The whole configuration, unless O(merge_project) is set. Left out, it stays as it is. "+
		"C(features.*) keys change only when they are listed, and only in an empty project.",
		argspec.Option{Name: "merge_project", Into: &t.merge, Default: false, Doc: "Keep the keys that O(config) does not list. An empty or null value removes one."},
		t.NewNameOption())
}

func (t *task) Run(ctx context.Context, run *module.Run) error {
	t.Replace = !t.merge
	return t.Converge(ctx, run, object.Kind{
		Noun: noun, Collection: []string{"projects"}, UpdateAction: "apply_projects_configs", Builtin: "default",
		Satisfied: sameFeature, Lasts: isFeature, RenameNeedsUnused: true,
		// Zones can be switched on at any time.
		NeedsUnused:    func(key string) bool { return isFeature(key) && key != "features.networks.zones" },
		Incidental:     func(user object.User) bool { return user.Noun == "profile" && user.Name == "default" },
		BeforeDeletion: surveyDeletion, BeforeChange: surveyFeatures,
	})
}

// surveyFeatures knows that a project loses its default profile when it stops having profiles of its own.
func surveyFeatures(ctx context.Context, project object.Subject, found *object.Findings) error {
	if shared.IsTrue(project.Parts[0].After["features.profiles"]) {
		return nil
	}
	return loseProfile(ctx, project, found)
}

// surveyDeletion finds the images that the server only keeps as a cache. Newer servers delete those with the project by themselves.
func surveyDeletion(ctx context.Context, project object.Subject, found *object.Findings) error {
	var cached []string
	for _, user := range project.Users() {
		if user.Noun != "image" {
			continue
		}
		image, err := lxd.Find[api.Image](ctx, project.Client.In(project.Name), lxd.Path("images", user.Name))
		if err != nil {
			return err
		} else if image != nil && image.Cached && len(image.Aliases) == 0 && user.Project == project.Name {
			found.Swept, cached = append(found.Swept, user), append(cached, user.Name)
		}
	}
	found.Lose("cached_images", cached)
	return loseProfile(ctx, project, found)
}

// loseProfile lists the project's own default profile, with all that it holds.
func loseProfile(ctx context.Context, project object.Subject, found *object.Findings) error {
	if !shared.IsTrue(project.Parts[0].Before["features.profiles"]) {
		return nil
	}
	profile, err := lxd.Find[api.Profile](ctx, project.Client.In(project.Name), lxd.Path("profiles", "default"))
	if profile != nil {
		found.Lost = slices.Concat(found.Lost,
			[]module.Change{module.Changed(object.Present, nil, "profiles", "default", "state")},
			lxd.ConfigChanges(profile.Config, nil, "profiles", "default", "config"),
			lxd.DeviceChanges(profile.Devices, nil, "profiles", "default", "devices"),
		)
	}
	return err
}

func isFeature(key string) bool { return strings.HasPrefix(key, "features.") }

// sameFeature spares a project in use a change, such as from unset to false, that the server would refuse.
func sameFeature(have map[string]string, key, want string) bool {
	return isFeature(key) && (shared.IsTrue(have[key]) && shared.IsTrue(want) || shared.IsFalseOrEmpty(have[key]) && shared.IsFalseOrEmpty(want))
}

func doc() module.Doc {
	return module.Doc{
		Summary: "Manage an LXD or Incus project",
		Description: "Creates, changes, renames and deletes a project. Only an empty project can be renamed or deleted; " +
			"its default profile and its cached images do not keep it from being deleted, and go with it.",
		Returns: object.Returns(noun, `{"name": "shop", "description": "", "config": {"features.images": "true", "features.profiles": "true"}, "used_by": []}`),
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
