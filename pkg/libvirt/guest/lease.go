package guest

import (
	"context"
	"slices"
	"strings"

	"github.com/beevik/etree"
	golibvirt "github.com/digitalocean/go-libvirt"

	"github.com/brisk-virt/brisk.virt/pkg/libvirt"
	"github.com/brisk-virt/brisk.virt/pkg/libvirt/network"
	"github.com/brisk-virt/brisk.virt/pkg/libvirt/xmldef"
)

// lease is one that a network holds for the guest.
type lease struct {
	address string
	expiry  int64
	// reserved is the IPv4 address that the network now keeps for the interface, if that is another.
	reserved string
}

// nic is an interface on a libvirt network.
type nic struct {
	mac     string
	network *network.Network
}

// readNICs lists the interfaces on libvirt networks, if leases are a source of addresses.
func (g *Wish) readNICs(ctx context.Context, definition *etree.Element) (nics []nic, err error) {
	if !g.asks(fromLease) {
		return nil, nil
	}
	for _, element := range definition.FindElements("devices/interface[@type='network']") {
		found, err := network.Lookup(ctx, g.client, xmldef.Attr(element, "source", "network"))
		if err != nil {
			return nil, err
		} else if found != nil {
			nics = append(nics, nic{xmldef.Attr(element, "mac", "address"), found})
		}
	}
	return nics, nil
}

// readLeases lists IPv4 before IPv6, and otherwise goes by the order of the interfaces, the newest lease first.
func (g *Wish) readLeases(ctx context.Context, nics []nic) ([]lease, error) {
	var byFamily [2][]lease
	for _, nic := range nics {
		all, err := nic.network.Leases(ctx, g.client)
		if err != nil {
			return nil, err
		}
		slices.SortStableFunc(all, func(a, b network.Lease) int { return int(b.Expiry - a.Expiry) })
		for _, held := range all {
			if held.MAC != nil && strings.EqualFold(*held.MAC, nic.mac) {
				family := min(held.Type, 1)
				byFamily[family] = append(byFamily[family], lease{held.Address, held.Expiry, nic.network.ReservedInstead(held)})
			}
		}
	}
	return slices.Concat(byFamily[0], byFamily[1]), nil
}

// noteOldLeases remembers the leases of a guest that is about to boot, since it will ask for new ones. It skips a guest that
// resumes from a saved state, which keeps its leases.
func (g *Wish) noteOldLeases(ctx context.Context, handle golibvirt.Domain) error {
	saved, err := libvirt.Get(ctx, g.client, func(rpc *libvirt.RPC) (int32, error) { return rpc.DomainHasManagedSaveImage(handle, 0) })
	if err != nil && !libvirt.IsUnsupported(err) || saved != 0 {
		return err
	}
	definition, err := g.readLive(ctx, handle)
	if err != nil {
		return err
	}
	nics, err := g.readNICs(ctx, definition)
	if err == nil {
		g.oldLeases, err = g.readLeases(ctx, nics)
	}
	g.booted = true
	return err
}
