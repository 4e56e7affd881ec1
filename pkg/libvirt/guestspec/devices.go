package guestspec

import (
	"cmp"
	"fmt"
	"net/netip"
	"path"
	"regexp"
	"strconv"
	"strings"

	"github.com/beevik/etree"

	"github.com/brisk-virt/brisk.virt/pkg/libvirt/domainxml"
	"github.com/brisk-virt/brisk.virt/pkg/libvirt/xmldef"
)

func (b *builder) nics() {
	var nics []*etree.Element
	given := map[string]bool{}
	for i, s := range b.interfaces {
		option := fmt.Sprintf("interfaces[%d]", i)
		b.require(strings.TrimSpace(s.network+s.bridge) != "", option, "its network or bridge is blank, as from an empty variable")
		nic := xmldef.Add(b.devices, "interface", "type", map[bool]string{true: "network", false: "bridge"}[s.network != ""])
		xmldef.Add(nic, "source", "network", s.network, "bridge", s.bridge)
		if s.mac != "" {
			mac, err := xmldef.ParseMAC(s.mac)
			b.require(err == nil, option+".mac", "%v", err)
			b.require(!given[mac], option+".mac", "an earlier interface has %s too", mac)
			given[mac] = true
			xmldef.Add(nic, "mac", "address", mac)
		}
		if s.link == "down" {
			xmldef.Add(nic, "link", "state", "down")
		}
		if s.mtu != nil {
			xmldef.Add(nic, "mtu", "size", strconv.Itoa(*s.mtu))
		}
		if s.vlan != nil {
			xmldef.Add(nic.CreateElement("vlan"), "tag", "id", strconv.Itoa(*s.vlan))
		}
		nics = append(nics, nic)
	}
	if b.Stored != nil {
		domainxml.GiveMACs(nics, b.Stored, b.Live)
	}
	for i, nic := range nics {
		old := domainxml.NICs(b.old)[xmldef.Attr(nic, "mac", "address")]
		xmldef.Add(nic, "model", "type", cmp.Or(b.interfaces[i].model, xmldef.Attr(cmp.Or(old, nic), "model", "type"), "virtio"))
		if old != nil && domainxml.Attachment(old) != domainxml.Attachment(nic) {
			b.keepDetails(nic, old, "link", "virtualport", "vlan", "mtu", "port") // these belong to the old network
		} else if b.keepDetails(nic, old, "link"); old != nil && b.keepsRest() {
			xmldef.Remove(nic, "source")
			nic.AddChild(old.SelectElement("source").Copy()) // it may name a port group
		}
	}
}

func (b *builder) consoles() {
	if b.wants(b.console, "serial", "console") && !b.has("devices/serial") && !b.has("devices/console") {
		xmldef.Add(b.devices, "console", "type", "pty")
	}
	if s := b.graphics; s != nil && s.kind == "none" {
		xmldef.Remove(b.devices, "graphics")
	} else if s != nil {
		_, err := netip.ParseAddr(s.listen)
		b.require(err == nil, "graphics.listen", "%q is not an IP address", s.listen)
		b.require(s.kind != "vnc" || len(s.password) <= 8, "graphics.password", "VNC takes at most 8 characters; shorten it, or use spice")
		xmldef.Remove(b.devices, "graphics[@type='"+s.kind+"']")
		graphics := xmldef.Add(b.devices, "graphics", "type", s.kind, "autoport", "yes", "passwd", s.password)
		if xmldef.Add(graphics, "listen", "type", "address", "address", s.listen); s.port != nil {
			graphics.CreateAttr("autoport", "no")
			graphics.CreateAttr("port", strconv.Itoa(*s.port))
		}
		if !b.has("devices/input[@type='tablet']") {
			xmldef.Add(b.devices, "input", "type", "tablet", "bus", "usb")
		}
		if !b.isX86() && !b.has("devices/input[@type='keyboard']") {
			xmldef.Add(b.devices, "input", "type", "keyboard", "bus", "usb")
		}
	}
	card := b.video
	if !b.has("devices/video") && b.isX86() && !b.keepsRest() {
		card = cmp.Or(card, "vga")
	}
	if card != "" {
		xmldef.Remove(b.devices, "video")
		xmldef.Add(b.devices.CreateElement("video"), "model", "type", card)
	}
}

func (b *builder) shares() {
	for i, s := range b.folders {
		b.require(path.IsAbs(s.path), fmt.Sprintf("shared_folders[%d].path", i), "%q is not an absolute path", s.path)
		share := xmldef.Add(b.devices, "filesystem", "type", "mount", "accessmode", "mapped")
		if s.driver == "virtiofs" {
			share.CreateAttr("accessmode", "passthrough")
			xmldef.Add(share, "driver", "type", "virtiofs")
		}
		xmldef.Add(share, "source", "dir", path.Clean(s.path))
		if xmldef.Add(share, "target", "dir", s.tag); s.readonly {
			share.CreateElement("readonly")
		}
	}
	if b.has("devices/filesystem/driver[@type='virtiofs']") && !b.has("memoryBacking/access[@mode='shared']") && !b.has("cpu/numa/cell[@memAccess='shared']") {
		if !b.has("memoryBacking/source") && !b.has("memoryBacking/hugepages") {
			xmldef.Ensure(b.root, "memoryBacking", "source").CreateAttr("type", "memfd")
		}
		xmldef.Ensure(b.root, "memoryBacking", "access").CreateAttr("mode", "shared")
	}
}

func (b *builder) passThrough() {
	for i, s := range b.hostDevices {
		option, device := fmt.Sprintf("host_devices[%d]", i), xmldef.Add(b.devices, "hostdev", "mode", "subsystem", "managed", "yes")
		source := device.CreateElement("source")
		pci := regexp.MustCompile(`^(?:([[:xdigit:]]{4,}):)?([[:xdigit:]]{2}):([[:xdigit:]]{2})\.([0-7])$`).FindStringSubmatch(strings.TrimSpace(s.pci))
		usb := regexp.MustCompile(`^([[:xdigit:]]{4}):([[:xdigit:]]{4})$`).FindStringSubmatch(strings.TrimSpace(s.usb))
		switch {
		case pci != nil:
			device.CreateAttr("type", "pci")
			xmldef.Add(source, "address", "domain", "0x"+cmp.Or(pci[1], "0"), "bus", "0x"+pci[2], "slot", "0x"+pci[3], "function", "0x"+pci[4])
		case usb != nil:
			device.CreateAttr("type", "usb")
			xmldef.Add(source, "vendor", "id", "0x"+usb[1])
			xmldef.Add(source, "product", "id", "0x"+usb[2])
		default:
			b.require(false, option, "%q is no such address; write it in quotes, as in pci: '0000:03:00.0' or usb: '046d:c52b'", s.pci+s.usb)
		}
	}
}

// helpers adds the small devices that a modern guest expects.
func (b *builder) helpers() {
	const agent = "channel/target[@name='" + domainxml.AgentChannel + "']"
	if b.wants(b.agent, agent+"/..") && !b.has("devices/"+agent) {
		xmldef.Add(xmldef.Add(b.devices, "channel", "type", "unix"), "target", "type", "virtio", "name", domainxml.AgentChannel)
	}
	if b.wants(b.rng, "rng") && !b.has("devices/rng") {
		xmldef.Add(xmldef.Add(b.devices, "rng", "model", "virtio"), "backend", "model", "random").SetText("/dev/urandom")
	}
	if b.tpm != nil && !*b.tpm {
		xmldef.Remove(b.devices, "tpm")
	} else if !b.has("devices/tpm") {
		if b.inherit(b.devices, "devices/tpm"); b.tpm != nil && !b.has("devices/tpm") {
			xmldef.Add(xmldef.Add(b.devices, "tpm", "model", map[bool]string{true: "tpm-crb"}[b.isX86()]), "backend", "type", "emulator", "version", "2.0")
		}
	}
	// libvirt's default SCSI controller is an obsolete emulated card.
	if b.has("devices/disk/target[@bus='scsi']") && !b.has("devices/controller[@type='scsi']") {
		if b.inherit(b.devices, "devices/controller[@type='scsi']"); !b.has("devices/controller[@type='scsi']") {
			xmldef.Add(b.devices, "controller", "type", "scsi", "index", "0", "model", "virtio-scsi")
		}
	}
}
