package proxmox

import (
	"github.com/brisk-virt/brisk.virt/pkg/inventory"
	"github.com/brisk-virt/brisk.virt/pkg/module"
	"github.com/brisk-virt/brisk.virt/pkg/proxmox"
	"github.com/brisk-virt/brisk.virt/pkg/proxmox/discover"
)

// Inventory is the inventory plugin.
func Inventory() inventory.Plugin {
	return inventory.Plugin{
		Name: "proxmox", Replaces: "community.proxmox.proxmox", FilterOption: "filters", HostTemplates: discover.HostTemplates(),
		Doc: inventoryDoc, New: discover.New,
	}
}

func inventoryDoc() module.Doc {
	return module.Doc{
		Summary: "List the nodes, VMs and containers of a Proxmox VE cluster",
		Description: "The groups are C(nodes), C(all_qemu), C(all_lxc), C(all_running), C(all_stopped), C(all_templates), C(NODE_qemu), C(NODE_lxc) " +
			"and C(pool_POOL), each with the prefix O(group_prefix).\n\n" +
			"Each guest has the variables C(node), C(vmid), C(vmtype), C(name), C(status), C(template) and C(tags), each with the prefix " +
			"O(facts_prefix). " +
			"O(want_facts) adds every key of its configuration, C(qmpstatus), C(snapshots), C(tags_parsed), and C(agent_interfaces) or C(lxc_interfaces).\n\n" +
			proxmox.SimulatorNote,
		Examples: `
# shop.proxmox.yml
plugin: brisk.virt.proxmox
url: https://pve1.example.org:8006
ca_path: ~/pve-root-ca.pem
user: ansible@pve
token_id: inventory
token_secret: "{{ lookup('ansible.builtin.env', 'PVE_TOKEN') }}"
want_facts: true
filters:
  - proxmox_status == 'running'
keyed_groups:
  - key: proxmox_tags_parsed
    prefix: tag
`,
	}
}
