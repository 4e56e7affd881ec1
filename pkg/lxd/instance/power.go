package instance

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"time"

	"github.com/canonical/lxd/shared/api"

	"github.com/brisk-virt/brisk.virt/pkg/lifecycle"
	"github.com/brisk-virt/brisk.virt/pkg/lxd"
	"github.com/brisk-virt/brisk.virt/pkg/module"
	"github.com/brisk-virt/brisk.virt/pkg/poll"
)

// The states. Present and Restarted can only be asked for, and broken can only be observed.
const (
	Absent    lifecycle.State = "absent"
	Stopped   lifecycle.State = "stopped"
	Started   lifecycle.State = "started"
	Frozen    lifecycle.State = "frozen"
	Present   lifecycle.State = "present"
	Restarted lifecycle.State = "restarted"
	broken    lifecycle.State = "error"
)

var machine = lifecycle.Machine{
	{From: Absent, Action: "create", To: Stopped},
	{From: Stopped, Action: "start", To: Started},
	{From: Stopped, Action: "delete", To: Absent},
	{From: Started, Action: "stop", To: Stopped},
	{From: Started, Action: "freeze", To: Frozen},
	{From: Started, Action: "restart", To: Restarted},
	{From: Frozen, Action: "unfreeze", To: Started},
	{From: broken, Action: "stop", To: Stopped},
}

// stateOf returns "" for a transitional or unknown status.
func stateOf(instance *api.Instance) lifecycle.State {
	if instance == nil {
		return Absent
	}
	return stateOfCode(instance.StatusCode)
}

func stateOfCode(code api.StatusCode) lifecycle.State {
	switch code {
	case api.Running, api.Ready:
		return Started
	case api.Stopped:
		return Stopped
	case api.Frozen:
		return Frozen
	case api.Error:
		return broken
	}
	return ""
}

func isPassing(code api.StatusCode) bool {
	return code == api.Starting || code == api.Stopping || code == api.Aborting || code == api.Freezing || code == api.Thawed
}

// goal is the state that the route must end in.
func (in *Wish) goal(from lifecycle.State) lifecycle.State {
	switch {
	case in.State == Present && from == Absent:
		return Stopped
	case in.State == Present:
		return from
	case in.State == Restarted && from != Started && from != Frozen:
		return Started
	}
	return in.State
}

// end returns the goal. If the task leaves the power state alone but a rebuild has stopped the instance, it returns Started.
func (in *Wish) end(have snapshot) lifecycle.State {
	from := stateOf(have.instance)
	if in.State == Present && (from == Stopped && wasInterrupted(have.instance) || from == broken && have.upgrade.due) {
		return Started
	}
	return in.goal(from)
}

// route returns the moves that lead to the end state, through a stop or a restart if the task needs one. pause is the number
// of moves up to that point.
func (in *Wish) route(have snapshot, restarts bool) (route []lifecycle.Transition, pause int, err error) {
	found, end := have.instance, in.end(have)
	via, onFrom := Restarted, Started
	switch {
	// Most settings of a virtual machine can only change while it is stopped.
	case have.upgrade.due, restarts && found.Type == string(api.InstanceTypeVM) && !found.Ephemeral && !in.wanted(found).Ephemeral:
		via, onFrom = Stopped, Stopped
	case !restarts:
		route, err = machine.Route(stateOf(found), end)
		return route, len(route), err
	}
	if end == Restarted {
		end = Started
	}
	there, thereErr := machine.Route(stateOf(found), via)
	back, backErr := machine.Route(onFrom, end)
	return slices.Concat(there, back), len(there), errors.Join(thereErr, backErr)
}

// shutsDown tells whether a move asks the guest to shut down, as opposed to cutting its power.
func (in *Wish) shutsDown(move lifecycle.Transition) bool {
	return endsRun(move) && !in.kills(move)
}

func (in *Wish) kills(move lifecycle.Transition) bool {
	return endsRun(move) && (in.ForceStop || move.From == broken)
}

func endsRun(move lifecycle.Transition) bool {
	return move.Action == "stop" || move.Action == "restart"
}

// restartEphemeral turns the ephemeral flag off until the instance runs again. In the server's own restart, a shutdown that
// outlasts the timeout makes the instance ephemeral again, and it is deleted when the guest finishes.
func (in *Wish) restartEphemeral(ctx context.Context, move lifecycle.Transition) error {
	if err := patch(ctx, in.client, in.Name, Mark{Job: restarting}, new(false)); err != nil {
		return err
	}
	if err := in.power(ctx, move, false); err != nil {
		return module.Partial(fmt.Errorf("%w; so that it is not deleted, it is not ephemeral until a task has started or restarted it", err))
	}
	return module.Partial(patch(ctx, in.client, in.Name, Mark{}, new(true)))
}

// power makes one move. With resume, a start restores the memory that a stateful stop saved. A plain start discards it.
func (in *Wish) power(ctx context.Context, move lifecycle.Transition, resume bool) error {
	began := time.Now()
	err := in.write(ctx, lxd.Request{Method: http.MethodPut, Path: in.path("state"), Body: api.InstanceStatePut{
		Action: move.Action, Timeout: in.Timeout, Force: in.kills(move), Stateful: resume,
	}})
	if _, failed := errors.AsType[lxd.OperationError](err); !failed || lxd.IsBusy(err) {
		return err
	}
	if left := poll.Seconds(in.Timeout) - time.Since(began); in.shutsDown(move) && lxd.NoShutdown.In(err) && left > time.Second {
		return module.Partial(in.finishShutdown(ctx, move, left))
	}
	// An operation's error has no code, so the instance's new state has to show what happened.
	now, readErr := in.read(ctx)
	switch state := stateOf(now); {
	case readErr == nil && lxd.AlreadySo.In(err) && state != move.From:
		return module.Conflict(err)
	case readErr == nil && move.To == Stopped && (state == Stopped || state == Absent):
		return nil
	case move.To == Stopped || move.To == Restarted:
		if lxd.NoShutdown.In(err) {
			err = in.noShutdown()
		}
		return module.Partial(err)
	case resume:
		return fmt.Errorf("%w; it has saved memory, which `start %s --stateless` on the server discards", err, in.Name)
	}
	return err
}

// finishShutdown goes on waiting where the server has given up early. LXD 5.0.2 does so if a signal reaches the thread
// that waits, as when one of the daemon's child processes ends. The guest has been asked to shut down by then.
func (in *Wish) finishShutdown(ctx context.Context, move lifecycle.Transition, left time.Duration) error {
	err := poll.Until(ctx, left, time.Second, func() (bool, error) {
		now, err := in.read(ctx)
		return err == nil && (stateOf(now) == Stopped || now == nil), err
	})
	if errors.Is(err, poll.ErrTimeout) {
		return in.noShutdown()
	} else if err != nil || move.To == Stopped {
		return err
	}
	// The server is still cleaning up after the guest, and no job shows that.
	var startErr error
	err = poll.Until(ctx, poll.Seconds(max(in.Timeout, defaultTimeout)), time.Second, func() (bool, error) {
		startErr = in.power(ctx, lifecycle.Transition{From: Stopped, Action: "start", To: Started}, false)
		return !lxd.IsBusy(startErr), nil
	})
	return cmp.Or(startErr, err)
}

func (in *Wish) noShutdown() error {
	return fmt.Errorf("no shutdown within %d s, though the guest may still finish it; raise timeout, or set force_stop", in.Timeout)
}
