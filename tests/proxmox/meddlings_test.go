package proxmox_test

import (
	"github.com/brisk-virt/brisk.virt/tests/faults"
	"github.com/brisk-virt/brisk.virt/tests/pvesim"
)

// meddling is a change that qm or pvesm would make. The disks of the VM 150 must survive.
func (c cluster) meddling(name, refusal string, do func()) faults.Meddling {
	return faults.Meddling{Name: name, Refusal: refusal, Do: func() faults.Planted {
		do()
		return c.plant(150)
	}}
}

// meddlings fit any task that names the VM 100 as web. Only a task that destroys scsi1 is refused when that disk is shared.
func (c cluster) meddlings(destroys bool) []faults.Meddling {
	inUse := map[bool]string{true: "VM 150 (peer)"}[destroys]
	return []faults.Meddling{
		c.meddling("the id passes to another VM", `"ledger"`, func() {
			c.Update(100, config{"name": "ledger"})
			c.AddVM(pvesim.Seed{ID: 150, Config: config{"name": "web", "scsi0": "lvm:1"}})
		}),
		c.meddling("another VM attaches a disk", inUse, func() {
			c.AddVM(pvesim.Seed{ID: 150, Config: config{"name": "peer", "scsi0": "lvm:1", "scsi1": c.Disk(100, "scsi1").ID}})
		}),
		c.meddling("it attaches another VM's disk", "", func() {
			c.AddVM(pvesim.Seed{ID: 150, Config: config{"name": "peer", "scsi0": "lvm:1"}})
			c.Update(100, config{"scsi7": c.Disk(150, "scsi0").ID})
		}),
		c.meddling("it moves to another node", "", func() { c.Move(100, "n2") }),
	}
}
