package guest

import (
	"context"
	"errors"
	"maps"
	"slices"

	"github.com/beevik/etree"
	golibvirt "github.com/digitalocean/go-libvirt"

	"github.com/brisk-virt/brisk.virt/pkg/libvirt"
	"github.com/brisk-virt/brisk.virt/pkg/libvirt/domainxml"
	"github.com/brisk-virt/brisk.virt/pkg/libvirt/xmldef"
	"github.com/brisk-virt/brisk.virt/pkg/module"
)

func (p *planner) planDefinition() error {
	wish := p.wish.Copy()
	p.keepNewestImages(wish)
	definition, changes, err := domainxml.Reconcile(xmldef.Unmarked(p.have.stored), wish)
	if err != nil {
		return err
	}
	if p.have.active() {
		// The stored and the running guest must get the same address for a new interface.
		domainxml.GiveMACs(definition.FindElements("devices/interface"), p.have.stored, p.have.live)
		p.have.running().CarrySlots(definition)
	}
	rewrites := domainxml.RewritesIn(p.have.stored)
	maps.Copy(rewrites, p.rewrites)
	changes, rewritten := rewrites.Sort(changes)
	p.warnOfDropped(rewritten)
	switch {
	case p.have.state == absent:
		p.Result["created"] = p.Name
		changes = append(changes, module.Changed(absent, shutdown, "state"))
	case !p.have.persistent:
		changes = append(changes, module.Changed(false, true, "persistent"))
	case len(changes) > 0:
		p.Result["change_reason"] = "domain definition changed"
	}
	if len(changes) > 0 {
		p.Add("define", func(ctx context.Context) error { return p.define(ctx, definition, wish) }, changes...)
		p.Destructive = p.Destructive || p.have.state != absent
	} else {
		definition, rewritten = p.have.stored, nil
	}
	p.definition, p.rewritten, p.Predicted["restart_required"] = definition, partsOf(rewritten), false
	return nil
}

// partsOf returns the places in the XML that the changes affect.
func partsOf(changes []module.Change) (parts []string) {
	for _, change := range changes {
		parts = append(parts, change.Path[len(change.Path)-1])
	}
	return parts
}

// warnOfDropped warns of parts of the XML that libvirt discards, since they may be typos.
func (p *planner) warnOfDropped(rewritten []module.Change) {
	if dropped := slices.DeleteFunc(slices.Clone(rewritten), func(change module.Change) bool { return change.Before != nil }); len(dropped) > 0 {
		p.run.Warn(p.String() + ": libvirt does not keep " + module.Abridge(partsOf(dropped)) +
			" of the XML; check the spelling, or leave out what this version of libvirt does not know or need")
	}
}

// define stores the definition, and records how libvirt rewrote it for later runs. If the daemon stores the same as before,
// the task has changed nothing.
func (p *planner) define(ctx context.Context, definition, wish *etree.Element) error {
	if p.have.active() && p.have.persistent {
		// The guest may have stopped since, and the note only serves restart_required.
		err := p.client.Job(ctx, func(rpc *libvirt.RPC) error { return p.have.running().NoteStart(rpc, p.handle) })
		if err != nil && !errors.As(err, new(golibvirt.Error)) {
			return err
		}
	}
	if definition = definition.Copy(); p.have.state == absent {
		xmldef.Claim(definition, p.run.Owner(), p.have.host)
	} else {
		xmldef.OwnerMark.Put(definition, xmldef.OwnerMark.Text(p.have.stored))
	}
	if err := p.store(ctx, withRecord(definition, p.toRecord())); err != nil {
		return err
	}
	stored, err := libvirt.Get(ctx, p.client, func(rpc *libvirt.RPC) (*etree.Element, error) {
		return readXML(rpc, p.handle, golibvirt.DomainXMLInactive|golibvirt.DomainXMLSecure)
	})
	if err != nil {
		return module.Partial(err)
	}
	same := p.have.persistent && domainxml.SameDump(stored, p.have.stored)
	// If only the record of the disks differs, the task reports no change. So the earlier record is put back.
	if previous := recordedImages(p.have.stored); same && !maps.Equal(recordedImages(stored), previous) {
		err = p.store(ctx, withRecord(definition, previous))
	}
	if err == nil {
		err = p.recordRewrites(ctx, stored, wish)
	}
	if err != nil || !same {
		return module.Partial(err)
	}
	return module.Replan("the definition stayed the same")
}

func (p *planner) recordRewrites(ctx context.Context, stored, wish *etree.Element) error {
	_, remaining, err := domainxml.Reconcile(xmldef.Unmarked(stored), wish)
	p.warnOfDropped(remaining)
	if p.rewrites = domainxml.Learn(remaining); err != nil || p.rewrites.String() == "" {
		return err
	}
	return p.client.Job(ctx, func(rpc *libvirt.RPC) error {
		return domainxml.SetMark(domainxml.RewritesMark, rpc, p.handle, p.rewrites.String(), golibvirt.DomainAffectConfig)
	})
}

func (p *planner) store(ctx context.Context, definition *etree.Element) error {
	return p.client.Job(ctx, func(rpc *libvirt.RPC) (err error) {
		p.handle, err = rpc.DomainDefineXML(xmldef.Format(definition))
		return err
	})
}
