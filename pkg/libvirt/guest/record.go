package guest

import (
	"maps"
	"slices"

	"github.com/beevik/etree"

	"github.com/brisk-virt/brisk.virt/pkg/libvirt/domainxml"
	"github.com/brisk-virt/brisk.virt/pkg/libvirt/xmldef"
)

// recordedImages returns the image that the last applied XML gave for each disk, by target. After a block copy, only this
// record distinguishes the abandoned image from a new choice.
func recordedImages(definition *etree.Element) map[string]string {
	images := map[string]string{}
	if record := domainxml.DisksMark.In(definition); record != nil {
		for entry := range record.ChildElementsSeq() {
			images[xmldef.Attr(entry, ".", "target")] = xmldef.Attr(entry, ".", "source")
		}
	}
	return images
}

// toRecord gives the images of the wish by target. A disk that a spec only keeps was not chosen anew, so its record stays too.
func (p *planner) toRecord() map[string]string {
	if p.spec != nil && p.spec.KeepsDisks() && len(hardDisks(p.beside)) == 0 {
		return recordedImages(p.have.stored)
	}
	images := map[string]string{}
	for _, disk := range hardDisks(p.wish) {
		if disk.writable() {
			images[disk.target] = disk.source.String()
		}
	}
	return images
}

// withRecord returns a copy of a definition that records the images.
func withRecord(definition *etree.Element, images map[string]string) *etree.Element {
	if definition = definition.Copy(); len(images) == 0 {
		return definition
	}
	record := xmldef.Ensure(definition, "metadata").CreateElement("brisk:disks")
	record.CreateAttr("xmlns:brisk", domainxml.DisksMark.Namespace())
	for _, target := range slices.Sorted(maps.Keys(images)) {
		entry := record.CreateElement("brisk:disk")
		entry.CreateAttr("target", target)
		entry.CreateAttr("source", images[target])
	}
	return definition
}
