package guest

import (
	"fmt"
	"slices"

	"github.com/beevik/etree"

	"github.com/brisk-virt/brisk.virt/pkg/libvirt/domainxml"
	"github.com/brisk-virt/brisk.virt/pkg/libvirt/storage"
	"github.com/brisk-virt/brisk.virt/pkg/libvirt/xmldef"
)

// drive is a <disk>.
type drive struct {
	*etree.Element
	target string
	source storage.Source
}

func driveOf(element *etree.Element) drive {
	return drive{element, xmldef.Attr(element, "target", "dev"), storage.SourceOf(element.SelectElement("source"))}
}

// drives lists every <disk> of a definition, which may be nil.
func drives(definition *etree.Element) (all []drive) {
	if definition == nil {
		return nil
	}
	for _, element := range definition.FindElements("devices/disk") {
		all = append(all, driveOf(element))
	}
	return all
}

// hardDisks lists the drives that have an image and are no CD or floppy.
func hardDisks(definition *etree.Element) []drive {
	return slices.DeleteFunc(drives(definition), func(each drive) bool {
		return each.SelectAttrValue("device", "disk") != "disk" || each.source == storage.Source{}
	})
}

// writable tells whether what the guest writes to the disk is meant to last.
func (d drive) writable() bool {
	return d.SelectElement("readonly") == nil && d.SelectElement("transient") == nil
}

func (d drive) format() string { return xmldef.Attr(d.Element, "driver", "type") }

// restsOn tells whether an image is in the disk's backing chain. Without a usage, it knows only the chain in the XML.
func (d drive) restsOn(image storage.Source, usage *storage.Usage) bool {
	for _, element := range d.FindElements("backingStore//source") {
		if layer := storage.SourceOf(element); layer == image || usage != nil && usage.Same(layer, image) {
			return true
		}
	}
	return usage != nil && usage.Beneath(d.source, image)
}

func (d drive) adopt(other drive) { domainxml.AdoptImage(d.Element, other.Element) }

// diskMove is a disk for which the XML gives another image than the guest has.
type diskMove struct {
	wished, current drive
	// keptBecause is set if following the XML would take the guest back to older data.
	keptBecause string
}

// diskMoves pairs the wish's disks with the images that the guest would lose. It works without have.usage, but then misses
// the backing chains that are only recorded in the images' headers.
func diskMoves(wish *etree.Element, have snapshot) (moves []diskMove) {
	wished, stored := hardDisks(wish), hardDisks(have.stored)
	// The running guest comes first, since its image is the newest.
	leaving := slices.DeleteFunc(slices.Concat(hardDisks(have.live), stored), func(old drive) bool {
		return !old.writable() || slices.ContainsFunc(wished, func(disk drive) bool { return disk.source == old.source })
	})
	isStored := func(disk drive) bool {
		return slices.ContainsFunc(stored, func(old drive) bool { return old.source == disk.source })
	}
	pair := func(keptBecause string, matches func(disk, old drive) bool) {
		wished = slices.DeleteFunc(wished, func(disk drive) bool {
			index := slices.IndexFunc(leaving, func(old drive) bool { return matches(disk, old) })
			if index < 0 {
				return false
			}
			taken := leaving[index]
			moves = append(moves, diskMove{disk, taken, keptBecause})
			leaving = slices.DeleteFunc(leaving, func(old drive) bool { return old.target == taken.target })
			return true
		})
	}
	const overlaid = "which is beneath it in its backing chain, as after a snapshot"
	pair(overlaid, func(disk, old drive) bool {
		return disk.target == old.target && old.restsOn(disk.source, have.usage)
	})
	pair(overlaid, func(disk, old drive) bool {
		return disk.writable() && !isStored(disk) && old.restsOn(disk.source, have.usage)
	})
	recorded := recordedImages(have.stored)
	pair("from which another tool has moved it, as a block copy does", func(disk, old drive) bool {
		return disk.target == old.target && !isStored(disk) && recorded[disk.target] == disk.source.String()
	})
	pair("", func(disk, old drive) bool { return !isStored(disk) && disk.target == old.target })
	pair("", func(disk, _ drive) bool { return !isStored(disk) })
	return moves
}

// turnedRaw lists the stored disks of another format whose images the wish would open as raw.
func turnedRaw(wish *etree.Element, have snapshot) []drive {
	return slices.DeleteFunc(hardDisks(have.stored), func(old drive) bool {
		return old.format() == "" || old.format() == "raw" || !slices.ContainsFunc(hardDisks(wish), func(disk drive) bool {
			// Without a format, libvirt asks the pool about a volume, and takes any other image as raw.
			return disk.source == old.source && disk.writable() && (disk.format() == "raw" || disk.format() == "" && disk.source.Volume == "")
		})
	})
}

// needsImages tells whether the XML alone suggests that a disk gets another image or format, so that the images must be
// read.
func (g *Wish) needsImages(have snapshot) bool {
	return g.wish != nil && !g.flagged("repoint_disks") && (len(turnedRaw(g.wish, have)) > 0 ||
		slices.ContainsFunc(diskMoves(g.wish, have), func(move diskMove) bool { return move.keptBecause == "" }))
}

// keepNewestImages edits the wish so that no disk goes back to older data.
func (p *planner) keepNewestImages(wish *etree.Element) {
	if p.flagged("repoint_disks") {
		return
	}
	for _, stored := range drives(p.have.stored) {
		if wished := domainxml.Drives(wish)[stored.target]; wished != nil && domainxml.IsCovering(stored.Element, driveOf(wished).source.Path) &&
			(!driveOf(wished).writable() || wished.SelectAttrValue("device", "") == "cdrom") {
			driveOf(wished).adopt(stored)
		}
	}
	usage := p.have.usage
	for _, disk := range turnedRaw(wish, p.have) {
		if volume := usage.VolumeAt(disk.source); volume != nil && volume.Format == disk.format() {
			p.Blocked = append(p.Blocked, fmt.Errorf("the XML has %s opened as raw, but it is a %s image, which the guest would take for a blank disk; "+
				"give <driver type='%[2]s'/>, or add the flag repoint_disks", disk.source, disk.format()))
		}
	}
	for _, move := range diskMoves(wish, p.have) {
		disk, current := move.wished, move.current
		switch {
		case move.keptBecause != "":
			// A spec names the disk, whichever image it is on by now. So there is no warning if the image comes from a spec,
			// unless the record shows that the task named another one before.
			if named := recordedImages(p.have.stored)[disk.target]; !p.have.holds(disk.source) || named != "" && named != disk.source.String() {
				p.warn("disk %s stays on %s, and does not go back to %s, %s; give the current image in the XML, or add the flag repoint_disks",
					disk.target, current.source, disk.source, move.keptBecause)
			}
			p.keptImages = append(p.keptImages, current.source.String())
			// A running guest spells out more of the chain than is stored, which is no change.
			spellings := append(hardDisks(p.have.stored), current)
			disk.adopt(spellings[slices.IndexFunc(spellings, func(each drive) bool { return each.source == current.source })])
		case usage.Beneath(disk.source, current.source) && p.outdated(move):
			p.Blocked = append(p.Blocked, fmt.Errorf("disk %s cannot move to %s, an overlay of %s, which is still being written or is newer, "+
				"as after a block commit; make the overlay anew once the guest is stopped, or add the flag repoint_disks",
				disk.target, disk.source, current.source))
		case p.looksAbandoned(move):
			p.Blocked = append(p.Blocked, fmt.Errorf("disk %s cannot move to %s, which is older than its present image %s, as after a block copy; "+
				"give the present image in the XML, or add the flag repoint_disks", disk.target, disk.source, current.source))
		default:
			if _, whole := usage.Chain(current.source); !whole && !usage.Same(disk.source, current.source) {
				p.warn("the backing chain of %s cannot be read, so %s may be an older layer of it", current.source, disk.source)
			}
		}
	}
}

// outdated tells whether the guest has written to its image since the wished one was last written, or may do so at any moment.
func (p *planner) outdated(move diskMove) bool {
	return slices.ContainsFunc(hardDisks(p.have.live), func(disk drive) bool { return disk.source == move.current.source }) ||
		before(p.have.ages[move.wished.source].written, p.have.ages[move.current.source].written)
}

// looksAbandoned tells whether another tool may have moved the disk away from the wished image. The record of the disks
// rules that out if our own XML chose the present image, but guests made by virsh or release 1.0.0 have no record.
func (p *planner) looksAbandoned(move diskMove) bool {
	recorded := recordedImages(p.have.stored)
	wished, current := p.have.ages[move.wished.source], p.have.ages[move.current.source]
	switch {
	case move.wished.target != move.current.target || recorded[move.current.target] == move.current.source.String():
		return false
	case wished.born.IsZero() || current.born.IsZero():
		return before(wished.written, current.written)
	}
	return wished.born.Before(current.born) && p.outdated(move)
}

// images lists all that a definition reads when it starts.
func images(definition *etree.Element) (sources []storage.Source) {
	for _, element := range definition.FindElements("devices/disk//source") {
		sources = append(sources, storage.SourceOf(element))
	}
	for _, path := range []string{"os/kernel", "os/initrd", "os/nvram"} {
		sources = append(sources, storage.Source{Path: xmldef.Text(definition, path)})
	}
	return sources
}
