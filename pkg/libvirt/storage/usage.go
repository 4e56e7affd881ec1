package storage

import (
	"context"
	"path/filepath"
	"slices"

	"github.com/beevik/etree"
	golibvirt "github.com/digitalocean/go-libvirt"

	"github.com/brisk-virt/brisk.virt/pkg/libvirt"
	"github.com/brisk-virt/brisk.virt/pkg/libvirt/xmldef"
)

// Disk is one use that a guest makes of a file or a volume.
type Disk struct {
	Guest golibvirt.Domain
	// Target is the guest's name for the device, such as vda.
	Target string
	Source
	// Live means that the guest is running with it now.
	Live bool
	// Private means a hard disk that the guest writes to and does not share: no CD, kernel or backing image.
	Private bool
}

// Usage is what depends on volumes: the disks of all guests, and the volumes of all active pools.
type Usage struct {
	Disks   []Disk
	Volumes []*Volume
	// Unread lists the images whose backing chains could not be followed. A plan that destroys something must warn of them.
	Unread []Unread
	local  bool
}

// Survey reads the Usage. It costs a call for each guest and volume, so it is for tasks that are about to write.
func Survey(ctx context.Context, client *libvirt.Client) (*Usage, error) {
	usage := &Usage{local: client.Local()}
	return usage, client.Read(ctx, func(rpc *libvirt.RPC) error {
		if err := usage.readGuests(rpc); err != nil {
			return err
		}
		pools, _, err := rpc.ConnectListAllStoragePools(1, golibvirt.ConnectListStoragePoolsActive)
		if err != nil {
			return err
		}
		for _, pool := range pools {
			volumes, err := List(rpc, pool)
			// The pool may have been stopped since.
			if err != nil && !libvirt.HasCode(err, golibvirt.ErrNoStoragePool, golibvirt.ErrOperationInvalid) {
				return err
			}
			usage.Volumes = append(usage.Volumes, volumes...)
		}
		return nil
	})
}

func (u *Usage) readGuests(rpc *libvirt.RPC) error {
	guests, _, err := rpc.ConnectListAllDomains(1, 0)
	if libvirt.IsUnsupported(err) {
		return nil // a connection to the storage driver alone
	} else if err != nil {
		return err
	}
	for _, guest := range guests {
		views := []golibvirt.DomainXMLFlags{golibvirt.DomainXMLInactive}
		if guest.ID >= 0 {
			views = append(views, 0)
		}
		for _, view := range views {
			text, err := rpc.DomainGetXMLDesc(guest, view)
			if libvirt.IsNotFound(err) {
				break
			} else if err != nil {
				return err
			}
			root, err := xmldef.ParseDump(text, "domain")
			if err != nil {
				return err
			}
			u.addDisks(root, Disk{Guest: guest, Live: view == 0})
		}
	}
	return nil
}

func (u *Usage) addDisks(root *etree.Element, template Disk) {
	for _, element := range root.FindElements("devices/disk") {
		for _, source := range element.FindElements(".//source") {
			disk := template
			disk.Target = Attr(element, "target", "dev")
			disk.Source = SourceOf(source)
			disk.Private = source.Parent() == element && Attr(element, ".", "device") == "disk" &&
				element.SelectElement("readonly") == nil && element.SelectElement("shareable") == nil
			u.Disks = append(u.Disks, disk)
		}
	}
	for _, path := range []string{"os/kernel", "os/initrd", "os/nvram"} {
		if template.Path = Text(root, path); template.Path != "" {
			u.Disks = append(u.Disks, template)
		}
	}
}

// canonical sees through symbolic links where the daemon's files are this host's.
func (u *Usage) canonical(path string) string {
	if u.local {
		if resolved, err := filepath.EvalSymlinks(path); err == nil {
			return resolved
		}
	}
	return filepath.Clean(path)
}

// SamePath tells whether two paths, of which neither is empty, lead to one file.
func (u *Usage) SamePath(a, b string) bool {
	return a != "" && b != "" && u.canonical(a) == u.canonical(b)
}

// Is tells whether a disk is the volume.
func (u *Usage) Is(disk Disk, volume *Volume) bool {
	if disk.Volume == "" {
		return u.SamePath(disk.Path, volume.Path)
	}
	// Another name may lead to the same file.
	return disk.Pool == volume.Pool && disk.Volume == volume.Name || slices.ContainsFunc(u.Volumes, func(other *Volume) bool {
		return other.Pool == disk.Pool && other.Name == disk.Volume && u.SamePath(other.Path, volume.Path)
	})
}

// Users returns the disks that are the volume, or have it in their backing chains. The latter are not Private.
func (u *Usage) Users(volume *Volume) []Disk {
	return slices.DeleteFunc(slices.Clone(u.Disks), func(disk Disk) bool { return !u.Is(disk, volume) })
}

// Overlays returns the volumes that are worthless without this one.
func (u *Usage) Overlays(volume *Volume) []*Volume {
	return slices.DeleteFunc(slices.Clone(u.Volumes), func(other *Volume) bool { return !u.SamePath(other.Backing, volume.Path) })
}

// Unread is an image whose header could not be read, so that what lies beneath it is unknown.
type Unread struct {
	Source
	Cause string
}

// Caveats returns the warnings about Unread for a plan that destroys something.
func (u *Usage) Caveats() (warnings []string) {
	for _, image := range u.Unread {
		warnings = append(warnings, "the backing chain of "+image.String()+" cannot be read: "+image.Cause)
	}
	return warnings
}

// VolumeAt returns the volume of an active pool that a source leads to, or nil.
func (u *Usage) VolumeAt(source Source) *Volume {
	for _, volume := range u.Volumes {
		if u.Is(Disk{Source: source}, volume) {
			return volume
		}
	}
	return nil
}

// Same tells whether two sources lead to one image.
func (u *Usage) Same(a, b Source) bool {
	volume := u.VolumeAt(a)
	return a == b || u.SamePath(a.Path, b.Path) || volume != nil && u.Is(Disk{Source: b}, volume)
}

// Chain returns the images beneath a guest's disk or a volume, nearest first, and whether that is known to be all of them.
func (u *Usage) Chain(top Source) (beneath []Source, whole bool) {
	for volume := u.VolumeAt(top); volume != nil && len(beneath) <= len(u.Volumes); volume = u.VolumeAt(beneath[len(beneath)-1]) {
		if volume.Backing == "" {
			return beneath, true
		}
		beneath = append(beneath, Source{Path: volume.Backing})
	}
	return beneath, false
}

// Beneath tells whether base is in the backing chain of top.
func (u *Usage) Beneath(top, base Source) bool {
	chain, _ := u.Chain(top)
	return slices.ContainsFunc(chain, func(layer Source) bool { return u.Same(layer, base) })
}
