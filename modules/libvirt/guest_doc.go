package libvirt

import (
	"strings"

	"github.com/brisk-virt/brisk.virt/pkg/argspec"
	"github.com/brisk-virt/brisk.virt/pkg/module"
)

func guestDoc() module.Doc {
	return module.Doc{
		Summary: "Manage a libvirt guest",
		Description: "One task with O(state=running) and O(spec) makes a guest's disks, defines it, starts it and can wait for its address. O(xml) takes libvirt's own definition instead.\n\n" +
			"A changed definition is stored, and reaches a running guest as far as O(live) and O(restart) allow. The guest keeps its UUID, MACs, machine version, passwords and newest disk images. " +
			"The controllers, addresses and defaults that libvirt adds do not count as a difference.",
		Notes: []string{
			"No disk is deleted, except by O(delete_volumes) or the flag of that name. The diff lists all that a task deletes.",
			"A guest is not started on a volume that M(brisk.virt.virt_volume) has not finished writing.",
			"If libvirt drops or rewrites a part of the XML in a way that the module does not know, as with a misspelt element, " +
				"a real run names the part in a warning, and records it. Until a real run has done so, check mode reports the part as a change.",
			"An address does not prove that a guest's services are up. Follow O(wait_for_ip) with M(ansible.builtin.wait_for).",
		},
		Returns: guestReturns(),
		Examples: `
- name: Go from a base image to a running guest, and learn its address
  brisk.virt.virt:
    name: web
    state: running
    wait_for_ip: true
    spec:
      memory: 2GiB
      vcpus: 2
      firmware: efi
      disks:
        - {pool: vms, volume: web.qcow2, backing_volume: debian-13.qcow2, size: 20GiB}
      interfaces:
        - {network: lab}
      cloud_init:
        user_data: {hostname: web}

- name: Run a guest from XML, and restart it if a change needs that
  brisk.virt.virt:
    name: db
    restart: on_change
    state: running
    autostart: true
    wait_for_ip: true
    xml: |
      <domain type='kvm'>
        <memory unit='GiB'>2</memory>
        <vcpu>2</vcpu>
        <os><type machine='q35'>hvm</type></os>
        <features><acpi/></features>
        <devices>
          <disk type='file'>
            <driver type='qcow2'/>
            <source file='/srv/vms/db.qcow2'/>
            <target dev='vda'/>
          </disk>
          <interface type='network'>
            <source network='default'/>
            <model type='virtio'/>
          </interface>
          <console type='pty'/>
        </devices>
      </domain>

- name: List the running guests
  brisk.virt.virt:
    command: list_vms
    state: running
  register: guests

- name: Shut a guest down, and remove it with its disks
  brisk.virt.virt:
    name: web
    state: absent
    delete_volumes: true
`,
	}
}

func guestReturns() []module.Return {
	with := func(command string) string { return "with O(command=" + command + ")" }
	all := []module.Return{
		{Name: "status", Type: argspec.Str, When: "when the task is about one guest", Sample: `"running"`,
			Doc: "V(running), V(paused), V(shutdown), V(crashed), V(suspended) or V(absent), after the task."},
		{Name: "restart_required", Type: argspec.Bool, When: "when the task defines the guest", Sample: "false",
			Doc: "Whether the guest runs with other hardware or settings than are stored. A reboot from inside is not enough."},
		{Name: "ip_address", Type: argspec.Str, When: "with O(wait_for_ip)", Sample: `"192.168.122.57"`, Doc: "The first address, IPv4 before IPv6. None unless the guest runs."},
		{Name: "created", Type: argspec.Str, When: "when the guest is new", Sample: `"web"`, Doc: "The guest's name."},
		{Name: "change_reason", Type: argspec.Str, When: "when the definition changed", Sample: `"domain definition changed"`, Doc: "Why the task reports a change: V(domain definition changed) or V(autostart)."},
		{Name: "msg", Type: argspec.Raw, When: "when O(state) changed the power state", Sample: "0", Doc: "Always 0 on success, as in the " +
			"Python module. On failure, the reason."},
		{Name: "command", Type: argspec.Int, When: with("undefine"), Sample: "0", Doc: "The command's return code, which is always 0."},
		{Name: "uuid", Type: argspec.Str, When: with("uuid"), Sample: `"cd6924b9-e61f-498b-a1c1-8db3f475c6b6"`, Doc: "The guest's UUID."},
		{Name: "get_xml", Type: argspec.Str, When: with("get_xml"), Sample: `"<domain type='kvm'>...</domain>"`,
			Doc: "The definition that is in effect. Secrets are left out or masked, unless the task sets O(reveal)."},
		{Name: "network_interfaces", Type: argspec.Dict, When: with("get_interfaces"), Doc: "Each interface, numbered from 1.",
			Sample: `{"interface_1": {"type": "NAT", "mac": "52:54:00:7e:0e:6d", "pci_bus": "0x01", "source": "default"}}`},
		{Name: "list_vms", Type: argspec.List, When: with("list_vms"), Sample: `["db", "web"]`, Doc: "The guests' names, sorted."},
		{Name: "guests", Type: argspec.Dict, When: with("info"),
			Doc:    "Each guest by name. The same entries are at the top of the result, unless the name is one that Ansible gives a meaning to.",
			Sample: `{"web": {"state": "running", "maxMem": "2097152", "memory": "2097152", "nrVirtCpu": 2, "cpuTime": "9120000000", "autostart": 1}}`},
		{Name: "freemem", Type: argspec.Int, When: with("freemem"), Sample: "8589934592", Doc: "The host's free memory, in bytes."},
		{Name: "virttype", Type: argspec.Str, When: with("virttype"), Sample: `"QEMU"`, Doc: "The driver's name."},
	}
	for _, fact := range [][3]string{
		{"cpumodel", "x86_64", "The host's architecture."}, {"phymemory", "16384", "The host's memory, in MiB."}, {"cpus", "8", "Active processors."},
		{"cpumhz", "2400", "Their frequency."}, {"numanodes", "1", "NUMA nodes."}, {"sockets", "1", "Sockets in a node."},
		{"cpucores", "4", "Cores in a socket."}, {"cputhreads", "2", "Threads in a core."},
	} {
		all = append(all, module.Return{Name: fact[0], Type: argspec.Str, When: with("nodeinfo"), Sample: `"` + fact[1] + `"`, Doc: fact[2]})
	}
	for command := range strings.FieldsSeq("create start shutdown stop destroy pause unpause") {
		all = append(all, module.Return{Name: command, Type: argspec.Int, When: with(command), Sample: "0", Doc: "The command's return " +
			"code, which is always 0."})
	}
	return all
}
