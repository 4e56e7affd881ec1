package proxmox

import (
	"github.com/brisk-virt/brisk.virt/pkg/argspec"
	"github.com/brisk-virt/brisk.virt/pkg/module"
	"github.com/brisk-virt/brisk.virt/pkg/proxmox"
	"github.com/brisk-virt/brisk.virt/pkg/proxmox/vm"
)

func vmModule() module.Module {
	return module.Module{Name: "proxmox_kvm", Group: proxmox.Group, Replaces: "community.proxmox.proxmox_kvm", Doc: vmDoc, New: func() module.Task {
		wish := new(vm.Wish)
		return &vmTask{single{wish: wish, timeout: &wish.Timeout}}
	}}
}

type vmTask struct{ single }

// Spec requires node as the Python module does, even if the VM exists.
func (t *vmTask) Spec() argspec.Spec {
	return argspec.Join(t.single.Spec(), argspec.Spec{RequiredIf: []argspec.RequiredIf{{Option: "state", Value: "present", Requires: []string{"node"}}}})
}

func (*vmTask) Conceal(args map[string]any) map[string]any { return vm.Conceal(args) }

func vmDoc() module.Doc {
	const exists = "when the VM exists"
	return module.Doc{
		Summary: "Manage a virtual machine of a Proxmox VE cluster",
		Description: "Creates, clones, configures, starts, stops, migrates and removes one QEMU VM.\n\n" +
			"Settings are compared by meaning, and only those that differ are written. Whatever the task does not mention is kept, and no update replaces, shrinks or detaches a disk.",
		Notes: []string{proxmox.SimulatorNote},
		Returns: []module.Return{
			{Name: "vmid", Type: argspec.Int, When: "unless a VM that is given by name is missing", Sample: "115",
				Doc: "The VM's id; with O(clone), the copy's. In check mode, the id that a new VM would get now."},
			{Name: "msg", Type: argspec.Str, Doc: "What happened, in a sentence.", Sample: `"VM web with vmid 115 deployed"`},
			{Name: "node", Type: argspec.Str, When: exists, Doc: "The node that the VM is on.", Sample: `"pve1"`},
			{Name: "status", Type: argspec.Str, When: exists, Doc: "C(running) or C(stopped), after the task. A paused VM counts as running.", Sample: `"running"`},
			{Name: "old_status", Type: argspec.Str, When: "when the VM existed before", Doc: "The status before the task.", Sample: `"stopped"`},
			{Name: "power_state", Type: argspec.Str, When: exists, Doc: "C(running), C(paused), C(stopped), C(hibernated) or C(template).", Sample: `"paused"`},
			{Name: "mac", Type: argspec.Dict, Doc: "The MAC address of each network device that exists.", Sample: `{"net0": "BC:24:11:5E:0A:01"}`},
			{Name: "devices", Type: argspec.Dict, Doc: "The volume of each drive that exists.", Sample: `{"scsi0": "local-lvm:vm-115-disk-0"}`},
			proxmox.PendingReturn(),
			proxmox.AddressReturn(),
		},
		Examples: vmExamples,
	}
}

const vmExamples = `
- name: Have a VM with these settings, whether or not it exists
  brisk.virt.proxmox_kvm:
    api_host: pve1.example.org
    api_user: ansible@pve
    api_token_id: ci
    api_token_secret: "{{ pve_token }}"
    node: pve1
    name: db
    update: true
    cores: 4
    memory: 8192
    scsi: {scsi0: "local-lvm:32,discard=on"}
    net: {net0: "virtio,bridge=vmbr0,tag=10"}
  register: db

- name: Restart it if a change is waiting for that
  brisk.virt.proxmox_kvm:
    api_host: pve1.example.org
    api_user: ansible@pve
    api_token_id: ci
    api_token_secret: "{{ pve_token }}"
    name: db
    state: restarted
  when: db.pending | length > 0

- name: Clone a template, set the copy up for cloud-init, and start it
  brisk.virt.proxmox_kvm:
    api_host: pve1.example.org
    api_user: ansible@pve
    api_token_id: ci
    api_token_secret: "{{ pve_token }}"
    clone: debian-12
    name: web
    state: started
    scsi: {scsi0: "local-lvm:20"}
    ciuser: ops
    sshkeys: "{{ lookup('file', 'ops.pub') }}"
    ipconfig: {ipconfig0: "ip=192.0.2.10/24,gw=192.0.2.1"}

- name: Move a running VM to another node
  brisk.virt.proxmox_kvm:
    api_host: pve1.example.org
    api_user: ansible@pve
    api_token_id: ci
    api_token_secret: "{{ pve_token }}"
    name: web
    node: pve2
    migrate: true
    with_local_disks: true

- name: Cut a VM's power and remove it, with its disks
  brisk.virt.proxmox_kvm:
    api_host: pve1.example.org
    api_user: ansible@pve
    api_token_id: ci
    api_token_secret: "{{ pve_token }}"
    name: web
    state: absent
    force: true
    timeout: 0
`
