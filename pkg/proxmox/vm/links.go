package vm

import (
	"context"
	"maps"

	"github.com/brisk-virt/brisk.virt/pkg/module"
	"github.com/brisk-virt/brisk.virt/pkg/proxmox"
)

// Refs implements module.Entry.
func (v *Wish) Refs() []module.Ref { return v.selector.Refs() }

// Needs implements module.Entry.
func (v *Wish) Needs() []module.Ref { return v.source.Refs() }

// Absent implements module.Entry.
func (v *Wish) Absent() bool { return v.state == "absent" && !v.sideJob() }

// link tells a fleet how the plan bears on other VMs.
func (p *planner) link() {
	switch found := p.have.guest; {
	case found != nil:
		if p.Is, p.Owner = []module.Ref{proxmox.IDRef(found.ID)}, found.Owner(); p.Absent() {
			p.Ends = p.Is
		}
	case p.creates():
		p.Makes = proxmox.Selector{ID: p.have.nextID, Name: p.name}.Refs()
		if source := p.have.source; source != nil && p.full {
			p.Reads = []module.Ref{proxmox.IDRef(source.ID)}
		} else if source != nil {
			p.Uses = []module.Ref{proxmox.IDRef(source.ID)}
		}
	}
}

// Foresee implements module.Foreseer.
func (v *Wish) Foresee(ctx context.Context, have snapshot) error {
	if !v.shapes() {
		return nil
	}
	future := proxmox.Guest{Place: proxmox.Place{ID: have.nextID, Node: v.home(have.source), Type: proxmox.QEMU}, State: proxmox.Stopped}
	config := map[string]string{}
	if have.guest != nil {
		future = *have.guest
		maps.Copy(config, future.Config)
	} else if have.origin != nil {
		maps.Copy(config, have.origin.Config)
	}
	maps.Copy(config, compare(v.wanted, config, passwordSame, true).set)
	if have.guest == nil {
		config["name"], config["vmgenid"] = v.name, module.Unknown
	}
	if future.Config, config["description"] = config, unmarked(config["description"]); v.template || v.state == "template" {
		future.State = proxmox.Template
	}
	proxmox.Expect(ctx, &future)
	return nil
}
