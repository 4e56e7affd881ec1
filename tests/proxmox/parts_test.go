package proxmox_test

import (
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/brisk-virt/brisk.virt/tests/harness"
	"github.com/brisk-virt/brisk.virt/tests/pvesim"
)

func TestNIC(t *testing.T) {
	c := start(t, pvesim.Running)
	nic := c.web("nic", args{"interface": "net0"})
	for _, step := range []struct {
		options args
		want    string
	}{
		{args{"tag": 5, "rate": 1.5, "trunks": []int{7, 6}}, ",bridge=vmbr0,rate=1.5,tag=5,trunks=7;6"},
		{args{"link_down": true, "rate": 0}, ",bridge=vmbr0,link_down=1,tag=5,trunks=7;6"},
		{args{"bridge": "vmbr1"}, ",bridge=vmbr1"},
	} {
		c.converges(nic.With(step.options))
		assert.Equal(t, "virtio="+mac+step.want, c.Guest(100).Config["net0"])
	}
	c.unchanged(nic.With(args{"mac": "bc-24-11-00-00-01"}))
	c.refuses(nic.With(args{"bridge": "vmbr0,tag=9"}), "bridge: a comma")
	c.converges(nic.With(args{"state": "absent"}))
	harness.Lacks(t, nic.With(args{"vmid": 555}), c.State, "555 does not exist")
	assert.Contains(t, c.unchanged(nic.With(args{"vmid": 555, "state": "absent"})).Warnings(), "555 does not exist")
}

func TestDisk(t *testing.T) {
	c := start(t, pvesim.Stopped)
	c.AddImage("nfs:import/a.qcow2", 2*pvesim.GiB)
	c.AddImage("nfs:iso/a.iso", pvesim.GiB)
	c.AddVM(pvesim.Seed{ID: 101})
	disk := c.web("disk", args{"disk": "scsi2"})
	c.converges(disk.With(args{"storage": "lvm", "import_from": "nfs:import/a.qcow2", "backup": false, "mbps_rd": 5}))
	c.converges(disk.With(args{"serial": "a,b=c é", "mbps": 10}))
	c.converges(disk.With(args{"state": "resized", "size": "3072M"}))
	assert.Equal(t, "lvm:vm-100-disk-2,backup=0,mbps=10,serial=a%2Cb%3Dc%20%C3%A9,size=3G", c.Guest(100).Config["scsi2"])
	c.refuses(disk.With(args{"state": "resized", "size": "4"}), "no unit", "bytes")
	c.converges(disk.With(args{"state": "moved", "target_storage": "nfs", "format": "qcow2", "delete_moved": true}))
	c.converges(disk.With(args{"state": "moved", "target_vmid": 101, "target_disk": "scsi0"}))
	assert.Equal(t, "nfs:import/a.qcow2", c.Disk(101, "scsi0").Data)

	c.converges(disk.With(args{"storage": "lvm", "size": "512M"}))
	c.converges(disk.With(args{"state": "detached"}))
	c.converges(disk.With(args{"state": "absent", "disk": "unused0"}))
	c.converges(disk.With(args{"disk": "ide2", "media": "cdrom", "iso_image": "nfs:iso/a.iso"}))
	c.converges(disk.With(args{"disk": "ide2", "media": "cdrom", "iso_image": "none"}))
	harness.Lacks(t, disk.With(args{"storage": "ceph", "size": 1}), c.State, "storage 'ceph'")
}

func TestSnapshots(t *testing.T) {
	c := start(t, pvesim.Stopped)
	c.AddSnapshot(100, "zulu", time.Unix(1000, 0))
	c.AddSnapshot(100, "alpha", time.Unix(1000, 0))
	snap := c.task("snap", args{"hostname": "web", "snapname": "new", "retention": 2})
	data := c.Disk(100, "scsi0").Data
	assert.Equal(t, args{"snapshots": args{"zulu": "present"}}, c.converges(snap).At("diff", "before"))
	c.WriteDisk(100, "scsi0", "broken")
	harness.Predicts(t, snap.With(args{"state": "rollback"}), c.State)
	assert.Equal(t, data, c.Disk(100, "scsi0").Data)
	c.converges(snap.With(args{"state": "absent"}))
	assert.Len(t, c.Guest(100).Snapshots, 1)
	c.refuses(snap.With(args{"snapname": "../..", "state": "absent"}), "snapname must be")
}

func (c cluster) boundContainer() harness.Task {
	c.AddContainer(pvesim.Seed{ID: 200, Status: pvesim.Running, Config: config{"hostname": "ct", "description": "mine", "mp0": "/srv,mp=/srv", "mp1": "lvm:1,mp=/data"}})
	return c.asRoot(c.task("snap", args{"hostname": "ct", "unbind": true}))
}

func TestUnbindPutsMountPointsBackEvenIfTheSnapshotFails(t *testing.T) {
	c := start(t, pvesim.Stopped)
	task := c.boundContainer()
	before := c.Guest(200).Config
	c.refuses(c.task("snap", args{"hostname": "ct", "unbind": true}), "root@pam")
	c.InjectTask(pvesim.TaskFault{Type: "vzsnapshot", Error: "out of space"})
	task.Fails(t, "out of space")
	assert.Equal(t, before, c.Guest(200).Config)
	c.converges(task)
	assert.Subset(t, c.Guest(200).Config, before)
	assert.Equal(t, pvesim.Running, c.Guest(200).Status)
}

func TestUnbindStartsAContainerAgainThatStopsAfterTheReplyWasLost(t *testing.T) {
	c := start(t, pvesim.Stopped)
	task := c.boundContainer()
	before := c.Guest(200).Config
	c.InjectTask(pvesim.TaskFault{Type: "vzshutdown", Duration: time.Second})
	c.Inject(pvesim.Fault{Match: "POST .*/shutdown$", Drop: true, After: true})
	task.Fails(t, "may have carried it out")
	c.Idle()
	assert.Equal(t, pvesim.Running, c.Guest(200).Status)
	c.converges(task)
	assert.Subset(t, c.Guest(200).Config, before)
}

func TestUnbindWaitsForTheShutdownOfAKilledRun(t *testing.T) {
	c := start(t, pvesim.Stopped)
	task := c.boundContainer()
	c.InjectTask(pvesim.TaskFault{Type: "vzshutdown", Duration: time.Second})
	process := task.Start(t)
	require.True(t, c.AwaitTask(time.Minute))
	process.Kill()
	task.With(args{"state": "absent"}).OK(t)
	c.Idle()
	assert.Equal(t, pvesim.Running, c.Guest(200).Status)
}

func TestUnbindStartsAContainerAgainWhoseShutdownArrivesLate(t *testing.T) {
	c := start(t, pvesim.Stopped)
	task := c.boundContainer()
	c.Inject(pvesim.Fault{Match: "POST .*/shutdown$", Drop: true})
	task.Fails(t, "may have carried it out")
	c.SetStatus(200, pvesim.Stopped)
	c.converges(task)
	assert.Equal(t, pvesim.Running, c.Guest(200).Status)
	assert.Equal(t, "mine", c.Guest(200).Config["description"])
}

func TestUnbindKeepsWhatAnotherToolChangesBeforeAnyRequest(t *testing.T) {
	t.Parallel()
	const moved = "/opt,mp=/opt"
	for skip, struck := 0, true; struck; skip++ {
		c := newCluster(t, pvesim.Stopped)
		task := c.boundContainer()
		var edited, remounted atomic.Bool
		c.Inject(pvesim.Fault{Skip: skip, Before: func() {
			now := c.Guest(200).Config
			edit := config{"description": now["description"] + " and theirs"}
			if now["mp0"] != "" {
				edit["mp0"] = moved
				remounted.Store(true)
			}
			c.Edit(200, edit)
			edited.Store(true)
		}})
		result := task.Run(t)
		if struck = edited.Load(); !struck {
			require.Greater(t, skip, 10, "the task has made too few requests for this test")
			break
		}
		// An edit just before a write may make the task refuse it.
		if result.Failed() {
			task.OK(t)
		}
		guest := c.Guest(200)
		assert.Equal(t, "mine and theirs", guest.Config["description"], "request %d", skip)
		assert.Equal(t, remounted.Load(), guest.Config["mp0"] == moved, "request %d", skip)
		assert.Equal(t, pvesim.Running, guest.Status, "request %d", skip)
	}
}

func TestInfoIsLiveAndSurvivesADeadNodeAndASilentAgent(t *testing.T) {
	c := start(t, pvesim.Running)
	c.AddVM(pvesim.Seed{ID: 101, Node: "n2"})
	c.AddContainer(pvesim.Seed{ID: 200, Status: pvesim.Running, Config: config{"hostname": "ct"}})
	c.SetNodeUp("n2", false)
	c.Update(100, config{"name": "renamed", "cores": "2"})
	list := func(options args) ([]any, string) {
		result := c.task("vm_info", options).OK(t)
		return result["proxmox_vms"].([]any), result.Warnings()
	}
	all, warnings := list(args{"network": true, "config": "pending"})
	require.Len(t, all, 4)
	assert.Contains(t, warnings, "node 'n2'")
	assert.Contains(t, warnings, "guest 100 has no network")
	assert.EqualValues(t, 2, harness.Result(all[0].(args)).At("config", "cores"))
	assert.NotEmpty(t, all[2].(args)["network"])
	assert.Equal(t, true, all[3].(args)["template"])
	renamed, _ := list(args{"name": "renamed", "config": "current"})
	require.Len(t, renamed, 1)
	assert.NotContains(t, renamed[0].(args)["config"], "cores")
	none, _ := list(args{"name": "web"})
	assert.Empty(t, none)
}

func TestNoModuleDestroysADiskThatTheTaskDidNotName(t *testing.T) {
	c := start(t, pvesim.Stopped)
	c.AddVM(pvesim.Seed{ID: 101, Config: config{"name": "other", "scsi0": "lvm:1"}})
	c.AddVolume(pvesim.Volume{ID: "lvm:vm-101-disk-9", Owner: 101, Size: pvesim.GiB, Data: "unreferenced"})
	c.Update(100, config{"efidisk0": "lvm:1"})
	volumes := c.Cluster().Volumes
	survive := func(task harness.Task, except ...int) {
		result := task.Run(t)
		data := map[int]string{}
		for _, volume := range c.Cluster().Volumes {
			data[volume.Serial] = volume.Data
		}
		for _, serial := range except {
			require.NotContains(t, data, serial, "%s", result)
		}
		for _, volume := range volumes {
			if now, there := data[volume.Serial]; len(except) == 0 || volume.Serial != except[0] {
				require.True(t, there && now == volume.Data, "%s is lost: %s", volume.ID, result)
			}
		}
		volumes = c.Cluster().Volumes
	}
	disk := c.Disk(100, "scsi0")
	for _, value := range []string{"lvm:1", "nfs:8", "lvm:cloudinit", "none,media=cdrom", "", "lvm:vm-100-disk-1", "lvm:0,import-from=lvm:vm-101-disk-0"} {
		survive(c.web("kvm", args{"update": true, "update_unsafe": true, "force": true, "scsi": args{"scsi0": value}, "efidisk0": args{"storage": "nfs", "efitype": "4m"}}))
		require.Equal(t, disk, c.Disk(100, "scsi0"), value)
		require.NotContains(t, c.Guest(100).Config, "unused0")
	}
	for _, task := range []harness.Task{
		c.web("vm_info", args{"config": "current"}), c.web("nic", args{"interface": "scsi0", "state": "absent"}), c.web("nic", args{"interface": "net0", "state": "absent"}),
		c.web("snap", nil), c.web("snap", args{"state": "rollback"}), c.web("snap", args{"state": "absent", "force": true}),
		c.web("disk", args{"disk": "scsi0", "media": "cdrom", "iso_image": "none"}), c.web("disk", args{"disk": "scsi0", "state": "moved", "target_vmid": 101}),
		c.web("disk", args{"disk": "scsi0,scsi1", "state": "absent"}), c.web("disk", args{"disk": "scsi0", "create": "forced", "storage": "lvm", "size": 1}),
		c.web("disk", args{"disk": "unused0", "state": "detached"}), c.web("disk", args{"disk": "scsi0", "state": "moved", "target_storage": "nfs"}),
	} {
		survive(task)
	}
	survive(c.web("disk", args{"disk": "scsi1", "state": "absent"}), c.Disk(100, "scsi1").Serial)
	survive(c.kvm(args{"name": "other", "state": "absent"}), c.Disk(101, "scsi0").Serial)
}

func TestPendingChangesNeverCostADisk(t *testing.T) {
	c := start(t, pvesim.Stopped)
	c.Update(100, config{"sata0": "lvm:1"})
	c.SetStatus(100, pvesim.Running)
	kept := c.Disk(100, "sata0")
	disk := c.web("disk", args{"disk": "sata0"})
	c.converges(disk.With(args{"cache": "writeback"}))
	c.refuses(disk.With(args{"state": "moved", "target_storage": "nfs", "delete_moved": true}), "pending change")
	assert.Contains(t, c.converges(disk.With(args{"state": "absent"})).Warnings(), "destroyed at the next restart")
	disk.With(args{"state": "detached"}).OK(t)
	c.refuses(disk.With(args{"storage": "lvm", "size": 1}), kept.ID)
	assert.Contains(t, c.unchanged(c.web("kvm", args{"update": true, "sata": args{"sata0": "lvm:1"}})).Warnings(), kept.ID)
	c.SetStatus(100, pvesim.Stopped)
	assert.Equal(t, kept, c.Disk(100, "unused0"))
	c.AddSnapshot(100, "keep", time.Unix(1000, 0))
	c.refuses(disk.With(args{"disk": "scsi0", "state": "absent"}), "snapshot keep")
}
