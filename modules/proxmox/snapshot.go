package proxmox

import (
	"github.com/brisk-virt/brisk.virt/pkg/module"
	"github.com/brisk-virt/brisk.virt/pkg/proxmox"
	"github.com/brisk-virt/brisk.virt/pkg/proxmox/snapshot"
)

func snapshotModule() module.Module {
	return module.Module{Name: "proxmox_snap", Group: proxmox.Group, Replaces: "community.proxmox.proxmox_snap", Doc: snapshotDoc, New: func() module.Task {
		wish := new(snapshot.Wish)
		return &single{wish: wish, timeout: &wish.Timeout}
	}}
}

func snapshotDoc() module.Doc {
	return module.Doc{
		Summary:     "Manage a snapshot of a Proxmox VE virtual machine or container",
		Description: "Makes or removes a snapshot, or rolls the guest back to it. A snapshot that exists is left as it is.",
		Notes:       []string{proxmox.SimulatorNote},
		Returns:     proxmox.Returns("Snapshot before-upgrade created"),
		Examples: `
- name: Take a snapshot, and keep the newest three
  brisk.virt.proxmox_snap:
    api_host: pve1.example.org
    api_user: ansible@pve
    api_token_id: ci
    api_token_secret: "{{ pve_token }}"
    hostname: web
    snapname: before-upgrade
    retention: 3

- name: Go back to it
  brisk.virt.proxmox_snap:
    api_host: pve1.example.org
    api_user: ansible@pve
    api_token_id: ci
    api_token_secret: "{{ pve_token }}"
    hostname: web
    snapname: before-upgrade
    state: rollback
`,
	}
}
