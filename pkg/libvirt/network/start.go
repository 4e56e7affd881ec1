package network

import (
	"context"
	"fmt"
	"net/netip"
	"slices"
	"strings"

	golibvirt "github.com/digitalocean/go-libvirt"

	"github.com/brisk-virt/brisk.virt/pkg/libvirt"
	"github.com/brisk-virt/brisk.virt/pkg/libvirt/storage"
)

// next is the definition that the network would start with. It is nil if there is none.
func (r *Resource) next(n *Network) *node {
	switch {
	case n == nil && r.wish.Definition == nil:
		return nil
	case n == nil:
		return makeTarget(r.wish.Definition, r.version, nil).node
	case r.wish.Definition != nil:
		return makeTarget(r.wish.Definition, r.version, []*Dump{n.Stored, n.Live}).node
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
func (r *Resource) findStartObstacles(ctx context.Context, n *Network) (obstacles []error, err error) {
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
func (r *Resource) findSubnetClashes(ctx context.Context, next *node) (clashes []error, err error) {
	own := ipv4Subnets(next)
	if len(own) == 0 {
		return nil, nil
	}
	running, err := list(ctx, r.client, golibvirt.ConnectListNetworksActive)
	for _, handle := range slices.DeleteFunc(running, func(handle golibvirt.Network) bool { return handle.Name == r.wish.Name }) {
		other, err := orNil(libvirt.Get(ctx, r.client, func(rpc *libvirt.RPC) (*Dump, error) { return dump(rpc, handle, 0) }))
		if err != nil {
			return nil, err
		}
		for _, subnet := range own {
			if other != nil && slices.Contains(ipv4Subnets(other.node), subnet) {
				clashes = append(clashes, fmt.Errorf("it cannot start, since %s runs on its subnet %s; choose another subnet, or stop that network",
					Title(handle.Name), subnet))
			}
		}
	}
	return clashes, err
}

// findBridgeObstacle looks for what keeps a start from making its bridge. That matters beyond check mode:
// libvirt 12 deletes the host's interface of that name when it cleans up after the failure.
func (r *Resource) findBridgeObstacle(ctx context.Context, n *Network, bridge string) (obstacle, err error) {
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
	if now, err := Lookup(ctx, r.client, r.wish.Name); err != nil || now.State() == "active" && bridgeToMake(now.Live.node) == bridge {
		return nil, err
	}
	return fmt.Errorf("it cannot start, since the host already has an interface %s; to put guests on that bridge give the forward mode bridge, "+
		"or else choose another name, or delete the interface if it is a leftover", bridge), nil
}
