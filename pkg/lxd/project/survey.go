package project

import (
	"context"
	"slices"

	"github.com/canonical/lxd/shared"
	"github.com/canonical/lxd/shared/api"

	"github.com/brisk-virt/brisk.virt/pkg/lxd"
	"github.com/brisk-virt/brisk.virt/pkg/lxd/object"
	"github.com/brisk-virt/brisk.virt/pkg/module"
)

// surveyFeatures lists the project's default profile as lost if features.profiles is turned off.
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
		} else if image != nil && lxd.IsOnlyCached(image) && user.Project == project.Name {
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
