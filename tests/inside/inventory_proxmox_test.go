package inside_test

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/brisk-virt/brisk.virt/tests/faults"
	"github.com/brisk-virt/brisk.virt/tests/harness"
	"github.com/brisk-virt/brisk.virt/tests/lab"
	"github.com/brisk-virt/brisk.virt/tests/pvesim"
)

type config = pvesim.Config

func TestProxmoxInventoryIsADropIn(t *testing.T) {
	onlyOnce(t)
	sim := pvesim.Start(t)
	sim.AddVM(pvesim.Seed{ID: 100, Status: pvesim.Running, Pool: "Shop", Quirks: pvesim.Quirks{RunsDocker: true}, Config: config{
		"name": "web", "agent": "1", "net0": "virtio,bridge=vmbr0", "scsi0": "lvm:8", "scsihw": "virtio-scsi-pci", "tags": "a;b",
		"description": "x=1,y=2", "memory": "512", "ide2": "none,media=cdrom",
	}})
	sim.AddSnapshot(100, "before", time.Now())
	sim.AddVM(pvesim.Seed{ID: 101, Node: "n2", Config: config{"name": "db", "net0": "virtio,bridge=vmbr0", "ipconfig0": "ip=192.0.2.7/24"}})
	sim.AddVM(pvesim.Seed{ID: 102, Status: pvesim.Paused, Config: config{"name": "held"}})
	sim.AddContainer(pvesim.Seed{ID: 103, Status: pvesim.Running, Config: config{"hostname": "cache", "net0": "name=eth0,bridge=vmbr0,ip=dhcp"}})
	options := args{
		"url": fmt.Sprintf("https://%s:%d/", sim.Host, sim.Port), "validate_certs": false, "user": pvesim.RootUser, "password": pvesim.Secret,
		"want_facts": true, "qemu_extended_statuses": true, "facts_prefix": "pve_", "compose": args{"ansible_port": "2222"},
		"keyed_groups": []args{{"key": "pve_tags_parsed", "prefix": "tag"}}, "groups": args{"big": "pve_vmid > 101"},
	}
	ours, theirs := lister{t, lab.CurrentAnsible(t), nil}.both("community.proxmox.proxmox", options)
	// Later releases of the Python plugin have this group too.
	theirs.groups["all"] = slices.Sorted(slices.Values(append(theirs.groups["all"], "proxmox_all_templates")))
	ours.sameAs(t, theirs)
	for host, address := range map[string]any{"web": "192.0.2.101", "db": "192.0.2.7", "cache": "192.0.2.104", "held": nil} {
		assert.Equal(t, address, ours.hosts[host]["ansible_host"], host)
	}
	assert.Empty(t, ours.said)
}

func TestProxmoxInventoryOfATroubledCluster(t *testing.T) {
	eachAnsible(t, func(t *testing.T, ansible lab.Ansible) {
		sim, secret, cache := pvesim.Start(t), faults.KnownBytes(), t.TempDir()
		for id, name := range map[int]string{100: "web", 101: "web", 102: "n1"} {
			sim.AddVM(pvesim.Seed{ID: id, Status: pvesim.Running, Config: config{"name": name, "agent": "fstrim_cloned_disks=1,enabled=1", "args": "-x " + secret}})
		}
		sim.AddVM(pvesim.Seed{ID: 103, Config: config{"name": "base", "template": "1"}})
		sim.AddVM(pvesim.Seed{ID: 104, Node: "n2", Config: config{"name": "far"}})
		sim.SetNodeUp("n2", false)
		sim.Inject(pvesim.Fault{Match: "/agent/", Times: pvesim.Always, Delay: time.Hour})

		password := writeFile(t, "password", "#!/bin/sh\necho open\n")
		encrypt := harness.AnsibleCommand(t, ansible, "ansible-vault", "encrypt_string", "--vault-password-file", password, "--name", "token_secret", pvesim.Secret)
		vaulted, status := harness.Output(t, encrypt)
		require.Zero(t, status, vaulted)
		text := fmt.Sprintf("plugin: brisk.virt.proxmox\napi_host: %s\napi_port: %d\nca_path: %s\ntoken_id: %s\nwant_facts: true\nagent_timeout: 1\n"+
			"want_proxmox_nodes_ansible_host: true\ncache: true\ncache_plugin: jsonfile\ncache_connection: %s\n%s\n",
			sim.Host, sim.Port, sim.CAFile, pvesim.TokenID, cache, vaulted[strings.Index(vaulted, "token_secret"):])
		l := lister{t, ansible, []string{"ANSIBLE_VAULT_PASSWORD_FILE=" + password, "PROXMOX_USER=" + pvesim.RootUser}}
		found := l.list(writeFile(t, "my.proxmox.yml", strings.Replace(text, "Encryption successful", "", 1)))

		assert.Equal(t, []string{"n1_102", "web_100", "web_101"}, found.groups["proxmox_all_running"])
		assert.Equal(t, []string{"base"}, found.groups["proxmox_all_templates"])
		assert.Equal(t, "198.51.100.1", found.hosts["n1"]["ansible_host"])
		assert.Equal(t, 3, strings.Count(found.said, "[WARNING]"), found.said)
		for _, phrase := range []string{"node n2: guests are missing", "raise agent_timeout", "have the same name"} {
			assert.Contains(t, found.said, phrase)
		}
		files, err := filepath.Glob(cache + "/*")
		require.NoError(t, err)
		require.Len(t, files, 1)
		cached, err := os.ReadFile(files[0])
		require.NoError(t, err)
		assert.Contains(t, string(cached), "proxmox_args")
		assert.NotContains(t, string(cached), secret)
		assert.NotContains(t, string(cached), pvesim.Secret)

		named := l.list(source(t, "brisk.virt.proxmox", harness.Task{Args: sim.Login()}.With(args{"exclude_nodes": true, "hostname": "{{ name }}-{{ vmid }}"}).Args))
		assert.Equal(t, []string{"base-103", "n1-102", "web-100", "web-101"}, named.names())
	})
}

func TestOnlyListedHostsCompeteForAName(t *testing.T) {
	onlyOnce(t)
	sim := pvesim.Start(t)
	for id, name := range map[int]string{100: "web", 101: "localhost", 102: "db", 103: "db"} {
		sim.AddVM(pvesim.Seed{ID: id, Status: pvesim.Running, Config: config{"name": name}})
	}
	sim.AddVM(pvesim.Seed{ID: 104, Config: config{"name": "web"}})
	options := args{"exclude_nodes": true, "filters": []string{"proxmox_status == 'running'"}, "hostname": "{{ name | replace('db', 'sql') }}"}
	found := lister{t, lab.AnyAnsible(t), nil}.list(source(t, "brisk.virt.proxmox", harness.Task{Args: sim.Login()}.With(options).Args))
	assert.Equal(t, []string{"localhost_101", "sql_102", "sql_103", "web"}, found.names())
	assert.Equal(t, 100.0, found.hosts["web"]["proxmox_vmid"])
}

func TestInventoryAsPeopleWriteIt(t *testing.T) {
	eachAnsible(t, func(t *testing.T, ansible lab.Ansible) {
		sim := pvesim.Start(t)
		for id, name := range map[int]string{100: "web", 101: "db", 102: "mail"} {
			sim.AddVM(pvesim.Seed{ID: id, Config: config{"name": name}})
		}
		// The filters are text in place of a list, and the template ends as a block scalar does.
		options := args{"exclude_nodes": true, "filters": "proxmox_name in ['web', 'db'], proxmox_vmid > 100", "hostname": " {{ name }}-{{ vmid }}\n"}
		found := lister{t, ansible, nil}.list(source(t, "brisk.virt.proxmox", harness.Task{Args: sim.Login()}.With(options).Args))
		assert.Equal(t, []string{"db-101"}, found.names())
		assert.Empty(t, found.said)
	})
}

func TestFiltersSeeTheNameAndMustBeWellFormed(t *testing.T) {
	eachAnsible(t, func(t *testing.T, ansible lab.Ansible) {
		sim := pvesim.Start(t)
		for id, name := range map[int]string{100: "web", 101: "db", 102: "mail"} {
			sim.AddVM(pvesim.Seed{ID: id, Config: config{"name": name}})
		}
		filtered := func(filters ...string) string {
			options := args{"exclude_nodes": true, "hostname": "vm-{{ name }}", "filters": filters}
			return source(t, "brisk.virt.proxmox", harness.Task{Args: sim.Login()}.With(options).Args)
		}
		found := lister{t, ansible, nil}.list(filtered("{{ proxmox_vmid > 100 }}", "inventory_hostname is match('vm-(web|db)')"))
		assert.Equal(t, []string{"vm-db"}, found.names())
		assert.Empty(t, found.said)

		found = lister{t, ansible, nil}.try(filtered("proxmox_name = 'web'"))
		assert.NotZero(t, found.status)
		assert.Contains(t, found.said, "cannot evaluate the filter proxmox_name = 'web'")

		found = lister{t, ansible, nil}.list(filtered("no_such_variable == 1"))
		assert.Len(t, found.hosts, 3)
		assert.Contains(t, found.said, "stay in the inventory")
	})
}

func TestHostIsNotTakenForAGroupOfItsName(t *testing.T) {
	eachAnsible(t, func(t *testing.T, ansible lab.Ansible) {
		sim := pvesim.Start(t)
		for id, name := range map[int]string{100: "web", 101: "db"} {
			sim.AddVM(pvesim.Seed{ID: id, Config: config{"name": name}})
		}
		options := args{"exclude_nodes": true, "compose": args{"number": "proxmox_vmid"}, "groups": args{"db": "proxmox_name == 'db'", "ours": "true"}}
		found := lister{t, ansible, nil}.list(writeFile(t, "static.ini", "[web]\nforeign\n"),
			source(t, "brisk.virt.proxmox", harness.Task{Args: sim.Login()}.With(options).Args))
		assert.Equal(t, []string{"db"}, found.groups["db"])
		assert.EqualValues(t, 100, found.hosts["web"]["number"])
		assert.NotContains(t, found.hosts["foreign"], "number")
		assert.Equal(t, []string{"db", "web"}, found.members["ours"])
		assert.Equal(t, []string{"db", "web"}, found.members["proxmox_all_qemu"])
	})
}
