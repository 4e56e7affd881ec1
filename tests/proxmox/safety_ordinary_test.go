package proxmox_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/brisk-virt/brisk.virt/tests/harness"
	"github.com/brisk-virt/brisk.virt/tests/pvesim"
)

// playsTwice proves that each task changes something, and that none does when all are run again.
func (c cluster) playsTwice(tasks ...harness.Task) {
	c.t.Helper()
	for _, changes := range []bool{true, false} {
		for _, task := range tasks {
			result := task.OK(c.t)
			assert.Equal(c.t, changes, result.Changed(), "%s", result)
		}
	}
}

func TestSafetyAPlaybookThatRenamesItsCloneSettles(t *testing.T) {
	c := start(t, pvesim.Stopped)
	c.playsTwice(
		c.kvm(args{"clone": "tpl", "name": "fresh", "newid": 130}),
		c.kvm(args{"vmid": 130, "update": true, "agent": true, "startup": "order=2", "boot": "order=scsi0;net0", "description": 2024, "hotplug": 0}),
		c.kvm(args{"vmid": 130, "name": "fresh", "state": "started"}),
		c.kvm(args{"vmid": 130, "name": "shop", "update": true}),
		c.task("disk", args{"vmid": 130, "name": "shop", "disk": "scsi1", "storage": "lvm", "size": 2, "serial": 1234}),
		c.task("snap", args{"vmid": 130, "hostname": "shop", "description": 7}),
		c.kvm(args{"clone": "tpl", "vmid": 9000, "newid": 131}),
		c.kvm(args{"vmid": 131, "name": "db", "update": true, "update_unsafe": true, "net": args{"net0": "virtio,bridge=vmbr1"}}),
		c.kvm(args{"name": "plain", "newid": 140}),
	)
}

func TestSafetyATemplateAndItsClonesComeAndGo(t *testing.T) {
	c := start(t, pvesim.Stopped)
	c.AddImage("nfs:import/a.qcow2", pvesim.GiB)
	const imported = "nfs:0,import-from=nfs:import/a.qcow2"
	base := c.kvm(args{"name": "base", "template": true, "update": true})
	c.converges(base.With(args{"scsi": args{"scsi0": imported}}))
	c.converges(base.With(args{"scsi": args{"scsi1": imported, "scsi2": "nfs:1"}}))
	c.converges(c.kvm(args{"clone": "base", "name": "kid", "full": false, "state": "started"}))

	teardown := []harness.Task{c.kvm(args{"name": "kid", "state": "absent", "force": true}), c.kvm(args{"name": "base", "state": "absent"})}
	for _, task := range teardown {
		assert.True(t, task.InCheckMode().OK(t).Changed())
	}
	c.playsTwice(teardown...)
	assert.Equal(t, []int{100, 9000}, c.IDs())
}

func TestSafetyReadsThatATokenIsDeniedStopNoTask(t *testing.T) {
	c := start(t, pvesim.Stopped)
	c.confineToPool()
	// The server asks for Datastore.Audit here, which the simulator does not.
	c.Inject(pvesim.Fault{Match: "/content", Status: 403, Message: "Permission check failed (/storage/nfs, Datastore.Audit)", Times: pvesim.Always})
	db := args{"name": "db"}
	for _, task := range []harness.Task{
		c.kvm(db).With(args{"clone": "golden", "pool": "dev", "scsi": args{"scsi0": "nfs:2", "scsi1": "nfs:1"}}),
		c.task("disk", db).With(args{"disk": "scsi0", "state": "resized", "size": "3G"}),
		c.task("disk", db).With(args{"disk": "scsi1", "state": "absent"}),
		c.task("snap", args{"hostname": "db", "snapname": "one"}),
		c.task("snap", args{"hostname": "db", "snapname": "two", "retention": 1}),
		c.task("snap", args{"hostname": "db", "snapname": "two", "state": "rollback"}),
		c.kvm(db).With(args{"migrate": true, "node": "n2"}),
	} {
		result := task.OK(t)
		assert.True(t, result.Changed())
		assert.Empty(t, result.Warnings())
	}
	warnings := c.converges(c.kvm(db).With(args{"state": "absent", "purge": true, "destroy_unreferenced_disks": true})).Warnings()
	assert.Contains(t, warnings, "the backup jobs cannot be read")
	assert.Contains(t, warnings, "'nfs' cannot be listed")
}

// The note is spelt out as version 1.0.0 wrote it.
func TestSafetyMountPointsThatAnEarlierVersionNotedArePutBack(t *testing.T) {
	c := start(t, pvesim.Stopped)
	c.AddContainer(pvesim.Seed{ID: 200, Config: config{"hostname": "ct",
		"description": `brisk.virt: run proxmox_snap again to restore {"mounts":{"mp0":"/srv,mp=/srv"},"running":true}` + "\nmine"}})
	c.converges(c.asRoot(c.task("snap", args{"hostname": "ct", "state": "absent"})))
	assert.Subset(t, c.Guest(200).Config, config{"mp0": "/srv,mp=/srv", "description": "mine"})
	assert.Equal(t, pvesim.Running, c.Guest(200).Status)
}
