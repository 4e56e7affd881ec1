package proxmox

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/brisk-virt/brisk.virt/pkg/module"
	"github.com/brisk-virt/brisk.virt/pkg/poll"
)

// AwaitUnseen waits for this user's tasks on a node that are making a VM which the user cannot see yet. They are clones
// of the source or, if that is 0, creations and restores. A VM joins its pool last, so a user whose rights come from
// the pool does not see it until then, and would make it a second time. A clone also takes its id a moment late.
// If wanted is not 0, a task that is known to make another id is not awaited.
func (c *Client) AwaitUnseen(ctx context.Context, node string, source, wanted int) error {
	var awaited []UPID
	first := true
	err := poll.Until(ctx, c.Limits.Copy, 2*time.Second, func() (bool, error) {
		tasks, err := c.activeTasks(ctx, node)
		ctx = module.Live(ctx)
		// A task that began later is no leftover of an earlier run.
		awaited = slices.DeleteFunc(tasks, func(task UPID) bool {
			// A realm may ignore the case of names.
			return !strings.EqualFold(task.User, c.user) || !task.makesFrom(source) || !first && !slices.Contains(awaited, task)
		})
		if first = false; err != nil || len(awaited) == 0 {
			return true, err
		}
		visible, err := c.guests(ctx)
		awaited = slices.DeleteFunc(awaited, func(task UPID) bool { return c.isAccountedFor(ctx, task, wanted, visible) })
		return len(awaited) == 0, err
	})
	if errors.Is(err, poll.ErrTimeout) {
		return fmt.Errorf("timeout: %s is making a VM that does not show yet, so it may be this one: %s; raise timeout, or run the task again later",
			c.user, c.progress(ctx, awaited[0]))
	}
	return err
}

func (u UPID) makesFrom(source int) bool {
	if source == 0 {
		return u.Kind == "qmcreate" || u.Kind == "qmrestore" || u.Kind == "vzcreate"
	}
	return u.isClone() && u.Guest == strconv.Itoa(source)
}

func (u UPID) isClone() bool { return u.Kind == "qmclone" || u.Kind == "vzclone" }

// isAccountedFor tells whether a task need not be awaited: its VM is visible, is not the wanted one, or belongs to another
// task on this host.
func (c *Client) isAccountedFor(ctx context.Context, task UPID, wanted int, visible []listed) bool {
	id, _ := strconv.Atoi(task.Guest)
	if task.isClone() {
		var log []struct{ T string }
		if c.Get(ctx, task.path("/log?limit=1"), &log) != nil || len(log) == 0 || log[0].T == "no content" {
			return false
		}
		var noun string
		if _, err := fmt.Sscanf(log[0].T, "creating a clone of %s "+task.Guest+" with ID %d", &noun, &id); err != nil {
			return c.rulesOutClone(ctx, wanted, visible)
		}
	}
	return wanted != 0 && wanted != id ||
		slices.ContainsFunc(visible, func(guest listed) bool { return guest.VMID.Int() == id }) || c.claimedByOther(ctx, id)
}

// rulesOutClone tells whether a running clone cannot be a hidden copy of the wanted VM. It is for older servers, which do
// not log a clone's id. A clone that has begun has taken its id. A user who can see one unfinished clone does not depend on
// a pool to see them.
func (c *Client) rulesOutClone(ctx context.Context, wanted int, visible []listed) bool {
	if wanted == 0 {
		return slices.ContainsFunc(visible, func(guest listed) bool { return beingMade(guest.Lock) && (guest.Lock == "clone" || guest.Type == LXC) })
	}
	taken, err := c.taken(ctx, wanted)
	return err == nil && !taken || slices.ContainsFunc(visible, func(guest listed) bool { return guest.VMID.Int() == wanted })
}

// AwaitOwn waits for this user's tasks of a kind on a node, whatever their outcome.
func (c *Client) AwaitOwn(ctx context.Context, node, kind string, limit time.Duration) error {
	tasks, err := c.activeTasks(ctx, node)
	for _, task := range tasks {
		if task.Kind != kind || !strings.EqualFold(task.User, c.user) {
			continue
		} else if err := c.Await(ctx, task, limit); err != nil && !TaskFailed(err) {
			return err
		}
	}
	return err
}
