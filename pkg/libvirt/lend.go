package libvirt

import (
	"sync"
)

// loans tracks the extra connections that a client has opened for Lend.
type loans struct {
	mu        sync.Mutex
	idle, all []*Client
}

// Lend gives a connection for one goroutine's use, until giveBack is called. A connection cannot be shared, since a stream
// blocks other calls and one timeout closes it for everybody. A new one only connects at its first call.
func (c *Client) Lend() (lent *Client, giveBack func()) {
	c.loans.mu.Lock()
	defer c.loans.mu.Unlock()
	if c.loans.all == nil {
		c.loans.idle, c.loans.all = []*Client{c}, []*Client{c}
	}
	if last := len(c.loans.idle) - 1; last >= 0 {
		lent, c.loans.idle = c.loans.idle[last], c.loans.idle[:last]
	} else {
		lent = &Client{address: c.address, timeout: c.timeout}
		c.loans.all = append(c.loans.all, lent)
	}
	return lent, func() {
		c.loans.mu.Lock()
		defer c.loans.mu.Unlock()
		if lent.wire != nil && lent.wire.failure() == nil {
			c.loans.idle = append(c.loans.idle, lent)
		}
	}
}
