package network

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/beevik/etree"
	golibvirt "github.com/digitalocean/go-libvirt"

	"github.com/brisk-virt/brisk.virt/pkg/libvirt/xmldef"
	"github.com/brisk-virt/brisk.virt/pkg/module"
)

// diffKey holds the changes to both definitions, so that one made to both shows once.
const diffKey = "xml"

// ErrNotFound is for a task that needs a network and cannot define it.
var ErrNotFound = errors.New("not found; check the name, or define it with xml or spec")

type planner struct {
	*Wish
	have snapshot
	plan module.Plan
	// redefines means that a step replaces the stored definition.
	redefines bool
	// bringsUp means that a step starts or restarts the network.
	bringsUp bool
}

// Plan stores the definition first, so that libvirt has accepted all of it before anything running is touched.
func (r *Wish) Plan(have snapshot) (module.Plan, error) {
	p := &planner{Wish: r, have: have, plan: module.Plan{Result: module.Data{"restart_required": false}}}
	p.plan.Destructive = r.goal.removes() || r.goal.Power == Stopped && r.goal.Definition == nil
	var err error
	switch {
	case r.goal.removes():
		p.planRemoval()
	case have.Network == nil && r.goal.Definition == nil:
		if r.goal.MayBeMissing && r.goal.Autostart == nil {
			p.warn("it does not exist, so there is nothing to stop")
		} else {
			p.plan.Missing = []error{ErrNotFound}
		}
	default:
		err = p.planPresence()
	}
	if err == nil {
		err = p.checkIdentity()
	}
	if have.fallback != nil && !p.bringsUp {
		p.plan.Add("forget the previous definition", p.dropFallback)
	}
	p.link()
	return p.plan, err
}

func (p *planner) warn(format string, args ...any) {
	p.plan.Warnings = append(p.plan.Warnings, fmt.Sprintf(format, args...))
}

func (p *planner) running() bool { return p.have.State() == "active" }

func (p *planner) planRemoval() {
	if p.goal.Power == Stopped && p.have.parked {
		p.plan.Add("unpark", func(ctx context.Context) error { return parkingFor(p.goal.Name).remove(ctx, p.client) })
	}
	if p.have.Network == nil {
		return
	}
	p.requireUnused()
	after := "active"
	if p.goal.Power == Stopped || !p.running() {
		after = "absent"
	}
	if p.goal.Power == Stopped && p.running() {
		p.planStop(p.have.Stored != nil)
	}
	if p.have.Stored == nil {
		return
	}
	change := module.Changed(true, false, "persistent")
	if after == "absent" {
		change = module.Changed("inactive", after, "state")
	}
	p.plan.Destroy("undefine", p.undefine, append(xmldef.Changes(p.have.Stored.node, nil, diffKey), change)...)
}

// requireUnused blocks the plan if the network certainly has users. Leases only cause a warning, since a lease outlasts its
// guest.
func (p *planner) requireUnused() {
	p.plan.InUse(module.Use{
		Users:  p.have.users.certain(p.have.Network, p.goal.deletes(p.have.Network)),
		Remedy: "remove them or move them to another network first", Forcible: true, Forced: p.goal.Force,
	})
	if leases := p.have.users.leaseholders; len(leases) > 0 && p.goal.Power == Stopped {
		p.warn("stopping it may cut off %s", some(leases))
	}
}

func (p *planner) planStop(survives bool) {
	changes := []module.Change{module.Changed("active", "inactive", "state")}
	if !survives {
		changes = append(xmldef.Changes(p.have.Live.node, nil, diffKey), module.Changed("active", "absent", "state"))
	} else if lost := p.liveOnly(); len(lost) > 0 {
		changes = append(changes, module.Changed(lost, nil, "live_only"))
	}
	p.plan.Destroy("stop", p.stop, changes...)
}

// liveOnly describes the reservations and DNS records that are not stored, and so go when the network stops.
func (p *planner) liveOnly() []string {
	if p.have.Stored == nil || p.goal.Definition != nil && !p.goal.Purge {
		return nil
	}
	stored := makeTarget(cmp.Or(p.goal.Definition, p.have.Stored.node.Source), p.version, []*Dump{p.have.Stored, p.have.Live}, p.have.Live)
	return slices.Concat(stored.kept, stored.replaced, stored.homeless)
}

func (p *planner) mayRestart() bool {
	return p.running() && p.goal.Power == Running && (p.goal.Restart == Always || p.goal.Restart == IfUnused && !p.have.users.any())
}

// restartIsQuicker tells whether to restart in place of making many slow updates. It is false if a port could not be
// reconnected afterwards, or if the start may fail.
func (p *planner) restartIsQuicker() bool {
	users := p.have.users
	return p.have.live.patch.isSlow() && len(users.others)+len(users.leaseholders)+len(p.have.obstacles) == 0 &&
		(!users.portsUnread || p.goal.Restart == Always)
}

func (p *planner) planPresence() error {
	restarts := p.mayRestart() && (p.have.live.needsRestart || p.restartIsQuicker())
	if err := p.planDefinition(restarts || p.running() && p.goal.Power == Stopped); err != nil {
		return err
	}
	if err := p.planEntry(); err != nil {
		return err
	}
	switch {
	case p.goal.Power == Stopped:
		if p.running() {
			p.requireUnused()
			p.planStop(p.redefines || p.have.Stored != nil)
		}
	case p.goal.Power == Running && !p.running():
		p.planStart("start", module.Changed("inactive", "active", "state"))
	case restarts:
		p.plan.Destructive = true
		p.planStart("restart", xmldef.Changes(p.have.Live.node, p.have.live.node, diffKey)...)
	case p.running():
		p.planLive()
	}
	if had := p.have.Network != nil && p.have.Autostart; p.goal.Autostart != nil && *p.goal.Autostart != had {
		p.plan.Add("autostart", p.setAutostart, module.Changed(had, !had, "autostart"))
	}
	return nil
}

func (p *planner) planDefinition(stops bool) error {
	if p.have.Network == nil {
		p.planCreation()
		return nil
	}
	definition, stored := p.definition(p.have.Network), p.have.Stored
	var changes []module.Change
	if stored == nil {
		if p.goal.Persistent == nil && (p.goal.Autostart == nil || !*p.goal.Autostart) {
			return nil
		}
		stored, changes = p.have.Live, []module.Change{module.Changed(false, true, "persistent")}
	}
	next := stored.node
	if definition != nil {
		keepFrom := []*Dump{stored}
		if stops { // entries that only the running network has would be lost
			keepFrom = append(keepFrom, p.have.Live)
		}
		want := makeTarget(definition, p.version, []*Dump{stored, p.have.Live}, p.unlessPurging(keepFrom...)...)
		if err := p.explainUnlisted(want); err != nil {
			return err
		}
		for _, name := range p.droppedPortgroups(p.have.Network) {
			p.plan.InUse(module.Use{
				What: fmt.Sprintf("the portgroup %q, which the task does not list,", name), Users: p.have.users.ofPortgroup(name),
				Remedy: "list it, or move them first", Forcible: true, Forced: p.goal.Force,
			})
		}
		edits := xmldef.Changes(stored.node, want.node, diffKey)
		next, changes = want.node, append(changes, edits...)
		p.plan.Destructive = p.plan.Destructive || len(edits) > 0 || p.goal.Purge && len(p.have.live.patch.updates) > 0
	}
	if len(changes) > 0 {
		p.planDefine(next, changes)
	}
	return nil
}

func (p *planner) planCreation() {
	definition := p.goal.Definition
	if p.have.uuidOwner != "" {
		definition = withoutUUID(definition)
		p.warn("it gets a UUID of its own, since the one in the XML belongs to %s; remove <uuid> from the XML", Title(p.have.uuidOwner))
	}
	want := makeTarget(definition, p.version, nil)
	p.plan.Warnings = append(p.plan.Warnings, want.warnings...)
	p.plan.Result["created"] = p.goal.Name
	p.planDefine(want.node, append(xmldef.Changes(nil, want.node, diffKey), module.Changed("absent", "inactive", "state")))
}

func withoutUUID(definition *etree.Element) *etree.Element {
	definition = definition.Copy()
	definition.RemoveChild(definition.SelectElement("uuid"))
	return definition
}

func (p *planner) planDefine(definition *node, changes []module.Change) {
	p.redefines = true
	marked := definition.Source.Copy()
	if p.have.Network == nil {
		xmldef.Claim(marked, p.run.Owner(), p.have.host)
	} else {
		xmldef.OwnerMark.Put(marked, cmp.Or(p.have.Stored, p.have.Live).mark)
	}
	define, text := p.define, xmldef.Format(marked)
	if bridge := bridgeOf(definition); ownsBridge(definition) && (bridge == "" || strings.Contains(bridge, "%d")) {
		define = p.defineInTurn
	}
	store := func(ctx context.Context) error { return define(ctx, text) }
	if p.goal.Power == Running && p.have.State() == "inactive" && p.have.fallback == nil {
		p.plan.Add("define", func(ctx context.Context) error { return p.defineWithFallback(ctx, store) }, changes...)
	} else {
		p.plan.Add("define", store, changes...)
	}
}

func (p *planner) explainUnlisted(stored target) error {
	if stored.homeless != nil {
		return fmt.Errorf("the new definition has no place for %s, which the task does not list; set purge=true to remove them", some(stored.homeless))
	}
	p.plan.Warnings = append(p.plan.Warnings, stored.warnings...)
	if kept := append(stored.kept, p.have.live.kept...); len(kept) > 0 {
		p.warn("keeping what the task does not list: %s; list them, or set purge=true to remove them", some(kept))
	}
	if stored.replaced != nil {
		p.warn("entries of the task take the address or name, and so the place, of %s", some(stored.replaced))
	}
	return nil
}

// planEntry updates the stored definition too, rather than replacing it, so that tasks on
// other hosts can add their entries at the same time.
func (p *planner) planEntry() error {
	if p.goal.Entry == nil {
		return nil
	}
	for _, side := range []struct {
		dump   *Dump
		action string
		flags  golibvirt.NetworkUpdateFlags
	}{
		{p.have.Stored, "store", golibvirt.NetworkUpdateAffectConfig},
		{p.have.Live, "update", golibvirt.NetworkUpdateAffectLive},
	} {
		if side.flags == golibvirt.NetworkUpdateAffectConfig && p.redefines {
			side.dump = p.have.Live
		}
		if side.dump == nil {
			continue
		}
		planned, warnings, err := planEntry(side.dump, p.goal.Entry, p.version)
		if err != nil {
			return err
		}
		p.plan.Warnings = append(p.plan.Warnings, warnings...)
		p.planPatch(side.action, planned, side.flags)
	}
	return nil
}

func (p *planner) planPatch(action string, planned patch, side golibvirt.NetworkUpdateFlags) {
	if len(planned.updates) == 0 {
		return
	}
	stored := len(p.plan.Steps) > 0
	p.plan.Add(action, func(ctx context.Context) error {
		err := planned.apply(ctx, p.client, p.handle, side)
		if stored && turnedDown(err) {
			return p.restored(err, "the previous definition was restored", p.restoreStored(ctx))
		}
		return err
	}, planned.changes...)
}

// planLive does for a running network whatever needs no restart.
func (p *planner) planLive() {
	p.planPatch("update", p.have.live.patch, golibvirt.NetworkUpdateAffectLive)
	var changes []module.Change
	for _, i := range p.have.unplugged {
		changes = append(changes, module.Changed("unplugged", "plugged", "guests", i.String()))
	}
	if len(changes) > 0 {
		p.plan.Add("park", func(ctx context.Context) error { return p.park(ctx, p.have) })
	}
	if p.have.parked || len(changes) > 0 {
		p.plan.Add("reconnect", func(ctx context.Context) error { return p.reconnect(ctx, true) }, changes...)
	}
	switch {
	case p.have.live.node == nil:
		p.plan.Result["restart_required"] = p.have.RestartPending()
		return
	case !p.have.live.needsRestart:
		return
	case p.have.users.any():
		p.warn("the change is stored, but needs a restart, and the network is in use by %s; set restart=always to restart it and reconnect the guests", p.have.users)
	case p.goal.Power == Running:
		p.warn("the change is stored, but needs a restart, which restart=never forbids")
	default:
		p.warn("the change is stored, but the running network does not have it; use state=present to apply it")
	}
	p.plan.Result["restart_required"] = true
}

// planStart starts or restarts the network. Guests whose bridge goes, or went when it was
// stopped, are reconnected.
func (p *planner) planStart(action string, changes ...module.Change) {
	p.bringsUp = true
	p.plan.Blocked = append(p.plan.Blocked, p.have.obstacles...)
	guests, former := len(p.have.users.interfaces) > 0, p.next(nil)
	if p.have.Network != nil {
		former = p.have.Current().node
	}
	parks := guests && ownsBridge(former)
	if parks {
		p.plan.Add("park", func(ctx context.Context) error { return p.park(ctx, p.have) })
	}
	p.plan.Add(action, func(ctx context.Context) error {
		// A signal must not leave the network stopped.
		return p.bringUp(context.WithoutCancel(ctx), parks || p.have.parked)
	}, changes...)
	if guests || p.have.parked {
		p.plan.Add("reconnect", func(ctx context.Context) error { return p.reconnect(ctx, parks || p.have.parked) })
	}
	if others := slices.Concat(p.have.users.others, p.have.users.leaseholders); len(others) > 0 {
		p.warn("the restart cuts off %s, which libvirt cannot reconnect", some(others))
	}
}
