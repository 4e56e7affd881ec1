package proxmox_test

import (
	"net/http"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/brisk-virt/brisk.virt/tests/harness"
	"github.com/brisk-virt/brisk.virt/tests/lab"
	"github.com/brisk-virt/brisk.virt/tests/pvesim"
)

func TestBusyStorageIsTriedAgain(t *testing.T) {
	c := start(t, pvesim.Stopped)
	const shared, local = "cfs-lock 'storage-nfs' error: got lock request timeout", "can't lock file '/var/lock/pve-manager/pve-storage-lvm' - got timeout"
	c.AddBackup("nfs:backup/old.vma.zst", config{"name": "old", "scsi0": "lvm:1"})
	for kind, task := range map[string]harness.Task{
		"qmclone":   c.kvm(args{"clone": "tpl", "name": "copy"}),
		"qmcreate":  c.kvm(args{"name": "fresh", "scsi": args{"scsi0": "lvm:1"}}),
		"qmrestore": c.kvm(args{"name": "old", "archive": "nfs:backup/old.vma.zst"}),
		"qmconfig":  c.web("disk", args{"disk": "scsi2", "storage": "lvm", "size": 1}),
	} {
		volumes := len(c.Cluster().Volumes)
		c.InjectTask(pvesim.TaskFault{Type: kind, Error: shared})
		c.InjectTask(pvesim.TaskFault{Type: kind, Error: local})
		c.converges(task)
		assert.Len(t, c.Cluster().Volumes, volumes+map[bool]int{false: 1, true: 2}[kind == "qmclone"], kind)
	}
	c.InjectTask(pvesim.TaskFault{Type: "qmclone", Error: shared, Times: pvesim.Always})
	c.refuses(c.kvm(args{"clone": "tpl", "name": "late", "timeout": 2}), "storage is busy", "throttle")
}

func TestCloudInitEditsArePending(t *testing.T) {
	c := start(t, pvesim.Stopped)
	c.Update(100, config{"ide2": "lvm:cloudinit", "ciuser": "old", "ipconfig0": "ip=dhcp", "searchdomain": "example.org"})
	c.SetStatus(100, pvesim.Running)
	assert.Empty(t, c.converges(c.web("nic", args{"interface": "net1", "bridge": "vmbr1"})).Strings("pending"))
	edit := c.web("kvm", args{"update": true, "ciuser": "new", "nameservers": []string{"192.0.2.53"}, "searchdomains": ""})
	assert.Equal(t, []string{"ciuser", "nameserver", "searchdomain"}, c.converges(edit).Strings("pending"))
	assert.Equal(t, []string{"ciuser", "nameserver", "searchdomain"}, c.unchanged(edit).Strings("pending"))
	restart := c.web("kvm", args{"state": "restarted"})
	assert.Empty(t, restart.InCheckMode().OK(t).Strings("pending"))
	assert.Empty(t, restart.OK(t).Strings("pending"))
	assert.Equal(t, []string{"ipconfig0"}, c.converges(c.web("kvm", args{"update": true, "ipconfig": args{"ipconfig0": "ip=192.0.2.9/24"}})).Strings("pending"))
	c.ForgetRequests()
	restart.With(args{"force": true}).OK(t)
	assert.Contains(t, c.Writes()[0].Path, "/status/stop", "a reset would keep the old address")
	for _, password := range []string{"first-one", "second-one"} {
		assert.Equal(t, []string{"cipassword"}, c.converges(c.web("kvm", args{"update": true, "cipassword": password})).Strings("pending"))
	}
}

func TestForcedRestartAppliesPendingChanges(t *testing.T) {
	for name, ha := range map[string]bool{"alone": false, "under HA": true} {
		t.Run(name, func(t *testing.T) {
			c := start(t, pvesim.Stopped)
			c.AddVM(pvesim.Seed{ID: 200, Status: pvesim.Running, HA: ha, Quirks: pvesim.Quirks{IgnoresACPI: true}})
			restart := c.kvm(args{"vmid": 200, "state": "restarted", "force": true})
			restart.OK(t)
			assert.Contains(t, c.Writes()[0].Path, "/status/reset")
			assert.Empty(t, harness.Predicts(t, restart.With(args{"update": true, "cores": 4}), c.State).Strings("pending"))
			assert.Equal(t, []any{"4", pvesim.Running, 2}, []any{c.Guest(200).Config["cores"], c.Guest(200).Status, c.Guest(200).Boots})
		})
	}
}

func TestAgentThatRefusesOnlyWarns(t *testing.T) {
	c := start(t, pvesim.Stopped)
	c.AddVM(pvesim.Seed{ID: 200, Status: pvesim.Running, Config: config{"agent": "1"}, Quirks: pvesim.Quirks{AgentRefuses: true}})
	result := c.task("vm_info", args{"network": true}).OK(t)
	assert.Len(t, result["proxmox_vms"], 3)
	assert.Contains(t, result.Warnings(), "guest 200 has no network to show, since its agent refuses: Command guest-network-get-interfaces has been disabled")
}

func TestCloneOfALocalTemplateToAnotherNode(t *testing.T) {
	c := start(t, pvesim.Stopped)
	c.AddStorage(pvesim.Storage{Name: "far", Node: "n2"})
	c.AddVM(pvesim.Seed{ID: 200, Config: config{"name": "local", "template": "1", "scsi0": "lvm:4", "ide2": "lvm:cloudinit"}})
	clone := c.kvm(args{"clone": "local", "target": "n2"})
	for name, options := range map[string]args{
		"lvm": nil, "far": {"storage": "far", "cores": 2, "state": "started"}, "nfs": {"storage": "nfs"},
	} {
		assert.Equal(t, "n2", c.converges(clone.With(args{"name": name}).With(options))["node"])
		disk := c.Disk(c.only(name).ID, "scsi0")
		assert.Equal(t, []string{"n2", name + ":", "data of 200 scsi0"}, []string{c.only(name).Node, disk.ID[:4], disk.Data})
		assert.NotContains(t, c.only(name).Config, "description")
	}
	c.converges(clone.With(args{"clone": "tpl", "name": "shared-to-local", "storage": "lvm"}))

	c.InjectTask(pvesim.TaskFault{Type: "qmigrate", Error: "no route"})
	cut := clone.With(args{"name": "cut", "storage": "far", "scsi": args{"scsi0": "far:4,discard=on", "scsi1": "far:2"}})
	assert.True(t, cut.Fails(t, "waits on node 'n1'").Changed())
	assert.Equal(t, []string{"migrate", "configure"}, c.converges(cut).Actions())
	assert.Equal(t, "n2", c.Disk(c.only("cut").ID, "scsi0").Node)

	c.refuses(clone.With(args{"name": "linked", "full": false}).InCheckMode(), "stays on node 'n1'", "set full")
	c.refuses(clone.With(args{"clone": "tpl", "name": "stuck", "storage": "far"}).InCheckMode(), "proxmox_disk")
	c.AddStorage(pvesim.Storage{Name: "ceph", Node: "n2", Shared: true})
	c.refuses(clone.With(args{"clone": "tpl", "name": "stuck", "storage": "ceph"}).InCheckMode(), "proxmox_disk")
	c.AddStorage(pvesim.Storage{Name: "dir", File: true})
	c.AddImage("dir:iso/a.iso", pvesim.MiB)
	c.Update(200, config{"ide0": "dir:iso/a.iso,media=cdrom"})
	harness.Blocked(t, clone.With(args{"name": "cd"}), c.State, "ide0 holds dir:iso/a.iso")
}

func TestStartGetsTheTimeThatTheServerGivesIt(t *testing.T) {
	lab.Slow(t)
	c := start(t, pvesim.Stopped)
	c.InjectTask(pvesim.TaskFault{Type: "qmstart", Duration: 33 * time.Second})
	assert.Equal(t, "running", c.web("kvm", args{"state": "started"}).OK(t)["status"])
}

func TestFailedHAMigrationEndsTheWait(t *testing.T) {
	c := start(t, pvesim.Stopped)
	c.Tune(func(s *pvesim.Settings) { s.HADelay = 2 * time.Second })
	c.AddVM(pvesim.Seed{ID: 200, Status: pvesim.Running, HA: true, Quirks: pvesim.Quirks{HACannotMove: true}})
	c.kvm(args{"vmid": 200, "migrate": true, "node": "n2"}).Fails(t, "HA manager did not move the VM", "node 'n1'")
}

func TestDeadBackupShareIsNotAsked(t *testing.T) {
	c := start(t, pvesim.Stopped)
	c.AddStorage(pvesim.Storage{Name: "archive", Shared: true, File: true, DeadBackupShare: true})
	c.AddImage("nfs:iso/a.iso", pvesim.MiB)
	c.converges(c.kvm(args{"name": "db", "scsi": args{"scsi0": "lvm:1"}, "ide": args{"ide2": "nfs:iso/a.iso,media=cdrom"}}))
	c.converges(c.web("kvm", args{"state": "absent", "destroy_unreferenced_disks": true}))
	harness.Lacks(t, c.kvm(args{"name": "odd", "scsi": args{"scsi0": "archive:1"}}), c.State, "storage 'archive'")
}

func TestRemovalAsksForItsPrivilegeWithoutAWrite(t *testing.T) {
	c := start(t, pvesim.Running)
	c.AddAccount(pvesim.Account{Name: "ops@pve!ci", Secret: pvesim.Secret, Lacks: []string{"VM.Allocate"}})
	remove := c.web("kvm", args{"state": "absent", "force": true})
	harness.Blocked(t, remove.With(args{"api_user": "ops@pve"}), c.State, "VM.Allocate")
	assert.Empty(t, c.Writes())
	assert.Equal(t, []string{"stop", "destroy"}, remove.OK(t).Actions())
	assert.NotEqual(t, http.MethodDelete, c.Writes()[0].Method)
}

func TestPowerFailuresNameTheirRemedy(t *testing.T) {
	c := start(t, pvesim.Running)
	c.SetQuirks(100, pvesim.Quirks{IgnoresACPI: true})
	c.web("kvm", args{"state": "restarted", "timeout": 1}).Fails(t, "set force")
	c.Edit(100, config{"hostpci0": "01:00"})
	harness.Blocked(t, c.web("kvm", args{"state": "hibernated"}), c.State, "state: paused")
}
