package lxd

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/canonical/lxd/shared/api"

	"github.com/brisk-virt/brisk.virt/pkg/lxd"
	"github.com/brisk-virt/brisk.virt/pkg/module"
)

// entry is an object with all the fields that the server gives.
type entry = map[string]any

func text(object entry, field string) string {
	value, _ := object[field].(string)
	return value
}

// filter narrows a listing. An empty field lets everything through.
type filter struct {
	name, instance, pool string
}

type reader struct {
	client *lxd.Client
	filter
	run *module.Run
}

// conceal hides the sensitive values of an object, unless the task asks for them. It warns of stored values that are only a
// placeholder.
func (r reader) conceal(object entry) entry {
	config := map[string]string{}
	stored, _ := object["config"].(entry)
	for key := range stored {
		config[key] = text(stored, key)
	}
	for _, warning := range lxd.LostValues(config) {
		r.run.Warn(fmt.Sprintf("%q: %s", text(object, "name"), warning))
	}
	if r.run.Reveals() {
		return object
	}
	return lxd.ConcealReply(object)
}

// kind is one list of the result. It is never nil, and is in the order of the names.
type kind struct {
	name string
	// noun is the kind of object whose project feature decides if a project has such a list of its own.
	noun string
	read func(reader, context.Context) ([]entry, error)
}

func kinds() []kind {
	plain := func(collection string) func(reader, context.Context) ([]entry, error) {
		return func(r reader, ctx context.Context) ([]entry, error) { return r.named(ctx, collection) }
	}
	return []kind{
		{"instances", lxd.Instance, reader.instances}, {"snapshots", lxd.Instance, reader.snapshots}, {"profiles", lxd.Profile, plain("profiles")},
		{"projects", lxd.Project, plain("projects")}, {"networks", lxd.Network, plain("networks")}, {"storage_pools", lxd.Pool, reader.pools},
		{"storage_volumes", lxd.Instance, reader.volumes}, {"images", lxd.Image, reader.images},
	}
}

// decode keeps large numbers exact.
func (r reader) decode(text json.RawMessage, path string) (object entry, err error) {
	decoder := json.NewDecoder(bytes.NewReader(text))
	if decoder.UseNumber(); decoder.Decode(&object) != nil {
		return nil, fmt.Errorf("%s: the reply to %s has the wrong form; check url, and any proxy on the way", r.client.Endpoint(), path)
	}
	return object, nil
}

func (r reader) get(ctx context.Context, path string) (entry, error) {
	var text json.RawMessage
	if err := r.client.Get(ctx, path, &text); err != nil {
		return nil, err
	}
	return r.decode(text, path)
}

// list reads a collection, which is empty if its parent does not exist.
func (r reader) list(ctx context.Context, path string) ([]entry, error) {
	texts, err := r.client.List(ctx, path)
	if err != nil {
		return nil, err
	}
	shown := []entry{}
	for _, text := range texts {
		if object, err := r.decode(text, path); err != nil {
			return nil, err
		} else if object != nil {
			shown = append(shown, r.conceal(object))
		}
	}
	slices.SortFunc(shown, func(a, b entry) int { return strings.Compare(sortKey(a), sortKey(b)) })
	return shown, nil
}

func sortKey(object entry) string {
	return cmp.Or(text(object, "name"), text(object, "fingerprint")) + "\x00" + text(object, "type") + "\x00" + text(object, "location")
}

func (r reader) named(ctx context.Context, collection ...string) ([]entry, error) {
	all, err := r.list(ctx, lxd.Path(collection...)+"?recursion=1")
	return having(all, "name", r.name), err
}

// having keeps the objects with one of the values in a field. Without a value it keeps all.
func having(objects []entry, field string, values ...string) []entry {
	if cmp.Or(values...) == "" {
		return objects
	}
	return slices.DeleteFunc(objects, func(object entry) bool { return !slices.Contains(values, text(object, field)) })
}

func (r reader) server(ctx context.Context) (server entry, err error) {
	server, err = r.get(ctx, lxd.Path())
	return r.conceal(server), err
}

func (r reader) pools(ctx context.Context) ([]entry, error) { return r.named(ctx, "storage-pools") }

func (r reader) volumes(ctx context.Context) ([]entry, error) {
	return r.children(ctx, "storage-pools", r.pool, "volumes", "pool")
}

// ownVolumes leaves out the volumes that a project only shares with the default one. That includes all image volumes.
func (r reader) ownVolumes(ctx context.Context, volumes []entry) ([]entry, error) {
	view, err := r.client.View(ctx)
	return slices.DeleteFunc(volumes, func(volume entry) bool {
		return text(volume, "type") == "image" && view.Name != api.ProjectDefaultName || text(volume, "type") == "custom" && view.Lacks(lxd.Volume) != ""
	}), err
}

func (r reader) snapshots(ctx context.Context) ([]entry, error) {
	return r.children(ctx, "instances", r.instance, "snapshots", "instance")
}

// children lists the objects under one parent, or under all parents if parent is empty. It adds the parent's name in a
// field.
func (r reader) children(ctx context.Context, parents, parent, collection, field string) ([]entry, error) {
	names := []string{parent}
	if parent == "" {
		var err error
		if names, err = r.client.Names(ctx, lxd.Path(parents)); err != nil {
			return nil, err
		}
	}
	all := []entry{}
	for _, name := range names {
		held, err := r.named(ctx, parents, name, collection)
		if err != nil {
			return nil, fmt.Errorf("%s %q: %w", field, name, err)
		}
		for _, object := range held {
			object[field] = name
		}
		all = append(all, held...)
	}
	return all, nil
}

func (r reader) images(ctx context.Context) ([]entry, error) {
	all, err := r.list(ctx, lxd.Path("images")+"?recursion=1")
	return slices.DeleteFunc(all, func(image entry) bool {
		aliases := having(entries(image["aliases"]), "name", r.name)
		return r.name != "" && len(aliases) == 0 && (len(r.name) < 12 || !strings.HasPrefix(text(image, "fingerprint"), r.name))
	}), err
}

func entries(list any) (objects []entry) {
	items, _ := list.([]any)
	for _, item := range items {
		if object, ok := item.(entry); ok {
			objects = append(objects, object)
		}
	}
	return objects
}

// instances takes one request, however many there are.
func (r reader) instances(ctx context.Context) (all []entry, err error) {
	if r.name == "" {
		all, err = r.list(ctx, lxd.Path("instances")+"?recursion=2")
	} else {
		var one entry
		if one, err = r.get(ctx, lxd.Path("instances", r.name)+"?recursion=1"); lxd.IsNotFound(err) || strings.Contains(r.name, "/") {
			return []entry{}, nil
		}
		all = []entry{r.conceal(one)}
	}
	if err != nil {
		return nil, err
	}
	for _, instance := range all {
		runtime, _ := instance["state"].(entry)
		delete(instance, "snapshots")
		delete(instance, "backups")
		maps.Copy(instance, entry{
			"state": stateWord(text(instance, "status")), "runtime": runtime,
			"addresses": addresses(runtime, "inet"), "ipv6_addresses": addresses(runtime, "inet6"),
		})
	}
	return all, nil
}

// stateWord spells a status as the instance module's state.
func stateWord(status string) string {
	if status == api.Running.String() || status == api.Ready.String() {
		return "started"
	}
	return strings.ToLower(status)
}

func addresses(runtime entry, family string) map[string][]string {
	global := map[string][]string{}
	links, _ := runtime["network"].(entry)
	for name, link := range links {
		link, _ := link.(entry)
		for _, address := range having(having(entries(link["addresses"]), "family", family), "scope", "global") {
			global[name] = append(global[name], text(address, "address"))
		}
	}
	return global
}
