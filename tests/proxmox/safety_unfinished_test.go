package proxmox_test

import (
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/brisk-virt/brisk.virt/tests/harness"
	"github.com/brisk-virt/brisk.virt/tests/pvesim"
)

const archive = "nfs:backup/a.vma.zst"

// crashDuring cuts the cluster's power in the middle of the task's first server task.
func (c cluster) crashDuring(task harness.Task) {
	c.t.Helper()
	defer c.HoldTasks("")()
	process := task.Start(c.t)
	require.True(c.t, c.AwaitTask(time.Minute))
	c.Crash()
	require.True(c.t, process.Result(c.t).Failed())
}

func (c cluster) unlock(id int) { c.Edit(id, config{"lock": ""}) }

func TestSafetyAFailedRestoreLeavesNoEmptyVM(t *testing.T) {
	c := start(t, pvesim.Stopped)
	c.AddBackup(archive, config{"name": "old", "scsi0": "lvm:1"})
	for _, which := range []args{{"vmid": 140}, {"name": "db"}} {
		restore := c.kvm(which).With(args{"archive": archive})
		c.InjectTask(pvesim.TaskFault{Type: "qmrestore", Error: "no space left on device", Times: 2})
		c.refuses(restore, "no space left")
		c.refuses(restore, "no space left")
		assert.Equal(t, archive, c.Disk(int(c.converges(restore)["vmid"].(float64)), "scsi0").Data)
	}
}

func TestSafetyTheRemainsOfARestoreAreNotTakenForTheVM(t *testing.T) {
	c := start(t, pvesim.Stopped)
	c.AddBackup(archive, config{"scsi0": "lvm:1"})
	restore := c.kvm(args{"vmid": 140, "name": "db", "archive": archive})
	c.crashDuring(restore)
	c.refuses(restore.With(args{"timeout": 1}), "locked (create)", "qm unlock 140", "remove the VM")
	c.refuses(c.asRoot(restore.With(args{"skiplock": true})), "not finished")
	c.unlock(140)
	for _, task := range []harness.Task{restore, c.kvm(args{"vmid": 140, "state": "started"}), c.task("snap", args{"vmid": 140})} {
		c.alwaysRefuses(task, "empty remainder", "state: absent")
	}
	c.converges(restore.With(args{"state": "absent"}))
	c.converges(restore)
}

func TestSafetyAnIncompleteSnapshotIsNotPresent(t *testing.T) {
	c := start(t, pvesim.Stopped)
	snap := c.web("snap", nil)
	c.crashDuring(snap)
	c.refuses(snap.With(args{"timeout": 1}), "qm unlock 100", "force: true")
	c.unlock(100)
	for _, task := range []harness.Task{snap, snap.With(args{"state": "rollback"}), c.kvm(args{"clone": "web", "name": "c", "snapname": "ansible_snap"})} {
		c.alwaysRefuses(task, "snapstate: prepare", "state: absent and force: true")
	}
	c.converges(snap.With(args{"state": "absent"}))
	c.converges(snap)
	assert.Empty(t, c.Guest(100).Snapshots["ansible_snap"].State)

	c.AddIncompleteSnapshot(100, "broken", time.Unix(1000, 0))
	c.converges(snap.With(args{"snapname": "next", "retention": 1}))
	assert.Len(t, c.Guest(100).Snapshots, 1)
}

func TestSafetyALockThatACrashLeftIsNeverTakenForDone(t *testing.T) {
	c := start(t, pvesim.Stopped)
	c.AddSnapshot(100, "ansible_snap", time.Unix(1000, 0))
	c.crashDuring(c.web("snap", args{"state": "rollback"}))
	for _, task := range []harness.Task{c.web("kvm", nil), c.web("kvm", args{"state": "stopped"}), c.web("snap", nil), c.web("disk", args{"disk": "scsi0"})} {
		c.refuses(task.With(args{"timeout": 1}), "locked (rollback)", "roll back again")
	}
	assert.Contains(t, c.unchanged(c.web("kvm", args{"state": "current"})).Warnings(), "locked (rollback)")
}

func TestSafetyAnotherUsersLockOnlyStopsAWrite(t *testing.T) {
	c := start(t, pvesim.Stopped)
	c.Edit(100, config{"lock": "snapshot"})
	web := c.web("kvm", args{"timeout": 1})
	assert.Contains(t, c.unchanged(web.With(args{"state": "stopped"})).Warnings(), "locked (snapshot)")
	c.refuses(web.With(args{"state": "absent"}), "qm unlock 100")
	c.Edit(100, config{"lock": "migrate"})
	c.refuses(web.With(args{"migrate": true}), "locked (migrate)")
}

func TestSafetyACloneThatDiedBetweenItsDisksIsNotTakenForDone(t *testing.T) {
	for name, settings := range map[string]args{"plain": {}, "with settings": {"scsi": args{"scsi0": "nfs:6"}}} {
		t.Run(name, func(t *testing.T) {
			c := start(t, pvesim.Stopped)
			clone := c.kvm(args{"clone": "tpl", "name": "db"}).With(settings)
			c.crashDuring(clone)
			c.refuses(clone.With(args{"timeout": 1}), "locked (clone)")
			c.unlock(101)
			c.alwaysRefuses(clone, "lacks scsi0", "state: absent")
			c.converges(clone.With(args{"state": "absent", "destroy_unreferenced_disks": true}))
			c.converges(clone)
			assert.Equal(t, c.Disk(9000, "scsi0").Data, c.Disk(101, "scsi0").Data)
		})
	}
}

// The note is spelt out as version 1.0.0 wrote it.
func TestSafetyACloneWithoutItsSettingsIsNotStarted(t *testing.T) {
	c := start(t, pvesim.Stopped)
	c.AddVM(pvesim.Seed{ID: 101, Config: config{"name": "db", "scsi0": "nfs:4", "ide2": "nfs:cloudinit",
		"description": "brisk.virt: this clone is not finished. Run its task again.\ngolden"}})
	c.alwaysRefuses(c.kvm(args{"name": "db", "state": "started"}), "lacks its settings")
	c.converges(c.kvm(args{"clone": "tpl", "name": "db", "cores": 2}))
	assert.Subset(t, c.Guest(101).Config, config{"cores": "2", "description": "golden"})
}

func TestSafetyAConversionThatDiedIsFinished(t *testing.T) {
	c := start(t, pvesim.Stopped)
	convert := c.web("kvm", args{"state": "template"})
	c.crashDuring(convert)
	c.converges(convert)
	assert.Equal(t, []string{"lvm:base-100-disk-0", "lvm:base-100-disk-1"}, []string{c.Disk(100, "scsi0").ID, c.Disk(100, "scsi1").ID})
}

func TestSafetyAVMThatOnlyShowsOnceItIsInItsPoolIsAwaited(t *testing.T) {
	for name, options := range map[string]args{
		"clone by name": {"clone": "golden"}, "clone by id": {"clone": "golden", "newid": 140}, "restore": {"archive": archive},
		"older server, by name": {"clone": "golden"}, "older server, by id": {"clone": "golden", "newid": 140},
	} {
		t.Run(name, func(t *testing.T) {
			c := start(t, pvesim.Stopped)
			c.Tune(func(s *pvesim.Settings) { s.OldCloneLog = strings.HasPrefix(name, "older") })
			c.AddBackup(archive, config{"scsi0": "lvm:1"})
			c.confineToPool()
			release := c.HoldTasks("")
			defer release()
			task := c.kvm(options).With(args{"name": "db", "pool": "dev"})
			task.With(args{"timeout": 1}).Fails(t, "goes on")
			c.refuses(task.With(args{"timeout": 1}), "does not show yet", "UPID:n1:")
			other := c.kvm(args{"clone": "golden", "name": "other", "newid": 141, "pool": "dev", "timeout": 1})
			assert.True(t, other.InCheckMode().OK(t).Changed(), "a VM with another id need not wait")
			c.Inject(pvesim.Fault{Match: "/tasks$", Skip: 1, Before: release})
			assert.False(t, task.OK(t).Changed())
			assert.Len(t, c.IDs(), 4)
		})
	}
}

func TestSafetyRetentionFinishesItsPruningAndPrunesNothingElse(t *testing.T) {
	c := start(t, pvesim.Stopped)
	names := func() []string { return slices.Sorted(maps.Keys(c.Guest(100).Snapshots)) }
	for i, name := range []string{"a1", "a2", "good"} {
		c.AddSnapshot(100, name, time.Unix(int64(1000+i), 0))
	}
	c.AddIncompleteSnapshot(100, "broken", time.Unix(2000, 0))
	snap := c.web("snap", args{"snapname": "new", "retention": 2, "description": "mine"})
	c.Inject(pvesim.Fault{Match: "^DELETE .*/a2$", Drop: true})
	snap.Fails(t, "already done: create, delete")
	c.AddSnapshot(100, "later", time.Now().Add(time.Hour))
	c.converges(snap)
	assert.Equal(t, []string{"broken", "good", "later", "new"}, names())
	assert.Equal(t, "mine", c.Guest(100).Snapshots["new"].Description)
	c.unchanged(snap.With(args{"retention": 1}))
}

func TestSafetyASlowWriteIsAwaitedWhileTheServerAnswers(t *testing.T) {
	c := start(t, pvesim.Stopped)
	pinged := make(chan struct{})
	c.Inject(pvesim.Fault{Match: "^GET /access/domains$", Before: func() { close(pinged) }})
	c.Inject(pvesim.Fault{Match: "^PUT .*/config$", Before: func() {
		select {
		case <-pinged:
		case <-time.After(time.Minute):
		}
	}})
	assert.True(t, c.web("kvm", args{"update": true, "cores": 2, "api_timeout": 5}).OK(t).Changed())
	assert.True(t, slices.ContainsFunc(c.Requests(), func(r pvesim.Request) bool { return r.Path == "/access/domains" }))
}
