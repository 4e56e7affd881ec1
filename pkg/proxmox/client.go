package proxmox

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	pve "github.com/luthermonson/go-proxmox"

	"github.com/brisk-virt/brisk.virt/pkg/module"
	"github.com/brisk-virt/brisk.virt/pkg/poll"
	"github.com/brisk-virt/brisk.virt/pkg/proxmox/property"
)

// Client is a connection to a cluster. Its reads may run in parallel.
type Client struct {
	Limits Limits
	root   bool
	*connection
}

// connection is what the Clients of one task share.
type connection struct {
	run           *module.Run
	address, user string
	patience      time.Duration
	http          *http.Client

	mu          sync.Mutex
	api         *pve.Client
	ticket      string
	loggedIn    time.Time
	hiddenWords []string
	// reserved holds the ids that a fleet means to give to new guests.
	reserved map[int]bool
}

// WithTimeout returns a client on the same connection that waits as a task's timeout says, in seconds.
func (c *Client) WithTimeout(timeout int) *Client {
	return &Client{Limits: limits(timeout), root: c.root, connection: c.connection}
}

// IsRoot tells whether the server will allow what it keeps for root. A token of root's does not count.
func (c *Client) IsRoot() bool { return c.root }

// Limits say how long the server's tasks are awaited.
type Limits struct {
	// Task is for most work, and Copy for work whose time grows with a disk or with memory.
	Task, Copy time.Duration
	chosen     bool
}

// StopGrace is the extra time that the server gets to finish after a guest's shutdown timeout.
const StopGrace = 30 * time.Second

// DefaultTimeout is the timeout that the Python modules have, which is too short for a copy.
const DefaultTimeout = 30

func limits(timeout int) Limits {
	if timeout == DefaultTimeout || timeout == 0 {
		return Limits{Task: poll.Seconds(DefaultTimeout), Copy: time.Hour}
	}
	return Limits{Task: poll.Seconds(timeout), Copy: poll.Seconds(timeout), chosen: true}
}

// Start returns how long to wait for a VM to start. Unless the task sets a timeout, that is longer than the server waits for
// QEMU.
func (l Limits) Start(config map[string]string) time.Duration {
	if l.chosen {
		return l.Task
	}
	slots := map[string]int{}
	for key := range config {
		slots[property.Family(key)]++
	}
	format, _ := property.FormatOf("memory")
	memory, _ := format.Parse(config["memory"])
	seconds := max(DefaultTimeout, Text(memory["current"]).Int()/1024)
	if slots["hostpci"] > 0 {
		seconds *= 4
	}
	if config["hugepages"] != "" {
		seconds = max(seconds, 150)
	}
	return poll.Seconds(seconds+5*slots["net"]) + StopGrace
}

// Params are a call's parameters. The server takes numbers as text, and booleans as 0 and 1.
type Params map[string]string

// Set adds a parameter, unless it is empty.
func (p Params) Set(key, value string) Params {
	if value != "" {
		p[key] = value
	}
	return p
}

// Flag adds a boolean, if it is true. Older servers refuse even a false one that they do not know.
func (p Params) Flag(key string, on bool) Params {
	if on {
		p[key] = "1"
	}
	return p
}

// Text is a value that the server sends as a string or as a number, depending on its version.
type Text string

// UnmarshalJSON implements json.Unmarshaler.
func (t *Text) UnmarshalJSON(data []byte) error {
	switch data[0] {
	case '"':
		return json.Unmarshal(data, (*string)(t))
	case 'n':
		*t = ""
	case 't':
		*t = "1"
	case 'f':
		*t = "0"
	default:
		*t = Text(data)
	}
	return nil
}

// Int is the value as a number, or 0.
func (t Text) Int() int {
	number, _ := strconv.Atoi(string(t))
	return number
}

// Get reads a path, with its query, into a value. Numbers in untyped values keep their digits.
// Within a preview, the server is asked for each path once.
func (c *Client) Get(ctx context.Context, path string, into any) error {
	data, err := module.Remember(ctx, path, func() (json.RawMessage, error) {
		data, err := c.call(ctx, http.MethodGet, path, nil)
		for try := 1; try < 3 && status(err) == pve.StatusNodeRequestFailed; try++ {
			data, err = c.call(ctx, http.MethodGet, path, nil)
		}
		return data, err
	})
	if err != nil {
		return err
	}
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.UseNumber()
	// A valid read never returns null, so null must not be taken for an empty list.
	if decoder.Decode(into) != nil || string(data) == "null" {
		return c.explain(errNotTheAPI)
	}
	return nil
}

func (c *Client) call(ctx context.Context, method, path string, params Params) (data json.RawMessage, err error) {
	api, err := c.session(ctx)
	if err != nil {
		return nil, err
	}
	if params == nil {
		params = Params{}
	}
	switch {
	case method == http.MethodPost:
		err = api.Post(ctx, path, params, &data)
	case method == http.MethodPut:
		err = api.Put(ctx, path, params, &data)
	case method == http.MethodDelete && len(params) > 0:
		err = api.DeleteWithParams(ctx, path, params, &data)
	default:
		err = api.Req(ctx, method, path, nil, &data)
	}
	return data, c.explain(err)
}

// Write sends a change and awaits its task, for at most the limit. The error says what is known
// of the effect. It is sent again only when the server says that it was too busy, and has cleaned up.
func (c *Client) Write(ctx context.Context, method, path string, params Params, limit time.Duration) error {
	c.hideArguments(params["args"])
	var err error
	waited := poll.Until(ctx, limit, time.Second, func() (bool, error) {
		err = c.writeOnce(ctx, method, path, params, limit)
		return !guestBusy.In(err) && (!IsStorageBusy(err) || !undoesItself(path, params)), nil
	})
	if waited != nil && !errors.Is(waited, poll.ErrTimeout) {
		return module.Refused(waited)
	}
	if IsStorageBusy(err) {
		err = fmt.Errorf("%w; the storage is busy, so run fewer such tasks at once, as with throttle, or raise timeout", err)
	}
	return markEffect(err)
}

// undoesItself tells whether a call is safe to repeat, because it leaves no stray volume when it fails. If an update got
// halfway, its digest makes the repeat fail. A restore is not safe, since it leaves an empty VM.
func undoesItself(path string, params Params) bool {
	call := path[strings.LastIndex(path, "/")+1:]
	return slices.Contains([]string{"clone", "config", "move_disk", "resize", "qemu", "lxc"}, call) && params["archive"] == ""
}

func (c *Client) writeOnce(ctx context.Context, method, path string, params Params, limit time.Duration) error {
	data, err := c.call(ctx, method, path, params)
	if err != nil {
		return namePrivilege(path, params, err)
	}
	return c.follow(ctx, data, limit)
}

// parallelReads keeps a large cluster's nodes, or guests, from being asked all at once.
const parallelReads = 8

// keptConnections is more than an inventory uses at once, since each new connection costs a TLS handshake.
const keptConnections = 128

// Each calls read for every index below count, a few at a time, and returns the errors by index.
func Each(count int, read func(index int) error) []error {
	failures := make([]error, count)
	var group sync.WaitGroup
	turns := make(chan struct{}, parallelReads)
	for index := range count {
		turns <- struct{}{}
		group.Go(func() {
			failures[index] = module.Guard(func() error { return read(index) })
			<-turns
		})
	}
	group.Wait()
	return failures
}
