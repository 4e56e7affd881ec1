package libvirt

import (
	"context"
	"errors"
	"fmt"
	"net"
	"sync"
	"time"

	golibvirt "github.com/digitalocean/go-libvirt"

	"github.com/brisk-virt/brisk.virt/pkg/module"
	"github.com/brisk-virt/brisk.virt/pkg/poll"
)

// RPC has the daemon's procedures. Use it only inside a Client's Read, Write or Job,
// and leave its streams alone: see Upload and Download.
type RPC = golibvirt.Libvirt

// Client is an open connection. After a timeout or a cancellation it is closed, and every call fails.
type Client struct {
	address address
	timeout time.Duration
	wire    *wire
	rpc     *RPC
	streams uint32
	loans   loans
}

// Connect opens the connection, which the caller must Close.
func (c *Connection) Connect(ctx context.Context) (*Client, error) {
	if c.APITimeout < 1 {
		return nil, fmt.Errorf("api_timeout must be at least 1 second, not %d", c.APITimeout)
	}
	target, err := parseURI(resolveURI(c.URI))
	if err != nil {
		return nil, err
	}
	client := &Client{address: target, timeout: poll.Seconds(c.APITimeout)}
	if err := client.unusable(ctx); err != nil {
		return nil, err
	}
	return client, nil
}

func (c *Client) open(ctx context.Context) error {
	ctx, cancel := context.WithTimeoutCause(ctx, c.timeout, c.noAnswer())
	defer cancel()
	conn, err := c.address.dial(ctx)
	if err != nil {
		if deadline, _ := ctx.Deadline(); !time.Now().Before(deadline) {
			<-ctx.Done() // A dialer can notice the deadline before ctx does.
		}
		if ctx.Err() != nil {
			return context.Cause(ctx)
		}
		return err
	}
	c.wire = newWire(conn)
	c.rpc = golibvirt.NewWithDialer(c.wire)
	defer context.AfterFunc(ctx, func() { c.wire.fail(context.Cause(ctx)) })()
	if err = c.rpc.ConnectToURI(golibvirt.ConnectURI(c.address.name)); err == nil {
		return nil
	}
	c.Close()
	switch {
	case HasCode(err, golibvirt.ErrAuthFailed) && c.address.transport != "unix":
		return fmt.Errorf("%w; SASL is not supported, so use ssh or tls", daemonError{err})
	case HasCode(err, golibvirt.ErrAuthFailed, golibvirt.ErrAuthUnavailable, golibvirt.ErrAuthCancelled, golibvirt.ErrAccessDenied):
		return fmt.Errorf("%w; %s", daemonError{err}, accessRemedy)
	case answered(err):
		return daemonError{err}
	case errors.Is(c.wire.failure(), net.ErrClosed):
		return err
	}
	return c.wire.failure()
}

func (c *Client) noAnswer() error {
	return fmt.Errorf("no answer within %v; check the daemon, or raise api_timeout", c.timeout)
}

// Close closes the connection and those that were lent. The daemon does not need to be told first.
func (c *Client) Close() {
	for _, each := range append(c.loans.all, c) {
		if each.wire != nil {
			_ = each.wire.Close()
		}
	}
}

// String returns the URI, without any password.
func (c *Client) String() string { return c.address.shown }

// Patience is api_timeout.
func (c *Client) Patience() time.Duration { return c.timeout }

// Local tells whether the daemon is reached through a Unix socket, and so shares this host's files.
func (c *Client) Local() bool { return c.address.transport == "unix" }

// Read runs calls that change nothing. Each answer must come within api_timeout.
func (c *Client) Read(ctx context.Context, calls func(*RPC) error) error {
	if err := c.unusable(ctx); err != nil {
		return err
	}
	stop := c.watch(ctx)
	err := calls(c.rpc)
	stop()
	switch {
	case err == nil:
		return nil
	case answered(err):
		return daemonError{err}
	case c.wire.failure() != nil:
		return c.unusable(ctx)
	}
	return err
}

// Get calls Read and returns the value that was read.
func Get[T any](ctx context.Context, c *Client, calls func(*RPC) (T, error)) (value T, err error) {
	err = c.Read(ctx, func(rpc *RPC) (err error) {
		value, err = calls(rpc)
		return err
	})
	return value, err
}

// Write is like Read, but its last call may change something. The error is marked module.Refused if the daemon refused or
// was never asked.
func (c *Client) Write(ctx context.Context, call func(*RPC) error) error {
	if err := c.unusable(ctx); err != nil {
		return module.Refused(err)
	}
	err := c.Read(ctx, call)
	if answered(err) {
		return module.Refused(err)
	}
	return err
}

// Job is like Write, but the call may take any time as long as the daemon keeps answering pings.
func (c *Client) Job(ctx context.Context, call func(*RPC) error) error {
	return c.Write(ctx, func(rpc *RPC) error {
		pinging, stop := context.WithCancel(ctx)
		var pinger sync.WaitGroup
		pinger.Go(func() {
			for poll.Sleep(pinging, c.timeout/4) == nil {
				_, _ = rpc.ConnectGetLibVersion() // any answer is a sign of life
			}
		})
		defer pinger.Wait()
		defer stop()
		return call(rpc)
	})
}

// Step makes a Job into the Do of a plan's step.
func (c *Client) Step(call func(*RPC) error) func(context.Context) error {
	return func(ctx context.Context) error { return c.Job(ctx, call) }
}

// unusable returns why no call can be made, or nil. It connects first if that has not been tried.
func (c *Client) unusable(ctx context.Context) error {
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	if c.wire == nil {
		if err := c.open(ctx); err != nil {
			return fmt.Errorf("cannot connect to %s: %w", c, err)
		}
	}
	if cause := c.wire.failure(); cause != nil {
		return fmt.Errorf("%s: %w", c, cause)
	}
	return nil
}

// watch breaks the connection if ctx ends or the daemon falls silent before stop is called.
func (c *Client) watch(ctx context.Context) (stop func()) {
	c.wire.touch()
	done := make(chan struct{})
	var watcher sync.WaitGroup
	watcher.Go(func() {
		for c.wire.silence() < c.timeout {
			select {
			case <-done:
				return
			case <-ctx.Done():
				c.wire.fail(context.Cause(ctx))
				return
			case <-time.After(c.timeout - c.wire.silence()):
			}
		}
		c.wire.fail(c.noAnswer())
	})
	return func() {
		close(done)
		watcher.Wait()
	}
}
