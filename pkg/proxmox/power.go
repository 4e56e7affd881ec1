package proxmox

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strconv"
	"time"

	"github.com/brisk-virt/brisk.virt/pkg/lifecycle"
	"github.com/brisk-virt/brisk.virt/pkg/module"
)

// Power switches one guest on and off.
type Power struct {
	Client *Client
	Guest  *Guest
	// Force cuts the power of a guest that has not shut down in time, and AtOnce does not even ask it.
	Force, AtOnce bool
	SkipLock      bool
	// StartLimit is how long a start is awaited.
	StartLimit time.Duration
}

func (p Power) post(ctx context.Context, action string, params Params, limit time.Duration) error {
	return p.Client.Write(ctx, http.MethodPost, p.Guest.Path("/status/"+action), params, limit)
}

func (p Power) override() Params { return Params{}.Flag("skiplock", p.SkipLock) }

func (p Power) stopLimit() time.Duration { return p.Client.Limits.Task + StopGrace }

// guestTime is how many seconds the guest gets to shut down.
func (p Power) guestTime() string { return strconv.Itoa(int(p.Client.Limits.Task / time.Second)) }

// Travel makes one transition of a route, and waits until the guest has reached its state.
func (p Power) Travel(ctx context.Context, leg lifecycle.Transition) (err error) {
	limit := p.Client.Limits.Task
	if leg.From == Hibernated || leg.To == Hibernated {
		limit = p.Client.Limits.Copy
	} else if leg.Action == "start" {
		limit = p.StartLimit
	}
	switch leg.Action {
	case "stop":
		limit += StopGrace
		err = p.stop(ctx, limit)
	case "pause", "hibernate":
		err = p.post(ctx, "suspend", p.override().Flag("todisk", leg.To == Hibernated), limit)
	default:
		err = p.post(ctx, leg.Action, p.override(), limit)
	}
	if AlreadyRunning.In(err) || NotRunning.In(err) {
		return module.Conflict(err)
	} else if err != nil || !p.Guest.HA {
		return err
	}
	return p.Client.Reach(ctx, p.Guest, string(leg.To), limit, func(now *Guest) bool { return now.State == leg.To })
}

func (p Power) stop(ctx context.Context, limit time.Duration) error {
	if p.Force && p.AtOnce {
		return p.cut(ctx, limit)
	}
	err := p.post(ctx, "shutdown", p.override().Set("timeout", p.guestTime()).Flag("forceStop", p.Force), limit)
	if noShutdown.In(err) {
		return fmt.Errorf("%w; raise timeout, or set force to cut the power when it is over", err)
	}
	return err
}

func (p Power) cut(ctx context.Context, limit time.Duration) error {
	// The stop overrules a shutdown that hangs, which would otherwise hold it up. That is not possible before Proxmox 8.2,
	// or for an HA guest.
	err := p.post(ctx, "stop", p.override().Flag("overrule-shutdown", !p.Guest.HA), limit)
	if cannotOverrule.In(err) {
		err = p.post(ctx, "stop", p.override(), limit)
	}
	return err
}

// Reboot asks the guest to shut down, and starts it again.
func (p Power) Reboot(ctx context.Context) error {
	if err := p.post(ctx, "reboot", Params{"timeout": p.guestTime()}, p.stopLimit()); noShutdown.In(err) {
		return fmt.Errorf("%w; raise timeout, or set force to reset it", err)
	} else if err != nil {
		return err
	}
	// The reboot's task may end while the guest is still down.
	return p.Client.Reach(ctx, p.Guest, "running again", max(p.stopLimit(), p.StartLimit), (*Guest).IsUp)
}

// Reset keeps a VM's process, and so applies no pending change.
func (p Power) Reset(ctx context.Context) error {
	return p.post(ctx, "reset", p.override(), p.stopLimit())
}

// Cycle stops the guest and starts it again.
func (p Power) Cycle(ctx context.Context) error {
	// A signal must not leave the guest off.
	ctx = context.WithoutCancel(ctx)
	err := p.stop(ctx, p.stopLimit())
	// Nor must a lost reply, since another run would find nothing to restart.
	if errors.Is(err, ErrInDoubt) && p.wentDown(ctx) {
		err = nil
	} else if err != nil {
		return err
	}
	if p.Guest.HA {
		err = p.Client.Reach(ctx, p.Guest, "stopped", p.stopLimit(), func(now *Guest) bool { return !now.IsUp() })
	}
	if err == nil {
		err = p.Travel(ctx, lifecycle.Transition{From: Stopped, Action: "start", To: Running})
	}
	// Another tool has started it since the stop, which completes the restart just as well.
	if AlreadyRunning.In(err) {
		return nil
	}
	return module.Partial(err)
}

// wentDown tells whether the guest is off once the server has finished with it.
func (p Power) wentDown(ctx context.Context) bool {
	if p.Client.AwaitIdle(ctx, p.Guest.Place) != nil {
		return false
	}
	now, err := p.Client.Read(ctx, p.Guest.Place)
	return err == nil && !now.IsUp()
}
