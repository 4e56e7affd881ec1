package guest

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/beevik/etree"
	golibvirt "github.com/digitalocean/go-libvirt"

	"github.com/brisk-virt/brisk.virt/pkg/libvirt"
	"github.com/brisk-virt/brisk.virt/pkg/libvirt/domainxml"
	"github.com/brisk-virt/brisk.virt/pkg/libvirt/storage"
	"github.com/brisk-virt/brisk.virt/pkg/libvirt/xmldef"
	"github.com/brisk-virt/brisk.virt/pkg/lifecycle"
	"github.com/brisk-virt/brisk.virt/pkg/module"
	"github.com/brisk-virt/brisk.virt/pkg/poll"
)

const (
	absent    lifecycle.State = "absent"
	shutdown  lifecycle.State = "shutdown"
	running   lifecycle.State = "running"
	paused    lifecycle.State = "paused"
	crashed   lifecycle.State = "crashed"
	suspended lifecycle.State = "suspended"
)

type snapshot struct {
	handle                golibvirt.Domain
	state                 lifecycle.State
	persistent, autostart bool
	// stored is read for a task that defines, starts or deletes the guest, and live if the guest is active as well.
	stored, live *etree.Element
	// hostModel is what a stored host-model processor stands for. It is read along with live.
	hostModel string
	// obeysBalloon and keepsSurplus are only read where the live XML leaves them in doubt.
	obeysBalloon, keepsSurplus bool
	// layout is read for a spec.
	layout
	// belongings are read for a task that deletes the guest.
	belongings
	usage *storage.Usage
	ages  map[storage.Source]age
	// unfinished lists the half-written volumes that a start would use.
	unfinished []storage.Source
	// host is only read for a fleet.
	host    string
	missing []error
}

func (s snapshot) uuid() string { return xmldef.UUID(fmt.Sprintf("%x", s.handle.UUID[:])) }

func (s snapshot) running() domainxml.Running {
	return domainxml.Running{Live: s.live, Stored: s.stored, HostModel: s.hostModel, ObeysBalloon: s.obeysBalloon, KeepsSurplus: s.keepsSurplus}
}

func (s snapshot) active() bool { return s.state != absent && s.state != shutdown }

// stateOf counts a guest that is shutting down as running, since it still holds its disks.
func stateOf(state golibvirt.DomainState) lifecycle.State {
	switch state {
	case golibvirt.DomainPaused:
		return paused
	case golibvirt.DomainShutoff:
		return shutdown
	case golibvirt.DomainCrashed:
		return crashed
	case golibvirt.DomainPmsuspended:
		return suspended
	default:
		return running
	}
}

func (g *Wish) readGuest(ctx context.Context) (have snapshot, err error) {
	if have, err = g.readState(ctx); err == nil && have.state != absent {
		err = g.client.Read(ctx, func(rpc *libvirt.RPC) error { return g.readDetails(rpc, &have, module.InPreview(ctx)) })
	}
	if err == nil && g.wish != nil {
		have.keepsSurplus, err = g.keepsSurplus(ctx, have)
	}
	if libvirt.IsNotFound(err) {
		return snapshot{state: absent}, nil
	}
	return have, err
}

func (g *Wish) Observe(ctx context.Context) (have snapshot, err error) {
	if err := g.resolveName(ctx); err != nil {
		return have, err
	}
	if have, err = g.readGuest(ctx); err != nil {
		return have, err
	}
	if g.Absent() {
		g.shareFates(ctx, &have)
	}
	g.seen = []*etree.Element{have.stored, have.live}
	if have.host, err = g.client.Host(ctx, g.run); err != nil {
		return have, err
	}
	if g.spec != nil && g.defines() {
		if err := g.readSpec(ctx, &have); err != nil {
			return have, err
		}
	}
	if g.wish != nil && g.xml != nil {
		g.keepSpaces(have.stored)
		if err := cmp.Or(xmldef.CheckEncoding(g.wish, have.stored, have.live), domainxml.CheckUnits(g.wish, have.stored)); err != nil {
			return have, err
		}
	}
	if have.missing, err = g.readMissing(ctx, have); err != nil {
		return have, err
	}
	if have.usage, err = g.survey(ctx, have); err != nil {
		return have, err
	}
	if have.usage != nil && g.wish != nil {
		have.ages = g.readAges(have)
	}
	if definition := cmp.Or(g.wish, have.stored); definition != nil && (g.starts(have) || g.mayRestart(have)) {
		have.unfinished, err = g.findUnfinished(ctx, images(definition))
	} else if g.tunes(have) {
		isOpen := func(source storage.Source) bool { return slices.Contains(images(have.live), source) }
		have.unfinished, err = g.findUnfinished(ctx, slices.DeleteFunc(images(definition), isOpen))
	}
	return have, err
}

// survey reads no more of the host's storage than the plan needs, which is usually nothing.
func (g *Wish) survey(ctx context.Context, have snapshot) (*storage.Usage, error) {
	switch undefines := g.Absent() && have.state != absent; {
	case have.usage != nil:
		return have.usage, nil
	case undefines && g.flagged("delete_volumes"), g.needsImages(have):
		return storage.Survey(ctx, g.client)
	case undefines && g.removes("nvram") && have.nvram() != "":
		return storage.SurveyGuests(ctx, g.client)
	}
	return nil, nil
}

func (g *Wish) starts(have snapshot) bool {
	return (g.goal() == running || g.goal() == paused && g.startsNew && have.state == absent) && !g.MustRun && (!have.active() || have.state == crashed)
}

// stops tells whether the guest's process ends, as that of a crashed guest does before a start.
func (g *Wish) stops(have snapshot) bool {
	return have.active() && (g.goal() == shutdown || g.starts(have))
}

// readState reads the power state. In a preview, a guest that is simply running or stopped is taken from the cached lists,
// which also say whether it is persistent and starts with the host.
func (g *Wish) readState(ctx context.Context) (snapshot, error) {
	if !module.InPreview(ctx) {
		return g.settledState(ctx)
	}
	all, err := g.client.Guests(ctx)
	listed, exists := all[g.Name]
	have := snapshot{handle: listed.Handle, state: shutdown}
	switch {
	case err != nil || !exists:
		return snapshot{state: absent}, err
	case listed.Active:
		have.state = running
	case listed.Handle.ID >= 0:
		have, err = g.settledState(ctx)
	}
	have.persistent, have.autostart = listed.Persistent, listed.Autostart
	return have, err
}

// settledState waits for a start or a stop that is under way, as after an interrupted run.
func (g *Wish) settledState(ctx context.Context) (have snapshot, err error) {
	err = poll.Until(ctx, 10*time.Minute, time.Second, func() (settled bool, err error) {
		err = g.client.Read(ctx, func(rpc *libvirt.RPC) (err error) {
			if have.handle, err = rpc.DomainLookupByName(g.Name); err != nil {
				return err
			}
			state, reason, err := rpc.DomainGetState(have.handle, 0)
			have.state = stateOf(golibvirt.DomainState(state))
			settled = have.state != paused || golibvirt.DomainPausedReason(reason) != golibvirt.DomainPausedStartingUp
			return err
		})
		return settled, err
	})
	if errors.Is(err, poll.ErrTimeout) {
		err = errors.New("it has been starting for 10 minutes; check the daemon's log")
	}
	return have, err
}

func (g *Wish) readDetails(rpc *libvirt.RPC, have *snapshot, listed bool) (err error) {
	undefines := g.Absent()
	if g.wish == nil && g.autostart == nil && !undefines && !g.starts(*have) && !g.stops(*have) {
		return nil
	}
	if !listed {
		if err := g.readSwitches(rpc, have); err != nil {
			return err
		}
	}
	deletes := undefines || g.stops(*have) && !have.persistent && g.wish == nil
	if g.wish == nil && !deletes && !g.starts(*have) {
		return nil
	}
	if err := readDefinitions(rpc, have, true); err != nil {
		return err
	} else if deletes {
		return readBelongings(rpc, have)
	}
	return g.readResolved(rpc, have)
}

func readDefinitions(rpc *libvirt.RPC, have *snapshot, withSecrets bool) (err error) {
	flags := map[bool]golibvirt.DomainXMLFlags{true: golibvirt.DomainXMLSecure}[withSecrets]
	if have.stored, err = readXML(rpc, have.handle, flags|golibvirt.DomainXMLInactive); err == nil && have.active() {
		have.live, err = readXML(rpc, have.handle, flags)
	}
	return err
}

// readResolved reads what the live XML does not tell of a running guest.
func (g *Wish) readResolved(rpc *libvirt.RPC, have *snapshot) (err error) {
	if have.live == nil {
		return nil
	}
	stored, _ := domainxml.Memory(have.stored)
	if actual, most := domainxml.Memory(have.live); actual == most && (g.live == liveAll || min(stored, have.running().BalloonTarget()) < most) {
		now, err := readBalloon(rpc, have.handle)
		if have.obeysBalloon = now.hasDriver; err != nil {
			return err
		}
	}
	if xmldef.Attr(have.stored, "cpu", "mode") == "host-model" {
		// A daemon that cannot tell the model leaves it unknown.
		if resolved, err := readXML(rpc, have.handle, golibvirt.DomainXMLInactive|golibvirt.DomainXMLUpdateCPU); err == nil {
			have.hostModel = xmldef.Text(resolved, "cpu/model")
		} else if !errors.As(err, new(golibvirt.Error)) {
			return err
		}
	}
	return nil
}

func (g *Wish) readSwitches(rpc *libvirt.RPC, have *snapshot) error {
	persistent, err := rpc.DomainIsPersistent(have.handle)
	if have.persistent = persistent != 0; err != nil || g.autostart == nil {
		return err
	}
	autostart, err := rpc.DomainGetAutostart(have.handle)
	have.autostart = autostart != 0
	return err
}

func readXML(rpc *libvirt.RPC, handle golibvirt.Domain, flags golibvirt.DomainXMLFlags) (*etree.Element, error) {
	text, err := rpc.DomainGetXMLDesc(handle, flags)
	if err != nil {
		return nil, err
	}
	return xmldef.ParseDump(text, "domain")
}
