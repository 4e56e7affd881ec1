package libvirt

import (
	"fmt"
	"path"

	"github.com/brisk-virt/brisk.virt/pkg/module"
)

// GuestRef names a guest.
func GuestRef(name string) module.Ref { return module.Ref{Kind: "guest", Name: name} }

// RunningGuestRef says that a guest has a process.
func RunningGuestRef(name string) module.Ref { return module.Ref{Kind: "running guest", Name: name} }

// GuestRecordsRef names a guest's snapshots and saved state.
func GuestRecordsRef(name string) module.Ref { return module.Ref{Kind: "guest's records", Name: name} }

// SnapshotRef names a guest's snapshot.
func SnapshotRef(guest, name string) module.Ref {
	return module.Ref{Kind: "snapshot", Scope: guest, Name: name}
}

// NetworkRef names a network.
func NetworkRef(name string) module.Ref { return module.Ref{Kind: "network", Name: name} }

// RunningNetworkRef says that a network runs.
func RunningNetworkRef(name string) module.Ref {
	return module.Ref{Kind: "running network", Name: name}
}

// BridgeRef names a bridge of the host.
func BridgeRef(name string) module.Ref { return module.Ref{Kind: "bridge", Name: name} }

// PoolRef names a pool.
func PoolRef(name string) module.Ref { return module.Ref{Kind: "pool", Name: name} }

// ActivePoolRef says that a pool is active.
func ActivePoolRef(name string) module.Ref { return module.Ref{Kind: "active pool", Name: name} }

// VolumeRef names a volume by its pool.
func VolumeRef(pool, name string) module.Ref {
	return module.Ref{Kind: "volume", Scope: pool, Name: name}
}

// FileRef names a file or a folder by its path. A bare name stands for a file of that name in any folder.
func FileRef(file string) module.Ref { return module.Ref{Kind: "file", Name: path.Clean(file)} }

// GuestUser names a guest that depends on something. With onlyRunning, the dependency ends when the guest stops.
func GuestUser(name string, onlyRunning bool) module.User {
	user := module.User{Ref: GuestRef(name), Label: fmt.Sprintf("guest %q", name)}
	if onlyRunning {
		user.Ref = RunningGuestRef(name)
	}
	return user
}
