package virt

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/beevik/etree"
	golibvirt "github.com/digitalocean/go-libvirt"

	"github.com/brisk-virt/brisk.virt/pkg/libvirt"
	"github.com/brisk-virt/brisk.virt/pkg/libvirt/domainxml"
	"github.com/brisk-virt/brisk.virt/pkg/libvirt/storage"
	"github.com/brisk-virt/brisk.virt/pkg/libvirt/xmldef"
	"github.com/brisk-virt/brisk.virt/pkg/lifecycle"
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
	// belongings are read for a task that deletes the guest.
	belongings
	usage *storage.Usage
	ages  map[storage.Source]age
	// unfinished lists the half-written volumes that a start would use.
	unfinished []storage.Source
}

func (s snapshot) uuid() string { return xmldef.UUID(fmt.Sprintf("%x", s.handle.UUID[:])) }

func (s snapshot) running() domainxml.Running {
	return domainxml.Running{Live: s.live, Stored: s.stored, HostModel: s.hostModel}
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

func (g *guest) Observe(ctx context.Context) (have snapshot, err error) {
	if have, err = g.settledState(ctx); err == nil {
		err = g.client.Read(ctx, func(rpc *libvirt.RPC) error { return g.readDetails(rpc, &have) })
	}
	if libvirt.IsNotFound(err) {
		have = snapshot{state: absent}
	} else if err != nil {
		return have, err
	}
	g.seen = []*etree.Element{have.stored, have.live}
	if have.usage, err = g.survey(ctx, have); err != nil {
		return have, err
	}
	if have.usage != nil && g.wish != nil {
		have.ages = g.readAges(have)
	}
	if definition := cmp.Or(g.wish, have.stored); definition != nil && g.starts(have) {
		have.unfinished, err = g.findUnfinished(ctx, images(definition))
		return have, err
	}
	return have, nil
}

// survey reads no more of the host's storage than the plan needs, which is usually nothing.
func (g *guest) survey(ctx context.Context, have snapshot) (*storage.Usage, error) {
	switch undefines := g.command == "undefine" && have.persistent; {
	case undefines && g.flagged("delete_volumes"), g.needsImages(have):
		return storage.Survey(ctx, g.client)
	case undefines && g.removes("nvram") && have.nvram() != "":
		return storage.SurveyGuests(ctx, g.client)
	}
	return nil, nil
}

func (g *guest) starts(have snapshot) bool {
	return g.goal() == running && g.command != "unpause" && (!have.active() || have.state == crashed)
}

// stops tells whether the guest's process ends, as that of a crashed guest does before a start.
func (g *guest) stops(have snapshot) bool {
	return have.active() && (g.goal() == shutdown || g.starts(have))
}

// settledState waits for a start or a stop that is under way, as after an interrupted run.
func (g *guest) settledState(ctx context.Context) (have snapshot, err error) {
	err = poll.Until(ctx, 10*time.Minute, time.Second, func() (settled bool, err error) {
		err = g.client.Read(ctx, func(rpc *libvirt.RPC) (err error) {
			if have.handle, err = rpc.DomainLookupByName(g.name); err != nil {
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

func (g *guest) readDetails(rpc *libvirt.RPC, have *snapshot) error {
	undefines := g.command == "undefine"
	if g.wish == nil && g.autostart == nil && !undefines && !g.starts(*have) && !g.stops(*have) {
		return nil
	}
	persistent, err := rpc.DomainIsPersistent(have.handle)
	if have.persistent = persistent != 0; err != nil {
		return err
	}
	if g.autostart != nil {
		autostart, err := rpc.DomainGetAutostart(have.handle)
		if have.autostart = autostart != 0; err != nil {
			return err
		}
	}
	deletes := undefines || g.stops(*have) && !have.persistent && g.wish == nil
	if g.wish == nil && !deletes && !g.starts(*have) {
		return nil
	}
	if have.stored, err = readXML(rpc, have.handle, golibvirt.DomainXMLInactive|golibvirt.DomainXMLSecure); err != nil {
		return err
	}
	if have.active() {
		if have.live, err = readXML(rpc, have.handle, golibvirt.DomainXMLSecure); err != nil {
			return err
		}
	}
	if deletes {
		return readBelongings(rpc, have)
	}
	if have.live != nil && storage.Attr(have.stored, "cpu", "mode") == "host-model" {
		// A daemon that cannot tell the model leaves it unknown.
		if resolved, err := readXML(rpc, have.handle, golibvirt.DomainXMLInactive|golibvirt.DomainXMLUpdateCPU); err == nil {
			have.hostModel = storage.Text(resolved, "cpu/model")
		} else if !errors.As(err, new(golibvirt.Error)) {
			return err
		}
	}
	return nil
}

func readXML(rpc *libvirt.RPC, handle golibvirt.Domain, flags golibvirt.DomainXMLFlags) (*etree.Element, error) {
	text, err := rpc.DomainGetXMLDesc(handle, flags)
	if err != nil {
		return nil, err
	}
	return xmldef.ParseDump(text, "domain")
}
