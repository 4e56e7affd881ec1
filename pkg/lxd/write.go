package lxd

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/canonical/lxd/shared/api"

	"github.com/brisk-virt/brisk.virt/pkg/httpguard"
	"github.com/brisk-virt/brisk.virt/pkg/module"
	"github.com/brisk-virt/brisk.virt/pkg/poll"
)

// Request is one call that changes something.
type Request struct {
	Method, Path string
	// Body is sent as JSON, or as it is if it is an io.Reader.
	Body   any
	ETag   string
	Header map[string]string
}

// OperationError is the server's error message for a background job that failed.
type OperationError string

func (e OperationError) Error() string { return string(e) }

// Write sends a request and waits for the operation that it starts, if any. An error is
// marked for the runtime: refused when the server turned the request down or rolled it
// back, and a conflict when another writer was in the way.
func (c *Client) Write(ctx context.Context, request Request) (*api.Operation, error) {
	operation, err := c.Submit(ctx, request)
	if err != nil || operation == nil {
		return nil, err
	}
	operation, err = c.Wait(ctx, operation, poll.Seconds(c.options.OperationTimeout))
	if _, failed := errors.AsType[OperationError](err); failed {
		err = mark(err)
	}
	return operation, err
}

// Submit is Write without the wait. The operation is nil when the call is already complete.
func (c *Client) Submit(ctx context.Context, request Request) (*api.Operation, error) {
	response, _, err := c.send(ctx, request)
	if guarded, ok := errors.AsType[*httpguard.Error](err); ok && !guarded.Sent || api.StatusErrorCheck(err) {
		return nil, mark(err)
	}
	if err != nil || response.Type != api.AsyncResponse {
		return nil, err
	}
	var operation api.Operation
	return &operation, c.decode(response, &operation)
}

// Rewrite calls next and sends the request that it returns, until that is nil. next must read the object afresh, because on
// LXD 5.0 an ETag does not prevent every lost update. Rewrite sets wrote at the first write that succeeds. After that it
// retries if another writer interferes.
func Rewrite(wrote *bool, next func() (*Request, error), write func(Request) error) error {
	const tries = 10
	for range tries {
		request, err := next()
		if request == nil || err != nil {
			return err
		}
		if err = write(*request); err != nil && (!*wrote || !IsBusy(err)) {
			return err
		}
		*wrote = true
	}
	return errors.New("the server does not keep the settings as written; look for another writer, or a value that it respells")
}

// Edit calls Rewrite for the object at a path. change returns the body to put, or nil if there is nothing to change. wrote
// says that the step has already had an effect.
func Edit[T any](ctx context.Context, c *Client, path string, wrote bool, change func(now *T) (body any, err error), write func(context.Context, Request) error) error {
	err := Rewrite(&wrote, func() (*Request, error) {
		now := new(T)
		etag, err := c.GetTagged(ctx, path, now)
		if err != nil {
			return nil, module.Refused(err)
		}
		body, err := change(now)
		if body == nil || err != nil {
			return nil, module.Refused(err)
		}
		return &Request{Method: http.MethodPut, Path: path, Body: body, ETag: etag}, nil
	}, func(request Request) error { return write(ctx, request) })
	if wrote {
		return module.Partial(err)
	}
	return err
}

// IsServersWord tells whether the server itself refused the request or failed the job. After any other error, the outcome is
// unknown.
func IsServersWord(err error) bool {
	_, failed := errors.AsType[OperationError](err)
	return failed || api.StatusErrorCheck(err)
}

// IsBusy tells whether a write failed only because of another one.
func IsBusy(err error) bool {
	return api.StatusErrorCheck(err, http.StatusPreconditionFailed) || busy.In(err)
}

func mark(err error) error {
	switch {
	case savedAnyway.In(err):
		return err
	case IsBusy(err):
		return module.Conflict(err)
	}
	return module.Refused(err)
}

var errLostTrack = errors.New("lost track of operation")

// longPoll is how long the server may hold one request for an operation's end.
// It is short, so that a server that has gone silent is noticed.
const longPoll = 5 * time.Second

// Wait follows an operation to its final status. It keeps waiting after any other answer, such as one from a cluster member
// that only forwards.
func (c *Client) Wait(ctx context.Context, operation *api.Operation, timeout time.Duration) (*api.Operation, error) {
	ctx, path := module.Live(ctx), Path("operations", operation.ID)
	hold := max(time.Second, min(longPoll, timeout, poll.Seconds(c.options.APITimeout)/4)).Truncate(time.Second)
	err := poll.Until(ctx, timeout, 100*time.Millisecond, func() (bool, error) {
		if operation.StatusCode.IsFinal() {
			return true, nil
		}
		var now api.Operation
		err := c.Get(httpguard.Allow(ctx, hold), fmt.Sprintf("%s/wait?timeout=%.0f", path, hold.Seconds()), &now)
		// Some servers answer with an error both when the hold ends and when the job fails.
		if api.StatusErrorCheck(err) {
			err = c.Get(ctx, path, &now)
		}
		if err == nil {
			operation = &now
		}
		return operation.StatusCode.IsFinal(), err
	})
	switch {
	case errors.Is(err, poll.ErrTimeout):
		return operation, fmt.Errorf("%s: operation %s is still running after %s%s; it carries on, so run the task again, or raise operation_timeout: %w",
			c.endpoint, operation.ID, timeout, progress(operation), err)
	case api.StatusErrorCheck(err):
		// The error is not wrapped, because its status is about the operation's record and not about the object.
		return operation, fmt.Errorf("%s: %w %s (%s), as when the daemon restarts; run the task again", c.endpoint, errLostTrack, operation.ID, err.Error())
	case err == nil && operation.StatusCode != api.Success:
		if operation.Err == "" {
			return operation, OperationError("the operation ended as " + operation.Status)
		}
		return operation, OperationError(operation.Err)
	}
	return operation, err
}

func progress(operation *api.Operation) (text string) {
	for _, key := range slices.Sorted(maps.Keys(operation.Metadata)) {
		if value, ok := operation.Metadata[key].(string); ok && strings.HasSuffix(key, "_progress") {
			text += fmt.Sprintf(" (%s: %s)", strings.TrimSuffix(key, "_progress"), value)
		}
	}
	return text
}
