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

// Reconcile lists how the stored definition, which may be nil, differs from the wish. The definition that it returns is the
// wish plus the identity of the stored guest: UUID, MACs, machine type, PCI slots, passwords, and the location of its UEFI
// variables and TPM state.
func Reconcile(stored, wish *etree.Element) (definition *etree.Element, changes []module.Change, err error) {
	if definition, err = xmldef.Unmask(wish, stored); err != nil {
		return nil, nil, err
	}
	var have *xmldef.Node
	sameBoard := false
	if stored != nil {
		carryMACs(stored, definition)
		carryPasswords(stored, definition)
		carryTPM(stored, definition)
		carryVariableStore(stored, definition)
		sameBoard = carryMachine(stored, definition)
		have = storedRules(definition).Read(stored)
	}
	want, _ := storedRules(definition).ReadWish(definition, math.MaxUint64)
	changes = xmldef.Changes(have, want, "xml")
	xmldef.Keep(have, want)
	if sameBoard {
		carrySlots(have, want, changes)
	}
	return definition, changes, nil
}

// Removal lists what is lost with a definition.
func Removal(definition *etree.Element) []module.Change {
	return xmldef.Changes(storedRules(definition).Read(definition), nil, "xml")
}

// SameDump tells whether two of the daemon's dumps are equal, apart from marks and the order of controllers.
func SameDump(a, b *etree.Element) bool {
	parts := func(dump *etree.Element) (parts []string) {
		dump = xmldef.Unmarked(dump)
		for _, controller := range dump.FindElements("devices/controller") {
			parts = append(parts, xmldef.Format(controller))
			controller.Parent().RemoveChild(controller)
		}
		return slices.Sorted(slices.Values(append(parts, xmldef.Format(dump))))
	}
	return slices.Equal(parts(a), parts(b))
}

func text(root *etree.Element, path string) string {
	if element := root.FindElement(path); element != nil {
		return strings.TrimSpace(element.Text())
	}
	return ""
}
