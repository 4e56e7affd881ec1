package instance

import (
	"context"
	"fmt"
	"maps"
	"net/http"
	"strings"

	"github.com/canonical/lxd/shared/api"

	"github.com/brisk-virt/brisk.virt/pkg/lxd"
	"github.com/brisk-virt/brisk.virt/pkg/module"
)

// initialSettings predicts the settings of the instance to be created, as far as they can be known.
func (in *Wish) initialSettings(from origin) api.InstancePut {
	base := api.InstancePut{Profiles: []string{"default"}}
	if len(from.profiles) > 0 {
		base.Profiles = from.profiles
	}
	if from.original != nil {
		base = from.original.Writable()
		// The volatile keys hold the original's identity, such as its MAC addresses.
		base.Config, base.Stateful = Lasting(base.Config), false
	}
	if from.leftover != nil {
		// Whatever was set on a half-made instance stays. The image's keys come with the new content.
		kept := Lasting(from.leftover.Config)
		maps.DeleteFunc(kept, func(key, _ string) bool { return strings.HasPrefix(key, "image.") })
		kept = lxd.MergeConfig(base.Config, kept)
		base = from.leftover.Writable()
		base.Config = kept
	}
	settings := in.settingsOver(base)
	settings.Config = lxd.MergeConfig(settings.Config, in.config)
	return settings
}

func (in *Wish) initialType(from origin) string {
	if from.original != nil && from.original.Type != "" {
		return from.original.Type
	}
	return in.Type
}

func (in *Wish) createChanges(from origin) []module.Change {
	changes := wholeChanges(in.initialType(from), in.initialSettings(from), false)
	for _, key := range []string{"type", "server", "alias", "fingerprint", "source", "project", "image_registry", "path", "pool"} {
		changes = append(changes, lxd.ValueChanges("", from.text(key), "instance", "source", key)...)
	}
	properties, _ := from.source["properties"].(map[string]string)
	return append(changes, lxd.ConfigChanges(nil, properties, "instance", "source", "properties")...)
}

func (in *Wish) create(ctx context.Context, from origin) (err error) {
	target := in.Target
	if target == "none" {
		target = ""
	}
	collection := lxd.Query(lxd.Path("instances"), "target", target)
	if from.backup != nil {
		return in.restore(ctx, from, collection)
	}
	// The source is a map, so that keys unknown to the client library reach the server.
	body := struct {
		api.InstancePut
		Name   string         `json:"name"`
		Type   string         `json:"type"`
		Source map[string]any `json:"source"`
	}{in.initialSettings(from), in.Name, in.initialType(from), from.source}
	body.Config[lxd.MarkKey] = in.creationMark(from).encode(in.Project, in.Name)
	delete(body.Config, completionKey)
	if from.peer != nil {
		if body.Source, err = from.openMigration(ctx); err != nil {
			return err
		}
	}
	if err = in.write(ctx, lxd.Request{Method: http.MethodPost, Path: collection, Body: body}); err != nil {
		return in.explainCreation(ctx, err)
	}
	// The server adds the original's devices and the image's architecture, whatever was sent.
	return module.Partial(in.update(ctx, true, from.imageName(), nil))
}

func (in *Wish) explainCreation(ctx context.Context, err error) error {
	if !lxd.IsServersWord(err) {
		return err
	}
	switch {
	case lxd.NameTaken.In(err):
		// Another task has won the race, and its instance is the one to converge.
		if in.client.AwaitIdle(ctx, in.path()) == nil {
			return module.Conflict(err)
		}
	case lxd.Untrusted.In(err):
		return fmt.Errorf("%w; if the image server is self-signed, give its certificate in source.certificate", err)
	}
	return err
}
