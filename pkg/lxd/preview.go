package lxd

import (
	"cmp"
	"context"
	"encoding/json"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/canonical/lxd/shared/api"

	"github.com/brisk-virt/brisk.virt/pkg/module"
)

const recursion = "?recursion=1"

// listing is a collection within a preview: what the server has, with the changes of earlier plans applied. A name maps to a
// list, because each cluster member can have a volume of that name.
type listing map[string][]json.RawMessage

// nounOf returns the kind of object in a collection. listed is true if the collection's listing has all that a request for
// one object would return.
func nounOf(collection string) (noun string, listed bool) {
	if rest, inPool := strings.CutPrefix(collection, Path("storage-pools")+"/"); inPool {
		_, below, _ := strings.Cut(rest, "/")
		return Volume, below == "volumes/custom"
	}
	if rest, inNetwork := strings.CutPrefix(collection, Path("networks")+"/"); inNetwork {
		_, below, _ := strings.Cut(rest, "/")
		return Forward, below == "forwards"
	}
	noun, listed = map[string]string{
		"projects": Project, "storage-pools": Pool, "networks": Network, "network-acls": ACL, "profiles": Profile,
		"images": Image, "images/aliases": ImageAlias, "instances": Instance,
	}[strings.TrimPrefix(collection, Path()+"/")]
	return noun, listed
}

func splitPath(path string) (collection, name string) {
	at := strings.LastIndex(path, "/")
	name, _ = url.PathUnescape(path[at+1:]) // Path has escaped it
	return path[:at], name
}

// preview answers a read from a listing where there is one, and asks the server anything else only once.
func (c *Client) preview(ctx context.Context, path string) (json.RawMessage, error) {
	collection, whole := strings.CutSuffix(path, recursion)
	var name string
	if !whole {
		collection, name = splitPath(path)
	}
	var objects listing
	if _, listed := nounOf(collection); listed && (whole || !strings.Contains(path, "?")) {
		var err error
		if objects, err = c.listing(ctx, collection); err != nil {
			return nil, err
		}
	}
	switch found := objects.find(collection, name); {
	case objects != nil && whole:
		all := []json.RawMessage{}
		for _, name := range slices.Sorted(maps.Keys(objects)) {
			all = append(all, objects[name]...)
		}
		return json.Marshal(all)
	case objects != nil && len(found) == 0:
		return nil, api.NewStatusError(http.StatusNotFound, "not found")
	case len(found) == 1:
		return found[0], nil
	}
	return module.Remember(ctx, c.Endpoint()+c.scoped(path), func() (text json.RawMessage, err error) {
		err = c.Get(module.Live(ctx), path, &text)
		return text, err
	})
}

// find looks up a name. It also finds an image by the start of its fingerprint.
func (l listing) find(collection, name string) (found []json.RawMessage) {
	if collection != Path("images") || name == "" {
		return l[name]
	}
	for fingerprint, image := range l {
		if strings.HasPrefix(fingerprint, name) {
			found = append(found, image...)
		}
	}
	return found
}

// listing is nil if the server will not give it, as to a restricted client. Projects that share objects share their listing.
func (c *Client) listing(ctx context.Context, collection string) (listing, error) {
	noun, _ := nounOf(collection)
	view := View{Name: c.Project, Exists: true}
	if featureOf(noun) != "" {
		var err error
		if view, err = c.View(ctx); err != nil {
			return nil, err
		}
	}
	holder := cmp.Or(view.Ref(noun, "").Scope, api.ProjectDefaultName)
	return module.Remember(ctx, c.Endpoint()+" "+holder+" "+collection, func() (listing, error) {
		objects, asker, coming := listing{}, c, c.comings(ctx)
		parent, _, _ := strings.Cut(strings.TrimSuffix(collection, "/forwards"), "/volumes/")
		if !view.Exists || coming[Path("projects", holder)] || coming[parent] {
			return objects, nil
		} else if coming[Path("projects", c.Project)] || noun == Project || noun == Pool {
			asker = c.In(holder)
		}
		texts, err := asker.list(module.Live(ctx), collection+recursion)
		if api.StatusErrorCheck(err) {
			return nil, nil
		}
		for _, text := range texts {
			var object struct {
				Name, Fingerprint string
				Address           string `json:"listen_address"`
			}
			if err := c.decode(&api.Response{Metadata: text}, &object); err != nil {
				return nil, err
			}
			key := cmp.Or(object.Fingerprint, object.Name, object.Address)
			objects[key] = append(objects[key], text)
		}
		return objects, err
	})
}

// comings maps each path that earlier plans write to whether the object is new.
func (c *Client) comings(ctx context.Context) map[string]bool {
	return module.Notes[string, bool](ctx, c.Endpoint())
}

// Expects tells whether an earlier plan of the preview changes anything.
func (c *Client) Expects(ctx context.Context) bool { return len(c.comings(ctx)) > 0 }

// ExpectGone tells the preview that an earlier plan deletes the object at a path.
func (c *Client) ExpectGone(ctx context.Context, path string) { c.goings(ctx)[c.scoped(path)] = true }

// Goes tells whether an earlier plan of the preview deletes the object at a path.
func (c *Client) Goes(ctx context.Context, path string) bool { return c.goings(ctx)[c.scoped(path)] }

func (c *Client) goings(ctx context.Context) map[string]bool {
	return module.Notes[string, bool](ctx, c.Endpoint()+" gone")
}

// Expect tells the preview what the object at a path will be.
func (c *Client) Expect(ctx context.Context, path string, object any) error {
	collection, name := splitPath(path)
	objects, err := c.listing(ctx, collection)
	if objects == nil {
		return err
	}
	text, err := json.Marshal(object)
	c.comings(ctx)[path] = c.comings(ctx)[path] || len(objects[name]) == 0
	if len(objects[name]) <= 1 {
		objects[name] = []json.RawMessage{text}
	}
	return err
}
