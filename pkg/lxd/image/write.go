package image

import (
	"context"
	"maps"
	"net/http"
	"slices"

	"github.com/canonical/lxd/shared/api"

	"github.com/brisk-virt/brisk.virt/pkg/lxd"
	"github.com/brisk-virt/brisk.virt/pkg/lxd/object"
	"github.com/brisk-virt/brisk.virt/pkg/module"
)

// fetch brings the image in, and gives it the task's settings.
func (t *Wish) fetch(ctx context.Context, have observation) (err error) {
	if t.original.instance != "" {
		t.fetched, err = t.publish(ctx)
	} else if t.source != nil {
		t.fetched, err = t.download(ctx, t.source)
	} else if have.spare != nil {
		// The server connects to nothing for this protocol, and finds the files that it has in another project.
		t.fetched, err = t.download(ctx, source{"type": "image", "mode": "pull", "protocol": "direct", "fingerprint": have.spare.Fingerprint})
	} else if err = t.upload(ctx); err == nil {
		t.fetched = t.fingerprint
	}
	if err != nil {
		return err
	}
	isNew := !slices.ContainsFunc(have.all, func(image api.Image) bool { return image.Fingerprint == t.fetched })
	if isNew && t.publishesCredentials() && t.canPin() {
		if err := t.pin(ctx); err != nil {
			return module.Partial(err)
		}
	}
	return module.Partial(t.update(ctx, t.fetched, func(image api.Image) (api.Image, error) {
		image, err := t.settingsOver(image)
		if err != nil || !isNew {
			return image, err
		}
		mark, err := t.client.OwnerMark(ctx, t.run.Owner(), have.view.Ref(lxd.Image, image.Fingerprint), uploadTime(&image))
		image.Properties = lxd.MergeConfig(image.Properties, map[string]string{lxd.OwnerProperty: mark})
		return image, err
	}))
}

// pin deletes the image that was just downloaded by alias, and downloads it again by fingerprint. The server then keeps no
// record of the source's credentials.
func (t *Wish) pin(ctx context.Context) error {
	if err := t.delete(ctx, t.fetched); err != nil {
		return err
	}
	pinned := maps.Clone(t.source)
	delete(pinned, "alias")
	pinned["fingerprint"] = t.fetched
	_, err := t.download(ctx, pinned)
	return err
}

func (t *Wish) delete(ctx context.Context, fingerprint string) error {
	return object.Write(ctx, t.client, lxd.Request{Method: http.MethodDelete, Path: lxd.Path("images", fingerprint)})
}

// update reads an image again, applies edit, and writes the result.
func (t *Wish) update(ctx context.Context, fingerprint string, edit func(api.Image) (api.Image, error)) error {
	return lxd.Edit(ctx, t.client, lxd.Path("images", fingerprint), false, func(before *api.Image) (any, error) {
		after, err := edit(*before)
		if err != nil || settingChanges(*before, after) == nil && before.Properties[lxd.OwnerProperty] == after.Properties[lxd.OwnerProperty] {
			return nil, err
		}
		// The list must not be null, or the server would put in the default profile.
		after.Profiles = append([]string{}, after.Profiles...)
		return after.Writable(), nil
	}, func(ctx context.Context, request lxd.Request) error { return object.Write(ctx, t.client, request) })
}

// setAlias moves an alias in one call, so that there is no moment at which it is missing.
// That call is a PUT, because a PATCH hangs LXD 5.0.
func (t *Wish) setAlias(ctx context.Context, alias, fingerprint string) error {
	entry, err := lxd.Find[api.ImageAliasesEntry](ctx, t.client, aliasPath(alias))
	if err != nil {
		return module.Refused(err)
	}
	body := map[string]string{"name": alias, "target": fingerprint}
	if entry == nil {
		mark, err := t.client.OwnerMark(ctx, t.run.Owner(), module.Ref{Kind: lxd.ImageAlias, Name: alias})
		if err != nil {
			return module.Refused(err)
		} else if mark != "" {
			body["description"] = aliasMarkPrefix + mark
		}
		return object.Create(ctx, t.client, lxd.Request{Method: http.MethodPost, Path: lxd.Path("images", "aliases"), Body: body}, aliasPath(alias))
	}
	body["description"] = entry.Description
	return object.Write(ctx, t.client, lxd.Request{Method: http.MethodPut, Path: aliasPath(alias), Body: body})
}
