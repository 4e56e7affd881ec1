package libvirt

import (
	"context"

	"github.com/brisk-virt/brisk.virt/pkg/argspec"
	"github.com/brisk-virt/brisk.virt/pkg/libvirt"
	"github.com/brisk-virt/brisk.virt/pkg/libvirt/network"
	"github.com/brisk-virt/brisk.virt/pkg/module"
)

func networkInfoModule() module.Module {
	return module.Module{Name: "virt_net_info", Group: libvirt.Group, ReadOnly: true, Doc: networkInfoDoc, New: func() module.Task { return &networkInfoTask{} }}
}

type networkInfoTask struct {
	libvirt.Connection
	name string
}

func (t *networkInfoTask) Spec() argspec.Spec {
	return argspec.Join(argspec.Spec{Options: []argspec.Option{
		{Name: "name", Into: &t.name, Aliases: []string{"network"}, Doc: "The only network to describe. If there is none of that name, the list is empty."},
	}}, t.Connection.Spec())
}

func (t *networkInfoTask) Run(ctx context.Context, run *module.Run) error {
	client, err := t.Connect(ctx)
	if err != nil {
		return err
	}
	defer client.Close()
	found, err := network.Find(ctx, client, t.name)
	if err != nil {
		return err
	}
	interfaces, err := network.Interfaces(ctx, client)
	if err != nil {
		return err
	}
	networks := make([]module.Data, len(found))
	for i, n := range found {
		leases, err := n.Leases(ctx, client)
		if err != nil {
			return err
		}
		networks[i] = n.Details(run, leases, interfaces)
	}
	run.Set(module.Data{"networks": networks})
	return nil
}

func networkInfoDoc() module.Doc {
	return module.Doc{
		Summary: "Describe libvirt networks",
		Description: "Returns the state, addresses, DHCP ranges, reservations, leases, attached guests and XML of one network or of all.\n\n" +
			"It replaces the C(status), C(get_xml), C(list_nets), C(facts) and C(info) commands of M(brisk.virt.virt_net).",
		Returns: []module.Return{{Name: "networks", Type: argspec.List, Doc: "The networks, in order of name.", Contains: network.DetailsReturns()}},
		Examples: `
- name: Read one network
  brisk.virt.virt_net_info:
    name: default
  register: default_network

- name: Read all networks of another host
  brisk.virt.virt_net_info:
    uri: qemu+ssh://root@host1.example.org/system
  register: host1
`,
	}
}
