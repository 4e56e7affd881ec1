package guestspec

import (
	"cmp"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/beevik/etree"

	"github.com/brisk-virt/brisk.virt/pkg/libvirt/domainxml"
	"github.com/brisk-virt/brisk.virt/pkg/libvirt/storage"
	"github.com/brisk-virt/brisk.virt/pkg/libvirt/xmldef"
)

// SeedAlias marks the drive that holds the seed which the spec made.
const SeedAlias = "ua-brisk-seed"

// Place is where an image was found.
type Place struct {
	// Source is how the definition spells it.
	Source storage.Source
	Format string
	// Drive is the guest's <disk> that has the image or a newer layer of it, or nil.
	Drive *etree.Element
}

// drives gives every known image its old target, so that the order of the lists does not matter.
func (b *builder) drives() {
	var open []*etree.Element
	olds := map[*etree.Element]*etree.Element{}
	listed := map[Image]bool{}
	add := func(option, device string, image Image, old *etree.Element, bus, newBus string) *etree.Element {
		b.require(image.Path == "" || path.IsAbs(image.Path), option+".path", "%q is not an absolute path", image.Path)
		b.require(!strings.Contains(image.Volume, "/"), option+".volume", "%q is a path; give it as path, or give the volume's name", image.Volume)
		b.require((image.Pool == "") == (image.Volume == "") && (device == "cdrom" || image != Image{}), option, "its pool, volume or path is blank, as from an empty variable")
		b.require(!listed[image] || image == Image{}, option, "an earlier entry names %s too; list it once", cmp.Or(image.Path, image.Volume))
		listed[image] = true
		drive := b.drive(device, image)
		if old != nil {
			olds[drive] = domainxml.Drives(b.old)[xmldef.Attr(old, "target", "dev")]
		}
		target := xmldef.Add(drive, "target", "bus", cmp.Or(bus, xmldef.Attr(cmp.Or(old, drive), "target", "bus"), newBus))
		if old != nil && xmldef.Attr(old, "target", "bus") == target.SelectAttrValue("bus", "") {
			target.CreateAttr("dev", xmldef.Attr(old, "target", "dev"))
		} else {
			open = append(open, drive)
		}
		return drive
	}
	var first *etree.Element
	for i, disk := range b.Disks {
		drive := add(fmt.Sprintf("disks[%d]", i), "disk", disk.Image, b.Places[disk.Image].Drive, disk.bus, "virtio")
		first = cmp.Or(first, drive)
		disk.describe(drive, b.Places[disk.Image])
	}
	spare := b.spareCDDrives()
	for i, cd := range b.CDROMs {
		old := b.Places[cd.Image].Drive
		if old == nil && len(spare) > 0 {
			old, spare = spare[0], spare[1:] // it gets another medium
		}
		add(fmt.Sprintf("cdroms[%d]", i), "cdrom", cd.Image, old, cd.bus, cmp.Or(map[string]string{"q35": "sata", "pc": "ide"}[b.family()], "scsi"))
	}
	if b.CloudInit != nil {
		// The kernels of some cloud images have no driver for SATA.
		image := b.SeedImage(xmldef.Text(b.root, "name"), b.Places)
		b.require(image.Pool != "", "cloud_init", "no disk names a pool for the seed; give cloud_init.pool")
		if old := b.Places[image].Drive; old != nil && old.SelectAttrValue("device", "") == "disk" {
			add("cloud_init", "disk", image, old, "", "virtio").CreateElement("readonly")
		} else {
			old = cmp.Or(old, b.old.FindElement("devices/disk/alias[@name='"+SeedAlias+"']/.."))
			xmldef.Add(add("cloud_init", "cdrom", image, old, "", "scsi"), "alias", "name", SeedAlias)
		}
	}
	for _, drive := range open {
		b.giveTarget(drive, drive == first)
	}
	for drive, old := range olds {
		b.keepDetails(drive, old, "source", "backingStore", "auth", "encryption", "readonly", "shareable")
	}
	// If the disk that the guest booted from is dropped, the first one takes its place in the order.
	const bootable = "devices/disk[@device='disk']/boot"
	if place := b.old.FindElement(bootable); place != nil && first != nil && b.keepsRest() && !b.has(bootable) {
		first.AddChild(place.Copy())
	}
}

func (b *builder) drive(device string, image Image) *etree.Element {
	place, found := b.Places[image]
	if !found {
		place.Source = storage.Source{Path: image.Path, Pool: image.Pool, Volume: image.Volume}
	}
	kind, attribute := "file", "file"
	if place.Source.Volume != "" {
		kind = "volume"
	} else if strings.HasPrefix(place.Source.Path, "/dev/") && !strings.HasPrefix(place.Source.Path, "/dev/shm/") {
		kind, attribute = "block", "dev"
	}
	drive := xmldef.Add(b.devices, "disk", "type", kind, "device", device)
	if xmldef.Add(drive, "driver", "name", "qemu", "type", cmp.Or(place.Format, "raw")); image != (Image{}) {
		xmldef.Add(drive, "source", attribute, place.Source.Path, "pool", place.Source.Pool, "volume", place.Source.Volume)
	}
	return drive
}

func (d Disk) describe(drive *etree.Element, place Place) {
	driver := drive.SelectElement("driver")
	if d.cache != "" {
		driver.CreateAttr("cache", d.cache)
	}
	if d.Readonly {
		drive.CreateElement("readonly")
	} else if place.Drive == nil || xmldef.Attr(place.Drive, "driver", "discard") == "unmap" {
		driver.CreateAttr("discard", "unmap") // so that the image shrinks when the guest frees space
	}
	if d.Shareable {
		drive.CreateElement("shareable")
	}
	if d.serial != "" {
		drive.CreateElement("serial").SetText(d.serial)
	}
	// The spec has no options for these parts, and without them the image cannot be read.
	if place.Drive != nil && storage.SourceOf(place.Drive.SelectElement("source")) == place.Source {
		for _, part := range []string{"backingStore[source]", "encryption", "source/encryption"} {
			if old := place.Drive.FindElement(part); old != nil {
				drive.FindElement(path.Dir(part)).AddChild(old.Copy())
			}
		}
		for _, numbered := range drive.FindElements(".//backingStore") {
			numbered.RemoveAttr("index")
		}
	}
}

// spareCDDrives returns the stored CD drives that no listed image, seed or XML uses.
func (b *builder) spareCDDrives() []*etree.Element {

	return slices.DeleteFunc(b.old.FindElements("devices/disk[@device='cdrom']"), func(drive *etree.Element) bool {
		return b.isClaimed(drive) || xmldef.Attr(drive, "alias", "name") == SeedAlias
	})
}

// giveTarget picks a free target name. It avoids the names of dropped disks, which a running guest still has. Only a new
// first disk may take such a name, so that the guest boots from it.
func (b *builder) giveTarget(drive *etree.Element, boots bool) {
	target := drive.SelectElement("target")
	prefix := cmp.Or(map[string]string{"virtio": "vd", "ide": "hd"}[target.SelectAttrValue("bus", "")], "sd")
	for n := 0; target.SelectAttr("dev") == nil; n++ {
		name := prefix + letters(n)
		if domainxml.Drives(b.root)[name] == nil && (boots && n == 0 || domainxml.Drives(b.old)[name] == nil && domainxml.Drives(b.Live)[name] == nil) {
			target.CreateAttr("dev", name)
		}
	}
}

// letters counts a to z, and then aa.
func letters(n int) string {
	const alphabet = 26
	if n >= alphabet {
		return letters(n/alphabet-1) + letters(n%alphabet)
	}
	return string(rune('a' + n))
}
