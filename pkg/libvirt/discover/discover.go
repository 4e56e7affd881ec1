// Package discover makes an inventory of a libvirt daemon, with the options, groups and variables of community.libvirt.libvirt.
package discover

import (
	"cmp"
	"context"
	"slices"

	golibvirt "github.com/digitalocean/go-libvirt"
	"github.com/google/uuid"

	"github.com/brisk-virt/brisk.virt/pkg/argspec"
	"github.com/brisk-virt/brisk.virt/pkg/inventory"
	"github.com/brisk-virt/brisk.virt/pkg/libvirt"
	"github.com/brisk-virt/brisk.virt/pkg/libvirt/xmldef"
	"github.com/brisk-virt/brisk.virt/pkg/module"
)

type source struct {
	connection  libvirt.Connection
	addressing  inventory.Addressing
	naming, via string
}

// New returns the source of the plugin libvirt.
func New() inventory.Source { return new(source) }

func (s *source) Spec() argspec.Spec {
	return argspec.Join(argspec.Spec{Options: []argspec.Option{
		{Name: "inventory_hostname", Into: &s.naming, Default: "name", Choices: []any{"name", "uuid"},
			Doc: "Whether a host is named after the guest's name or its UUID. The other value becomes the name of a group that holds only " +
				"this host."},
		{Name: "connection", Into: &s.via, Default: "api", Choices: []any{"api", "ssh"},
			Doc: "V(api) has Ansible work in the guests through C(community.libvirt.libvirt_qemu), which uses the guest agent, or C(community.libvirt.libvirt_lxc). " +
				"These plugins are not part of this collection, so community.libvirt must be installed. " +
				"They read the guest's name from C(ansible_host), so that variable is not set to an address.\n\n" +
				"V(ssh) sets C(ansible_host) to the guest's address, and leaves C(ansible_connection) alone."},
	}}, s.addressing.Spec(), s.connection.Spec())
}

// guest is a domain with all that was read of it.
type guest struct {
	handle golibvirt.Domain
	state  golibvirt.DomainState
	xml    string
	vars   module.Data
	// reported is what its agent says of its interfaces.
	reported []golibvirt.DomainInterface
	address  string
}

func (s *source) List(ctx context.Context, run *module.Run) (*inventory.Inventory, error) {
	client, err := s.connection.Connect(ctx)
	if err != nil {
		return nil, err
	}
	defer client.Close()
	driver, err := libvirt.Get(ctx, client, (*libvirt.RPC).ConnectGetType)
	if err != nil {
		return nil, err
	}
	guests, err := readGuests(ctx, client)
	if err != nil {
		return nil, err
	}
	if err := s.readNetworks(ctx, run, client, guests); err != nil {
		return nil, err
	}
	found := new(inventory.Inventory)
	for _, g := range guests {
		g.vars["xml_desc"] = xmldef.Shown(run, g.xml)
		found.Hosts = append(found.Hosts, s.describe(g, driver, client.String()))
	}
	return found, nil
}

func readGuests(ctx context.Context, client *libvirt.Client) (guests []*guest, err error) {
	err = client.Read(ctx, func(rpc *libvirt.RPC) error {
		handles, _, err := rpc.ConnectListAllDomains(1, 0)
		if err != nil {
			return err
		}
		slices.SortFunc(handles, func(a, b golibvirt.Domain) int { return cmp.Compare(a.Name, b.Name) })
		for _, handle := range handles {
			if g, err := readGuest(rpc, handle); err == nil {
				guests = append(guests, g)
			} else if !libvirt.IsNotFound(err) {
				return err
			}
		}
		return nil
	})
	return guests, err
}

func readGuest(rpc *libvirt.RPC, handle golibvirt.Domain) (*guest, error) {
	state, maxMemory, memory, cpus, cpuTime, err := rpc.DomainGetInfo(handle)
	if err != nil {
		return nil, err
	}
	names := []string{"nostate", "running", "blocked", "paused", "shutdown", "shutoff", "crashed", "pmsuspended", "last"}
	g := &guest{handle: handle, state: golibvirt.DomainState(state), vars: module.Data{"info": module.Data{
		"state_number": state, "state": names[min(int(state), len(names)-1)],
		"maxMem_kb": maxMemory, "memory_kb": memory, "nrVirtCpu": cpus, "cpuTime_ns": cpuTime,
	}}}
	g.xml, err = rpc.DomainGetXMLDesc(handle, 0)
	return g, err
}

func (s *source) describe(g *guest, driver, uri string) *inventory.Host {
	id := uuid.UUID(g.handle.UUID).String()
	host := &inventory.Host{Name: g.handle.Name, LongName: g.handle.Name + "." + id[:8], ID: uri + " " + id, Vars: g.vars, Groups: []string{id}}
	if s.naming == "uuid" {
		host.Name, host.LongName, host.Groups = id, "", []string{g.handle.Name}
	}
	if g.address != "" {
		host.Vars["guest_address"] = g.address
	}
	plugin := map[string]string{"QEMU": "libvirt_qemu", "LXC": "libvirt_lxc"}[driver]
	if plugin != "" {
		host.Vars["ansible_libvirt_uri"] = uri
	}
	if plugin == "" || s.via == "ssh" {
		if g.address != "" && s.addressing.SetHost {
			host.Vars["ansible_host"] = g.address
		}
		return host
	}
	// These plugins take ansible_host, or else the host's name, for the name of the guest.
	host.Vars["ansible_connection"] = "community.libvirt." + plugin
	host.RenamedVars = module.Data{"ansible_host": g.handle.Name}
	return host
}
