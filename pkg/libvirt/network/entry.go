package network

import (
	"fmt"
	"net/netip"
	"slices"

	"github.com/beevik/etree"

	"github.com/brisk-virt/brisk.virt/pkg/libvirt/xmldef"
)

// EntryTags are the elements that a Wish's Entry can be.
func EntryTags() []string { return []string{"host", "range", "txt", "srv", "portgroup", "interface"} }

func sectionOf(entry *etree.Element) *section {
	if entry.Tag == "host" && entry.SelectElement("hostname") != nil {
		return dnsHosts
	}
	all := []*section{reservations, ranges, txtRecords, srvRecords, portgroups, forwardInterfaces}
	return all[slices.IndexFunc(all, func(s *section) bool { return s.tag == entry.Tag })]
}

// planEntry adds an entry to one definition, or replaces the entry's earlier version.
func planEntry(dump *Dump, element *etree.Element, version uint64) (patch, []string, error) {
	s, added := sectionOf(element), element.Copy()
	address := element.SelectAttrValue("ip", element.SelectAttrValue("start", ""))
	parentIn := func(network *node) *node {
		if s.holder == "dhcp" {
			return subnetFor(network, address)
		}
		return network
	}
	have := rules().Read(dump.node.Source.Copy())
	switch parent := parentIn(have); {
	case s.holder == "dhcp" && address == "":
		return patch{}, nil, fmt.Errorf("the %s has no address; give one", s.noun)
	case parent == nil:
		return patch{}, nil, fmt.Errorf("it has no %s subnet for the %s; add one first", familyOf(address), s.noun)
	case s.holder == "dns" && !servesDNS(have), s.holder == "forward" && have.Child("forward") == nil:
		return patch{}, nil, fmt.Errorf("its definition leaves no room for a %s; give the whole definition with state=present", s.noun)
	case s.holder == "":
		parent.Source.AddChild(added)
	default:
		xmldef.Ensure(parent.Source, s.holder).AddChild(added)
	}

	want, warnings := rules().ReadWish(have.Source, version, dump.node)
	dropRepeats(have.Source)
	entries := s.entries(parentIn(want))
	index := slices.IndexFunc(entries, func(n *node) bool { return n.Source == added })
	if index < 0 {
		return patch{}, nil, fmt.Errorf("its definition leaves no room for a %s; give the whole definition with state=present", s.noun)
	}
	entry := entries[index]
	entries = slices.DeleteFunc(entries, func(other *node) bool { return other != entry && supersedes(s, entry, other) })
	s.replace(parentIn(want), entries)

	planned := planPatch(dump, want)
	if !planned.complete {
		var others []string
		for _, other := range entries {
			if other != entry && slices.ContainsFunc(s.marks(other), func(mark string) bool { return slices.Contains(s.marks(entry), mark) }) {
				others = append(others, s.describe(other))
			}
		}
		if others == nil {
			others = []string{"an entry that libvirt cannot tell from it"}
		}
		return patch{}, nil, fmt.Errorf("the %s clashes with %s; choose other values, or give the whole definition with state=present", s.describe(entry), some(others))
	}
	return planned, warnings, nil
}

func supersedes(s *section, entry, other *node) bool {
	if s != ranges {
		return ownKey(s, entry) == ownKey(s, other)
	}
	bound := func(n *node, name string) netip.Addr {
		addr, _ := netip.ParseAddr(n.Attr(name))
		return addr
	}
	return !bound(entry, "end").Less(bound(other, "start")) && !bound(other, "end").Less(bound(entry, "start"))
}
