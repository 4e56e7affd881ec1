package proxmox

import (
	"context"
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
	return UPID{Node: fields[1], Kind: fields[5], Guest: fields[6], User: fields[7], text: text}, nil
}

func (u UPID) String() string { return u.text }

func (u UPID) path(suffix string) string {
	return NodePath(u.Node, "/tasks/"+url.PathEscape(u.text)+suffix)
}

// unfinishedTask is a task that was given up on, and goes on.
type unfinishedTask struct{ message string }

func (u *unfinishedTask) Error() string { return u.message }

// await bears with failing polls for as long as with one silent request, so that a task outlives a restart of the API.
func (c *Client) await(ctx context.Context, task UPID, limit time.Duration) error {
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
	for _, line := range c.log(ctx, task) {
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
	lines := c.log(ctx, task)
	if len(lines) == 0 {
		return ""
	}
	return "; its log ends: " + oneLine(strings.Join(lines[max(0, len(lines)-shown):], " | "))
}

// log is empty if it cannot be read, which must not hide the task's own outcome.
func (c *Client) log(ctx context.Context, task UPID) (lines []string) {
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
	var entries []struct{ UPID, Status string }
	if err := c.Get(ctx, NodePath(node, "/tasks?source=active&limit=1000"), &entries); err != nil {
		return nil, err
	}
	for _, entry := range entries {
		// The list also holds tasks that have just ended.
		if task, err := ParseUPID(entry.UPID); err == nil && (entry.Status == "" || strings.EqualFold(entry.Status, "running")) {
			tasks = append(tasks, task)
		}
	}
	return tasks, nil
}
