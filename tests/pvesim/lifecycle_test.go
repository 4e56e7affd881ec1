package pvesim

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

func TestFromImageToCloneAndBack(t *testing.T) {
	c := connect(t)
	c.AddImage("nfs:import/cloud.qcow2", 3*GiB)
	c.run("POST /nodes/n1/qemu", "vmid=100", "name=tpl", "net0=virtio,tag=5,bridge=vmbr0", "ide2=lvm:cloudinit",
		"scsi0=lvm:0,import-from=nfs:import/cloud.qcow2,ssd=on")
	c.run("POST " + vm100 + "/template")
	config := c.object("GET " + vm100 + "/config")
	require.Equal(t, "lvm:base-100-disk-0,size=3G,ssd=1", config["scsi0"])
	require.Equal(t, "lvm:vm-100-cloudinit,media=cdrom", config["ide2"])
	require.Equal(t, "order=scsi0;ide2;net0", config["boot"])
	require.Regexp(t, `^virtio=BC:24:11(:[0-9A-F]{2}){3},bridge=vmbr0,tag=5$`, config["net0"])

	const clone = "/nodes/n1/qemu/101"
	require.Equal(t, "101", c.ok("GET /cluster/nextid"))
	c.run("POST "+vm100+"/clone", "newid=101")
	require.Equal(t, "Copy-of-VM-tpl", c.config(101)["name"])
	require.NotContains(t, c.config(101), "template")
	for _, key := range []string{"net0", "smbios1", "vmgenid"} {
		require.NotEqual(t, config[key], c.config(101)[key])
	}
	require.Equal(t, "nfs:import/cloud.qcow2", c.Disk(101, "scsi0").Data)

	c.run("PUT "+clone+"/resize", "disk=scsi0", "size=+512M")
	require.Equal(t, "lvm:vm-101-disk-0,size=3584M,ssd=1", c.config(101)["scsi0"])
	c.run("POST " + clone + "/status/start")
	c.run("POST "+clone+"/snapshot", "snapname=clean")
	c.WriteDisk(101, "scsi0", "dirty")
	c.run("POST " + clone + "/snapshot/clean/rollback")
	require.Equal(t, "nfs:import/cloud.qcow2", c.Disk(101, "scsi0").Data)
	require.Equal(t, Stopped, c.object("GET " + clone + "/status/current")["status"])
	require.Len(t, c.list("GET /cluster/resources", "type=vm"), 2)

	// A clone on LVM-thin outlives its base.
	c.run("DELETE " + vm100)
	require.Equal(t, "nfs:import/cloud.qcow2", c.Disk(101, "scsi0").Data)
	c.run("DELETE " + clone)
	require.Empty(t, c.IDs())
	require.Len(t, c.Cluster().Volumes, 1)
}

func TestABaseOnFileStorageStaysUnderItsClones(t *testing.T) {
	c := connect(t)
	c.AddVM(Seed{ID: 100, Config: Config{"template": "1", "scsi0": "nfs:1"}})
	c.run("POST "+vm100+"/clone", "newid=101")
	c.fails("is still in use by linked cloned", "DELETE "+vm100)
}

func TestThousandsOfVMs(t *testing.T) {
	c := connect(t, func(s *Settings) { s.ListLag = time.Hour })
	for id := 100; id < 5100; id++ {
		c.AddVM(Seed{ID: id, Config: Config{"name": fmt.Sprint("vm", id), "scsi0": "lvm:8"}})
	}
	require.Equal(t, "vm5099", c.list("GET /cluster/resources", "type=vm")[4999]["name"])
}
