package guest

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/beevik/etree"
	golibvirt "github.com/digitalocean/go-libvirt"

	"github.com/brisk-virt/brisk.virt/pkg/libvirt"
	"github.com/brisk-virt/brisk.virt/pkg/libvirt/network"
	"github.com/brisk-virt/brisk.virt/pkg/libvirt/xmldef"
	"github.com/brisk-virt/brisk.virt/pkg/poll"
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

func (g *Wish) readNICs(ctx context.Context, handle golibvirt.Domain) (nics []nic, err error) {
	definition, err := libvirt.Get(ctx, g.client, func(rpc *libvirt.RPC) (*etree.Element, error) { return readXML(rpc, handle, 0) })
	if err != nil {
		return nil, err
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

// noteOldLeases is for a guest that is about to boot, and will then ask anew. One that wakes from a saved state does not.
func (g *Wish) noteOldLeases(ctx context.Context, handle golibvirt.Domain) error {
	saved, err := libvirt.Get(ctx, g.client, func(rpc *libvirt.RPC) (int32, error) { return rpc.DomainHasManagedSaveImage(handle, 0) })
	if err != nil && !libvirt.IsUnsupported(err) || saved != 0 {
		return err
	}
	nics, err := g.readNICs(ctx, handle)
	if err == nil {
		g.oldLeases, err = g.readLeases(ctx, nics)
	}
	g.booted = true
	return err
}

// restartTime is how long a guest may be down during the wait, as when another program starts it again.
const restartTime = 10 * time.Second

func (g *Wish) awaitLease(ctx context.Context, handle golibvirt.Domain) (any, error) {
	nics, err := g.readNICs(ctx, handle)
	if err != nil {
		return nil, err
	} else if len(nics) == 0 {
		return nil, errors.New("it has no interface on a libvirt network that gives out leases; add one, or leave wait_for_ip out")
	}
	var best lease
	lastUp := time.Now()
	err = poll.Until(ctx, poll.Seconds(g.ipTimeout), time.Second, func() (bool, error) {
		active, err := libvirt.Get(ctx, g.client, func(rpc *libvirt.RPC) (int32, error) { return rpc.DomainIsActive(handle) })
		if err != nil {
			return false, fmt.Errorf("while waiting for its DHCP lease: %w", err)
		} else if active == 0 && time.Since(lastUp) > restartTime {
			return false, errors.New("it stopped before it had a DHCP lease; see its log on the host")
		} else if active == 0 {
			return false, nil
		}
		lastUp = time.Now()
		leases, err := g.readLeases(ctx, nics)
		// A lease without an end looks the same once it is renewed.
		if leases = slices.DeleteFunc(leases, func(l lease) bool { return l.expiry != 0 && slices.Contains(g.oldLeases, l) }); len(leases) > 0 {
			best = leases[0]
		}
		return best.address != "" && best.reserved == "", err
	})
	switch {
	case err == nil:
		return best.address, nil
	case !errors.Is(err, poll.ErrTimeout):
		return nil, err
	case best.address == "":
		return nil, fmt.Errorf("it has no DHCP lease after %d s; check that it boots and that its network has a DHCP range, or raise ip_timeout", g.ipTimeout)
	case g.booted:
		return nil, fmt.Errorf("its lease is on %s after %d s, and not on the reserved %s; check that no other lease holds that, or raise ip_timeout",
			best.address, g.ipTimeout, best.reserved)
	}
	g.run.Warn(fmt.Sprintf("%s: it keeps %s until it is restarted or renews its lease, although its network reserves %s", g, best.address, best.reserved))
	return best.address, nil
}
