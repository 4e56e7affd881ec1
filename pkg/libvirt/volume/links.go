package volume

import (
	"cmp"
	"context"
	"fmt"
	"path"

	golibvirt "github.com/digitalocean/go-libvirt"

	"github.com/brisk-virt/brisk.virt/pkg/libvirt"
	"github.com/brisk-virt/brisk.virt/pkg/libvirt/storage"
	"github.com/brisk-virt/brisk.virt/pkg/libvirt/xmldef"
	"github.com/brisk-virt/brisk.virt/pkg/module"
)

// Refs implements module.Entry. A guest may name the volume by its path, and the options only give the path's last part.
func (v *Wish) Refs() []module.Ref {
	return []module.Ref{libvirt.VolumeRef(v.pool, v.Name), libvirt.FileRef(v.Name)}
}

// Needs implements module.Entry.
func (v *Wish) Needs() []module.Ref {
	refs := append(v.sources(), libvirt.PoolRef(v.pool), libvirt.PoolRef(v.source().Scope))
	if base := xmldef.Text(v.definition, "backingStore/path"); base != "" {
		refs = append(refs, libvirt.FileRef(path.Base(base)))
	}
	return refs
}

// Absent implements module.Entry.
func (v *Wish) Absent() bool { return v.Operation == Delete }

// sources names what a new volume is made from.
func (v *Wish) sources() []module.Ref {
	if source := v.source(); source.Name != "" {
		return []module.Ref{source}
	} else if file := cmp.Or(v.upload, xmldef.Text(v.definition, "backingStore/path")); file != "" {
		return []module.Ref{libvirt.FileRef(file)}
	}
	return nil
}

// pathIn returns the volume's path, or "" if only the daemon can tell.
func (v *Wish) pathIn(have snapshot) string {
	switch {
	case have.volume != nil:
		return have.volume.Path
	case have.pool != nil && have.pool.Home() != "":
		return path.Join(have.pool.Home(), v.Name)
	}
	return ""
}

// link tells a fleet how the plan affects other objects.
func (v *Wish) link(plan *module.Plan, have snapshot) {
	if plan.Owner = have.owner; len(plan.Steps) == 0 {
		return
	}
	refs := []module.Ref{libvirt.VolumeRef(v.pool, v.Name), libvirt.FileRef(v.pathIn(have))}
	plan.Reads = []module.Ref{libvirt.ActivePoolRef(v.pool)}
	switch {
	case v.Absent():
		if plan.Ends = refs; have.volume != nil && have.volume.Backing != "" {
			plan.Reads = append(plan.Reads, libvirt.FileRef(have.volume.Backing))
		}
	case v.needsMaking(have):
		plan.Makes, plan.Uses = refs, []module.Ref{libvirt.PoolRef(v.pool)}
		if v.fills() {
			plan.Reads = append(plan.Reads, v.sources()...)
		} else {
			plan.Uses = append(plan.Uses, v.sources()...)
		}
	}
}

// Foresee implements module.Foreseer.
func (v *Wish) Foresee(ctx context.Context, have snapshot) error {
	if v.Absent() {
		libvirt.Fates(ctx)[v.Refs()[0]] = true
	}
	if v.Absent() || have.volume != nil {
		return nil
	}
	future := &storage.Volume{StorageVol: golibvirt.StorageVol{Pool: v.pool, Name: v.Name}, Path: v.pathIn(have), Capacity: v.capacity}
	if future.Format = cmp.Or(v.format, have.file.format, formatByName(v.file()), formatByName(v.Name), "raw"); v.format == "" && v.xml == nil && have.source != nil {
		future.Format = have.source.Format
	}
	storage.ComingVolumes(ctx)[libvirt.VolumeRef(v.pool, v.Name)] = future
	return nil
}

// claiming wraps create so that the new volume is marked with its owner, if there is one.
func (v *Wish) claiming(have snapshot, owner string, create func(context.Context, snapshot) error) func(context.Context) error {
	return func(ctx context.Context) error {
		if err := create(ctx, have); err != nil || owner == "" {
			return err
		}
		if err := storage.Claim(v.client, have.pool, v.Name, owner); err != nil {
			v.run.Warn(fmt.Sprintf("%s cannot be marked as the fleet's (%v), so state: absent only removes it with delete_volumes", v, err))
		}
		return nil
	}
}
