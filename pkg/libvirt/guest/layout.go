package guest

import (
	"cmp"
	"context"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/beevik/etree"

	"github.com/brisk-virt/brisk.virt/pkg/libvirt"
	"github.com/brisk-virt/brisk.virt/pkg/libvirt/domainxml"
	"github.com/brisk-virt/brisk.virt/pkg/libvirt/guestspec"
	"github.com/brisk-virt/brisk.virt/pkg/libvirt/storage"
	"github.com/brisk-virt/brisk.virt/pkg/libvirt/volume"
	"github.com/brisk-virt/brisk.virt/pkg/libvirt/xmldef"
	"github.com/brisk-virt/brisk.virt/pkg/module"
)

// layout is what was found of the images that a spec names.
type layout struct {
	places map[guestspec.Image]guestspec.Place
	parts  []*volume.Part
	// notes holds the warnings, and what is missing or in the way.
	notes module.Plan
	// replacesOpenSeed means that the running guest keeps an old seed open.
	replacesOpenSeed bool
}

func (l layout) holds(source storage.Source) bool {
	for _, place := range l.places {
		if place.Source == source {
			return true
		}
	}
	return false
}

// scout looks up a spec's images and fills a layout.
type scout struct {
	*Wish
	layout
	have  *snapshot
	pools map[string]*storage.Pool
}

// readSpec finds the spec's images, and with them turns it into the definition that the task wishes for.
func (g *Wish) readSpec(ctx context.Context, have *snapshot) (err error) {
	s := &scout{Wish: g, have: have, pools: map[string]*storage.Pool{}, layout: layout{places: map[guestspec.Image]guestspec.Place{}}}
	if err := s.locateAll(ctx); err != nil {
		return err
	}
	for _, disk := range g.spec.Disks {
		if err := s.readDisk(ctx, disk); err != nil {
			return err
		}
	}
	for _, cd := range g.spec.CDROMs {
		if cd.Image != (guestspec.Image{}) && s.places[cd.Image].Drive == nil {
			if _, err := s.readImage(ctx, guestspec.Disk{Image: cd.Image, Format: "raw"}); err != nil {
				return err
			}
		}
	}
	if err := s.readSeed(ctx); err != nil {
		return err
	}
	facts := guestspec.Facts{XML: g.beside, HasXML: g.xml != nil, Stored: xmldef.Unmarked(have.stored), Live: have.live, Places: s.places}
	if g.spec.NeedsCapabilities(have.stored) {
		if facts.Capabilities, err = readCapabilities(ctx, g.client); err != nil {
			return err
		}
	}
	have.layout = s.layout
	g.wish, err = g.spec.Definition(facts)
	return err
}

func readCapabilities(ctx context.Context, client *libvirt.Client) (*etree.Element, error) {
	return module.Remember(ctx, "capabilities", func() (*etree.Element, error) {
		text, err := libvirt.Get(ctx, client, (*libvirt.RPC).ConnectGetCapabilities)
		if err != nil {
			return nil, err
		}
		return xmldef.ParseDump(text, "capabilities")
	})
}

func (g *Wish) specDisks() []guestspec.Disk { return cmp.Or(g.spec, &guestspec.Spec{}).Disks }

// specImages lists the disks first.
func (g *Wish) specImages() (images []guestspec.Image) {
	if g.spec == nil {
		return nil
	}
	for _, disk := range g.spec.Disks {
		images = append(images, disk.Image)
	}
	for _, cd := range g.spec.CDROMs {
		images = append(images, cd.Image)
	}
	return slices.DeleteFunc(append(images, g.spec.SeedImages(g.Name)...), func(image guestspec.Image) bool { return image == guestspec.Image{} })
}

// locateAll names each volume by its path where it has one, since AppArmor's profiles and external snapshots know nothing of
// pools.
func (s *scout) locateAll(ctx context.Context) (err error) {
	for _, image := range s.specImages() {
		source := storage.Source{Path: image.Path, Pool: image.Pool, Volume: image.Volume}
		if _, known := s.pools[image.Pool]; !known && image.Pool != "" {
			if s.pools[image.Pool], err = storage.FindPool(ctx, s.client, image.Pool); err != nil {
				return err
			}
			s.pools[image.Pool] = cmp.Or(storage.ComingPools(ctx)[image.Pool], s.pools[image.Pool])
		}
		if pool := s.pools[image.Pool]; pool != nil && pool.Home() != "" {
			source = storage.Source{Path: path.Join(pool.Home(), image.Volume)}
		}
		s.places[image] = guestspec.Place{Source: source}
	}
	s.match(s.specImages(), func(drive drive, spelling storage.Source) bool {
		return drive.source == spelling || domainxml.IsCovering(drive.Element, spelling.Path)
	})

	disks, recorded := s.specImages()[:len(s.spec.Disks)], recordedImages(s.have.stored)
	moved := func(drive drive, spelling storage.Source) bool {
		return drive.SelectAttrValue("device", "disk") == "disk" &&
			(recorded[drive.target] == spelling.String() || drive.writable() && drive.restsOn(spelling, s.have.usage))
	}
	s.match(disks, moved)
	// The chain of a stopped guest's disk may only be in the images' headers.
	if slices.ContainsFunc(disks, func(image guestspec.Image) bool { return s.places[image].Drive == nil }) &&
		slices.ContainsFunc(hardDisks(s.have.stored), func(drive drive) bool { return !s.isClaimed(drive.target) }) {
		if s.have.usage, err = storage.Survey(ctx, s.client); err != nil {
			return err
		}
		s.match(disks, func(drive drive, spelling storage.Source) bool {
			return s.have.usage.Same(drive.source, spelling) || moved(drive, spelling)
		})
	}
	return nil
}

func (s *scout) isClaimed(target string) bool {
	for _, place := range s.places {
		if place.Drive != nil && driveOf(place.Drive).target == target {
			return true
		}
	}
	return false
}

// match assigns each image that has no drive yet to the first free drive that fits. If the drive has exactly that image, the
// source keeps the drive's spelling.
func (s *scout) match(images []guestspec.Image, fits func(drive, storage.Source) bool) {
	for _, image := range images {
		place := s.places[image]
		for _, drive := range slices.Concat(drives(s.have.stored), drives(s.have.live)) {
			for _, spelling := range []storage.Source{place.Source, {Pool: image.Pool, Volume: image.Volume}} {
				if place.Drive != nil || spelling == (storage.Source{}) || s.isClaimed(drive.target) || !fits(drive, spelling) {
					continue
				}
				if place.Drive = drive.Element; drive.source == spelling || s.have.usage != nil && s.have.usage.Same(drive.source, spelling) {
					place.Source = drive.source
				}
				s.places[image] = place
			}
		}
	}
}

func (s *scout) readDisk(ctx context.Context, disk guestspec.Disk) (err error) {
	place := s.places[disk.Image]
	switch {
	case place.Drive == nil, driveOf(place.Drive).source != place.Source && s.flagged("repoint_disks"):
		place.Format, err = s.readImage(ctx, disk)
	case driveOf(place.Drive).source != place.Source:
		place.Format, err = driveOf(place.Drive).format(), s.readTop(ctx, disk, driveOf(place.Drive).source)
	default:
		if place.Format = cmp.Or(disk.Format, driveOf(place.Drive).format()); disk.Size != nil || disk.Backing+disk.Clone != "" {
			order := orderFor(disk)
			order.Attached, order.Format = true, place.Format
			_, err = s.order(ctx, order, s.pools[disk.Pool])
		}
	}
	s.places[disk.Image] = place
	return err
}

func orderFor(disk guestspec.Disk) volume.Order {
	order := volume.Order{Pool: disk.Pool, Name: disk.Volume, Size: disk.Size, Format: disk.Format, Backing: disk.Backing, Clone: disk.Clone, SourcePool: disk.SourcePool}
	if disk.Shareable {
		order.Format = cmp.Or(order.Format, "raw")
	}
	return order
}

func (s *scout) order(ctx context.Context, order volume.Order, pool *storage.Pool) (*volume.Part, error) {
	part, err := volume.ObservePart(ctx, s.client, s.run, order, pool)
	s.parts = append(s.parts, part)
	return part, err
}

// readImage is for an image that the guest does not have yet. It returns the format to open it in.
func (s *scout) readImage(ctx context.Context, disk guestspec.Disk) (format string, err error) {
	if disk.Path != "" {
		return s.readPath(ctx, disk)
	}
	part, err := s.order(ctx, orderFor(disk), s.pools[disk.Pool])
	if err != nil {
		return "", err
	}
	if part.Exists() {
		err = s.guardUsers(ctx, disk)
	}
	return cmp.Or(disk.Format, part.Format()), err
}

func (s *scout) readPath(ctx context.Context, disk guestspec.Disk) (format string, err error) {
	if strings.HasPrefix(disk.Path, "/dev/") && !strings.HasPrefix(disk.Path, "/dev/shm/") {
		return disk.Format, nil
	}
	image, err := storage.ReadFile(ctx, s.client, disk.Path)
	if image != nil {
		return cmp.Or(disk.Format, strings.Replace(image.Format, "iso", "raw", 1)), s.guardUsers(ctx, disk)
	} else if err != nil {
		return "", err
	}
	lacks, err := storage.Lacks(ctx, s.client, storage.Source{Path: disk.Path})
	if lacks {
		s.notes.Missing = append(s.notes.Missing, module.About(libvirt.FileRef(disk.Path), fmt.Errorf("%s does not exist on the daemon's host; check the path", disk.Path)))
	} else if disk.Format == "" {
		s.notes.Blocked = append(s.notes.Blocked, fmt.Errorf("libvirt cannot tell the format of %s; give the disk's format", disk.Path))
	}
	return disk.Format, err
}

// guardUsers keeps a guest from writing to another guest's disk, to a base image, or to the old layer of a disk that once had an external snapshot.
func (s *scout) guardUsers(ctx context.Context, disk guestspec.Disk) (err error) {
	if disk.Readonly || s.flagged("repoint_disks") || !slices.Contains(s.specImages()[:len(s.spec.Disks)], disk.Image) {
		return nil
	}
	if s.have.usage == nil {
		if s.have.usage, err = storage.Survey(ctx, s.client); err != nil {
			return err
		}
	}
	source := s.places[disk.Image].Source
	isIt := func(layer storage.Source) bool { return s.have.usage.Same(layer, source) }
	owners := slices.DeleteFunc(s.have.usage.Using(isIt), func(other storage.Disk) bool {
		return other.Guest.Name == s.Name || other.Target == "" || other.Live || !other.Written || disk.Shareable && !other.Private
	})
	s.notes.InUse(module.Use{What: "its disk " + source.String(), Users: storage.GuestUsers(owners),
		Remedy: "name another volume, take it from that guest first, or make it shareable in both"})
	overlays := s.have.usage.Needing(isIt)
	s.notes.InUse(module.Use{What: "its disk " + source.String(), Users: storage.VolumeUsers(overlays),
		Remedy: "writing to a base corrupts its overlays, so name the newest overlay, or name the base as backing_volume"})
	return nil
}

// readTop handles a disk that a snapshot or a block job has moved to another image. That image is grown, and the old one is
// left alone.
func (s *scout) readTop(ctx context.Context, disk guestspec.Disk, top storage.Source) (err error) {
	if disk.Size == nil {
		return nil
	}
	pool := s.pools[disk.Pool]
	if top.Volume != "" {
		pool, err = storage.FindPool(ctx, s.client, top.Pool)
	} else if pool == nil || path.Clean(pool.Home()) != path.Dir(top.Path) {
		pool, err = storage.PoolHolding(ctx, s.client, top.Path)
	}
	if pool == nil {
		s.notes.Warnings = append(s.notes.Warnings, fmt.Sprintf("the size of %s is not checked, since the disk has moved to %s, which is in no active pool", disk.Volume, top))
		return err
	}
	_, err = s.order(ctx, volume.Order{Pool: pool.Name, Name: cmp.Or(top.Volume, path.Base(top.Path)), Size: disk.Size, OnlyGrows: true, Attached: true}, pool)
	return err
}

func (s *scout) readSeed(ctx context.Context) error {
	if s.spec.CloudInit == nil {
		return nil
	}
	image := s.spec.SeedImage(s.Name, s.places)
	files, setsID, err := s.spec.CloudInit.Files(s.Name)
	if err != nil {
		return err
	}
	part, err := s.order(ctx, volume.Order{Pool: image.Pool, Name: image.Volume, Seed: files, SetsInstanceID: setsID, Attached: true}, s.pools[image.Pool])
	if drive := s.places[image].Drive; err == nil && drive != nil {
		s.replacesOpenSeed = part.ReplacesFile() && domainxml.Drives(s.have.live)[driveOf(drive).target] != nil
	}
	return err
}

// planLayout makes and grows the volumes, before any definition names them.
func (p *planner) planLayout() error {
	notes := p.have.notes
	p.Missing, p.Blocked, p.Warnings = slices.Concat(p.Missing, notes.Missing), slices.Concat(p.Blocked, notes.Blocked), slices.Concat(p.Warnings, notes.Warnings)
	for _, part := range p.have.parts {
		if err := part.AddTo(&p.Plan); err != nil {
			return err
		}
	}
	return nil
}
