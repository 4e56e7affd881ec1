package proxmox

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/brisk-virt/brisk.virt/pkg/poll"
)

// UPID identifies a task of the server's.
type UPID struct {
	// Node runs the task, and Guest is the id that it is about: for a clone, the source's.
	Node, Kind, Guest string
	User, text        string
	Began             time.Time
}

// ParseUPID reads UPID:node:PID:PSTART:START:kind:id:user:.
func ParseUPID(text string) (UPID, error) {
	fields := strings.Split(text, ":")
	valid := len(fields) == 9 && fields[0] == "UPID" && fields[8] == "" && fields[5] != "" &&
		fields[1] != "" && !strings.Contains(fields[1], ".") && !strings.ContainsAny(text, "/ \t\r\n")
	for i := 2; valid && i <= 4; i++ {
		_, err := strconv.ParseUint(fields[i], 16, 64)
		valid = err == nil
	}
	if !valid {
		return UPID{}, fmt.Errorf("%q is not the id of a task", oneLine(text))
	}
	began, _ := strconv.ParseInt(fields[4], 16, 64)
	return UPID{Node: fields[1], Kind: fields[5], Guest: fields[6], User: fields[7], text: text, Began: time.Unix(began, 0)}, nil
}

func (u UPID) String() string { return u.text }

func (u UPID) path(suffix string) string {
	return NodePath(u.Node, "/tasks/"+url.PathEscape(u.text)+suffix)
}

// taskIn reads the task's id from the answer to a write. It returns nil if no task was started, which a backup reports as
// "OK".
func (c *Client) taskIn(data json.RawMessage) (*UPID, error) {
	var text string
	if len(data) > 0 && json.Unmarshal(data, &text) != nil {
		return nil, c.explain(errNotTheAPI)
	} else if text == "" || text == "OK" {
		return nil, nil
	}
	task, err := ParseUPID(text)
	if err != nil {
		return nil, c.explain(errNotTheAPI)
	}
	return &task, nil
}

// follow awaits the task that a write has started, if any.
func (c *Client) follow(ctx context.Context, data json.RawMessage, limit time.Duration) error {
	task, err := c.taskIn(data)
	if task == nil {
		return err
	}
	return c.Await(ctx, *task, limit)
}

// Begin is a POST that does not await its task, which is nil if there is none.
func (c *Client) Begin(ctx context.Context, path string, params Params) (task *UPID, err error) {
	data, err := c.call(ctx, http.MethodPost, path, params)
	if err == nil {
		task, err = c.taskIn(data)
	}
	return task, markEffect(err)
}

// unfinishedTask is the error for a task that we stopped waiting for, and that is still running.
type unfinishedTask struct{ message string }

func (u *unfinishedTask) Error() string { return u.message }

// Await waits for a task to end. It tolerates failing polls for as long as api_timeout, so that it survives a restart of the
// API.
func (c *Client) Await(ctx context.Context, task UPID, limit time.Duration) error {
	var state struct{ Status, ExitStatus string }
	answered := time.Now()
	err := poll.Until(ctx, limit, time.Second, func() (bool, error) {
		err := c.Get(ctx, task.path("/status"), &state)
		if err == nil && state.Status != "running" && state.Status != "stopped" {
			err = c.explain(errNotTheAPI)
		}
		if err == nil {
			answered = time.Now()
			return state.Status == "stopped", nil
		}
		if refused := status(err) >= http.StatusBadRequest && status(err) < http.StatusInternalServerError; refused || time.Since(answered) >= c.patience {
			return false, err
		}
		return false, nil
	})
	switch {
	case errors.Is(err, poll.ErrTimeout):
		return &unfinishedTask{fmt.Sprintf("timeout: after %s, %s; raise timeout, or run the task again to wait for it", limit, c.progress(ctx, task))}
	case err != nil:
		return &unfinishedTask{fmt.Sprintf("%v (the task %s may go on; run this one again)", err, task)}
	case strings.HasPrefix(state.ExitStatus, "WARNINGS"):
		c.passOnWarnings(ctx, task, state.ExitStatus)
	case state.ExitStatus != "OK":
		return &serverError{cause: oneLine(c.withoutArguments(state.ExitStatus)), detail: fmt.Sprintf(" (task %s%s)", task, c.logEnd(ctx, task))}
	}
	return nil
}

func (c *Client) progress(ctx context.Context, task UPID) string {
	return fmt.Sprintf("the task %s still runs, and goes on%s", task, c.logEnd(ctx, task))
}

func (c *Client) passOnWarnings(ctx context.Context, task UPID, exit string) {
	warned := false
	for _, line := range c.Log(ctx, task) {
		if warning, ok := strings.CutPrefix(line, "WARN:"); ok {
			c.run.Warn(fmt.Sprintf("%s %s: %s", task.Kind, task.Guest, oneLine(warning)))
			warned = true
		}
	}
	if !warned {
		c.run.Warn(fmt.Sprintf("the task %s ended with %s; see its log", task, exit))
	}
}

func (c *Client) logEnd(ctx context.Context, task UPID) string {
	const shown = 5
	lines := c.Log(ctx, task)
	if len(lines) == 0 {
		return ""
	}
	return "; its log ends: " + oneLine(strings.Join(lines[max(0, len(lines)-shown):], " | "))
}

// Log is empty if it cannot be read, which must not hide the task's own outcome.
func (c *Client) Log(ctx context.Context, task UPID) (lines []string) {
	var entries []struct{ T string }
	_ = c.Get(ctx, task.path("/log?limit=0"), &entries)
	for _, entry := range entries {
		if entry.T != "" {
			lines = append(lines, c.withoutArguments(entry.T))
		}
	}
	return lines
}

// activeTasks lists what runs on a node, as far as the user may see it.
func (c *Client) activeTasks(ctx context.Context, node string) (tasks []UPID, err error) {
	listed, err := c.Tasks(ctx, node, "source=active&limit=1000")
	for _, task := range listed {
		// The list also holds tasks that have just ended.
		if task.Runs() {
			tasks = append(tasks, task.UPID)
		}
	}
	return tasks, err
}

// Task is an entry of a node's list of tasks.
type Task struct {
	UPID
	Status string
}

// Runs tells whether the task is still running.
func (t Task) Runs() bool { return t.Status == "" || strings.EqualFold(t.Status, "running") }

// Succeeded tells that the task has ended well, perhaps with warnings.
func (t Task) Succeeded() bool { return t.Status == "OK" || strings.HasPrefix(t.Status, "WARNINGS") }

// Tasks lists the tasks that match a query, newest first, as far as the user may see them.
func (c *Client) Tasks(ctx context.Context, node, query string) (tasks []Task, err error) {
	var entries []struct{ UPID, Status string }
	err = c.Get(ctx, NodePath(node, "/tasks?"+query), &entries)
	for _, entry := range entries {
		if id, err := ParseUPID(entry.UPID); err == nil {
			tasks = append(tasks, Task{id, entry.Status})
		}
	}
	return tasks, err
}
