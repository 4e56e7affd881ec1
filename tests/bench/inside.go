package main

import (
	"encoding/json"
	"fmt"
	"maps"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/brisk-virt/brisk.virt/tests/harness"
	"github.com/brisk-virt/brisk.virt/tests/lab"
	"github.com/brisk-virt/brisk.virt/tests/pvesim"
)

func connection(t lab.T, r *report) {
	server := lab.LXD(t)
	settledContainer(t)
	named := inInstance(t, server, "steady")
	// The inventory plugin lets Ansible load its collection before it forks.
	found := func(plugin string) stage {
		options := args{"url": server.URL()}
		if plugin == "brisk.virt.lxd" {
			options["connection"] = "api"
		}
		s := named(plugin)
		s.args = []string{"-i", inventoryFile(t, plugin, options), "--limit", "steady", "-e", "ansible_lxd_host=steady"}
		return s
	}
	r.comparisons = append(r.comparisons,
		compareConnections(t, "raw through the connection plugin lxd, on a host of the inventory plugin", "lxd", found, floorTask, 20),
		compareConnections(t, "raw through the connection plugin lxd, on a host of a static inventory", "lxd", named, floorTask, 20))
}

func incusConnection(t lab.T, r *report) {
	server := lab.Incus(t)
	harness.Task{Module: "incus_instance", Args: args{"url": server.URL(), "name": "steady", "source": busybox()}}.OK(t)
	r.comparisons = append(r.comparisons, compareConnections(t,
		"raw through the connection plugin incus, on a host of a static inventory", "incus", inInstance(t, server, "steady"), floorTask, 20))
}

func moduleThroughConnection(t lab.T, r *report) {
	server := lab.LXD(t)
	server.ImportCloudInit(t)
	server.CLI(t, "launch", "cloud-init", "debian")
	// Its services would take processor time from the rows after this one.
	defer server.CLI(t, "delete", "--force", "debian")
	server.CLI(t, "exec", "debian", "--", "sh", "-c", "printf web >/etc/role")
	copyTask := task{"ansible.builtin.copy": args{"content": "web", "dest": "/etc/role"}}
	r.comparisons = append(r.comparisons, compareConnections(t,
		"copy through the connection plugin lxd, on a host of a static inventory", "lxd", inInstance(t, server, "debian"), copyTask, 3))
}

// inInstance makes the stage on which a connection plugin reaches an instance that a static inventory names.
func inInstance(t lab.T, server *lab.Server, instance string) func(plugin string) stage {
	// With one home for all plays, the binary is unpacked once.
	env := append(server.Env(), "ANSIBLE_HOME="+t.TempDir())
	return func(plugin string) stage {
		return stage{t: t, inventory: instance + " ansible_python_interpreter=/usr/bin/python3 ansible_connection=" + plugin, env: env}
	}
}

func compareConnections(t lab.T, work, name string, through func(plugin string) stage, each task, added int) comparison {
	ours, theirs := through("brisk.virt."+name), through("community.general."+name)
	c := comparison{work: work}
	ours.play(false, each)
	for range taskRounds() {
		c.ours, c.python = append(c.ours, ours.cost(each, added)), append(c.python, theirs.cost(each, added))
		if reflect.DeepEqual(each, floorTask) {
			c.floor = append(c.floor, localStage(t).cost(floorTask, 20))
		}
	}
	return c
}

func inventoryFile(t lab.T, plugin string, options args) string {
	text, err := json.Marshal(harness.Task{Args: options}.With(args{"plugin": plugin}).Args)
	require.NoError(t, err)
	path := filepath.Join(t.TempDir(), "bench"+filepath.Ext(plugin)+".yml")
	require.NoError(t, os.WriteFile(path, text, 0o600))
	return path
}

// listHosts times a whole run of ansible-inventory, which must find so many hosts. It shows no variables, as a play would not.
func listHosts(t lab.T, plugin string, options args, hosts int) float64 {
	ansible := lab.CurrentAnsible(t)
	cmd := harness.AnsibleCommand(t, ansible, "ansible-inventory", "--graph", "-i", inventoryFile(t, plugin, options))
	// The first run in a home unpacks the binary.
	cmd.Env = append(cmd.Env, "ANSIBLE_COLLECTIONS_PATH="+harness.Install(t, ansible), "ANSIBLE_HOME="+harness.Install(t, ansible)+"/home")
	var output string
	elapsed := timed(func() { output, _ = harness.Output(t, cmd) })
	require.Contains(t, output, fmt.Sprintf("--guest%d\n", hosts-1))
	return elapsed
}

func compareInventories(t lab.T, work, python string, options args, hosts int) comparison {
	c, ours := comparison{work: work}, "brisk.virt"+filepath.Ext(python)
	listHosts(t, ours, options, hosts)
	for range *rounds {
		c.ours, c.python = append(c.ours, listHosts(t, ours, options, hosts)), append(c.python, listHosts(t, python, options, hosts))
	}
	return c
}

func lxdInventory(t lab.T, r *report) {
	const instances, running = 200, 10
	server := lab.NewServer(t, lab.KindLXD, lab.Options{})
	for i := range instances {
		name, source := fmt.Sprint("guest", i), args{"type": "none"}
		if i < running {
			source = busybox()
		}
		if server.Query(t, "POST", "/1.0/instances", args{"name": name, "source": source}, nil); i < running {
			server.Query(t, "PUT", "/1.0/instances/"+name+"/state", args{"action": "start"}, nil)
		}
	}
	r.comparisons = append(r.comparisons,
		compareInventories(t, "Inventory of 200 LXD instances, 10 running", "community.general.lxd", args{"url": server.URL()}, instances))
}

func proxmoxSource(t lab.T, guests int, latency time.Duration) args {
	cluster := pvesim.Start(t)
	if latency > 0 {
		cluster.Inject(pvesim.Fault{Times: pvesim.Always, Delay: latency})
	}
	for i := range guests {
		cluster.AddVM(pvesim.Seed{ID: 100 + i, Status: pvesim.Running, Config: pvesim.Config{
			"name": fmt.Sprint("guest", i), "memory": "512", "agent": "1", "net0": "virtio,bridge=vmbr0", "tags": "web",
		}})
	}
	return args{
		"url": fmt.Sprintf("https://%s:%d", cluster.Host, cluster.Port), "validate_certs": false, "want_facts": true,
		"user": pvesim.RootUser, "token_id": pvesim.TokenID, "token_secret": pvesim.Secret,
	}
}

func proxmoxInventory(t lab.T, r *report) {
	r.comparisons = append(r.comparisons,
		compareInventories(t, "Inventory of 500 Proxmox guests with facts", "community.proxmox.proxmox", proxmoxSource(t, 500, 0), 500),
		compareInventories(t, "Inventory of 500 Proxmox guests with facts, at 5 ms for each request", "community.proxmox.proxmox",
			proxmoxSource(t, 500, 5*time.Millisecond), 500))
}

// multiplied serves copies of a real server's running instance, since thousands of real ones would take too long to make.
func multiplied(t lab.T, copies int) (url string) {
	settledContainer(t)
	var instance, state args
	lab.LXD(t).Query(t, "GET", "/1.0/instances/steady", nil, &instance)
	lab.LXD(t).Query(t, "GET", "/1.0/instances/steady/state", nil, &state)
	var instances []args
	for i := range copies {
		instance["name"] = fmt.Sprint("guest", i)
		instances = append(instances, maps.Clone(instance))
	}
	socket := filepath.Join(t.TempDir(), "socket")
	listener, err := net.Listen("unix", socket)
	require.NoError(t, err)
	t.Cleanup(func() { _ = listener.Close() })
	go func() {
		_ = http.Serve(listener, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			reply := args{"type": "sync", "metadata": state}
			if r.URL.Path == "/1.0/instances" {
				reply["metadata"] = instances
			}
			_ = json.NewEncoder(w).Encode(reply)
		}))
	}()
	return "unix:" + socket
}

func inventorySizes(t lab.T, r *report) {
	sizes := func(work, plugin string, source func(hosts int) args) {
		var times []string
		for _, hosts := range []int{50, 500, 5000} {
			options := source(hosts)
			listHosts(t, plugin, options, hosts)
			times = append(times, fmt.Sprintf("%d: %s ms", hosts, figure(listHosts(t, plugin, options, hosts))))
		}
		r.note(work, "%s", strings.Join(times, "; "))
	}
	sizes("LXD inventory by the number of instances, on a stand-in", "brisk.virt.lxd", func(hosts int) args { return args{"url": multiplied(t, hosts)} })
	sizes("Proxmox inventory with facts by the number of guests", "brisk.virt.proxmox", func(hosts int) args { return proxmoxSource(t, hosts, 0) })
}
