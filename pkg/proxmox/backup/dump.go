package backup

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/brisk-virt/brisk.virt/pkg/module"
	"github.com/brisk-virt/brisk.virt/pkg/proxmox"
)

// job is one node's part of the backup, in the Python module's shape. A node without work has the id OK.
type job struct {
	Node   string `json:"node"`
	UPID   string `json:"upid"`
	Status string `json:"status"`
	Log    string `json:"log"`

	task *proxmox.UPID
}

// dump starts a task on each node that has guests to back up, so that the nodes work in parallel. One that fails does not
// hold up the others. Guests whose node is unknown are sent to every node, and each node skips those that it does not have.
func (w *Wish) dump(ctx context.Context, nodes []string, due map[string][]string) error {
	var failures []error
	began := false
	for _, node := range nodes {
		part, params := &job{Node: node, UPID: "OK", Status: "unknown"}, w.params()
		if w.mode == "all" && w.maxAge == 0 {
			params["all"] = "1"
		} else if params.Set("vmid", strings.Join(slices.Concat(due[node], due[""]), ",")); params["vmid"] == "" {
			w.jobs = append(w.jobs, part)
			continue
		}
		var err error
		if part.task, err = w.client.Begin(ctx, proxmox.NodePath(node, "/vzdump"), params); part.task != nil {
			part.UPID, began = part.task.String(), true
		} else if err == nil && due[node] != nil {
			err = errors.New("its guests have left it meanwhile; run the task again")
		}
		if err != nil {
			part.UPID, part.Status, failures = "", "failed", append(failures, fmt.Errorf("node '%s': %w", node, err))
		}
		w.jobs = append(w.jobs, part)
	}
	if !began && len(failures) == 0 {
		failures = append(failures, module.Refused(errors.New("no node that was asked has the guests; check node, and that theirs are online")))
	}
	err := errors.Join(append(failures, w.follow(ctx))...)
	w.run.Set(module.Data{"backups": w.jobs})
	if !began && len(failures) == 1 {
		return failures[0]
	}
	return module.Partial(err)
}

// follow awaits the tasks if the task says so, and reads their logs.
func (w *Wish) follow(ctx context.Context) error {
	var failures []error
	deadline := time.Now().Add(w.limit())
	for _, part := range w.jobs {
		if part.task == nil {
			continue
		}
		var err error
		if w.wait {
			if err = w.client.Await(ctx, *part.task, time.Until(deadline).Round(time.Second)); err == nil {
				part.Status = "success"
			} else if proxmox.TaskFailed(err) {
				part.Status = "failed"
			}
		}
		log := w.client.Log(ctx, *part.task)
		if part.Log = strings.Join(log, ", "); err != nil {
			// The exit status only says "job errors", and the end of the log may be about other guests.
			causes := slices.DeleteFunc(log, func(line string) bool { return !strings.HasPrefix(line, "ERROR: Backup of") })
			failures = append(failures, fmt.Errorf("node '%s': %s: %w", part.Node, cmp.Or(module.Abridge(causes), "the backup"), err))
		}
	}
	if w.wait {
		// Playbooks read the first entry, so the nodes without work come last, as in the Python module.
		isIdle := func(part *job) bool { return part.task == nil }
		busy := slices.DeleteFunc(slices.Clone(w.jobs), isIdle)
		w.jobs = append(busy, slices.DeleteFunc(w.jobs, func(part *job) bool { return !isIdle(part) })...)
	}
	return errors.Join(failures...)
}
