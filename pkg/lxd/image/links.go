package image

import (
	"cmp"
	"context"
	"slices"
	"strconv"
	"strings"

	"github.com/canonical/lxd/shared/api"

	"github.com/brisk-virt/brisk.virt/pkg/lxd"
	"github.com/brisk-virt/brisk.virt/pkg/lxd/object"
	"github.com/brisk-virt/brisk.virt/pkg/module"
)

// Refs implements module.Entry. Entries may well share an image, but not an alias.
func (t *Wish) Refs() []module.Ref {
	view := lxd.View{Name: t.project}
	return append(aliasRefs(view, t.aliases), view.Ref(lxd.Image, cmp.Or(t.fingerprint, t.label)))
}

// Needs implements module.Entry.
func (t *Wish) Needs() []module.Ref {
	view := lxd.View{Name: t.project}
	return append(lxd.OrShared(view.Uses(t.profiles, nil)), lxd.View{}.Ref(lxd.Image, t.fingerprint), view.Ref(lxd.Instance, t.original.instance))
}

// Absent implements module.Entry.
func (t *Wish) Absent() bool { return t.state == object.Absent }

func aliasRefs(view lxd.View, aliases []string) (refs []module.Ref) {
	for _, alias := range aliases {
		refs = append(refs, view.Ref(lxd.ImageAlias, alias))
	}
	return refs
}

// link tells a fleet how the plan affects other objects.
func (t *Wish) link(plan *module.Plan, have observation) {
	plan.Owner = have.owner
	for _, image := range have.images {
		plan.Is = append(plan.Is, have.view.Ref(lxd.Image, image.Fingerprint))
		if t.Absent() {
			plan.Ends = slices.Concat(plan.Ends, plan.Is[len(plan.Is)-1:], aliasRefs(have.view, aliasNames(image)))
		}
	}
	if t.Absent() {
		return
	}
	plan.Uses = have.view.Uses(t.profiles, nil)
	if image := have.image(); image != nil && t.profiles != nil {
		for _, name := range image.Profiles {
			if !slices.Contains(t.profiles, name) {
				plan.Releases = append(plan.Releases, have.view.Ref(lxd.Profile, name))
			}
		}
	}
	if have.spare != nil {
		plan.Reads = []module.Ref{lxd.View{}.Ref(lxd.Image, have.spare.Fingerprint)}
	}
	// In a preview, an image that another entry will create already looks present. So this entry must wait for that one.
	fingerprint := t.starting(have).Fingerprint
	if ref := have.view.Ref(lxd.Image, fingerprint); have.image() != nil {
		plan.Reads = append(plan.Reads, ref)
	} else if fingerprint != module.Unknown {
		plan.Makes = append(plan.Makes, ref)
	}
	for _, alias := range t.aliases {
		if have.holders[alias] != fingerprint {
			plan.Makes = append(plan.Makes, have.view.Ref(lxd.ImageAlias, alias))
		}
	}
}

// Foresee implements module.Foreseer.
func (t *Wish) Foresee(ctx context.Context, have observation) error {
	if t.Absent() {
		return nil
	}
	future, err := t.settingsOver(t.starting(have))
	if err != nil {
		return err
	}
	for _, other := range have.all {
		// The task's aliases move to this image, so the other images lose them.
		had := len(other.Aliases)
		other.Aliases = slices.DeleteFunc(slices.Clone(other.Aliases), func(alias api.ImageAlias) bool { return slices.Contains(t.aliases, alias.Name) })
		if other.Fingerprint == future.Fingerprint {
			future.Aliases = other.Aliases
		} else if len(other.Aliases) < had {
			err = cmp.Or(err, t.client.Expect(ctx, lxd.Path("images", other.Fingerprint), other))
		}
	}
	for _, alias := range t.aliases {
		future.Aliases = append(future.Aliases, api.ImageAlias{Name: alias})
		err = cmp.Or(err, t.client.Expect(ctx, aliasPath(alias), api.ImageAliasesEntry{Name: alias, Target: future.Fingerprint}))
	}
	if err != nil || future.Fingerprint == module.Unknown {
		return err
	}
	return t.client.Expect(ctx, lxd.Path("images", future.Fingerprint), future)
}

// findHome reads which project's images the task sees, if a fleet needs to know. If the fleet deletes an image that it
// created in the default project, it addresses that project directly, whichever project the entry names.
func (t *Wish) findHome(ctx context.Context) (lxd.View, error) {
	if !module.InPreview(ctx) && t.run.Owner() == "" {
		return lxd.View{Name: t.project}, nil
	}
	view, err := t.client.View(ctx)
	if err != nil || view.Exists && view.Lacks(lxd.Image) == "" || !t.Absent() || t.run.Owner() == "" {
		return view, err
	}
	home := lxd.View{Name: api.ProjectDefaultName, Exists: true}
	images, err := lxd.ListAs[api.Image](ctx, t.client.In(home.Name), "images")
	at := slices.IndexFunc(images, t.means)
	if err != nil || at < 0 {
		return view, err
	}
	if owner, err := ownerOf(ctx, t.client, home, images[at]); err != nil || owner != t.run.Owner() {
		return view, err
	}
	t.client, t.project = t.client.In(home.Name), home.Name
	return home, nil
}

// uploadTime distinguishes an image from a later import of the same one.
func uploadTime(image *api.Image) string { return strconv.FormatInt(image.UploadedAt.UnixNano(), 10) }

// aliasMarkPrefix begins the description of an alias that a fleet created.
const aliasMarkPrefix = "brisk.virt: created by the fleet "

// ownerOf returns the fleet that created an image. It returns "" if somebody else has given the image an alias, because they
// rely on it.
func ownerOf(ctx context.Context, client *lxd.Client, view lxd.View, image *api.Image) (string, error) {
	owner, err := client.OwnerOf(ctx, image.Properties[lxd.OwnerProperty], view.Ref(lxd.Image, image.Fingerprint), uploadTime(image))
	if owner == "" {
		return "", err
	}
	for _, alias := range image.Aliases {
		giver, err := client.OwnerOf(ctx, strings.TrimPrefix(alias.Description, aliasMarkPrefix), module.Ref{Kind: lxd.ImageAlias, Name: alias.Name})
		if giver != owner {
			return "", err
		}
	}
	return owner, nil
}
