package image

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/canonical/lxd/shared/api"

	"github.com/brisk-virt/brisk.virt/pkg/lxd"
	"github.com/brisk-virt/brisk.virt/pkg/module"
)

// Kind makes the images a section of fleets and exports.
func Kind() module.Kind[*lxd.Client] {
	return module.Kind[*lxd.Client]{
		Section: "images", Module: "lxd_image", List: list, Named: named,
		Doc: "The name is an alias of the image, unless it is the start of its fingerprint. " +
			"If an entry has only a C(fingerprint) and its project lacks the image, the image is copied from the default project.",
		New: func() module.Entry[*lxd.Client] { return &Wish{borrows: true} },
	}
}

func named(key string, args map[string]any) {
	name, isText := args["name"].(string)
	if !isText && args["name"] != nil {
		return // parsing reports the error later
	}
	name = cmp.Or(name, key)
	delete(args, "name")
	if lxd.IsFingerprint(name) {
		if args["path"] == nil && args["source"] == nil && args["instance"] == nil && args["fingerprint"] == nil {
			args["fingerprint"] = name
		}
		return
	}
	aliases := []any{name}
	for _, option := range []string{"aliases", "alias"} {
		switch given := args[option].(type) {
		case nil:
		case []any:
			aliases = append(aliases, given...)
		case string:
			for alias := range strings.SplitSeq(given, ",") {
				aliases = append(aliases, alias)
			}
		default:
			aliases = append(aliases, given)
		}
	}
	delete(args, "alias")
	args["aliases"] = aliases
}

func list(ctx context.Context, client *lxd.Client, _ *module.Run) (all []module.Found, err error) {
	holders, err := client.Holders(ctx, lxd.Image)
	if err != nil {
		return nil, err
	}
	for _, holder := range holders {
		images, err := lxd.ListAs[api.Image](ctx, holder, "images")
		if err != nil {
			return nil, err
		}
		view := lxd.View{Name: holder.Project}
		for _, image := range images {
			found := module.Found{
				Ref: view.Ref(lxd.Image, image.Fingerprint), Name: append(aliasNames(image), fmt.Sprintf("%.12s", image.Fingerprint))[0], Qualifier: holder.Project,
				Identity: module.Data{"fingerprint": image.Fingerprint, "project": holder.Project},
				Export:   func(context.Context) (module.Data, error) { return export(image, client.Place(holder)), nil },
			}
			if found.Owner, err = ownerOf(ctx, holder, view, image); err != nil {
				return nil, err
			}
			all = append(all, found)
		}
	}
	return all, nil
}

// export leaves out the properties, because they come with the image's files. It returns nil for an image that is only
// cached.
func export(image *api.Image, entry module.Data) module.Data {
	aliases := aliasNames(image)
	if lxd.IsOnlyCached(image) {
		return nil
	}
	// Only an image that updates itself is exported by its source. Any other is exported as the exact image that the server
	// has.
	if source := lxd.SourceOf(image); source != nil && image.AutoUpdate {
		if entry["source"] = source; image.Type != "container" {
			entry["type"] = image.Type
		}
	} else {
		entry["fingerprint"] = image.Fingerprint
	}
	if len(aliases) > 0 && !lxd.IsFingerprint(aliases[0]) {
		aliases = aliases[1:] // The first alias is the entry's name.
	}
	if !slices.Equal(image.Profiles, usualProfiles()) {
		entry.Put("profiles", slices.Sorted(slices.Values(image.Profiles)))
	}
	return entry.Put("aliases", aliases).Put("public", image.Public).Put("auto_update", image.AutoUpdate)
}
