package volume

import (
	"cmp"
	"context"

	golibvirt "github.com/digitalocean/go-libvirt"

	"github.com/brisk-virt/brisk.virt/pkg/argspec"
	"github.com/brisk-virt/brisk.virt/pkg/libvirt/storage"
	"github.com/brisk-virt/brisk.virt/pkg/module"
)

// Outcome is what a job has found and left.
type Outcome struct {
	// Before and Now are nil for a volume that does not exist. In check mode they are the same.
	Before, Now *storage.Volume
	// Capacity is the size that a guest sees.
	Capacity uint64
	// Pool is nil unless it is active.
	Pool *golibvirt.StoragePool
}

// Returns documents the keys of Report.
func Returns() []module.Return {
	return []module.Return{{Name: "path", Type: argspec.Str, When: "when the volume exists, or is to be made", Sample: `"/srv/vms/web.qcow2"`,
		Doc: "Where a guest finds the volume. In check mode, that of a new volume may be unknown."}}
}

// Report implements module.Resource.
func (v *Wish) Report(_ context.Context, outcome module.Outcome[snapshot]) (module.Data, error) {
	now := outcome.Now
	if v.Outcome = (Outcome{Before: outcome.Before.volume, Now: now.volume}); !now.poolMissing && !now.poolStopped {
		v.Outcome.Pool = &now.handle
	}
	switch {
	case v.Absent():
	case now.volume != nil:
		if v.Outcome.Capacity = now.volume.Capacity; now.usage != nil {
			v.Outcome.Capacity = now.capacity()
		}
		return module.Data{"path": now.volume.Path}, nil
	case v.creates():
		return module.Data{"path": cmp.Or(v.pathIn(now), module.Unknown)}, nil
	}
	return nil, nil
}
