package domainxml

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/beevik/etree"

	"github.com/brisk-virt/brisk.virt/pkg/libvirt/xmldef"
)

// AgentChannel is the name under which the QEMU guest agent looks for the host.
const AgentChannel = "org.qemu.guest_agent.0"

// Drives maps targets to the <disk> elements of a definition, which may be nil.
func Drives(definition *etree.Element) map[string]*etree.Element {
	return devicesBy(definition, "disk", func(drive *etree.Element) string { return xmldef.Attr(drive, "target", "dev") })
}

// AdoptImage gives a <disk> the image of another, with its format and its chain.
func AdoptImage(drive, other *etree.Element) {
	drive.CreateAttr("type", other.SelectAttrValue("type", "file"))
	if format := xmldef.Attr(other, "driver", "type"); format != "" {
		xmldef.Ensure(drive, "driver").CreateAttr("type", format)
	}
	for _, tag := range []string{"source", "backingStore", "auth", "encryption"} {
		if xmldef.Remove(drive, tag); other.SelectElement(tag) != nil {
			drive.AddChild(other.SelectElement(tag).Copy())
		}
	}
	// Only a running guest numbers its images.
	for _, numbered := range slices.Concat(drive.FindElements(".//source"), drive.FindElements(".//backingStore")) {
		numbered.RemoveAttr("index")
	}
}

// IsCovering tells whether a read-only drive is on an overlay of the image. libvirt makes such overlays when it reverts to
// an external snapshot, and names them after the image, with a timestamp in place of the extension.
func IsCovering(drive *etree.Element, image string) bool {
	file := xmldef.Attr(drive, "source", "file")
	stem := func(name string) string { return strings.TrimSuffix(name, path.Ext(name)) }
	const secondsIn2001 = 1_000_000_000
	time, _ := strconv.ParseUint(strings.TrimPrefix(path.Ext(file), "."), 10, 64)
	return time >= secondsIn2001 && file != image && stem(file) == stem(image) &&
		xmldef.Attr(drive, "driver", "type") == "qcow2" && drive.SelectElement("readonly") != nil
}

// NICs maps MACs to the <interface> elements of a definition, which may be nil.
func NICs(definition *etree.Element) map[string]*etree.Element {
	return devicesBy(definition, "interface", MACOf)
}

func devicesBy(definition *etree.Element, tag string, key func(*etree.Element) string) map[string]*etree.Element {
	devices := map[string]*etree.Element{}
	if definition != nil {
		for _, device := range definition.FindElements("devices/" + tag) {
			devices[key(device)] = device
		}
	}
	delete(devices, "")
	return devices
}

// MACOf returns an interface's MAC address in canonical form, or "".
func MACOf(nic *etree.Element) string { return xmldef.MAC(xmldef.Attr(nic, "mac", "address")) }

// Attachment is what an interface is plugged into. A running guest calls some networks bridges, but still names the network.
func Attachment(nic *etree.Element) string {
	if network := xmldef.Attr(nic, "source", "network"); network != "" {
		return "network " + network
	}
	return xmldef.Attr(nic, ".", "type") + " " + cmp.Or(xmldef.Attr(nic, "source", "bridge"), xmldef.Attr(nic, "source", "dev"))
}

// GiveMACs fills in the missing MACs of some interfaces of one definition. Each takes the MAC of the guest's existing
// interface on the same network, or else a new one. A new MAC is derived from the guest's UUID, so check mode shows the same
// address as a real run. live may be nil.
func GiveMACs(nics []*etree.Element, stored, live *etree.Element) {
	known := slices.Concat(stored.FindElements("devices/interface"), cmp.Or(live, stored).FindElements("devices/interface"))
	for _, nic := range nics {
		if MACOf(nic) != "" {
			continue
		}
		taken, mac := NICs(nic.Parent().Parent()), ""
		if at := slices.IndexFunc(known, func(old *etree.Element) bool { return Attachment(old) == Attachment(nic) && taken[MACOf(old)] == nil }); at >= 0 {
			mac = MACOf(known[at])
		}
		for n := 0; mac == ""; n++ {
			sum := sha256.Sum256(fmt.Append(nil, text(stored, "uuid"), Attachment(nic), n))
			if mac = fmt.Sprintf("52:54:00:%02x:%02x:%02x", sum[0], sum[1], sum[2]); cmp.Or(taken[mac], NICs(stored)[mac], NICs(live)[mac]) != nil {
				mac = ""
			}
		}
		xmldef.Ensure(nic, "mac").CreateAttr("address", mac)
	}
}

// IsEFI tells whether a definition boots through UEFI.
func IsEFI(definition *etree.Element) bool {
	return xmldef.Attr(definition, "os", "firmware") == "efi" || xmldef.Attr(definition, "os/loader", "type") == "pflash"
}

// HasSecureBoot tells whether a definition asks for a firmware that enforces signatures.
func HasSecureBoot(definition *etree.Element) bool {
	if keys := xmldef.Attr(definition, "os/firmware/feature[@name='enrolled-keys']", "enabled"); keys != "" {
		return keys == "yes"
	}
	return xmldef.Attr(definition, "os/loader", "secure") == "yes" || xmldef.Attr(definition, "os/firmware/feature[@name='secure-boot']", "enabled") == "yes"
}

// Memory gives a definition's present and greatest memory in KiB, rounded up to the whole MiB that QEMU is given.
func Memory(definition *etree.Element) (current, most uint64) {
	kib := func(tag string) uint64 {
		const mib = 1 << 20
		size, _ := xmldef.Bytes(text(definition, tag), cmp.Or(xmldef.Attr(definition, tag, "unit"), "KiB"))
		return (size + mib - 1) / mib * 1024
	}
	most = cmp.Or(kib("memory"), kib("currentMemory"))
	return min(cmp.Or(kib("currentMemory"), most), most), most
}

// VCPUs gives a definition's present and greatest number of processors.
func VCPUs(definition *etree.Element) (current, most int) {
	most, _ = strconv.Atoi(cmp.Or(text(definition, "vcpu"), "1"))
	current, _ = strconv.Atoi(strings.TrimSpace(xmldef.Attr(definition, "vcpu", "current")))
	return cmp.Or(current, most), most
}
