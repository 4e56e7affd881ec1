package network

import (
	"context"
	"fmt"

	"github.com/brisk-virt/brisk.virt/pkg/libvirt"
	"github.com/brisk-virt/brisk.virt/pkg/libvirt/xmldef"
	"github.com/brisk-virt/brisk.virt/pkg/module"
)

// defineWithFallback saves the stored definition as the fallback, and then replaces it. It is for a stopped network that is
// about to start.
func (p *planner) defineWithFallback(ctx context.Context, define func(context.Context) error) error {
	if err := p.saveFallback(ctx, fallback{xml: p.have.Stored.XML}); err != nil {
		return err
	}
	err := define(ctx)
	if turnedDown(err) && p.dropFallback(ctx) == nil {
		return err
	}
	return module.Partial(err)
}

// bringUp starts the network, after stopping it if it runs. If the new definition does not
// start, it puts back what there was.
func (p *planner) bringUp(ctx context.Context, parked bool) error {
	previous := p.have.fallback
	if p.running() {
		previous = &fallback{p.have.Live.XML, true}
		if err := p.stopForRestart(ctx, *previous, parked); err != nil {
			return err
		}
	} else if previous == nil && p.redefines && p.have.Network != nil {
		previous = &fallback{xml: p.have.Stored.XML}
	}
	if !p.running() && !p.redefines {
		if err := p.dropStaleLive(ctx); err != nil {
			return err
		}
	}
	err := p.start(ctx)
	switch {
	case err == nil && previous == nil:
		return nil
	case err == nil:
		return module.Partial(p.dropFallback(ctx))
	case !turnedDown(err):
		return module.Partial(err)
	case p.startedMeanwhile(ctx):
		return module.Conflict(err)
	case previous != nil && previous.wasRunning:
		err = fmt.Errorf("the new definition does not start: %w", err)
		return p.restored(err, "the previous definition was restored and is running", p.restoreLive(ctx, previous.xml, parked))
	}
	if parked && !p.have.parked {
		if failure := parkingFor(p.goal.Name).remove(ctx, p.client); failure != nil {
			return p.restored(err, "", failure)
		}
	}
	switch {
	case p.have.Network == nil:
		return p.restored(err, "the new definition was removed again", p.undefine(ctx))
	case previous == nil || p.goal.Definition == nil:
		return err
	}
	failure := p.define(ctx, previous.xml)
	if failure == nil {
		failure = p.dropFallback(ctx)
	}
	return p.restored(err, "the previous definition was restored, and is stopped as it was", failure)
}

// dropStaleLive handles a network whose bridge was gone when the daemon restarted. The daemon counts it as stopped, yet
// would start it with the old live definition. Defining it again discards that.
func (p *planner) dropStaleLive(ctx context.Context) error {
	next, err := libvirt.Get(ctx, p.client, func(rpc *libvirt.RPC) (*Dump, error) { return dump(rpc, p.handle, 0) })
	if err != nil || xmldef.Equal(next.node, p.have.Stored.node) {
		return module.Refused(err)
	}
	return p.define(ctx, p.have.Stored.XML)
}

func (p *planner) stopForRestart(ctx context.Context, previous fallback, parked bool) error {
	err := p.saveFallback(ctx, previous)
	if err == nil {
		err = module.Partial(p.stop(ctx))
	}
	if parked && turnedDown(err) {
		return p.restored(err, "the guests were reconnected", p.reconnect(ctx, true))
	}
	return err
}

// startedMeanwhile tells whether the network runs after all, as when a task on another host or a killed task has started it.
func (p *planner) startedMeanwhile(ctx context.Context) bool {
	now, _ := Lookup(ctx, p.client, p.goal.Name) // the start's own error says more
	return now.State() == "active"
}

func (p *planner) restored(cause error, outcome string, failure error) error {
	if failure != nil {
		return module.Partial(fmt.Errorf("%w; going back failed too: %w", cause, failure))
	}
	return module.Partial(fmt.Errorf("%w; %s", cause, outcome))
}

// restoreLive starts what was running, which is not always what was stored: an earlier task
// may have stored the definition that has just failed.
func (p *planner) restoreLive(ctx context.Context, xml string, parked bool) error {
	if err := p.define(ctx, xml); err != nil {
		return err
	}
	if err := p.start(ctx); err != nil {
		return err
	}
	if parked {
		if err := p.reconnect(ctx, true); err != nil {
			return err
		}
	}
	// A stored definition that the task does not give may be the only copy of somebody's edit.
	if p.redefines && p.running() || p.goal.Definition == nil {
		if err := p.restoreStored(ctx); err != nil {
			return err
		}
	}
	return p.dropFallback(ctx)
}

func (p *planner) restoreStored(ctx context.Context) error {
	if p.have.Stored == nil {
		return p.undefine(ctx)
	}
	return p.define(ctx, p.have.Stored.XML)
}
