package proxmox_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/brisk-virt/brisk.virt/tests/harness"
	"github.com/brisk-virt/brisk.virt/tests/pvesim"
)

func TestSafetyAnIDAndANameThatDisagreeAreRefused(t *testing.T) {
	c := start(t, pvesim.Stopped)
	c.AddVM(pvesim.Seed{ID: 150, Status: pvesim.Running, Config: config{"name": "scratch", "scsi1": "lvm:1", "net0": "virtio", "unused0": "lvm:vm-150-disk-9"}})
	c.AddSnapshot(150, "ansible_snap", time.Unix(1000, 0))
	// The cluster's list goes on showing the old name.
	c.Update(150, config{"name": "ledger"})
	planted := c.plant()
	wrong := args{"vmid": 150, "name": "scratch"}
	for _, task := range []harness.Task{
		c.task("disk", wrong).With(args{"disk": "scsi1", "state": "absent"}),
		c.task("disk", wrong).With(args{"disk": "scsi1", "state": "moved", "target_vmid": 100, "target_disk": "scsi5"}),
		c.task("nic", wrong).With(args{"interface": "net0", "state": "absent"}),
		c.task("snap", args{"vmid": 150, "hostname": "scratch", "state": "rollback"}),
		c.task("snap", args{"vmid": 150, "hostname": "scratch", "snapname": "new", "retention": 1}),
		c.kvm(wrong).With(args{"state": "absent", "force": true, "update": true}),
		c.kvm(wrong).With(args{"state": "stopped"}),
		c.kvm(wrong).With(args{"state": "restarted", "update": true}),
		c.kvm(wrong).With(args{"delete": "unused0"}),
		c.kvm(wrong).With(args{"migrate": true, "node": "n2"}),
		c.kvm(wrong).With(args{"archive": "nfs:backup/a.vma.zst", "update": true, "force": true}),
		c.kvm(wrong).With(args{"update": true, "update_unsafe": true, "net": args{"net0": "virtio,bridge=vmbr9"}}),
	} {
		c.alwaysRefuses(task, `"ledger"`, `"scratch"`, "VM 150")
	}
	c.alwaysRefuses(c.web("kvm", args{"name": "scratch", "update": true, "template": true}), `"web"`, `"scratch"`)
	c.AddContainer(pvesim.Seed{ID: 200, Config: config{"hostname": "ct"}})
	c.alwaysRefuses(c.task("snap", args{"vmid": 200, "hostname": "other"}), `"ct"`, `"other"`)
	c.converges(c.task("snap", args{"vmid": 200, "hostname": "ct"}))
	c.unchanged(c.kvm(args{"name": "scratch", "state": "absent", "force": true}))
	planted.Intact(t)
}

func TestSafetyUpdateRenamesButNotToAnotherVMsName(t *testing.T) {
	c := start(t, pvesim.Stopped)
	c.blocked(c.web("kvm", args{"name": "tpl", "update": true}), `"web"`, "VM 9000")
	c.converges(c.web("kvm", args{"name": "shop", "update": true, "cores": 2, "state": "started"}))
	assert.Equal(t, 100, c.only("shop").ID)
}

func TestSafetyACloneNeverTakesOverAnotherVM(t *testing.T) {
	c := start(t, pvesim.Stopped)
	c.AddVM(pvesim.Seed{ID: 130, Config: config{"name": "ledger", "scsi0": "lvm:1"}})
	planted := c.plant()
	clone := c.kvm(args{"clone": "tpl", "name": "c2", "newid": 130})
	for _, more := range []args{{"update": true}, {"state": "started"}, {"state": "absent"}} {
		c.alwaysRefuses(clone.With(more), `"ledger"`, `"c2"`)
	}
	assert.Contains(t, c.unchanged(clone).Warnings(), `it is called "ledger", not "c2"`)
	c.alwaysRefuses(clone.With(args{"newid": 131, "vmid": 100}), `"web"`, `"tpl" is VM 9000`)
	c.alwaysRefuses(c.kvm(args{"vmid": 9000, "newid": 130, "state": "absent"}), "newid names VM 130")
	c.converges(clone.With(args{"newid": 131, "vmid": 9000, "clone": "any text"}))
	planted.Intact(t)
}

func TestSafetyABlankBesideTheOtherSelectorIsRefused(t *testing.T) {
	c := start(t, pvesim.Stopped)
	for phrase, task := range map[string]harness.Task{
		"name is blank":     c.web("kvm", args{"name": "", "state": "absent"}),
		"vmid is blank":     c.task("disk", args{"vmid": 0, "name": "web", "disk": "scsi0", "state": "absent"}),
		"hostname is blank": c.web("snap", args{"hostname": nil, "state": "rollback"}),
		"delete is blank":   c.web("kvm", args{"delete": "", "state": "absent"}),
		"clone is blank":    c.kvm(args{"clone": "", "vmid": 9000, "name": "c2", "update": true}),
		"newid is blank":    c.kvm(args{"clone": "tpl", "newid": nil, "name": "web", "state": "absent"}),
		"state":             c.web("disk", args{"disk": "scsi0", "state": nil}),
	} {
		c.alwaysRefuses(task, phrase)
	}
	c.converges(c.kvm(args{"name": "db", "vmid": 0}))
}
