// Package poll waits for a condition, asking often at first.
package poll

import (
	"context"
	"errors"
	"time"
)

// ErrTimeout means that the condition did not hold in time.
var ErrTimeout = errors.New("timed out")

const firstPause = 10 * time.Millisecond

// Until calls check until it is done or fails. Pauses grow with the time already waited,
// up to longestPause, so a wait overshoots by about a tenth. The last call is at the timeout.
func Until(ctx context.Context, timeout, longestPause time.Duration, check func() (done bool, err error)) error {
	start := time.Now()
	for {
		if done, err := check(); done || err != nil {
			return err
		}
		waited := time.Since(start)
		if waited >= timeout {
			return ErrTimeout
		}
		if err := Sleep(ctx, min(firstPause+waited/10, longestPause, timeout-waited)); err != nil {
			return err
		}
	}
}

type onWaitKey struct{}

// OnWait returns a context under which Sleep calls notify before each pause. notify may be nil.
func OnWait(ctx context.Context, notify func()) context.Context {
	return context.WithValue(ctx, onWaitKey{}, notify)
}

// Sleep pauses, unless ctx ends first.
func Sleep(ctx context.Context, pause time.Duration) error {
	if notify, _ := ctx.Value(onWaitKey{}).(func()); notify != nil {
		notify()
	}
	select {
	case <-ctx.Done():
		return context.Cause(ctx)
	case <-time.After(pause):
		return nil
	}
}

// Seconds converts an option's value, without overflowing.
func Seconds(seconds int) time.Duration {
	const century = 100 * 365 * 24 * 3600
	return time.Duration(max(min(seconds, century), -century)) * time.Second
}
