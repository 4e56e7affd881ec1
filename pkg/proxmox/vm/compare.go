package vm

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/brisk-virt/brisk.virt/pkg/module"
	"github.com/brisk-virt/brisk.virt/pkg/proxmox"
	"github.com/brisk-virt/brisk.virt/pkg/proxmox/property"
)

// difference describes how a configuration differs from the task's settings.
type difference struct {
	have map[string]string
	// set holds the values to write. An empty one removes its key.
	set  proxmox.Params
	grow map[string]property.Size
	// guarded lists the occupied slots that differ, and that the task may not touch.
	guarded []string
	// kept has an explanation for each requested change that would lose data. Such changes are never made.
	kept []string
}

// compare finds the difference. Only with unsafe do occupied slots change.
func compare(wanted proxmox.Params, have map[string]string, password passwordCheck, unsafe bool) *difference {
	d := &difference{have: have, set: proxmox.Params{}, grow: map[string]property.Size{}}
	for _, key := range slices.Sorted(maps.Keys(wanted)) {
		want, occupied := wanted[key], strings.TrimSpace(have[key]) != ""
		switch {
		case key == "cipassword":
			if occupied != (want != "") || (occupied && password != passwordSame) {
				d.set[key] = want
			}
		case property.IsDrive(key) && occupied:
			d.compareDrive(key, want)
		case property.IsDrive(key):
			d.addDrive(key, want)
		default:
			if want = inherit(key, want, wanted, have); !property.Same(key, want, have[key]) {
				d.set[key] = want
			}
		}
		// Growing an imported disk is not guarded. It is part of the import, which an earlier task may not have finished.
		grows := d.grow[key] != 0 && drive(want)["import-from"] == ""
		if _, differs := d.set[key]; (differs || grows) && occupied && isGuarded(key) && !unsafe {
			delete(d.set, key)
			delete(d.grow, key)
			d.guarded = append(d.guarded, key)
		}
	}
	return d
}

func isGuarded(key string) bool {
	return property.IsDrive(key) || property.Family(key) == "net" || property.Family(key) == "virtiofs"
}

// inherit completes a wanted value with what the server chose for the present one.
func inherit(key, want string, wanted proxmox.Params, have map[string]string) string {
	format, _ := property.FormatOf(key)
	items, _ := format.Parse(want)
	present, _ := format.Parse(have[key])
	var chosen string
	switch {
	case key == "cpuunits":
		const ceiling = 10000
		if units, _ := strconv.Atoi(want); units > ceiling && have[key] == strconv.Itoa(ceiling) {
			return have[key]
		}
	case key == "smbios1":
		chosen = "uuid"
	case property.Family(key) == "net" && want != "":
		chosen = "macaddr"
	case key == "machine" && (strings.HasPrefix(wanted["ostype"], "w") || strings.HasPrefix(have["ostype"], "w")):
		pinned := map[string]string{"": "pc-i440fx-", "pc": "pc-i440fx-", "q35": "pc-q35-"}[items["type"]]
		if pinned != "" && strings.HasPrefix(present["type"], pinned) {
			delete(items, "type")
			chosen = "type"
		}
	}
	if items == nil || items[chosen] != "" || present[chosen] == "" {
		return want
	}
	items[chosen] = present[chosen]
	return format.Print(items)
}

func (d *difference) addDrive(key, want string) {
	if want == "" {
		return
	}
	if drive(want).IsCloudInit() {
		for _, other := range slices.Sorted(maps.Keys(d.have)) {
			if property.IsDrive(other) && drive(d.have[other]).IsCloudInit() {
				d.keep(key, "stays empty, since the VM has its one cloud-init drive at %s", other)
				return
			}
		}
	}
	d.set[key] = newDrive(want)
}

func newDrive(value string) string {
	return property.Drive().Print(property.MergeDrive(property.Items{}, drive(value)))
}

func (d *difference) keep(key, why string, values ...any) {
	d.kept = append(d.kept, key+" "+fmt.Sprintf(why, values...))
}

func drive(value string) property.Items {
	items, _ := property.Drive().Parse(value)
	return items
}

// compareDrive never asks for another volume in a slot that holds data.
func (d *difference) compareDrive(key, value string) {
	want, have := drive(value), drive(d.have[key])
	size, allocates := want.Allocation()
	sameKind := (allocates && !have.IsCD() && !have.IsCloudInit()) || (want.IsCloudInit() && have.IsCloudInit())
	switch {
	case have.IsCD() && want["file"] != have["file"]:
		if value == "" {
			d.set[key] = ""
		} else {
			d.addDrive(key, value)
		}
		return
	case have == nil, !sameKind && volumeID(want) != volumeID(have):
		d.keep(key, "keeps its volume %s, since a disk is never replaced or detached; use proxmox_disk for that", have["file"])
		return
	case want.Storage() != "" && want.Storage() != have.Storage():
		d.keep(key, "stays on the storage %s; move it with proxmox_disk", have.Storage())
	}
	options := maps.Clone(want)
	maps.DeleteFunc(options, func(option, _ string) bool {
		return slices.Contains([]string{"file", "size", "format", "import-from"}, option)
	})
	merged := property.MergeDrive(have, options)
	differs := !property.Drive().Same(merged, have)
	if key == "efidisk0" || key == "tpmstate0" {
		if differs {
			d.keep(key, "stays %s, since other options would take a new disk, without the keys on this one", d.have[key])
		}
		return
	}
	if differs {
		d.set[key] = property.Drive().Print(merged)
	}
	if want["import-from"] != "" {
		size = want.Size()
	} else if want.Size() > max(size, have.Size()) && have.Size() > 0 && !have.IsCD() {
		d.keep(key, "stays at %s, since size= only describes a disk; write %s:GIB, or grow it with proxmox_disk", max(size, have.Size()), have.Storage())
	}
	if want["import-from"] != "" && size > have.Size() && strings.HasPrefix(property.VolumeName(have["file"]), "base-") {
		d.keep(key, "stays at %s, since a template's base volume cannot grow", have.Size())
	} else if allocates && size > have.Size() && have.Size() > 0 {
		d.grow[key] = size
	} else if allocates && size > 0 && have.Size().Exceeds(size) {
		d.keep(key, "stays at %s, since a disk is never shrunk", have.Size())
	}
}

// volumeID returns a volume's name in a form that does not change when its VM becomes a template.
func volumeID(drive property.Items) string {
	return strings.NewReplacer(":base-", ":vm-", "/base-", "/vm-").Replace(drive["file"])
}

// keys lists every key that differs, whether or not the task may change it.
func (d *difference) keys() []string {
	keys := slices.Concat(slices.Collect(maps.Keys(d.set)), slices.Collect(maps.Keys(d.grow)), d.guarded)
	slices.Sort(keys)
	return slices.Compact(keys)
}

// result returns a key's value after the changes are applied.
func (d *difference) result(key string) string {
	value, written := d.set[key]
	if !written {
		value = d.have[key]
	}
	if size := d.grow[key]; size != 0 {
		grown := drive(value)
		grown["size"] = size.String()
		return property.Drive().Print(grown)
	}
	return value
}

func (d *difference) changes() (changes []module.Change) {
	for _, key := range d.keys() {
		if !slices.Contains(d.guarded, key) {
			changes = append(changes, proxmox.Change(key, d.have[key], d.result(key)))
		}
	}
	return changes
}

// storages lists the storages on which the drives among the settings get a new volume.
func storages(settings proxmox.Params, have map[string]string) (names []string) {
	for key, value := range settings {
		if wanted := drive(value); property.IsDrive(key) && wanted["file"] != drive(have[key])["file"] && wanted.Storage() != "" {
			names = append(names, wanted.Storage())
		}
	}
	return names
}
