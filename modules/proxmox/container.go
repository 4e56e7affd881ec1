package proxmox

import (
	"github.com/brisk-virt/brisk.virt/pkg/argspec"
	"github.com/brisk-virt/brisk.virt/pkg/module"
	"github.com/brisk-virt/brisk.virt/pkg/proxmox"
	"github.com/brisk-virt/brisk.virt/pkg/proxmox/container"
)

func containerModule() module.Module {
	return module.Module{Name: "proxmox", Group: proxmox.Group, Replaces: "community.proxmox.proxmox", Doc: containerDoc, New: func() module.Task {
		wish := new(container.Wish)
		return &containerTask{single{wish: wish, timeout: &wish.Timeout}}
	}}
}

type containerTask struct{ single }

// Spec requires node as the Python module does, even if the container exists.
func (t *containerTask) Spec() argspec.Spec {
	return argspec.Join(t.single.Spec(), argspec.Spec{RequiredIf: []argspec.RequiredIf{{Option: "state", Value: "present", Requires: []string{"node"}}}})
}

func containerDoc() module.Doc {
	const exists = "when the container exists"
	return module.Doc{
		Summary: "Manage an LXC container of a Proxmox VE cluster",
		Description: "Creates, clones, configures, starts, stops, converts and removes one container.\n\n" +
			"Settings are compared by meaning, and only those that differ are written. An update keeps the root disk, the mount points' volumes and the MAC addresses.",
		Notes: []string{proxmox.SimulatorNote},
		Returns: []module.Return{
			{Name: "vmid", Type: argspec.Int, When: "unless a container that is given by name is missing", Sample: "115",
				Doc: "The container's id. In check mode, the id that a new one would get now."},
			{Name: "msg", Type: argspec.Str, Doc: "What happened, in a sentence.", Sample: `"VM dns (115) started."`},
			{Name: "node", Type: argspec.Str, When: exists, Doc: "The node that the container is on.", Sample: `"pve1"`},
			{Name: "status", Type: argspec.Str, When: exists, Doc: "C(running), C(stopped) or C(template), after the task.", Sample: `"running"`},
			{Name: "mac", Type: argspec.Dict, When: exists, Doc: "The MAC address of each network device that exists.", Sample: `{"net0": "BC:24:11:5E:0A:01"}`},
			{Name: "pending", Type: argspec.List, When: exists, Doc: "The keys whose change awaits a restart of the container. Check mode predicts them.", Sample: `["features", "nameserver"]`},
			proxmox.AddressReturn(),
		},
		Examples: containerExamples,
	}
}

const containerExamples = `
- name: Have a running container with these settings, and learn its address
  brisk.virt.proxmox:
    api_host: pve1.example.org
    api_user: ansible@pve
    api_token_id: ci
    api_token_secret: "{{ pve_token }}"
    node: pve1
    hostname: dns
    ostemplate: local:vztmpl/debian-13-standard_13.1-2_amd64.tar.zst
    pubkey: "{{ lookup('file', 'ops.pub') }}"
    memory: 1024
    features: [nesting=1]
    disk: local-lvm:8
    mounts: {mp0: "local-lvm:20,mp=/var/lib/bind,backup=1"}
    netif: {net0: "name=eth0,bridge=vmbr0,ip=dhcp"}
    state: started
    wait_for_ip: true
  register: dns

- name: Restart it if a change is waiting for that
  brisk.virt.proxmox:
    api_host: pve1.example.org
    api_user: ansible@pve
    api_token_id: ci
    api_token_secret: "{{ pve_token }}"
    hostname: dns
    state: restarted
  when: dns.pending | length > 0

- name: Clone the template 900, and give the copy its own settings
  brisk.virt.proxmox:
    api_host: pve1.example.org
    api_user: ansible@pve
    api_token_id: ci
    api_token_secret: "{{ pve_token }}"
    node: pve1
    hostname: cache
    clone: 900
    memory: 2048

- name: Shut a container down and remove it, with its volumes
  brisk.virt.proxmox:
    api_host: pve1.example.org
    api_user: ansible@pve
    api_token_id: ci
    api_token_secret: "{{ pve_token }}"
    hostname: cache
    state: absent
    force: true
`
