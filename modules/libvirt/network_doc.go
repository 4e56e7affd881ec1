package libvirt

import (
	"github.com/brisk-virt/brisk.virt/pkg/argspec"
	"github.com/brisk-virt/brisk.virt/pkg/libvirt/network"
	"github.com/brisk-virt/brisk.virt/pkg/module"
)

func networkDoc() module.Doc {
	return module.Doc{
		Summary: "Manage a libvirt network",
		Description: "Creates, changes, starts, stops and removes a network, which the task describes in XML or in YAML.\n\n" +
			"The definition is compared by meaning with both the stored and the running one. DHCP reservations and ranges, DNS records, " +
			"portgroups and forward interfaces change while the network runs; other changes follow O(restart). " +
			"If the new definition does not start, the previous one is put back.",
		Notes: []string{
			"A network is not stopped while running guests use it, nor removed while any guest does, unless the task sets O(force).",
			"Whatever libvirt would drop from the XML, such as a misspelt element or one that is too new for the daemon, gives a warning.",
			"Check mode cannot foresee that libvirt will reject a value, or that a network will not start.",
		},
		Returns:  networkReturns(),
		Examples: networkExamples,
	}
}

func networkReturns() []module.Return {
	const writing = "unless the task only reads"
	const facts = `{"lab": {"state": "active", "autostart": "no", "persistent": "yes", "bridge": "virbr1", "dhcp_leases": [],
		"uuid": "6e083a94-f635-4252-be47-ef21b0f44e2f", "forward_mode": "nat", "macaddress": "52:54:00:40:73:88"}}`
	all := []module.Return{
		{Name: "network", Type: argspec.Dict, When: writing, Contains: network.SummaryReturns(),
			Doc: "The network after the task, or null if there is none. In check mode, the network as it is."},
		{Name: "restart_required", Type: argspec.Bool, When: writing, Sample: "false",
			Doc: "Whether the running network lacks a change that is stored."},
		{Name: "disconnected", Type: argspec.List, When: "when a guest could not be reconnected",
			Doc: "The interfaces that a restart left without a network.", Sample: `[{"name": "db", "mac": "52:54:00:00:00:05", "device": "vnet0"}]`},
		{Name: "created", Type: argspec.Str, When: "when the network is new", Doc: "Its name.", Sample: `"lab"`},
		{Name: "modified", Type: argspec.Str, When: "for command=modify", Doc: "The network's name.", Sample: `"lab"`},
		{Name: "msg", Type: argspec.Raw, When: "when a state or autostart changed something, and on failure", Doc: "Always 0 on success, as " +
			"in the Python module. On failure, the reason.", Sample: "0"},
		{Name: "status", Type: argspec.Str, When: "for command=status", Sample: `"active"`,
			Doc: "V(active) or V(inactive). In check mode, V(unknown) for a missing network."},
		{Name: "get_xml", Type: argspec.Str, When: "for command=get_xml", Doc: "The live definition, or that of a stopped network.", Sample: `"<network>...</network>"`},
		{Name: "list_nets", Type: argspec.List, When: "for command=list_nets", Doc: "The names, running networks first.", Sample: `["default", "lab"]`},
		{Name: "networks", Type: argspec.Dict, When: "for command=info", Doc: "The networks by name.", Sample: facts},
		{Name: "ansible_facts", Type: argspec.Dict, When: "for command=facts", Doc: "The facts.", Contains: []module.Return{
			{Name: "ansible_libvirt_networks", Type: argspec.Dict, Doc: "The networks by name.", Sample: facts},
		}},
	}
	for _, command := range []string{"create", "start", "stop", "destroy", "undefine"} {
		all = append(all, module.Return{Name: command, Type: argspec.Int, When: "for command=" + command, Doc: "The command's return code, " +
			"which is 0, or null if there was nothing to do.", Sample: "0"})
	}
	return all
}

const networkExamples = `
- name: Run a network from a template, now and after each boot
  brisk.virt.virt_net:
    state: present
    autostart: true
    xml: "{{ lookup('template', 'network_storage.xml') }}"

- name: Run a NAT network, written in YAML
  brisk.virt.virt_net:
    name: lab
    state: present
    spec:
      domain: lab.example
      subnets:
        - cidr: 10.20.0.0/24
          dhcp_ranges:
            - {start: 10.20.0.100, end: 10.20.0.199}
          reservations:
            - {name: db, mac: "52:54:00:20:00:05", ip: 10.20.0.5}
        - cidr: fd00:20::/64
      dns:
        hosts:
          - {ip: 10.20.0.5, names: [db, postgres]}

- name: Put guests on a bridge of the host
  brisk.virt.virt_net:
    name: lan
    state: present
    spec: {mode: bridge, bridge: br0}

- name: Apply a stored change in the maintenance window, and reconnect the guests
  brisk.virt.virt_net:
    name: lab
    state: present
    restart: always

- name: Keep the default network stopped
  brisk.virt.virt_net:
    name: default
    state: inactive
    autostart: false

- name: Remove a network
  brisk.virt.virt_net:
    name: lab
    state: absent
`
