// Package project manages the projects of an LXD or Incus server.
package project

import (
	"strings"

	"github.com/canonical/lxd/shared"

	"github.com/brisk-virt/brisk.virt/pkg/argspec"
	"github.com/brisk-virt/brisk.virt/pkg/lxd"
	"github.com/brisk-virt/brisk.virt/pkg/lxd/object"
	"github.com/brisk-virt/brisk.virt/pkg/module"
)

// Wish is what a task wants of one project.
type Wish struct {
	object.Wish
	merge bool
}

func (t *Wish) Spec() argspec.Spec {
	return t.Declare(lxd.Project, "The whole configuration, unless O(merge_project) is set. If the task leaves this out, it stays as it is. "+
		"C(features.*) keys change only when they are listed, and only in an empty project.",
		argspec.Option{Name: "merge_project", Into: &t.merge, Default: false, Doc: "Keep the keys that O(config) does not list. An empty or null value removes one."},
		t.NewNameOption())
}

func (t *Wish) Check(run *module.Run) error {
	t.Replace = !t.merge
	return t.Settle(run, rules())
}

func rules() object.Kind {
	return object.Kind{
		Noun: lxd.Project, Collection: []string{"projects"}, UpdateAction: "apply_projects_configs", Builtin: "default",
		Satisfied: sameFeature, Lasts: isFeature, RenameNeedsUnused: true,
		// Zones can be switched on at any time.
		NeedsUnused:    func(key string) bool { return isFeature(key) && key != "features.networks.zones" },
		Incidental:     func(user object.User) bool { return user.Noun == "profile" && user.Name == "default" },
		BeforeDeletion: surveyDeletion, BeforeChange: surveyFeatures,
		Defaults: defaultFeatures(), Holds: holds, Foresee: foreseeProfile,
	}
}

func isFeature(key string) bool { return strings.HasPrefix(key, "features.") }

// sameFeature treats equivalent values, such as unset and false, as equal. The server would refuse even that change in a
// project that is in use.
func sameFeature(have map[string]string, key, want string) bool {
	return isFeature(key) && (shared.IsTrue(have[key]) && shared.IsTrue(want) || shared.IsFalseOrEmpty(have[key]) && shared.IsFalseOrEmpty(want))
}
