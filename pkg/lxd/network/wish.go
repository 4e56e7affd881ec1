// Package network manages the networks of an LXD or Incus server.
package network

import (
	"net/netip"

	"github.com/brisk-virt/brisk.virt/pkg/argspec"
	"github.com/brisk-virt/brisk.virt/pkg/lxd"
	"github.com/brisk-virt/brisk.virt/pkg/lxd/object"
	"github.com/brisk-virt/brisk.virt/pkg/module"
)

// Wish is what a task wants of one network.
type Wish struct {
	object.Wish
	networkType string
}

func memberKeys() []string {
	return []string{"parent", "bridge.external_interfaces", "bgp.ipv4.nexthop", "bgp.ipv6.nexthop", "acceleration.parent"}
}

func (t *Wish) Spec() argspec.Spec {
	return t.Declare(lxd.Network, object.MergedConfigDoc+" V(auto) for C(ipv4.address) or C(ipv6.address) has the server choose a subnet, and any subnet that the network has then counts as unchanged.",
		argspec.Option{Name: "type", Into: &t.networkType, Doc: "The type, such as V(bridge), V(macvlan), V(physical), V(sriov) or V(ovn). It cannot be changed. " +
			"By default the server creates a bridge, or an OVN network in a project with networks of its own."},
		t.MemberConfigOption(memberKeys()), t.ForceOption("another program has attached an interface to the bridge"), lxd.ProjectOption(&t.Project))
}

func (t *Wish) Check(run *module.Run) error {
	return t.Settle(run, rules(), object.Trait{Field: "type", Want: t.networkType})
}

func rules() object.Kind {
	return object.Kind{
		Noun: lxd.Network, Collection: []string{"networks"}, SharedAsARule: true, MemberKeys: memberKeys(), Satisfied: hasSubnet,
		BeforeDeletion: surveyDeletion, BeforeChange: surveySubnets, Refers: []string{"network", "parent"}, Occupies: subnets,
	}
}

func subnets(config map[string]string) (refs []module.Ref) {
	for _, key := range []string{"ipv4.address", "ipv6.address"} {
		if subnet, err := netip.ParsePrefix(config[key]); err == nil {
			refs = append(refs, module.Ref{Kind: "subnet", Name: subnet.Masked().String()})
		}
	}
	return refs
}

// hasSubnet tells whether the stored address satisfies "auto" or "none". Any subnet satisfies "auto", so the network is not
// renumbered on every run. An unset address satisfies "none" once the other family's address is set.
func hasSubnet(have map[string]string, key, want string) bool {
	if key != "ipv4.address" && key != "ipv6.address" {
		return false
	}
	return want == "auto" && have[key] != "" && have[key] != "none" || want == "none" && have[key] == "" && have["ipv4.address"]+have["ipv6.address"] != ""
}
