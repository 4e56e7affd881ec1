package proxmox_test

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/brisk-virt/brisk.virt/tests/harness"
	"github.com/brisk-virt/brisk.virt/tests/pvesim"
)

func (c cluster) backup(options args) harness.Task {
	return c.task("backup", args{"storage": "nfs", "mode": "include", "vmids": []int{100}, "wait": true}).With(options)
}

// backedUp lists the guest of each backup.
func (c cluster) backedUp() (ids []int) {
	for _, v := range c.Cluster().Volumes {
		if v.Of != 0 {
			ids = append(ids, v.Of)
		}
	}
	slices.Sort(ids)
	return ids
}

func TestBackupsOnEachNode(t *testing.T) {
	c := start(t, pvesim.Running)
	c.AddContainer(pvesim.Seed{ID: 200, Node: "n2", Pool: "shop", Config: config{"hostname": "dns"}})
	c.AddVolume(pvesim.Volume{ID: "nfs:backup/vzdump-qemu-100-2020_01_01-00_00_00.vma", Of: 100, Time: 1577836800})
	jobs := harness.Predicts(t, c.backup(args{"mode": "pool", "pool": "shop"}), c.State)["backups"].([]any)
	assert.Subset(t, jobs[0], args{"node": "n2", "status": "success"})
	assert.Subset(t, jobs[1], args{"node": "n1", "upid": "OK"})

	fresh := c.backup(args{"vmids": []int{100, 200}, "max_age": 3600})
	assert.Equal(t, map[string]any{"100": "new backup"}, c.converges(fresh).At("diff", "after", "guests"))
	assert.Equal(t, []int{100, 100, 200}, c.backedUp())
	harness.Predicts(t, c.backup(args{"mode": "all", "retention": "keep-last=1, keep-daily=0"}), c.State)
	assert.Equal(t, []int{100, 200, 9000}, c.backedUp())

	c.SetStatus(100, pvesim.Stopped)
	data := c.Disk(100, "scsi0").Data
	c.Remove(100)
	for id := range c.files() {
		if strings.Contains(id, "qemu-100") {
			c.kvm(args{"vmid": 101, "archive": id}).OK(t)
		}
	}
	assert.Equal(t, data, c.Disk(101, "scsi0").Data)
	c.converges(fresh.With(args{"state": "absent"}))
	assert.Equal(t, []int{9000}, c.backedUp())
}

func TestAnEarlierGuestsBackupIsNotFresh(t *testing.T) {
	t.Parallel()
	nic := "name=eth0,bridge=vmbr0"
	for name, test := range map[string]struct {
		id    int
		act   func(c cluster)
		isNew bool
	}{
		"a VM that is edited and moved": {100, func(c cluster) {
			c.Update(100, config{"name": "renamed", "net0": "virtio,bridge=vmbr1"})
			c.Move(100, "n2")
		}, false},
		"a VM whose new UUID is pending": {100, func(c cluster) {
			c.SetStatus(100, pvesim.Running)
			c.web("kvm", args{"smbios": "uuid=11111111-2222-3333-4444-555555555555", "update": true}).OK(c.t)
		}, false},
		"a container with one more NIC": {200, func(c cluster) {
			c.container(args{"netif": args{"net1": "name=eth1,bridge=vmbr0"}}).OK(c.t)
		}, false},
		"a VM with the same name and MAC": {100, func(c cluster) {
			c.Remove(100)
			c.AddVM(pvesim.Seed{ID: 100, Config: config{"name": "web", "scsi0": "lvm:8", "net0": "virtio=" + mac + ",bridge=vmbr0"}})
		}, true},
		"a container in a VM's place": {100, func(c cluster) {
			c.Remove(100)
			c.AddContainer(pvesim.Seed{ID: 100, Config: config{"hostname": "web", "net0": nic + ",hwaddr=" + mac}})
		}, true},
		"a container with the same name": {200, func(c cluster) {
			c.Remove(200)
			c.AddContainer(pvesim.Seed{ID: 200, Config: config{"hostname": "dns", "net0": nic}})
		}, true},
		"a container with the same name and MAC": {200, func(c cluster) {
			c.container(args{"state": "absent"}).OK(c.t)
			c.container(args{"vmid": 200, "ostemplate": debian, "disk": "lvm:4", "netif": args{"net0": nic + ",hwaddr=" + mac}}).OK(c.t)
		}, true},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			c := cluster{pvesim.Start(t, func(s *pvesim.Settings) { s.ListLag = 0 }), t}.withContainer(pvesim.Stopped)
			c.AddVM(pvesim.Seed{ID: 100, Config: config{"name": "web", "scsi0": "nfs:8", "net0": "virtio=" + mac + ",bridge=vmbr0"}})
			task := c.backup(args{"vmids": []int{100, 200}, "max_age": 3600})
			task.OK(t)
			c.AgeBackups(time.Minute)
			if test.act(c); test.isNew {
				c.converges(task)
				assert.ElementsMatch(t, []int{100, 200, test.id}, c.backedUp())
			} else {
				c.unchanged(task)
			}
		})
	}
}

func TestABackupThatCannotBeReadIsNotFresh(t *testing.T) {
	c := start(t, pvesim.Stopped)
	c.AddVolume(pvesim.Volume{ID: "nfs:backup/vzdump-qemu-100-2020_01_01-00_00_00.vma", Of: 100, Time: time.Now().Unix() - 60})
	assert.Contains(t, c.converges(c.backup(args{"max_age": 3600})).Warnings(), "cannot read it")
}

func TestBackupThatIsNotAwaited(t *testing.T) {
	c := start(t, pvesim.Running)
	release := c.HoldTasks("vzdump")
	assert.Subset(t, c.backup(args{"wait": false}).OK(t)["backups"].([]any)[0], args{"status": "unknown"})
	c.backup(args{"max_age": 60, "wait_timeout": 0}).Fails(t, "still runs")
	release()
	assert.False(t, c.backup(args{"max_age": 3600}).OK(t).Changed())
}

func TestBackupByAUserWhoCannotSeeTheGuest(t *testing.T) {
	c := start(t, pvesim.Running)
	c.Move(100, "n2")
	task := c.lacking(c.backup(args{"max_age": 3600}), "VM.Audit")
	task.With(args{"node": "n1"}).Fails(t, "no node that was asked")
	c.converges(task)
	assert.Equal(t, []int{100}, c.backedUp())
}

func TestBackupFailures(t *testing.T) {
	c := start(t, pvesim.Running).withContainer(pvesim.Stopped)
	for phrase, task := range map[string]harness.Task{
		"vmid 999 does not exist":            c.backup(args{"vmids": []int{100, 999}}),
		"is not for such content":            c.backup(args{"storage": "lvm"}),
		"pool 'none' does not exist":         c.backup(args{"mode": "pool", "pool": "none"}),
		"VM.Backup on /vms/100":              c.lacking(c.backup(nil), "VM.Backup"),
		"VM.Backup on /vms/200":              c.lacking(c.backup(args{"mode": "all"}), "VM.Backup"),
		"Datastore.Allocate on /storage/nfs": c.lacking(c.backup(args{"retention": "keep-last=1"}), "Datastore.Allocate"),
		"Sys.Modify on /":                    c.lacking(c.backup(args{"bandwidth": 1000}), "Sys.Modify"),
	} {
		harness.Lacks(t, task, c.State, phrase)
	}
	fleeced := c.backup(args{"fleecing": "1, storage=lvm"})
	harness.Blocked(t, c.lacking(fleeced, "Datastore.AllocateSpace"), c.State, "Datastore.AllocateSpace on /storage/lvm")
	assert.Contains(t, c.unchanged(c.backup(args{"vmids": []int{}})).Warnings(), "nothing is backed up")
	c.refuses(c.backup(args{"mode": "all", "state": "absent"}), "set mode: include")
	assert.Contains(t, c.unchanged(c.backup(args{"node": "n2"})).Warnings(), "VM 100 gets no backup")

	c.InjectTask(pvesim.TaskFault{Type: "vzdump", Error: "no space left"})
	failed := c.backup(nil).Fails(t, "Backup of VM 100 failed - no space left")
	assert.Subset(t, failed["backups"].([]any)[0], args{"status": "failed"})
	c.backup(args{"protected": true}).OK(t)
	harness.Blocked(t, c.backup(args{"state": "absent"}), c.State, "is protected")
	c.Move(100, "n2")
	c.SetNodeUp("n2", false)
	harness.Blocked(t, c.backup(nil), c.State, "which is offline")
}
