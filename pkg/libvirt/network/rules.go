package network

import (
	"net"
	"net/netip"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/beevik/etree"

	"github.com/brisk-virt/brisk.virt/pkg/libvirt/xmldef"
)

type (
	rule     = xmldef.Rule
	node     = xmldef.Node
	attrs    = xmldef.Attrs
	children = xmldef.Children
	value    = xmldef.Value
)

const dnsmasqNamespace = "{http://libvirt.org/schemas/network/dnsmasq/1.0}"

var (
	plain     = value{}
	address   = value{Spell: xmldef.IP}
	number    = value{Spell: xmldef.Number}
	count     = value{Spell: xmldef.Number, Default: "0"}
	cNumber   = value{Spell: xmldef.CNumber, Default: "0"}
	usuallyNo = value{Default: "no"}
	trimmed   = value{Spell: strings.TrimSpace}
	ignored   = value{Omitted: xmldef.Ignored}
)

// rules is all that libvirt knows of a network, with the release that added it if that is after 5.0.
var rules = sync.OnceValue(func() *rule {
	return &rule{
		Attrs:     attrs{"ipv6": usuallyNo, "trustGuestRxFilters": usuallyNo, "connections": ignored},
		Normalize: normalizeNetwork,
		Children: children{
			"name":        {Text: &trimmed},
			"uuid":        {Text: &value{Spell: xmldef.UUID}, Container: true},
			"title":       {Text: &trimmed, Container: true, Since: xmldef.Version(9, 7, 0)},
			"description": {Text: &plain, Container: true, Since: xmldef.Version(9, 7, 0)},
			"metadata":    xmldef.Metadata(),
			"forward":     forwardRule(),
			"bridge": {Container: true, Attrs: attrs{
				"name": plain, "stp": {Spell: onUnlessOff, Default: "on"}, "delay": count,
				"macTableManager": {Default: "kernel"}, "zone": {Since: xmldef.Version(5, 1, 0)},
			}},
			"mtu": {Container: true, Attrs: attrs{"size": count}},
			"mac": {Container: true, Attrs: attrs{"address": {Spell: xmldef.MAC}}},
			"domain": {Container: true, Normalize: needs("name"), Attrs: attrs{
				"name": plain, "localOnly": usuallyNo, "register": {Default: "no", Since: xmldef.Version(10, 1, 0)},
			}},
			"dns":         dnsRule(),
			"vlan":        vlanRule(),
			"bandwidth":   bandwidthRule(),
			"virtualport": virtualPortRule(),
			"port":        {Container: true, Attrs: attrs{"isolated": usuallyNo}, Since: xmldef.Version(6, 1, 0)},
			"ip":          ipRule(),
			"route": {Many: true, Key: cidr, Normalize: normalizePrefix, Attrs: attrs{
				"family": ignored, "address": address, "netmask": address, "prefix": count,
				"gateway": address, "metric": {Spell: xmldef.Number, Default: "1"},
			}},
			"portgroup": {
				Many: true, Key: xmldef.By("name"),
				Attrs:    attrs{"name": plain, "default": usuallyNo, "trustGuestRxFilters": plain},
				Children: children{"vlan": vlanRule(), "bandwidth": bandwidthRule(), "virtualport": virtualPortRule()},
			},
			dnsmasqNamespace + "options": {Container: true, Since: xmldef.Version(5, 6, 0), Children: children{
				dnsmasqNamespace + "option": {Many: true, Ordered: true, Container: true, Key: xmldef.By("value"), Attrs: attrs{"value": plain}},
			}},
		},
	}
})

func forwardRule() *rule {
	return &rule{
		Attrs: attrs{"mode": plain, "dev": plain, "managed": usuallyNo}, Normalize: normalizeForward,
		Children: children{
			"interface": {Many: true, Key: xmldef.By("dev"), Attrs: attrs{"dev": plain, "connections": ignored}},
			"pf":        {Attrs: attrs{"dev": plain}},
			"driver":    {Container: true, Attrs: attrs{"name": plain, "model": {Since: xmldef.Version(10, 0, 0)}}},
			"address": {Many: true, Key: keyOf("domain", "bus", "slot", "function"), Attrs: attrs{
				"type": plain, "domain": cNumber, "bus": cNumber, "slot": cNumber, "function": cNumber,
				"multifunction": ignored, "connections": ignored,
			}},
			"nat": {Container: true, Attrs: attrs{"ipv6": {Default: "no", Since: xmldef.Version(6, 5, 0)}}, Children: children{
				"address": {Attrs: attrs{"start": address, "end": address}},
				"port":    {Container: true, Attrs: attrs{"start": count, "end": count}, Normalize: normalizeNATPorts},
			}},
		},
	}
}

func dnsRule() *rule {
	return &rule{
		Container: true,
		Attrs:     attrs{"enable": {Default: "yes"}, "forwardPlainNames": {Default: "yes"}},
		Children: children{
			"forwarder": {Many: true, Ordered: true, Key: keyOf("domain", "addr"), Attrs: attrs{
				"domain": plain, "addr": address, "port": {Spell: xmldef.Number, Since: xmldef.Version(12, 0, 0)},
			}},
			"txt": {Many: true, Key: xmldef.By("name"), Attrs: attrs{"name": plain, "value": plain}},
			"srv": {Many: true, Key: keyOf("service", "protocol", "domain", "target"), Attrs: attrs{
				"service": plain, "protocol": plain, "domain": plain, "target": plain, "port": count, "priority": count, "weight": count,
			}},
			"host": {Many: true, Key: xmldef.By("ip"), Attrs: attrs{"ip": address}, Children: children{
				// The first name answers reverse queries.
				"hostname": {Many: true, Ordered: true, Key: (*node).Content, Text: &trimmed},
			}},
		},
	}
}

func ipRule() *rule {
	lease := children{"lease": {
		Container: true, Attrs: attrs{"expiry": number, "unit": plain}, Normalize: normalizeLease, Since: xmldef.Version(6, 3, 0),
	}}
	return &rule{
		Many: true, Key: xmldef.By("address"), Normalize: normalizePrefix,
		Attrs: attrs{"family": ignored, "address": address, "netmask": address, "prefix": count, "localPtr": usuallyNo},
		Children: children{
			"tftp": {Container: true, Attrs: attrs{"root": plain}},
			"dhcp": {Container: true, Children: children{
				"range": {Many: true, Key: xmldef.By("start"), Attrs: attrs{"start": address, "end": address}, Children: lease},
				"host": {Many: true, Key: reservationKey, Children: lease, Attrs: attrs{
					"mac": {Spell: xmldef.MAC}, "id": {Spell: strings.ToLower}, "name": plain, "ip": address,
				}},
				"bootp": {Container: true, Normalize: needs("file"), Attrs: attrs{"file": plain, "server": address}},
			}},
		},
	}
}

func vlanRule() *rule {
	return &rule{
		Attrs:    attrs{"trunk": {Spell: strings.ToLower, Default: "no"}},
		Children: children{"tag": {Many: true, Key: xmldef.By("id"), Attrs: attrs{"id": number, "nativeMode": plain}}},
		Normalize: func(vlan *node) {
			if len(vlan.Children) > 1 {
				vlan.Set("trunk", "yes")
			}
		},
	}
}

func bandwidthRule() *rule {
	rate := &rule{Container: true, Normalize: needs("average", "floor"), Attrs: attrs{"average": count, "peak": count, "floor": count, "burst": count}}
	return &rule{Container: true, Children: children{"inbound": rate, "outbound": rate}}
}

func virtualPortRule() *rule {
	uuid, id := value{Spell: xmldef.UUID}, value{Spell: xmldef.CNumber}
	return &rule{Container: true, Attrs: attrs{"type": plain}, Children: children{
		"parameters": {Container: true, Attrs: attrs{
			"managerid": id, "typeid": id, "typeidversion": id, "instanceid": uuid, "interfaceid": uuid, "profileid": plain,
		}},
	}}
}

func reservationKey(host *node) string { return xmldef.By("mac", "id", "name", "ip")(host) }

func keyOf(names ...string) func(*node) string {
	return func(n *node) string {
		var values []string
		for _, name := range names {
			if text := n.Attr(name); text != "" {
				values = append(values, text)
			}
		}
		return strings.Join(values, " ")
	}
}

// needs empties an element that libvirt keeps only if it has one of the attributes.
func needs(names ...string) func(*node) {
	return func(n *node) {
		if xmldef.By(names...)(n) == "" {
			n.Attrs = nil
		}
	}
}

func onUnlessOff(text string) string {
	if text == "off" {
		return text
	}
	return "on"
}

func remove(parent *node, names ...string) {
	parent.Children = slices.DeleteFunc(parent.Children, func(child *node) bool { return slices.Contains(names, child.Name) })
}

func normalizeNetwork(network *node) {
	if network.Child("forward").Attr("mode") == "none" {
		remove(network, "forward")
	}
}

func normalizeForward(forward *node) {
	if forward.Attr("mode") == "" {
		forward.Set("mode", "nat")
	}
	if forward.Attr("mode") != "nat" {
		remove(forward, "nat")
	}
	if forward.Attr("mode") != "hostdev" {
		forward.Set("managed", "")
	}
	// dev is short for the first interface.
	if dev := forward.Attr("dev"); dev != "" && forward.Child("interface").Attr("dev") != dev {
		first := forward.Add("interface")
		first.Set("dev", dev)
		first.Source = etree.NewElement("interface")
		first.Source.CreateAttr("dev", dev)
	}
	forward.Set("dev", "")
	// A running network lists the virtual functions that it found.
	if forward.Child("pf") != nil {
		remove(forward, "interface", "address")
	}
}

func normalizeNATPorts(ports *node) {
	if ports.Attr("start") == "1024" && ports.Attr("end") == "65535" {
		ports.Attrs = nil
	}
}

// normalizeLease uses the largest unit that fits.
func normalizeLease(lease *node) {
	expiry, err := strconv.ParseUint(lease.Attr("expiry"), 10, 48)
	factor, known := map[string]uint64{"seconds": 1, "": 60, "minutes": 60, "hours": 3600}[lease.Attr("unit")]
	if err != nil || !known {
		needs("expiry")(lease)
		return
	}
	expiry, unit := expiry*factor, "seconds"
	for _, larger := range []string{"minutes", "hours"} {
		if expiry%60 == 0 {
			expiry, unit = expiry/60, larger
		}
	}
	if expiry == 0 {
		unit = ""
	}
	lease.Set("expiry", strconv.FormatUint(expiry, 10))
	lease.Set("unit", unit)
}

// normalizePrefix turns a netmask, or the address's class when there is neither, into a prefix.
func normalizePrefix(n *node) {
	addr, err := netip.ParseAddr(n.Attr("address"))
	if err != nil || n.Attr("prefix") != "" {
		return
	}
	bits := 24
	switch first := addr.AsSlice()[0]; {
	case n.Attr("netmask") != "":
		var size int
		if bits, size = net.IPMask(net.ParseIP(n.Attr("netmask")).To4()).Size(); size == 0 {
			return
		}
	case addr.IsUnspecified():
		bits = 0
	case addr.Is6():
		bits = 64
	case first < 128:
		bits = 8
	case first < 192:
		bits = 16
	}
	n.Set("netmask", "")
	n.Set("prefix", strconv.Itoa(bits))
}

func cidr(n *node) string { return n.Attr("address") + "/" + n.Attr("prefix") }

func isIPv6(address string) bool { return strings.Contains(address, ":") }

const isolated = "isolated"

func modeOf(network *node) string {
	if forward := network.Child("forward"); forward != nil {
		return forward.Attr("mode")
	}
	return isolated
}

// ownsBridge says whether libvirt makes the bridge, and so removes it when the network stops.
func ownsBridge(network *node) bool {
	return slices.Contains([]string{isolated, "nat", "route", "open"}, modeOf(network))
}

func servesDNS(network *node) bool {
	return ownsBridge(network) && network.Child("dns").Attr("enable") != "no"
}

func bridgeOf(network *node) string { return network.Child("bridge").Attr("name") }
