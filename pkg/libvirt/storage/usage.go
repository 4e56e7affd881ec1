package storage

import (
	"errors"
	"fmt"
	"os"
	"path"
	"slices"

	"github.com/brisk-virt/brisk.virt/pkg/module"
)

// Usage is what depends on volumes: the disks of all guests, and the volumes of all pools.
type Usage struct {
	Disks []Disk
	Pools []*Pool
	// Volumes are those of the active pools, and include files that the daemon has not listed yet.
	Volumes []*Volume
	// Unread lists the images whose backing chains could not be followed. A plan that destroys something must warn of them.
	Unread []Unread

	// pooled also holds the volumes of stopped pools. images holds volumes by path, and also the files outside any pool.
	pooled []*Volume
	images map[string]*Volume
	stats  map[string]os.FileInfo
	chains map[Source]chain
	// blind means that the connection shows no guests.
	local, blind bool
}

// Unread is an image, or a folder of them, that could not be read, so that what lies beneath it is unknown.
type Unread struct {
	Source
	Cause string
}

// Caveats returns the warnings about Unread for a plan that destroys something.
func (u *Usage) Caveats() []string {
	var images []string
	for _, image := range u.Unread {
		images = append(images, fmt.Sprintf("%s (%s)", image.Source, image.Cause))
	}
	if images == nil {
		return nil
	}
	slices.Sort(images)
	return []string{"these backing chains cannot be read, and may need what the task changes: " + module.Abridge(slices.Compact(images))}
}

// Guard blocks the plan if there are users, unless force is set. It also warns of what could not be read.
func (u *Usage) Guard(plan *module.Plan, use module.Use) {
	use.Forcible = true
	plan.InUse(use)
	plan.Warnings = append(plan.Warnings, u.Caveats()...)
	if u.blind && !use.Forced {
		plan.Blocked = append(plan.Blocked,
			errors.New("this uri shows no guests, so their use of it is unknown; use one such as qemu:///system, or set force: true"))
	}
}

// Is tells whether a disk is the volume.
func (u *Usage) Is(disk Disk, volume *Volume) bool { return u.leadsTo(disk.Source, volume) }

func (u *Usage) leadsTo(source Source, volume *Volume) bool {
	return u.Same(source, Source{Path: volume.Path}) || volume.Pool != "" && u.Same(source, Source{Pool: volume.Pool, Volume: volume.Name})
}

// VolumeAt returns the volume of an active pool that a source leads to, or nil. The one that it names comes before a link to that.
func (u *Usage) VolumeAt(source Source) *Volume {
	index := slices.IndexFunc(u.Volumes, func(volume *Volume) bool { return path.Clean(volume.Path) == u.key(source) })
	if index < 0 {
		index = slices.IndexFunc(u.Volumes, func(volume *Volume) bool { return u.leadsTo(source, volume) })
	}
	if index < 0 {
		return nil
	}
	return u.Volumes[index]
}

// Has tells whether a file was found, in a pool or in a chain.
func (u *Usage) Has(file string) bool {
	return u.imageAt(Source{Path: file}) != nil || u.stat(file) != nil
}

// OpenedAs returns the format in which guests open an image, or "" if they do not say, or disagree.
func (u *Usage) OpenedAs(image *Volume) (format string) {
	for _, disk := range u.Disks {
		if disk.Format == "" || disk.Snapshot != "" || !u.Is(disk, image) {
			continue
		}
		if format != "" && format != disk.Format {
			return ""
		}
		format = disk.Format
	}
	return format
}

// isRawDisk tells whether an image's header is only data that a guest has written to its disk.
func (u *Usage) isRawDisk(image *Volume) bool { return u.OpenedAs(image) == "raw" }

type chain struct {
	beneath []Source
	whole   bool
}

// Chain returns the images beneath a guest's disk or a volume, nearest first, and whether that is known to be all of them.
// An image's external data file counts as beneath it.
func (u *Usage) Chain(top Source) (beneath []Source, whole bool) {
	found, known := u.chains[top]
	if !known {
		if found = u.walk(top); u.chains == nil {
			u.chains = map[Source]chain{}
		}
		u.chains[top] = found
	}
	return found.beneath, found.whole
}

func (u *Usage) walk(top Source) (found chain) {
	seen := map[*Volume]bool{}
	for image := u.imageAt(top); image != nil && !seen[image]; image = u.imageAt(backingSource(image.Backing)) {
		seen[image] = true
		if image.Backing+image.DataFile == "" || u.isRawDisk(image) {
			return chain{found.beneath, true}
		}
		found.beneath = append(found.beneath, image.needs()...)
		if image.Backing == "" || image.BackingFormat == "raw" {
			return chain{found.beneath, true}
		}
	}
	return found
}

// Between returns the images that lead from top down to base, with base and without top. It is empty if base is not beneath top.
func (u *Usage) Between(top, base Source) (layers []*Volume) {
	if !u.Beneath(top, base) {
		return nil
	}
	for at := top; !u.Same(at, base); {
		at = backingSource(u.imageAt(at).Backing)
		if u.imageAt(at) == nil || slices.Contains(layers, u.imageAt(at)) {
			return nil
		}
		layers = append(layers, u.imageAt(at))
	}
	return layers
}

// Beneath tells whether base is in the backing chain of top.
func (u *Usage) Beneath(top, base Source) bool {
	beneath, _ := u.Chain(top)
	return slices.ContainsFunc(beneath, func(layer Source) bool { return u.Same(layer, base) })
}

// Using returns the disks that match, or that have a match in their backing chains. The latter are neither Written nor Private.
func (u *Usage) Using(matches func(Source) bool) (users []Disk) {
	for _, disk := range u.Disks {
		if matches(disk.Source) {
			users = append(users, disk)
		} else if beneath, _ := u.Chain(disk.Source); disk.Format != "raw" && slices.ContainsFunc(beneath, matches) {
			disk.Written, disk.Private = false, false
			users = append(users, disk)
		}
	}
	return users
}

// Users returns the disks that are the volume, or have it in their backing chains. The latter are not Private.
func (u *Usage) Users(volume *Volume) []Disk {
	return u.Using(func(source Source) bool { return u.leadsTo(source, volume) })
}

// Needing returns the volumes, of stopped pools too, that have a match in their backing chains.
func (u *Usage) Needing(matches func(Source) bool) []*Volume {
	return slices.DeleteFunc(slices.Clone(u.pooled), func(other *Volume) bool {
		beneath, _ := u.Chain(Source{Path: other.Path})
		return !slices.ContainsFunc(beneath, matches)
	})
}

// Overlays returns the volumes that are worthless without this one.
func (u *Usage) Overlays(volume *Volume) []*Volume {
	return u.Needing(func(source Source) bool { return u.leadsTo(source, volume) })
}

// Links returns the other names under which pools hold the volume's file. Two pools on one folder make no other name.
func (u *Usage) Links(volume *Volume) []*Volume {
	return slices.DeleteFunc(slices.Clone(u.pooled), func(other *Volume) bool {
		sameEntry := other.Name == volume.Name && (other.Pool == volume.Pool || u.SamePath(path.Dir(other.Path), path.Dir(volume.Path)))
		return sameEntry || !u.SamePath(other.Path, volume.Path)
	})
}

// Sharing returns the guests' shared folders that hold a path. A container that mounts the host's root does not own all files.
func (u *Usage) Sharing(file string) []Disk {
	return slices.DeleteFunc(slices.Clone(u.Disks), func(disk Disk) bool { return !disk.Share || !u.Within(file, disk.Path) })
}

// Dependents names all that would suffer from the loss of a volume.
func (u *Usage) Dependents(volume *Volume) []module.User {
	disks := slices.Concat(u.Users(volume), u.Sharing(volume.Path))
	if volume.Type == "dir" {
		disks = append(disks, u.Using(func(source Source) bool { return u.Within(u.pathOf(source), volume.Path) })...)
	}
	return append(GuestUsers(disks), VolumeUsers(u.Overlays(volume))...)
}

// InPool tells whether a source is one of a pool's volumes, or a file in its folder.
func (u *Usage) InPool(pool *Pool, source Source) bool {
	if source.Pool == pool.Name || u.Within(u.pathOf(source), pool.Home()) {
		return true
	}
	// If paths can be resolved, a file does not count as in the pool just because a link in the folder leads to it.
	if pool.Folder() != "" && u.stat(pool.Folder()) != nil && u.stat(u.pathOf(source)) != nil {
		return false
	}
	return slices.ContainsFunc(u.pooled, func(volume *Volume) bool { return volume.Pool == pool.Name && u.leadsTo(source, volume) })
}

// OnDevice tells whether a source is a device, or by its name one of that device's partitions.
func (u *Usage) OnDevice(device string, source Source) bool {
	file := u.pathOf(source)
	return u.SamePath(file, device) || isPartition(file, device) || isPartition(u.resolve(file), u.resolve(device))
}
