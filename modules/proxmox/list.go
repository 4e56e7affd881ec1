// Package proxmox has the modules for Proxmox VE.
package proxmox

import (
	"context"

	"github.com/brisk-virt/brisk.virt/pkg/fleet"
	"github.com/brisk-virt/brisk.virt/pkg/module"
	"github.com/brisk-virt/brisk.virt/pkg/proxmox"
	"github.com/brisk-virt/brisk.virt/pkg/proxmox/vm"
)

// Modules lists them.
func Modules() []module.Module {
	return []module.Module{vmModule(), vmInfoModule(), snapshotModule(), diskModule(), nicModule(), fleetModule(), exportModule()}
}

// Backend lists the kinds that fleets and exports have.
func Backend() fleet.Backend[*proxmox.Client] {
	return fleet.Backend[*proxmox.Client]{
		Kinds:    []module.Kind[*proxmox.Client]{vm.Kind()},
		Prefetch: func(ctx context.Context, client *proxmox.Client, refs []module.Ref) { client.Prefetch(ctx, refs) },
	}
}
