// Package proxmox has the modules for Proxmox VE.
package proxmox

import (
	"context"

	"github.com/brisk-virt/brisk.virt/pkg/fleet"
	"github.com/brisk-virt/brisk.virt/pkg/module"
	"github.com/brisk-virt/brisk.virt/pkg/proxmox"
	"github.com/brisk-virt/brisk.virt/pkg/proxmox/container"
	"github.com/brisk-virt/brisk.virt/pkg/proxmox/pool"
	"github.com/brisk-virt/brisk.virt/pkg/proxmox/template"
	"github.com/brisk-virt/brisk.virt/pkg/proxmox/vm"
)

// Modules lists the Proxmox modules.
func Modules() []module.Module {
	return []module.Module{
		vmModule(), containerModule(), snapshotModule(), diskModule(), nicModule(), templateModule(), poolModule(), poolMemberModule(), backupModule(),
		vmInfoModule(), snapshotInfoModule(), nodeInfoModule(), storageInfoModule(), contentsInfoModule(), fleetModule(), exportModule(),
	}
}

// Backend lists the kinds that fleets and exports have.
func Backend() fleet.Backend[*proxmox.Client] {
	return fleet.Backend[*proxmox.Client]{
		Kinds:    []module.Kind[*proxmox.Client]{pool.Kind(), template.Kind(), vm.Kind(), container.Kind()},
		Prefetch: func(ctx context.Context, client *proxmox.Client, refs []module.Ref) { client.Prefetch(ctx, refs) },
	}
}
