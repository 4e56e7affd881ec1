package instance

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/canonical/lxd/shared/api"

	"github.com/brisk-virt/brisk.virt/pkg/lxd"
	"github.com/brisk-virt/brisk.virt/pkg/module"
	"github.com/brisk-virt/brisk.virt/pkg/poll"
)

// leastErrorWait is the least time to wait for the status Error to clear, however short the task's timeout is.
const leastErrorWait = 15 * time.Second

// ChangingJobs lists the descriptions of the jobs that change an instance, so that reading it meanwhile would mislead.
// Shutdowns are not among them.
var ChangingJobs = []string{
	"Creating instance", "Copying instance", "Rebuilding instance", "Updating instance", "Renaming instance", "Deleting instance",
	"Starting instance", "Freezing instance", "Unfreezing instance", "Restoring snapshot", "Restoring backup",
}

// settle returns the instance as it is once the server has finished with it. The jobs may be those of a killed task.
func (in *Wish) settle(ctx context.Context, found *api.Instance, jobs lxd.Jobs, readAt time.Time) (*api.Instance, error) {
	running := jobs.Running()
	in.noteStatus(found, readAt)
	changes, shutdowns := running.OnInstance(in.Name, ChangingJobs...), running.OnInstance(in.Name, in.shutdownsToAwait()...)
	if stateOf(found) == Frozen {
		// The server freezes a container while it reads its files. Unfreezing it now would make the copy inconsistent.
		changes = append(changes, running.Touching(in.path()).Where(func(job *api.Operation) bool {
			return !slices.Contains([]string{"Executing command", "Showing console"}, job.Description)
		})...)
	}
	unfinished := found != nil && in.isUnfinished(found)
	if len(changes)+len(shutdowns) == 0 && !unfinished && !isUnsettled(found) {
		return found, nil
	}
	if err := in.client.Await(ctx, changes, 0); err != nil {
		return found, err
	}
	if err := in.client.Await(ctx, shutdowns, poll.Seconds(max(in.Timeout, 1))); errors.Is(err, poll.ErrTimeout) {
		return found, fmt.Errorf("another client's shutdown of it is still going on after %d s; run the task again, or raise timeout", in.Timeout)
	} else if err != nil {
		return found, err
	}
	// Its job may have begun after the jobs were listed.
	if unfinished {
		if err := in.client.AwaitIdle(ctx, in.path()); err != nil {
			return found, err
		}
	}
	return in.read(ctx)
}

// shutdownsToAwait lists the shutdown jobs to wait for. It omits those that the task's own stop replaces, since a guest may
// ignore them.
func (in *Wish) shutdownsToAwait() []string {
	goesDown := in.State == Stopped || in.State == Absent
	switch {
	case in.ForceStop && (goesDown || in.State == Restarted):
		return nil
	case goesDown:
		return []string{"Restarting instance"}
	}
	return []string{"Stopping instance", "Restarting instance"}
}

func isUnsettled(found *api.Instance) bool {
	return found != nil && (isPassing(found.StatusCode) || found.StatusCode == api.Error)
}

func (in *Wish) noteStatus(found *api.Instance, at time.Time) {
	if stateOf(found) != broken {
		in.brokenSince = time.Time{}
	} else if in.brokenSince.IsZero() {
		in.brokenSince = at
	}
}

func (in *Wish) errorWait() time.Duration { return max(poll.Seconds(in.Timeout), leastErrorWait) }

// Read returns an instance, or nil if it is absent. It first waits for a transitional status or a brief Error to end.
func Read(ctx context.Context, client *lxd.Client, name string) (*api.Instance, error) {
	return (&Wish{Name: name, Params: Params{Timeout: defaultTimeout}, client: client}).read(ctx)
}

// read waits for a transitional status, such as Stopping, to end. It also waits during Error, which the server reports
// whenever a healthy guest's monitor is slow to answer. If Error lasts, it returns the instance as it is.
func (in *Wish) read(ctx context.Context) (found *api.Instance, err error) {
	ctx, start := module.Live(ctx), time.Now()
	for {
		asked := time.Now()
		if found, err = in.find(ctx); err != nil {
			return nil, err
		}
		in.noteStatus(found, asked)
		switch {
		case !isUnsettled(found), stateOf(found) == broken && asked.Sub(in.brokenSince) >= in.errorWait():
			return found, nil
		case isPassing(found.StatusCode) && asked.Sub(start) >= poll.Seconds(in.Timeout):
			return found, fmt.Errorf("it is still %s after %d s; run the task again, or raise timeout", found.Status, in.Timeout)
		}
		if err := poll.Sleep(ctx, 200*time.Millisecond); err != nil {
			return found, err
		}
	}
}

func (in *Wish) find(ctx context.Context) (*api.Instance, error) {
	found, err := lxd.Find[api.Instance](ctx, in.client, in.path())
	// The server gives an error while an instance is half made or half deleted.
	if api.StatusErrorCheck(err) && in.client.AwaitIdle(ctx, in.path()) == nil {
		return lxd.Find[api.Instance](module.Live(ctx), in.client, in.path())
	}
	return found, err
}
