package image

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/canonical/lxd/shared/api"

	"github.com/brisk-virt/brisk.virt/pkg/lxd"
	"github.com/brisk-virt/brisk.virt/pkg/lxd/object"
)

type observation struct {
	// images are those that match the task, the best first. Only a source or a published instance can match several.
	images []*api.Image
	all    []api.Image
	// holders maps every alias to the fingerprint that it points at.
	holders map[string]string
	scope   object.Scope
	// noFile says which file is missing, if the image has to be uploaded.
	noFile  error
	missing []error
	// spare is the default project's copy of an image that is missing, if the task may borrow it.
	spare *api.Image
	// view and owner are only read for a fleet.
	view  lxd.View
	owner string
}

func (o observation) image() *api.Image {
	if len(o.images) == 0 {
		return nil
	}
	return o.images[0]
}

// Observe lists the images. In a project other than the default, it also reads the project.
func (t *Wish) Observe(ctx context.Context) (have observation, err error) {
	if err := t.identify(ctx); err != nil {
		return have, err
	}
	if have.view, err = t.findHome(ctx); err != nil {
		return have, err
	}
	if have.scope, err = object.ReadScope(ctx, t.client, lxd.Image); err != nil {
		return have, err
	}
	if t.original.instance != "" {
		if err := t.readOriginal(ctx); err != nil {
			return have, err
		}
	}
	var all []api.Image
	if have.scope.Missing == nil {
		if err := t.client.Get(ctx, lxd.Path("images")+"?recursion=1", &all); err != nil {
			return have, err
		}
	}
	if err := t.learnRegistries(ctx, all); err != nil {
		return have, err
	}
	have.all, have.holders = all, map[string]string{}
	for i, image := range all {
		for _, alias := range image.Aliases {
			have.holders[alias.Name] = image.Fingerprint
		}
		if t.means(&all[i]) {
			have.images = append(have.images, &all[i])
		}
	}
	if len(have.images) > 1 && (t.source == nil && t.original.instance == "" || t.fingerprint != "") {
		return have, fmt.Errorf("the task fits several images, such as %.12s and %.12s; pick one with fingerprint", have.images[0].Fingerprint, have.images[1].Fingerprint)
	}
	// The image that a task asked for sorts first, so that a newer one that instances have only cached does not take its
	// aliases.
	slices.SortFunc(have.images, func(a, b *api.Image) int {
		return cmp.Or(rank(a)-rank(b), b.UploadedAt.Compare(a.UploadedAt))
	})
	if have.missing, err = t.missingProfiles(ctx, have.image()); err != nil {
		return have, err
	}
	switch {
	case have.images != nil:
		have.owner, err = ownerOf(ctx, t.client, have.view, have.image())
	case t.state == object.Absent:
	case t.borrows && t.path == "" && t.source == nil && t.fingerprint != "":
		have.spare, err = lxd.Find[api.Image](ctx, t.client.In(api.ProjectDefaultName), lxd.Path("images", t.fingerprint))
	case t.path != "":
		if err = t.verifyFiles(ctx); errors.Is(err, lxd.ErrNoFile) {
			have.noFile, err = err, nil
		}
	}
	return have, err
}

func (t *Wish) missingProfiles(ctx context.Context, image *api.Image) (missing []error, err error) {
	for _, name := range t.profiles {
		if t.Absent() || image != nil && slices.Contains(image.Profiles, name) {
			continue
		}
		if exists, err := new(lxd.Catalog).Has(ctx, t.client, lxd.Path("profiles", name)); err != nil {
			return nil, err
		} else if !exists {
			missing = append(missing, lxd.Missing(lxd.Profile, name))
		}
	}
	return missing, nil
}

// learnRegistries finds the names under which the newest LXD knows the task's image server, since it records only those.
func (t *Wish) learnRegistries(ctx context.Context, images []api.Image) error {
	named := func(image api.Image) bool { return image.UpdateSource != nil && image.UpdateSource.ImageRegistry != "" }
	if t.source.text("server") == "" || !slices.ContainsFunc(images, named) {
		return nil
	}
	var registries []api.ImageRegistry
	if err := t.client.Get(ctx, lxd.Path("image-registries")+"?recursion=1", &registries); err != nil && !api.StatusErrorCheck(err) {
		return err
	}
	for _, registry := range registries {
		if strings.TrimRight(registry.Config["url"], "/") == t.source.server() {
			t.registries = append(t.registries, registry.Name)
		}
	}
	return nil
}

func rank(image *api.Image) int {
	if image.Cached {
		return 1
	}
	return 0
}

func (t *Wish) means(image *api.Image) bool {
	switch {
	case t.fetched != "":
		return image.Fingerprint == t.fetched
	case t.fingerprint != "":
		return strings.HasPrefix(image.Fingerprint, t.fingerprint)
	case t.original.instance != "":
		return t.isPublished(image)
	case t.source != nil:
		return t.source.gave(image, t.registries)
	}
	return t.path == "" && slices.ContainsFunc(image.Aliases, func(alias api.ImageAlias) bool { return slices.Contains(t.aliases, alias.Name) })
}

// verifyFiles checks the files against the fingerprint that the task gave. It does nothing if the fingerprint was computed
// from them.
func (t *Wish) verifyFiles(ctx context.Context) error {
	if t.hashed {
		return nil
	}
	actual, err := t.hashFiles(ctx)
	if err != nil {
		return err
	}
	if !strings.HasPrefix(actual, t.fingerprint) {
		return fmt.Errorf("the fingerprint of %q is %s, not %s; fetch the file again, or correct fingerprint", t.path, actual, t.fingerprint)
	}
	t.fingerprint, t.hashed = actual, true
	return nil
}
