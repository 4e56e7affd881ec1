package proxmox

import (
	"github.com/brisk-virt/brisk.virt/pkg/argspec"
	"github.com/brisk-virt/brisk.virt/pkg/module"
	"github.com/brisk-virt/brisk.virt/pkg/proxmox"
)

func vmInfoModule() module.Module {
	return module.Module{
		Name: "proxmox_vm_info", Group: proxmox.Group, Replaces: "community.proxmox.proxmox_vm_info", ReadOnly: true,
		Doc: vmInfoDoc, New: func() module.Task { return &query{} },
	}
}

type query struct {
	proxmox.Connection
	node, kind, config string
	name               *string
	vmid               int
	network            bool

	client *proxmox.Client
	run    *module.Run
}

func (q *query) Spec() argspec.Spec {
	return argspec.Join(argspec.Spec{Options: []argspec.Option{
		{Name: "node", Into: &q.node, Doc: "Only the guests on this node."},
		{Name: "type", Into: &q.kind, Default: "all", Choices: []any{"all", "qemu", "lxc"}, Doc: "Only VMs (V(qemu)), or only containers (V(lxc))."},
		{Name: "vmid", Into: &q.vmid, Doc: "Only the guest with this id."},
		{Name: "name", Into: &q.name, Doc: "Only the guests with this name."},
		{Name: "config", Into: &q.config, Default: "none", Choices: []any{"none", "current", "pending"},
			Doc: "Adds each guest's configuration: the one in effect (V(current)), or as it will be after a restart (V(pending)).\n\n" +
				"A VM's C(args) and a container's environment only show with O(reveal). The server never shows C(cipassword)."},
		{Name: "network", Into: &q.network, Default: false,
			Doc: "Adds each guest's interfaces and addresses. The list is empty for a stopped guest, and, with a warning, for a VM whose agent does not answer."},
	}}, q.Connection.Spec())
}

func vmInfoDoc() module.Doc {
	return module.Doc{
		Summary:     "List the virtual machines and containers of a Proxmox VE cluster",
		Description: "Returns the guests that match, with names and states fresh from their nodes. A guest on a dead node is listed as the cluster last knew it, with a warning.",
		Notes:       []string{proxmox.SimulatorNote},
		Returns: []module.Return{{Name: "proxmox_vms", Type: argspec.List,
			Doc:    "The guests in order of their ids, each with the server's own keys, C(template) as a boolean, and C(config) and C(network) if asked for.",
			Sample: `[{"vmid": 115, "name": "web", "node": "pve1", "type": "qemu", "status": "running", "template": false, "maxmem": 2147483648}]`}},
		Examples: `
- name: Learn a VM's configuration and addresses
  brisk.virt.proxmox_vm_info:
    api_host: pve1.example.org
    api_user: ansible@pve
    api_token_id: ci
    api_token_secret: "{{ pve_token }}"
    name: web
    config: current
    network: true
  register: web
`,
	}
}
