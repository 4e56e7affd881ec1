package snapshot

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
	without := history{guest: in(proxmox.Stopped)}
	with, incomplete := without, without
	with.own, incomplete.own = &proxmox.Snapshot{Name: "before"}, &proxmox.Snapshot{Name: "before", SnapState: "prepare"}
	plantest.Run(t, &proxmox.Client{}, func() plantest.Planner[*proxmox.Client, history] { return new(Wish) }, args{"vmid": 100, "snapname": "before"}, map[string]plantest.Case[history]{
		"new":                     {Have: without, Actions: "create"},
		"there":                   {Have: with},
		"incomplete":              {Have: incomplete, Refusal: "is incomplete"},
		"absent":                  {Args: args{"state": "absent"}, Have: with, Actions: "delete"},
		"nothing to roll back to": {Args: args{"state": "rollback"}, Have: without, Warning: "nothing was rolled back"},
		"of a missing guest":      {Missing: "does not exist"},
	})
}
