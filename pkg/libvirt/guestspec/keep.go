package guestspec

import (
	"slices"

	"github.com/beevik/etree"

	"github.com/brisk-virt/brisk.virt/pkg/libvirt/domainxml"
	"github.com/brisk-virt/brisk.virt/pkg/libvirt/xmldef"
)

// This file gives an existing guest what the task leaves out, so that a spec with only memory takes no disk away.

// onSameBoard is false for a new guest, and for one whose addresses and controllers no longer fit.
func (b *builder) onSameBoard() bool {
	return b.old.SelectElement("name") != nil && b.family() == domainxml.Family(xmldef.Attr(b.old, "os/type", "machine"))
}

// keepsRest tells whether the stored settings and small devices are kept too. If the task gives XML beside the spec, that
// replaces them.
func (b *builder) keepsRest() bool { return !b.HasXML && b.onSameBoard() }

// KeepsDisks tells whether an existing guest's hard disks stay as they are stored, unless the XML has some.
func (s *Spec) KeepsDisks() bool { return s.Disks == nil }

// keepLists keeps the devices of each list that neither the spec nor the XML gives.
func (b *builder) keepLists() {
	for _, list := range []struct {
		path  string
		given bool
	}{
		{"devices/disk[@device='disk']", !b.KeepsDisks()},
		{"devices/disk[@device='cdrom']", b.CDROMs != nil},
		{"devices/interface", b.interfaces != nil},
		{"devices/filesystem", b.folders != nil},
		{"devices/hostdev", b.hostDevices != nil},
	} {
		for _, device := range b.old.FindElements(list.path) {
			keeps := !list.given && b.XML.FindElement(list.path) == nil
			if xmldef.Attr(device, "alias", "name") == SeedAlias {
				// Without its seed, cloud-init would take the guest for another one.
				keeps = b.CloudInit == nil && (b.CDROMs == nil || len(b.CDROMs) > 0)
			}
			if keeps && !b.isClaimed(device) {
				b.keepDevice(device)
			}
		}
	}
}

// isClaimed tells whether one of the spec's images, or the XML, uses this stored drive.
func (b *builder) isClaimed(device *etree.Element) bool {
	target := xmldef.Attr(device, "target", "dev")
	for _, place := range b.Places {
		if place.Drive != nil && xmldef.Attr(place.Drive, "target", "dev") == target {
			return true
		}
	}
	return domainxml.Drives(b.root)[target] != nil
}

func (b *builder) keepDevice(device *etree.Element) {
	device = xmldef.Detach(device)
	if !b.onSameBoard() {
		xmldef.Remove(device, "address")
	}
	if !b.keepsRest() {
		xmldef.Remove(device, "boot") // it would be the only device in the boot order
	}
	b.devices.AddChild(device)
}

// keepRest copies the stored guest, apart from the parts that are written or inherited one by one.
func (b *builder) keepRest() {
	if !b.keepsRest() {
		return
	}
	keepChildren(b.root, b.old, "uuid", "memory", "currentMemory", "cpu")
	keepChildren(b.root.SelectElement("os"), b.old.SelectElement("os"), "firmware", "loader", "nvram")
	keepChildren(b.devices, b.old.SelectElement("devices"), "disk", "interface", "filesystem", "hostdev", "tpm")
	for _, path := range []string{"devices/disk[@device='floppy']", "devices/disk[@device='lun']"} {
		for _, drive := range slices.DeleteFunc(b.old.FindElements(path), b.isClaimed) {
			b.keepDevice(drive)
		}
	}
	if b.vcpus != nil {
		xmldef.Remove(b.root, "vcpus") // it says which of them are online
	}
	if b.graphics != nil {
		if xmldef.Remove(b.devices, "graphics"); b.graphics.kind != "spice" {
			xmldef.Remove(b.devices, "*[@type='spicevmc']", "*[@type='spiceport']", "audio[@type='spice']")
		}
	}
}

// keepDetails gives a listed disk or interface the settings of the stored one that the entry leaves out, such as a filter or a limit.
func (b *builder) keepDetails(device, old *etree.Element, except ...string) {
	if old == nil || !b.keepsRest() {
		return
	}
	keepChildren(device, old, append(except, "address")...)
	for _, path := range []string{".", "driver"} {
		if own, stored := device.FindElement(path), old.FindElement(path); own != nil && stored != nil {
			for _, attribute := range stored.Attr {
				own.CreateAttr(attribute.FullKey(), own.SelectAttrValue(attribute.FullKey(), attribute.Value))
			}
		}
	}
}

// keepChildren copies the children of the kinds that an element has none of.
func keepChildren(into, from *etree.Element, except ...string) {
	if from == nil {
		return
	}
	for _, own := range into.ChildElements() {
		except = append(except, own.FullTag())
	}
	for _, child := range from.ChildElements() {
		if !slices.Contains(except, child.FullTag()) {
			into.AddChild(xmldef.Detach(child))
		}
	}
}

// wants tells whether to add a default device, given its boolean option. If the option is off, it removes the devices at the
// paths.
func (b *builder) wants(option *bool, paths ...string) bool {
	if option == nil {
		return !b.keepsRest()
	} else if !*option && b.keepsRest() {
		xmldef.Remove(b.devices, paths...)
	}
	return *option
}
