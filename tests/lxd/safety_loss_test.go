package lxd_test

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/canonical/lxd/shared/api"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/brisk-virt/brisk.virt/tests/harness"
	"github.com/brisk-virt/brisk.virt/tests/lab"
)

func TestSafetyDiffListsAllThatGoesWithAnInstance(t *testing.T) {
	onBoth(t, func(t *testing.T, s site) {
		for _, state := range []string{"absent", "stopped"} {
			g := s.guest().in("stopped")
			disk, planted := s.plantedVolume()
			g.attach("data", disk)
			g.snapshot("monday")
			g.snapshot("tuesday")
			s.Query(t, "POST", g.path("/backups"), args{"name": "weekly", "instance_only": true, "compression_algorithm": "none"}, nil)
			if state == "stopped" {
				g.edit(func(settings *api.InstancePut) { settings.Ephemeral = true })
				g.power("start")
			}
			result := harness.Predicts(t, g.want(args{"state": state, "force_stop": true}), g.state)
			assert.Equal(t, []string{"monday", "tuesday"}, result.Strings("diff", "before", "instance", "snapshots"))
			assert.Equal(t, []string{"weekly"}, result.Strings("diff", "before", "instance", "backups"))
			assert.Equal(t, disk["source"], result.At("diff", "before", "instance", "devices", "data", "source"))
			assert.Equal(t, "absent", result.At("diff", "after", "state"))
			planted.Intact(t, result)
		}
	})
}

func TestSafetyBlankSelectorsDeleteNothing(t *testing.T) {
	onBoth(t, func(t *testing.T, s site) {
		g := s.guest().empty()
		g.attach("spare", map[string]string{"type": "none"})
		planted := g.plant().With(g.snapshot("before"))
		fleet := func(defaults, entry args) harness.Task {
			return s.task("lxd_fleet", args{"defaults": defaults, "instances": args{g.name: entry}})
		}
		refuses := func(task harness.Task, phrases ...string) {
			task.Env = s.Env()
			harness.Refuses(t, task, g.state, phrases...)
		}
		absent := args{"state": "absent"}
		for _, task := range []harness.Task{
			g.want(absent), g.want(args{"state": "present", "devices": args{}}), fleet(nil, absent),
			g.snapshotTask(absent), g.snapshotTask(args{"state": "restored"}),
		} {
			refuses(task.With(args{"project": ""}), "project is blank", "write default")
			refuses(task.With(args{"remote": nil}), "remote is blank")
			refuses(task.With(args{"url": ""}).InCheckMode(), "url is blank")
		}
		for _, blank := range []any{"", nil} {
			refuses(fleet(args{"project": blank}, absent), "project is blank")
			refuses(fleet(absent, args{"project": blank}), "project is blank")
		}
		refuses(g.want(absent).With(args{"type": "virtual-machine"}), "this is a container")
		planted.Intact(t, harness.Converges(t, g.want(args{"state": "present", "project": "", "description": "harmless"}), g.state))
		harness.Converges(t, fleet(args{"project": ""}, args{"state": "absent", "project": "default"}), g.state)
	})
}

func TestSafetyOtherServerDoesNotStandInForOneThatIsDown(t *testing.T) {
	if exists("/var/lib/lxd/unix.socket") {
		const leftOut = "the search for a server that is down (it would find this host's own LXD)"
		require.NoError(t, lab.NoteLeftOut(leftOut))
		t.Skip(leftOut)
	}
	t.Parallel()
	s := site{lab.Incus(t), t}
	g, snap := s.guest().empty(), t.TempDir()
	require.NoError(t, os.Mkdir(filepath.Join(snap, "database"), 0o700))
	task := harness.Task{Module: "lxd_container", Env: []string{"INCUS_DIR=" + s.Dir},
		Args: args{"name": g.name, "state": "absent", "snap_url": "unix:" + snap + "/unix.socket"}}
	harness.Refuses(t, task, g.state, "start the daemon")
}

func TestSafetyNullInAFleetEntryTakesTheDefault(t *testing.T) {
	onBoth(t, func(t *testing.T, s site) {
		project := unique("j")
		s.CLI(t, "project", "create", project, "-c", "features.images=false", "-c", "features.profiles=false")
		twin := s.guest().empty()
		g := s.guestIn(project, twin.name).empty()
		g.set("user.old", "1")
		planted, untouched := twin.plant(), twin.state()
		fleet := func(entry args) harness.Task {
			return s.task("lxd_fleet", args{"instances": args{g.name: entry},
				"defaults": args{"project": project, "state": "stopped", "config": args{"user.old": 1, "user.new": 1}}})
		}
		harness.Converges(t, fleet(args{"project": nil, "state": nil, "started": nil, "config": args{"user.old": nil}}), g.state)
		assert.Equal(t, "Stopped", g.status())
		assert.Equal(t, "1", g.get().Config["user.new"])
		assert.NotContains(t, g.get().Config, "user.old")
		planted.Intact(t, harness.Converges(t, fleet(args{"project": nil, "state": "absent"}), g.state))
		assert.Equal(t, untouched, twin.state())
	})
}

func TestSafetyFleetCopiesBeforeItDeletesTheOriginal(t *testing.T) {
	onBoth(t, func(t *testing.T, s site) {
		old, heir := s.guest().empty(), s.guest()
		old.plant()
		data, leaving := contentOf(old.file("data")), args{"state": "absent"}
		task := s.task("lxd_fleet", args{"instances": args{
			old.name: leaving, heir.name: args{"state": "present", "source": args{"type": "copy", "source": old.name}},
		}})
		tooLate := task.With(args{"instances": args{old.name: leaving, heir.name: args{"after": old.name, "source": args{"type": "copy", "source": old.name}}}})
		harness.Refuses(t, tooLate, stateOf(old, heir), "cycle", heir.name+" after "+old.name)
		harness.Converges(t, task, stateOf(old, heir))
		assert.Equal(t, data, contentOf(heir.file("data")))
	})
}

func TestSafetyTPMKeepsItsKeysUnlessItIsNamed(t *testing.T) {
	t.Parallel()
	f := newFake(t, api.Stopped)
	f.set(func() {
		f.instance.Devices = map[string]map[string]string{"vtpm": {"type": "tpm"}}
		f.instance.ExpandedDevices = f.instance.Devices
	})
	f.task(args{"state": "stopped", "devices": args{}}).Fails(t, `erase the keys in the TPM "vtpm"`)
	f.set(func() { assert.Empty(t, f.writes) })
	result := f.task(args{"state": "stopped", "devices": args{"vtpm": nil}}).OK(t)
	assert.Equal(t, "tpm", result.At("diff", "before", "instance", "devices", "vtpm", "type"))
}

func rootOf(pool, size string) args {
	return args{"state": "present", "devices": args{"root": args{"type": "disk", "path": "/", "pool": pool, "size": size}}}
}

func TestSafetyBlockRootDiskNeverShrinks(t *testing.T) {
	t.Parallel()
	for kind, volume := range map[string]args{"virtual-machine": {}, "container": {"block.filesystem": "ext4"}} {
		f := newFake(t, api.Running)
		f.set(func() {
			f.instance.Type = kind
			f.instance.Devices = map[string]map[string]string{"root": {"type": "disk", "path": "/", "pool": "default", "size": "20GiB"}}
			f.instance.ExpandedDevices = f.instance.Devices
			f.objects["/1.0/storage-pools/default"] = args{"driver": "lvm"}
			f.objects["/1.0/storage-pools/default/volumes/"+kind+"/vm"] = args{"config": volume}
		})
		f.task(rootOf("default", "20GB")).InCheckMode().Fails(t, "never shrinks", "20GiB")
		f.task(rootOf("default", "5GiB")).With(args{"state": "stopped"}).Fails(t, "never shrinks")
		f.set(func() { assert.Empty(t, f.writes) })
		assert.True(t, f.task(rootOf("default", "30GiB")).OK(t).Changed())
	}
}

func TestSafetyRootDiskKeepsItsPoolButAQuotaMayFall(t *testing.T) {
	onBoth(t, func(t *testing.T, s site) {
		g, pool := s.guest().empty(), unique("pool")
		s.CLI(t, "storage", "create", pool, "dir")
		planted := g.plant()
		harness.Refuses(t, g.want(rootOf(pool, "")).InCheckMode(), g.state, `would be in "`+pool+`"`, "--storage")
		harness.Converges(t, g.want(rootOf("default", "2GiB")), g.state)
		planted.Intact(t, harness.Converges(t, g.want(rootOf("default", "1GiB")), g.state))
		harness.Refuses(t, g.want(rootOf("default", "20")), g.state, "size", "unit")
	})
}

func TestSafetyRestoreOnZFSListsTheLaterSnapshots(t *testing.T) {
	t.Parallel()
	f := newFake(t, api.Stopped)
	volume := args{}
	f.set(func() {
		f.instance.ExpandedDevices = map[string]map[string]string{"root": {"type": "disk", "path": "/", "pool": "default"}}
		monday := args{"name": "monday", "created_at": "2031-04-14T12:00:00Z"}
		f.objects["/1.0/storage-pools/default"] = args{"driver": "zfs"}
		f.objects["/1.0/storage-pools/default/volumes/virtual-machine/vm"] = args{"config": volume}
		f.objects["/1.0/instances/vm/snapshots/monday"] = monday
		f.objects["/1.0/instances/vm/snapshots"] = []args{
			{"name": "sunday", "created_at": "2031-04-13T12:00:00Z"}, monday, {"name": "tuesday", "created_at": "2031-04-15T12:00:00Z"},
		}
	})
	task := f.task(args{"instance": "vm", "name": "monday", "state": "restored"})
	task.Module = "incus_snapshot"
	assert.False(t, task.Fails(t, "tuesday came later").Changed())
	f.set(func() { volume["zfs.remove_snapshots"] = "true" })
	result := task.InCheckMode().OK(t)
	assert.Empty(t, result.Warnings())
	assert.Equal(t, []string{"tuesday"}, result.Strings("diff", "before", "instance", "snapshots"))
}

func TestSafetyRestoreFindsItsObstaclesBeforeTheStop(t *testing.T) {
	onBoth(t, func(t *testing.T, s site) {
		g := s.guest().in("stopped")
		disk, _ := s.plantedVolume()
		g.attach("data", disk)
		g.snapshot("before")
		g.edit(func(settings *api.InstancePut) { settings.Devices, settings.Ephemeral = nil, true })
		g.power("start")
		planted := g.plant()
		restore := g.snapshotTask(args{"state": "restored"})
		predicted := restore.InCheckMode().OK(t)
		assert.Equal(t, true, predicted.At("diff", "before", "instance", "ephemeral"))
		assert.Equal(t, "restarted", predicted.At("diff", "after", "instance", "state"))
		assert.Equal(t, "(hidden)", predicted.At("diff", "before", "instance", "config", "user.DB_PASSWORD"))

		harness.Refuses(t, restore.With(args{"stateful": true}), g.state, "no memory")
		s.CLI(t, "storage", "volume", "delete", "default", disk["source"])
		harness.Lacks(t, restore, g.state, `volume "`+disk["source"]+`" does not exist`)
		planted.Intact(t, predicted)
	})
}
