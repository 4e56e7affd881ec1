package guest

import (
	"errors"
	"fmt"
	"slices"

	"github.com/beevik/etree"
	golibvirt "github.com/digitalocean/go-libvirt"

	"github.com/brisk-virt/brisk.virt/pkg/libvirt"
	"github.com/brisk-virt/brisk.virt/pkg/lifecycle"
	"github.com/brisk-virt/brisk.virt/pkg/module"
)

// planner builds one plan. Its steps share the handle, which a new guest gets from the first of them.
type planner struct {
	*Wish
	module.Plan
	have   snapshot
	handle golibvirt.Domain
	// keptImages lists the images that disks stay on although the XML names others.
	keptImages []string
	// definition is the one that will be stored, and rewritten names the parts of it that libvirt is known to spell otherwise.
	definition *etree.Element
	rewritten  []string
	// state is the one that a removal finds the guest in.
	state lifecycle.State
}

func (g *Wish) Plan(have snapshot) (module.Plan, error) {
	p := &planner{Wish: g, have: have, handle: have.handle, state: have.state}
	p.Result, p.Predicted = module.Data{}, module.Data{}
	p.OnlyReads, p.Missing = g.Question && g.autostart == nil, slices.Clone(have.missing)
	err := p.build()
	p.link()
	return p.Plan, err
}

func (p *planner) warn(format string, args ...any) {
	p.Warnings = append(p.Warnings, fmt.Sprintf(format, args...))
}

func (p *planner) build() error {
	p.Destructive = p.ends() && (p.wish == nil || p.have.active())
	switch {
	case p.uuid != "" && p.have.state != absent && p.uuid != p.have.uuid():
		return fmt.Errorf("it has the UUID %s, and the XML gives %s, so another guest may be meant; check the name, or leave <uuid> out",
			p.have.uuid(), p.uuid)
	case p.Absent():
		return p.planRemoval()
	case p.wish != nil:
		if err := p.planLayout(); err != nil {
			return err
		}
		if err := p.planDefinition(); err != nil {
			return err
		}
	case p.have.state == absent && p.goal() == shutdown:
		p.warn("it does not exist")
		return nil
	case p.have.state == absent:
		p.Missing = append(p.Missing, errors.New("it does not exist; give a state and a spec or xml to define it"))
		return nil
	}
	if err := p.planAutostart(); err != nil {
		return err
	}
	return p.planRunning()
}

func (p *planner) planAutostart() error {
	if p.autostart == nil || *p.autostart == p.have.autostart {
		return nil
	}
	if !p.have.persistent && p.wish == nil {
		return errors.New("a transient guest cannot start with the host; give a state and xml to define it")
	}
	var value int32
	if *p.autostart {
		value = 1
	}

	p.Add("set autostart", p.client.Step(func(rpc *libvirt.RPC) error { return rpc.DomainSetAutostart(p.handle, value) }),
		module.Changed(p.have.autostart, *p.autostart, "autostart"))
	return nil
}
