package lxd_test

import (
	"fmt"
	"net/http"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/canonical/lxd/shared/api"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/brisk-virt/brisk.virt/tests/harness"
	"github.com/brisk-virt/brisk.virt/tests/lab"
)

func (g guest) initPID() int64 {
	var state api.InstanceState
	g.Query(g.t, "GET", g.path("/state"), nil, &state)
	require.Positive(g.t, state.Pid)
	return state.Pid
}

// monitor returns a function that sends a signal to the container's monitor, which is the parent of its init.
func (g guest) monitor() (signal func(name string)) {
	// Process ids are those of the lab's namespace.
	_, rest, found := strings.Cut(g.Namespace.Run(g.t, "cat", fmt.Sprintf("/proc/%d/status", g.initPID())), "PPid:")
	require.True(g.t, found)
	monitor := strings.Fields(rest)[0]
	require.Contains(g.t, g.Namespace.Run(g.t, "cat", "/proc/"+monitor+"/cmdline"), g.Dir, "this is not the monitor")
	return func(name string) {
		assert.NoError(g.t, g.Namespace.Command("sh", "-c", "kill -"+name+" "+monitor).Run())
	}
}

// stall suspends the container's monitor, and returns a function that resumes it.
func (g guest) stall() (resume func()) {
	signal := g.monitor()
	signal("STOP")
	resume = sync.OnceFunc(func() { signal("CONT") })
	g.t.Cleanup(resume)
	return resume
}

// stallAt suspends the monitor for a while, from the task's first request with a method. Done waits for the end of that.
func (g guest) stallAt(task harness.Task, method string, span time.Duration) (stalling harness.Task, done func()) {
	signal, over := g.monitor(), make(chan struct{})
	begin := sync.OnceFunc(func() {
		signal("STOP")
		time.AfterFunc(span, func() { signal("CONT"); close(over) })
	})
	return g.intercept(task, method, func(w http.ResponseWriter, r *http.Request, upstream http.Handler) {
		begin()
		upstream.ServeHTTP(w, r)
	}), func() { <-over }
}

func TestSafetyShortSpellOfErrorIsWaitedOut(t *testing.T) {
	onOwn(t, func(t *testing.T, s site) {
		g := s.guest().in("started")
		pid := g.initPID()
		options := args{"force_stop": true, "timeout": 300, "wait_for_ipv4_addresses": true}
		for _, task := range []harness.Task{g.want(options), s.task("lxd_fleet", args{"instances": args{g.name: options}})} {
			// The server calls it Error after five seconds.
			task, done := g.stallAt(task, "GET", 8*time.Second)
			assert.False(t, task.OK(t).Changed())
			done()
			assert.Equal(t, pid, g.initPID())
		}
	})
}

func TestSafetyLastingErrorIsNotKilledUnasked(t *testing.T) {
	onOwn(t, func(t *testing.T, s site) {
		g := s.guest().in("started")
		pid := g.initPID()
		resume := g.stall()
		assert.False(t, g.want(args{"timeout": 1, "api_timeout": 120}).Fails(t, "still Error", "force_stop").Changed())
		resume()
		assert.Equal(t, pid, g.initPID())
	})
}

func TestSafetyLastingErrorYieldsToForceOrToAStop(t *testing.T) {
	lab.Slow(t)
	t.Parallel()
	// The tasks only sleep, so they need not take turns as parallel subtests would.
	var group sync.WaitGroup
	defer group.Wait()
	for name, c := range map[string]struct {
		options   args
		ephemeral bool
		writes    []string
		refusal   string
	}{
		"forced":    {options: args{"force_stop": true}, writes: []string{"stop by force", "start"}},
		"stopped":   {options: args{"state": "stopped"}, writes: []string{"stop by force"}},
		"restarted": {options: args{"state": "restarted"}, refusal: "still Error"},
		"present":   {options: args{"state": "present"}, refusal: "still Error"},
		"ephemeral": {options: args{"force_stop": true}, ephemeral: true, refusal: "would delete it"},
	} {
		group.Go(func() {
			t.Run(name, func(t *testing.T) {
				f := newFake(t, api.Error)
				f.set(func() { f.instance.Ephemeral = c.ephemeral })
				// A project of its own gives each task a lock of its own.
				result := f.task(c.options).With(args{"timeout": 1, "project": name}).Run(t)
				assert.Equal(t, c.refusal != "", result.Failed(), result.Msg())
				assert.Contains(t, result.Msg(), c.refusal)
				assert.Equal(t, "error", result["old_state"])
				f.set(func() { assert.Equal(t, c.writes, f.writes) })
			})
		})
	}
}

func TestSafetyTimeoutOfZeroDoesNotCutThePower(t *testing.T) {
	onBoth(t, func(t *testing.T, s site) {
		g := s.guest().in("started")
		harness.Refuses(t, g.want(args{"state": "stopped", "timeout": 0}), g.state, "would kill it", "force_stop")
		harness.Refuses(t, g.want(args{"state": "restarted", "timeout": 0}), g.state, "would kill it")
	})
}

func TestSafetyStartResumesSavedMemory(t *testing.T) {
	t.Parallel()
	f := newFake(t, api.Stopped)
	f.set(func() { f.instance.Stateful = true })
	f.task(nil).OK(t)
	f.set(func() { assert.Equal(t, []string{"start with its memory"}, f.writes) })
}
