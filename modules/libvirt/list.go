// Package libvirt has the modules for libvirt. It translates their old commands for the kinds.
package libvirt

import (
	"github.com/brisk-virt/brisk.virt/pkg/fleet"
	"github.com/brisk-virt/brisk.virt/pkg/libvirt"
	"github.com/brisk-virt/brisk.virt/pkg/libvirt/guest"
	"github.com/brisk-virt/brisk.virt/pkg/libvirt/network"
	"github.com/brisk-virt/brisk.virt/pkg/libvirt/pool"
	"github.com/brisk-virt/brisk.virt/pkg/libvirt/snapshots"
	"github.com/brisk-virt/brisk.virt/pkg/libvirt/volume"
	"github.com/brisk-virt/brisk.virt/pkg/module"
)

// Modules lists the libvirt modules.
func Modules() []module.Module {
	return []module.Module{networkModule(), networkInfoModule(), guestModule(), guestInfoModule(), snapshotModule(), poolModule(), volumeModule(), fleetModule(), exportModule()}
}

// Backend lists the kinds that fleets and exports have.
func Backend() fleet.Backend[*libvirt.Client] {
	return fleet.Backend[*libvirt.Client]{
		Kinds: []module.Kind[*libvirt.Client]{network.Kind(), pool.Kind(), volume.Kind(), guest.Kind(), snapshots.Kind()},
		Lend:  (*libvirt.Client).Lend,
	}
}
