package object

import (
	"errors"
	"fmt"
	"maps"

	"github.com/brisk-virt/brisk.virt/pkg/lxd"
	"github.com/brisk-virt/brisk.virt/pkg/module"
)

// withStored copies wanted values, with the stored one for each placeholder. It leaves refusals to checkPlaceholders.
func withStored(wanted, stored map[string]string) map[string]string {
	resolved := maps.Clone(wanted)
	for key, value := range wanted {
		if kept, err := module.Keep(value, stored[key]); err == nil {
			resolved[key] = kept
		}
	}
	return resolved
}

// checkPlaceholders refuses those that stand for no stored value. It must precede each write of settings.
func (r *Wish) checkPlaceholders(have settings, clustered bool) error {
	_, configErr := lxd.KeepConfig("config", r.wantedConfig(clustered), have.Config)
	_, devicesErr := lxd.KeepDevices(r.devices, have.Devices)
	var descriptionErr error
	if r.Description != nil {
		_, descriptionErr = lxd.KeepDescription(*r.Description, have.Description)
	}
	return errors.Join(configErr, devicesErr, descriptionErr)
}

func (r *Wish) checkMemberPlaceholders(member string, have map[string]string) error {
	_, err := lxd.KeepConfig(fmt.Sprintf("config of member %q", member), r.wantedOn(member), have)
	return err
}
