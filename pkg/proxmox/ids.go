package proxmox

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"strconv"

	"github.com/brisk-virt/brisk.virt/pkg/hostlock"
	"github.com/brisk-virt/brisk.virt/pkg/module"
)

// LocksOn names an object for module.Resource. Of the address it uses only the port, which is the same for every node of a
// cluster and every spelling of the host.
func (c *Client) LocksOn(kind, name string) []string {
	_, port, _ := net.SplitHostPort(c.address)
	return []string{fmt.Sprintf("proxmox %s %s %s", port, kind, name)}
}

// Locks is LocksOn for a guest.
func (c *Client) Locks(guest Selector) (locks []string) {
	if guest.ID != 0 {
		locks = c.LocksOn("id", strconv.Itoa(guest.ID))
	}
	if guest.Name != "" {
		locks = append(locks, c.LocksOn("name", guest.Name)...)
	}
	return locks
}

// NextID is the lowest id that is free at this moment. The server does not reserve it.
func (c *Client) NextID(ctx context.Context) (int, error) {
	var id Text
	err := c.Get(ctx, "/cluster/nextid", &id)
	if err == nil && id.Int() <= 0 {
		err = c.explain(errNotTheAPI)
	}
	return id.Int(), err
}

// reserve reserves an id, and tells whether it was not reserved before.
func (c *Client) reserve(id int) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	was := c.reserved[id]
	c.reserved[id] = true
	return !was
}

func (c *Client) isReserved(id int) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.reserved[id]
}

// ReserveID picks the lowest id that no guest has and that is not reserved for another of the fleet, so that check mode can
// predict it.
func (c *Client) ReserveID(ctx context.Context) (int, error) {
	next, err := module.Remember(ctx, "next id", func() (*int, error) {
		id, err := c.NextID(ctx)
		return &id, err
	})
	if err != nil {
		return 0, err
	}
	rows, err := c.byID(ctx)
	for ; err == nil; *next++ {
		if _, exists := rows[*next]; exists || !c.reserve(*next) {
			continue
		}
		var taken bool
		if taken, err = c.taken(ctx, *next); !taken {
			break
		}
	}
	return *next, err
}

// taken tells whether a guest has the id, even one that the user may not see.
func (c *Client) taken(ctx context.Context, id int) (bool, error) {
	var same Text
	err := c.Get(ctx, "/cluster/nextid?vmid="+strconv.Itoa(id), &same)
	if alreadyExists.In(err) {
		return true, nil
	}
	return false, err
}

// ClaimFreeID picks an id that no guest has and no task on this host is about to use. It begins at the reserved one, unless that is 0.
func (c *Client) ClaimFreeID(ctx context.Context, reserved int) (id int, release func(), err error) {
	if id = reserved; id == 0 {
		if id, err = c.NextID(ctx); err != nil {
			return 0, nil, err
		}
	}
	for ; ctx.Err() == nil; id++ {
		if id != reserved && c.isReserved(id) {
			continue
		}
		release, claimed := c.Claim(ctx, id)
		if !claimed {
			continue
		}
		taken, err := c.taken(ctx, id)
		if err == nil && !taken {
			return id, release, nil
		}
		release()
		if err != nil {
			return 0, nil, err
		}
	}
	return 0, nil, context.Cause(ctx)
}

// Claim tells other tasks on this host that this one is creating the guest with an id. A guest has no name while it is
// created. A task that holds the lock on a name can tell from the claim that this guest will get a different name, and need
// not wait for it. release is never nil.
func (c *Client) Claim(ctx context.Context, id int) (release func(), claimed bool) {
	leave, _ := hostlock.Acquire(ctx, "proxmox claims")
	defer leave()
	return c.tryClaim(ctx, id)
}

// claimedByOther tells whether another task has claimed the id. Checking takes the claim for a moment, so checks take turns.
func (c *Client) claimedByOther(ctx context.Context, id int) bool {
	leave, _ := hostlock.Acquire(ctx, "proxmox claims")
	defer leave()
	release, claimed := c.tryClaim(ctx, id)
	release()
	return !claimed
}

// tryClaim names the claim after the whole address. Missing a claim only costs a wait, but seeing another cluster's would be
// wrong.
func (c *Client) tryClaim(ctx context.Context, id int) (release func(), claimed bool) {
	once, cancel := context.WithCancel(ctx)
	cancel()
	release, err := hostlock.Acquire(once, fmt.Sprintf("proxmox %s claim %d", c.address, id))
	return release, err == nil || errors.Is(err, hostlock.ErrUnavailable)
}

// ForeseeID is the id that a missing guest would get now. Within a preview it is also reserved for it.
func (c *Client) ForeseeID(ctx context.Context, wanted int, reserved *int) (id int, err error) {
	if wanted == 0 && module.InPreview(ctx) {
		if *reserved, err = c.ReserveID(ctx); err != nil {
			return 0, err
		}
	}
	if id = cmp.Or(wanted, *reserved); id == 0 {
		return c.NextID(ctx)
	}
	return id, nil
}

// Make builds a guest under the wanted id or, if that is 0, under a free one. If somebody else takes that id first, the task
// plans again, since their guest may be the very one that it wants.
func (c *Client) Make(ctx context.Context, wanted Selector, reserved int, build func(id int) error) (id int, err error) {
	var release func()
	if id = wanted.ID; id != 0 {
		release, _ = c.Claim(ctx, id)
	} else if id, release, err = c.ClaimFreeID(ctx, reserved); err != nil {
		return 0, module.Refused(err)
	}
	defer release()
	if err = build(id); IDTaken(id).In(err) {
		return 0, module.Conflict(err)
	} else if err != nil && wanted.ID == 0 {
		return 0, fmt.Errorf("as %s %d: %w", wanted.noun(), id, err)
	}
	return id, err
}
