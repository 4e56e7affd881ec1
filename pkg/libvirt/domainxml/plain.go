package domainxml

import (
	"slices"
	"strings"

	"github.com/beevik/etree"

	"github.com/brisk-virt/brisk.virt/pkg/libvirt/xmldef"
)

// Plain gives a stored definition as a person would write it: without its name, its UUID, our marks and what
// libvirt fills in. It keeps the MACs and the machine's version, which the guest and its network rely on.
func Plain(stored *etree.Element) *etree.Element {
	stored = xmldef.Unmarked(stored)
	plain := stored.Copy()
	edits := simplifications(stored)
	if all := edited(plain, edits...); meansTheSame(stored, all) {
		plain = all
	} else {
		for _, edit := range edits {
			if next := edited(plain, edit); meansTheSame(stored, next) {
				plain = next
			}
		}
	}
	xmldef.Remove(plain, "name", "uuid")
	return plain
}

type edit func(*etree.Element)

func edited(definition *etree.Element, edits ...edit) *etree.Element {
	definition = definition.Copy()
	for _, apply := range edits {
		apply(definition)
	}
	return definition
}

func meansTheSame(stored, wish *etree.Element) bool {
	_, changes, err := Reconcile(stored, wish)
	return err == nil && len(changes) == 0
}

// dropIf removes the elements at a path that pass a test.
func dropIf(path string, unwanted func(*etree.Element) bool) edit {
	return func(root *etree.Element) {
		for _, element := range root.FindElements(path) {
			if unwanted(element) {
				element.Parent().RemoveChild(element)
			}
		}
	}
}

func drop(paths ...string) edit { return func(root *etree.Element) { xmldef.Remove(root, paths...) } }

// dropBare removes the elements at a path that have no children and exactly this many attributes.
func dropBare(path string, attributes int) edit {
	return dropIf(path, func(element *etree.Element) bool {
		return len(element.ChildElements()) == 0 && len(element.Attr) == attributes
	})
}

func dropAttr(path, name string) edit {
	return func(root *etree.Element) {
		for _, element := range root.FindElements(path) {
			element.RemoveAttr(name)
		}
	}
}

func simplifications(stored *etree.Element) []edit {
	edits := []edit{
		dropIf("currentMemory", func(current *etree.Element) bool { return current.Text() == text(stored, "memory") }), roundMemory,
		dropAttr("vcpu[@placement='static']", "placement"), dropBare("clock[@offset='utc']", 1),
		drop("on_poweroff[text()='destroy']", "on_reboot[text()='restart']", "on_crash[text()='destroy']"),
		dropIf("os/boot[@dev='hd']", func(boot *etree.Element) bool { return len(boot.Parent().SelectElements("boot")) == 1 }),
		dropIf("cpu[@mode='custom']", func(cpu *etree.Element) bool { return len(cpu.ChildElements()) == 1 && text(cpu, "model") == "qemu64" }),
		drop("os[@firmware]/loader"), dropIf("os[@firmware]/nvram", func(nvram *etree.Element) bool {
			return strings.Contains(nvram.Text(), "/qemu/nvram/"+text(stored, "name")+"_VARS.")
		}),
		dropIf("devices/emulator", func(emulator *etree.Element) bool {
			return strings.HasPrefix(emulator.Text(), "/usr/bin/qemu-system-") || emulator.Text() == "/usr/libexec/qemu-kvm"
		}),
		dropAttr("devices/disk/driver[@name='qemu']", "name"), dropBare("devices/disk/backingStore", 0),
		dropAttr("devices/graphics[@autoport='yes']", "port"), dropAttr("devices/graphics[@autoport='yes']", "tlsPort"),
		dropIf("devices/console/target[@type='serial']/..", func(*etree.Element) bool { return stored.FindElement("devices/serial") != nil }),
		dropIf("devices/serial/target[@type='isa-serial'][@port='0']", func(*etree.Element) bool { return len(stored.FindElements("devices/serial")) == 1 }),
		func(root *etree.Element) {
			if id := root.SelectElement("genid"); id != nil {
				id.SetText("")
			}
		},
	}
	if board := Family(xmldef.Attr(stored, "os/type", "machine")); (board == "pc" || board == "q35") && hasPlainBuses(stored) {
		edits = append(edits, boardSimplifications(board)...)
	}
	return edits
}

// boardSimplifications take out the addresses, controllers and devices that libvirt gives every PC.
func boardSimplifications(board string) []edit {
	usb := map[string]string{"pc": "piix3-uhci", "q35": "qemu-xhci"}[board]
	return []edit{
		drop("devices/*/address[@type='pci']", "devices/*/address[@type='usb']", "devices/*/address[@type='virtio-serial']", "devices/controller[@type='pci']"),
		drop("devices/disk/address[@type='drive']"),
		dropBare("devices/controller[@type='usb'][@index='0'][@model='"+usb+"']", 3),
		dropBare("devices/controller[@type='sata'][@index='0']", 2), dropBare("devices/controller[@type='ide'][@index='0']", 2),
		dropBare("devices/controller[@type='fdc'][@index='0']", 2), dropBare("devices/controller[@type='virtio-serial'][@index='0']", 2),
		dropBare("devices/input[@bus='ps2']", 2), dropBare("devices/memballoon[@model='virtio']", 1),
		dropBare("devices/audio[@id='1'][@type='none']", 2), dropBare("devices/watchdog[@model='itco'][@action='reset']", 2),
	}
}

// hasPlainBuses is false if somebody has laid out the PCI buses, as for NUMA nodes or for a card with several functions.
func hasPlainBuses(stored *etree.Element) bool {
	plain := strings.Fields("pci-root pci-bridge pcie-root pcie-root-port pcie-to-pci-bridge dmi-to-pci-bridge")
	return stored.FindElement("devices/hostdev/address[@multifunction='on']") == nil &&
		!slices.ContainsFunc(stored.FindElements("devices/controller[@type='pci']"), func(bus *etree.Element) bool {
			return !slices.Contains(plain, bus.SelectAttrValue("model", "")) || bus.FindElement("target[@hotplug]") != nil || bus.SelectElement("pcihole64") != nil
		})
}

func roundMemory(root *etree.Element) {
	for _, element := range slices.Concat(root.SelectElements("memory"), root.SelectElements("currentMemory"), root.SelectElements("maxMemory")) {
		if size, ok := xmldef.Bytes(element.Text(), element.SelectAttrValue("unit", "KiB")); ok {
			number, unit := xmldef.RoundSize(size)
			element.CreateAttr("unit", unit)
			element.SetText(number)
		}
	}
}
