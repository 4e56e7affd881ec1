package network

import (
	"fmt"
	"slices"
	"strings"

	"github.com/beevik/etree"

	"github.com/brisk-virt/brisk.virt/pkg/libvirt/xmldef"
	"github.com/brisk-virt/brisk.virt/pkg/module"
)

// target is what one of a network's two definitions should become: the task's definition, with
// what libvirt generated and what other tasks added.
type target struct {
	node     *node
	warnings []string
	// These describe the existing entries that the task does not list: those that stay, those that a listed entry replaces,
	// and those that have no place in the new definition.
	kept, replaced, homeless []string
}

// makeTarget takes generated values from the first of the dumps that has them,
// and unlisted entries from keepFrom.
func makeTarget(definition *etree.Element, version uint64, dumps []*Dump, keepFrom ...*Dump) target {
	var known []*node
	for _, dump := range dumps {
		if dump != nil {
			known = append(known, dump.node)
		}
	}
	doc := definition.Copy()
	var t target
	t.node, t.warnings = rules().ReadWish(doc, version, known...)
	t.carryIdentity(known)
	dropRepeats(doc)

	listed := map[string]bool{}
	eachShared(t.node, func(s *section, scope string, entry *node) { claim(listed, s, scope, entry) })
	for _, dump := range keepFrom {
		if dump != nil {
			t.keepUnlisted(dump.node, listed)
		}
	}
	t.node, _ = rules().ReadWish(doc, version, known...)
	return t
}

// dropRepeats keeps only the first <bootp> and <lease>, because some releases of libvirt would use the last.
func dropRepeats(doc *etree.Element) {
	for _, parent := range append(doc.FindElements("ip/dhcp"), doc.FindElements("ip/dhcp/*[lease]")...) {
		for _, tag := range []string{"bootp", "lease"} {
			for i, repeat := range parent.SelectElements(tag) {
				if i > 0 {
					parent.RemoveChild(repeat)
				}
			}
		}
	}
}

func (t *target) carryIdentity(known []*node) {
	if len(known) == 0 {
		return
	}
	doc, uuid := t.node.Source, known[0].Child("uuid").Content()
	if given := t.node.Child("uuid").Content(); given != "" && given != uuid {
		t.warnings = append(t.warnings, fmt.Sprintf("it keeps its UUID %s, since libvirt cannot change one; remove <uuid> from the XML", uuid))
	}
	xmldef.Ensure(doc, "uuid").SetText(uuid)

	index := slices.IndexFunc(known, ownsBridge)
	if index < 0 || !ownsBridge(t.node) {
		return
	}
	if mac := known[index].Child("mac").Attr("address"); mac != "" && t.node.Child("mac") == nil {
		xmldef.Ensure(doc, "mac").CreateAttr("address", mac)
	}
	if bridge := bridgeOf(known[index]); bridge != "" && admits(bridgeOf(t.node), bridge) {
		xmldef.Ensure(doc, "bridge").CreateAttr("name", bridge)
	}
}

// admits says whether libvirt could have chosen a bridge's name, given none or one with %d in it.
func admits(given, name string) bool {
	prefix, suffix, pattern := strings.Cut(given, "%d")
	digits, starts := strings.CutPrefix(name, prefix)
	digits, ends := strings.CutSuffix(digits, suffix)
	return given == "" || pattern && starts && ends && digits != "" && strings.Trim(digits, "0123456789") == ""
}

// eachShared visits the reservations and DNS records. Entries can clash only within one scope.
func eachShared(network *node, visit func(s *section, scope string, entry *node)) {
	for _, ip := range network.All("ip") {
		for _, entry := range reservations.entries(ip) {
			visit(reservations, familyOf(ip.Attr("address")), entry)
		}
	}
	for _, s := range dnsSections() {
		for _, entry := range s.entries(network) {
			visit(s, s.tag, entry)
		}
	}
}

func claim(claimed map[string]bool, s *section, scope string, entry *node) {
	for _, mark := range s.identity(entry) {
		claimed[scope+" "+mark] = true
	}
	claimed[scope+" key "+ownKey(s, entry)] = true
}

// ownKey returns a key that two entries share when one is clearly an edit of the other.
func ownKey(s *section, entry *node) string {
	if s == reservations {
		return reservationKey(entry)
	}
	if marks := s.marks(entry); len(marks) > 0 {
		return marks[0]
	}
	return ""
}

func (t *target) keepUnlisted(have *node, listed map[string]bool) {
	// Unlisted entries may clash with each other. They are added to listed only afterwards, so that one does not replace
	// another.
	claimed := map[string]bool{}
	eachShared(have, func(s *section, scope string, entry *node) {
		if slices.ContainsFunc(s.identity(entry), func(mark string) bool { return listed[scope+" "+mark] }) {
			if !listed[scope+" key "+ownKey(s, entry)] {
				t.replaced = append(t.replaced, s.describe(entry))
			}
			return
		}
		parent := t.node
		if s == reservations {
			parent = subnetFor(t.node, entry.Attr("ip"))
		}
		if parent == nil || s != reservations && !servesDNS(t.node) {
			t.homeless = append(t.homeless, s.describe(entry))
			return
		}
		xmldef.Ensure(parent.Source, s.holder).AddChild(xmldef.Detach(entry.Source))
		t.kept = append(t.kept, s.describe(entry))
		claim(claimed, s, scope, entry)
	})
	for mark := range claimed {
		listed[mark] = true
	}
}

// some joins the first few names, each once.
func some(names []string) string {
	return module.Abridge(slices.Compact(slices.Sorted(slices.Values(names))))
}
