package proxmox

import (
	"github.com/brisk-virt/brisk.virt/pkg/module"
	"github.com/brisk-virt/brisk.virt/pkg/proxmox"
	"github.com/brisk-virt/brisk.virt/pkg/proxmox/disk"
)

func diskModule() module.Module {
	return module.Module{Name: "proxmox_disk", Group: proxmox.Group, Replaces: "community.proxmox.proxmox_disk", Doc: diskDoc, New: func() module.Task {
		wish := new(disk.Wish)
		return &single{wish: wish, timeout: &wish.Timeout}
	}}
}

func diskDoc() module.Doc {
	return module.Doc{
		Summary: "Manage one disk or CD drive of a Proxmox VE virtual machine",
		Description: "Makes, imports, tunes, grows, moves, detaches or destroys a disk, or changes a CD.\n\n" +
			"Drive options that the task leaves out are kept. Only O(state=absent) and O(delete_moved) destroy data.",
		Notes:   []string{proxmox.SimulatorNote},
		Returns: append(proxmox.Returns("Disk scsi1 created in VM 115"), proxmox.PendingReturn()),
		Examples: `
- name: Give a VM a cloud image as its first disk
  brisk.virt.proxmox_disk:
    api_host: pve1.example.org
    api_user: ansible@pve
    api_token_id: ci
    api_token_secret: "{{ pve_token }}"
    name: web
    disk: scsi0
    storage: local-lvm
    import_from: local:import/debian-12.qcow2
    discard: "on"

- name: Grow it
  brisk.virt.proxmox_disk:
    api_host: pve1.example.org
    api_user: ansible@pve
    api_token_id: ci
    api_token_secret: "{{ pve_token }}"
    name: web
    disk: scsi0
    state: resized
    size: 40G

- name: Move it to shared storage
  brisk.virt.proxmox_disk:
    api_host: pve1.example.org
    api_user: ansible@pve
    api_token_id: ci
    api_token_secret: "{{ pve_token }}"
    name: web
    disk: scsi0
    state: moved
    target_storage: ceph
    delete_moved: true
`,
	}
}
