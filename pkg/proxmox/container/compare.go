package container

import (
	"cmp"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/brisk-virt/brisk.virt/pkg/module"
	"github.com/brisk-virt/brisk.virt/pkg/proxmox"
	"github.com/brisk-virt/brisk.virt/pkg/proxmox/property"
)

// difference describes how a configuration differs from the task's settings.
type difference struct {
	have map[string]string
	// storage is for new volumes that name none.
	storage string
	// set holds the values to write. An empty one removes its key.
	set  proxmox.Params
	grow map[string]property.Size
	// kept has an explanation for each requested change that would lose data. Such changes are never made.
	kept []string
}

// compare finds the difference. It also takes the mark off an unfinished clone, and resolves a description's placeholders.
func (c *Wish) compare(guest *proxmox.Guest) (d *difference, err error) {
	d = &difference{have: guest.Config, storage: c.storage, set: proxmox.Params{}, grow: map[string]property.Size{}}
	wanted, stored := maps.Clone(c.given), strings.TrimRight(proxmox.Unmarked(guest.Config["description"]), "\n")
	if description, given := wanted["description"]; given {
		if wanted["description"], err = module.Keep(description, stored); err != nil {
			return nil, fmt.Errorf("description: %w", err)
		}
	} else if c.finishes(guest) {
		wanted["description"] = stored
	}
	for _, key := range slices.Sorted(maps.Keys(wanted)) {
		switch want, leaving := wanted[key], guest.Leaving(key); {
		case want != "" && leaving != "" && !path.IsAbs(leaving) && mount(want)["file"] != leaving:
			d.keep(key, "holds %s until the next restart removes it; restart the container first", leaving)
		case want != "" && property.IsMount(key):
			d.compareMount(key, mount(want))
		default:
			if want = inherit(key, want, d.have[key]); !property.SameForContainer(key, want, d.have[key]) {
				d.set[key] = want
			}
		}
		if d.grow[key] != 0 && guest.AwaitsVolume(key) {
			delete(d.grow, key)
			d.keep(key, "cannot grow until a restart has attached it")
		}
	}
	return d, nil
}

// inherit completes a wanted value with what the server chose for the present one.
func inherit(key, want, have string) string {
	switch {
	case want == "":
	case key == "cpuunits":
		const ceiling = 10000
		if proxmox.Text(want).Int() > ceiling && proxmox.Text(have).Int() == ceiling {
			return have
		}
	case key == "features":
		return respell(want, have)
	case property.ContainerFamily(key) == "net":
		// The server generates a new MAC address whenever none is sent.
		nic, _ := property.Veth().Parse(want)
		present, _ := property.Veth().Parse(have)
		if nic["hwaddr"] == "" && present["hwaddr"] != "" {
			return want + ",hwaddr=" + present["hwaddr"]
		}
	}
	return want
}

// respell keeps the stored spelling of the features that do not change. The server counts even an added keyctl=0 as a change
// that only root may make.
func respell(want, have string) string {
	format := property.Features()
	wanted, _ := format.Parse(want)
	present, _ := format.Parse(have)
	only := func(items property.Items, name string) property.Items {
		if items[name] == "" {
			return nil
		}
		return property.Items{name: items[name]}
	}
	spelled := property.Items{}
	for _, name := range slices.Concat(slices.Collect(maps.Keys(wanted)), slices.Collect(maps.Keys(present))) {
		if format.Same(only(wanted, name), only(present, name)) {
			maps.Copy(spelled, only(present, name))
		} else {
			maps.Copy(spelled, only(wanted, name))
		}
	}
	return format.Print(spelled)
}

func (d *difference) keep(key, why string, values ...any) {
	d.kept = append(d.kept, key+" "+fmt.Sprintf(why, values...))
}

// keys lists all that changes.
func (d *difference) keys() []string {
	return slices.Compact(slices.Sorted(slices.Values(slices.AppendSeq(slices.Collect(maps.Keys(d.set)), maps.Keys(d.grow)))))
}

// result returns a key's value after the changes are applied.
func (d *difference) result(key string) string {
	value, written := d.set[key]
	if !written {
		value = d.have[key]
	}
	if size := d.grow[key]; size != 0 {
		grown := mount(value)
		grown["size"] = size.String()
		return printMount(grown)
	}
	return value
}

// after returns the whole configuration after the changes are applied.
func (d *difference) after() map[string]string {
	config := map[string]string{}
	maps.Copy(config, d.have)
	for _, key := range d.keys() {
		if config[key] = d.result(key); config[key] == "" {
			delete(config, key)
		}
	}
	return config
}

func (d *difference) changes() (changes []module.Change) {
	for _, key := range d.keys() {
		changes = append(changes, proxmox.Change(key, strings.TrimRight(d.have[key], "\n"), d.result(key)))
	}
	return changes
}

// storages lists the storages on which the mounts get a new volume.
func (d *difference) storages() (names []string) {
	for key, value := range d.set {
		if wanted := mount(value); property.IsMount(key) && wanted["file"] != mount(d.have[key])["file"] && wanted.Storage() != "" {
			names = append(names, wanted.Storage())
		}
	}
	return names
}

// destroyed lists the volumes that the server destroys when their keys change. A mount point's volume only becomes unused.
func (d *difference) destroyed(guest proxmox.Place) (volumes []string) {
	for _, key := range d.keys() {
		if volume := guest.OwnVolume(key, d.have[key]); isUnused(key) && volume != "" {
			volumes = append(volumes, volume)
		}
	}
	return volumes
}

// check refuses invalid values in advance. The server would only refuse them after a clone is made or a disk has grown.
func (d *difference) check(isRoot bool) error {
	for _, key := range slices.Sorted(maps.Keys(d.set)) {
		if what := d.onlyForRoot(key); what != "" && !isRoot {
			return fmt.Errorf("%s: only root may %s; log in as root@pam with api_password, since a token does not count as root", key, what)
		}
	}
	return property.CheckName("hostname", d.set["hostname"])
}

func (d *difference) onlyForRoot(key string) string {
	switch {
	case key == "hookscript", property.ContainerFamily(key) == "dev":
		return "change it"
	case property.IsMount(key) && isBind(mount(d.set[key])):
		return "mount a path of the node"
	case key != "features":
		return ""
	case d.have["unprivileged"] != "1":
		return "change those of a privileged container"
	}
	before, _ := property.Features().Parse(d.have[key])
	after, _ := property.Features().Parse(d.set[key])
	delete(before, "nesting")
	if delete(after, "nesting"); !maps.Equal(before, after) {
		return "change any but nesting"
	}
	return ""
}

// pendingAfter foretells which keys await a restart once a running container has been written to.
func (d *difference) pendingAfter(guest *proxmox.Guest) []string {
	const live = "cores cpulimit cpuunits description hookscript hostname memory net onboot protection startup swap tags unused"
	keys := slices.DeleteFunc(guest.PendingKeys(), func(key string) bool { _, written := d.set[key]; return written })
	for key := range d.set {
		family, inEffect := property.ContainerFamily(key), d.have[key]
		if change, waits := guest.Pending[key]; waits {
			inEffect = string(change.Value)
		}
		isNew := (family == "mp" || family == "dev") && inEffect == ""
		// The server only unplugs the first ten network devices.
		staysIn := family == "net" && d.set[key] == "" && len(key) > len("net9")
		if (staysIn || !slices.Contains(strings.Fields(live), cmp.Or(family, key))) && !isNew && d.set[key] != inEffect {
			keys = append(keys, key)
		}
	}
	slices.Sort(keys)
	return keys
}
