package lxdobjects_test

import (
	"crypto/rand"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/canonical/lxd/shared"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/brisk-virt/brisk.virt/tests/faults"
	"github.com/brisk-virt/brisk.virt/tests/harness"
	"github.com/brisk-virt/brisk.virt/tests/lab"
)

func (s site) instanceTask(name string, options args) harness.Task {
	s.track("instances/" + name)
	return s.task(map[string]string{lab.KindLXD: "container", lab.KindIncus: "instance"}[s.Kind], args{"name": name, "state": "present"}).With(options)
}

// backupState shows the files beside dest, and the backups that the server has of an object.
func (s site) backupState(path, dest string) harness.State {
	return func() any {
		var names []string
		s.Query(s.t, "GET", "/1.0/"+path+"/backups", nil, &names)
		files, _ := os.ReadDir(filepath.Dir(dest)) // a folder that is missing holds nothing
		for _, file := range files {
			names = append(names, file.Name())
		}
		return names
	}
}

func fromBackup(path string) args { return args{"source": args{"type": "backup", "path": path}} }

func TestInstanceBackupAndRestore(t *testing.T) {
	onBoth(t, func(t *testing.T, s site) {
		name, dest := s.instance("default", args{"source": busybox, "config": args{"user.kept": "yes"}}), filepath.Join(t.TempDir(), "my web.tar.gz")
		s.CLI(t, "start", name)
		s.stopAtEnd("default", name)
		s.CLI(t, "exec", name, "--", "sh", "-c", "echo ledger >/data")
		s.post("instances/"+name+"/snapshots", args{"name": "old"})
		task, state := s.task("backup", args{"instance": name, "dest": dest}), s.backupState("instances/"+name, dest)
		harness.Lacks(t, task.With(args{"instance": "nobody"}), state, `instance "nobody" does not exist`)
		harness.Lacks(t, task.With(args{"dest": dest + ".d/web"}), state, "folder")
		harness.Refuses(t, task.With(args{"dest": filepath.Dir(dest)}), state, "not a regular file")
		result := harness.Converges(t, task, state)
		info, err := os.Stat(dest)
		require.NoError(t, err)
		assert.Equal(t, []any{fs.FileMode(0o600), []string{"my web.tar.gz"}}, []any{info.Mode(), state()})
		assert.EqualValues(t, info.Size(), result.At("backup", "size"))
		task.With(args{"force": true, "compression": "nonsense"}).Fails(t, "nonsense")
		assert.Equal(t, []string{"my web.tar.gz"}, state())

		// The copy runs beside its original.
		twin := unique("c")
		restore := s.instanceTask(twin, fromBackup(dest)).With(args{"config": args{"user.new": 1}, "state": "started"})
		harness.Lacks(t, restore.With(fromBackup(dest+".gone")), s.watch("instances/"+twin), "does not exist on the host")
		restored := harness.Converges(t, restore, s.watch("instances/"+twin))
		s.stopAtEnd("default", twin)
		assert.Equal(t, "yes", restored.At("diff", "after", "instance", "config", "user.kept"))
		assert.Equal(t, "ledger\n", s.Exec(t, "default", twin, "cat", "/data"))
		assert.NotNil(t, s.get("instances/"+twin+"/snapshots/old"))
		assert.NotEqual(t, s.get("instances/"+name).At("config", "volatile.eth0.hwaddr"), s.get("instances/"+twin).At("config", "volatile.eth0.hwaddr"))
		s.volume().foresees(fromBackup(dest), "backup of an instance")

		// The task can only look into this file with the host's xz, and does without.
		task.With(args{"force": true, "snapshots": false, "compression": "xz"}).OK(t)
		triplet := unique("c")
		blind := s.instanceTask(triplet, fromBackup(dest))
		assert.Equal(t, "yes", blind.InCheckMode().OK(t).At("diff", "after", "instance", "config", "user.kept"))
		blind.Env = append(blind.Env, "PATH=/nonexistent")
		blind.OK(t)
		assert.NotEqual(t, s.get("instances/"+name).At("config", "volatile.eth0.hwaddr"), s.get("instances/"+triplet).At("config", "volatile.eth0.hwaddr"))

		assert.Equal(t, []string{"replace"}, task.With(args{"force": true, "snapshots": false, "compression": "none"}).OK(t).Actions())
		imported := unique("c")
		s.track("instances/" + imported)
		s.CLI(t, "stop", "--force", name)
		s.CLI(t, "import", dest, imported)
		assert.Nil(t, s.get("instances/"+imported+"/snapshots/old"))
		s.CLI(t, "delete", imported)
		s.CLI(t, "start", name)
	})
}

func TestRestoreThatWasKilledAfterTheImportIsMended(t *testing.T) {
	onBoth(t, func(t *testing.T, s site) {
		name, dest := s.instance("default", args{"source": busybox}), filepath.Join(t.TempDir(), "web.tar.gz")
		macOf := func(name string) any { return s.get("instances/"+name).At("config", "volatile.eth0.hwaddr") }
		s.CLI(t, "start", name)
		s.task("backup", args{"instance": name, "dest": dest}).OK(t)
		s.CLI(t, "stop", "--force", name)
		mac := macOf(name)
		require.NotEmpty(t, mac)
		keepsItsMAC := func(name string) {
			harness.Unchanged(t, s.instanceTask(name, fromBackup(dest)), s.watch("instances/"+name))
			assert.Equal(t, mac, macOf(name))
		}
		keepsItsMAC(name)

		// The client's import leaves what a task does that is killed right after its own.
		twin := unique("c")
		restore := s.instanceTask(twin, fromBackup(dest))
		s.CLI(t, "import", dest, twin)
		harness.Converges(t, restore, s.watch("instances/"+twin))
		assert.NotEqual(t, mac, macOf(twin))

		renamed := unique("c")
		s.CLI(t, "rename", name, renamed)
		keepsItsMAC(renamed)
		s.CLI(t, "delete", renamed, twin)
		s.CLI(t, "import", dest, twin)
		s.CLI(t, "start", twin)
		s.CLI(t, "stop", "--force", twin)
		keepsItsMAC(twin)
	})
}

func TestBackupThatIsCutShortFailsAtOnce(t *testing.T) {
	onBoth(t, func(t *testing.T, s site) {
		volume, twin, dest := s.volume(), s.volume(), filepath.Join(t.TempDir(), "disk")
		volume.byHand(args{"content_type": "block", "config": args{"size": "8MiB"}})
		// With this, most of the file lies beyond the index.
		noise := make([]byte, 256<<10)
		_, _ = rand.Read(noise)
		require.NoError(t, os.WriteFile(filepath.Join(volume.folder(), "root.img"), append(noise, make([]byte, 8<<20-len(noise))...), 0o600))
		for _, compression := range []string{"gzip", "xz"} {
			s.task("backup", args{"pool": "default", "volume": volume.name, "dest": dest, "compression": compression, "force": true}).OK(t)
			whole, err := os.ReadFile(dest)
			require.NoError(t, err)
			for _, length := range []int{100, len(whole) / 2} {
				result := twin.want(fromBackup(saved(t, whole[:length]))).With(args{"operation_timeout": 10}).Fails(t, "is cut short")
				assert.False(t, result.Changed())
			}
		}
		twin.converges(fromBackup(dest))
	})
}

func TestVolumeBackupAndRestore(t *testing.T) {
	onBoth(t, func(t *testing.T, s site) {
		volume, twin, dest := s.volume(), s.volume(), filepath.Join(t.TempDir(), "data.tar.gz")
		volume.byHand(args{"config": args{"user.kept": "yes"}})
		require.NoError(t, os.WriteFile(filepath.Join(volume.folder(), "ledger"), []byte("entries"), 0o600))
		harness.Converges(t, s.task("backup", args{"pool": "default", "volume": volume.name, "dest": dest}), s.backupState(volume.path, dest))
		twin.awaits(fromBackup(dest+".gone"), "does not exist on the host")
		twin.converges(harness.Task{Args: fromBackup(dest)}.With(args{"config": args{"user.new": 1}}).Args)
		assert.Equal(t, []any{"yes", "1"}, []any{twin.at("config", "user.kept"), twin.at("config", "user.new")})
		content, err := os.ReadFile(filepath.Join(twin.folder(), "ledger"))
		require.NoError(t, err)
		assert.Equal(t, "entries", string(content))
		s.instanceTask(unique("c"), fromBackup(dest)).Fails(t, "backup of a volume")
	})
}

func TestBackupsInAProjectAndDamagedFiles(t *testing.T) {
	lab.Slow(t)
	onBoth(t, func(t *testing.T, s site) {
		project, pool, folder := s.project(), s.pool(), t.TempDir()
		project.byHand(args{"config": args{"features.images": "false", "features.profiles": "false", "features.storage.volumes": "true"}})
		pool.byHand(args{"driver": "dir"})
		inProject, query := args{"project": project.name}, "?project="+project.name
		name, volume := s.instance(project.name, args{"source": busybox}), unique("v")
		s.track("storage-pools/default/volumes/custom/" + volume + query)
		s.post("storage-pools/default/volumes/custom"+query, args{"name": volume})
		for _, c := range []struct {
			of, source args
			collection string
			restore    harness.Task
		}{
			{args{"instance": name}, args{"pool": pool.name}, "instances", s.instanceTask("twin", inProject)},
			{args{"pool": "default", "volume": volume}, nil, "storage-pools/" + pool.name + "/volumes/custom",
				s.task("storage_volume", inProject).With(args{"pool": pool.name, "name": "twin"})},
		} {
			dest := filepath.Join(folder, unique("backup"))
			s.task("backup", inProject).With(c.of).With(args{"dest": dest}).OK(t)
			from := func(path string) harness.Task {
				return c.restore.With(args{"source": harness.Task{Args: c.source}.With(args{"type": "backup", "path": path}).Args})
			}
			names := func() any {
				var all []string
				s.Query(t, "GET", "/1.0/"+c.collection+query, nil, &all)
				return slices.Sorted(slices.Values(all))
			}
			whole, err := os.ReadFile(dest)
			require.NoError(t, err)
			before := names()
			for _, damaged := range [][]byte{whole[:100], whole[:len(whole)/2], []byte(strings.Repeat("no backup ", 100))} {
				path := saved(t, damaged)
				assert.NotContains(t, from(path).With(args{"operation_timeout": 60}).Fails(t, path)["msg"], "operation_timeout")
				assert.Equal(t, before, names())
			}
			s.track(c.collection + "/twin" + query)
			harness.Converges(t, from(dest), names)
		}
		assert.Equal(t, pool.name, s.get("instances/twin"+query).At("expanded_devices", "root", "pool"))
	})
}

// peakMemory runs a task, and gives the most that its process has held. The figure from wait4 would include the test's own memory.
func peakMemory(t *testing.T, task harness.Task) (kibibytes int) {
	process := task.Start(t)
	for {
		status, _ := os.ReadFile("/proc/" + strconv.Itoa(process.Process.Pid) + "/status") // it may have just ended
		if _, rest, found := strings.Cut(string(status), "VmHWM:"); found {
			kibibytes, _ = strconv.Atoi(strings.Fields(rest)[0])
		}
		select {
		case <-process.Done:
			result := process.Result(t)
			require.True(t, result.Changed() && !result.Failed(), "%s", result)
			require.Positive(t, kibibytes)
			t.Logf("%s held %d KiB", task.Module, kibibytes)
			return kibibytes
		case <-time.After(5 * time.Millisecond):
		}
	}
}

func TestLargeBackupTakesLittleMemory(t *testing.T) {
	lab.Slow(t)
	t.Parallel()
	s := site{lab.Incus(t), t}
	volume, twin, dest := s.volume(), s.volume(), filepath.Join(t.TempDir(), "large.tar")
	volume.byHand(nil)
	const size, limit = 400 << 20, 50_000_000 >> 10
	require.NoError(t, os.WriteFile(filepath.Join(volume.folder(), "large"), nil, 0o600))
	require.NoError(t, os.Truncate(filepath.Join(volume.folder(), "large"), size))
	task := s.task("backup", args{"pool": "default", "volume": volume.name, "dest": dest, "compression": "none"})
	task.Verbosity = 4 // At this verbosity the module keeps the other replies for its log.
	assert.Less(t, peakMemory(t, task), limit)
	assert.Less(t, peakMemory(t, twin.want(fromBackup(dest))), limit)
	for _, file := range []string{dest, filepath.Join(twin.folder(), "large")} {
		info, err := os.Stat(file)
		require.NoError(t, err)
		assert.GreaterOrEqual(t, info.Size(), int64(size))
	}
}

func backupOperations() []operation {
	return []operation{
		{module: "backup", name: "create", crash: true, quick: true, setup: func(s site) faults.Case {
			volume, dest := s.volume(), filepath.Join(s.t.TempDir(), "data.tar.gz")
			volume.byHand(nil)
			c := volume.faultCase(s.task("backup", args{"pool": "default", "volume": volume.name, "dest": dest}))
			c.State, c.Planted = s.backupState(volume.path, dest), c.Planted.With(plantFile(s.t, volume.folder()))
			c.Meddlings = []faults.Meddling{{Name: "backup made by hand", Do: func() faults.Planted {
				s.post(volume.path+"/backups", args{"name": "mine"})
				return faults.Planted{"the backup": {Bytes: "mine", Read: func() string {
					name, _ := s.get(volume.path + "/backups/mine")["name"].(string)
					return name
				}}}
			}}}
			return c
		}},
		{module: "storage_volume", name: "restore", only: lab.KindIncus, setup: func(s site) faults.Case {
			volume, twin, dest := s.volume(), s.volume(), filepath.Join(s.t.TempDir(), "data.tar.gz")
			volume.byHand(nil)
			planted := plantFile(s.t, volume.folder())
			s.task("backup", args{"pool": "default", "volume": volume.name, "dest": dest}).OK(s.t)
			c := twin.faultCase(twin.want(fromBackup(dest)))
			c.State, c.Planted = func() any { return shared.PathExists(filepath.Join(twin.folder(), "ledger.txt")) }, planted
			return c
		}},
		{module: "snapshot", name: "create of a volume", only: lab.KindLXD, setup: func(s site) faults.Case {
			volume := s.volume()
			volume.byHand(nil)
			snapshot := volume.snapshotOfVolume()
			c := snapshot.faultCase(snapshot.want(args{"expiry": "2100-01-01"}))
			c.State = func() any { return snapshot.at("expires_at") }
			return c
		}},
	}
}
