package lxd

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"net/http"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/canonical/lxd/shared/api"
	"github.com/gorilla/websocket"
	"golang.org/x/sync/errgroup"

	"github.com/brisk-virt/brisk.virt/pkg/module"
	"github.com/brisk-virt/brisk.virt/pkg/poll"
)

// maxProbeOutput bounds what a guest, which is not trusted, can make a probe hold.
const maxProbeOutput = 1 << 20

// Exit is how a command in an instance ended.
type Exit struct {
	Code   int
	Stdout string
}

// Exec runs a command in an instance, for at most timeout.
func (c *Client) Exec(ctx context.Context, instance string, timeout time.Duration, command ...string) (Exit, error) {
	ctx, cancel := context.WithTimeoutCause(ctx, timeout, poll.ErrTimeout)
	defer cancel()
	stdout := &Capture{Limit: maxProbeOutput}
	code, err := c.Stream(ctx, instance, api.InstanceExecPost{Command: command}, Streams{strings.NewReader(""), stdout, io.Discard})
	if err != nil {
		return Exit{}, err
	}
	return Exit{Code: code, Stdout: stdout.String()}, nil
}

// Capture keeps the first Limit bytes of a stream. It may be read while it is written.
type Capture struct {
	Limit int

	mu   sync.Mutex
	text []byte
	cut  bool
}

func (c *Capture) Write(data []byte) (int, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	room := min(len(data), c.Limit-len(c.text))
	c.text, c.cut = append(c.text, data[:room]...), c.cut || room < len(data)
	return len(data), nil
}

func (c *Capture) String() string {
	c.mu.Lock()
	defer c.mu.Unlock()
	return string(c.text)
}

// Cut tells whether the stream was longer than the limit.
func (c *Capture) Cut() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.cut
}

// Streams are a command's standard streams.
type Streams struct {
	Stdin          io.Reader
	Stdout, Stderr io.Writer
}

// Stream runs a command in an instance and returns its exit code, once all of its output is written.
// The end of ctx kills the command.
func (c *Client) Stream(ctx context.Context, instance string, command api.InstanceExecPost, streams Streams) (int, error) {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	command.WaitForWS = true
	operation, err := c.Submit(ctx, Request{Method: http.MethodPost, Path: Path("instances", instance, "exec"), Body: command})
	if err != nil {
		return 0, err
	}
	if operation == nil {
		return 0, fmt.Errorf("%s: %w", c.endpoint, errNotAServer)
	}
	secrets, _ := operation.Metadata["fds"].(map[string]any)
	attach := func(name string) (*websocket.Conn, error) {
		secret, _ := secrets[name].(string)
		socket, err := c.attach(ctx, operation.ID, secret)
		if err == nil {
			context.AfterFunc(ctx, func() { _ = socket.Close() })
		}
		return socket, err
	}
	// The control socket is opened first. The command starts once its three streams are open, and only closing the control
	// socket can kill it.
	control, err := attach("control")
	if err != nil {
		return 0, err
	}
	defer func() { _ = control.Close() }()
	var sockets [3]*websocket.Conn
	var attaching errgroup.Group
	for i := range sockets {
		attaching.Go(func() error {
			return module.Guard(func() (err error) {
				sockets[i], err = attach(strconv.Itoa(i))
				return err
			})
		})
	}
	if err := attaching.Wait(); err != nil {
		return 0, err
	}
	go func() {
		if err := module.Guard(func() error { return feed(sockets[0], streams.Stdin) }); err != nil {
			cancel(err)
		}
	}()
	drained := make(chan error, 2)
	go func() { drained <- module.Guard(func() error { return drain(sockets[1], streams.Stdout) }) }()
	go func() { drained <- module.Guard(func() error { return drain(sockets[2], streams.Stderr) }) }()
	operation, err = c.Wait(ctx, operation, math.MaxInt64)
	// The server reports the exit codes 126 and 127 as failed operations.
	code, exited := operation.Metadata["return"].(float64)
	if _, failed := errors.AsType[OperationError](err); err != nil && (!failed || code <= 0) {
		return 0, err
	} else if !exited || code < 0 {
		return 0, OperationError("the command ended without an exit code")
	}
	if err := cmp.Or(<-drained, <-drained); err != nil {
		return 0, cmp.Or(context.Cause(ctx), fmt.Errorf("%s: %w", c.endpoint, err))
	}
	return int(code), nil
}

// attach opens a websocket without the client library, which gives a busy server only five seconds to answer.
func (c *Client) attach(ctx context.Context, operation, secret string) (*websocket.Conn, error) {
	dialer := websocket.Dialer{
		NetDialContext: c.transport.DialContext, TLSClientConfig: c.transport.TLSClientConfig, Proxy: c.transport.Proxy,
		HandshakeTimeout: poll.Seconds(c.options.APITimeout),
	}
	base := c.endpoint.base()
	base.Scheme = strings.Replace(base.Scheme, "http", "ws", 1)
	socket, response, err := dialer.DialContext(ctx, base.String()+c.scoped(Query(Path("operations", operation, "websocket"), "secret", secret)), nil)
	if response != nil {
		_ = response.Body.Close()
	}
	if errors.Is(err, websocket.ErrBadHandshake) {
		return nil, OperationError("the server gave up on the command before it was attached")
	} else if err != nil {
		return nil, fmt.Errorf("%s: cannot attach to the command: %w", c.endpoint, err)
	}
	return socket, nil
}

// feed sends the input and then its end. A command need not read it all, so only a failure to read the input is an error.
func feed(socket *websocket.Conn, input io.Reader) error {
	for buffer := make([]byte, 128<<10); ; {
		n, err := input.Read(buffer)
		if n > 0 && socket.WriteMessage(websocket.BinaryMessage, buffer[:n]) != nil {
			return nil
		}
		if errors.Is(err, io.EOF) {
			_ = socket.WriteMessage(websocket.TextMessage, nil)
			return nil
		} else if err != nil {
			return fmt.Errorf("cannot read the command's input: %w", err)
		}
	}
}

// drain copies a stream until its end, which is a text message.
func drain(socket *websocket.Conn, into io.Writer) error {
	var failure error
	for {
		kind, message, err := socket.NextReader()
		if err != nil && !websocket.IsCloseError(err, websocket.CloseNormalClosure) {
			return OperationError("the connection closed before the command's output was complete")
		} else if err != nil || kind != websocket.BinaryMessage {
			return failure
		}
		// After a failed write the rest is read and discarded, or the command would block for ever.
		if _, err := io.Copy(into, message); err != nil && failure == nil {
			failure, into = fmt.Errorf("cannot pass on the command's output: %w", err), io.Discard
		}
	}
}
