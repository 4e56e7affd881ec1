// Package network reads libvirt networks, and brings one to what a task asks for.
package network

import (
	"context"
	"errors"
	"slices"
	"strings"

	golibvirt "github.com/digitalocean/go-libvirt"

	"github.com/brisk-virt/brisk.virt/pkg/libvirt"
	"github.com/brisk-virt/brisk.virt/pkg/libvirt/xmldef"
	"github.com/brisk-virt/brisk.virt/pkg/module"
)

// Network is a network as the daemon has it.
type Network struct {
	handle golibvirt.Network
	// Stored is nil for a transient network, and Live for a stopped one.
	Stored, Live *Dump
	Autostart    bool
}

// Dump is one definition from the daemon.
type Dump struct {
	XML string
	// node is without the mark, which says which fleet created the network.
	node *node
	mark string
}

// Name is the network's name.
func (n *Network) Name() string { return n.handle.Name }

// State is "active", "inactive", or for a nil network "absent".
func (n *Network) State() string {
	switch {
	case n == nil:
		return "absent"
	case n.Live == nil:
		return "inactive"
	}
	return "active"
}

// Current is the live definition, or else the stored one.
func (n *Network) Current() *Dump {
	if n.Live != nil {
		return n.Live
	}
	return n.Stored
}

// Lookup returns nil if there is no such network.
func Lookup(ctx context.Context, client *libvirt.Client, name string) (*Network, error) {
	if module.InPreview(ctx) {
		all, err := client.Networks(ctx)
		listed, exists := all[name]
		if err != nil || !exists {
			return nil, err
		}
		return module.Remember(ctx, name, func() (*Network, error) {
			return orNil(libvirt.Get(ctx, client, func(rpc *libvirt.RPC) (*Network, error) { return readDumps(rpc, listed) }))
		})
	}
	return orNil(libvirt.Get(ctx, client, func(rpc *libvirt.RPC) (*Network, error) {
		handle, err := rpc.NetworkLookupByName(name)
		if err != nil {
			return nil, err
		}
		return read(rpc, handle)
	}))
}

// Names lists the running networks, or the stopped ones, in order.
func Names(ctx context.Context, client *libvirt.Client, running bool) ([]string, error) {
	flags := golibvirt.ConnectListNetworksInactive
	if running {
		flags = golibvirt.ConnectListNetworksActive
	}
	handles, err := list(ctx, client, flags)
	names := []string{}
	for _, handle := range handles {
		names = append(names, handle.Name)
	}
	return names, err
}

// Find returns the network of that name if there is one, or with no name all networks, in order.
func Find(ctx context.Context, client *libvirt.Client, name string) ([]*Network, error) {
	if name != "" {
		found, err := Lookup(ctx, client, name)
		if found == nil {
			return nil, err
		}
		return []*Network{found}, nil
	}
	handles, err := list(ctx, client, 0)
	if err != nil {
		return nil, err
	}
	var all []*Network
	for _, handle := range handles {
		found, err := orNil(libvirt.Get(ctx, client, func(rpc *libvirt.RPC) (*Network, error) { return read(rpc, handle) }))
		if err != nil {
			return nil, err
		} else if found != nil {
			all = append(all, found)
		}
	}
	return all, nil
}

func list(ctx context.Context, client *libvirt.Client, flags golibvirt.ConnectListAllNetworksFlags) ([]golibvirt.Network, error) {
	return libvirt.Get(ctx, client, func(rpc *libvirt.RPC) ([]golibvirt.Network, error) {
		handles, _, err := rpc.ConnectListAllNetworks(1, flags)
		slices.SortFunc(handles, func(a, b golibvirt.Network) int { return strings.Compare(a.Name, b.Name) })
		return handles, err
	})
}

func read(rpc *libvirt.RPC, handle golibvirt.Network) (*Network, error) {
	active, err := rpc.NetworkIsActive(handle)
	persistent, autostart := int32(1), int32(0)
	if err == nil && active == 1 {
		persistent, err = rpc.NetworkIsPersistent(handle)
	}
	if err == nil && persistent == 1 {
		autostart, err = rpc.NetworkGetAutostart(handle)
	}
	if err != nil {
		return nil, err
	}
	return readDumps(rpc, libvirt.Listed[golibvirt.Network]{Handle: handle, Active: active == 1, Persistent: persistent == 1, Autostart: autostart == 1})
}

func readDumps(rpc *libvirt.RPC, listed libvirt.Listed[golibvirt.Network]) (network *Network, err error) {
	network = &Network{handle: listed.Handle, Autostart: listed.Autostart}
	if listed.Active {
		if network.Live, err = dump(rpc, listed.Handle, 0); err != nil || !listed.Persistent {
			return network, err
		}
	}
	network.Stored, err = dump(rpc, listed.Handle, golibvirt.NetworkXMLInactive)
	if libvirt.HasCode(err, golibvirt.ErrInvalidArg) { // the test driver has one definition
		network.Stored, err = dump(rpc, listed.Handle, 0)
	}
	return network, err
}

func dump(rpc *libvirt.RPC, handle golibvirt.Network, flags golibvirt.NetworkXMLFlags) (*Dump, error) {
	text, err := rpc.NetworkGetXMLDesc(handle, uint32(flags))
	if err != nil {
		return nil, err
	}
	return parseDump(text)
}

func parseDump(text string) (*Dump, error) {
	root, err := xmldef.ParseDump(text, "network")
	if err != nil {
		return nil, err
	}
	mark := xmldef.OwnerMark.Take(root)
	return &Dump{XML: text, node: rules().Read(root), mark: mark}, nil
}

// orNil turns a missing object into nil.
func orNil[T any](object *T, err error) (*T, error) {
	if libvirt.IsNotFound(err) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	return object, nil
}

// turnedDown tells whether the daemon refused the call, as opposed to the connection breaking.
func turnedDown(err error) bool {
	return errors.As(err, new(golibvirt.Error)) || libvirt.IsUnsupported(err)
}
