package proxmox_test

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/brisk-virt/brisk.virt/tests/harness"
	"github.com/brisk-virt/brisk.virt/tests/pvesim"
)

func TestPowerStates(t *testing.T) {
	c := start(t, pvesim.Running)
	for _, step := range [][2]string{{"stopped", "stopped"}, {"started", "running"}, {"paused", "paused"}, {"started", "running"},
		{"hibernated", "hibernated"}, {"started", "running"}, {"paused", "paused"}, {"stopped", "stopped"}, {"template", "template"}} {
		assert.Equal(t, step[1], c.converges(c.web("kvm", args{"state": step[0]}))["power_state"])
	}
	c.converges(c.web("kvm", args{"state": "absent"}))
	assert.Equal(t, []int{9000}, c.IDs())
}

func TestRestartWaitsForTheVMAndRemovalNeedsForce(t *testing.T) {
	c := start(t, pvesim.Running)
	boots := c.Guest(100).Boots
	assert.Equal(t, "running", harness.Predicts(t, c.web("kvm", args{"state": "restarted"}), c.State)["status"])
	assert.Equal(t, boots+1, c.Guest(100).Boots)
	assert.Contains(t, c.unchanged(c.web("kvm", args{"state": "absent"})).Warnings(), "set force")
}

func TestAGuestThatIgnoresShutdown(t *testing.T) {
	c := start(t, pvesim.Running)
	c.SetQuirks(100, pvesim.Quirks{IgnoresACPI: true})
	stop := c.web("kvm", args{"state": "stopped", "timeout": 1})
	stop.Fails(t, "VM quit/powerdown failed - got timeout", "set force")
	c.converges(stop.With(args{"force": true}))
	c.SetStatus(100, pvesim.Running)
	c.converges(stop.With(args{"force": true, "timeout": 0}))
	assert.Equal(t, "qmstop", c.Tasks()[len(c.Tasks())-1].Type)
}

func TestTaskWarningsAndErrorsReachTheUser(t *testing.T) {
	c := start(t, pvesim.Stopped)
	c.InjectTask(pvesim.TaskFault{Error: "QEMU exited with code 1", Log: append(make([]string, 80), "no such bridge")})
	c.web("kvm", args{"state": "started"}).Fails(t, "QEMU exited with code 1", "no such bridge", "UPID:n1:")
	c.InjectTask(pvesim.TaskFault{Warning: "no efidisk configured"})
	c.Inject(pvesim.Fault{Match: "/tasks/.*/status", Status: 596, Message: "Connection timed out", Times: 4})
	assert.Contains(t, c.web("kvm", args{"state": "started"}).OK(t).Warnings(), "no efidisk configured")
}

func TestHAResource(t *testing.T) {
	c := start(t, pvesim.Stopped)
	c.AddVM(pvesim.Seed{ID: 101, HA: true, Quirks: pvesim.Quirks{HAStartsOn: "n2"}, Config: config{"name": "db", "scsi0": "nfs:1"}})
	task := c.task("kvm", args{"name": "db"})
	assert.Equal(t, "n2", c.converges(task.With(args{"state": "started"}))["node"])
	c.converges(task.With(args{"migrate": true, "node": "n1"}))
	c.refuses(task.With(args{"state": "absent", "force": true}), "purge")
	c.converges(task.With(args{"state": "absent", "force": true, "purge": true}))
	assert.Empty(t, c.Named("db"))
}

func TestMigrationWithLocalDisks(t *testing.T) {
	c := start(t, pvesim.Running)
	task := c.web("kvm", args{"node": "n2", "migrate": true})
	harness.Blocked(t, task, c.State, "scsi0, scsi1", "with_local_disks")
	c.InjectTask(pvesim.TaskFault{Type: "qmigrate", Error: "no route"})
	c.refuses(task.With(args{"with_local_disks": true}), "migration aborted", "its log ends", "no route")
	c.converges(task.With(args{"with_local_disks": true}))
	assert.Equal(t, "n2", c.Guest(100).Node)
}

func TestAFinishedCloneOnlyChangesWithUpdate(t *testing.T) {
	c := start(t, pvesim.Stopped)
	c.AddPool("dev")
	task := c.kvm(args{"clone": "tpl", "newid": 151, "name": "web", "memory": 4096, "full": false, "target": "n2", "state": "started"})
	c.converges(task)
	assert.Subset(t, c.Guest(151).Config, config{"memory": "4096", "description": "golden"})
	assert.EqualValues(t, 151, c.unchanged(task.With(args{"memory": 1024}))["vmid"])
	c.converges(task.With(args{"memory": 1024, "update": true, "pool": "dev"}))
	assert.Equal(t, "dev", c.Guest(151).Pool)
	c.converges(task.With(args{"state": "absent", "force": true}))
	assert.Equal(t, []int{100, 9000}, c.IDs())
}

func TestASlowCloneReportsProgressAndIsFinishedByTheNextRun(t *testing.T) {
	c := start(t, pvesim.Stopped)
	release := c.HoldTasks("qmclone")
	defer release()
	c.InjectTask(pvesim.TaskFault{Log: []string{"transferred 1.0 GiB of 4.0 GiB"}})
	task := c.kvm(args{"clone": "tpl", "name": "db", "cores": 2})
	assert.True(t, task.With(args{"timeout": 2}).Fails(t, "UPID:n1:", "VM 101", "transferred 1.0 GiB", "goes on").Changed())
	c.Inject(pvesim.Fault{Match: "/tasks$", Skip: 1, Before: release})
	assert.Equal(t, []string{"configure"}, task.OK(t).Actions())
	assert.Subset(t, c.only("db").Config, config{"cores": "2", "description": "golden"})
}

func TestParallelCreatesAndClonesGetDistinctIDs(t *testing.T) {
	c := start(t, pvesim.Stopped)
	c.Inject(pvesim.Fault{Match: "^POST .*/(qemu|clone)$", Before: func() { c.AddVM(pvesim.Seed{ID: 150}) }})
	var processes []*harness.Process
	for i := range 10 {
		processes = append(processes, c.kvm(args{"name": fmt.Sprint("w", i), "clone": []any{nil, "tpl"}[i%2], "cores": 2}).Start(t))
	}
	for i, process := range processes {
		result := process.Result(t)
		require.False(t, result.Failed(), result.Msg())
		assert.EqualValues(t, c.only(fmt.Sprint("w", i)).ID, result["vmid"])
		assert.Contains(t, result.Msg(), fmt.Sprint("id ", result["vmid"], " "))
	}
}

func TestAnIDLostToARivalIsPickedAnew(t *testing.T) {
	c := start(t, pvesim.Stopped)
	c.Inject(pvesim.Fault{Match: "^POST .*/qemu$", Before: func() { c.AddVM(pvesim.Seed{ID: 101}) }})
	assert.EqualValues(t, 102, c.kvm(args{"name": "db"}).OK(t)["vmid"])
}

func TestNoCreationByNameBesideADeadNode(t *testing.T) {
	c := start(t, pvesim.Stopped)
	c.Move(100, "n2")
	c.SetNodeUp("n2", false)
	c.refuses(c.kvm(args{"name": "web"}), "VM 100 on node 'n2' cannot be read")
	c.converges(c.kvm(args{"name": "db", "vmid": 123, "update": true}))
	c.unchanged(c.kvm(args{"name": "db"}))
}

func TestRestoreNeverOverwrites(t *testing.T) {
	c := start(t, pvesim.Stopped)
	c.AddBackup("nfs:backup/a.vma.zst", config{"name": "old", "scsi0": "lvm:1"})
	restore := args{"archive": "nfs:backup/a.vma.zst", "force": true}
	c.unchanged(c.web("kvm", restore))
	c.converges(c.kvm(restore).With(args{"name": "db", "storage": "nfs"}))
	assert.Contains(t, c.only("db").Config["scsi0"], "nfs:")
}

func TestCallsOfANoChangeTaskDoNotGrowWithTheCluster(t *testing.T) {
	c := start(t, pvesim.Running)
	calls := func(task harness.Task) int {
		c.ForgetRequests()
		require.False(t, task.OK(t).Changed())
		return len(c.Requests())
	}
	assert.Equal(t, 4, calls(c.web("kvm", args{"update": true, "cores": 1})))
	assert.Equal(t, 4, calls(c.web("nic", args{"interface": "net0"})))
	assert.Equal(t, 4, calls(c.web("disk", args{"disk": "scsi0", "ssd": true})))
	assert.Equal(t, 5, calls(c.web("snap", args{"state": "absent"})))
	assert.Equal(t, 3, calls(c.web("vm_info", nil)))
	assert.Equal(t, 5, calls(c.kvm(args{"name": "web"})))
	for id := 1000; id < 6000; id++ {
		c.AddVM(pvesim.Seed{ID: id, Config: config{"name": fmt.Sprint("vm", id)}})
	}
	assert.Equal(t, 5, calls(c.kvm(args{"name": "web"})))
}

// Playbooks for the module's early versions give dicts as JSON text, and lock or protect new VMs.
func TestTasksOfEarlyPlaybooks(t *testing.T) {
	c := start(t, pvesim.Stopped)
	for i, options := range []args{
		{}, {"vmid": 108}, {"lock": "snapshot"}, {"protection": "yes"},
		{"net": `{"net0":"virtio,bridge=vmbr1,rate=200", "net1":"e1000,bridge=vmbr2,"}`},
		{"virtio": `{"virtio0":"lvm:10", "virtio1":"nfs:2,format=qcow2", "virtio2":"nfs:5,format=raw"}`, "cores": 4, "vcpus": 2},
		{"clone": "web", "storage": "nfs", "format": "qcow2", "timeout": 500},
		{"clone": "anything", "vmid": 108, "newid": 152, "storage": "lvm", "format": "raw", "timeout": 300},
	} {
		assert.Empty(t, c.converges(c.asRoot(c.kvm(options).With(args{"name": fmt.Sprint("old", i)}))).Warnings())
	}
	for _, options := range []args{
		{"state": "started"}, {"state": "stopped"}, {"state": "stopped", "force": "yes"}, {"state": "restarted"}, {"state": "current"},
		{"cores": 8, "memory": 16384, "update": "yes"}, {"delete": "args,template,cpulimit"}, {"revert": "template,cpulimit"}, {"state": "absent"},
	} {
		assert.Empty(t, harness.Settles(t, c.asRoot(c.kvm(options).With(args{"name": "web"})), c.State).Warnings())
	}
	assert.Empty(t, c.Named("web"))
}
