package proxmox_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/brisk-virt/brisk.virt/tests/harness"
	"github.com/brisk-virt/brisk.virt/tests/pvesim"
)

func TestSafetyABaseWithLinkedClonesStays(t *testing.T) {
	c := start(t, pvesim.Stopped)
	c.kvm(args{"clone": "tpl", "name": "kid", "full": false, "target": "n2"}).OK(t)
	base := c.task("disk", args{"name": "tpl", "disk": "scsi0"})
	for _, task := range []harness.Task{
		c.kvm(args{"name": "tpl", "state": "absent", "force": true}),
		base.With(args{"state": "absent"}),
		base.With(args{"state": "moved", "target_storage": "lvm", "delete_moved": true}),
	} {
		c.blocked(task, "base-9000-disk-0", "linked clone VM 101 (kid)")
	}
	c.Inject(pvesim.Fault{Match: "/storage$", Status: 596, Message: "Connection timed out", Times: pvesim.Always})
	c.blocked(base.With(args{"state": "absent", "force": true}), "linked clone VM 101 (kid)")
	c.SetNodeUp("n2", false)
	assert.Contains(t, c.kvm(args{"vmid": 9000, "state": "absent"}).InCheckMode().OK(t).Warnings(), "101 cannot be read")
}

func TestSafetyAVolumeThatAnotherGuestHasAttachedStays(t *testing.T) {
	c := start(t, pvesim.Running)
	shared := c.Disk(100, "scsi1").ID
	c.AddVM(pvesim.Seed{ID: 101, Config: config{"name": "peer", "scsi3": shared}})
	c.AddSnapshot(101, "old", time.Unix(1000, 0))
	planted := c.plant()
	c.blocked(c.web("disk", args{"disk": "scsi1", "state": "absent"}), shared, "VM 101 (peer)")
	c.SetStatus(100, pvesim.Stopped)
	for _, options := range []args{{"state": "absent"}, {"state": "template"}, {"migrate": true, "node": "n2"}} {
		c.blocked(c.web("kvm", options), shared, "VM 101 (peer)", "force")
	}
	c.blocked(c.web("disk", args{"disk": "scsi1", "state": "moved", "target_storage": "nfs", "delete_moved": true}), "VM 101 (peer)")
	c.blocked(c.task("snap", args{"vmid": 101, "snapname": "old", "state": "rollback"}), "VM 100 (web)")
	c.alwaysRefuses(c.task("disk", args{"vmid": 101, "disk": "scsi3", "state": "moved", "target_storage": "nfs", "delete_moved": true}), "belongs to guest 100")
	c.Update(100, nil, "scsi1")
	c.blocked(c.web("kvm", args{"delete": "unused0"}), "VM 101 (peer)")
	planted.Intact(t)
	forced := args{"state": "absent", "force": true}
	assert.Contains(t, c.web("disk", forced).With(args{"disk": "unused0"}).InCheckMode().OK(t).Warnings(), "(peer), but force is set")
	assert.Contains(t, c.converges(c.web("kvm", forced)).Warnings(), "(peer), but force is set")
	assert.Equal(t, []int{101, 9000}, c.IDs())
}

func TestSafetyAVolumeThatAnotherGuestsSnapshotHoldsStays(t *testing.T) {
	c := start(t, pvesim.Stopped)
	c.AddVM(pvesim.Seed{ID: 101, Config: config{"name": "peer", "scsi3": c.Disk(100, "scsi1").ID}})
	c.AddSnapshot(101, "old", time.Unix(1000, 0))
	c.Update(101, nil, "scsi3")
	c.blocked(c.web("disk", args{"disk": "scsi1", "state": "absent"}), "VM 101 (peer) in its snapshot old")
	c.blocked(c.web("kvm", args{"state": "absent"}), "in its snapshot old")
	c.converges(c.web("disk", args{"disk": "scsi0", "state": "absent"}))
}

func TestSafetyAContainerWhoseVolumeAnotherHasMountedStays(t *testing.T) {
	c := start(t, pvesim.Stopped).withContainer(pvesim.Stopped)
	c.AddContainer(pvesim.Seed{ID: 201, Config: config{"hostname": "peer", "mp0": c.Disk(200, "mp0").ID + ",mp=/shared"}})
	c.blocked(c.container(args{"state": "absent"}), "container 201 (peer)")
	c.blocked(c.container(args{"ostemplate": debian, "storage": "lvm", "force": true}), "container 201 (peer)")
}

func TestSafetyAVolumeThatSnapshotsHoldStays(t *testing.T) {
	c := start(t, pvesim.Stopped)
	c.AddVM(pvesim.Seed{ID: 101})
	c.AddSnapshot(100, "keep", time.Unix(1000, 0))
	// Removing the snapshot from which the VM descends leaves it without a parent, whatever other snapshots it has.
	c.Edit(100, config{"parent": ""})
	for _, options := range []args{{"state": "absent"}, {"state": "moved", "target_vmid": 101}, {"state": "moved", "target_storage": "nfs", "delete_moved": true}} {
		c.blocked(c.web("disk", options).With(args{"disk": "scsi1"}), "the snapshot keep")
	}
	c.Update(100, nil, "scsi1")
	c.SetStatus(100, pvesim.Running)
	c.blocked(c.web("kvm", args{"delete": "net0,unused0"}), "the snapshot keep")
	c.blocked(c.web("kvm", args{"state": "template", "force": true}), "snapshots: keep")
}

func TestSafetyAVMThatCannotBeRemovedIsNotStopped(t *testing.T) {
	c := start(t, pvesim.Running)
	c.AddReplication(100, "n2")
	c.AddVM(pvesim.Seed{ID: 101, Status: pvesim.Running, HA: true})
	c.AddVM(pvesim.Seed{ID: 102, Status: pvesim.Running, Config: config{"protection": "1"}})
	for id, phrase := range map[int]string{100: "replication job 100-0", 101: "HA resource vm:101", 102: "protection"} {
		c.blocked(c.kvm(args{"vmid": id, "state": "absent", "force": true}), phrase)
	}
	assert.Empty(t, c.Writes())
}

func TestSafetyTheDiffOfARemovalListsAllThatGoes(t *testing.T) {
	c := start(t, pvesim.Running)
	c.AddVM(pvesim.Seed{ID: 101, Config: config{"scsi0": "nfs:1"}})
	c.Update(100, config{"scsi5": c.Disk(101, "scsi0").ID, "ide2": "lvm:cloudinit"}, "scsi1")
	c.web("snap", args{"vmstate": true}).OK(t)
	c.AddVolume(pvesim.Volume{ID: "nfs:100/forgotten.qcow2", Owner: 100, Size: pvesim.GiB})
	c.AddReplication(100, "n2")
	c.AddBackupJob("nightly", 100, 101)
	c.AddBackupJob("other", 1000)
	result := c.listsLosses(c.web("kvm", args{"state": "absent", "force": true, "purge": true, "destroy_unreferenced_disks": true}), 5)
	assert.Equal(t, args{"ansible_snap": "present"}, result.At("diff", "before", "snapshots"))
	assert.Equal(t, args{"100-0": "present"}, result.At("diff", "before", "replication_jobs"))
	assert.Equal(t, args{"nightly": "includes this VM"}, result.At("diff", "before", "backup_jobs"))
	assert.Empty(t, result.Warnings())
}

func TestSafetyTheDiffListsEachVolumeThatIsDestroyed(t *testing.T) {
	c := start(t, pvesim.Stopped)
	c.Update(100, config{"ide2": "lvm:cloudinit", "sata0": "lvm:1", "scsi2": "lvm:1"}, "scsi1")
	c.alwaysRefuses(c.web("kvm", args{"delete": "scsi2,unused1"}), "separate tasks")
	c.listsLosses(c.web("kvm", args{"delete": "unused0"}), 1)
	c.listsLosses(c.web("disk", args{"disk": "ide2", "create": "forced", "storage": "lvm", "size": 1}), 1)
	c.listsLosses(c.web("disk", args{"disk": "scsi2", "state": "absent"}), 1)
	c.listsLosses(c.web("disk", args{"disk": "scsi0", "state": "moved", "target_storage": "nfs", "format": "qcow2", "delete_moved": true}), 1)
	c.SetStatus(100, pvesim.Running)
	c.web("disk", args{"disk": "sata0", "state": "absent"}).OK(t)
	c.listsLosses(c.web("kvm", args{"state": "restarted"}), 1)
	c.web("snap", args{"vmstate": true}).OK(t)
	c.listsLosses(c.web("snap", args{"snapname": "next", "retention": 1}), 1)
}

func TestSafetyTheDiffOfARollbackShowsWhatIsDiscarded(t *testing.T) {
	c := start(t, pvesim.Running)
	c.AddSnapshot(100, "ansible_snap", time.Unix(1000, 0))
	c.Update(100, config{"scsi2": "lvm:1"})
	assert.Equal(t, args{
		"contents_as_of": "now", "state": "running", "config": args{"scsi2": "lvm:vm-100-disk-2,size=1G"},
		"volumes": args{"lvm:vm-100-disk-0": "as of now", "lvm:vm-100-disk-1": "as of now"},
	}, harness.Predicts(t, c.web("snap", args{"state": "rollback"}), c.State).At("diff", "before"))
}

func TestSafetyAResizeGoesByTheVolumesTrueSize(t *testing.T) {
	c := start(t, pvesim.Stopped)
	c.GrowVolume(100, "scsi0", 20*pvesim.GiB)
	resize := c.web("disk", args{"disk": "scsi0", "state": "resized"})
	c.alwaysRefuses(resize.With(args{"size": "10G"}), "it has 20G")
	c.unchanged(resize.With(args{"size": "20G"}))
	assert.Contains(t, c.unchanged(c.web("kvm", args{"update": true, "update_unsafe": true, "scsi": args{"scsi0": "lvm:10"}})).Warnings(), "never shrunk")
	harness.Predicts(t, resize.With(args{"size": "+1G"}), c.State)
	assert.Equal(t, 21*pvesim.GiB, c.Disk(100, "scsi0").Size)
}
