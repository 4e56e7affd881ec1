package virt

import (
	"maps"
	"slices"

	"github.com/beevik/etree"

	"github.com/brisk-virt/brisk.virt/pkg/libvirt/storage"
	"github.com/brisk-virt/brisk.virt/pkg/libvirt/xmldef"
)

// recordNamespace marks the element in a guest's <metadata> that says which image the last definition's
// XML gave for each disk. After a block copy, nothing else tells the abandoned image from a new choice.
const recordNamespace = "https://github.com/brisk-virt/brisk.virt/disks"

// takeRecord returns a copy of a definition, which may be nil, without the record, and the record's images by target.
func takeRecord(definition *etree.Element) (rest *etree.Element, images map[string]string) {
	if definition == nil {
		return nil, nil
	}
	rest, images = definition.Copy(), map[string]string{}
	for _, record := range rest.FindElements("metadata/*") {
		if record.NamespaceURI() != recordNamespace {
			continue
		}
		for entry := range record.ChildElementsSeq() {
			images[storage.Attr(entry, ".", "target")] = storage.Attr(entry, ".", "source")
		}
		metadata := record.Parent()
		if metadata.RemoveChild(record); len(metadata.ChildElements()) == 0 {
			rest.RemoveChild(metadata)
		}
	}
	return rest, images
}

// toRecord gives the images of a wish by target.
func toRecord(wish *etree.Element) map[string]string {
	images := map[string]string{}
	for _, disk := range hardDisks(wish) {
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
	record.CreateAttr("xmlns:brisk", recordNamespace)
	for _, target := range slices.Sorted(maps.Keys(images)) {
		entry := record.CreateElement("brisk:disk")
		entry.CreateAttr("target", target)
		entry.CreateAttr("source", images[target])
	}
	return definition
}
