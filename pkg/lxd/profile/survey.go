package profile

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/canonical/lxd/shared/api"

	"github.com/brisk-virt/brisk.virt/pkg/httpguard"
	"github.com/brisk-virt/brisk.virt/pkg/lxd"
	"github.com/brisk-virt/brisk.virt/pkg/lxd/instance"
	"github.com/brisk-virt/brisk.virt/pkg/lxd/object"
	"github.com/brisk-virt/brisk.virt/pkg/module"
)

// findImages names the images that give the profile to new instances. The server would silently take it off their lists.
func findImages(ctx context.Context, profile object.Subject, found *object.Findings) error {
	var images []api.Image
	if err := profile.Client.Get(ctx, lxd.Path("images")+"?recursion=1", &images); err != nil {
		return fmt.Errorf("list the images: %w", err)
	}
	for _, image := range images {
		if slices.Contains(image.Profiles, profile.Name) {
			found.Users = append(found.Users, module.User{
				Ref: lxd.View{Name: profile.Client.Project}.Ref(lxd.Image, image.Fingerprint), Label: fmt.Sprintf("image %.12s", image.Fingerprint),
			})
		}
	}
	return nil
}

// surveyEdit looks at the instances that the server will pass an edit on to.
func surveyEdit(ctx context.Context, profile object.Subject, found *object.Findings) error {
	items := liveItems(profile)
	mayWait := slices.ContainsFunc(lxd.ConfigChanges(profile.Parts[0].Before, profile.Parts[0].After), func(change module.Change) bool {
		return instance.MayWaitForStart(change.Path[0])
	})
	if !profile.Held || len(items) == 0 && profile.Mark == "" && !mayWait {
		return nil
	}
	// The server asks each guest's monitor for its status, and a slow one is no reason to fail.
	ctx = httpguard.Allow(ctx, time.Minute)
	users, err := profile.Instances(ctx)
	if err != nil {
		return err
	}
	if len(items) > 0 {
		if err := awaitResponsive(ctx, profile.Client, users, found); err != nil {
			return err
		}
	}
	markEdit(profile, items, users, found)
	if mayWait {
		if err := warnOfRestarts(ctx, profile, users, found); err != nil {
			return err
		}
	}
	if maps.EqualFunc(profile.Devices.Before, profile.Devices.After, maps.Equal) {
		return nil
	}
	catalog, edited := new(lxd.Catalog), &api.Profile{Name: profile.Name, Devices: profile.Devices.After}
	for _, user := range users {
		client := profile.Client.In(user.Project)
		devices, _, err := instance.Expand(ctx, catalog, client, user.Writable(), edited)
		if err != nil {
			return aboutUser(user, err)
		}
		harm, err := instance.CheckStorage(ctx, catalog, client, &user, devices, profile.Devices.Given)
		if err != nil {
			return aboutUser(user, err)
		}
		for _, obstacle := range harm.Blocked {
			found.Obstacles = append(found.Obstacles, aboutUser(user, obstacle))
		}
		if harm.Refusal != nil {
			found.Refusals = append(found.Refusals, aboutUser(user, harm.Refusal))
		}
	}
	return nil
}

// warnOfRestarts names the running instances that will not have all of the edit until they start again.
func warnOfRestarts(ctx context.Context, profile object.Subject, users []api.Instance, found *object.Findings) error {
	catalog := new(lxd.Catalog)
	var waiting, keys []string
	for _, user := range users {
		deferred, err := instance.DeferredByProfile(ctx, catalog, profile.Client.In(user.Project), &user, profile.Name, profile.Parts[0].After)
		if err != nil {
			return aboutUser(user, err)
		} else if len(deferred) > 0 {
			waiting, keys = append(waiting, lxd.Describe("instance", user.Name, user.Project)), append(keys, deferred...)
		}
	}
	if slices.Sort(keys); len(waiting) > 0 {
		found.Warnings = append(found.Warnings,
			fmt.Sprintf("running instances take up %s only when they start again; restart %s", module.Abridge(slices.Compact(keys)), module.Abridge(waiting)))
	}
	return nil
}

// awaitResponsive waits for the status Error to clear, because the server would skip a running instance that has it.
func awaitResponsive(ctx context.Context, client *lxd.Client, users []api.Instance, found *object.Findings) error {
	for _, user := range users {
		if instance.Unresponsive(&user) == nil {
			continue
		}
		now, err := instance.Read(ctx, client.In(user.Project), user.Name)
		if err != nil {
			return aboutUser(user, err)
		}
		if obstacle := instance.Unresponsive(now); obstacle != nil {
			found.Obstacles = append(found.Obstacles, aboutUser(user, obstacle))
			break
		}
	}
	return nil
}

func aboutUser(user api.Instance, err error) error {
	err = fmt.Errorf("%s has this profile: %w", lxd.Describe("instance", user.Name, user.Project), err)
	return module.About(lxd.View{Name: user.Project}.Ref(lxd.Instance, user.Name), err)
}
