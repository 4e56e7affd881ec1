package proxmox

import (
	"github.com/brisk-virt/brisk.virt/pkg/module"
	"github.com/brisk-virt/brisk.virt/pkg/proxmox"
	"github.com/brisk-virt/brisk.virt/pkg/proxmox/nic"
)

func nicModule() module.Module {
	return module.Module{Name: "proxmox_nic", Group: proxmox.Group, Replaces: "community.proxmox.proxmox_nic", Doc: nicDoc, New: func() module.Task {
		return &single{wish: new(nic.Wish), timeout: new(proxmox.DefaultTimeout)}
	}}
}

func nicDoc() module.Doc {
	return module.Doc{
		Summary: "Manage one network device of a Proxmox VE virtual machine",
		Description: "Adds, changes or removes a network device.\n\n" +
			"The MAC address, and every option without a default that the task leaves out, stay as they are.",
		Notes:   []string{proxmox.SimulatorNote},
		Returns: append(proxmox.Returns("Nic net0 updated on VM with vmid 115"), proxmox.PendingReturn()),
		Examples: `
- name: Put a VM's second device into a VLAN
  brisk.virt.proxmox_nic:
    api_host: pve1.example.org
    api_user: ansible@pve
    api_token_id: ci
    api_token_secret: "{{ pve_token }}"
    name: web
    interface: net1
    bridge: vmbr0
    tag: 20
    firewall: true

- name: Remove it
  brisk.virt.proxmox_nic:
    api_host: pve1.example.org
    api_user: ansible@pve
    api_token_id: ci
    api_token_secret: "{{ pve_token }}"
    name: web
    interface: net1
    state: absent
`,
	}
}
