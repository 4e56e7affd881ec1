package domainxml

import (
	"slices"
	"strings"

	"github.com/beevik/etree"

	"github.com/brisk-virt/brisk.virt/pkg/libvirt/xmldef"
)

// CanUnplug tells whether a running guest's disk or interface is on a bus that supports unplugging.
func CanUnplug(live, device *etree.Element) bool {
	if xmldef.Attr(device, "address", "type") != "pci" {
		return isPluggable(device)
	}
	bus := xmldef.CNumber(xmldef.Attr(device, "address", "bus"))
	return isPluggable(device) && slices.ContainsFunc(pluggableBuses(live), func(each *etree.Element) bool { return each.SelectAttrValue("index", "") == bus })
}

// CanPlug tells whether a running guest has a place for a disk or an interface.
func CanPlug(live, device *etree.Element) bool {
	switch bus := busOf(device); {
	case !isPluggable(device):
		return false
	case bus == "scsi" || bus == "usb":
		return slices.ContainsFunc(live.FindElements("devices/controller[@type='"+bus+"']"), func(controller *etree.Element) bool {
			return controller.SelectAttrValue("model", "") != "none"
		})
	case live.FindElement("devices/controller[@model='pcie-root']") == nil:
		return len(pluggableBuses(live)) > 0
	}
	// On PCI Express, each device needs a port of its own, and an older card needs a bridge.
	model := xmldef.Attr(device, "model", "type")
	express := device.Tag == "disk" || strings.HasPrefix(model, "virtio") || model == "e1000e" || model == "igb"
	room := 0
	for _, bus := range pluggableBuses(live) {
		if isPort := strings.HasSuffix(bus.SelectAttrValue("model", ""), "-port"); !isPort && !express {
			return true
		} else if isPort && express && !isOccupied(live, bus.SelectAttrValue("index", ""), "") {
			room++
		}
	}
	// Devices without an address are about to be plugged in too, so each uses up a place.
	for _, other := range slices.Concat(live.FindElements("devices/interface"), live.FindElements("devices/disk")) {
		if other.SelectElement("address") == nil && busOf(other) == "virtio" {
			room--
		}
	}
	return room > 0
}

// busOf returns a device's bus. It returns "virtio" for every interface, whatever its model, to mean PCI.
func busOf(device *etree.Element) string {
	if device.Tag != "disk" {
		return "virtio"
	} else if bus := xmldef.Attr(device, "target", "bus"); bus != "" {
		return bus
	}
	return map[string]string{"vd": "virtio", "sd": "scsi"}[(xmldef.Attr(device, "target", "dev") + "  ")[:2]]
}

func isPluggable(device *etree.Element) bool {
	return slices.Contains([]string{"virtio", "scsi", "usb"}, busOf(device)) && device.SelectAttrValue("device", "") != "floppy"
}

func pluggableBuses(live *etree.Element) []*etree.Element {
	// The i440fx board needs ACPI to tell its guest of a new card.
	if Family(xmldef.Attr(live, "os/type", "machine")) == "pc" && live.FindElement("features/acpi") == nil {
		return nil
	}
	return slices.DeleteFunc(live.FindElements("devices/controller[@type='pci']"), func(bus *etree.Element) bool {
		return xmldef.Attr(bus, "target", "hotplug") == "off" || !slices.Contains(
			[]string{"pci-root", "pci-bridge", "pcie-to-pci-bridge", "pcie-root-port", "pcie-switch-downstream-port"}, bus.SelectAttrValue("model", ""))
	})
}

// isOccupied tells whether a device sits in a PCI slot. It takes decimal numbers, and "" for any slot of the bus.
func isOccupied(live *etree.Element, bus, slot string) bool {
	return slices.ContainsFunc(live.FindElements("devices/*/address[@type='pci']"), func(address *etree.Element) bool {
		return xmldef.CNumber(address.SelectAttrValue("bus", "")) == bus && (slot == "" || xmldef.CNumber(address.SelectAttrValue("slot", "")) == slot)
	})
}

// ForPlugging copies a stored device for the running guest. It keeps its slot if that is free there, so that a restart renames nothing.
func ForPlugging(live, device *etree.Element) *etree.Element {
	device = xmldef.Detach(device)
	if address := device.FindElement("address[@type='pci']"); address != nil {
		bus := xmldef.CNumber(address.SelectAttrValue("bus", ""))
		exists := slices.ContainsFunc(pluggableBuses(live), func(each *etree.Element) bool { return each.SelectAttrValue("index", "") == bus })
		if !exists || isOccupied(live, bus, xmldef.CNumber(address.SelectAttrValue("slot", ""))) {
			device.RemoveChild(address)
		}
	}
	return device
}
