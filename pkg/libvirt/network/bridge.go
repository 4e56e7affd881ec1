package network

import (
	"context"
	"fmt"
	"slices"
	"strings"

	golibvirt "github.com/digitalocean/go-libvirt"

	"github.com/brisk-virt/brisk.virt/pkg/libvirt"
	"github.com/brisk-virt/brisk.virt/pkg/libvirt/storage"
	"github.com/brisk-virt/brisk.virt/pkg/libvirt/xmldef"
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

// findBridgeObstacle looks for what keeps a start from making its bridge. That matters beyond check mode:
// libvirt 12 deletes the host's interface of that name when it cleans up after the failure.
func (r *Resource) findBridgeObstacle(ctx context.Context, n *Network) (obstacle, err error) {
	const longestName = 15
	bridge := bridgeToMake(r.next(n))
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

// findUnplugged picks the guests that name the running network, but that it has no port for. They were running when it was stopped.
func (n *Network) findUnplugged(ctx context.Context, client *libvirt.Client, interfaces []Interface) ([]Interface, error) {
	if !ownsBridge(n.Live.node) {
		return nil, nil
	}
	ports, err := libvirt.Get(ctx, client, func(rpc *libvirt.RPC) ([]golibvirt.NetworkPort, error) {
		ports, _, err := rpc.NetworkListAllPorts(n.handle, 1, 0)
		return ports, err
	})
	if libvirt.IsUnsupported(err) {
		return nil, nil
	}
	onBridge, readable := bridgePorts(client, n.Live.node)
	return slices.DeleteFunc(slices.Clone(interfaces), func(i Interface) bool {
		id := childAttr(i.element, "source", "portid")
		if readable || id == "" {
			return !readable || i.Device == "" || slices.Contains(onBridge, i.Device)
		}
		return slices.ContainsFunc(ports, func(port golibvirt.NetworkPort) bool { return xmldef.UUID(fmt.Sprintf("%x", port.UUID[:])) == id })
	}), err
}
