package pvesim

import (
	"context"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"sync"
	"time"
)

// Always is the Times of a fault that never wears off.
const Always = -1

// Fault makes matching requests fail or wait.
type Fault struct {
	// Match is a regular expression searched in "METHOD /path", such as "^POST .*/clone$". Empty matches all.
	Match string
	// Skip lets so many matching requests pass first. Times is how many are spoiled: once if 0, or Always.
	Skip, Times int
	// Before runs before the request is handled, and may call the Server. Tests use it to let another client win a race.
	Before func()
	// Delay holds the request back. It ends early if the client gives up.
	Delay time.Duration
	// Status and Message replace the reply: 595 "Connection refused", 596 "Connection timed out".
	Status  int
	Message string
	// Drop closes the connection without a reply.
	Drop bool
	// After lets the request take effect although Status or Drop spoils its reply.
	After bool

	pattern *regexp.Regexp
}

// TaskFault makes matching tasks fail, warn or take longer.
type TaskFault struct {
	// Type is the task's type, such as "qmclone". Empty matches all.
	Type string
	// Times is how many tasks are spoiled: one if 0, or Always.
	Times int
	// Duration replaces Settings.TaskDuration.
	Duration time.Duration
	// Log is added to the task's log.
	Log []string
	// Warning is logged, and makes the exit status "WARNINGS: 1".
	Warning string
	// Error fails the task in the middle of its work. It cleans up as the real task does.
	Error string
}

// Inject adds a fault. A request suffers the first one that is due.
func (s *Server) Inject(fault Fault) {
	defer s.enter()()
	fault.pattern = regexp.MustCompile(fault.Match)
	s.faults = append(s.faults, &fault)
}

// InjectTask adds a fault for tasks that start from now on.
func (s *Server) InjectTask(fault TaskFault) {
	defer s.enter()()
	s.taskFaults = append(s.taskFaults, &fault)
}

// HoldTasks keeps tasks of a type in the middle of their work, locks and all, until release is called.
// The empty type holds all tasks.
func (s *Server) HoldTasks(taskType string) (release func()) {
	defer s.enter()()
	s.heldTasks[taskType]++
	return sync.OnceFunc(func() {
		defer s.enter()()
		s.heldTasks[taskType]--
	})
}

// HoldFileLock takes a guest's file lock until release is called. See Settings.FileLockTimeout.
func (s *Server) HoldFileLock(id int) (release func()) {
	defer s.enter()()
	unlock, err := s.lockFile(id, time.Minute)
	s.must(err)
	return sync.OnceFunc(func() {
		defer s.enter()()
		unlock()
	})
}

// SetNodeUp kills or revives a node. A dead one answers 595, and its guests have no name in the cluster list.
func (s *Server) SetNodeUp(node string, up bool) {
	defer s.enter()()
	s.nodeIsUp[node] = up
	s.sampleGuests()
}

// ExpireTickets ends every session.
func (s *Server) ExpireTickets() {
	defer s.enter()()
	clear(s.tickets)
}

// Tolerate accepts schema violations that mention the phrase, for a test that sends bad input on purpose.
func (s *Server) Tolerate(phrase string) {
	defer s.enter()()
	s.tolerated = append(s.tolerated, phrase)
}

// Violations lists the requests and replies that broke the API schema and were not tolerated.
func (s *Server) Violations() []string {
	defer s.enter()()
	return slices.DeleteFunc(slices.Clone(s.violations), func(violation string) bool {
		return slices.ContainsFunc(s.tolerated, func(phrase string) bool { return strings.Contains(violation, phrase) })
	})
}

func (s *Server) noteViolations(request *Request, faults []string) {
	for _, fault := range faults {
		if text := fmt.Sprintf("%s violates the API schema: %s", request, fault); !slices.Contains(s.violations, text) {
			s.violations = append(s.violations, text)
		}
	}
}

// admit logs a request and returns the fault to apply. The zero Fault does nothing.
func (s *Server) admit(request *Request) Fault {
	defer s.enter()()
	s.requests = append(s.requests, request)
	for i, fault := range s.faults {
		if !fault.pattern.MatchString(request.String()) {
			continue
		}
		if fault.Skip > 0 {
			fault.Skip--
			continue
		}
		if wearsOff(&fault.Times) {
			s.faults = slices.Delete(s.faults, i, i+1)
		}
		return *fault
	}
	return Fault{}
}

func (s *Server) faultOfTask(taskType string) TaskFault {
	for i, fault := range s.taskFaults {
		if fault.Type == "" || fault.Type == taskType {
			if wearsOff(&fault.Times) {
				s.taskFaults = slices.Delete(s.taskFaults, i, i+1)
			}
			return *fault
		}
	}
	return TaskFault{}
}

func wearsOff(times *int) bool {
	if *times == Always {
		return false
	}
	*times--
	return *times <= 0
}

func (f Fault) spoilsReply() bool { return f.Drop || f.Status != 0 }

func (f Fault) precede(ctx context.Context) {
	if f.Before != nil {
		f.Before()
	}
	if f.Delay > 0 {
		select {
		case <-time.After(f.Delay):
		case <-ctx.Done():
		}
	}
}
