package network

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"slices"

	"github.com/beevik/etree"
	golibvirt "github.com/digitalocean/go-libvirt"

	"github.com/brisk-virt/brisk.virt/pkg/libvirt"
	"github.com/brisk-virt/brisk.virt/pkg/libvirt/xmldef"
	"github.com/brisk-virt/brisk.virt/pkg/module"
)

// parking is a transient network with no addresses, which holds guests while their own network restarts. libvirt only plugs
// a running guest into a bridge when its source changes, so guests must be moved away and back. If a parking network exists,
// the next run knows that a restart was not finished.
type parking struct{ name, bridge string }

func parkingFor(network string) parking {
	sum := sha256.Sum256([]byte(network))
	return parking{fmt.Sprintf("brisk-parking-%x", sum[:4]), fmt.Sprintf("brisk-%x", sum[:4])}
}

func (p parking) lookup(ctx context.Context, client *libvirt.Client) (*golibvirt.Network, error) {
	if module.InPreview(ctx) {
		all, err := client.Networks(ctx)
		if _, exists := all[p.name]; !exists {
			return nil, err
		}
	}
	handle, err := libvirt.Get(ctx, client, func(rpc *libvirt.RPC) (golibvirt.Network, error) { return rpc.NetworkLookupByName(p.name) })
	return orNil(&handle, err)
}

func (p parking) xml(interfaces []Interface) string {
	root := etree.NewElement("network")
	root.CreateElement("name").SetText(p.name)
	bridge := root.CreateElement("bridge")
	bridge.CreateAttr("name", p.bridge)
	bridge.CreateAttr("stp", "off")
	seen := map[string]bool{"": true}
	for _, i := range interfaces {
		if name := xmldef.Attr(i.element, "source", "portgroup"); !seen[name] {
			seen[name] = true
			root.CreateElement("portgroup").CreateAttr("name", name)
		}
	}
	return xmldef.Format(root)
}

func (p parking) remove(ctx context.Context, client *libvirt.Client) error {
	handle, err := p.lookup(ctx, client)
	if handle == nil {
		return err
	}
	return client.Job(ctx, func(rpc *libvirt.RPC) error { return rpc.NetworkDestroy(*handle) })
}

// park makes the parking network, and moves the guests of a running network there. The bridge
// that a stopped network names may be somebody else's, so its guests wait until it has started.
func (r *Wish) park(ctx context.Context, have snapshot) error {
	lot := parkingFor(r.goal.Name)
	if !have.parked {
		err := r.client.Job(ctx, func(rpc *libvirt.RPC) error {
			_, err := rpc.NetworkCreateXML(lot.xml(have.users.interfaces))
			return err
		})
		if err != nil {
			return err
		}
	}
	if have.State() != "active" {
		return nil
	}
	return module.Partial(r.move(ctx, have.users.interfaces, lot.name, lot.bridge))
}

// reconnect plugs the network's guests into it anew, by way of the parking network if there is one.
func (r *Wish) reconnect(ctx context.Context, parked bool) error {
	lot := parkingFor(r.goal.Name)
	now, err := Lookup(ctx, r.client, r.goal.Name)
	if err != nil {
		return err
	} else if now.State() != "active" {
		return errors.New("somebody stopped it meanwhile; run the task again")
	}
	interfaces, err := Interfaces(ctx, r.client)
	if err != nil {
		return err
	}
	bridge, ownBridge := bridgeOf(now.Live.node), ""
	if parked && ownsBridge(now.Live.node) {
		ownBridge = bridge
	}
	returning := plugged(interfaces, r.goal.Name, ownBridge)
	if ownBridge != "" {
		if err := r.move(ctx, returning, lot.name, lot.bridge); err != nil {
			return module.Partial(err)
		}
	}
	if err := r.move(ctx, append(returning, plugged(interfaces, lot.name, lot.bridge)...), r.goal.Name, bridge); err != nil {
		return module.Partial(err)
	}
	return module.Partial(lot.remove(ctx, r.client))
}

// move changes the source of running interfaces. The guests' stored definitions stay as they are.
func (r *Wish) move(ctx context.Context, interfaces []Interface, network, bridge string) error {
	for _, i := range interfaces {
		if slices.ContainsFunc(r.disconnected, func(lost Interface) bool { return lost.String() == i.String() }) {
			continue
		} else if i.network == "" && bridge == "" {
			r.lose(i, errors.New("it names a bridge, and the network no longer has one"))
			continue
		}
		err := r.client.Job(ctx, func(rpc *libvirt.RPC) error {
			return rpc.DomainUpdateDeviceFlags(i.domain, i.xmlOn(network, bridge), golibvirt.DomainDeviceModifyLive)
		})
		switch {
		case err == nil, libvirt.IsNotFound(err):
		case turnedDown(err):
			r.lose(i, err)
		default:
			return err
		}
	}
	return nil
}

func (r *Wish) lose(i Interface, cause error) {
	r.disconnected = append(r.disconnected, i)
	r.run.Set(module.Data{"disconnected": r.disconnected})
	r.run.Warn(fmt.Sprintf("%s: %s could not be reconnected: %v; shut the guest down and start it again", r, i, cause))
}

// xmlOn returns the interface's XML with a new source. An interface that named a bridge gets the bridge, and any other the
// network.
func (i Interface) xmlOn(network, bridge string) string {
	element := xmldef.Detach(i.element)
	source := xmldef.Ensure(element, "source")
	source.Attr = nil
	if i.network == "" {
		source.CreateAttr("bridge", bridge)
		return xmldef.Format(element)
	}
	element.CreateAttr("type", "network")
	source.CreateAttr("network", network)
	if portgroup := xmldef.Attr(i.element, "source", "portgroup"); portgroup != "" {
		source.CreateAttr("portgroup", portgroup)
	}
	return xmldef.Format(element)
}
