package vm

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"unicode"

	pve "github.com/luthermonson/go-proxmox"

	"github.com/brisk-virt/brisk.virt/pkg/module"
	"github.com/brisk-virt/brisk.virt/pkg/proxmox"
	"github.com/brisk-virt/brisk.virt/pkg/proxmox/property"
	"github.com/brisk-virt/brisk.virt/pkg/pyvalue"
)

// wantedConfig turns the task's settings into API keys and values.
func (v *Wish) wantedConfig() (proxmox.Params, error) {
	wanted := proxmox.Params{}.Set("name", v.name)
	for _, s := range v.settings {
		values := map[string]any{s.apiKey(): s.value}
		if s.kind == dict && s.sub == nil {
			values, _ = s.value.(map[string]any)
		}
		encode := s.encode
		if encode == nil {
			encode = encodePlain
		}
		for _, key := range slices.Sorted(maps.Keys(values)) {
			if values[key] == nil {
				continue
			}
			// Playbooks pass any setting through these dicts, as the Python module lets them.
			if _, twice := wanted[key]; twice {
				return nil, fmt.Errorf("%s: %s is set by another option too; give it once", s.name, key)
			} else if s.kind == dict && s.sub == nil && (!v.isKey(key) || property.Family(key) == "unused" || key == "cipassword") {
				if property.Slots(s.name) == 0 {
					return nil, fmt.Errorf("%s: %q is not a key that a task can set this way; check its spelling against the API's", s.name, key)
				}
				return nil, fmt.Errorf("%s: %q is not a slot; they go from %[1]s0 to %[1]s%[3]d", s.name, key, property.Slots(s.name)-1)
			}
			if err := v.checkUnquoted(key, values[key]); err != nil && s.kind == dict {
				return nil, fmt.Errorf("%s: %w", s.name, err)
			}
			value, err := encode(values[key])
			if err == nil {
				value, err = clean(key, value)
			}
			if err != nil {
				return nil, fmt.Errorf("%s: %w", key, err)
			}
			if wanted[key] = value; key == "description" {
				wanted[key], _ = proxmox.SplitMark(value)
			}
		}
	}
	// The server drops bootdisk beside an order.
	if strings.Contains(wanted["boot"], "order=") {
		delete(wanted, "bootdisk")
	}
	return wanted, nil
}

// isKey tells whether a VM's configuration can have the key.
func (v *Wish) isKey(key string) bool {
	const withoutOption = "affinity amd-sev arch intel-tdx ivshmem keephugepages name smp template vmgenid vmstate vmstatestorage"
	return property.Family(key) != "" || slices.Contains(strings.Fields(withoutOption), key) ||
		slices.ContainsFunc(v.settings, func(s setting) bool { return s.kind != dict && s.apiKey() == key })
}

// checkUnquoted refuses a fraction or a boolean under a dict's key that takes text, since YAML has dropped its spelling.
func (v *Wish) checkUnquoted(key string, value any) error {
	_, isBool := value.(bool)
	takesText := property.Family(key) != "" || key == "name" ||
		slices.ContainsFunc(v.settings, func(s setting) bool { return s.apiKey() == key && s.kind == text && !s.takesSwitch() })
	if takesText && (isBool || module.IsFraction(value)) {
		return fmt.Errorf("%s takes text, but YAML read it as %s; quote it", key, pyvalue.Str(value))
	}
	return nil
}

// clean refuses the values that the server would refuse, so that check mode does too.
func clean(key, value string) (string, error) {
	format, structured := property.FormatOf(key)
	if !structured {
		if key != "description" && strings.ContainsAny(value, "\r\n") {
			return "", errors.New("the value must be one line")
		}
		return value, nil
	}
	items, err := format.Parse(value)
	switch {
	case err != nil, len(items) == 0:
	case property.IsDrive(key):
		if err := cmp.Or(checkDrive(items), property.FitDrive(key, items)); err != nil {
			return "", err
		}
		return format.Print(items), nil
	case property.Family(key) == "net" && items["model"] == "":
		err = errors.New("the model is missing; write it as virtio,bridge=vmbr0")
	}
	return property.Tidy(value), err
}

func checkDrive(drive property.Items) error {
	_, name, _ := strings.Cut(drive["file"], ":")
	_, notSize := property.ParseSize(name, 1)
	size, allocates := drive.Allocation()
	switch {
	case drive["file"] == "":
		return errors.New("the volume is missing; write a new disk as STORAGE:GIB")
	case notSize == nil && !allocates:
		return fmt.Errorf("%s would be taken for a volume's name; give the size in GiB without a unit, as in %s:10", drive["file"], drive.Storage())
	case drive["import-from"] != "" && (!allocates || size != 0):
		return fmt.Errorf("an import starts at the image's size; write it as %s:0,import-from=..., and add size=20G to have it grown", drive.Storage())
	case drive["import-from"] != "" && drive["size"] != "" && drive.Size() < property.MiB:
		return fmt.Errorf("size=%s is no size with a unit; write it as size=20G", drive["size"])
	}
	return nil
}

func encodePlain(value any) (string, error) {
	switch v := value.(type) {
	case bool:
		return property.Switch(pyvalue.Str(v)), nil
	case []any:
		words := make([]string, len(v))
		for i, item := range v {
			words[i] = pyvalue.Str(item)
		}
		return strings.Join(property.List(strings.Join(words, " ")), " "), nil
	case map[string]any:
		return "", errors.New("the value must be text, as in key=value,key=value")
	}
	return strings.TrimRightFunc(pyvalue.Str(value), unicode.IsSpace), nil
}

func encodeVerbatim(value any) (string, error) { return pyvalue.Str(value), nil }

// encodeSwitch is for text options to which playbooks give booleans.
func encodeSwitch(value any) (string, error) {
	return property.Switch(property.Tidy(pyvalue.Str(value))), nil
}

func encodeKeys(value any) (string, error) {
	keys := property.Lines(strings.TrimPrefix(pyvalue.Str(value), "\ufeff"))
	// A key has a space in it, unless it is percent-encoded as proxmox_vm_info returns it.
	if !strings.ContainsFunc(keys, unicode.IsSpace) {
		keys = property.Lines(property.Unescape(keys))
	}
	return pve.EncodeSSHKeys(keys), nil
}

// checkWritten refuses invalid values in advance. The server would only refuse them after a clone is made or a disk has
// grown.
func (v *Wish) checkWritten(settings proxmox.Params) error {
	for _, key := range []string{"args", "hookscript", "hugepages", "lock", "parallel0", "parallel1", "parallel2", "spice_enhancements"} {
		if _, written := settings[key]; written && !v.client.IsRoot() {
			return fmt.Errorf("only root can set '%s' config; log in as root@pam with api_password, since a token does not count as root", key)
		}
	}
	for _, key := range slices.Sorted(maps.Keys(settings)) {
		if err := property.CheckBursts(drive(settings[key])); err != nil && property.IsDrive(key) {
			return fmt.Errorf("%s: %w", key, err)
		}
	}
	return cmp.Or(property.CheckKeys("sshkeys", property.Unescape(settings["sshkeys"])), property.CheckName("name", settings["name"]))
}

func encodeTags(value any) (string, error) {
	words, _ := encodePlain(value)
	return property.Tags(words)
}

// encodeStateDisk asks for an EFI or TPM disk, whose size the server chooses.
func encodeStateDisk(value any) (string, error) {
	options, _ := value.(map[string]any)
	drive := property.Items{"file": "1"}
	for name, option := range options {
		word, _ := encodePlain(option)
		if err := property.CheckItem(word); err != nil {
			return "", fmt.Errorf("%s: %w", name, err)
		}
		switch word = strings.TrimSpace(word); {
		case option == nil, word == "":
		case name == "storage":
			drive["file"] = word + ":1"
		case name == "version":
			drive[name] = "v" + word
		default:
			drive[strings.ReplaceAll(name, "_", "-")] = word
		}
	}
	return property.Drive().Print(drive), nil
}
