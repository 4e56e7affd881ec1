package network

import (
	"cmp"
	"context"
	"fmt"

	"github.com/beevik/etree"

	"github.com/brisk-virt/brisk.virt/pkg/libvirt"
	"github.com/brisk-virt/brisk.virt/pkg/libvirt/xmldef"
	"github.com/brisk-virt/brisk.virt/pkg/module"
)

// Power says whether a network should run.
type Power int

// The choices of Power.
const (
	AsItIs Power = iota
	Running
	Stopped
)

// The policies for a change that needs a restart.
const (
	IfUnused = "if_unused"
	Always   = "always"
	Never    = "never"
)

// goal is what a Wish's options ask for, once they are interpreted.
type goal struct {
	Name  string
	Power Power
	// Persistent asks for a stored definition, or for none. Nil leaves that alone.
	Persistent *bool
	Autostart  *bool
	// Definition is a whole <network>, and Entry one of EntryTags to add or replace.
	Definition, Entry *etree.Element
	InXML             Identity
	Purge             bool
	// Force stops or removes a network that is in use.
	Force   bool
	Restart string
	// MayBeMissing means that it is no error if the network does not exist and the task gives no definition.
	MayBeMissing bool
}

func (g goal) removes() bool { return g.Persistent != nil && !*g.Persistent }

// deletes tells whether the network ceases to exist. That includes stopping a transient network without storing it.
func (g goal) deletes(n *Network) bool {
	return g.removes() || g.Power == Stopped && g.Persistent == nil && n.Stored == nil
}

// Title names a network in messages.
func Title(name string) string { return fmt.Sprintf("network %q", name) }

func (r *Wish) String() string { return Title(r.goal.Name) }

// Locks names the network.
func (r *Wish) Locks() []string { return []string{libvirt.LockName("network", r.goal.Name)} }

// snapshot is a network, nil if there is none, and what bears on changing it.
type snapshot struct {
	*Network
	// live is how far the running network is from the wish.
	live liveGap
	// users is read only if the network may stop, start or go.
	users users
	// unplugged lists the guests that a running network has lost. They are only looked for if the restart policy is Always.
	unplugged []Interface
	// obstacles would make a start fail.
	obstacles []error
	// parked means that an earlier restart was not finished.
	parked   bool
	fallback *fallback
	// uuidOwner is the other network that has the UUID in the XML.
	uuidOwner string
	// host is only read for a fleet.
	host string
}

type liveGap struct {
	target
	patch        patch
	needsRestart bool
}

// Observe reads the network, and its users if they matter.
func (r *Wish) Observe(ctx context.Context) (have snapshot, err error) {
	if r.version == 0 && (r.goal.Definition != nil || r.goal.Entry != nil) {
		r.version, err = module.Remember(ctx, "version", func() (uint64, error) { return libvirt.Get(ctx, r.client, (*libvirt.RPC).ConnectGetLibVersion) })
		if err != nil {
			return have, err
		}
	}
	if have.host, err = r.client.Host(ctx, r.run); err != nil {
		return have, err
	}
	if have.Network, err = Lookup(ctx, r.client, r.goal.Name); err != nil {
		return have, err
	}
	if err := r.unmask(have.Network); err != nil {
		return have, err
	}
	if r.goal.Power != AsItIs {
		if err := r.readLeftovers(ctx, &have); err != nil {
			return have, err
		}
	}
	if have.uuidOwner, err = r.uuidOwner(ctx, have.Network); err != nil {
		return have, err
	}
	if have.Network != nil {
		r.handle, have.live = have.handle, r.measureLive(have.Network)
	}
	running := have.State() == "active"
	starts := r.goal.Power == Running && (!running || (have.live.needsRestart || have.live.patch.isSlow()) && r.goal.Restart != Never)
	if starts {
		if have.obstacles, err = r.findStartObstacles(ctx, have.Network); err != nil {
			return have, err
		}
	}
	if have.Network == nil {
		// Guests that were on an earlier network of this name may still be running.
		if starts && r.goal.Definition != nil {
			all, err := Interfaces(ctx, r.client)
			have.users.interfaces = plugged(all, r.goal.Name, bridgeToMake(r.next(nil)))
			return have, err
		}
		return have, nil
	}
	mends := running && !have.live.needsRestart && r.goal.Power == Running && r.goal.Restart == Always
	if starts || mends || r.goal.Power == Stopped && running || r.goal.removes() {
		have.users, err = findUsers(ctx, r.client, have.Network)
	}
	if err == nil && mends {
		have.unplugged, err = have.findUnplugged(ctx, r.client, have.users.interfaces)
	}
	if err == nil && (r.goal.deletes(have.Network) || r.droppedPortgroups(have.Network) != nil) {
		have.users.defined, err = definedUsers(ctx, r.client, have.Network)
	}
	return have, err
}

// readLeftovers finds what an interrupted restart has left.
func (r *Wish) readLeftovers(ctx context.Context, have *snapshot) error {
	lot, err := parkingFor(r.goal.Name).lookup(ctx, r.client)
	if have.parked = lot != nil; err == nil {
		have.fallback, err = r.findFallback(ctx)
	}
	return err
}

// unmask puts the network's secrets in the place of the masks in the task's XML.
func (r *Wish) unmask(n *Network) (err error) {
	var stored, live *etree.Element
	if n != nil && n.Stored != nil {
		stored = n.Stored.node.Source
	}
	if n != nil && n.Live != nil {
		live = n.Live.node.Source
	}
	r.seen = []*etree.Element{r.given, stored, live}
	if wish := cmp.Or(r.goal.Entry, r.given); wish != nil && r.xml != nil {
		if err := xmldef.CheckEncoding(wish, stored, live); err != nil {
			return err
		}
	}
	if r.goal.Entry != nil {
		_, err = xmldef.Unmask(r.goal.Entry, nil)
	} else if r.given != nil {
		if r.goal.Definition, err = xmldef.Unmask(r.given, stored); err != nil {
			r.goal.Definition, err = xmldef.Unmask(r.given, live)
		}
	}
	return err
}

// Scrub masks the secrets of the task's XML and of the network in an error.
func (r *Wish) Scrub(err error) error { return xmldef.Scrub(err, append(r.seen, r.goal.Entry)...) }

// definition is the task's, or the stored one for a task that only asks for a pending restart.
func (r *Wish) definition(n *Network) *etree.Element {
	if r.goal.Definition == nil && r.goal.Restart == Always && r.goal.Power == Running && n != nil && n.RestartPending() {
		return n.Stored.node.Source
	}
	return r.goal.Definition
}

func (r *Wish) measureLive(n *Network) (gap liveGap) {
	definition := r.definition(n)
	if n.Live == nil || definition == nil {
		return gap
	}
	gap.target = makeTarget(definition, r.version, []*Dump{n.Live, n.Stored}, r.unlessPurging(n.Live)...)
	if r.goal.Power == Running {
		gap.patch = planPatch(n.Live, gap.node)
		gap.needsRestart = !gap.patch.complete
	} else {
		gap.needsRestart = !xmldef.Equal(n.Live.node, gap.node)
	}
	return gap
}

func (r *Wish) unlessPurging(dumps ...*Dump) []*Dump {
	if r.goal.Purge {
		return nil
	}
	return dumps
}

// RestartPending says whether the stored definition holds a change that only a restart can apply.
func (n *Network) RestartPending() bool {
	return n.Live != nil && n.Stored != nil && !planPatch(n.Live, n.Stored.node).complete
}

// Report returns the network, and warns if libvirt stored something other than it was given.
func (r *Wish) Report(_ context.Context, outcome module.Outcome[snapshot]) (module.Data, error) {
	now := outcome.Now
	if now.Network == nil {
		return module.Data{"network": nil}, nil
	}
	if r.goal.Definition != nil && !outcome.Simulated && now.Network != outcome.Before.Network && now.Stored != nil {
		want := makeTarget(r.goal.Definition, r.version, []*Dump{now.Stored, now.Live}, r.unlessPurging(now.Stored)...)
		var paths []string
		for _, change := range xmldef.Changes(now.Stored.node, want.node) {
			paths = append(paths, change.Path[0])
		}
		if paths != nil {
			r.run.Warn(fmt.Sprintf("%s: libvirt did not store %s as given, so the task will report a change again; compare with command=get_xml", r, some(paths)))
		}
	}
	return module.Data{"network": now.Summary()}, nil
}
