package pvesim

import (
	"runtime"
	"slices"
	"time"
)

// Crash cuts the power of every node and brings it back. Each running task dies in the middle of its work and
// cleans nothing up, so that locks and half-made volumes stay. All guests are stopped afterwards.
// HoldTasks keeps a task at that point until the crash comes.
func (s *Server) Crash() {
	defer s.enter()()
	running := slices.DeleteFunc(slices.Clone(s.tasks), func(t *task) bool { return t.ExitStatus != "" })
	for _, t := range running {
		t.doomed, t.overruled = true, true
	}
	if !s.await(time.Minute, func() bool { return !slices.ContainsFunc(running, func(t *task) bool { return t.ExitStatus == "" }) }) {
		s.fatalf("pvesim: tasks outlive the crash")
	}
	for _, g := range s.guests {
		g.status = Stopped
	}
}

// AwaitTask reports whether a task was in the middle of its work within the limit.
func (s *Server) AwaitTask(limit time.Duration) bool {
	defer s.enter()()
	return s.await(limit, func() bool {
		return slices.ContainsFunc(s.tasks, func(t *task) bool { return t.toiling })
	})
}

// dieIfDoomed ends a worker that Crash has marked, as a power cut would. Only its deferred calls run, which free its file
// locks.
func (t *task) dieIfDoomed() {
	if t.doomed {
		t.ExitStatus = "unexpected status"
		runtime.Goexit()
	}
}

// HalfCopied is the Data of a volume whose copy has not ended.
const HalfCopied = "half copied"

// toilOnCopy calls toil, and marks the copy as half copied meanwhile.
func (t *task) toilOnCopy(copied *Volume) error {
	data := copied.Data
	copied.Data = HalfCopied
	err := t.toil()
	copied.Data = data
	return err
}
