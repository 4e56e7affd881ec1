package instance

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/canonical/lxd/shared/api"

	"github.com/brisk-virt/brisk.virt/pkg/argspec"
	"github.com/brisk-virt/brisk.virt/pkg/lxd"
	"github.com/brisk-virt/brisk.virt/pkg/module"
)

// origin is what an instance will be created from.
type origin struct {
	// source goes to the server.
	source map[string]any
	// original is the instance that a copy or a migration inherits from. unseen means that it cannot be read yet.
	original *api.Instance
	unseen   bool
	// peer is the server that a migration comes from.
	peer *lxd.Client
	// holder is the client that reaches the original.
	holder *lxd.Client
	// backup is the file that is restored.
	backup *lxd.BackupFile
	// fingerprint and profiles are set if the source is an image on this server.
	fingerprint string
	profiles    []string
	// leftover is a half-created instance that must be deleted first.
	leftover         *api.Instance
	missing, blocked []error
}

func (o origin) text(key string) string {
	text, _ := o.source[key].(string)
	return text
}

// parseSource returns a new map, in which the keys that the server takes as text are text.
func parseSource(given any) (source map[string]any, err error) {
	if err := refuseRetyped("source", given); err != nil {
		return nil, err
	}
	text, scalar := lxd.Text(given)
	if text = strings.TrimSpace(module.Tidy(text)); scalar && text != "" && !strings.ContainsAny(text, "={") {
		return map[string]any{"type": "image", "alias": text}, nil
	}
	if !scalar || text != "" {
		spec := argspec.Spec{Options: []argspec.Option{{Name: "source", Into: &source}}}
		if _, err := argspec.Parse(spec, "source", map[string]any{"source": given}); err != nil {
			return nil, err
		}
	}
	source = maps.Clone(source)
	maps.DeleteFunc(source, func(_ string, value any) bool { return value == nil })
	if len(source) == 0 {
		return nil, errors.New("it does not exist, and the task has no source to create it from; set source, or check the name")
	}
	for _, key := range []string{"alias", "fingerprint", "source", "project", "base-image"} {
		if err := refuseRetyped("source."+key, source[key]); err != nil {
			return nil, err
		}
		if text, ok := lxd.Text(source[key]); ok && text != "" {
			source[key] = module.Tidy(text)
		}
	}
	if properties, ok := source["properties"].(map[string]any); ok {
		if source["properties"], err = lxd.ParseConfig("source.properties", properties); err != nil {
			return nil, err
		}
	}
	for _, key := range []string{"type", "mode", "protocol", "server", "path", "pool"} {
		if text, isText := source[key].(string); isText {
			source[key] = module.Tidy(text)
		}
	}
	if source["type"] == nil {
		source["type"] = "image"
	}
	// With refresh, the server would overwrite an instance that somebody else has made meanwhile.
	delete(source, "refresh")
	return source, nil
}

func refuseRetyped(name string, value any) error {
	if _, isBool := value.(bool); isBool || module.IsFraction(value) {
		return fmt.Errorf("%s takes text, but YAML read it as %v, and it reads 22.10 as 22.1 and no as false; quote it", name, value)
	}
	return nil
}

// sourceSecrets returns the source's secrets: those for fetching a private image and for joining a migration.
func sourceSecrets(given any) (secrets []string) {
	source, _ := parseSource(given) // a source that is not valid is refused when it is needed
	values := []any{source["secret"]}
	if websockets, ok := source["secrets"].(map[string]any); ok {
		values = slices.AppendSeq(values, maps.Values(websockets))
	}
	for _, value := range values {
		if text, _ := lxd.Text(value); text != "" {
			secrets = append(secrets, text)
		}
	}
	return secrets
}

func (in *Wish) findOrigin(ctx context.Context, catalog *lxd.Catalog) (from origin, err error) {
	if from.source, err = parseSource(in.Source); err != nil {
		if in.Source == nil {
			// A task without a source usually edits what an earlier one creates.
			return origin{unseen: true, missing: []error{err}}, nil
		}
		return from, err
	}
	switch kind := from.text("type"); kind {
	case "image":
		if err = in.findImage(ctx, catalog, &from); err == nil {
			err = in.findImageProfiles(ctx, catalog, &from)
		}
	case "backup":
		err = in.findBackup(ctx, catalog, &from)
	case "copy":
		if from.text("source") == "" {
			return from, errors.New("a copy needs source.source, the instance or INSTANCE/SNAPSHOT to copy")
		}
		err = from.findOriginal(ctx, catalog, in.client.In(from.text("project")))
	case "migration":
		err = in.findPeer(ctx, catalog, &from)
	case "none", "conversion":
	default:
		err = fmt.Errorf("source.type %v is unknown; use image, copy, migration, backup or none", from.source["type"])
	}
	return from, err
}

// findImageProfiles reads the profiles that a local image gives to an instance that is given none.
func (in *Wish) findImageProfiles(ctx context.Context, catalog *lxd.Catalog, from *origin) error {
	if in.Profiles != nil || from.fingerprint == "" || cmp.Or(from.text("project"), in.Project) != in.Project {
		return nil
	}
	image, err := lxd.Lookup[api.Image](ctx, catalog, in.client, lxd.Path("images", from.fingerprint))
	if image != nil {
		from.profiles = image.Profiles
	}
	return err
}

// findImage checks that a local image exists. It does not check a remote one, which only the daemon needs to reach.
func (in *Wish) findImage(ctx context.Context, catalog *lxd.Catalog, from *origin) error {
	if err := in.client.ResolveImageSource(ctx, from.source); err != nil {
		return err
	}
	alias, fingerprint := from.text("alias"), from.text("fingerprint")
	if alias == "" && fingerprint == "" && from.source["properties"] == nil {
		return errors.New("source names no image; set source.alias or source.fingerprint")
	}
	if from.source["server"] != nil || from.source["image_registry"] != nil || alias+fingerprint == "" {
		return nil
	}
	client := in.client.In(from.text("project"))
	if fingerprint == "" {
		if found, err := lxd.Lookup[api.ImageAliasesEntry](ctx, catalog, client, lxd.Path("images", "aliases", alias)); err != nil {
			return err
		} else if found != nil {
			from.fingerprint = found.Target
			return nil
		}
	}
	name := cmp.Or(fingerprint, alias)
	// As with the command line, a name that is no alias may be a fingerprint.
	if strings.Trim(name, "0123456789abcdef") == "" && (fingerprint != "" || len(name) >= 12) {
		if found, err := catalog.Has(ctx, client, lxd.Path("images", name)); found || err != nil {
			from.source["fingerprint"], from.fingerprint = name, name
			delete(from.source, "alias")
			return err
		}
	}
	from.missing = append(from.missing, fmt.Errorf("image %q does not exist on the server; import it, or name its remote, as in images:debian/12", name))
	return nil
}
