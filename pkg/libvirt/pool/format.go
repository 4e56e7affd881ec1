package pool

import (
	"bytes"
	"io"
	"os"
	"slices"

	"github.com/beevik/etree"

	"github.com/brisk-virt/brisk.virt/pkg/libvirt/storage"
	"github.com/brisk-virt/brisk.virt/pkg/module"
)

func devicesOf(definition *etree.Element) (devices []string) {
	for _, device := range definition.FindElements("source/device") {
		devices = append(devices, device.SelectAttrValue("path", ""))
	}
	return devices
}

// formatted returns the definition whose devices the task might format, or nil.
func (p *Wish) formatted(have snapshot) *etree.Element {
	var definition *etree.Element
	switch {
	case p.goal == active && !have.exists:
		definition = p.definition
	case p.goal == Build && have.exists && !have.active:
		// Without one of these modes, building a file system's pool only makes its mount point.
		if kindOf(have.stored) != "fs" || p.mode == "overwrite" || p.mode == "no_overwrite" {
			definition = have.stored
		}
	}
	if definition == nil || !slices.Contains([]string{"fs", "logical", "disk", "zfs"}, kindOf(definition)) || devicesOf(definition) == nil {
		return nil
	}
	return definition
}

// allBlank looks at the start of each device. libvirt's own test passes any data that it does not recognise.
func allBlank(devices []string) bool {
	return !slices.ContainsFunc(devices, func(device string) bool {
		if info, err := os.Stat(device); err != nil || info.Mode()&(os.ModeCharDevice|os.ModeNamedPipe) != 0 {
			return true
		}
		file, err := os.Open(device) //nolint:gosec // the task names it
		if err != nil {
			return true
		}
		defer func() { _ = file.Close() }()
		start, err := io.ReadAll(io.LimitReader(file, 4<<20))
		return err != nil || len(bytes.TrimLeft(start, "\x00")) > 0
	})
}

// mayFormat tells whether the task may format a new pool's devices. With the mode overwrite it formats at once, and
// otherwise only if the pool does not start. Without overwrite, a device that is in use is taken to hold data and is left as
// it is.
func (p *planner) mayFormat() bool {
	if p.have.exists || p.formatted(p.have) == nil || kindOf(p.definition) == "zfs" {
		return false
	}
	return p.mode == "overwrite" || (p.have.blank || p.mode == "no_overwrite") && (p.force || len(p.deviceUsers(p.definition)) == 0)
}

func (p *planner) deviceUsers(definition *etree.Element) []module.User {
	usage, pool := p.have.usage, &storage.Pool{Definition: definition}
	pool.Name = p.Name
	onDevices := func(source storage.Source) bool {
		return slices.ContainsFunc(devicesOf(definition), func(device string) bool { return usage.OnDevice(device, source) }) ||
			pool.Folder() == "" && usage.InPool(pool, source)
	}
	users := append(storage.GuestUsers(usage.Using(onDevices)), storage.VolumeUsers(usage.Needing(onDevices))...)
	for _, other := range usage.Pools {
		if other.Name != p.Name && slices.ContainsFunc(devicesOf(other.Definition), func(device string) bool {
			return onDevices(storage.Source{Path: device})
		}) {
			users = append(users, asUser(other))
		}
	}
	return users
}

func (p *planner) guardDevices(definition *etree.Element) {
	p.Destructive = true
	p.have.usage.Guard(&p.Plan, module.Use{What: "its device", Users: p.deviceUsers(definition), Remedy: "remove those first", Forced: p.force})
}

func (p *planner) formatChanges(definition *etree.Element) (changes []module.Change) {
	fate := "formatted if libvirt recognises nothing on it"
	if p.mode == "overwrite" {
		fate = "formatted"
	}
	for _, device := range devicesOf(definition) {
		changes = append(changes, module.Changed(present, fate, "devices", device))
	}
	return changes
}
