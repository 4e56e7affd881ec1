package lxd_test

import (
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/canonical/lxd/shared/api"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/brisk-virt/brisk.virt/tests/harness"
	"github.com/brisk-virt/brisk.virt/tests/lab"
)

// onOwn runs a slow test on an LXD and an Incus that it may kill or stall.
func onOwn(t *testing.T, test func(t *testing.T, s site)) {
	lab.Slow(t)
	t.Parallel()
	for _, kind := range lab.Kinds(t) {
		t.Run(kind, func(t *testing.T) {
			t.Parallel()
			test(t, site{lab.NewServer(t, kind, lab.Options{}), t})
		})
	}
}

// clog makes a sparse file that takes the server longer to copy than any test lasts. It returns a function that removes it.
func (s site) clog(path string) (unclog func()) {
	require.NoError(s.t, os.WriteFile(path, nil, 0o644))
	require.NoError(s.t, os.Truncate(path, 1<<40))
	return func() { require.NoError(s.t, os.Remove(path)) }
}

// crashDuring kills the daemon once the task's job is under way.
func (s site) crashDuring(task harness.Task, underWay func() bool) {
	process := task.Start(s.t)
	eventually(s.t, "the job is under way", underWay)
	process.Kill()
	s.Crash(s.t)
}

func exists(path string) bool {
	_, err := os.Lstat(path)
	return err == nil
}

func (g guest) hasFolder() bool { return exists(filepath.Dir(g.file(""))) }

func (g guest) copyOf(original guest) harness.Task {
	return g.want(args{"state": "present", "source": args{"type": "copy", "source": original.name}})
}

func (g guest) snapshotTask(options args) harness.Task {
	return g.task("lxd_snapshot", args{"instance": g.name, "name": "before"}).With(options)
}

func TestSafetyCopyCutShortByACrashIsMadeAgain(t *testing.T) {
	onOwn(t, func(t *testing.T, s site) {
		original, g := s.guest().in("started"), s.guest()
		// The server copies the snapshot's files first, so those must not hold the data.
		planted := original.snapshot("old").With(original.plant())
		unclog := s.clog(original.file("clog"))
		task := g.copyOf(original)
		s.crashDuring(task, func() bool { return g.hasFolder() && original.status() == "Frozen" })
		unclog()
		require.NotEqual(t, contentOf(original.file("data")), contentOf(g.file("data")), "the copy was complete")

		harness.Blocked(t, g.want(args{"source": nil}), g.state, "creation was cut short", "config unset "+g.name)
		harness.Blocked(t, g.want(nil), g.state, "does not have the source")
		harness.Blocked(t, g.snapshotTask(nil), g.state, "creation was cut short")
		harness.Blocked(t, s.guest().copyOf(g), g.state, "creation was cut short")
		harness.Refuses(t, task.With(args{"project": ""}), g.state, "project is blank")

		result := harness.Converges(t, task, g.state)
		assert.Equal(t, []string{"unfreeze_source", "delete", "create"}, result.Actions())
		assert.Equal(t, contentOf(original.file("data")), contentOf(g.file("data")))
		assert.NotContains(t, g.get().Config, markKey)
		assert.NotContains(t, result.String(), markKey)
		assert.Equal(t, "Running", original.status())
		planted.Intact(t, result)
	})
}

func TestSafetyCopyOfAnotherToolCutShortByACrashIsRefused(t *testing.T) {
	onOwn(t, func(t *testing.T, s site) {
		original, g := s.guest().in("started"), s.guest()
		original.power("stop")
		unclog := s.clog(original.file("clog"))
		client := s.Command("copy", original.name, g.name)
		require.NoError(t, client.Start())
		eventually(t, "the copy is under way", g.hasFolder)
		s.Crash(t)
		_ = client.Process.Kill() // it may have ended with the daemon
		require.Error(t, client.Wait())
		unclog()
		harness.Blocked(t, g.copyOf(original), g.state, "cut short")

	})
}

func TestSafetyUnpackingCutShortByACrashIsMadeAgain(t *testing.T) {
	onOwn(t, func(t *testing.T, s site) {
		// The server waits for ever to read an image that is a pipe.
		image := filepath.Join(s.Dir, "images", s.busyboxFingerprint())
		require.NoError(t, os.Rename(image, image+".kept"))
		require.NoError(t, syscall.Mkfifo(image, 0o600))
		g := s.guest()
		fleet := s.task("lxd_fleet", args{"instances": args{g.name: args{"source": "busybox"}}})
		s.crashDuring(fleet, g.hasFolder)
		require.NoError(t, os.Rename(image+".kept", image))

		assert.Equal(t, []string{"delete", "create", "start"}, harness.Converges(t, fleet, g.state).Strings("instances", g.name, "actions"))
		assert.Equal(t, "whole\n", g.exec("echo whole"))
	})
}

func TestSafetyMigrationCutShortByACrashIsMadeAgain(t *testing.T) {
	lab.Slow(t)
	t.Parallel()
	for _, kind := range lab.Kinds(t) {
		t.Run(kind, func(t *testing.T) {
			t.Parallel()
			a, b := lab.Pair(t, kind)
			here, there := site{a, t}, site{b, t}
			url, certificate := there.HTTPS(t)
			dir, identity := newIdentity(t)
			there.trust(dir)
			original := there.guest().in("stopped")
			planted := original.plant()
			unclog := there.clog(original.file("clog"))
			g := here.guestIn("default", original.name)
			task := g.want(args{"state": "present", "source": args{"type": "migration", "server": url, "certificate": certificate}}).With(identity)
			here.crashDuring(task, func() bool { return exists(g.file("bin")) })
			there.Crash(t)
			unclog()

			result := harness.Converges(t, task, g.state)
			assert.Equal(t, []string{"delete", "create"}, result.Actions())
			assert.Equal(t, contentOf(original.file("data")), contentOf(g.file("data")))
			planted.Intact(t, result)
		})
	}
}

func TestSafetySnapshotAndRestoreCutShortByACrashAreNotTakenForDone(t *testing.T) {
	onOwn(t, func(t *testing.T, s site) {
		g := s.guest().in("started")
		g.edit(func(settings *api.InstancePut) { settings.Description = "the shop" })
		planted := g.plant()
		state := func() any {
			var snapshots []api.InstanceSnapshot
			s.Query(t, "GET", g.path("/snapshots")+"&recursion=1", nil, &snapshots)
			return []any{g.state(), snapshots}
		}
		restore := g.snapshotTask(args{"state": "restored"})
		unclog := s.clog(g.file("clog"))
		s.crashDuring(g.snapshotTask(nil), func() bool { return exists(filepath.Dir(g.snapshotFile("before", ""))) && g.status() == "Frozen" })
		unclog()

		harness.Blocked(t, restore, state, "taking it was cut short")
		harness.Blocked(t, s.guest().want(args{"source": args{"type": "copy", "source": g.name + "/before"}}), state, "taking it was cut short")
		result := harness.Converges(t, g.snapshotTask(nil), state)
		assert.Equal(t, []string{"unfreeze", "delete", "create"}, result.Actions())
		assert.Equal(t, "never", result.At("snapshot", "expires_at"))
		assert.Equal(t, contentOf(g.file("data")), contentOf(g.snapshotFile("before", "data")))

		unclog = s.clog(g.snapshotFile("before", "clog"))
		elsewhere := restore
		elsewhere.Env = []string{"HOME=" + t.TempDir()}
		s.crashDuring(elsewhere, func() bool { return g.status() == "Stopped" && g.hasJob("Restoring") })
		unclog()
		harness.Blocked(t, g.want(nil), state, `restoring the snapshot "before" was cut short`)
		planted.Intact(t, restore.OK(t))
		assert.Equal(t, []string{"Running", "the shop"}, []string{g.status(), g.get().Description})
		harness.Unchanged(t, g.want(nil), state)
	})
}

// hasJob tells whether the server is running a job on the instance whose description starts with a word.
func (g guest) hasJob(word string) bool {
	var jobs map[string][]api.Operation
	g.Query(g.t, "GET", "/1.0/operations?recursion=1", nil, &jobs)
	for _, job := range jobs["running"] {
		for _, address := range job.Resources["instances"] {
			if address == "/1.0/instances/"+g.name && strings.HasPrefix(job.Description, word) {
				return true
			}
		}
	}
	return false
}
