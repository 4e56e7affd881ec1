package image

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"slices"

	"github.com/canonical/lxd/shared/api"

	"github.com/brisk-virt/brisk.virt/pkg/lxd"
	"github.com/brisk-virt/brisk.virt/pkg/lxd/object"
	"github.com/brisk-virt/brisk.virt/pkg/module"
)

// Plan implements module.Resource.
func (t *Wish) Plan(have observation) (plan module.Plan, err error) {
	image := have.image()
	plan.Missing = have.missing
	switch {
	case t.state == object.Absent:
		err = t.planDeletion(&plan, have)
	case image == nil && t.path == "" && t.source == nil && t.original.instance == "" && have.spare == nil:
		plan.Missing = append(plan.Missing, fmt.Errorf("no image goes by %q; give path or source to bring it in", cmp.Or(t.fingerprint, t.label)))
	default:
		err = t.planPresence(&plan, have)
		t.planCleanup(&plan, have)
	}
	have.scope.Annotate(&plan, t.state)
	t.link(&plan, have)
	return plan, err
}

// starting returns the image before the task's settings apply. For an image that does not exist yet, it returns what is
// known.
func (t *Wish) starting(have observation) api.Image {
	switch {
	case have.image() != nil:
		return *have.image()
	case have.spare != nil:
		return api.Image{Fingerprint: have.spare.Fingerprint, Profiles: usualProfiles()}
	case t.hashed:
		return api.Image{Fingerprint: t.fingerprint, Profiles: usualProfiles()}
	}
	return api.Image{Fingerprint: module.Unknown, Profiles: usualProfiles()}
}

// usualProfiles are those that the server gives a new image.
func usualProfiles() []string { return []string{"default"} }

func (t *Wish) planPresence(plan *module.Plan, have observation) error {
	before := t.starting(have)
	after, err := t.settingsOver(before)
	if err != nil {
		return err
	}
	changes := settingChanges(before, after)

	switch {
	case have.image() == nil:
		if have.noFile != nil {
			plan.Missing = append(plan.Missing, have.noFile)
		}
		if t.original.instance != "" {
			t.planOriginal(plan)
			changes = append(changes, module.Changed(nil, t.original.name(), "published_from"))
		}
		if t.publishesCredentials() && !t.canPin() {
			plan.Warnings = append(plan.Warnings, "unless the server has the image already, the task stops after the download, "+
				"since a public image would show anybody the credentials of its source")
		}
		plan.Add("create", func(ctx context.Context) error { return t.fetch(ctx, have) },
			append(changes, module.Changed(object.Absent, object.Present, "state"), module.Changed(nil, before.Fingerprint, "fingerprint"))...)
	case changes != nil:
		plan.Add("update", func(ctx context.Context) error { return t.update(ctx, before.Fingerprint, t.settingsOver) }, changes...)
	}
	if before.Cached {
		plan.Warnings = append(plan.Warnings, "the server has only cached it for an instance, and deletes it when it lies unused; "+
			"to keep it for good, delete it with state absent and run this task again")
	}
	if after.Public && remembersCredentials(&after) {
		plan.Warnings = append(plan.Warnings, "anybody can read the credentials in the server's record of its source; "+
			"change them, and make the image private or bring it in anew")
	}
	plan.Warnings = append(plan.Warnings, lxd.LostValues(after.Properties)...)
	after.Aliases = t.planAliases(plan, have, before)
	plan.Predicted = module.Data{"image": t.describe(&after)}
	if t.purgeAliases && slices.ContainsFunc(before.Aliases, func(alias api.ImageAlias) bool { return !slices.Contains(t.aliases, alias.Name) }) {
		return have.scope.Owns()
	}
	return nil
}

// planAliases returns the aliases that the image will have.
func (t *Wish) planAliases(plan *module.Plan, have observation, before api.Image) (after []api.ImageAlias) {
	// Steps after a download learn the fingerprint only when they run.
	fingerprint := func() string { return cmp.Or(t.fetched, before.Fingerprint) }
	for _, alias := range t.aliases {
		after = append(after, api.ImageAlias{Name: alias})
		if holder := have.holders[alias]; holder != before.Fingerprint {
			plan.Destructive = plan.Destructive || holder != ""
			plan.Add("set_alias", func(ctx context.Context) error { return t.setAlias(ctx, alias, fingerprint()) },
				lxd.ValueChanges(holder, before.Fingerprint, "aliases", alias)...)
		}
	}
	for _, alias := range before.Aliases {
		switch {
		case slices.Contains(t.aliases, alias.Name):
		case t.purgeAliases:
			plan.Destroy("delete_alias", func(ctx context.Context) error {
				return object.Write(ctx, t.client, lxd.Request{Method: http.MethodDelete, Path: aliasPath(alias.Name)})
			}, module.Changed(before.Fingerprint, nil, "aliases", alias.Name))
		default:
			after = append(after, alias)
		}
	}
	return after
}

// settingsOver returns the image with the task's settings applied.
func (t *Wish) settingsOver(image api.Image) (api.Image, error) {
	properties, err := lxd.KeepConfig("properties", t.properties, image.Properties)
	if err != nil {
		return image, err
	}
	if t.description != nil {
		if properties["description"], err = lxd.KeepDescription(*t.description, image.Properties["description"]); err != nil {
			return image, err
		}
	}
	image.Properties = lxd.MergeConfig(image.Properties, properties)
	if image = withSources(image); t.fetched != "" && t.original.instance != "" && !t.isPublished(&image) {
		image = withSources(image, t.fileName())
	} else if t.fetched != "" && t.source != nil && t.fingerprint == "" && !t.source.gave(&image, t.registries) {
		image = withSources(image, t.source.String())
	}
	// Once a task asks for the image, it no longer counts as only cached for a rebuild.
	delete(image.Properties, lxd.CacheProperty)
	if t.profiles != nil {
		image.Profiles = t.profiles
	}
	if t.public != nil {
		if *t.public && !image.Public && remembersCredentials(&image) {
			return image, errWouldPublishCredentials
		}
		image.Public = *t.public
	}
	if t.autoUpdate != nil {
		image.AutoUpdate = *t.autoUpdate
	}
	return image, nil
}

func settingChanges(before, after api.Image) []module.Change {
	changes := append(lxd.ConfigChanges(before.Properties, after.Properties, "properties"), lxd.SetChanges(before.Profiles, after.Profiles, "profiles")...)
	if before.Public != after.Public {
		changes = append(changes, module.Changed(before.Public, after.Public, "public"))
	}
	if before.AutoUpdate != after.AutoUpdate {
		changes = append(changes, module.Changed(before.AutoUpdate, after.AutoUpdate, "auto_update"))
	}
	return changes
}

// Report implements module.Resource.
func (t *Wish) Report(_ context.Context, outcome module.Outcome[observation]) (module.Data, error) {
	return module.Data{"old_state": object.StateOf(outcome.Before.image()), "image": t.describe(outcome.Now.image())}, nil
}

func aliasNames(image *api.Image) []string {
	names := []string{}
	for _, alias := range image.Aliases {
		names = append(names, alias.Name)
	}
	slices.Sort(names)
	return names
}

func (t *Wish) describe(image *api.Image) module.Data {
	if image == nil {
		return module.Data{}
	}
	return module.Data{
		"fingerprint": image.Fingerprint, "aliases": aliasNames(image), "type": image.Type, "architecture": image.Architecture, "size": image.Size,
		"public": image.Public, "auto_update": image.AutoUpdate, "properties": lxd.ShownConfig(t.run, image.Properties),
		"profiles": append([]string{}, slices.Sorted(slices.Values(image.Profiles))...),
	}
}
