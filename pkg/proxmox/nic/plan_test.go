package nic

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
	plantest.Run(t, &proxmox.Client{}, func() plantest.Planner[*proxmox.Client, *proxmox.Guest] { return new(Wish) }, args{"vmid": 100, "interface": "net0"}, map[string]plantest.Case[*proxmox.Guest]{
		"the same":           {Args: args{"bridge": "vmbr0"}, Have: in(proxmox.Stopped)},
		"tagged":             {Args: args{"tag": 7}, Have: in(proxmox.Running), Actions: "configure", After: args{"config/net0": "virtio=BC:24:11:00:00:01,bridge=vmbr0,tag=7"}},
		"absent":             {Args: args{"state": "absent"}, Have: in(proxmox.Stopped), Actions: "delete"},
		"of a missing VM":    {Args: args{"bridge": "vmbr0"}, Actions: "configure", Missing: "does not exist"},
		"absent with its VM": {Args: args{"state": "absent"}, Warning: "does not exist"},
		"of another VM":      {Args: args{"name": "db"}, Have: in(proxmox.Stopped), Refusal: "disagree"},
	})
}
