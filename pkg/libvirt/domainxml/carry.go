package domainxml

import (
	"slices"
	"strings"

	"github.com/beevik/etree"

	"github.com/brisk-virt/brisk.virt/pkg/libvirt/xmldef"
)

// carryMACs gives each interface without a MAC that of the stored one that it most resembles.
func carryMACs(stored, wish *etree.Element) {
	mac, source := MACOf, Attachment
	alias := func(nic *etree.Element) string { return xmldef.Attr(nic, "alias", "name") }
	free, open := stored.FindElements("devices/interface"), wish.FindElements("devices/interface")
	for _, alike := range []func(old, nic *etree.Element) bool{
		func(old, nic *etree.Element) bool { return mac(nic) == mac(old) },
		func(old, nic *etree.Element) bool {
			return mac(nic) == "" && alias(nic) != "" && alias(nic) == alias(old)
		},
		func(old, nic *etree.Element) bool { return mac(nic) == "" && source(nic) == source(old) },
		func(_, nic *etree.Element) bool { return mac(nic) == "" }, // it has moved to another network
	} {
		open = slices.DeleteFunc(open, func(nic *etree.Element) bool {
			match := slices.IndexFunc(free, func(old *etree.Element) bool { return mac(old) != "" && alike(old, nic) })
			if match >= 0 {
				xmldef.Ensure(nic, "mac").CreateAttr("address", mac(free[match]))
				free = slices.Delete(free, match, match+1)
			}
			return match >= 0
		})
	}
}

// carryMachine keeps the guest's version of the machine type. An alias such as q35 would otherwise upgrade it with each new
// QEMU. It tells whether the machine type stays in the same family.
func carryMachine(stored, wish *etree.Element) bool {
	kind := wish.FindElement("os/type")
	arch, machine := xmldef.Attr(stored, "os/type", "arch"), xmldef.Attr(stored, "os/type", "machine")
	if kind == nil || kind.SelectAttrValue("arch", arch) != arch {
		return false
	}
	kind.CreateAttr("arch", arch)
	wanted := kind.SelectAttrValue("machine", "")
	if machine != "" && (wanted == "" || wanted == Family(machine)) {
		kind.CreateAttr("machine", machine)
		return true
	}
	return Family(wanted) == Family(machine)
}

// Family returns the alias that stands for the newest version of a machine type.
func Family(machine string) string {
	switch {
	case strings.HasPrefix(machine, "pc-q35-"):
		return "q35"
	case strings.HasPrefix(machine, "pc-i440fx-"):
		return "pc"
	}
	for _, alias := range []string{"virt", "pseries", "s390-ccw-virtio"} {
		if strings.HasPrefix(machine, alias+"-") {
			return alias
		}
	}
	return machine
}
