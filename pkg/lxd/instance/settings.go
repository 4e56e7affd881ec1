package instance

import (
	"context"
	"errors"
	"maps"
	"slices"
	"strings"

	"github.com/canonical/lxd/shared/api"

	"github.com/brisk-virt/brisk.virt/pkg/lxd"
	"github.com/brisk-virt/brisk.virt/pkg/module"
)

// keepSecrets puts the stored values in the place of the placeholders that the task gives.
func (in *Wish) keepSecrets(stored *api.Instance) error {
	var configErr, devicesErr, overridesErr, descriptionErr error
	in.config, configErr = lxd.KeepConfig("config", in.givenConfig, stored.Config)
	in.devices, devicesErr = lxd.KeepDevices(in.givenDevices, stored.Devices)
	in.overrides, overridesErr = lxd.KeepDevices(in.givenOverrides, stored.ExpandedDevices)
	if in.Description != nil {
		in.description, descriptionErr = lxd.KeepDescription(*in.Description, stored.Description)
	}
	return errors.Join(configErr, devicesErr, overridesErr, descriptionErr)
}

// wanted returns the settings that an existing instance should have. It drops the mark of a job that has ended.
func (in *Wish) wanted(have *api.Instance) api.InstancePut {
	want := in.settingsOver(have.Writable())
	if mark := MarkOf(have); mark.Job == creating && isComplete(have) || mark.Job == restarting && in.Ephemeral != nil {
		delete(want.Config, lxd.MarkKey)
	}
	// The task that restored it may have been killed before it took these away.
	maps.DeleteFunc(want.Config, func(key, value string) bool { return in.isMACOf(in.twin, key, value) })
	// An instance inherits its image's properties, and with them any credentials that version 1.0.0 recorded.
	const inherited = "image." + lxd.SourcesProperty
	if record := want.Config[inherited]; record != "" {
		want.Config[inherited] = strings.Join(lxd.RecordedSources(record), " ")
	}
	return want
}

// replacesAny tells whether an update removes a key, a device or a profile, or puts another device in the place of one.
func replacesAny(before, after api.InstancePut) bool {
	for key := range before.Config {
		if after.Config[key] == "" && key != lxd.MarkKey {
			return true
		}
	}
	for name, device := range before.Devices {
		if !maps.Equal(device, after.Devices[name]) {
			return true
		}
	}
	return slices.ContainsFunc(before.Profiles, func(name string) bool { return !slices.Contains(after.Profiles, name) })
}

// settingsOver returns the instance's settings with the task's applied. What the task does not mention stays.
func (in *Wish) settingsOver(have api.InstancePut) api.InstancePut {
	want := have
	want.Config = lxd.MergeConfig(have.Config, in.lastingConfig())
	if in.MergeDevices || in.devices == nil {
		want.Devices = lxd.MergeDevices(have.Devices, in.devices)
	} else {
		want.Devices = lxd.MergeDevices(nil, in.devices)
	}
	in.override(want.Devices, have.Devices)
	if in.Profiles != nil {
		want.Profiles = in.Profiles
	}
	if in.Architecture != "" {
		want.Architecture = in.Architecture
	}
	if in.Description != nil {
		want.Description = in.description
	}
	if in.Ephemeral != nil {
		want.Ephemeral = *in.Ephemeral
	}
	return want
}

func settingChanges(before, after api.InstancePut) []module.Change {
	changes := slices.Concat(
		lxd.ValueChanges(before.Architecture, after.Architecture, "instance", "architecture"),
		lxd.ValueChanges(before.Description, after.Description, "instance", "description"),
		lxd.ConfigChanges(before.Config, after.Config, "instance", "config"),
		lxd.DeviceChanges(before.Devices, after.Devices, "instance", "devices"),
	)
	if before.Ephemeral != after.Ephemeral {
		changes = append(changes, module.Changed(before.Ephemeral, after.Ephemeral, "instance", "ephemeral"))
	}
	if !slices.Equal(before.Profiles, after.Profiles) {
		changes = append(changes, module.Changed(append([]string{}, before.Profiles...), append([]string{}, after.Profiles...), "instance", "profiles"))
	}
	return changes
}

// wholeChanges describes a whole instance as created, or as deleted if leaving is set.
func wholeChanges(kind string, settings api.InstancePut, leaving bool) []module.Change {
	settings.Config = Lasting(settings.Config)
	changes := append(settingChanges(api.InstancePut{}, settings), module.Changed(nil, kind, "instance", "type"))
	for i, change := range changes {
		if changes[i].Before = nil; leaving {
			changes[i].Before, changes[i].After = change.After, nil
		}
	}
	return changes
}

// update reads the instance again before it writes the settings, since a start or stop changes the volatile keys. Right
// after a creation, it also removes the creation's mark.
func (in *Wish) update(ctx context.Context, justCreated bool, image imageName, deferred []string) error {
	return lxd.Edit(ctx, in.client, in.path(), justCreated, func(now *api.Instance) (any, error) {
		want := in.wanted(now)
		if justCreated {
			delete(want.Config, lxd.MarkKey)
		}
		if len(settingChanges(now.Writable(), want)) == 0 {
			return nil, nil
		}
		in.noteDeferred(now, deferred, want.Config)
		if mark := MarkOf(now); mark.Job == creating && !mark.inherited && mark.Source == sourceDigest(in.Source) && image.name != "" {
			if err := in.recordSource(ctx, now, image, want.Config); err != nil {
				return nil, err
			}
		}
		return want, in.passOnOwner(ctx, now, want.Config)
	}, in.write)
}
