package instance

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/canonical/lxd/shared/api"

	"github.com/brisk-virt/brisk.virt/pkg/lxd"
)

// fromProfiles merges the configuration and the devices of some profiles. complete is false if one of them is missing.
func (in *Wish) fromProfiles(ctx context.Context, catalog *lxd.Catalog, names []string) (sum api.ProfilePut, complete bool, err error) {
	sum, complete = api.ProfilePut{Config: map[string]string{}, Devices: lxd.Devices{}}, true
	for _, name := range names {
		profile, err := lxd.Lookup[api.Profile](ctx, catalog, in.client, lxd.Path("profiles", name))
		if err != nil {
			return sum, false, err
		} else if profile == nil {
			complete = false
			continue
		}
		maps.Copy(sum.Config, profile.Config)
		maps.Copy(sum.Devices, profile.Devices)
	}
	return sum, complete, nil
}

// readOverridden reads the profiles' devices if the task overrides a device that the instance does not define itself.
func (in *Wish) readOverridden(ctx context.Context, catalog *lxd.Catalog, settings func() api.InstancePut) (missing []error, err error) {
	in.inherited = nil
	own := settings()
	lacking := slices.DeleteFunc(slices.Sorted(maps.Keys(in.overrides)), func(name string) bool { return in.overrides[name] == nil || own.Devices[name] != nil })
	if len(lacking) == 0 {
		return nil, nil
	}
	given, complete, err := in.fromProfiles(ctx, catalog, own.Profiles)
	in.inherited = given.Devices
	for _, name := range lacking {
		if complete && given.Devices[name] == nil {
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
