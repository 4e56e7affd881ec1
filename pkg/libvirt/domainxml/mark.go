package domainxml

import (
	"github.com/beevik/etree"
	golibvirt "github.com/digitalocean/go-libvirt"

	"github.com/brisk-virt/brisk.virt/pkg/libvirt"
	"github.com/brisk-virt/brisk.virt/pkg/libvirt/xmldef"
)

const (
	// DisksMark says which image the last definition's XML gave for each disk.
	DisksMark xmldef.Mark = "disks"
	// RewritesMark lists how libvirt's spelling of the definition differs from that XML.
	RewritesMark xmldef.Mark = "rewrites"
	// BalloonMark is the memory in KiB that a running guest was last asked to use.
	BalloonMark xmldef.Mark = "balloon"
	// startedMark holds the definition that a running guest was started with, once another is stored.
	startedMark xmldef.Mark = "started"
	// replacedMark lists the disks whose files were replaced while the running guest has them open.
	replacedMark xmldef.Mark = "replaced"
)

// ofThisRun reads a mark of the running guest. It ignores a mark that is in the stored definition too, since that was copied
// from the dump of an earlier run.
func ofThisRun(m xmldef.Mark, live, stored *etree.Element) string {
	if text := m.Text(live); text != m.Text(stored) {
		return text
	}
	return ""
}

// SetMark writes a mark, whose text needs no escaping, into the stored or the running definition.
func SetMark(m xmldef.Mark, rpc *libvirt.RPC, guest golibvirt.Domain, text string, where golibvirt.DomainModificationImpact) error {
	element := "<" + string(m) + ">" + text + "</" + string(m) + ">"
	return rpc.DomainSetMetadata(guest, int32(golibvirt.DomainMetadataElement),
		golibvirt.OptString{element}, golibvirt.OptString{"brisk"}, golibvirt.OptString{m.Namespace()}, where)
}
