package instance

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/canonical/lxd/shared/api"

	"github.com/brisk-virt/brisk.virt/pkg/lxd"
)

// fromProfiles merges the configuration and the devices of some profiles. If edited is set, it replaces the profile of its name.
func fromProfiles(ctx context.Context, catalog *lxd.Catalog, client *lxd.Client, names []string, edited *api.Profile) (sum api.ProfilePut, missing []error, err error) {
	sum = api.ProfilePut{Config: map[string]string{}, Devices: lxd.Devices{}}
	for _, name := range names {
		profile := edited
		if edited == nil || edited.Name != name {
			if profile, err = lxd.Lookup[api.Profile](ctx, catalog, client, lxd.Path("profiles", name)); err != nil {
				return sum, nil, err
			}
		}
		if profile == nil {
			missing = append(missing, lxd.Missing("profile", name))
			continue
		}
		maps.Copy(sum.Config, profile.Config)
		maps.Copy(sum.Devices, profile.Devices)
	}
	return sum, missing, nil
}

// readOverridden reads the profiles' devices if the task overrides a device that the instance does not define itself.
func (in *Wish) readOverridden(ctx context.Context, catalog *lxd.Catalog, settings func() api.InstancePut) (missing []error, err error) {
	in.inherited = nil
	own := settings()
	lacking := slices.DeleteFunc(slices.Sorted(maps.Keys(in.overrides)), func(name string) bool { return in.overrides[name] == nil || own.Devices[name] != nil })
	if len(lacking) == 0 {
		return nil, nil
	}
	given, absent, err := fromProfiles(ctx, catalog, in.client, own.Profiles, nil)
	in.inherited = given.Devices
	for _, name := range lacking {
		if err == nil && absent == nil && given.Devices[name] == nil {
			missing = append(missing, fmt.Errorf("override_devices: none of its profiles has a device %q; check the name, or give the whole device in devices", name))
		}
	}
	return missing, err
}

// override applies override_devices to the wanted devices. A device that comes from a profile is copied to the instance
// first, as the command-line clients do.
func (in *Wish) override(wanted, have lxd.Devices) {
	for name, properties := range in.overrides {
		_, listed := in.devices[name]
		if !listed && have[name] != nil {
			wanted[name] = have[name]
		}
		switch inherited := in.inherited[name]; {
		case properties == nil:
			if !listed {
				delete(wanted, name)
			}
		case wanted[name] != nil:
			wanted[name] = lxd.MergeConfig(wanted[name], properties)
		case inherited != nil && !maps.Equal(inherited, lxd.MergeConfig(inherited, properties)):
			wanted[name] = lxd.MergeConfig(inherited, properties)
		}
	}
}
