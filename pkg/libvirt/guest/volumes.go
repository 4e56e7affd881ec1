package guest

import (
	"context"
	"fmt"
	"slices"

	"github.com/brisk-virt/brisk.virt/pkg/libvirt/storage"
	"github.com/brisk-virt/brisk.virt/pkg/module"
)

// planVolumes deletes the guest's own hard disks, and names each image that stays.
func (p *planner) planVolumes() {
	usage := p.have.usage
	var doomed []*storage.Volume
	var changes []module.Change
	for _, disk := range usage.Disks {
		if p.isAnothers(disk) || disk.Target == "" {
			continue
		}
		volume := usage.VolumeAt(disk.Source)
		if reason := p.reasonToKeep(volume); reason != "" {
			p.warn("%s is kept: %s", disk.Source, reason)
		} else if !slices.Contains(doomed, volume) {
			doomed = append(doomed, volume)
			changes = append(changes, module.Changed(volume.Path, nil, "volumes", disk.Target))
		}
	}
	// A marker that outlived its volume would condemn the next one of that name.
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
	p.Warnings = append(p.Warnings, usage.Caveats()...)
	p.Destroy("delete volumes", func(ctx context.Context) error {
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

func (p *planner) reasonToKeep(volume *storage.Volume) string {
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
		} else if !disk.Private && disk.Snapshot == "" && !disk.Saved {
			return "it is a CD, a backing image, read-only or shareable"
		}
	}
	if overlays := p.have.usage.Overlays(volume); len(overlays) > 0 {
		return fmt.Sprintf("volume %q is based on it", overlays[0].Name)
	}
	return ""
}

func (p *planner) isAnothers(disk storage.Disk) bool { return disk.Guest.Name != p.Name }

func holdsLUNs(pool *storage.Pool) bool {
	return slices.Contains([]string{"iscsi", "iscsi-direct", "scsi", "mpath"}, pool.Type())
}
