package domainxml

import (
	"cmp"
	"slices"
	"strings"

	"github.com/beevik/etree"

	"github.com/brisk-virt/brisk.virt/pkg/libvirt/xmldef"
)

// defaultModels are those that libvirt gives a NIC and a display on the guest's board.
func (b book) defaultModels() (nic, video string) {
	switch arch := xmldef.Attr(b.wish, "os/type", "arch"); {
	case strings.HasPrefix(arch, "s390") || Family(xmldef.Attr(b.wish, "os/type", "machine")) == "virt":
		return "virtio", "virtio"
	case strings.HasPrefix(arch, "ppc64"):
		return "rtl8139", "vga"
	}
	return "rtl8139", "cirrus"
}

func (b book) part(named attrs, inside children) *xmldef.Rule {
	rule := element(b.inDevice, named, inside)
	rule.Omitted = b.inDevice
	return rule
}

func numbers() *xmldef.Rule {
	return &xmldef.Rule{OtherAttrs: &xmldef.Value{Spell: xmldef.CNumber, Omitted: xmldef.Tolerated}, OtherChildren: xmldef.Anything(xmldef.Tolerated)}
}

// device returns a device's rule, with the parts that every device can have added.
func (b book) device(named attrs, inside children) *xmldef.Rule {
	if inside == nil {
		inside = children{}
	}
	inside["address"], inside["boot"] = tolerated(numbers()), strict(nil, nil)
	// libvirt stores only the aliases that start with ua-.
	inside["alias"] = &xmldef.Rule{Container: true, Attrs: attrs{"name": {Omitted: b.inDevice, Spell: func(name string) string {
		if strings.HasPrefix(name, "ua-") {
			return name
		}
		return ""
	}}}}
	return element(b.inDevice, named, inside)
}

func (b book) devices() *xmldef.Rule {
	anything := func() *xmldef.Rule { return xmldef.Anything(xmldef.Tolerated) }
	is := func(name, value string) func(*node) bool { return func(n *node) bool { return n.Attr(name) == value } }
	chardev := func(key func(*node) string) *xmldef.Rule {
		source := container(b.part(attrs{"mode": filledIn(), "tls": filledIn()}, nil))
		rule := b.device(attrs{"type": byDefault("pty")}, children{"target": anything(), "protocol": anything(), "source": source})
		return normalized(keyed(rule, key), func(port *node) {
			// libvirt generates a path at each start for a socket that has none.
			remove(port, func(n *node) bool { return n.Name == "source" && port.Attr("type") == "unix" && n.Attr("path") == "" })
		})
	}
	rule := container(strict(nil, children{
		"emulator": anything(), "disk": b.disk(), "interface": b.nic(), "controller": b.controller(), "graphics": b.graphics(),
		"serial": chardev(nil), "parallel": chardev(nil), "console": chardev(nil),
		"channel": chardev(func(n *node) string { return n.Child("target").Attr("name") }),
		"input":   keyed(b.device(attrs{"bus": filledIn()}, nil), xmldef.By("type")),
		"video": toleratedIf(b.device(nil, children{"model": element(xmldef.Tolerated, nil, nil)}), func(n *node) bool {
			_, video := b.defaultModels()
			return b.has("devices/graphics") && !b.has("devices/video") && n.Child("model").Attr("type") == video
		}),
		"memballoon": toleratedIf(b.device(nil, children{"stats": container(b.part(nil, nil))}), func(n *node) bool {
			return is("model", "virtio")(n) && n.Child("stats") == nil
		}),
		"audio":    toleratedIf(b.device(nil, nil), func(n *node) bool { return n.Attr("id") == "1" && !b.has("devices/audio") }),
		"watchdog": keyed(toleratedIf(b.device(attrs{"action": byDefault("reset")}, nil), is("model", "itco")), xmldef.By("model")),
		"panic":    toleratedIf(b.device(attrs{"model": filledIn()}, nil), func(n *node) bool { return is("model", "pseries")(n) || is("model", "s390")(n) }),
		// libvirt adds a hub when the controllers have too few ports.
		"hub":        toleratedIf(b.device(nil, nil), func(*node) bool { return !b.has("devices/hub") && b.usbDevices() > portsOfOldestUSB }),
		"rng":        b.device(nil, children{"backend": element(xmldef.Tolerated, nil, nil)}),
		"tpm":        b.device(attrs{"model": filledIn()}, children{"backend": element(xmldef.Tolerated, nil, nil)}),
		"vsock":      b.device(attrs{"model": filledIn()}, children{"cid": anything()}),
		"filesystem": b.device(attrs{"type": byDefault("mount"), "accessmode": byDefault("passthrough")}, nil),
		"hostdev": b.device(attrs{"mode": byDefault("subsystem"), "managed": byDefault("no"), "display": byDefault("off")}, children{
			"source": b.part(nil, children{"address": numbers(), "vendor": numbers(), "product": numbers()}),
		}),
	}))
	rule.Children["video"].Children["model"].Omitted = xmldef.Tolerated
	if b.inDevice == xmldef.Tolerated {
		// A running guest numbers its consoles anew.
		rule.Children["console"].Children["target"].Attrs = attrs{"port": {Omitted: xmldef.Ignored}}
	}
	rule.OtherChildren = b.device(nil, nil)
	return normalized(rule, dropImplied)
}

const portsOfOldestUSB = 2

func (b book) usbDevices() (count int) {
	for _, path := range []string{"*[@bus='usb']", "*/target[@bus='usb']", "hostdev[@type='usb']", "sound[@model='usb']", "smartcard"} {
		count += len(b.wish.FindElements("devices/" + path))
	}
	return count
}

// dropImplied removes the devices that only restate others: the board's own PS/2 inputs, and
// the first console, which is the first serial port under another name.
func dropImplied(devices *node) {
	remove(devices, func(n *node) bool {
		return n.Name == "input" && n.Attr("type") != "tablet" && n.Attr("type") != "evdev" && cmp.Or(n.Attr("bus"), "ps2") == "ps2"
	})
	console := devices.Child("console")
	if console == nil || cmp.Or(console.Child("target").Attr("type"), "serial") != "serial" {
		return
	}
	if devices.Child("serial") != nil {
		remove(devices, func(n *node) bool { return n == console })
		return
	}
	console.Name = "serial"
	remove(console, func(n *node) bool { return n.Name == "target" })
}

func (b book) disk() *xmldef.Rule {
	removed := xmldef.Value{}
	rule := b.device(attrs{"type": byDefault("file"), "device": byDefault("disk"), "model": filledIn()}, children{
		"driver": container(b.part(attrs{"name": byDefault("qemu"), "type": byDefault("raw"), "cache": byDefault("default"), "discard": removed, "io": removed}, nil)),
		"source": container(b.part(attrs{"index": {Omitted: xmldef.Ignored}, "file": removed}, children{
			"host":    b.part(attrs{"port": filledIn(), "transport": byDefault("tcp")}, nil),
			"cookies": container(b.part(nil, nil)),
		})),
		"target":   b.part(attrs{"tray": {Omitted: xmldef.Ignored}}, nil),
		"readonly": strict(nil, nil), "shareable": strict(nil, nil),
	})
	// A drive that has lost its medium differs from a running one that still has it.
	medium := *rule.Children["source"]
	medium.Omitted, medium.Attrs = xmldef.Removed, attrs{"index": {Omitted: xmldef.Ignored}, "file": removed, "dev": removed, "volume": removed, "name": removed}
	layer := container(b.part(attrs{"index": {Omitted: xmldef.Ignored}}, children{"source": rule.Children["source"]}))
	layer.Children["backingStore"], rule.Children["backingStore"], rule.Children["source"] = layer, layer, &medium
	return normalized(keyed(rule, func(n *node) string { return n.Child("target").Attr("dev") }), func(disk *node) {
		if disk.Attr("device") == "cdrom" {
			remove(disk, func(n *node) bool { return n.Name == "readonly" })
		}
		if disk.Child("source") == nil {
			disk.Set("type", "") // an empty drive is stored as a file
		}
		if target := disk.Child("target"); target != nil && target.Attr("bus") == "" {
			buses := map[string]string{"vd": "virtio", "sd": "scsi", "hd": "ide", "fd": "fdc", "xv": "xen"}
			target.Set("bus", buses[(target.Attr("dev") + "  ")[:2]])
		}
	})
}

func nicKey(n *node) string { return n.Child("mac").Attr("address") }

func (b book) nic() *xmldef.Rule {
	defaultNIC, _ := b.defaultModels()
	runtime := xmldef.Value{Omitted: xmldef.Ignored}
	// libvirt does not store the names that it gives out itself.
	tap := xmldef.Value{Omitted: b.inDevice, Spell: func(name string) string {
		if strings.HasPrefix(name, "vnet") || strings.HasPrefix(name, "macvtap") {
			return ""
		}
		return name
	}}
	return keyed(b.device(nil, children{
		"mac":    b.part(attrs{"address": {Spell: xmldef.MAC}}, nil),
		"source": container(b.part(attrs{"portid": runtime, "mode": filledIn()}, children{"address": numbers()})),
		"target": container(b.part(attrs{"dev": tap}, nil)),
		"model":  container(b.part(attrs{"type": byDefault(defaultNIC)}, nil)),
		"rom":    container(b.part(nil, nil)), "link": container(b.part(attrs{"state": byDefault("up")}, nil)),
		"bandwidth": container(b.part(nil, nil)), "driver": container(b.part(nil, nil)),
		"virtualport": b.part(nil, children{"parameters": xmldef.Anything(xmldef.Tolerated)}),
	}), nicKey)
}

func (b book) controller() *xmldef.Rule {
	anything := xmldef.Anything(xmldef.Tolerated)
	rule := b.device(attrs{"model": filledIn(), "index": filledIn()}, children{"model": anything, "target": anything, "master": anything})
	implied := map[string]bool{
		"pci": true, "ide": true, "sata": true, "fdc": true, "usb": true, "ccid": b.has("devices/smartcard"),
		"virtio-serial": b.has("devices/channel/target[@type='virtio']") || b.has("devices/console/target[@type='virtio']"),
		"scsi":          b.has("devices/hostdev[@type='scsi']") || slices.ContainsFunc(b.wish.FindElements("devices/disk/target"), isSCSI),
	}
	toleratedIf(rule, func(n *node) bool { return implied[n.Attr("type")] && n.Attr("model") != "none" })
	return keyed(rule, func(n *node) string {
		// Without an index, a PCI controller is told by its model, and then by its position.
		if n.Attr("type") == "pci" && b.has("devices/controller[@type='pci']") && !b.has("devices/controller[@type='pci'][@index]") {
			return "pci " + n.Attr("model")
		}
		return n.Attr("type") + " " + cmp.Or(n.Attr("index"), "0")
	})
}

func isSCSI(target *etree.Element) bool {
	bus := target.SelectAttrValue("bus", "")
	return bus == "scsi" || bus == "" && strings.HasPrefix(target.SelectAttrValue("dev", ""), "sd")
}

func (b book) graphics() *xmldef.Rule {
	named := attrs{"passwd": {}, "port": byDefault("-1"), "tlsPort": byDefault("-1")}
	if b.inDevice == xmldef.Tolerated {
		named["websocket"] = xmldef.Value{Omitted: xmldef.Ignored}
	}
	rule := b.device(named, children{"listen": container(b.part(attrs{"type": byDefault("address")}, nil))})
	return normalized(keyed(rule, xmldef.By("type")), func(graphics *node) {
		if graphics.Attr("autoport") == "yes" {
			graphics.Set("port", "")
			graphics.Set("tlsPort", "")
		}
		graphics.Set("autoport", "")
		if kind := graphics.Attr("type"); kind != "sdl" && kind != "desktop" {
			graphics.Set("display", "") // only a window on the host has these
			graphics.Set("xauth", "")
		}
		// The attribute mirrors the first <listen>.
		if address := graphics.Attr("listen"); address != "" && graphics.Child("listen") == nil {
			graphics.Add("listen").Set("address", address)
		}
		graphics.Set("listen", "")
		if socket := graphics.Attr("socket"); socket != "" && graphics.Child("listen") == nil {
			graphics.Add("listen").Set("type", "socket")
			graphics.Child("listen").Set("socket", socket)
		}
		graphics.Set("socket", "")
		if kind := graphics.Child("listen").Attr("type"); kind == "socket" || kind == "none" {
			graphics.Set("port", "")
			graphics.Set("tlsPort", "")
		}
		if graphics.Attr("passwd") == "" {
			graphics.Set("connected", "")
		}
	})
}
