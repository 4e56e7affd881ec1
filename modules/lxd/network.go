package lxd

import (
	"github.com/brisk-virt/brisk.virt/pkg/lxd"
	"github.com/brisk-virt/brisk.virt/pkg/lxd/network"
	"github.com/brisk-virt/brisk.virt/pkg/lxd/object"
	"github.com/brisk-virt/brisk.virt/pkg/module"
)

func networkModules() []module.Module {
	return singles(names{LXD: "lxd_network", Incus: "incus_network"}, networkDoc,
		func() module.Wish[*lxd.Client] { return new(network.Wish) })
}

func networkDoc() module.Doc {
	return module.Doc{
		Summary: "Manage an LXD or Incus network",
		Description: "Creates, changes and deletes a managed network. On a cluster, one task defines the network on each member and then " +
			"creates it. It also finishes a network that was left pending.",
		Notes: []string{"A project without C(features.networks) uses the default project's networks. " +
			"A change through such a project gives a warning, and a deletion is refused."},
		Returns: object.Returns(lxd.Network, `{"name": "br0", "type": "bridge", "description": "", "status": "Created", "locations": ["none"], "used_by": [],
			"config": {"ipv4.address": "10.61.252.1/24", "ipv4.nat": "true", "ipv6.address": "none"}}`),
		Examples: `
- name: Create a bridge on a free subnet
  brisk.virt.lxd_network:
    name: backend-net
    config:
      ipv4.address: auto
      ipv4.nat: true
      ipv6.address: none
  register: backend

- name: Reach the LAN from a cluster whose members name their interfaces differently
  brisk.virt.lxd_network:
    name: lan
    type: macvlan
    config:
      parent: eno1
    member_config:
      node3: {parent: enp5s0}

- name: Delete a network
  brisk.virt.lxd_network:
    name: backend-net
    state: absent
`,
	}
}
