package snapshots

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/beevik/etree"
	golibvirt "github.com/digitalocean/go-libvirt"

	"github.com/brisk-virt/brisk.virt/pkg/libvirt"
	"github.com/brisk-virt/brisk.virt/pkg/libvirt/domainxml"
	"github.com/brisk-virt/brisk.virt/pkg/libvirt/storage"
	"github.com/brisk-virt/brisk.virt/pkg/libvirt/xmldef"
)

// When libvirt reverts to an external snapshot, it gives every drive a new overlay, even one that the snapshot left out.
// It records those overlays too, so that deleting the snapshot would then write to a CD's image.

func imageOf(drive *etree.Element) storage.Source {
	return storage.SourceOf(drive.SelectElement("source"))
}

// leftOut lists the drives that a snapshot does not cover: the read-only ones with an image, and the writable ones that it
// excludes.
func leftOut(snapshot, guest *etree.Element) (read, written []*etree.Element) {
	for _, entry := range snapshot.FindElements("disks/disk") {
		switch drive := domainxml.Drives(guest)[entry.SelectAttrValue("name", "")]; {
		case drive == nil || imageOf(drive) == storage.Source{}:
		case drive.SelectElement("readonly") != nil:
			read = append(read, drive)
		case entry.SelectAttrValue("snapshot", "") == "no":
			written = append(written, drive)
		}
	}
	return read, written
}

// uncover puts CDs and read-only disks back on their images after a revert, and deletes the overlays, which are empty.
func (s *Wish) uncover(ctx context.Context, record Record) error {
	drives, _ := leftOut(record.root, record.root.SelectElement("domain"))
	if len(drives) == 0 {
		return nil
	}
	var overlays []storage.Source
	if err := s.client.Job(ctx, func(rpc *libvirt.RPC) (err error) {
		if overlays, err = restoreImages(rpc, record.Dom, drives); err != nil {
			return err
		}
		return forgetOverlays(rpc, record.DomainSnapshot, true)
	}); err != nil || len(overlays) == 0 {
		return err
	}
	usage, err := storage.Survey(ctx, s.client)
	if err != nil {
		return err
	}
	for _, overlay := range overlays {
		volume := usage.VolumeAt(overlay)
		if volume == nil || slices.ContainsFunc(usage.Users(volume), func(user storage.Disk) bool { return !user.Made }) {
			s.run.Warn(fmt.Sprintf("%s: libvirt has made the empty overlay %s, which the guest does not need; delete it", s, overlay))
		} else if err := storage.Delete(ctx, s.client, volume.StorageVol); err != nil {
			return err
		}
	}
	return nil
}

// restoreImages returns the overlays that it has taken from the guest. One that a running guest cannot give up stays in its definition too.
func restoreImages(rpc *libvirt.RPC, guest golibvirt.Domain, drives []*etree.Element) (overlays []storage.Source, err error) {
	persistent, err1 := rpc.DomainIsPersistent(guest)
	active, err2 := rpc.DomainIsActive(guest)
	text, err3 := rpc.DomainGetXMLDesc(guest, golibvirt.DomainXMLInactive|golibvirt.DomainXMLSecure)
	if err := errors.Join(err1, err2, err3); err != nil {
		return nil, err
	}
	stored, err := xmldef.ParseDump(text, "domain")
	if err != nil {
		return nil, err
	}
	for _, original := range drives {
		drive := domainxml.Drives(stored)[targetOf(original)]
		if drive == nil || !domainxml.IsCovering(drive, imageOf(original).Path) {
			continue
		}
		restored := drive.Copy()
		if domainxml.AdoptImage(restored, original); active != 0 {
			err := rpc.DomainUpdateDeviceFlags(guest, xmldef.Format(restored), golibvirt.DomainDeviceModifyLive)
			if errors.As(err, new(golibvirt.Error)) {
				continue
			} else if err != nil {
				return nil, err
			}
		}
		overlays = append(overlays, imageOf(drive))
		domainxml.AdoptImage(drive, original)
	}
	if len(overlays) > 0 && persistent != 0 {
		_, err = rpc.DomainDefineXML(xmldef.Format(stored))
	}
	return overlays, err
}

// forgetOverlays removes the overlays that the guest no longer has from a snapshot's record. Otherwise libvirt could not
// delete the snapshot.
func forgetOverlays(rpc *libvirt.RPC, snapshot golibvirt.DomainSnapshot, isCurrent bool) error {
	text, err1 := rpc.DomainSnapshotGetXMLDesc(snapshot, uint32(golibvirt.DomainSnapshotXMLSecure))
	dump, err2 := rpc.DomainGetXMLDesc(snapshot.Dom, 0)
	if err := errors.Join(err1, err2); err != nil {
		return err
	}
	root, err1 := xmldef.ParseDump(text, "domainsnapshot")
	guest, err2 := xmldef.ParseDump(dump, "domain")
	// A record that is stored anew loses its <revertDisks>, and the next revert would then delete the images of later snapshots.
	if err := errors.Join(err1, err2); err != nil || root.SelectElement("revertDisks") != nil {
		return err
	}
	stale := staleEntries(root, guest)
	if len(stale) == 0 {
		return nil
	}
	for _, entry := range stale {
		xmldef.Remove(entry, "*")
		entry.RemoveAttr("type")
		entry.CreateAttr("snapshot", "no")
	}
	flags := golibvirt.DomainSnapshotCreateRedefine
	if isCurrent {
		flags |= golibvirt.DomainSnapshotCreateCurrent
	}
	_, err := rpc.DomainSnapshotCreateXML(snapshot.Dom, xmldef.Format(root), uint32(flags))
	return err
}

// staleEntries returns the snapshot's entries that name an overlay which a read-only drive no longer has.
func staleEntries(snapshot, guest *etree.Element) (stale []*etree.Element) {
	drives, _ := leftOut(snapshot, snapshot.SelectElement("domain"))
	for _, entry := range snapshot.FindElements("disks/disk[@snapshot='external']") {
		target := entry.SelectAttrValue("name", "")
		at, now := slices.IndexFunc(drives, func(drive *etree.Element) bool { return targetOf(drive) == target }), domainxml.Drives(guest)[target]
		if at >= 0 && (now == nil || !domainxml.IsCovering(now, imageOf(drives[at]).Path)) {
			stale = append(stale, entry)
		}
	}
	return stale
}
