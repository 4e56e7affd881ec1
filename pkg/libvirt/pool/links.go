package pool

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"path"

	golibvirt "github.com/digitalocean/go-libvirt"

	"github.com/brisk-virt/brisk.virt/pkg/libvirt"
	"github.com/brisk-virt/brisk.virt/pkg/libvirt/storage"
	"github.com/brisk-virt/brisk.virt/pkg/module"
)

// Refs implements module.Entry.
func (p *Wish) Refs() []module.Ref {
	refs := []module.Ref{libvirt.PoolRef(p.Name)}
	if p.given != nil {
		refs = append(refs, libvirt.FileRef((&storage.Pool{Definition: p.given}).Folder()))
	}
	return refs
}

// Needs implements module.Entry. A pool's folder may lie in that of another, which may have to be mounted first.
func (p *Wish) Needs() (refs []module.Ref) {
	if p.given != nil {
		for folder := path.Dir((&storage.Pool{Definition: p.given}).Folder()); len(folder) > 1; folder = path.Dir(folder) {
			refs = append(refs, libvirt.FileRef(folder))
		}
	}
	return refs
}

// Absent implements module.Entry.
func (p *Wish) Absent() bool { return p.removes() }

// ownerUUID returns the UUID that marks a pool as created by the fleet. A pool's XML has no metadata element for a mark.
func (p *Wish) ownerUUID(host string) string {
	digest := sha256.Sum256([]byte(module.OwnerMark(p.run.Owner(), host, "pool", p.Name)))
	// These bits make it a UUID of version 8, whose other bits are free.
	digest[6], digest[8] = digest[6]&0x0f|0x80, digest[8]&0x3f|0x80
	return hex.EncodeToString(digest[:16])
}

// link tells a fleet how the plan affects other objects.
func (p *planner) link() {
	if p.have.exists && p.run.Owner() != "" && hex.EncodeToString(p.have.handle.UUID[:]) == p.ownerUUID(p.have.host) {
		p.Owner = p.run.Owner()
	}
	if p.have.exists && p.removes() {
		p.Ends = append(p.Ends, libvirt.PoolRef(p.Name))
	} else if !p.have.exists && p.definition != nil {
		p.Makes = append(p.Makes, libvirt.PoolRef(p.Name))
	}
	if p.have.active && p.takesAway(p.have) {
		p.Ends = append(p.Ends, libvirt.ActivePoolRef(p.Name))
	} else if !p.have.active && p.goal == active {
		p.Makes = append(p.Makes, libvirt.ActivePoolRef(p.Name))
	}
}

// Foresee implements module.Foreseer.
func (p *Wish) Foresee(ctx context.Context, have snapshot) error {
	if !have.active && p.goal == active {
		storage.ComingPools(ctx)[p.Name] = &storage.Pool{StoragePool: golibvirt.StoragePool{Name: p.Name}, Definition: cmp.Or(p.definition, have.stored)}
	}
	return nil
}
