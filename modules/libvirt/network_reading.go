package libvirt

import (
	"context"
	"errors"

	"github.com/brisk-virt/brisk.virt/pkg/libvirt"
	"github.com/brisk-virt/brisk.virt/pkg/libvirt/network"
	"github.com/brisk-virt/brisk.virt/pkg/libvirt/xmldef"
	"github.com/brisk-virt/brisk.virt/pkg/module"
)

// networkReading is one of the commands that only read. Its snapshot is the result, or nil for a missing network.
type networkReading struct {
	client                *libvirt.Client
	run                   *module.Run
	command, name, filter string
}

func (r *networkReading) String() string {
	if r.name == "" {
		return "networks"
	}
	return network.Title(r.name)
}

func (r *networkReading) Locks() []string { return nil }

func (r *networkReading) Observe(ctx context.Context) (module.Data, error) {
	if r.command == "list_nets" {
		return r.list(ctx)
	}
	found, err := network.Find(ctx, r.client, r.name)
	switch {
	case err != nil:
		return nil, err
	case len(found) == 0 && r.name != "" && r.command != "info":
		return nil, nil
	case r.command == "status":
		return module.Data{"status": found[0].State()}, nil
	case r.command == "get_xml":
		return module.Data{"get_xml": xmldef.Shown(r.run, found[0].Current().XML)}, nil
	}
	facts := module.Data{}
	for _, n := range found {
		leases, err := n.Leases(ctx, r.client)
		if err != nil {
			return nil, err
		}
		facts[n.Name()] = n.Facts(leases)
	}
	if r.command == "info" {
		return module.Data{"networks": facts}, nil
	}
	return module.Data{"ansible_facts": module.Data{"ansible_libvirt_networks": facts}}, nil
}

func (r *networkReading) list(ctx context.Context) (module.Data, error) {
	all := []string{}
	for _, state := range []string{"active", "inactive"} {
		if r.filter == "" || r.filter == "present" || r.filter == state {
			names, err := network.Names(ctx, r.client, state == "active")
			if err != nil {
				return nil, err
			}
			all = append(all, names...)
		}
	}
	return module.Data{"list_nets": all}, nil
}

func (r *networkReading) Plan(result module.Data) (plan module.Plan, err error) {
	if result == nil {
		plan.Missing, plan.OnlyReads = []error{errors.New("not found; check the name")}, true
		if r.command == "status" {
			plan.Predicted = module.Data{"status": "unknown"}
		}
	}
	return plan, nil
}

func (r *networkReading) Report(_ context.Context, outcome module.Outcome[module.Data]) (module.Data, error) {
	return outcome.Now, nil
}
