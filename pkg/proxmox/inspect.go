package proxmox

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/brisk-virt/brisk.virt/pkg/module"
	"github.com/brisk-virt/brisk.virt/pkg/poll"
)

// Peek finds a guest and reads it as it is, finished or not. It returns nil if there is none.
func (c *Client) Peek(ctx context.Context, wanted Selector) (guest *Guest, err error) {
	if future := expected(ctx, wanted); future != nil {
		return future, nil
	}
	const tries = 4
	for range tries {
		guest, err = c.look(ctx, wanted)
		ctx = module.Live(ctx)
		if doubt, ok := errors.AsType[unsettled](err); (!ok || doubt.making != nil) && !IsGone(err) {
			break
		}
	}
	return guest, err
}

// Locate finds a guest's place and pool, and reads nothing else of it. It returns nil if there is none.
func (c *Client) Locate(ctx context.Context, wanted Selector) (*Guest, error) {
	found, err := c.find(ctx, wanted)
	if found == nil {
		return nil, err
	}
	return &Guest{Place: found.place(), Pool: string(found.Pool)}, nil
}

// Places is Locate for all guests that the user may see.
func (c *Client) Places(ctx context.Context) (guests []*Guest, err error) {
	all, err := c.guests(ctx)
	for _, found := range all {
		guests = append(guests, &Guest{Place: found.place(), Pool: string(found.Pool)})
	}
	return guests, err
}

func (c *Client) look(ctx context.Context, wanted Selector) (*Guest, error) {
	found, err := c.find(ctx, wanted)
	if found == nil {
		return nil, err
	}
	guest, err := c.Read(ctx, found.place())
	if err != nil {
		return nil, err
	}
	if wanted.ID == 0 && wanted.Confirm(guest) != nil {
		return nil, unsettled{error: fmt.Errorf("VM %d lost the name %q while it was read; run the task again", guest.ID, wanted.Name)}
	}
	guest.Pool = string(found.Pool)
	return guest, nil
}

// handOverTime is how long a lock may remain after its task has disappeared, as when a migration has just reached its new
// node.
const handOverTime = 2 * time.Second

// Inspect is like Peek, but waits while the guest is being created, or is locked by a running task. That task may be left
// from an interrupted run, whose work must not be done twice. A lock that remains without a task is an error if it means
// that the guest is incomplete. Any other lock may belong to another user's task, and only prevents writes.
func (c *Client) Inspect(ctx context.Context, wanted Selector) (guest *Guest, err error) {
	var worker *UPID
	var obstacle error
	var idleSince time.Time
	var locked *Place
	var lock string
	err = poll.Until(ctx, c.Limits.Copy, 2*time.Second, func() (done bool, err error) {
		guest, err = c.Peek(ctx, wanted)
		ctx = module.Live(ctx)
		doubt, _ := errors.AsType[unsettled](err)
		locked, lock, obstacle = doubt.making, "create", err
		if guest != nil && !slices.Contains([]string{"", "suspended", "backup", wanted.OwnLock}, guest.Config["lock"]) {
			locked, lock = &guest.Place, guest.Config["lock"]
			obstacle = fmt.Errorf("%s is locked (%s)", guest.Label(), lock)
		} else if locked == nil {
			return true, err
		}
		if worker, err = c.worker(ctx, *locked, beingMade(lock)); err != nil || worker != nil {
			idleSince = time.Time{}
			return false, err
		}
		// Another user's task, which this user cannot see, may be creating or moving the guest, so those locks get a longer
		// wait. A migrating guest that is down does not, since that points to a crash of the node.
		patience := c.Limits.Task
		if !beingMade(lock) && (lock != "migrate" || !guest.IsUp()) {
			patience = min(patience, handOverTime)
		}
		if idleSince.IsZero() {
			idleSince = time.Now()
		} else if time.Since(idleSince) > patience {
			return false, poll.ErrTimeout
		}
		return false, nil
	})
	switch {
	case !errors.Is(err, poll.ErrTimeout):
		return guest, err
	case worker != nil:
		return nil, fmt.Errorf("timeout: %w: %s; raise timeout, or run the task again later", obstacle, c.progress(ctx, *worker))
	}
	err = fmt.Errorf("%w, and %s sees no task at work on it; run the task again later or, %s", obstacle, c.user, locked.unlockRemedy(lock))
	if leavesIncomplete(lock) {
		return nil, err
	}
	c.run.Warn(err.Error())
	return guest, nil
}

// AwaitIdle waits until no task works on a guest. A shutdown sets no lock, so Inspect does not wait for one.
func (c *Client) AwaitIdle(ctx context.Context, guest Place) error {
	var worker *UPID
	err := poll.Until(ctx, c.Limits.Copy, time.Second, func() (done bool, err error) {
		worker, err = c.worker(ctx, guest, false)
		return worker == nil, err
	})
	if errors.Is(err, poll.ErrTimeout) && worker != nil {
		return fmt.Errorf("timeout: %s; raise timeout, or run the task again later", c.progress(ctx, *worker))
	}
	return err
}

// leavesIncomplete tells whether a lock means that the guest's disks or memory are only partly there.
func leavesIncomplete(lock string) bool {
	return beingMade(lock) || slices.Contains([]string{"restore", "import", "destroyed", "rollback", "suspending"}, lock)
}

// unlockRemedy says how to clear a lock whose task has died, and what that task has left undone.
func (p Place) unlockRemedy(lock string) string {
	remedy := fmt.Sprintf("if nothing is at work on it, run `%s unlock %d` on node '%s'", p.either("qm", "pct"), p.ID, p.Node)
	switch lock {
	case "create", "clone", "restore", "import", "destroyed":
		return remedy + " and remove the " + p.noun() + ", which is incomplete"
	case "snapshot", "snapshot-delete":
		return remedy + " and remove the incomplete snapshot with proxmox_snap, state: absent and force: true"
	case "rollback":
		return remedy + " and roll back again, since only some disks may have been rolled back"
	}
	return remedy
}
