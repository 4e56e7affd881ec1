package virt

import (
	"context"
	"errors"
	"fmt"
	"maps"

	"github.com/beevik/etree"
	golibvirt "github.com/digitalocean/go-libvirt"

	"github.com/brisk-virt/brisk.virt/pkg/libvirt"
	"github.com/brisk-virt/brisk.virt/pkg/libvirt/domainxml"
	"github.com/brisk-virt/brisk.virt/pkg/libvirt/xmldef"
	"github.com/brisk-virt/brisk.virt/pkg/module"
)

// planner builds one plan. Its steps share the handle, which a new guest gets from the first of them.
type planner struct {
	*guest
	module.Plan
	have   snapshot
	handle golibvirt.Domain
	// keptImages are those that disks stay on, against the XML.
	keptImages []string
}

func (g *guest) Plan(have snapshot) (module.Plan, error) {
	p := &planner{guest: g, have: have, handle: have.handle}
	p.Result, p.Predicted = module.Data{}, module.Data{}
	err := p.build()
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
	case p.command == "undefine":
		p.Result["command"] = 0
		return p.planUndefine()
	case p.wish != nil:
		if err := p.planDefinition(); err != nil {
			return err
		}
	case p.have.state == absent && p.goal() == shutdown:
		p.warn("it does not exist")
		return nil
	case p.have.state == absent:
		p.Missing = append(p.Missing, errors.New("it does not exist; give a state and xml to define it"))
		return nil
	}
	if err := p.planAutostart(); err != nil {
		return err
	}
	return p.planPower()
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
	if p.command == "define" {
		p.Result["change_reason"] = "autostart"
	}
	p.Add("set autostart", p.client.Step(func(rpc *libvirt.RPC) error { return rpc.DomainSetAutostart(p.handle, value) }),
		module.Changed(p.have.autostart, *p.autostart, "autostart"))
	return nil
}

func (p *planner) planDefinition() error {
	wish := p.wish.Copy()
	p.keepNewestImages(wish)
	stored, _ := takeRecord(p.have.stored)
	definition, changes, err := domainxml.Reconcile(stored, wish)
	if err != nil {
		return err
	}
	if len(changes) > 0 && stored != nil && xmldef.Format(stored) == p.equivalent {
		var parts []string
		for _, change := range changes {
			parts = append(parts, change.Path[1])
		}
		p.warn("libvirt ignores or rewrites %s in the XML, so check mode will report a change; "+
			"check the spelling, and write it as virsh dumpxml --inactive does", module.Abridge(parts))
		changes = nil
	}
	switch {
	case p.have.state == absent:
		p.Result["created"] = p.name
		changes = append(changes, module.Changed(absent, shutdown, "state"))
	case !p.have.persistent:
		changes = append(changes, module.Changed(false, true, "persistent"))
	case len(changes) > 0:
		p.Result["change_reason"] = "domain definition changed"
	}
	if len(changes) > 0 {
		p.Add("define", func(ctx context.Context) error { return p.define(ctx, definition) }, changes...)
		p.Destructive = p.Destructive || p.have.state != absent
	} else {
		definition = p.have.stored
	}
	// Report knows better, once the daemon has spelt the definition its own way.
	staysUp := p.have.active() && p.goal() != shutdown && (p.have.state != crashed || p.goal() != running)
	p.Predicted["restart_required"] = staysUp && len(domainxml.Pending(p.have.live, definition)) > 0
	return nil
}

// define has the daemon judge what the comparison could not: if it stores the same as before, nothing differed.
func (p *planner) define(ctx context.Context, definition *etree.Element) error {
	if err := p.store(ctx, withRecord(definition, toRecord(p.wish))); err != nil || !p.have.persistent {
		return err
	}
	stored, err := libvirt.Get(ctx, p.client, func(rpc *libvirt.RPC) (*etree.Element, error) {
		return readXML(rpc, p.handle, golibvirt.DomainXMLInactive|golibvirt.DomainXMLSecure)
	})
	if err != nil {
		return module.Partial(err)
	}
	now, record := takeRecord(stored)
	previous, previousRecord := takeRecord(p.have.stored)
	if xmldef.Format(now) != xmldef.Format(previous) {
		return nil
	}
	// The record alone is no reason to report a change, so it must not stay either.
	if p.equivalent = xmldef.Format(now); !maps.Equal(record, previousRecord) {
		if err := p.store(ctx, withRecord(definition, previousRecord)); err != nil {
			return module.Partial(err)
		}
	}
	return module.Conflict(errors.New("the definition stayed the same"))
}

func (p *planner) store(ctx context.Context, definition *etree.Element) error {
	return p.client.Job(ctx, func(rpc *libvirt.RPC) (err error) {
		p.handle, err = rpc.DomainDefineXML(xmldef.Format(definition))
		return err
	})
}
