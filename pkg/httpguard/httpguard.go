// Package httpguard keeps a dead or misbehaving HTTP server from hanging or flooding a task.
package httpguard

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptrace"
	"net/url"
	"sync/atomic"
	"time"

	"github.com/brisk-virt/brisk.virt/pkg/poll"
)

// MaxReplyBytes is the largest reply that is read.
const MaxReplyBytes = 64 << 20

// Transport fails a request when the server does not answer, answers too slowly, sends too much or redirects. Its errors,
// and those of reading a reply's body, are of type *Error.
type Transport struct {
	Next http.RoundTripper
	// Endpoint names the server in errors.
	Endpoint string
	// Patience is how long the server may take to answer once it has the whole
	// request, and how long it may stall while taking the request in.
	Patience time.Duration
	// PingPath, if set, is a path that the server answers at once, with any status. A server abandons a write halfway when
	// its client hangs up. So a write may take up to WriteLimit, as long as the server still answers on this path.
	PingPath   string
	WriteLimit time.Duration
	// WriteLimitOption is the option that sets WriteLimit.
	WriteLimitOption string
}

// Error is a failure to get a whole reply.
type Error struct {
	Endpoint string
	// Sent is false when the server cannot have acted on the request.
	Sent bool
	Err  error
}

func (e *Error) Error() string { return e.Endpoint + ": " + e.Err.Error() }
func (e *Error) Unwrap() error { return e.Err }

type extraPatience struct{}

// Allow gives the requests made under ctx more time, for calls that the server is meant to hold.
func Allow(ctx context.Context, extra time.Duration) context.Context {
	return context.WithValue(ctx, extraPatience{}, extra)
}

// exchange tracks the progress of one request.
type exchange struct {
	ctx      context.Context //nolint:containedctx // lives as long as the request
	endpoint string
	// answered means that the reply has begun, and so that the server's work is done.
	sent, answered atomic.Bool
}

func (e *exchange) fail(err error) error {
	switch {
	case e.ctx.Err() != nil:
		err = context.Cause(e.ctx)
	case errors.Is(err, io.EOF), errors.Is(err, io.ErrUnexpectedEOF):
		err = errors.New("the connection closed before the reply was complete; check the server, and run the task again")
	}
	return &Error{Endpoint: e.endpoint, Sent: e.sent.Load(), Err: err}
}

// RoundTrip implements http.RoundTripper.
func (t *Transport) RoundTrip(request *http.Request) (*http.Response, error) {
	extra, _ := request.Context().Value(extraPatience{}).(time.Duration)
	patience := t.Patience + extra
	ctx, cancel := context.WithCancelCause(request.Context())
	call := &exchange{ctx: ctx, endpoint: t.Endpoint}
	target := url.URL{Scheme: request.URL.Scheme, Host: request.URL.Host, Path: t.PingPath}
	isWrite := request.Method != http.MethodGet && request.Method != http.MethodHead
	watchdog := time.AfterFunc(patience, func() {
		if isWrite && t.PingPath != "" && call.sent.Load() && !call.answered.Load() {
			cancel(t.outwait(ctx, &target, patience))
			return
		}
		cancel(noAnswer(patience))
	})
	finish := func() { watchdog.Stop(); cancel(nil) }

	request = request.Clone(httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{
		GotConn: func(httptrace.GotConnInfo) { call.sent.Store(true) },
	}))
	if request.Body != nil && request.Body != http.NoBody {
		request.Body = upload{request.Body, func() { watchdog.Reset(patience) }}
		// Without GetBody, net/http never sends a write twice.
		request.GetBody = nil
	}
	response, err := t.Next.RoundTrip(request)
	call.answered.Store(true)
	if err == nil && response.StatusCode/100 == 3 {
		_ = response.Body.Close()
		err = fmt.Errorf("the server redirects to %q, which is not followed; name that server in the task if you trust it", response.Header.Get("Location"))
	}
	if err != nil {
		defer finish()
		return nil, call.fail(err)
	}
	response.Body = &reply{body: response.Body, call: call, finish: finish}
	return response, nil
}

func noAnswer(patience time.Duration) error {
	return fmt.Errorf("no answer within %s; check the server, or raise api_timeout", patience)
}

// outwait keeps waiting for a write that has outlasted Patience. It returns when the write ends, WriteLimit is reached, or
// the server stops answering pings.
func (t *Transport) outwait(ctx context.Context, target *url.URL, waited time.Duration) error {
	limit := max(t.WriteLimit, waited)
	ctx, cancel := context.WithTimeoutCause(ctx, limit-waited, fmt.Errorf(
		"the server is alive, but has not finished the change after %s; check the object, and raise %s", limit, t.WriteLimitOption))
	defer cancel()
	for {
		err := t.ping(ctx, target)
		if ctx.Err() != nil {
			return context.Cause(ctx)
		} else if err != nil {
			return noAnswer(t.Patience)
		}
		if poll.Sleep(ctx, t.Patience/4) != nil {
			return context.Cause(ctx)
		}
	}
}

func (t *Transport) ping(ctx context.Context, target *url.URL) error {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, target.String(), nil)
	if err != nil {
		return err
	}
	response, err := t.RoundTrip(request)
	if err != nil {
		return err
	}
	return response.Body.Close()
}

type upload struct {
	io.ReadCloser
	progress func()
}

func (u upload) Read(buffer []byte) (int, error) {
	u.progress()
	return u.ReadCloser.Read(buffer)
}

type reply struct {
	body   io.ReadCloser
	call   *exchange
	finish func()
	size   int
}

func (r *reply) Read(buffer []byte) (int, error) {
	n, err := r.body.Read(buffer)
	if r.size += n; r.size > MaxReplyBytes {
		err = fmt.Errorf("the reply exceeds %d MiB; check that this is the right server", MaxReplyBytes>>20)
	}
	if err != nil && err != io.EOF { //nolint:errorlint // only the bare value ends a stream
		err = r.call.fail(err)
	}
	return n, err
}

func (r *reply) Close() error {
	defer r.finish()
	return r.body.Close()
}
