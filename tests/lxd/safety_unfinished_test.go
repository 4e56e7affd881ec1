package lxd_test

import (
	"context"
	"net"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"path/filepath"
	"slices"
	"testing"

	"github.com/canonical/lxd/shared/api"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/brisk-virt/brisk.virt/tests/faults"
	"github.com/brisk-virt/brisk.virt/tests/harness"
	"github.com/brisk-virt/brisk.virt/tests/lab"
)

// intercept sends a task through a proxy, which hands the requests with one method to a function.
func (s site) intercept(task harness.Task, method string, handle func(w http.ResponseWriter, r *http.Request, upstream http.Handler)) harness.Task {
	socket := filepath.Join(lab.SharedDir(s.t, "proxy"), "socket")
	listener, err := net.Listen("unix", socket)
	require.NoError(s.t, err)
	upstream := httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "http", Host: "upstream"})
	upstream.Transport = &http.Transport{DisableKeepAlives: true, DialContext: func(context.Context, string, string) (net.Conn, error) {
		return net.Dial("unix", s.Socket)
	}}
	front := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Method == method {
			handle(w, r, upstream)
		} else {
			upstream.ServeHTTP(w, r)
		}
	}))
	require.NoError(s.t, front.Listener.Close())
	front.Listener = listener
	front.Start()
	s.t.Cleanup(front.Close)
	return task.With(args{"url": "unix:" + socket})
}

// spoil runs a task whose requests with one method meet a fault, which is Drop or LoseReply.
func (s site) spoil(task harness.Task, method string, fault faults.Fault) {
	s.intercept(task, method, func(_ http.ResponseWriter, r *http.Request, upstream http.Handler) {
		if fault == faults.LoseReply {
			upstream.ServeHTTP(httptest.NewRecorder(), r)
		}
		panic(http.ErrAbortHandler)
	}).Fails(s.t, "the connection closed")
}

// marked leaves a complete instance that still has the creation mark, because the task lost the server's reply.
func (g guest) marked(task harness.Task) guest {
	g.spoil(task, "POST", faults.LoseReply)
	eventually(g.t, "the server completes it", func() bool { return g.get() != nil && g.get().Config["volatile.apply_template"] != "" })
	g.awaitIdle()
	require.Contains(g.t, g.get().Config, markKey)
	return g
}

// halfMade leaves an instance in the state that a crash during its creation would.
func (g guest) halfMade(task harness.Task) guest {
	g.marked(task).CLI(g.t, "config", "unset", g.name, "volatile.apply_template")
	return g
}

func TestSafetyCreationThatOutlivesItsTaskIsKept(t *testing.T) {
	onBoth(t, func(t *testing.T, s site) {
		g := s.guest()
		task := g.want(args{"state": "present"})
		planted := g.marked(task).plant()

		twin := s.guest()
		s.CLI(t, "copy", g.name, twin.name)
		harness.Blocked(t, twin.want(nil), twin.state, "copied or renamed")

		result := harness.Converges(t, task, g.state)
		assert.Equal(t, []string{"apply_instance_configs"}, result.Actions())
		assert.NotContains(t, g.get().Config, markKey)
		planted.Intact(t, result)
	})
}

func TestSafetyUnfinishedInstanceThatWasUsedIsNeverDeleted(t *testing.T) {
	onBoth(t, func(t *testing.T, s site) {
		for phrase, use := range map[string]func(g guest){
			"has been started":   func(g guest) { g.power("start"); g.power("stop") },
			"snapshot or backup": func(g guest) { g.snapshot("mine") },
		} {
			g := s.guest()
			task := g.want(args{"state": "present"})
			planted := g.halfMade(task).plant()
			use(g)
			harness.Blocked(t, task, g.state, phrase, "config unset "+g.name+" "+markKey)
			harness.Converges(t, task.With(args{"config": args{markKey: nil}}), g.state)
			planted.Intact(t, harness.Unchanged(t, task, g.state))
		}
	})
}

func TestSafetyInstanceThatIsMadeAgainKeepsItsSettings(t *testing.T) {
	onBoth(t, func(t *testing.T, s site) {
		g := s.guest()
		task := g.want(args{"state": "present"})
		planted := g.halfMade(task).attachVolume()
		g.set("user.note", "by hand")
		result := harness.Converges(t, task, g.state)
		assert.Equal(t, []string{"delete", "create"}, result.Actions())
		assert.Equal(t, "by hand", g.get().Config["user.note"])
		assert.Contains(t, g.get().Devices, "data")
		planted.Intact(t, result)
	})
}

func TestSafetyUnfinishedCopyStaysWhenItsOriginalIsGone(t *testing.T) {
	onBoth(t, func(t *testing.T, s site) {
		original, g := s.guest().empty(), s.guest()
		planted := g.halfMade(g.copyOf(original)).plant()
		s.CLI(t, "delete", original.name)
		harness.Lacks(t, g.copyOf(original), g.state, "source instance")
		planted.Intact(t)
	})
}

func TestSafetyHalfDoneDeletionIsOnlyEverFinished(t *testing.T) {
	onBoth(t, func(t *testing.T, s site) {
		g := s.guest().empty()
		g.snapshot("before")
		s.spoil(g.snapshotTask(args{"state": "absent"}), "DELETE", faults.Drop)
		harness.Blocked(t, g.snapshotTask(nil), g.state, "deletion was cut short")
		harness.Blocked(t, g.snapshotTask(args{"state": "restored"}), g.state, "deletion was cut short")
		assert.Equal(t, []string{"delete"}, g.snapshotTask(args{"state": "absent"}).OK(t).Actions())

		s.spoil(g.want(args{"state": "absent"}), "DELETE", faults.Drop)
		harness.Blocked(t, g.want(args{"state": "present"}), g.state, "deletion was cut short")
		harness.Converges(t, g.want(args{"state": "absent"}), g.state)
	})
}

// beginShutdown leaves a job behind, as a killed task does.
func (g guest) beginShutdown() {
	g.CLI(g.t, "query", "--request", "PUT", "--data", `{"action": "stop", "timeout": 600}`, g.path("/state"))
}

func TestSafetyTaskWaitsForAJobThatOutlivedAnother(t *testing.T) {
	onBoth(t, func(t *testing.T, s site) {
		g := s.guest().in("started")
		g.exec("touch /ignore-shutdown")
		for _, task := range []harness.Task{g.want(args{"timeout": 1}), s.task("lxd_fleet", args{"instances": args{g.name: args{"timeout": 1}}})} {
			// LXD 5.0.2 gives a shutdown up when a child process of the daemon ends at the wrong moment, as those of
			// other tests do. So only a run counts that the job has outlasted.
			var result harness.Result
			eventually(t, "a shutdown outlasts the task", func() bool {
				if !g.hasJob("Stopping") {
					g.beginShutdown()
				}
				result = task.Run(t)
				return g.hasJob("Stopping")
			})
			assert.True(t, result.Failed())
			assert.Contains(t, result.Msg(), "shutdown of it is still going on")
		}
		g.want(args{"state": "stopped", "force_stop": true}).OK(t)
		assert.Equal(t, "Stopped", g.status())
	})
}

func TestSafetyInstanceThatIsFrozenForACopyIsNotThawed(t *testing.T) {
	onOwn(t, func(t *testing.T, s site) {
		original := s.guest().in("started")
		unclog := s.clog(original.file("clog"))
		copying := s.guest().copyOf(original).Start(t)
		eventually(t, "the server freezes the original", func() bool { return original.status() == "Frozen" })
		original.want(args{"operation_timeout": 1}).Fails(t, "is still running")
		assert.Equal(t, "Frozen", original.status())
		copying.Kill()
		s.Crash(t)
		unclog()
	})
}

func TestSafetyEphemeralInstanceSurvivesARestartThatTimesOut(t *testing.T) {
	onBoth(t, func(t *testing.T, s site) {
		g := s.guest().in("started")
		g.edit(func(settings *api.InstancePut) { settings.Ephemeral = true })
		planted := g.plant()
		g.exec("touch /ignore-shutdown")
		g.want(args{"state": "restarted", "timeout": 1}).Fails(t, "no shutdown within 1 s", "not ephemeral until")
		g.power("stop") // as when the guest finishes its shutdown late
		planted.Intact(t)

		planted.Intact(t, harness.Converges(t, g.want(nil), g.state))
		assert.True(t, g.get().Ephemeral)
		assert.NotContains(t, g.get().Config, markKey)
	})
}

func TestSafetySoundCopiesOfTheClientAreNotRefused(t *testing.T) {
	onBoth(t, func(t *testing.T, s site) {
		original := s.guest().in("stopped")
		original.power("start")
		original.power("stop")
		original.snapshot("old")
		for _, from := range [][]string{{original.name}, {original.name + "/old"}, {"--refresh", original.name}} {
			g := s.guest()
			s.CLI(t, slices.Concat([]string{"copy"}, from, []string{g.name})...)
			harness.Unchanged(t, g.copyOf(original), g.state)
		}
	})
}
