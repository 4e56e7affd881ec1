package instance

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/canonical/lxd/shared/api"

	"github.com/brisk-virt/brisk.virt/pkg/argspec"
	"github.com/brisk-virt/brisk.virt/pkg/lxd"
	"github.com/brisk-virt/brisk.virt/pkg/module"
)

// Kind makes the instances a section of fleets and exports.
func Kind() module.Kind[*lxd.Client] {
	return module.Kind[*lxd.Client]{
		Section: "instances", Module: "lxd_container", Machine: true, Removal: []string{"force_stop", "timeout"}, List: list,
		Doc: "An empty entry takes just O(defaults). C(instance_type) is another name for C(type), and C(started), true or false, " +
			"stands for the states C(started) and C(stopped). An entry with neither C(state) nor C(started) is started.",
		New: func() module.Entry[*lxd.Client] { return new(entry) },
	}
}

// entry adds the spellings of the Salt formula, so that its pillars work as they are.
type entry struct {
	Wish
	started *bool
}

func (e *entry) Spec() argspec.Spec {
	spec := argspec.Join(e.Wish.Spec(), argspec.Spec{
		Options:           []argspec.Option{{Name: "started", Into: &e.started}},
		MutuallyExclusive: [][]string{{"state", "started"}},
	})
	spec.Options[slices.IndexFunc(spec.Options, func(o argspec.Option) bool { return o.Name == "type" })].Aliases = []string{"instance_type"}
	return spec
}

func (e *entry) Check(run *module.Run) error {
	if e.started != nil && !*e.started {
		e.State = Stopped
	}
	return e.Wish.Check(run)
}

func list(ctx context.Context, client *lxd.Client, run *module.Run) (all []module.Found, err error) {
	holders, err := client.Holders(ctx, lxd.Instance)
	if err != nil {
		return nil, err
	}
	for _, holder := range holders {
		instances, err := lxd.ListAs[api.Instance](ctx, holder, "instances")
		if err != nil {
			return nil, err
		}
		for _, instance := range instances {
			found := module.Found{
				Ref: refOf(holder.Project, instance.Name), Name: instance.Name, Qualifier: holder.Project,
				Identity: module.Data{"name": instance.Name, "project": holder.Project},
				Export: func(ctx context.Context) (module.Data, error) {
					return export(ctx, holder, run, instance, client.Place(holder))
				},
			}
			if found.Owner, err = ownerOf(ctx, holder, instance); err != nil {
				return nil, err
			}
			all = append(all, found)
		}
	}
	return all, nil
}

func export(ctx context.Context, client *lxd.Client, run *module.Run, instance *api.Instance, entry module.Data) (module.Data, error) {
	if err := Incomplete(instance); err != nil {
		run.Warn(fmt.Sprintf("%s is left out: %v", lxd.Describe("instance", instance.Name, client.Project), err))
		return nil, nil
	}
	switch state := stateOf(instance); {
	case state == Stopped && !instance.Ephemeral, state == Frozen:
		entry["state"] = state
	case state != Started:
		entry["state"] = Present
	}
	if instance.Type != string(api.InstanceTypeContainer) {
		entry["type"] = instance.Type
	}
	if instance.Location != "none" {
		entry.Put("target", instance.Location)
	}
	if !slices.Equal(instance.Profiles, []string{"default"}) {
		entry["profiles"] = append([]string{}, instance.Profiles...)
	}
	config := lxd.ExportedConfig(run, instance.Config)
	maps.DeleteFunc(config, func(key, _ string) bool { return strings.HasPrefix(key, "image.") })
	entry.Put("description", instance.Description).Put("ephemeral", instance.Ephemeral)
	entry.Put("config", config).Put("devices", lxd.ShownDevices(run, instance.Devices))
	source, err := exportSource(ctx, client, instance.Config[baseImageKey])
	return entry.Put("source", source), err
}

// exportSource names the image that an instance was made from as a person would: by its alias, its server or else its fingerprint.
func exportSource(ctx context.Context, client *lxd.Client, fingerprint string) (any, error) {
	if fingerprint == "" {
		return module.Data{"type": "none"}, nil
	}
	image, err := lxd.Find[api.Image](ctx, client, lxd.Path("images", fingerprint))
	if image == nil {
		return module.Data{"fingerprint": fingerprint}, err
	}
	var aliases []string
	for _, alias := range image.Aliases {
		// An alias with these characters would be parsed as a remote's image, or as a map.
		if !strings.ContainsAny(alias.Name, ":={") {
			aliases = append(aliases, alias.Name)
		}
	}
	if len(aliases) > 0 {
		return slices.Min(aliases), nil
	} else if source := lxd.SourceOf(image); source != nil && (image.Cached || image.AutoUpdate || lxd.IsOnlyCached(image)) {
		return source, nil
	}
	return module.Data{"fingerprint": fingerprint}, nil
}
