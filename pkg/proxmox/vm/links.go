package vm

import (
	"cmp"
	"context"
	"maps"
	"slices"

	"github.com/brisk-virt/brisk.virt/pkg/module"
	"github.com/brisk-virt/brisk.virt/pkg/proxmox"
	"github.com/brisk-virt/brisk.virt/pkg/proxmox/property"
)

// Refs implements module.Entry.
func (v *Wish) Refs() []module.Ref { return v.selector.Refs() }

// Needs implements module.Entry.
func (v *Wish) Needs() []module.Ref {
	return slices.Concat(v.source.Refs(), proxmox.PoolRefs(v.pool), v.files())
}

// files names the images that the VM imports, and the ISOs that it holds.
func (v *Wish) files() (refs []module.Ref) {
	for key, value := range v.given {
		if disk := drive(value); property.IsDrive(key) && (disk["import-from"] != "" || disk.IsCD()) {
			refs = append(refs, proxmox.FileRef(cmp.Or(disk["import-from"], disk["file"])))
		}
	}
	return refs
}

// Absent implements module.Entry.
func (v *Wish) Absent() bool { return v.state == "absent" && !v.sideJob() }

// link tells a fleet how the plan affects other objects.
func (p *planner) link() {
	switch found := p.have.guest; {
	case found != nil:
		if p.Is, p.Owner = []module.Ref{proxmox.IDRef(found.ID)}, found.Owner(); p.Absent() {
			p.Ends = p.Is
		}
	case p.creates():
		p.Makes = proxmox.Selector{ID: p.have.nextID, Name: p.name}.Refs()
		p.Reads, p.Uses = p.files(), proxmox.PoolRefs(p.pool)
		if source := p.have.source; source != nil && p.full {
			p.Reads = append(p.Reads, proxmox.IDRef(source.ID))
		} else if source != nil {
			p.Uses = append(p.Uses, proxmox.IDRef(source.ID))
		}
	}
}

// futureConfig is the configuration that the task leaves.
func (v *Wish) futureConfig(have snapshot) map[string]string {
	config := map[string]string{}
	if have.guest != nil {
		maps.Copy(config, have.guest.Config)
	} else if have.origin != nil {
		maps.Copy(config, have.origin.Config)
	}
	if v.shapes() && (have.guest == nil || v.mayConfigure(have.guest)) {
		maps.Copy(config, compare(v.wanted, config, passwordSame, true).set)
	}
	return config
}

// Foresee implements module.Foreseer.
func (v *Wish) Foresee(ctx context.Context, have snapshot) error {
	if !v.shapes() {
		return nil
	}
	future := proxmox.Guest{Place: proxmox.Place{ID: have.nextID, Node: v.home(have.source), Type: proxmox.QEMU}, State: proxmox.Stopped}
	config := v.futureConfig(have)
	if have.guest != nil {
		future = *have.guest
	} else {
		config["name"], config["vmgenid"] = v.name, module.Unknown
	}
	if future.Config, config["description"] = config, proxmox.Unmarked(config["description"]); v.template || v.state == "template" {
		future.State = proxmox.Template
	}
	proxmox.Expect(ctx, &future)
	return nil
}
