package network

import (
	"fmt"
	"net/netip"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"github.com/beevik/etree"

	"github.com/brisk-virt/brisk.virt/pkg/libvirt/xmldef"
)

// Definition checks the spec and writes it as a <network> without a name.
func (s *Spec) Definition() (*etree.Element, error) {
	b := &specBuilder{root: etree.NewElement("network")}
	b.forward(s)
	if s.Bridge != "" {
		xmldef.Add(b.root, "bridge", "name", b.word("bridge", s.Bridge))
	}
	if s.Domain != "" {
		xmldef.Add(b.root, "domain", "name", b.word("domain", s.Domain))
	}
	if s.MTU != nil {
		b.require(*s.MTU >= 68 && *s.MTU <= 65535, "mtu", "%d is not between 68 and 65535", *s.MTU)
		xmldef.Add(b.root, "mtu", "size", strconv.Itoa(*s.MTU))
	}
	for i, subnet := range s.Subnets {
		b.subnet(fmt.Sprintf("subnets[%d]", i), subnet)
	}
	if s.DNS != nil {
		b.dns(s.DNS)
	}
	for i, route := range s.Routes {
		b.route(fmt.Sprintf("routes[%d]", i), route)
	}
	return b.root, b.err
}

// specBuilder builds the XML, and remembers the first error.
type specBuilder struct {
	root    *etree.Element
	subnets []netip.Prefix
	// serving holds the families that have DHCP.
	serving []string
	err     error
}

func (b *specBuilder) require(holds bool, option, format string, args ...any) {
	if !holds && b.err == nil {
		b.err = fmt.Errorf("spec.%s: %s", option, fmt.Sprintf(format, args...))
	}
}

// word refuses what would be syntax in the files that libvirt writes for dnsmasq.
func (b *specBuilder) word(option, text string) string {
	text = strings.TrimSpace(text)
	b.require(!strings.ContainsFunc(text, func(r rune) bool { return unicode.IsSpace(r) || unicode.IsControl(r) || r == ',' }),
		option, "%q is not a name; remove its spaces and commas", text)
	return text
}

func (b *specBuilder) address(option, text string) netip.Addr {
	addr, err := netip.ParseAddr(strings.TrimSpace(text))
	b.require(err == nil && addr.Zone() == "", option, "%q is not an IP address", text)
	return addr
}

func (b *specBuilder) addressIn(subnet netip.Prefix, option, text string) netip.Addr {
	addr := b.address(option, text)
	b.require(subnet.Contains(addr), option, "%s is outside %s", addr, subnet.Masked())
	return addr
}

func (b *specBuilder) prefix(option, text string) netip.Prefix {
	prefix, err := netip.ParsePrefix(strings.TrimSpace(text))
	b.require(err == nil, option, "%q is not an address with a prefix length, such as 10.0.0.0/24", text)
	return prefix
}

func (b *specBuilder) forward(s *Spec) {
	switch s.Mode {
	case "nat", "route":
		b.require(len(s.Subnets) > 0, "subnets", "mode %s needs one; add it, or choose mode isolated", s.Mode)
		b.require(len(s.Interfaces) < 2, "interfaces", "mode %s takes only one", s.Mode)
	case "open", isolated:
		b.require(len(s.Interfaces) == 0, "interfaces", "mode %s takes none", s.Mode)
	default:
		b.require(len(s.Subnets)+len(s.Routes) == 0 && s.DNS == nil && s.Domain == "" && s.MTU == nil,
			"mode", "%s leaves addressing to the host's network; remove subnets, routes, dns, domain and mtu", s.Mode)
		b.require(s.Mode == "bridge" || s.Bridge == "", "bridge", "mode %s has no bridge", s.Mode)
		b.require((s.Bridge == "") != (len(s.Interfaces) == 0), "mode", "%s needs either interfaces or, in mode bridge, a bridge", s.Mode)
	}
	b.require(!s.NATIPv6 || s.Mode == "nat", "nat_ipv6", "it needs mode nat")
	if s.Mode == isolated {
		return
	}
	forward := xmldef.Add(b.root, "forward", "mode", s.Mode)
	if s.NATIPv6 {
		xmldef.Add(forward, "nat", "ipv6", "yes")
	}
	for _, name := range s.Interfaces {
		xmldef.Add(forward, "interface", "dev", b.word("interfaces", name))
	}
}

func (b *specBuilder) subnet(option string, s subnetSpec) {
	subnet := b.prefix(option+".cidr", s.cidr)
	host := subnet.Addr()
	if subnet == subnet.Masked() && subnet.Bits() < host.BitLen()-1 {
		host = host.Next()
	}
	b.require(subnet.Bits() != 0, option+".cidr", "a subnet needs a prefix length above 0")
	b.subnets = append(b.subnets, subnet)
	family := familyOf(host.String())
	ip := xmldef.Add(b.root, "ip", "family", family, "address", host.String(), "prefix", strconv.Itoa(subnet.Bits()))
	if len(s.ranges)+len(s.reservations) == 0 {
		return
	}
	b.require(!slices.Contains(b.serving, family), option, "libvirt serves DHCP in only one %s subnet of a network", family)
	b.serving = append(b.serving, family)

	dhcp := ip.CreateElement("dhcp")
	for i, r := range s.ranges {
		option := fmt.Sprintf("%s.dhcp_ranges[%d]", option, i)
		start, end := b.addressIn(subnet, option+".start", r.start), b.addressIn(subnet, option+".end", r.end)
		b.require(!end.Less(start), option, "it ends before it starts")
		xmldef.Add(dhcp, "range", "start", start.String(), "end", end.String())
	}
	taken := map[netip.Addr]bool{host: true}
	for i, r := range s.reservations {
		option := fmt.Sprintf("%s.reservations[%d]", option, i)
		addr := b.addressIn(subnet, option+".ip", r.ip)
		b.require(!taken[addr], option+".ip", "%s belongs to the host or to an earlier reservation", addr)
		taken[addr] = true
		b.require(r.mac == "" || addr.Is4(), option+".mac", "DHCP for IPv6 knows guests by id or name")
		b.require(r.id == "" || addr.Is6(), option+".id", "DHCP for IPv4 knows guests by mac or name")
		b.require(r.id == "" || strings.Contains(r.id, ":"), option+".id",
			"%q is not a DUID, and YAML reads some as numbers; write it in quotes, as in '0:3:0:1:52:54:0:12:34:56'", r.id)
		xmldef.Add(dhcp, "host", "mac", b.mac(option+".mac", r.mac), "id", b.word(option+".id", r.id),
			"name", b.word(option+".name", r.name), "ip", addr.String())
	}
}

func (b *specBuilder) mac(option, text string) string {
	if text == "" {
		return ""
	}
	mac, err := xmldef.ParseMAC(text)
	b.require(err == nil, option, "%v", err)
	return mac
}

func (b *specBuilder) dns(s *dnsSpec) {
	dns := b.root.CreateElement("dns")
	for i, forwarder := range s.forwarders {
		option := fmt.Sprintf("dns.forwarders[%d]", i)
		child := xmldef.Add(dns, "forwarder", "domain", b.word(option+".domain", forwarder.domain))
		if forwarder.ip != "" {
			child.CreateAttr("addr", b.address(option+".ip", forwarder.ip).String())
		}
	}
	// Names are grouped into one record for each address, because libvirt adds no second one to a running network.
	records := map[netip.Addr]*etree.Element{}
	for i, host := range s.hosts {
		option := fmt.Sprintf("dns.hosts[%d]", i)
		addr := b.address(option+".ip", host.ip)
		if records[addr] == nil {
			records[addr] = xmldef.Add(dns, "host", "ip", addr.String())
		}
		b.require(len(host.names) > 0 && !slices.Contains(host.names, ""), option+".names", "a name is missing")
		for _, name := range host.names {
			records[addr].CreateElement("hostname").SetText(b.word(option+".names", name))
		}
	}
}

func (b *specBuilder) route(option string, s routeSpec) {
	destination, gateway := b.prefix(option+".cidr", s.cidr).Masked(), b.address(option+".gateway", s.gateway)
	b.require(slices.ContainsFunc(b.subnets, func(subnet netip.Prefix) bool { return subnet.Contains(gateway) }),
		option+".gateway", "%s is in none of the subnets", gateway)
	b.require(destination.Addr().Is4() == gateway.Is4(), option, "the destination and the gateway are of different families")
	route := xmldef.Add(b.root, "route", "family", familyOf(gateway.String()), "address", destination.Addr().String(),
		"prefix", strconv.Itoa(destination.Bits()), "gateway", gateway.String())
	if s.metric != nil {
		b.require(*s.metric > 0, option+".metric", "it must be at least 1")
		route.CreateAttr("metric", strconv.Itoa(*s.metric))
	}
}
