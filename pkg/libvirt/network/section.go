package network

import (
	"net/netip"
	"slices"
	"strings"

	golibvirt "github.com/digitalocean/go-libvirt"

	"github.com/brisk-virt/brisk.virt/pkg/libvirt/xmldef"
)

// section is a kind of entry that libvirt can add to a running network, and delete from it.
type section struct {
	id golibvirt.NetworkUpdateSection
	// holder is the element that the entries are in; "" for the network itself.
	holder, tag string
	noun        string
	// identity returns the values by which an entry in the task replaces an existing one that the task does not list. It is
	// only set for the kinds of entry that several tasks may share.
	identity func(*node) []string
	// marks returns the values by which libvirt finds an entry. libvirt refuses to add an entry that shares one with
	// another, and deletes by the first.
	marks func(*node) []string
	// alsoFoundBy gives further marks, for kinds where a missing attribute matches anything.
	alsoFoundBy func(*node) []string
}

var (
	ranges = &section{id: golibvirt.NetworkSectionIPDhcpRange, holder: "dhcp", tag: "range", noun: "DHCP range",
		marks: func(n *node) []string { return []string{n.Attr("start") + "-" + n.Attr("end")} }}
	reservations = &section{id: golibvirt.NetworkSectionIPDhcpHost, holder: "dhcp", tag: "host", noun: "DHCP reservation",
		marks:    func(n *node) []string { return marksOf(n, "ip", "name", "mac") },
		identity: func(n *node) []string { return marksOf(n, "ip", "name", "mac", "id") }}
	dnsHosts = &section{id: golibvirt.NetworkSectionDNSHost, holder: "dns", tag: "host", noun: "DNS host",
		marks: func(n *node) []string { return marksOf(n, "ip") }, identity: dnsHostIdentity}
	txtRecords = &section{id: golibvirt.NetworkSectionDNSTxt, holder: "dns", tag: "txt", noun: "TXT record",
		marks: nameMark, identity: nameMark}
	srvRecords = &section{id: golibvirt.NetworkSectionDNSSrv, holder: "dns", tag: "srv", noun: "SRV record",
		marks: srvMark, identity: srvMark, alsoFoundBy: srvWildcards}
	forwardInterfaces = &section{id: golibvirt.NetworkSectionForwardInterface, holder: "forward", tag: "interface", noun: "forward interface",
		marks: func(n *node) []string { return marksOf(n, "dev") }}
	portgroups = &section{id: golibvirt.NetworkSectionPortgroup, tag: "portgroup", noun: "portgroup",
		marks: func(n *node) []string { return marksOf(n, "name", "default") }}
)

func dnsSections() []*section { return []*section{dnsHosts, txtRecords, srvRecords} }

func marksOf(n *node, names ...string) (marks []string) {
	for _, name := range names {
		if text := n.Attr(name); text != "" {
			marks = append(marks, name+"="+text)
		}
	}
	return marks
}

func nameMark(n *node) []string { return marksOf(n, "name") }

// dnsHostIdentity lets a name move to another address, and have one of each family.
func dnsHostIdentity(n *node) []string {
	return append(marksOf(n, "ip"), familyOf(n.Attr("ip"))+" "+n.Child("hostname").Content())
}

func srvMark(n *node) []string { return []string{srvPattern(n, n.Attr("domain"), n.Attr("target"))} }

func srvWildcards(n *node) []string {
	return []string{srvPattern(n, "", ""), srvPattern(n, n.Attr("domain"), ""), srvPattern(n, "", n.Attr("target"))}
}

func srvPattern(n *node, domain, target string) string {
	return strings.Join([]string{n.Attr("service"), n.Attr("protocol"), domain, target}, "\x00")
}

func familyOf(address string) string {
	if isIPv6(address) {
		return "ipv6"
	}
	return "ipv4"
}

// entries lists the section under its parent: an <ip> for DHCP, and otherwise the network.
func (s *section) entries(parent *node) []*node {
	if s.holder == "" {
		return parent.All(s.tag)
	}
	return parent.Child(s.holder).All(s.tag)
}

// replace makes entries the whole section.
func (s *section) replace(parent *node, entries []*node) {
	holder := parent
	if s.holder != "" {
		if holder = parent.Child(s.holder); holder == nil && len(entries) == 0 {
			return
		} else if holder == nil {
			holder = parent.Add(s.holder)
		}
	}
	remove(holder, s.tag)
	holder.Children = append(holder.Children, entries...)
}

// describe names an entry in a message.
func (s *section) describe(entry *node) string {
	name := keyOf("name", "mac", "id", "ip", "service", "protocol", "target", "start", "end", "dev")(entry)
	return strings.TrimSpace(s.noun + " " + name + " " + entry.Child("hostname").Content())
}

// findable counts the entries that each mark leads to.
func (s *section) findable(entries []*node) map[string]int {
	found := make(map[string]int, len(entries))
	for _, entry := range entries {
		marks := s.marks(entry)
		if s.alsoFoundBy != nil {
			marks = append(marks, s.alsoFoundBy(entry)...)
			slices.Sort(marks)
			marks = slices.Compact(marks)
		}
		for _, mark := range marks {
			found[mark]++
		}
	}
	return found
}

func hasDHCP(ip *node) bool {
	dhcp := ip.Child("dhcp")
	return dhcp != nil && slices.ContainsFunc(dhcp.Children, func(n *node) bool { return n.Name == "range" || n.Name == "host" })
}

// subnetFor picks the <ip> that a DHCP entry for an address belongs in, or nil.
// libvirt allows DHCP in one subnet of each family.
func subnetFor(network *node, address string) *node {
	candidates := slices.DeleteFunc(network.All("ip"), func(ip *node) bool { return isIPv6(ip.Attr("address")) != isIPv6(address) })
	holds := func(ip *node) bool {
		subnet, _ := netip.ParsePrefix(cidr(ip))
		addr, _ := netip.ParseAddr(xmldef.IP(address))
		return subnet.Contains(addr)
	}
	for _, fits := range []func(*node) bool{hasDHCP, holds, func(*node) bool { return true }} {
		if index := slices.IndexFunc(candidates, fits); index >= 0 {
			return candidates[index]
		}
	}
	return nil
}
