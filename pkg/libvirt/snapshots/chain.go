package snapshots

import (
	"slices"

	"github.com/beevik/etree"
	golibvirt "github.com/digitalocean/go-libvirt"

	"github.com/brisk-virt/brisk.virt/pkg/libvirt"
	"github.com/brisk-virt/brisk.virt/pkg/libvirt/domainxml"
	"github.com/brisk-virt/brisk.virt/pkg/libvirt/storage"
	"github.com/brisk-virt/brisk.virt/pkg/libvirt/xmldef"
)

// revealOverlays writes the backing chains down to a snapshot's overlays into a stopped guest's definition.
// libvirt 9.0 looks for them only there, although it does not record them when it takes a snapshot of a stopped guest.
func revealOverlays(rpc *libvirt.RPC, have observed, record Record) error {
	if have.power != shutdown {
		return nil
	}
	text, err := rpc.DomainGetXMLDesc(record.Dom, golibvirt.DomainXMLInactive|golibvirt.DomainXMLSecure)
	if err != nil {
		return err
	}
	stored, err := xmldef.ParseDump(text, "domain")
	if err != nil {
		return err
	}
	extended := false
	for _, entry := range record.root.FindElements("disks/disk[@snapshot='external']") {
		if drive := domainxml.Drives(stored)[entry.SelectAttrValue("name", "")]; drive != nil {
			extended = extendChain(drive, imageOf(entry), have.usage) || extended
		}
	}
	if extended {
		_, err = rpc.DomainDefineXML(xmldef.Format(stored))
	}
	return err
}

// extendChain continues a drive's chain as the images' own headers do, so the guest sees the same data.
func extendChain(drive *etree.Element, overlay storage.Source, usage *storage.Usage) (extended bool) {
	last := drive
	for last.SelectElement("backingStore") != nil {
		last = last.SelectElement("backingStore")
	}
	layers := usage.Between(imageOf(last), overlay)
	if slices.ContainsFunc(layers, func(layer *storage.Volume) bool { return layer.Type != "file" }) {
		return false
	}
	for _, layer := range layers {
		last = xmldef.Add(last, "backingStore", "type", "file")
		xmldef.Add(last, "format", "type", layer.Format)
		xmldef.Add(last, "source", "file", layer.Path)
	}
	return len(layers) > 0
}
