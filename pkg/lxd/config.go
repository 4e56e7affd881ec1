package lxd

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/brisk-virt/brisk.virt/pkg/module"
)

// Devices maps device names to their properties.
type Devices = map[string]map[string]string

// DefaultBlockSize is the size of a block device that was made without one.
const DefaultBlockSize = "10GiB"

// Text spells a YAML scalar as the server wants it. Null is empty, which means unset.
func Text(value any) (string, bool) {
	switch v := value.(type) {
	case nil:
		return "", true
	case string:
		return v, true
	case bool:
		return strconv.FormatBool(v), true
	case json.Number:
		return string(v), true
	}
	return "", false
}

// ParseConfig converts a free-form option to text values. Errors call it by the name in option. Nil stays nil.
func ParseConfig(option string, given map[string]any) (map[string]string, error) {
	if given == nil {
		return nil, nil
	}
	config := make(map[string]string, len(given))
	for _, key := range slices.Sorted(maps.Keys(given)) {
		text, ok := Text(given[key])
		if !ok {
			return nil, fmt.Errorf("%s: %q holds a list or a map; write keys in full, as in limits.cpu, and documents as text with |", option, key)
		}
		if err := CheckSpelling(key, given[key]); err != nil {
			return nil, fmt.Errorf("%s: %q %w", option, key, err)
		}
		// An image's properties are free text.
		isSetting := !strings.HasSuffix(option, "properties")
		if isSetting {
			text = tidy(key, text)
		}
		if lacksUnit(key, text) && isSetting {
			return nil, fmt.Errorf("%s: %q has no unit, and so means %s bytes; add one, as in %[3]sGiB", option, key, text)
		}
		// A configuration that was copied from the server may include the collection's own records. Those are dropped.
		if !isRecord(key) {
			config[key] = text
		}
	}
	return config, nil
}

// tidy applies module.Tidy to the values that the server interprets. Free text and secrets stay as they are, but cloud-init
// would silently ignore a document that starts with a byte order mark.
func tidy(key, text string) string {
	switch family, _, _ := strings.Cut(key, "."); {
	case endsInAny(key, ".user-data", ".vendor-data", ".meta-data", ".network-config"):
		return module.WithoutBOM(text)
	case IsSensitive(key), slices.Contains([]string{"user", "raw", "image", "cloud-init", "volatile"}, family):
		return text
	}
	return module.Tidy(text)
}

// CheckSpelling refuses an unquoted number that YAML may have changed, such as a fraction or an octal mode.
func CheckSpelling(key string, value any) error {
	number, isNumber := value.(json.Number)
	if !isNumber {
		return nil
	}
	whole, _ := number.Int64()
	name := strings.ToLower(key)
	switch {
	case module.IsFraction(value) && !strings.HasPrefix(name, "limits."):
		if IsSensitive(key) {
			return errors.New("takes text, but YAML read it as a number, and it reads 1.10 as 1.1; quote it")
		}
		return fmt.Errorf("takes text, but YAML read it as the number %s, and it reads 1.10 as 1.1; quote it", number)
	case name == "vendorid" || name == "productid":
		return fmt.Errorf(`is hexadecimal, but YAML read it as the number %s, and it alters 0403 and 0x1050; quote it, as in "0403"`, number)
	case strings.HasSuffix(name, "hwaddr"):
		return fmt.Errorf("is a MAC address, but YAML read it as the number %s, as it does when there are no letters; quote it", number)
	// Below eight, an octal number is the same in decimal.
	case whole >= 8 && endsInAny(name, "mode", "umask", "perm", "perms", "permissions"):
		quoted := fmt.Sprintf(`"%#o"`, whole)
		// YAML gives the same number for 0620 and 400.
		if !strings.ContainsAny(string(number), "89") {
			quoted += fmt.Sprintf(`, or "%s" if you wrote no leading zero`, number)
		}
		return fmt.Errorf("is octal, but YAML read it as the number %s; quote it as you wrote it: %s", number, quoted)
	}
	return nil
}

// lacksUnit tells whether a size has no unit and is too small to be meant in bytes.
func lacksUnit(key, text string) bool {
	return module.IsBareSize(text) && slices.Contains([]string{"size", "size.state", "volume.size", "limits.memory", "limits.disk"}, key)
}

func endsInAny(text string, suffixes ...string) bool {
	return slices.ContainsFunc(suffixes, func(suffix string) bool { return strings.HasSuffix(text, suffix) })
}

// ParseDevices converts the devices option. A null device is nil, and empty properties are dropped, as the server does.
func ParseDevices(given map[string]any) (Devices, error) {
	if given == nil {
		return nil, nil
	}
	devices := make(Devices, len(given))
	for _, name := range slices.Sorted(maps.Keys(given)) {
		properties, ok := given[name].(map[string]any)
		if !ok && given[name] != nil {
			return nil, fmt.Errorf("devices: %q must be a map of properties, such as {type: nic, network: lxdbr0}", name)
		}
		device, err := ParseConfig("device "+strconv.Quote(name), properties)
		if err != nil {
			return nil, err
		}
		maps.DeleteFunc(device, func(_, value string) bool { return value == "" })
		devices[name] = device
	}
	return devices, nil
}

// ParseSections converts a map of maps. Empty values stay, since in a merge they remove their keys.
func ParseSections(option string, given map[string]any) (map[string]map[string]string, error) {
	if given == nil {
		return nil, nil
	}
	sections := make(map[string]map[string]string, len(given))
	for _, name := range slices.Sorted(maps.Keys(given)) {
		values, ok := given[name].(map[string]any)
		if !ok && given[name] != nil {
			return nil, fmt.Errorf("%s: %q must be a map of keys and values", option, name)
		}
		var err error
		if sections[name], err = ParseConfig(fmt.Sprintf("%s: %q", option, name), values); err != nil {
			return nil, err
		}
	}
	return sections, nil
}

// MergeConfig returns a new map with the keys of have, overridden by those of want. An empty value removes its key.
func MergeConfig(have, want map[string]string) map[string]string {
	merged := make(map[string]string, len(have)+len(want))
	maps.Copy(merged, have)
	for key, value := range want {
		if merged[key] = value; value == "" {
			delete(merged, key)
		}
	}
	return merged
}

// WithoutVolatile copies a configuration without the server's own bookkeeping.
func WithoutVolatile(config map[string]string) map[string]string {
	kept := maps.Clone(config)
	maps.DeleteFunc(kept, func(key, _ string) bool { return strings.HasPrefix(key, "volatile.") })
	return kept
}

// MergeDevices returns a new map in which each device of want replaces the one in have. A nil device is removed.
func MergeDevices(have, want Devices) Devices {
	merged := make(Devices, len(have)+len(want))
	maps.Copy(merged, have)
	maps.Copy(merged, want)
	maps.DeleteFunc(merged, func(_ string, device map[string]string) bool { return device == nil })
	return merged
}

// ConfigChanges lists the keys that differ, under path, with sensitive values hidden. It ignores the collection's own
// records.
func ConfigChanges(before, after map[string]string, path ...string) (changes []module.Change) {
	for _, key := range keysOfBoth(before, after) {
		if change := ValueChanges(before[key], after[key], append(slices.Clone(path), key)...); change != nil && !isRecord(key) {
			if IsSensitive(key) {
				change[0] = change[0].Hide()
			}
			changes = append(changes, change...)
		}
	}
	return changes
}

// DeviceChanges lists the device properties that differ, under path.
func DeviceChanges(before, after Devices, path ...string) (changes []module.Change) {
	for _, name := range keysOfBoth(before, after) {
		changes = append(changes, ConfigChanges(before[name], after[name], append(slices.Clone(path), name)...)...)
	}
	return changes
}

// ValueChanges lists the change of one value, if there is one. The zero value counts as absent.
func ValueChanges[T comparable](before, after T, path ...string) []module.Change {
	if before == after {
		return nil
	}
	change := module.Change{Path: path}
	var zero T
	if before != zero {
		change.Before = before
	}
	if after != zero {
		change.After = after
	}
	return []module.Change{change}
}

// SetChanges is ValueChanges for names whose order does not matter.
func SetChanges(before, after []string, path ...string) []module.Change {
	before, after = slices.Sorted(slices.Values(before)), slices.Sorted(slices.Values(after))
	if slices.Equal(before, after) {
		return nil
	}
	return []module.Change{module.Changed(append([]string{}, before...), append([]string{}, after...), path...)}
}

func keysOfBoth[V any](a, b map[string]V) []string {
	keys := slices.AppendSeq(slices.Collect(maps.Keys(a)), maps.Keys(b))
	slices.Sort(keys)
	return slices.Compact(keys)
}
