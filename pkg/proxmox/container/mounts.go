package container

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/brisk-virt/brisk.virt/pkg/argspec"
	"github.com/brisk-virt/brisk.virt/pkg/proxmox/property"
	"github.com/brisk-virt/brisk.virt/pkg/pyvalue"
)

// volume is a root disk or a mount point, given in parts.
type volume struct {
	storage, name, hostPath string
	size                    int
	options                 map[string]any
}

func (v *volume) Spec() argspec.Spec {
	return argspec.Spec{
		Options: []argspec.Option{
			{Name: "storage", Into: &v.storage, Doc: "The storage that has the volume, or on which to make it."},
			{Name: "volume", Into: &v.name, Doc: "The name of a volume that exists, as in C(vm-115-disk-1)."},
			{Name: "size", Into: &v.size, Doc: "The size in GiB. A smaller volume grows to it."},
			{Name: "host_path", Into: &v.hostPath, Type: argspec.Path, Doc: "A folder or a device of the node, in place of a volume."},
			{Name: "options", Into: &v.options, Doc: "More options by their names in the API, such as C(backup), C(ro) and C(acl)."},
		},
		RequiredTogether:  [][]string{{"storage", "size"}},
		RequiredBy:        map[string][]string{"volume": {"storage", "size"}},
		MutuallyExclusive: [][]string{{"host_path", "storage"}, {"host_path", "volume"}, {"host_path", "size"}},
	}
}

type mountVolume struct {
	volume
	id, mountpoint string
}

func (m *mountVolume) Spec() argspec.Spec {
	return argspec.Join(argspec.Spec{Options: []argspec.Option{
		{Name: "id", Into: &m.id, Required: true, Doc: "The slot, C(mp0) to C(mp255)."},
		{Name: "mountpoint", Into: &m.mountpoint, Type: argspec.Path, Required: true, Doc: "The path inside the container."},
	}}, m.volume.Spec())
}

// text joins the parts to a property string.
func (v *volume) text(mountpoint string) (string, error) {
	items := property.Items{"file": v.hostPath, "mp": mountpoint}
	if storage := strings.TrimSpace(v.storage); v.name != "" {
		items["file"], items["size"] = storage+":"+strings.TrimSpace(v.name), fmt.Sprint(v.size, "G")
	} else if storage != "" {
		items["file"] = fmt.Sprint(storage, ":", v.size)
	} else if v.hostPath == "" {
		return "", errors.New("the volume is missing; give storage and size, or host_path")
	}
	for name, value := range v.options {
		if words, isList := value.([]any); isList {
			for _, word := range words {
				items[name] = strings.TrimPrefix(items[name]+";"+strings.TrimSpace(pyvalue.Str(word)), ";")
			}
		} else if value != nil {
			items[name] = property.Switch(strings.TrimSpace(pyvalue.Str(value)))
		}
	}
	maps.DeleteFunc(items, func(_, value string) bool { return value == "" })
	for _, name := range slices.Sorted(maps.Keys(items)) {
		if err := property.CheckItem(name + items[name]); err != nil {
			return "", fmt.Errorf("%s: %w", name, err)
		}
	}
	return property.Mount().Print(items), nil
}

func mount(value string) property.Items {
	items, _ := property.Mount().Parse(value)
	return items
}

// printMount puts the path before the options, as the server does.
func printMount(items property.Items) string {
	rest := maps.Clone(items)
	delete(rest, "mp")
	text := property.Mount().Print(rest)
	if items["mp"] == "" {
		return text
	}
	// The volume comes with its key if its path holds an equals sign.
	source, _, _ := strings.Cut(text, ",")
	return source + ",mp=" + items["mp"] + text[len(source):]
}

func isBind(items property.Items) bool { return path.IsAbs(items["file"]) }

func checkMount(key string, items property.Items) error {
	_, name, _ := strings.Cut(items["file"], ":")
	_, notSize := property.ParseSize(cmp.Or(name, items["file"]), 1)
	switch _, allocates := items.Allocation(); {
	case notSize == nil && !allocates:
		return fmt.Errorf("%s would be taken for a volume's name; give the size in GiB without a unit, as in local-lvm:8", items["file"])
	case items.Storage() == "" && !allocates && !isBind(items):
		return errors.New("the volume is missing; write a new one as STORAGE:GIB, or give an absolute path of the node")
	case key == "rootfs" && items["mp"]+items["backup"] != "":
		return errors.New("the root disk takes neither mp nor backup; leave them out")
	case key != "rootfs" && items["mp"] == "":
		return errors.New("the path inside the container is missing; add it as in mp=/data")
	}
	return nil
}

// compareMount never asks for another volume in a slot that holds one. The server would store
// the wish for a new root disk as it is, and the container would no longer start.
func (d *difference) compareMount(key string, want property.Items) {
	have := mount(d.have[key])
	size, allocates := want.Allocation()
	switch {
	case len(have) == 0, isBind(have) && want["file"] != have["file"] && key != "rootfs":
		if want["file"] = d.placed(want); !allocates && !isBind(want) {
			delete(want, "size")
		}
		d.set[key] = printMount(want)
		return
	case !allocates && sameVolume(want) != sameVolume(have), allocates && isBind(have):
		d.keep(key, "keeps %s, since a volume is never replaced; remove the mount point with delete first, or the container", have["file"])
		return
	case want.Storage() != "" && want.Storage() != have.Storage():
		d.keep(key, "stays on the storage %s; move it with pct move-volume", have.Storage())
	}
	merged := maps.Clone(have)
	maps.Copy(merged, want)
	merged["file"], merged["size"] = have["file"], have["size"]
	if !allocates {
		size = want.Size()
	}
	switch {
	case size == 0 || have.Size() == 0:
	case size > have.Size() && strings.HasPrefix(property.VolumeName(have["file"]), "base"):
		d.keep(key, "stays at %s, since a template's base volume cannot grow", have.Size())
	case size > have.Size():
		d.grow[key] = size
	case have.Size().Exceeds(size):
		d.keep(key, "stays at %s, since a disk is never shrunk", have.Size())
	}
	if have["size"] == "" {
		delete(merged, "size")
	}
	if !property.Mount().Same(merged, have) {
		d.set[key] = printMount(merged)
	}
}

// placed gives a new volume that names no storage the task's.
func (d *difference) placed(want property.Items) string {
	if want.Storage() == "" && !isBind(want) {
		return d.storage + ":" + want["file"]
	}
	return want["file"]
}

// sameVolume returns a volume's name in a form that does not change when its guest becomes a template.
func sameVolume(items property.Items) string {
	return strings.NewReplacer(":base-", ":vm-", "/base-", "/vm-", ":basevol-", ":subvol-").Replace(items["file"])
}
