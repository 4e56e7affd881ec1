package nic

import (
	"context"
	"fmt"
	"maps"
	"net"
	"strconv"
	"strings"

	"github.com/brisk-virt/brisk.virt/pkg/module"
	"github.com/brisk-virt/brisk.virt/pkg/proxmox"
	"github.com/brisk-virt/brisk.virt/pkg/proxmox/property"
)

const highestVLAN = 4094

func (n *Wish) items() (property.Items, error) {
	switches := proxmox.Params{"firewall": "", "link_down": ""}.Flag("firewall", n.firewall).Flag("link_down", n.linkDown)
	items := property.Items(switches.Set("model", n.model).Set("bridge", strings.TrimSpace(n.bridge)))
	if err := property.CheckItem(items["bridge"]); err != nil {
		return nil, fmt.Errorf("bridge: %w", err)
	}
	if n.mac != "" {
		address, err := net.ParseMAC(strings.TrimSpace(n.mac))
		if err != nil || len(address) != 6 || address[0]&1 == 1 {
			return nil, fmt.Errorf("mac: %q is not a unicast MAC address; write it in quotes, as \"BC:24:11:00:00:01\", "+
				"since YAML reads one without letters as a number", n.mac)
		}
		items["macaddr"] = strings.ToUpper(address.String())
	}
	for _, number := range []struct {
		key     string
		value   *int
		highest int
	}{{"tag", n.tag, highestVLAN}, {"mtu", n.mtu, 65520}, {"queues", n.queues, 64}} {
		if number.value == nil {
			continue
		} else if *number.value < 0 || *number.value > number.highest {
			return nil, fmt.Errorf("%s must be from 0 to %d, not %d", number.key, number.highest, *number.value)
		}
		items[number.key] = unlessZero(float64(*number.value))
	}
	if n.rate != nil {
		items["rate"] = unlessZero(*n.rate)
	}
	if n.trunks != nil {
		vlans := make([]string, len(n.trunks))
		for i, vlan := range n.trunks {
			if vlans[i] = strconv.Itoa(vlan); vlan < 1 || vlan > highestVLAN {
				return nil, fmt.Errorf("trunks must be from 1 to %d, not %d", highestVLAN, vlan)
			}
		}
		items["trunks"] = strings.Join(vlans, ";")
	}
	return items, nil
}

func unlessZero(number float64) string {
	if number == 0 {
		return ""
	}
	return strconv.FormatFloat(number, 'f', -1, 64)
}

func (n *Wish) String() string  { return fmt.Sprintf("%s of %s", n.key, n.vm) }
func (n *Wish) Locks() []string { return n.client.Locks(n.vm) }

func (n *Wish) Observe(ctx context.Context) (*proxmox.Guest, error) {
	return n.client.Inspect(ctx, n.vm)
}

func (n *Wish) Plan(guest *proxmox.Guest) (plan module.Plan, err error) {
	if guest == nil && n.state == "present" {
		return n.vm.PlanAsIfEmpty(n.Plan), nil
	} else if guest == nil {
		return n.vm.PlanWithout(true), nil
	}
	plan.Destructive = n.state == "absent"
	if err := n.vm.Admit(guest); err != nil {
		return plan, err
	}
	say := func(outcome string) {
		plan.Result = module.Data{"msg": fmt.Sprintf("Nic %s %s on VM with vmid %d", n.key, outcome, guest.ID)}
	}
	have, want := guest.Config[n.key], ""
	action, params := "delete", proxmox.Params{"delete": n.key}
	if n.state == "present" {
		if want, err = n.merge(have, &plan); err != nil {
			return plan, err
		}
		action, params = "configure", proxmox.Params{n.key: want}
	}
	switch same := property.Same(n.key, have, want); {
	case same && want == "":
		say("does not exist")
		return plan, nil
	case same:
		say("unchanged")
		return plan, nil
	case want == "":
		say("deleted")
	default:
		say("updated")
	}
	plan.Add(action, func(ctx context.Context) error { return n.client.Configure(ctx, guest, params) }, proxmox.Change(n.key, have, want))
	return plan, guest.Unlocked()
}

func (n *Wish) merge(have string, plan *module.Plan) (string, error) {
	items, err := property.NIC().Parse(have)
	if err != nil {
		return "", fmt.Errorf("its present value cannot be read: %w", err)
	}
	// VLAN numbers belong to a bridge, and would cut the guest off on another.
	if bridge := n.wanted["bridge"]; bridge != "" && bridge != items["bridge"] {
		delete(items, "tag")
		delete(items, "trunks")
	}
	if _, given := n.wanted["tag"]; !given && n.wanted["bridge"] != "" && items["tag"] != "" {
		plan.Warnings = append(plan.Warnings, fmt.Sprintf("it stays in VLAN %s, since the task gives no tag; set tag to 0 to remove it", items["tag"]))
	}
	maps.Copy(items, n.wanted)
	if n.model != "virtio" {
		if n.wanted["mtu"] != "" {
			plan.Warnings = append(plan.Warnings, "mtu is ignored, since only the model virtio has one")
		}
		delete(items, "mtu")
	}
	maps.DeleteFunc(items, func(_, value string) bool { return value == "" })
	return property.NIC().Print(items), nil
}

func (n *Wish) Report(_ context.Context, outcome module.Outcome[*proxmox.Guest]) (module.Data, error) {
	if outcome.Now == nil {
		return nil, nil
	}
	return module.Data{"vmid": outcome.Now.ID, "pending": outcome.Now.PendingKeys()}, nil
}
