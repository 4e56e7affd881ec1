package network

import (
	"context"
	"fmt"
	"net/netip"
	"strings"

	golibvirt "github.com/digitalocean/go-libvirt"

	"github.com/brisk-virt/brisk.virt/pkg/libvirt"
	"github.com/brisk-virt/brisk.virt/pkg/libvirt/storage"
	"github.com/brisk-virt/brisk.virt/pkg/module"
)

// next is the definition that the network would start with. It is nil if there is none.
func (r *Wish) next(n *Network) *node {
	switch {
	case n == nil && r.goal.Definition == nil:
		return nil
	case n == nil:
		return makeTarget(r.goal.Definition, r.version, nil).node
	case r.goal.Definition != nil:
		return makeTarget(r.goal.Definition, r.version, []*Dump{n.Stored, n.Live}).node
	case n.Stored != nil:
		return n.Stored.node
	}
	return n.Live.node
}

// bridgeToMake is empty if a start would make no bridge, or one whose name libvirt picks.
func bridgeToMake(next *node) string {
	if next == nil || !ownsBridge(next) || strings.Contains(bridgeOf(next), "%d") {
		return ""
	}
	return bridgeOf(next)
}

// findStartObstacles looks for what would make a start fail.
func (r *Wish) findStartObstacles(ctx context.Context, n *Network) (obstacles []error, err error) {
	next := r.next(n)
	if obstacles, err = r.findSubnetClashes(ctx, next); err != nil {
		return nil, err
	}
	obstacle, err := r.findBridgeObstacle(ctx, n, bridgeToMake(next))
	if obstacle != nil {
		obstacles = append(obstacles, obstacle)
	}
	return obstacles, err
}

func ipv4Subnets(definition *node) (subnets []netip.Prefix) {
	for _, ip := range definition.All("ip") {
		if subnet, err := netip.ParsePrefix(cidr(ip)); err == nil && subnet.Addr().Is4() {
			subnets = append(subnets, subnet.Masked())
		}
	}
	return subnets
}

// findSubnetClashes goes by libvirt's own rule, which lets subnets overlap unless they are the same.
func (r *Wish) findSubnetClashes(ctx context.Context, next *node) (clashes []error, err error) {
	own := ipv4Subnets(next)
	if len(own) == 0 {
		return nil, nil
	}
	taken, err := r.takenSubnets(ctx)
	for _, subnet := range own {
		if other := taken[subnet]; other != "" && other != r.goal.Name {
			clashes = append(clashes, module.About(libvirt.RunningNetworkRef(other),
				fmt.Errorf("it cannot start, since %s runs on its subnet %s; choose another subnet, or stop that network", Title(other), subnet)))
		}
	}
	return clashes, err
}

// takenSubnets names the running network on each IPv4 subnet. A preview adds those that earlier plans start.
func (r *Wish) takenSubnets(ctx context.Context) (map[netip.Prefix]string, error) {
	return module.Remember(ctx, "subnets", func() (map[netip.Prefix]string, error) {
		taken := map[netip.Prefix]string{}
		running, err := list(ctx, r.client, golibvirt.ConnectListNetworksActive)
		for _, handle := range running {
			live, err := orNil(libvirt.Get(ctx, r.client, func(rpc *libvirt.RPC) (*Dump, error) { return dump(rpc, handle, 0) }))
			if err != nil {
				return nil, err
			} else if live == nil {
				continue
			}
			for _, subnet := range ipv4Subnets(live.node) {
				taken[subnet] = handle.Name
			}
		}
		return taken, err
	})
}

// findBridgeObstacle looks for what would keep a start from making its bridge. A real run needs this too: after such a
// failure, libvirt 12 deletes the host's existing interface of that name.
func (r *Wish) findBridgeObstacle(ctx context.Context, n *Network, bridge string) (obstacle, err error) {
	const longestName = 15
	if bridge == "" || n.State() == "active" && bridgeToMake(n.Live.node) == bridge {
		return nil, nil
	} else if len(bridge) > longestName {
		return fmt.Errorf("the name of its bridge, %s, is longer than the %d bytes that Linux allows; choose a shorter one", bridge, longestName), nil
	}
	if taken, err := storage.HostHasInterface(ctx, r.client, bridge); err != nil || !taken {
		return nil, err
	}
	// A task on another host may have started the network meanwhile.
	if now, err := Lookup(ctx, r.client, r.goal.Name); err != nil || now.State() == "active" && bridgeToMake(now.Live.node) == bridge {
		return nil, err
	}
	return module.About(libvirt.BridgeRef(bridge), fmt.Errorf("it cannot start, since the host already has an interface %s; to put guests on that bridge give the forward mode bridge, "+
		"or else choose another name, or delete the interface if it is a leftover", bridge)), nil
}
