package instance

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/canonical/lxd/shared/api"

	"github.com/brisk-virt/brisk.virt/pkg/lxd"
	"github.com/brisk-virt/brisk.virt/pkg/poll"
)

// leastProbeTime gives the last probe of a wait enough time to finish on a busy host.
const leastProbeTime = 15 * time.Second

// probe runs a command in the guest. The obstacle says why it cannot run yet, as while
// a virtual machine's agent starts or the guest reboots.
func (in *Wish) probe(ctx context.Context, deadline time.Time, command ...string) (exit lxd.Exit, obstacle, err error) {
	endTurn := in.client.TakeTurn()
	exit, err = in.client.Exec(ctx, in.Name, max(time.Until(deadline), leastProbeTime), command...)
	endTurn()
	if errors.Is(err, poll.ErrTimeout) {
		return exit, errors.New("the command did not end"), nil
	}
	if !lxd.IsServersWord(err) || api.StatusErrorCheck(err, 403) {
		return exit, nil, err
	}
	_, stopped := in.awaitRunning(ctx)
	return exit, err, stopped
}

// rebootTime is how long a guest may show as stopped while it reboots. Cloud images do that during their first boot.
const rebootTime = 10 * time.Second

// awaitRunning waits for the instance to run. It fails only if the instance stays stopped for longer than a reboot takes.
func (in *Wish) awaitRunning(ctx context.Context) (now *api.Instance, err error) {
	err = poll.Until(ctx, rebootTime, time.Second, func() (done bool, err error) {
		now, err = in.read(ctx)
		return stateOf(now) == Started, err
	})
	if errors.Is(err, poll.ErrTimeout) {
		err = in.notRunning(stateOf(now))
	}
	return now, err
}

func (in *Wish) awaitReady(ctx context.Context) error {
	timeout := poll.Seconds(in.ReadyTimeout)
	deadline := time.Now().Add(timeout)
	var obstacle error
	err := poll.Until(ctx, timeout, time.Second, func() (done bool, err error) {
		// Any exit will do, even "not found" from an image without the command.
		_, obstacle, err = in.probe(ctx, deadline, "true")
		return obstacle == nil, err
	})
	if errors.Is(err, poll.ErrTimeout) {
		return fmt.Errorf("commands still cannot run after %d s: %w; raise ready_timeout, or check that the image has the agent", in.ReadyTimeout, obstacle)
	}
	return err
}
