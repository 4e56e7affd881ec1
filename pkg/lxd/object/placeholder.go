package object

import (
	"errors"
	"fmt"
	"maps"

	"github.com/brisk-virt/brisk.virt/pkg/lxd"
	"github.com/brisk-virt/brisk.virt/pkg/module"
)

// KeepDescription resolves a description in which a result has masked a secret.
// No result hides a whole description, so there the word (hidden) is the user's own.
func KeepDescription(wanted, stored string) (string, error) {
	if !module.IsMasked(wanted) {
		return wanted, nil
	}
	return lxd.KeepText("description", wanted, stored)
}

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
func (r *resource) checkPlaceholders(have settings, clustered bool) error {
	_, configErr := lxd.KeepConfig("config", r.wantedConfig(clustered), have.Config)
	_, devicesErr := lxd.KeepDevices(r.devices, have.Devices)
	var descriptionErr error
	if r.Description != nil {
		_, descriptionErr = KeepDescription(*r.Description, have.Description)
	}
	return errors.Join(configErr, devicesErr, descriptionErr)
}

func (r *resource) checkMemberPlaceholders(member string, have map[string]string) error {
	_, err := lxd.KeepConfig(fmt.Sprintf("config of member %q", member), r.wantedOn(member), have)
	return err
}
