package object

import (
	"maps"
	"slices"

	"github.com/brisk-virt/brisk.virt/pkg/lxd"
	"github.com/brisk-virt/brisk.virt/pkg/module"
)

// settings are the part of an object that can be written.
type settings struct {
	Description string            `json:"description"`
	Config      map[string]string `json:"config"`
	Devices     lxd.Devices       `json:"devices,omitzero"`
	Lists       Lists             `json:"-"`
}

func (before settings) changes(after settings) []module.Change {
	return slices.Concat(
		lxd.ValueChanges(before.Description, after.Description, "description"),
		lxd.ConfigChanges(before.Config, after.Config, "config"),
		lxd.DeviceChanges(before.Devices, after.Devices, "devices"),
		before.Lists.changes(after.Lists),
	)
}

// with copies the settings with a key set, or removed if the value is empty.
func (before settings) with(key, value string) settings {
	before.Config = lxd.MergeConfig(before.Config, map[string]string{key: value})
	return before
}

// settingsOver returns the object's settings with the task's applied, and without any job mark. On a cluster it leaves out
// the members' own keys.
func (r *Wish) settingsOver(have settings, clustered bool) settings {
	want := have
	if r.Description != nil {
		want.Description, _ = lxd.KeepDescription(*r.Description, have.Description) // See checkPlaceholders.
	}
	kept := have.Config
	if r.Replace && r.config != nil {
		kept = pick(kept, func(key string) bool { return key == lxd.OwnerKey || r.kind.Lasts != nil && r.kind.Lasts(key) })
	}
	want.Config = lxd.MergeConfig(kept, r.respelt(have.Config, r.wantedConfig(clustered)))
	delete(want.Config, lxd.MarkKey)
	want.Lists = r.listsOver(have.Lists)
	if r.kind.HasDevices {
		want.Devices = r.devicesOver(have.Devices)
	}
	return want
}

// memberConfigOver returns one cluster member's own keys with the task's applied.
func (r *Wish) memberConfigOver(member string, have map[string]string) map[string]string {
	return lxd.MergeConfig(have, r.respelt(have, r.wantedOn(member)))
}

func (r *Wish) wantedOn(member string) map[string]string {
	want := pick(r.config, r.isMemberKey)
	maps.Copy(want, r.members[member])
	return want
}

// wantedConfig leaves out the members' own keys on a cluster.
func (r *Wish) wantedConfig(clustered bool) map[string]string {
	return pick(r.config, func(key string) bool { return !clustered || !r.isMemberKey(key) })
}

// respelt replaces each wanted value with the server's own, if the two mean the same.
func (r *Wish) respelt(have, want map[string]string) map[string]string {
	want = withStored(want, have)
	for key, value := range want {
		if have != nil && r.kind.Satisfied != nil && r.kind.Satisfied(have, key, value) {
			want[key] = have[key]
		}
	}
	return want
}

// devicesOver merges property by property, unless the task replaces.
func (r *Wish) devicesOver(have lxd.Devices) lxd.Devices {
	kept := have
	if r.Replace && r.devices != nil {
		kept = nil
	}
	given := lxd.Devices{}
	for name, properties := range r.devices {
		if given[name] = nil; properties != nil {
			given[name] = lxd.MergeConfig(kept[name], withStored(properties, have[name]))
		}
	}
	return lxd.MergeDevices(kept, given)
}

func (r *Wish) isMemberKey(key string) bool { return slices.Contains(r.kind.MemberKeys, key) }

// pick returns a new map with the keys that keep accepts.
func pick[V any](values map[string]V, keep func(key string) bool) map[string]V {
	picked := map[string]V{}
	for key, value := range values {
		if keep(key) {
			picked[key] = value
		}
	}
	return picked
}

// changedKeys lists the keys whose values differ.
func changedKeys(before, after map[string]string) (keys []string) {
	for _, change := range lxd.ConfigChanges(before, after) {
		keys = append(keys, change.Path[0])
	}
	return keys
}
