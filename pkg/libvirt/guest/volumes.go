package guest

import (
	"context"
	"fmt"
	"slices"

	"github.com/brisk-virt/brisk.virt/pkg/libvirt"
	"github.com/brisk-virt/brisk.virt/pkg/libvirt/guestspec"
	"github.com/brisk-virt/brisk.virt/pkg/libvirt/storage"
	"github.com/brisk-virt/brisk.virt/pkg/libvirt/xmldef"
	"github.com/brisk-virt/brisk.virt/pkg/module"
)

// planVolumes deletes the guest's own hard disks, and names each image that stays.
func (p *planner) planVolumes() {
	usage := p.have.usage
	doomed := []*storage.Volume{}
	var changes []module.Change
	own := p.ownLayers()
	for _, disk := range usage.Disks {
		volume := usage.VolumeAt(disk.Source)
		if p.isAnothers(disk) || disk.Target == "" || slices.Contains(own, volume) {
			continue
		}
		if reason := p.reasonToKeep(volume, nil); reason != "" {
			p.warn("%s is kept: %s", disk.Source, reason)
		} else if !slices.Contains(doomed, volume) {
			doomed = append(doomed, volume)
			changes = append(changes, module.Changed(volume.Path, nil, "volumes", disk.Target))
		}
	}
	for _, volume := range own {
		if reason := p.reasonToKeep(volume, doomed); reason != "" {
			p.warn("%s is kept: %s", volume.Path, reason)
		} else {
			doomed = append(doomed, volume)
			changes = append(changes, module.Changed(volume.Path, nil, "volumes", volume.Pool+"/"+volume.Name))
		}
	}
	images := len(doomed)
	// Markers are deleted with their volumes. One that stayed would make the next volume of that name look unfinished.
	for _, marker := range usage.Volumes {
		marks := func(volume *storage.Volume) bool {
			return marker.Pool == volume.Pool && marker.Name == volume.Name+storage.MarkerSuffix
		}
		if slices.ContainsFunc(doomed, marks) {
			doomed = append(doomed, marker)
			changes = append(changes, module.Changed(marker.Path, nil, "volumes", marker.Name))
		}
	}
	if len(doomed) == 0 {
		return
	}
	for _, volume := range doomed {
		p.Ends = append(p.Ends, libvirt.VolumeRef(volume.Pool, volume.Name), libvirt.FileRef(volume.Path))
		p.Reads = append(p.Reads, libvirt.ActivePoolRef(volume.Pool))
	}
	p.Warnings = append(p.Warnings, usage.Caveats()...)
	p.Destroy("delete volumes", func(ctx context.Context) error {
		// The lower layers go first, since an interrupted run only finds them through the top.
		slices.Reverse(doomed[:images])
		for i, volume := range doomed {
			if err := storage.Delete(ctx, p.client, volume.StorageVol); err != nil && i > 0 {
				return module.Partial(err)
			} else if err != nil {
				return err
			}
		}
		return nil
	}, changes...)
}

// ownLayers lists the images that belong to the guest although it does not write to them: the seed that a spec made, and the
// images that its external snapshots froze. Each layer comes before those beneath it. A disk's original base image is not
// included.
func (p *planner) ownLayers() (own []*storage.Volume) {
	if !p.deleteVolumes {
		return nil
	}
	usage, recorded := p.have.usage, recordedImages(p.have.stored)
	for _, disk := range drives(p.have.stored) {
		beneath, _ := usage.Chain(disk.source)
		depth := 0
		for i, layer := range beneath {
			wasWritten := func(old storage.Disk) bool {
				return !p.isAnothers(old) && old.Snapshot != "" && old.Private && usage.Same(old.Source, layer)
			}
			if layer.String() == recorded[disk.target] || slices.ContainsFunc(usage.Disks, wasWritten) {
				depth = i + 1
			}
		}
		if xmldef.Attr(disk.Element, "alias", "name") == guestspec.SeedAlias {
			beneath = append([]storage.Source{disk.source}, beneath...)
		} else {
			beneath = beneath[:depth]
		}
		for _, layer := range beneath {
			if volume := usage.VolumeAt(layer); volume != nil && !slices.Contains(own, volume) {
				own = append(own, volume)
			}
		}
	}
	// The other branches of its snapshots, and their saved memory, are in no disk's chain. They may rest on what is.
	var branches []*storage.Volume
	for _, disk := range usage.Disks {
		volume := usage.VolumeAt(disk.Source)
		isDisk := func(other storage.Disk) bool { return other.Target != "" }
		if !p.isAnothers(disk) && disk.Made && volume != nil && !slices.Contains(branches, volume) && !slices.ContainsFunc(usage.Users(volume), isDisk) {
			branches = append(branches, volume)
		}
	}
	slices.SortStableFunc(branches, func(a, b *storage.Volume) int { return len(usage.Overlays(a)) - len(usage.Overlays(b)) })
	return append(branches, own...)
}

// reasonToKeep says why a volume must not be deleted, or returns "". For one of ownLayers, going lists the volumes that are
// deleted before it. Otherwise it is nil.
func (p *planner) reasonToKeep(volume *storage.Volume, going []*storage.Volume) string {
	switch {
	case volume == nil:
		return "it is not a volume of an active pool"
	case volume.Type == "dir":
		return "it is a folder"
	case slices.ContainsFunc(p.have.usage.Pools, func(pool *storage.Pool) bool { return pool.Name == volume.Pool && holdsLUNs(pool) }):
		return "libvirt cannot delete a LUN"
	}
	if shares := p.have.usage.Sharing(volume.Path); slices.ContainsFunc(shares, p.isAnothers) {
		return "it is in a folder that another guest mounts"
	}
	for _, disk := range hardDisks(p.have.stored) {
		if disk.SelectElement("transient") != nil && p.have.usage.VolumeAt(disk.source) == volume {
			return "the disk is transient, so the guest only reads it"
		}
	}
	for _, disk := range p.have.usage.Users(volume) {
		// The guest's own snapshots and saved state go with it.
		if p.isAnothers(disk) {
			return disk.User() + " uses it"
		} else if going == nil && !disk.Private && disk.Snapshot == "" && !disk.Saved {
			return "it is a CD, a backing image, read-only or shareable"
		}
	}
	overlays := slices.DeleteFunc(p.have.usage.Overlays(volume), func(overlay *storage.Volume) bool { return slices.Contains(going, overlay) })
	if len(overlays) > 0 {
		return fmt.Sprintf("volume %q is based on it", overlays[0].Name)
	}
	return ""
}

func (p *planner) isAnothers(disk storage.Disk) bool { return disk.Guest.Name != p.Name }

func holdsLUNs(pool *storage.Pool) bool {
	return slices.Contains([]string{"iscsi", "iscsi-direct", "scsi", "mpath"}, pool.Type())
}
