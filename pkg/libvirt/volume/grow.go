package volume

import (
	"context"
	"fmt"
	"slices"

	golibvirt "github.com/digitalocean/go-libvirt"

	"github.com/brisk-virt/brisk.virt/pkg/libvirt"
	"github.com/brisk-virt/brisk.virt/pkg/libvirt/storage"
	"github.com/brisk-virt/brisk.virt/pkg/module"
)

// isImage tells whether a format has a header, unlike raw. libvirt calls a raw file "iso" once it holds a CD's file system.
func isImage(format string) bool { return !slices.Contains([]string{"", "raw", "iso"}, format) }

func sameFormat(a, b string) bool { return a == b || !isImage(a) && !isImage(b) }

// shapeOf returns a volume's format and capacity. If guests open it as raw, it is raw, even if a guest has written an image
// header to it that misleads libvirt.
func (s snapshot) shapeOf(volume *storage.Volume) (format string, capacity uint64) {
	if volume.Type == "file" && isImage(volume.Format) && s.usage.OpenedAs(volume) == "raw" {
		return "raw", volume.Physical
	}
	return volume.Format, volume.Capacity
}

// capacity returns the larger of the file's size and the size that a running guest sees. Resizing that guest's disk to less
// would truncate the file.
func (s snapshot) capacity() uint64 {
	_, capacity := s.shapeOf(s.volume)
	return max(capacity, s.liveCapacity)
}

// holder returns the running guest's disk through which a file has to be resized, or nil. That guest holds the lock.
func (s snapshot) holder() *storage.Disk {
	for _, disk := range s.usage.Users(s.volume) {
		if disk.Live && disk.Private && s.volume.Type == "file" {
			return &disk
		}
	}
	return nil
}

func (v *Wish) readLiveCapacity(ctx context.Context, have snapshot) (uint64, error) {
	holder := have.holder()
	if holder == nil {
		return 0, nil
	}
	return libvirt.Get(ctx, v.client, func(rpc *libvirt.RPC) (uint64, error) {
		_, capacity, _, err := rpc.DomainGetBlockInfo(holder.Guest, holder.Target, 0)
		return capacity, err
	})
}

// mismatches lists what the task asks for but never does to an existing volume.
func (v *Wish) mismatches(existing *storage.Volume, format string, capacity uint64) (warnings []string) {
	if v.format != "" && !v.formatIsDefault && format != "" && !sameFormat(v.format, format) {
		warnings = append(warnings, fmt.Sprintf("it is %s, not %s; an existing volume is never converted", format, v.format))
	}
	// Sizes are rounded up to sectors, and on block devices to far larger extents.
	if v.capacity > 0 && existing.Type == "file" && capacity > v.capacity && capacity-v.capacity >= 1<<20 {
		warnings = append(warnings, fmt.Sprintf("it has %d bytes, more than the %d asked for; a volume is never shrunk", capacity, v.capacity))
	}
	return warnings
}

func (v *Wish) planGrowth(plan *module.Plan, have snapshot) error {
	existing := have.volume
	format, _ := have.shapeOf(existing)
	plan.Warnings = append(plan.Warnings, v.mismatches(existing, format, have.capacity())...)
	if v.capacity <= have.capacity() {
		return nil
	} else if cannotResize(have.pool) {
		return fmt.Errorf("it has %d bytes, and libvirt cannot grow a volume in a pool of type %s; use the storage's own tools, such as lvextend, or lower capacity",
			have.capacity(), have.pool.Type())
	}
	saidRaw := format == "raw" || v.format == "raw" && have.usage.OpenedAs(existing) == ""
	if saidRaw && isImage(existing.Format) && have.holder() == nil {
		plan.Blocked = append(plan.Blocked, fmt.Errorf("it is declared raw but starts with a %s header, which libvirt would rewrite to grow it; "+
			"grow it while its guest runs, or correct the format", existing.Format))
	}
	based := slices.DeleteFunc(have.usage.Users(existing), func(disk storage.Disk) bool {
		return !have.usage.Beneath(disk.Source, storage.Source{Path: existing.Path})
	})
	have.usage.Guard(plan, module.Use{
		Users:  append(storage.GuestUsers(based), storage.VolumeUsers(have.usage.Overlays(existing))...),
		Remedy: "it is a backing image, so grow its overlay instead", Forced: v.force,
	})
	plan.Add("grow", func(ctx context.Context) error { return v.grow(ctx, have) }, module.Changed(have.capacity(), v.capacity, "capacity"))
	return nil
}

func (v *Wish) grow(ctx context.Context, have snapshot) error {
	holder := have.holder()
	if holder == nil {
		return v.enlarger(&have.volume.StorageVol)(ctx)
	}
	return v.client.Job(ctx, func(rpc *libvirt.RPC) error {
		// The size is checked again, because this call can also shrink a disk.
		_, capacity, _, err := rpc.DomainGetBlockInfo(holder.Guest, holder.Target, 0)
		if err != nil || capacity >= v.capacity {
			return err
		}
		const sector = 512
		return rpc.DomainBlockResize(holder.Guest, holder.Target, (v.capacity+sector-1)/sector*sector, golibvirt.DomainBlockResizeBytes)
	})
}

// enlarger grows a volume that no running guest holds to the capacity that the task asks for.
func (v *Wish) enlarger(target *golibvirt.StorageVol) write {
	if v.capacity == 0 {
		return nil
	}
	return func(ctx context.Context) error {
		return storage.WhenIdle(ctx, v.client, func(rpc *libvirt.RPC) error {
			_, capacity, _, err := rpc.StorageVolGetInfo(*target)
			if err != nil || capacity >= v.capacity {
				return err
			}
			return rpc.StorageVolResize(*target, v.capacity, 0)
		})
	}
}
