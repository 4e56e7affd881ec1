package domainxml

import (
	"slices"
	"strings"

	"github.com/beevik/etree"

	"github.com/brisk-virt/brisk.virt/pkg/libvirt/xmldef"
	"github.com/brisk-virt/brisk.virt/pkg/module"
)

// carrySlots keeps the devices in their PCI slots, from which guests derive the names of their disks and interfaces.
// Otherwise libvirt assigns the slots anew. It does nothing if the wish alters a PCI controller.
func carrySlots(have, want *node, changes []module.Change) {
	devices := want.Child("devices")
	if devices == nil {
		devices = want.Add("devices")
		devices.Source = xmldef.Ensure(want.Source, "devices")
	}
	if slices.ContainsFunc(changes, func(change module.Change) bool {
		return change.Before != nil && strings.HasPrefix(change.Path[1], "devices/controller[pci")
	}) {
		return
	}
	taken := takenSlots(have, devices)
	xmldef.EachPair(have.Child("devices"), devices, func(old, device *node) {
		if old == nil || old.Source == nil {
			return
		}
		address := old.Child("address")
		lasting := slotOf(old) != "" && !taken[slotOf(old)]
		switch {
		case device == nil && old.IsImplied() && (old.Name == "controller" || lasting) && isNeeded(old, devices):
			// Controllers without a slot come along too, so that all keep their order.
			implied := old.Source.Copy()
			if slotOf(old) != "" && !lasting {
				implied.RemoveChild(implied.SelectElement("address"))
			}
			devices.Source.AddChild(implied)
		case !lasting || !isBus(old) && (address.Attr("function") != "0" || address.Attr("multifunction") == "on"):
		case device != nil && device.Source != nil && device.Child("address") == nil && sameHardware(old, device):
			device.Source.AddChild(address.Source.Copy())
		}
	})
}

// isNeeded is false for a controller that libvirt added for drives which are gone.
func isNeeded(implied, devices *node) bool {
	kind := implied.Attr("type")
	return kind != "fdc" && kind != "ide" ||
		slices.ContainsFunc(devices.All("disk"), func(disk *node) bool { return disk.Child("target").Attr("bus") == kind })
}

func isBus(device *node) bool { return device.Name == "controller" && device.Attr("type") == "pci" }

// slotOf is "" for a device that has no PCI address.
func slotOf(device *node) string {
	address := device.Child("address")
	if address.Attr("type") != "pci" || address.Attr("slot") == "" {
		return ""
	}
	return address.Attr("bus") + ":" + address.Attr("slot")
}

// sameHardware tells whether a device still fits its slot. Devices that are only paired by position must be identical.
func sameHardware(old, device *node) bool {
	switch device.Name {
	case "interface":
		return device.Attr("type") != "hostdev" && device.Child("model").Attr("type") == old.Child("model").Attr("type")
	case "disk":
		return device.Child("target").Attr("bus") == old.Child("target").Attr("bus") && (device.Attr("model") == "" || device.Attr("model") == old.Attr("model"))
	}
	return xmldef.Equal(old, device)
}

// CarrySlots gives a device that the running guest has, and the stored one lacks, its present slot in a new definition.
func (r Running) CarrySlots(definition *etree.Element) {
	rule := storedRules(definition)
	live, want := rule.Read(r.Live), rule.Read(definition)
	if want.Child("devices") == nil || live.Child("os", "type").Attr("machine") != want.Child("os", "type").Attr("machine") {
		return
	}
	taken := takenSlots(live, want.Child("devices"))
	xmldef.EachPair(live.Child("devices"), want.Child("devices"), func(old, device *node) {
		if device != nil && (device.Name == "disk" || device.Name == "interface") && slotOf(old) != "" && !taken[slotOf(old)] &&
			old.Child("address").Attr("function") == "0" && device.Child("address") == nil && sameHardware(old, device) {
			device.Source.AddChild(old.Child("address").Source.Copy())
		}
	})
}

// takenSlots are those that the devices of a new definition claim.
func takenSlots(have, devices *node) map[string]bool {
	taken := map[string]bool{}
	for _, device := range devices.Children {
		taken[slotOf(device)] = true
	}
	// On an i440fx board, the first video card must have slot 2.
	if have.Child("devices", "video") == nil && (devices.Child("video") != nil || devices.Child("graphics") != nil) &&
		Family(have.Child("os", "type").Attr("machine")) == "pc" {
		taken["0:2"] = true
	}
	return taken
}
