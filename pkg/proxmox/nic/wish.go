// Package nic manages one network device of a VM.
package nic

import (
	"fmt"
	"strings"

	"github.com/brisk-virt/brisk.virt/pkg/argspec"
	"github.com/brisk-virt/brisk.virt/pkg/module"
	"github.com/brisk-virt/brisk.virt/pkg/proxmox"
	"github.com/brisk-virt/brisk.virt/pkg/proxmox/property"
)

// Wish is what a task wants of one network device of a VM.
type Wish struct {
	vm                             proxmox.Selector
	key, state, model, mac, bridge string
	firewall, linkDown             bool
	mtu, queues, tag               *int
	rate                           *float64
	trunks                         []int

	client *proxmox.Client
	run    *module.Run
	// wanted holds the items that the task sets. An empty one is to be removed.
	wanted property.Items
}

func (n *Wish) Spec() argspec.Spec {
	return argspec.Join(n.vm.Spec(), argspec.Spec{Options: []argspec.Option{
		{Name: "interface", Into: &n.key, Required: true, Doc: "The slot, from C(net0) to C(net31)."},
		{Name: "state", Into: &n.state, Default: "present", Choices: []any{"present", "absent"}, Doc: "Whether the VM has this device."},
		{Name: "model", Into: &n.model, Default: "virtio", Doc: "The card that the guest sees.", Choices: []any{"e1000", "e1000-82540em", "e1000-82544gc",
			"e1000-82545em", "i82551", "i82557b", "i82559er", "ne2k_isa", "ne2k_pci", "pcnet", "rtl8139", "virtio", "vmxnet3"}},
		{Name: "mac", Into: &n.mac, Doc: "The MAC address. Without it a device keeps its own, and a new one gets one from the server."},
		{Name: "bridge", Into: &n.bridge, Doc: "The bridge or virtual network to plug into. A device that moves to another loses O(tag) and O(trunks), unless they are given."},
		{Name: "tag", Into: &n.tag, Doc: "The VLAN, from 1 to 4094. V(0) removes it."},
		{Name: "trunks", Into: &n.trunks, Doc: "The VLANs that reach the guest with their tags. An empty list removes them."},
		{Name: "firewall", Into: &n.firewall, Default: false, Doc: "Whether the cluster's firewall filters this device."},
		{Name: "link_down", Into: &n.linkDown, Default: false, Doc: "Whether the cable is pulled."},
		{Name: "mtu", Into: &n.mtu, Doc: "The MTU of a V(virtio) device, up to 65520. V(1) is the bridge's, and V(0) removes the setting."},
		{Name: "queues", Into: &n.queues, Doc: "The number of packet queues. V(0) removes the setting."},
		{Name: "rate", Into: &n.rate, Doc: "The most MB/s that the device passes. V(0) is no limit."},
	}})
}

func (n *Wish) Check(run *module.Run) (err error) {
	n.run = run
	if err := n.vm.Check(); err != nil {
		return err
	}
	if n.key = strings.TrimSpace(n.key); property.Family(n.key) != "net" {
		return fmt.Errorf("%s: interface %q is not a slot; they go from net0 to net31", n.vm, n.key)
	}
	if n.wanted, err = n.items(); err != nil {
		return fmt.Errorf("%s: %w", n, err)
	}
	return nil
}

func (n *Wish) On(client *proxmox.Client) module.Job {
	n.client = client.WithTimeout(proxmox.DefaultTimeout)
	return module.NewJob(n.run, n)
}
