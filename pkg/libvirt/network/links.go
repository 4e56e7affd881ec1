package network

import (
	"cmp"
	"context"

	"github.com/brisk-virt/brisk.virt/pkg/libvirt"
	"github.com/brisk-virt/brisk.virt/pkg/libvirt/xmldef"
	"github.com/brisk-virt/brisk.virt/pkg/module"
)

// Refs implements module.Entry.
func (r *Wish) Refs() []module.Ref {
	refs := []module.Ref{libvirt.NetworkRef(r.Name)}
	if r.given != nil && xmldef.Attr(r.given, "bridge", "name") != "" {
		refs = append(refs, libvirt.BridgeRef(xmldef.Attr(r.given, "bridge", "name")))
	}
	return refs
}

// Needs implements module.Entry.
func (r *Wish) Needs() []module.Ref { return nil }

// Absent implements module.Entry.
func (r *Wish) Absent() bool { return r.goal.removes() }

func (n *Network) owner(host string) string {
	if n == nil || n.Stored == nil {
		return ""
	}
	return xmldef.OwnerIn(n.Stored.mark, n.Stored.node.Source, host)
}

// link tells a fleet how the plan affects other objects.
func (p *planner) link() {
	links, exists := &p.plan.Links, p.have.Network != nil
	links.Owner = p.have.owner(p.have.host)
	if exists && p.goal.deletes(p.have.Network) {
		links.Ends = append(links.Ends, libvirt.NetworkRef(p.Name))
	} else if !exists && p.goal.Definition != nil {
		links.Makes = append(links.Makes, libvirt.NetworkRef(p.Name))
	}
	if p.running() && p.goal.Power == Stopped {
		links.Ends = append(links.Ends, libvirt.RunningNetworkRef(p.Name), libvirt.BridgeRef(bridgeToMake(p.have.Live.node)))
	} else if !p.running() && p.goal.Power == Running {
		links.Makes = append(links.Makes, libvirt.RunningNetworkRef(p.Name))
	}
}

// Foresee implements module.Foreseer.
func (r *Wish) Foresee(ctx context.Context, have snapshot) error {
	if r.goal.Power != Running {
		return nil
	}
	taken, err := r.takenSubnets(ctx)
	if err != nil {
		return err
	}
	for _, subnet := range ipv4Subnets(r.next(have.Network)) {
		taken[subnet] = cmp.Or(taken[subnet], r.Name)
	}
	return nil
}
