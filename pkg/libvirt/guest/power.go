package guest

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	golibvirt "github.com/digitalocean/go-libvirt"

	"github.com/brisk-virt/brisk.virt/pkg/libvirt"
	"github.com/brisk-virt/brisk.virt/pkg/libvirt/storage"
	"github.com/brisk-virt/brisk.virt/pkg/lifecycle"
	"github.com/brisk-virt/brisk.virt/pkg/module"
	"github.com/brisk-virt/brisk.virt/pkg/poll"
)

// goal is the power state that the task asks for, or "".
func (g *Wish) goal() lifecycle.State {
	switch {
	case g.State == Present, g.Absent() && g.KeepsRunning:
		return ""
	case g.State == Destroyed, g.Absent():
		return shutdown
	}
	return lifecycle.State(g.State)
}

func (g *Wish) machine() lifecycle.Machine {
	machine := lifecycle.Machine{
		{From: shutdown, Action: "start", To: running},
		{From: running, Action: "pause", To: paused},
		{From: paused, Action: "unpause", To: running},
		{From: suspended, Action: "wake", To: running},
		{From: crashed, Action: "destroy", To: shutdown},
	}
	if cutsPower := g.State == Destroyed || g.Absent() && g.force; !cutsPower {
		return append(machine, lifecycle.Transition{From: running, Action: "shutdown", To: shutdown})
	}
	for _, from := range []lifecycle.State{running, paused, suspended} {
		machine = append(machine, lifecycle.Transition{From: from, Action: "destroy", To: shutdown})
	}
	return machine
}

func (p *planner) planPower() error {
	from, goal := p.have.state, p.goal()
	if from == absent {
		from = shutdown // a new guest is stopped once it is defined
	}
	p.Predicted["status"] = from
	if goal == "" {
		return nil
	}

	if (from == shutdown || from == crashed) && (goal == paused || p.MustRun) && !p.starts(p.have) {
		if p.MustRun {
			p.Missing = append(p.Missing, errors.New("it is not running; start it first"))
		} else {
			p.Warnings = append(p.Warnings, "it is not running, and is not started just to be paused")
		}
		return nil
	}
	if p.starts(p.have) {
		p.guardUnfinished()
	}
	route, err := p.machine().Route(from, goal)
	for _, leg := range route {
		var losses []module.Change
		if leg.To == shutdown && !p.have.persistent && p.wish == nil {
			if losses, err = p.transientLosses(); err != nil {
				return err
			}
			leg.To = absent
		}
		p.Add(leg.Action, p.action(leg.Action), append(losses, module.Changed(leg.From, leg.To, "state"))...)
		p.Predicted["status"], p.state = leg.To, leg.To
	}
	return err
}

func (p *planner) guardUnfinished() {
	for _, source := range p.have.unfinished {
		if slices.Contains(p.Makes, libvirt.FileRef(source.Path)) || slices.Contains(p.Makes, libvirt.VolumeRef(source.Pool, source.Volume)) {
			continue // this plan makes it again
		}
		p.Blocked = append(p.Blocked, fmt.Errorf("the volume %s is unfinished, since the task that filled it was interrupted; "+
			"run that task again, or delete the volume %[1]s%s if you know the content to be whole", source, storage.MarkerSuffix))
	}
}

// transientLosses lists what the daemon deletes when a guest without a stored definition stops.
func (p *planner) transientLosses() ([]module.Change, error) {
	losses := append(p.have.definitionLoss(), p.have.recordLosses()...)
	switch {
	case p.goal() != shutdown:
		return nil, errors.New("it has crashed, and is transient, so stopping it for a new start would delete it; give a state and xml to define it")
	case !p.have.tpmGoesWithGuest():
		return losses, nil
	case !p.flagged("tpm"):
		p.Blocked = append(p.Blocked, errors.New("it is transient, so libvirt deletes its TPM's state when it stops; "+
			"give a state and xml to define it, or add the flag tpm"))
	}
	return append(losses, p.have.tpmLoss()), nil
}

func (p *planner) action(name string) func(context.Context) error {
	if name == "shutdown" {
		return p.shutDown
	}
	call := map[string]func(*libvirt.RPC, golibvirt.Domain) error{
		"start": p.start, "pause": (*libvirt.RPC).DomainSuspend, "unpause": (*libvirt.RPC).DomainResume,
		"destroy": (*libvirt.RPC).DomainDestroy, "wake": func(rpc *libvirt.RPC, handle golibvirt.Domain) error { return rpc.DomainPmWakeup(handle, 0) },
	}[name]
	return func(ctx context.Context) error {
		if name == "start" && p.waitForIP {
			if err := p.noteOldLeases(ctx, p.handle); err != nil {
				return module.Refused(err)
			}
		}
		err := p.write(ctx, func(rpc *libvirt.RPC) error { return call(rpc, p.handle) })
		if err != nil && name == "start" && len(p.keptImages) > 0 {
			return fmt.Errorf("%w (it was kept on %s, against the XML; if that data is given up, add the flag repoint_disks)", err, module.Abridge(p.keptImages))
		}
		return err
	}
}

// write makes a call. If the daemon refuses because the guest has changed state meanwhile, it returns a conflict.
func (p *planner) write(ctx context.Context, call func(*libvirt.RPC) error) error {
	err := p.client.Job(ctx, call)
	if libvirt.HasCode(err, golibvirt.ErrOperationInvalid, golibvirt.ErrNoDomain) && p.have.state != absent {
		if now, readErr := p.settledState(ctx); libvirt.IsNotFound(readErr) || readErr == nil && now.state != p.have.state {
			return module.Conflict(err)
		}
	}
	return err
}

// askAgainAfter allows for a guest that is still booting, and so misses the power button.
const askAgainAfter = 10 * time.Second

func (p *planner) shutDown(ctx context.Context) error {
	ask := func(rpc *libvirt.RPC) error { return rpc.DomainShutdown(p.handle) }
	if err := p.write(ctx, ask); err != nil || p.shutdownTimeout == 0 {
		return err
	}
	asked := time.Now()
	err := poll.Until(ctx, poll.Seconds(p.shutdownTimeout), time.Second, func() (bool, error) {
		now, err := p.settledState(ctx)
		if libvirt.IsNotFound(err) || err == nil && now.state == shutdown {
			return true, nil
		}
		if err == nil && time.Since(asked) > askAgainAfter {
			asked = time.Now()
			_ = p.client.Job(ctx, ask) // it may be going down already, and the next look finds a lost connection
		}
		return false, err
	})
	if errors.Is(err, poll.ErrTimeout) {
		remedy := "use state: destroyed"
		if p.Absent() {
			remedy = "set force"
		}
		return fmt.Errorf("it was asked to shut down and still runs after %d s; raise shutdown_timeout, or %s to cut the power", p.shutdownTimeout, remedy)
	}
	return err
}
