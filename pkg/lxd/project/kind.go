package project

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strconv"

	"github.com/canonical/lxd/shared"
	"github.com/canonical/lxd/shared/api"

	"github.com/brisk-virt/brisk.virt/pkg/lxd"
	"github.com/brisk-virt/brisk.virt/pkg/lxd/object"
	"github.com/brisk-virt/brisk.virt/pkg/module"
)

// Kind makes the projects a section of fleets and exports.
func Kind() module.Kind[*lxd.Client] {
	return module.Kind[*lxd.Client]{
		Section: "projects", Module: "lxd_project", List: list, Sweep: object.SweepRenamed,
		New: func() module.Entry[*lxd.Client] { return new(Wish) },
	}
}

// defaultFeatures are those that a new project has unless it is told otherwise.
func defaultFeatures() map[string]string {
	return map[string]string{"features.images": "true", "features.profiles": "true", "features.storage.volumes": "true", "features.storage.buckets": "true"}
}

func holds(name string, config map[string]string) []module.Ref {
	if value, given := config["features.profiles"]; given && !shared.IsTrue(value) {
		return nil
	}
	return []module.Ref{lxd.View{Name: name}.Ref(lxd.Profile, "default")}
}

// foreseeProfile tells the preview about the default profile that the server creates when features.profiles is turned on.
func foreseeProfile(ctx context.Context, client *lxd.Client, name string, before, after map[string]string) error {
	if shared.IsTrue(before["features.profiles"]) || !shared.IsTrue(after["features.profiles"]) {
		return nil
	}
	server, err := client.Kind(ctx)
	if err != nil {
		return err
	}
	description := fmt.Sprintf("Default %s profile for project %s", map[lxd.Flavour]string{lxd.LXD: "LXD", lxd.Incus: "Incus"}[server], name)
	return client.In(name).Expect(ctx, lxd.Path("profiles", "default"), api.Profile{Name: "default", Description: description})
}

func list(ctx context.Context, client *lxd.Client, run *module.Run) ([]module.Found, error) {
	info, err := client.Info(ctx)
	if err != nil {
		return nil, err
	}
	defaults := defaultFeatures()
	if !slices.Contains(info.APIExtensions, "storage_buckets") {
		delete(defaults, "features.storage.buckets")
	}
	return object.List(ctx, client, run, rules(), func(project object.Listed) bool {
		config := project.Configs[0]
		maps.DeleteFunc(config, func(key, _ string) bool { return isFeature(key) })
		for key := range lxd.MergeConfig(defaults, project.Stored[0]) {
			if on := shared.IsTrue(project.Stored[0][key]); isFeature(key) && on != shared.IsTrue(defaults[key]) && project.Name != api.ProjectDefaultName {
				config[key] = strconv.FormatBool(on)
			}
		}
		return !project.IsBlankBuiltin() && (!client.Confined || project.Name == client.Project)
	})
}
