package proxmox_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/brisk-virt/brisk.virt/tests/harness"
	"github.com/brisk-virt/brisk.virt/tests/pvesim"
)

const (
	image      = "nfs:import/debian.qcow2"
	sizedImage = "lvm:0,import-from=" + image + ",size=20G"
)

func (c cluster) slot(key, value string) harness.Task {
	return c.web("kvm", args{"update": true, "update_unsafe": true, key[:len(key)-1]: args{key: value}})
}

func TestImportsIntoTemplatesAreBaseVolumes(t *testing.T) {
	c := start(t, pvesim.Stopped)
	c.AddImage(image, pvesim.GiB)
	c.converges(c.kvm(args{"vmid": 200, "name": "base", "template": true, "scsi": args{"scsi0": "lvm:0,import-from=" + image}}))
	update := c.kvm(args{"vmid": 200, "update": true, "scsi": args{"scsi1": sizedImage}})
	c.Inject(pvesim.Fault{Match: "^PUT .*/resize$", Status: 595, Message: "Connection refused"})
	update.Fails(t)
	assert.Equal(t, []string{"configure", "template"}, c.converges(update).Actions())
	c.refuses(c.asRoot(update.With(args{"scsi": args{"scsi4": "lvm:0,import-from=/root/a.qcow2,size=2G"}})).InCheckMode(), "leave size= out")
	disk := c.task("disk", args{"vmid": 200, "storage": "lvm", "import_from": image})
	c.converges(disk.With(args{"disk": "scsi2"}))
	c.Inject(pvesim.Fault{Match: "^POST .*/template$", Status: 595, Message: "Connection refused"})
	assert.True(t, disk.With(args{"disk": "scsi3"}).Fails(t).Changed())
	assert.Equal(t, []string{"template"}, c.converges(disk.With(args{"disk": "scsi3"})).Actions())

	c.converges(c.kvm(args{"clone": "base", "name": "linked", "newid": 201, "full": false}))
	for _, slot := range []string{"scsi0", "scsi1", "scsi2", "scsi3"} {
		assert.Equal(t, c.Disk(200, slot).Serial, c.Disk(201, slot).Base, slot)
	}
	assert.Equal(t, 20*pvesim.GiB, c.Disk(201, "scsi1").Size)
}

func TestImportGrowsToItsSize(t *testing.T) {
	c := start(t, pvesim.Running)
	c.AddImage(image, pvesim.GiB)
	c.AddImage("/root/debian.qcow2", pvesim.GiB)
	create := c.kvm(args{"vmid": 200, "name": "db", "description": "mine", "scsi": args{"scsi0": sizedImage}})
	c.Inject(pvesim.Fault{Match: "^PUT .*/resize$", Status: 595, Message: "Connection refused"})
	assert.True(t, create.Fails(t).Changed())
	c.refuses(c.kvm(args{"vmid": 200, "state": "started"}), "still lacks its settings")
	c.converges(create)
	assert.Equal(t, "mine", c.Guest(200).Config["description"])

	c.converges(c.asRoot(c.kvm(args{"vmid": 201, "template": true, "scsi": args{"scsi0": "lvm:0,import-from=/root/debian.qcow2,size=20G"}})))
	assert.Contains(t, c.Disk(201, "scsi0").ID, "base-")
	assert.NotContains(t, c.Guest(201).Config, "description")
	c.converges(c.web("kvm", args{"update": true, "scsi": args{"scsi2": sizedImage}}))
	for id, slot := range map[int]string{200: "scsi0", 201: "scsi0", 100: "scsi2"} {
		assert.Equal(t, []any{20 * pvesim.GiB, true}, []any{c.Disk(id, slot).Size, c.Disk(id, slot).Data != ""}, id)
	}
	c.refuses(c.slot("scsi3", "lvm:0,import-from="+image+",size=20"), "size=20G")
	assert.Contains(t, c.unchanged(c.slot("scsi1", "lvm:vm-100-disk-1,size=9G")).Warnings(), "stays at 2G")
}

func TestRemovingADiskThatIsNotAttachedYetDestroysIt(t *testing.T) {
	c := start(t, pvesim.Running)
	c.Update(100, nil, "scsi1")
	before := c.Cluster()
	disk := c.web("disk", args{"disk": "sata0"})
	assert.Equal(t, []string{"sata0"}, c.converges(disk.With(args{"storage": "lvm", "size": 1})).Strings("pending"))
	assert.Empty(t, c.converges(disk.With(args{"state": "absent"})).Strings("pending"))
	assert.Equal(t, before, c.Cluster())
}

func TestLimitsSettleHoweverTheyAreWritten(t *testing.T) {
	c := start(t, pvesim.Stopped)
	disk := c.web("disk", args{"disk": "scsi1"})
	burst := disk.With(args{"mbps_rd": 10, "mbps_rd_max": 20, "bps_rd_max_length": 5, "mbps_wr": 7})
	for _, lift := range []harness.Task{disk.With(args{"mbps_rd": 0}), c.slot("scsi1", "lvm:2,mbps_rd=0")} {
		c.converges(burst)
		c.converges(lift)
		assert.Equal(t, "lvm:vm-100-disk-1,mbps_rd=0,mbps_wr=7,size=2G", c.Guest(100).Config["scsi1"])
	}
	c.converges(c.slot("scsi1", "lvm:2,bps=10485760"))
	assert.Equal(t, "lvm:vm-100-disk-1,mbps=10,size=2G", c.Guest(100).Config["scsi1"])
	c.unchanged(disk.With(args{"mbps_wr": 0}))
	c.converges(c.slot("scsi2", "lvm:1,bps_wr=1000000"))
	c.Edit(100, config{"scsi0": "lvm:vm-100-disk-0,iops_max=500,size=8G"})
	c.unchanged(c.slot("scsi0", "lvm:8"))
	for _, task := range []harness.Task{burst.With(args{"mbps_rd": 0}), c.slot("scsi1", "lvm:2,mbps_rd=0,mbps_rd_max=5"), c.slot("scsi1", "lvm:2,mbps=1,mbps_rd=5"),
		c.slot("scsi1", "lvm:2,mbps_rd_max=5"), c.slot("scsi5", "lvm:2,mbps_rd_max=5")} {
		c.refuses(task.InCheckMode(), "mbps_rd")
	}
}

func TestOptionsThatABusLacks(t *testing.T) {
	c := start(t, pvesim.Stopped)
	for slot, option := range map[string]string{"virtio0": "ssd", "sata0": "iothread", "ide0": "ro"} {
		disk := c.web("disk", args{"disk": slot, "storage": "lvm", "size": 1})
		c.refuses(disk.With(args{option: true}).InCheckMode(), option+" is only for disks on")
		c.converges(disk.With(args{option: false, "queues": 0}))
		other := slot[:len(slot)-1] + "1"
		c.refuses(c.slot(other, "lvm:1,"+option+"=on").InCheckMode(), option+" is only for disks on")
		c.converges(c.slot(other, "lvm:1,"+option+"=off"))
	}
	c.converges(c.web("disk", args{"disk": "virtio0", "state": "absent", "ssd": true}))
	for _, lift := range []harness.Task{c.web("disk", args{"disk": "scsi1", "queues": 0}), c.slot("scsi1", "lvm:2,queues=0")} {
		c.Edit(100, config{"scsi1": "lvm:vm-100-disk-1,queues=4,size=2G"})
		c.converges(lift)
		assert.Equal(t, "lvm:vm-100-disk-1,size=2G", c.Guest(100).Config["scsi1"])
	}
	c.converges(c.kvm(args{"name": "db", "scsi": args{"scsi0": "lvm:1,queues=0"}}))
	c.refuses(c.slot("ide2", "none,media=cdrom,snapshot=1").InCheckMode(), "CD drive takes no snapshot")
	c.refuses(c.slot("virtio2", "none,media=cdrom").InCheckMode(), "CD drive cannot be on virtio")
}

func TestBootOrderAndISOSettleHoweverTheyAreWritten(t *testing.T) {
	c := start(t, pvesim.Stopped)
	for _, order := range []string{"order=scsi1;", "order=scsi0 net0", "order=net0; scsi0"} {
		c.converges(c.web("kvm", args{"update": true, "boot": order}))
	}
	c.AddImage("nfs:iso/a.iso", pvesim.MiB)
	c.AddStorage(pvesim.Storage{Name: "other", Shared: true, File: true})
	c.AddImage("other:iso/a.iso", pvesim.MiB)
	c.converges(c.asRoot(c.slot("ide2", "/mnt/pve/nfs/template/iso/a.iso,media=cdrom")))
	c.converges(c.asRoot(c.web("disk", args{"disk": "ide2", "media": "cdrom", "iso_image": "/mnt/pve/other/template/iso/a.iso"})))
	assert.Contains(t, c.Guest(100).Config["ide2"], "other:iso/a.iso")
}
