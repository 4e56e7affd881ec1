// Package domainxml compares a guest's definition with the daemon's, which has many additions of its own.
package domainxml

import (
	"math"
	"slices"
	"strings"

	"github.com/beevik/etree"

	"github.com/brisk-virt/brisk.virt/pkg/libvirt/xmldef"
	"github.com/brisk-virt/brisk.virt/pkg/module"
)

// Reconcile lists how the stored definition, which may be nil, differs from the wish. The definition
// that it returns is the wish plus the identity of the stored guest: UUID, MACs, machine type, PCI slots,
// passwords, and the ways to its UEFI variables and TPM state.
func Reconcile(stored, wish *etree.Element) (definition *etree.Element, changes []module.Change, err error) {
	if definition, err = xmldef.Unmask(wish, stored); err != nil {
		return nil, nil, err
	}
	var have *xmldef.Node
	if stored != nil {
		carryMACs(stored, definition)
		carryPasswords(stored, definition)
		carryTPM(stored, definition)
		carryVariableStore(stored, definition)
		sameBoard := carryMachine(stored, definition)
		have = storedRules(definition).Read(stored)
		if sameBoard {
			carrySlots(have, storedRules(definition).Read(definition))
		}
	}
	want, _ := storedRules(definition).ReadWish(definition, math.MaxUint64)
	changes = xmldef.Changes(have, want, "xml")
	xmldef.Keep(have, want)
	return definition, changes, nil
}

// Removal lists what is lost with a definition.
func Removal(definition *etree.Element) []module.Change {
	return xmldef.Changes(storedRules(definition).Read(definition), nil, "xml")
}

// Pending names the parts of a definition that the running guest does not have yet.
func Pending(live, definition *etree.Element) (parts []string) {
	rule := liveRules(definition)
	have, want := rule.Read(live), rule.Read(definition)
	forgetResolved(have, want)
	for _, change := range xmldef.Changes(have, want) {
		parts = append(parts, change.Path[0])
	}
	return parts
}

// forgetResolved drops what starting a guest replaces with something more exact.
func forgetResolved(live, want *xmldef.Node) {
	if cpu := want.Child("cpu"); cpu.Attr("mode") == "host-model" && live.Child("cpu").Attr("mode") == "" {
		cpu.Set("mode", "")
		cpu.Children = slices.DeleteFunc(cpu.Children, func(child *xmldef.Node) bool { return child.Name == "model" })
	}
	onNetwork := map[string]bool{}
	for _, nic := range want.Child("devices").All("interface") {
		onNetwork[nic.Child("mac").Attr("address")] = nic.Attr("type") == "network"
	}
	for _, nic := range live.Child("devices").All("interface") {
		if onNetwork[nic.Child("mac").Attr("address")] && nic.Child("source").Attr("network") != "" {
			nic.Set("type", "network")
		}
	}
}

func text(root *etree.Element, path string) string {
	if element := root.FindElement(path); element != nil {
		return strings.TrimSpace(element.Text())
	}
	return ""
}

func attr(root *etree.Element, path, name string) string {
	if element := root.FindElement(path); element != nil {
		return element.SelectAttrValue(name, "")
	}
	return ""
}
