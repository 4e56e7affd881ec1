package virt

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
		if disk.Guest.Name != p.name || disk.Target == "" || disk.Source == (storage.Source{}) {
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
	}
	for _, disk := range p.have.usage.Users(volume) {
		if disk.Guest.Name != p.name {
			return fmt.Sprintf("guest %q uses it", disk.Guest.Name)
		} else if !disk.Private {
			return "it is a CD, a backing image, read-only or shareable"
		}
	}
	if overlays := p.have.usage.Overlays(volume); len(overlays) > 0 {
		return fmt.Sprintf("volume %q is based on it", overlays[0].Name)
	}
	return ""
}
