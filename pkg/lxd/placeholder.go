package lxd

import (
	"fmt"
	"maps"
	"slices"
	"strconv"

	"github.com/brisk-virt/brisk.virt/pkg/module"
)

// keepText resolves a wanted value that may be a placeholder from a result. The option names it in errors.
func keepText(option, wanted, stored string) (string, error) {
	if module.IsPlaceholder(wanted) && isLost(stored) {
		return "", fmt.Errorf("%s: the task gives a placeholder, and the server holds only the text %s, which has replaced the real value; "+
			"give the real value again", option, stored)
	}
	kept, err := module.Keep(wanted, stored)
	if err != nil {
		return "", fmt.Errorf("%s: %w", option, err)
	}
	return kept, nil
}

// isLost tells whether a stored value is a placeholder, which version 1.0.0 wrote over a secret when it was given one.
func isLost(stored string) bool {
	return stored == module.Hidden || stored == module.HiddenChanged || stored == "VALUE_SPECIFIED_IN_NO_LOG_PARAMETER"
}

// LostValues gives a warning for each key that holds only a placeholder.
func LostValues(config map[string]string) (warnings []string) {
	for _, key := range slices.Sorted(maps.Keys(config)) {
		if isLost(config[key]) {
			warnings = append(warnings, fmt.Sprintf("%q holds only the text %s, which has replaced the real value; set that again", key, config[key]))
		}
	}
	return warnings
}

// KeepConfig copies a wanted configuration, with each placeholder replaced by the stored value. Nil stays nil.
func KeepConfig(option string, wanted, stored map[string]string) (map[string]string, error) {
	kept := maps.Clone(wanted)
	for _, key := range slices.Sorted(maps.Keys(wanted)) {
		var err error
		if kept[key], err = keepText(fmt.Sprintf("%s: %q", option, key), wanted[key], stored[key]); err != nil {
			return nil, err
		}
	}
	return kept, nil
}

// KeepDevices is KeepConfig for each device.
func KeepDevices(wanted, stored Devices) (Devices, error) {
	kept := maps.Clone(wanted)
	for _, name := range slices.Sorted(maps.Keys(wanted)) {
		var err error
		if kept[name], err = KeepConfig("device "+strconv.Quote(name), wanted[name], stored[name]); err != nil {
			return nil, err
		}
	}
	return kept, nil
}

// KeepDescription resolves a description in which a result has masked a secret.
// No result hides a whole description, so there the word (hidden) is the user's own.
func KeepDescription(wanted, stored string) (string, error) {
	if !module.IsMasked(wanted) {
		return wanted, nil
	}
	return keepText("description", wanted, stored)
}
