package volume

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/brisk-virt/brisk.virt/pkg/libvirt"
	"github.com/brisk-virt/brisk.virt/pkg/libvirt/seed"
	"github.com/brisk-virt/brisk.virt/pkg/libvirt/storage"
	"github.com/brisk-virt/brisk.virt/pkg/module"
)

// Order is what another kind wants of a volume. Without a size, a source or a seed, the volume must exist.
type Order struct {
	Pool, Name string
	Size       *int64
	// Format is by default qcow2 for a new file.
	Format                     string
	Backing, Clone, SourcePool string
	// Seed keeps the instance id of the stored seed, unless SetsInstanceID.
	Seed           seed.Files
	SetsInstanceID bool
	// OnlyGrows means that a missing volume is not made.
	OnlyGrows bool
	// Attached means that the caller knows the format already, so that the daemon's cached description is enough.
	Attached bool
}

// Part is an observed volume whose steps go into another object's plan.
type Part struct {
	wish  *Wish
	have  snapshot
	order Order
	// coming is the volume as an earlier plan of the fleet makes it.
	coming *storage.Volume
}

// ObservePart reads what the order needs. The pool is nil if it does not exist.
func ObservePart(ctx context.Context, client *libvirt.Client, run *module.Run, order Order, pool *storage.Pool) (*Part, error) {
	v := &Wish{
		Name: order.Name, pool: order.Pool, givenCapacity: order.Size, givenFormat: order.Format, backingVolume: order.Backing,
		cloneSource: order.Clone, sourcePool: order.SourcePool, client: client, looksAfresh: !order.Attached,
	}
	if order.Format == "" && order.Seed == nil && (pool == nil || pool.Folder() != "") {
		v.givenFormat, v.formatIsDefault = "qcow2", true
	}
	err := v.Check(run)
	if err != nil {
		return nil, err
	}
	v.isSeed, v.givenSeed, v.seed, v.keepsInstanceID = order.Seed != nil, order.Seed, order.Seed, !order.SetsInstanceID
	part := &Part{wish: v, order: order, coming: storage.ComingVolumes(ctx)[libvirt.VolumeRef(order.Pool, order.Name)]}
	if part.have, err = v.Observe(ctx); err != nil {
		return nil, fmt.Errorf("%s: %w", v, err)
	}
	return part, nil
}

// Format is the one in which a guest must open the volume once the steps are done.
func (p *Part) Format() string {
	format := p.wish.format
	if p.coming != nil {
		format = p.coming.Format
	} else if !p.wish.needsMaking(p.have) {
		if format = p.have.volume.Format; p.have.usage != nil {
			format, _ = p.have.shapeOf(p.have.volume)
		}
	}
	if p.have.volume != nil && p.have.volume.Type != "file" || !isImage(format) {
		return "raw"
	}
	return format
}

// ReplacesFile tells whether the steps put a new file in the place of one that a guest may have open.
func (p *Part) ReplacesFile() bool {
	return p.wish.isSeed && p.have.volume != nil && !p.wish.settled(p.have)
}

// AddTo puts the volume's steps, needs and warnings into a plan, each under the volume's name.
func (p *Part) AddTo(plan *module.Plan) error {
	v, ref := p.wish, libvirt.VolumeRef(p.order.Pool, p.order.Name)
	about := func(err error) error { return fmt.Errorf("%s: %w", v, err) }
	if p.have.volume == nil && (p.coming != nil || !p.makeable()) {
		remedy := "check the name, or give it a size or a source"
		if p.order.OnlyGrows {
			remedy = "restore it, since the guest's newest data is there"
		}
		plan.Missing = append(plan.Missing, module.About(ref, about(errors.New("it does not exist; "+remedy))))
		return nil
	}
	own, err := v.Plan(p.have)
	if err != nil {
		return about(err)
	}
	for _, step := range own.Steps {
		for i, change := range step.Changes {
			step.Changes[i].Path = append([]string{"volumes", v.pool + "/" + v.Name}, change.Path...)
		}
		plan.Add(step.Action+" "+v.Name, step.Do, step.Changes...)
	}
	for _, err := range own.Missing {
		plan.Missing = append(plan.Missing, about(err))
	}
	for _, err := range own.Blocked {
		plan.Blocked = append(plan.Blocked, about(err))
	}
	for _, warning := range own.Warnings {
		plan.Warnings = append(plan.Warnings, v.String()+": "+warning)
	}
	plan.Destructive = plan.Destructive || own.Destructive
	plan.Makes, plan.Reads, plan.Uses = slices.Concat(plan.Makes, own.Makes), slices.Concat(plan.Reads, own.Reads), slices.Concat(plan.Uses, own.Uses)
	return nil
}

// Foresee tells a preview of the volume, if the steps make it.
func (p *Part) Foresee(ctx context.Context) error {
	if p.coming != nil || !p.makeable() {
		return nil
	}
	return p.wish.Foresee(ctx, p.have)
}

func (p *Part) makeable() bool {
	return !p.order.OnlyGrows && (p.wish.isSeed || p.wish.capacity > 0 || p.wish.source().Name != "")
}

// Exists tells whether the volume is there already.
func (p *Part) Exists() bool { return p.have.volume != nil }
