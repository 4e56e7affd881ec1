// Package lxdnetwork is lxd_network and incus_network.
package lxdnetwork

import (
	"context"

	"github.com/brisk-virt/brisk.virt/pkg/argspec"
	"github.com/brisk-virt/brisk.virt/pkg/lxd"
	"github.com/brisk-virt/brisk.virt/pkg/lxd/object"
	"github.com/brisk-virt/brisk.virt/pkg/module"
)

// Modules returns the module under both of its names.
func Modules() []module.Module {
	names := lxd.Names{LXD: "lxd_network", Incus: "incus_network"}
	return lxd.Modules(names, doc, func(connection lxd.Connection) module.Task { return &task{Task: object.Task{Connection: connection}} })
}

const noun = "network"

type task struct {
	object.Task
	networkType string
}

func memberKeys() []string {
	return []string{"parent", "bridge.external_interfaces", "bgp.ipv4.nexthop", "bgp.ipv6.nexthop", "acceleration.parent"}
}

func (t *task) Spec() argspec.Spec {
	return t.Declare(noun, object.MergedConfigDoc+" V(auto) for C(ipv4.address) or C(ipv6.address) has the server choose a subnet, and is content with any that the network has.",
		argspec.Option{Name: "type", Into: &t.networkType, Doc: "The type, such as V(bridge), V(macvlan), V(physical), V(sriov) or V(ovn). It cannot be changed. " +
			"By default the server creates a bridge, or an OVN network in a project with networks of its own."},
		t.MemberConfigOption(memberKeys()), t.ForceOption("another program has attached an interface to the bridge"), lxd.ProjectOption(&t.Project))
}

func (t *task) Run(ctx context.Context, run *module.Run) error {
	return t.Converge(ctx, run, object.Kind{
		Noun: noun, Collection: []string{"networks"}, Feature: "features.networks", MemberKeys: memberKeys(), Satisfied: hasSubnet,
		BeforeDeletion: surveyDeletion, BeforeChange: surveySubnets,
	}, object.Trait{Field: "type", Want: t.networkType})
}

// hasSubnet keeps auto from renumbering the network on every run.
func hasSubnet(have map[string]string, key, want string) bool {
	return (key == "ipv4.address" || key == "ipv6.address") && want == "auto" && have[key] != "" && have[key] != "none"
}

func doc() module.Doc {
	return module.Doc{
		Summary: "Manage an LXD or Incus network",
		Description: "Creates, changes and deletes a managed network. On a cluster one task does the step on each member and the final one, " +
			"and finishes a network that was left pending.",
		Notes: []string{"A project without C(features.networks) uses the default project's networks. A change through it warns, and a deletion is refused."},
		Returns: object.Returns(noun, `{"name": "br0", "type": "bridge", "description": "", "status": "Created", "locations": ["none"], "used_by": [],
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
