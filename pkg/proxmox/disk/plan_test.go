package disk

import (
	"testing"

	"github.com/brisk-virt/brisk.virt/pkg/lifecycle"
	"github.com/brisk-virt/brisk.virt/pkg/module/plantest"
	"github.com/brisk-virt/brisk.virt/pkg/proxmox"
)

type args = plantest.Args

func TestPlans(t *testing.T) {
	in := func(state lifecycle.State) *proxmox.Guest {
		return &proxmox.Guest{Place: proxmox.Place{ID: 100, Node: "n1", Type: proxmox.QEMU}, State: state,
			Config: map[string]string{"name": "web", "scsi0": "lvm:vm-100-disk-0,size=8G", "net0": "virtio=BC:24:11:00:00:01,bridge=vmbr0"}}
	}
	there, held := snapshot{guest: in(proxmox.Stopped)}, snapshot{guest: in(proxmox.Stopped)}
	held.snapshots = []*proxmox.Snapshot{{Name: "before", Config: held.guest.Config}}
	plantest.Run(t, &proxmox.Client{}, func() plantest.Planner[*proxmox.Client, snapshot] { return new(Wish) }, args{"vmid": 100, "disk": "scsi0"}, map[string]plantest.Case[snapshot]{
		"the same":           {Args: args{"storage": "lvm", "size": 8}, Have: there},
		"an option":          {Args: args{"ssd": true}, Have: there, Actions: "configure"},
		"grown":              {Args: args{"state": "resized", "size": "9G"}, Have: there, Actions: "resize"},
		"of a missing VM":    {Args: args{"storage": "lvm", "size": 8}, Actions: "create", Missing: "does not exist"},
		"detached":           {Args: args{"state": "detached"}, Have: there, Actions: "detach"},
		"held by a snapshot": {Args: args{"state": "absent"}, Have: held, Actions: "delete", Blocked: "the snapshot before"},
	})
}
