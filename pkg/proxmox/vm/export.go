package vm

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/brisk-virt/brisk.virt/pkg/lifecycle"
	"github.com/brisk-virt/brisk.virt/pkg/module"
	"github.com/brisk-virt/brisk.virt/pkg/proxmox"
	"github.com/brisk-virt/brisk.virt/pkg/proxmox/property"
)

// serverOwned are the keys that the server sets by itself, or that an entry says in another way.
const serverOwned = "name template lock meta parent vmgenid vmstate snaptime runningmachine runningcpu running-nets-host-mtu"

// export describes a VM as an entry. Each of its own disks becomes a request for a new one of that size.
func (v *Wish) export(ctx context.Context, guest *proxmox.Guest) (module.Data, error) {
	if guest.Finished() != nil || guest.LacksSettings() {
		v.run.Warn(fmt.Sprintf("VM %d is left out, since it is not finished", guest.ID))
		return nil, nil
	}
	entry := module.Data{"vmid": guest.ID, "node": guest.Node}.Put("pool", guest.Pool).Put("template", guest.State == proxmox.Template)
	if guest.State != proxmox.Template {
		entry["state"] = cmp.Or(map[lifecycle.State]lifecycle.State{proxmox.Running: "started"}[guest.State], guest.State)
	}
	// A key that is a number would be taken for the id.
	if strings.Trim(guest.Name(), "0123456789") == "" {
		entry.Put("name", guest.Name())
	}
	for _, key := range slices.Sorted(maps.Keys(guest.Config)) {
		if slices.Contains(strings.Fields(serverOwned), key) || property.Family(key) == "unused" {
			continue
		}
		value, err := v.exportValue(ctx, guest, key)
		if err != nil {
			return nil, err
		} else if !property.Same(key, value, "") {
			v.place(entry, guest, key, value)
		}
	}
	return entry, nil
}

// exportValue returns a key's value for an export, or "" if the server would choose that value anyway.
func (v *Wish) exportValue(ctx context.Context, guest *proxmox.Guest, key string) (string, error) {
	switch value := guest.Config[key]; {
	case (key == "cipassword" || key == "args") && !v.run.Reveals():
		return module.Hidden, nil
	case key == "cipassword":
		stored, err := v.storedPassword(ctx, guest)
		if stored == "" && err == nil {
			v.run.Warn(fmt.Sprintf("VM %d: cipassword stays hidden, since the server does not show it; that takes VM.Config.Cloudinit and a Linux guest", guest.ID))
		}
		return cmp.Or(strings.Trim(stored, `"'`), module.Hidden), err
	case key == "sshkeys":
		return property.Lines(property.Unescape(value)), nil
	case key == "smbios1":
		format, _ := property.FormatOf(key)
		fields, _ := format.Parse(value)
		delete(fields, "uuid")
		return format.Print(fields), nil
	case key == "boot" && !isLetters(value) && slices.Equal(slices.DeleteFunc(bootDevices(guest), func(key string) bool { return key == "" }), usualBootOrder(guest.Config)):
		return "", nil
	case property.IsDrive(key):
		return property.Drive().Print(asNew(guest, key)), nil
	default:
		return strings.TrimRight(value, " \n"), nil
	}
}

// isLetters tells whether a boot order has the old form, such as cdn.
func isLetters(boot string) bool {
	return strings.TrimSpace(boot) != "" && !strings.Contains(boot, "order=")
}

// usualBootOrder is the one that the server gives a new VM: its first disk, CD drive and network device.
func usualBootOrder(config map[string]string) []string {
	var first [3]string
	for _, family := range []string{"ide", "scsi", "virtio", "sata", "net"} {
		for slot := range property.Slots(family) {
			key, kind := family+strconv.Itoa(slot), 0
			if config[key] == "" {
				continue
			} else if family == "net" {
				kind = 2
			} else if disk := drive(config[key]); disk.IsCD() || disk.IsCloudInit() {
				kind = 1
			}
			first[kind] = cmp.Or(first[kind], key)
		}
	}
	return strings.Fields(strings.Join(first[:], " "))
}

// asNew gives a drive as a task would ask for it. What is not the VM's own, such as a CD or a device of the node, keeps its name.
func asNew(guest *proxmox.Guest, key string) property.Items {
	disk := drive(guest.Config[key])
	size, volume := disk.Size(), disk["file"]
	delete(disk, "size")
	switch {
	case disk.IsCloudInit():
		disk["file"] = disk.Storage() + ":cloudinit"
		delete(disk, "media")
	case guest.OwnVolume(key, guest.Config[key]) != "" && size > 0:
		disk["file"] = disk.Storage() + ":" + strconv.FormatFloat(float64(size)/float64(property.GiB), 'f', -1, 64)
		if format := path.Ext(volume); slices.Contains([]string{".qcow2", ".raw", ".vmdk"}, format) {
			disk["format"] = format[1:]
		}
	}
	return disk
}

// place puts a key's value under its option, in that option's type. What no option can hold goes under config.
func (v *Wish) place(entry module.Data, guest *proxmox.Guest, key, value string) {
	holder := "config"
	for _, s := range v.settings {
		if s.kind == dict && s.sub == nil {
			if s.name == property.Family(key) {
				holder = s.name
			}
		} else if s.apiKey() == key {
			if typed, fits := s.decode(value); fits {
				entry[s.name] = typed
				return
			}
		}
	}
	if !v.isKey(key) {
		v.run.Warn(fmt.Sprintf("VM %d: the key %s is left out, since no task can set it", guest.ID, key))
		return
	}
	if entry[holder] == nil {
		entry[holder] = module.Data{}
	}
	entry[holder].(module.Data)[key] = value
}

// decode converts an API value back to the option's value.
func (s *setting) decode(value string) (typed any, fits bool) {
	switch {
	case s.sub != nil:
		disk := drive(value)
		options := module.Data{"storage": disk.Storage()}.Put("format", disk["format"]).Put("efitype", disk["efitype"]).Put("pre_enrolled_keys", disk["pre-enrolled-keys"] == "1")
		if s.name == "tpmstate0" {
			options = module.Data{"storage": disk.Storage(), "version": strings.TrimPrefix(cmp.Or(disk["version"], "v1.2"), "v")}
		}
		_, allocates := disk.Allocation()
		return options, allocates
	case s.kind == number:
		whole, err := strconv.Atoi(value)
		return whole, err == nil
	case s.kind == flag:
		return property.Switch(value) == "1", true
	case s.kind == list:
		return property.List(value), true
	}
	return value, s.choices == "" || slices.Contains(strings.Fields(s.choices), value)
}
