package libvirtnet_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/brisk-virt/brisk.virt/tests/faults"
	"github.com/brisk-virt/brisk.virt/tests/harness"
)

func TestEveryStateFromEveryStartingPoint(t *testing.T) {
	t.Parallel()
	starts := map[string]func(network){
		"missing":   func(network) {},
		"stopped":   func(n network) { n.define(jumbo) },
		"running":   func(n network) { n.start(jumbo) },
		"transient": func(n network) { n.startTransient(jumbo) },
	}
	for route, actions := range map[string]string{
		"missing present": "define start", "missing active": "define start", "missing inactive": "define", "missing absent": "",
		"stopped present": "start", "stopped inactive": "", "stopped absent": "undefine",
		"running present": "", "running inactive": "stop", "running absent": "stop undefine",
		"transient present": "define", "transient inactive": "define stop", "transient absent": "stop",
	} {
		t.Run(route, func(t *testing.T) {
			n := parallel(t)
			from, to, _ := strings.Cut(route, " ")
			starts[from](n)
			before := n.status()
			task := n.task(args{"state": to})
			if from == "missing" {
				task = task.With(args{"xml": n.xml(jumbo)})
			}
			result := harness.Settles(t, task, n.state)
			assert.Equal(t, actions, strings.Join(result.Actions(), " "))
			after := n.status()
			assert.Equal(t, to == "present" || to == "active", after.Live != "")
			assert.Equal(t, to != "absent", strings.Contains(after.Stored, jumbo))
			if from != "missing" && to != "absent" {
				assert.Equal(t, identity(before.Stored + before.Live)[:3], identity(after.Stored))
			}
		})
	}
}

func TestAutostartAloneOrBesideAnything(t *testing.T) {
	n := parallel(t)
	result := n.converges(n.present("").With(args{"autostart": true}), "define", "start", "autostart")
	assert.Equal(t, n.name, result["created"])
	assert.Equal(t, true, result.At("network", "autostart"))
	assert.Equal(t, n.bridge(), result.At("network", "bridge"))

	wanted := true
	for _, beside := range []args{nil, {"state": "active"}, {"command": "define", "xml": n.xml("")}, {"command": "status"}, {"command": "start"}} {
		wanted = !wanted
		n.converges(n.task(beside).With(args{"autostart": wanted}), "autostart")
		assert.Equal(t, wanted, n.status().Autostart)
	}
	n.converges(n.task(args{"state": "inactive", "autostart": true}), "stop", "autostart")

	transient := newNetwork(t).startTransient("")
	transient.unchanged(transient.task(args{"autostart": false}))
	transient.converges(transient.task(args{"autostart": true}), "define", "autostart")
}

func TestNameAndXML(t *testing.T) {
	n := parallel(t)
	xmlAlone := n.task(args{"state": "inactive", "xml": "<network><name>\n " + n.name + "\n</name></network>", "name": nil})
	n.converges(xmlAlone, "define")
	original := n.status()

	// The dump of one network, including its UUID, serves as the XML for another.
	other := newNetwork(t)
	model := strings.Replace(original.Stored, "<bridge name='"+n.bridge()+"'", "<bridge", 1)
	result := other.converges(other.task(args{"state": "inactive", "xml": model}), "define")
	assert.Contains(t, result.Warnings(), "UUID of its own")
	assert.Equal(t, original, n.status())

	nameless := newNetwork(t)
	nameless.converges(nameless.task(args{"state": "inactive", "xml": "<network/>"}), "define")
	delete(xmlAlone.Args, "name")
	n.converges(xmlAlone.With(args{"state": "absent"}), "undefine")
}

func TestMissingNetwork(t *testing.T) {
	n := parallel(t)
	for _, options := range []args{
		{"state": "present"}, {"autostart": true}, {"command": "start"}, {"command": "stop"}, {"command": "modify", "xml": n.expand(hostOne)},
	} {
		harness.Lacks(t, n.task(options), n.state, n.name, "not found")
	}
	for _, command := range []string{"get_xml", "status", "facts"} {
		harness.Unanswered(t, n.task(args{"command": command}), n.state, n.name, "not found")
	}
	assert.Equal(t, "unknown", n.task(args{"command": "status"}).InCheckMode().OK(t)["status"])
	assert.Contains(t, n.unchanged(n.task(args{"state": "inactive"})).Warnings(), "does not exist")
	assert.Empty(t, n.info().OK(t)["networks"])
}

func TestOldCommands(t *testing.T) {
	n := parallel(t)
	command := func(name string, options args, actions ...string) harness.Result {
		result := n.converges(n.task(options).With(args{"command": name}), actions...)
		assert.Regexp(t, "command="+name+" of virt_net is deprecated; use state=", result.String())
		assert.Contains(t, result.String(), "3.0.0")
		return result
	}
	assert.Equal(t, n.name, command("define", args{"xml": n.xml("")}, "define")["created"])
	for _, pair := range [][2]string{{"create", "destroy"}, {"start", "stop"}} {
		assert.EqualValues(t, 0, command(pair[0], nil, "start")[pair[0]])
		assert.EqualValues(t, 0, command(pair[1], nil, "stop")[pair[1]])
	}
	again := n.task(args{"command": "stop"}).OK(t)
	assert.Contains(t, again, "stop")
	assert.Nil(t, again["stop"])

	command("start", nil, "start")
	before := n.status()
	result := command("define", args{"xml": n.xml(jumbo)}, "define")
	assert.Equal(t, true, result["restart_required"])
	assert.Equal(t, before.Live, n.status().Live)
	assert.Contains(t, n.status().Stored, jumbo)
	assert.Equal(t, identity(before.Stored), identity(n.status().Stored))

	command("undefine", nil, "undefine")
	assert.Equal(t, status{Live: before.Live}, n.status(), "it goes on running")
	assert.Contains(t, n.task(args{"command": "status", "state": "absent"}).OK(t).Warnings(), "command=status is ignored")
}

func TestReading(t *testing.T) {
	n := parallel(t)
	n.start(`<forward/><domain name='lab.example'/><dns>` + dnsDB + `</dns><ip address='NET.1' netmask='255.255.255.0'><dhcp>` + baseRange + hostOne + `</dhcp></ip>`)
	bridgeless := newNetwork(t).define(`<forward mode='passthrough'><interface dev='eth0'/></forward>`)
	read := func(options args) harness.Result { return n.unchanged(n.task(options)) }

	assert.Equal(t, "active", read(args{"command": "status"})["status"])
	assert.Equal(t, n.status().Live, read(args{"command": "get_xml"})["get_xml"])
	assert.Subset(t, read(args{"command": "list_nets", "name": nil}).Strings("list_nets"), []string{n.name, bridgeless.name})
	stopped := read(args{"command": "list_nets", "state": "inactive", "name": nil}).Strings("list_nets")
	assert.Contains(t, stopped, bridgeless.name)
	assert.NotContains(t, stopped, n.name)

	found := identity(n.status().Live)
	uuid, mac := found[0][6:42], found[2][14:31]
	entry := map[string]any{n.name: map[string]any{
		"autostart": "no", "persistent": "yes", "state": "active", "bridge": n.bridge(), "uuid": uuid, "dhcp_leases": []any{},
		"forward_mode": "nat", "domain": "lab.example", "macaddress": mac,
	}}
	assert.Equal(t, entry, read(args{"command": "info"})["networks"])
	assert.Equal(t, entry, read(args{"command": "facts"}).At("ansible_facts", "ansible_libvirt_networks"))
	all := read(args{"command": "facts", "name": nil})
	assert.Equal(t, "passthrough", all.At("ansible_facts", "ansible_libvirt_networks", bridgeless.name, "forward_mode"))

	details := onlyNetwork(t, n.info().OK(t))
	assert.Equal(t, n.status().Live, details["xml"])
	assert.Equal(t, n.status().Stored, details["stored_xml"])
	delete(details, "xml")
	delete(details, "stored_xml")
	assert.JSONEq(t, n.expand(`{"name": "`+n.name+`", "uuid": "`+uuid+`", "mac": "`+mac+`", "bridge": "`+n.bridge()+`",
		"state": "active", "persistent": true, "autostart": false, "mode": "nat", "domain": "lab.example", "mtu": null,
		"restart_required": false, "leases": [], "guests": [], "routes": [], "interfaces": [],
		"dns": {"hosts": [{"ip": "NET.9", "names": ["db"]}], "forwarders": []},
		"subnets": [{"cidr": "NET.1/24", "address": "NET.1", "prefix": 24, "network": "NET.0/24", "family": "ipv4",
			"dhcp_ranges": [{"start": "NET.100", "end": "NET.120"}],
			"reservations": [{"ip": "NET.5", "mac": "52:54:00:00:00:01", "name": "h", "id": null}]}]}`), details.String())
	assert.Contains(t, n.info().With(args{"name": nil}).OK(t).String(), `"interfaces":["eth0"]`)
}

func onlyNetwork(t *testing.T, info harness.Result) harness.Result {
	require.Len(t, info["networks"], 1)
	return info["networks"].([]any)[0].(map[string]any)
}

func TestTheTestDriver(t *testing.T) {
	n := parallel(t)
	n.name = "default"
	uri := args{"uri": "test+unix:///default?socket=" + n.daemon.Socket}
	assert.Equal(t, "active", n.task(uri).With(args{"command": "info"}).OK(t).At("networks", "default", "state"))
	assert.False(t, n.task(uri).With(args{"state": "present"}).OK(t).Changed())
}

func (n network) countCalls(task harness.Task) (harness.Result, int) {
	proxy := faults.NewProxy(n.t, faults.Libvirt(n.daemon), nil)
	defer proxy.Close()
	return proxy.Route(task).OK(n.t), len(proxy.Calls())
}

func TestCallsOfATaskThatChangesNothing(t *testing.T) {
	n := parallel(t).start(withDHCP(baseRange))
	result, calls := n.countCalls(n.present(withDHCP(baseRange)).With(args{"autostart": false}))
	assert.False(t, result.Changed())
	assert.Equal(t, 11, calls)
}
