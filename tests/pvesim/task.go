package pvesim

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"
)

// Task is a worker that the cluster has run or is running.
type Task struct {
	UPID, Node, Type, User string
	VMID                   int
	// ExitStatus is empty while the task runs.
	ExitStatus string
	Log        []string
}

type task struct {
	Task
	server    *Server
	pid       int
	subject   string // empty for a task that is about no one thing
	started   time.Time
	fault     TaskFault
	warnings  int
	overruled bool
	// toiling is true while the task is in toil. doomed makes it die there.
	toiling, doomed bool
}

func (s *Server) newTask(c *call, taskType string, id int) *task {
	t := &task{Task: Task{Node: c.node, Type: taskType, User: c.user.Name, VMID: id}, server: s, started: time.Now()}
	t.pid, t.subject = 4096+len(s.tasks), cmp.Or(c.about, strings.TrimPrefix(strconv.Itoa(id), "0"))
	t.UPID = fmt.Sprintf("UPID:%s:%08X:%08X:%08X:%s:%s:%s:", t.Node, t.pid, t.pid*97, t.started.Unix(), taskType, t.subject, t.User)
	return t
}

// fork starts a worker and returns its UPID.
func (s *Server) fork(c *call, taskType string, id int, work func(*task) error) string {
	t := s.newTask(c, taskType, id)
	t.fault = s.faultOfTask(taskType)
	s.tasks = append(s.tasks, t)
	s.background(func() { t.end(work(t)) })
	return t.UPID
}

// forkLocked starts a worker that holds the file lock of the call's guest, and fails if the guest has gone.
func (s *Server) forkLocked(c *call, taskType string, work func(*task) error) string {
	return s.fork(c, taskType, c.guest.id, func(t *task) error {
		unlock, err := s.lockGuest(c)
		if err != nil {
			return err
		}
		defer unlock()
		return work(t)
	})
}

func (t *task) logf(format string, args ...any) {
	t.Log = append(t.Log, strings.Split(fmt.Sprintf(format, args...), "\n")...)
}

func (t *task) warnf(format string, args ...any) {
	t.warnings++
	t.logf("WARN: "+format, args...)
}

// toil is the part of a task that takes time, and where injected faults strike.
func (t *task) toil() error {
	s := t.server
	t.Log = append(t.Log, t.fault.Log...)
	t.toiling = true
	s.pause(cmp.Or(t.fault.Duration, s.settings.TaskDuration))
	s.await(math.MaxInt64, func() bool { return t.doomed || s.heldTasks[t.Type]+s.heldTasks[""] == 0 })
	t.toiling = false
	t.dieIfDoomed()
	if t.fault.Warning != "" {
		t.warnf("%s", t.fault.Warning)
	}
	if t.fault.Error != "" {
		return die("%s", t.fault.Error)
	}
	return nil
}

func (t *task) end(err error) {
	switch {
	case err != nil:
		t.ExitStatus = strings.ReplaceAll(err.Error(), "\n", " ")
		t.logf("TASK ERROR: %s", t.ExitStatus)
	case t.warnings > 0:
		t.ExitStatus = fmt.Sprintf("WARNINGS: %d", t.warnings)
		t.logf("TASK %s", t.ExitStatus)
	default:
		t.ExitStatus = "OK"
		t.logf("TASK OK")
	}
}

func (t *task) describe() object {
	return object{
		"upid": t.UPID, "node": t.Node, "type": t.Type, "id": t.subject, "user": t.User,
		"pid": t.pid, "pstart": t.pid * 97, "starttime": t.started.Unix(),
	}
}

func (s *Server) findTask(c *call) (*task, error) {
	for _, t := range slices.Backward(s.tasks) {
		if t.UPID == c.params["upid"] && t.Node == c.node {
			if t.User == c.user.Name {
				return t, nil
			}
			return t, c.user.need("/nodes/"+c.node, "Sys.Audit")
		}
	}
	return nil, badParam("upid", "no such task")
}

func (s *Server) taskStatus(c *call) (any, error) {
	t, err := s.findTask(c)
	if err != nil {
		return nil, err
	}
	status := t.describe()
	status["status"] = "running"
	if t.ExitStatus != "" {
		status["status"], status["exitstatus"] = "stopped", t.ExitStatus
	}
	return status, nil
}

func (s *Server) taskLog(c *call) (any, error) {
	t, err := s.findTask(c)
	if err != nil {
		return nil, err
	}
	if len(t.Log) == 0 {
		return []object{{"n": 1, "t": "no content"}}, nil
	}
	lines, limit := []object{}, c.number("limit", 50)
	for i := c.number("start", 0); i < len(t.Log) && (limit == 0 || len(lines) < limit); i++ {
		lines = append(lines, object{"n": i + 1, "t": t.Log[i]})
	}
	return lines, nil
}

func (s *Server) listTasks(c *call) (any, error) {
	list, source := []object{}, cmp.Or(c.params["source"], "archive")
	for _, t := range slices.Backward(s.tasks) {
		switch {
		case t.Node != c.node, c.number("vmid", t.VMID) != t.VMID, cmp.Or(c.params["typefilter"], t.Type) != t.Type,
			source != "all" && (source == "active") != (t.ExitStatus == ""),
			t.User != c.user.Name && !c.user.has("/nodes/"+c.node, "Sys.Audit"),
			t.started.Unix() < int64(c.number("since", 0)), len(list) >= c.number("limit", 50):
			continue
		}
		entry := t.describe()
		entry["status"] = cmp.Or(t.ExitStatus, "RUNNING")
		list = append(list, entry)
	}
	return list, nil
}

const exclusive = -1

func lockTimeout(id int) error {
	return die("can't lock file '/var/lock/qemu-server/lock-%d.conf' - got timeout", id)
}

func (s *Server) lockFile(id int, limit time.Duration) (unlock func(), err error) {
	if !s.await(limit, func() bool { return s.fileLocks[id] == 0 }) {
		return nil, lockTimeout(id)
	}
	s.fileLocks[id] = exclusive
	return func() { delete(s.fileLocks, id) }, nil
}

// shareFileLock lets several clones read one source.
func (s *Server) shareFileLock(id int, limit time.Duration) (unlock func(), err error) {
	if !s.await(limit, func() bool { return s.fileLocks[id] != exclusive }) {
		return nil, lockTimeout(id)
	}
	s.fileLocks[id]++
	return func() { s.fileLocks[id]-- }, nil
}

// lockGuest takes the file lock of the call's guest, which may have gone or been replaced by then.
func (s *Server) lockGuest(c *call) (unlock func(), err error) {
	if unlock, err = s.lockFile(c.guest.id, s.settings.FileLockTimeout); err != nil {
		return nil, err
	}
	if s.guests[c.guest.id] != c.guest || c.guest.node != c.node {
		unlock()
		return nil, noConfig(c.node, c.kind, c.guest.id)
	}
	return unlock, nil
}
