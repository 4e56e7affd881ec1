package pool

import (
	"context"

	"github.com/brisk-virt/brisk.virt/pkg/module"
	"github.com/brisk-virt/brisk.virt/pkg/proxmox"
)

// Kind makes the pools a section of fleets and exports. They count as holding data, because no task can restore a pool's
// permissions.
func Kind() module.Kind[*proxmox.Client] {
	return module.Kind[*proxmox.Client]{
		Section: "pools", Module: "proxmox_pool", HoldsData: true, List: listAll,
		Doc: "A guest joins a pool by its own option C(pool).",
		New: func() module.Entry[*proxmox.Client] { return new(Wish) },
	}
}

// Refs implements module.Entry.
func (w *Wish) Refs() []module.Ref { return proxmox.PoolRefs(w.name) }

// Needs implements module.Entry.
func (w *Wish) Needs() []module.Ref { return proxmox.PoolRefs(w.parent()) }

// Absent implements module.Entry.
func (w *Wish) Absent() bool { return w.state == "absent" }

// Foresee implements module.Foreseer.
func (w *Wish) Foresee(ctx context.Context, have snapshot) error {
	if have.pool == nil {
		proxmox.ExpectPool(ctx, w.name)
	}
	return nil
}

// owner gives the fleet that created a pool, if any.
func owner(pool proxmox.Pool) string {
	_, mark := proxmox.SplitMark(pool.Comment)
	return module.OwnerIn(mark, pool.Name)
}

func listAll(ctx context.Context, client *proxmox.Client, _ *module.Run) (all []module.Found, err error) {
	pools, err := client.Pools(ctx)
	for _, pool := range pools {
		comment, _ := proxmox.SplitMark(pool.Comment)
		all = append(all, module.Found{
			Ref: proxmox.PoolRefs(pool.Name)[0], Name: pool.Name, Qualifier: "pool", Owner: owner(pool), Identity: module.Data{"poolid": pool.Name},
			Export: func(context.Context) (module.Data, error) { return module.Data{}.Put("comment", comment), nil },
		})
	}
	return all, err
}
