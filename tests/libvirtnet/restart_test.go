package libvirtnet_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"testing"
	"time"

	golibvirt "github.com/digitalocean/go-libvirt"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/brisk-virt/brisk.virt/pkg/libvirt"
	"github.com/brisk-virt/brisk.virt/tests/harness"
	"github.com/brisk-virt/brisk.virt/tests/lab"
)

var always = args{"restart": "always"}

func TestRestartOfAnUnusedNetwork(t *testing.T) {
	const domain = `<domain name='lab.example'/>`
	n := parallel(t).start(domain)
	before := n.status()
	result := n.converges(n.present("").With(never), "define")
	assert.Equal(t, true, result["restart_required"])
	assert.Contains(t, result.Warnings(), "restart=never")
	assert.Equal(t, before.Live, n.status().Live)
	assert.Equal(t, true, n.unchanged(n.task(args{"state": "present"}))["restart_required"])
	assert.Equal(t, true, onlyNetwork(t, n.info().OK(t))["restart_required"])

	assert.Equal(t, false, n.converges(n.present(""), "restart")["restart_required"])
	n.both(false, domain)
	assert.Equal(t, identity(before.Live), identity(n.status().Live))

	n.converges(n.present(jumbo).With(never), "define")
	n.converges(n.task(args{"state": "present"}).With(always), "restart")
	n.both(true, jumbo)
}

func TestManyUpdatesBecomeOneRestartWhereThatCostsNothing(t *testing.T) {
	hosts := func(prefix string) string {
		var entries string
		for i := range 10 {
			entries += fmt.Sprintf(`<host mac='52:54:00:00:01:%02x' name='%s%d' ip='NET.%d'/>`, i, prefix, i, 10+i)
		}
		return withDHCP(entries)
	}
	n := slow(t).start(hosts("a"))
	planned := func(options args) []string {
		return n.inside(n.present(hosts("c")).With(options).InCheckMode()).Actions()
	}
	assert.Equal(t, []string{"define", "restart"}, planned(nil))
	assert.Equal(t, []string{"define", "update"}, n.present(hosts("c")).InCheckMode().OK(t).Actions(), "the ports cannot be read from outside")
	require.NoError(t, n.try(func(rpc *libvirt.RPC, handle golibvirt.Network) error {
		entry := n.expand(`<host mac='52:54:00:00:02:01' name='live-only' ip='NET.99'/>`)
		return rpc.NetworkUpdateCompat(handle, golibvirt.NetworkUpdateCommandAddLast, golibvirt.NetworkSectionIPDhcpHost, -1, entry, golibvirt.NetworkUpdateAffectLive)
	}))
	n.converges(n.present(hosts("b")).With(always), "define", "restart")
	n.both(true, "name='b9'")
	n.both(true, "name='live-only'")
	assert.Equal(t, []string{"define", "update"}, planned(never))

	n.idleGuest("g", lab.GuestNIC(n.name))
	assert.Equal(t, []string{"define", "update"}, planned(nil))
	assert.Equal(t, []string{"define", "park", "restart", "reconnect"}, planned(always))

	n.daemon.Namespace.Run(t, "ip", "tuntap", "add", n.name+"t", "mode", "tap")
	n.daemon.Namespace.Run(t, "ip", "link", "set", n.name+"t", "master", n.bridge())
	assert.Equal(t, []string{"define", "update"}, planned(always))
}

func TestChangesOfMode(t *testing.T) {
	n := parallel(t).define("")
	uuid := identity(n.status().Stored)[0]
	for _, definition := range []string{
		`<forward mode='bridge'/><bridge name='br-lan'/>`, `<forward mode='vepa' dev='eth0'/>`, `<forward mode='route'/><ip address='NET.1'/>`,
	} {
		n.converges(n.present(definition).With(args{"state": "inactive"}), "define")
		assert.Equal(t, uuid, identity(n.status().Stored)[0])
	}
	assert.NotContains(t, n.status().Stored, "br-lan")
}

// unstartable is accepted in a definition, and only fails when dnsmasq reads it.
const unstartable = `<ip address='NET.1' prefix='24'/>
	<dnsmasq:options xmlns:dnsmasq='http://libvirt.org/schemas/network/dnsmasq/1.0'><dnsmasq:option value='no-such-option'/></dnsmasq:options>`

func TestADefinitionThatDoesNotStartIsTakenBack(t *testing.T) {
	n := parallel(t)
	assert.True(t, n.present(unstartable).Fails(t, "start", "removed again").Changed())
	assert.Equal(t, status{}, n.status())

	before := n.define(jumbo + `<bridge name='` + n.name + `'/>`).status()
	n.present(unstartable).Fails(t, "was restored, and is stopped")
	assert.Equal(t, before, n.status())

	n.task(args{"state": "present"}).OK(t)
	before = n.status()
	n.present(unstartable).Fails(t, "does not start", "bad option", "previous definition was restored and is running")
	assert.Equal(t, before, n.status())

	n.present(unstartable).With(never).OK(t)
	n.present(unstartable).Fails(t, "restored and is running")
	assert.Equal(t, before, n.status(), "the stored definition was the broken one")

	harness.Refuses(t, n.present(`<ip address='NET.1' prefix='99'/>`), n.state, n.name, "prefix")
}

func TestGuestsAreReconnected(t *testing.T) {
	const group = `<portgroup name='web'/>`
	n := parallel(t)
	n.start(group + `<bridge name='` + n.name + `old'/>`)
	byName := n.idleGuest("-a", `<interface type='network'><source network='`+n.name+`' portgroup='web'/><model type='virtio'/><rom enabled='no'/></interface>`)
	byBridge := n.idleGuest("-b", bridgeNIC(n.bridge()))
	ports, index := n.ports(), n.bridgeIndex()
	require.Len(t, ports, 2)
	assert.Len(t, onlyNetwork(t, n.info().OK(t))["guests"], 2)

	changed := n.present(group + `<domain name='a.example'/>`)
	result := n.converges(changed, "define")
	assert.Equal(t, true, result["restart_required"])
	assert.Contains(t, result.Warnings(), "guest "+byName+", guest "+byBridge)
	assert.Equal(t, index, n.bridgeIndex())

	result = n.converges(changed.With(always), "park", "restart", "reconnect")
	assert.Empty(t, result.Warnings())
	assert.NotEqual(t, index, n.bridgeIndex())
	assert.Equal(t, ports, n.ports())
	assert.Contains(t, n.daemon.Virsh(t, "dumpxml", byName), "network='"+n.name+"' portgroup='web'")
	assert.Contains(t, n.status().Live, "connections='1'")

	n.present(group+unstartable).With(always).Fails(t, "restored and is running")
	assert.Equal(t, ports, n.ports())

	n.converges(n.present(group+`<bridge name='`+n.name+`'/>`).With(always), "define", "park", "restart", "reconnect")
	assert.Equal(t, n.name, n.bridge())
	assert.Equal(t, ports, n.ports())

	assert.Contains(t, n.converges(n.task(args{"state": "inactive", "force": true}), "stop").Warnings(), byName)
	n.converges(n.task(args{"state": "present"}), "park", "start", "reconnect")
	assert.Equal(t, ports, n.ports())

	result = n.present(group + `<forward mode='vepa' dev='lo'/>`).With(always).OK(t)
	assert.Len(t, result["disconnected"], 2)
	assert.Regexp(t, "guest "+byName+" .* could not be reconnected", result.Warnings())
	assert.Regexp(t, "guest "+byBridge+" .* could not be reconnected", result.Warnings())
}

func TestGuestsFollowTheNetworkToAnotherHostBridge(t *testing.T) {
	n := slow(t)
	for _, suffix := range []string{"a", "b"} {
		n.daemon.Namespace.Run(t, "ip", "link", "add", n.name+suffix, "type", "bridge")
	}
	n.start(`<forward mode='bridge'/><bridge name='` + n.name + `a'/>`)
	n.idleGuest("", lab.GuestNIC(n.name))
	ports := n.ports()
	moved := n.present(`<forward mode='bridge'/><bridge name='` + n.name + `b'/>`)
	n.converges(moved, "define")
	n.converges(moved.With(always), "restart", "reconnect")
	assert.Equal(t, n.name+"b", n.bridge())
	assert.Equal(t, ports, n.ports())
}

func TestGuestsOnSomebodyElsesBridgeAreLeftAlone(t *testing.T) {
	n := slow(t)
	n.daemon.Namespace.Run(t, "ip", "link", "add", n.name, "type", "bridge")
	n.define(`<bridge name='`+n.name+`'/>`).idleGuest("", bridgeNIC(n.name))
	ports := n.ports()
	require.Len(t, ports, 1)
	n.task(args{"state": "present"}).With(always).Fails(t, "start", n.name)
	assert.Equal(t, ports, n.ports())
}

// inside runs a task where it can see the daemon's bridges.
func (n network) inside(task harness.Task) (result harness.Result) {
	cmd := n.daemon.Namespace.Command(harness.Binary(n.t))
	cmd.Stdin = bytes.NewReader(task.Input(n.t))
	output, err := cmd.Output()
	require.NoError(n.t, json.Unmarshal(output, &result), "%v: %s", err, output)
	require.Equal(n.t, err != nil, result.Failed(), result)
	return result
}

func TestAnyBridgePortIsAUser(t *testing.T) {
	n := parallel(t).start("")
	n.daemon.Namespace.Run(t, "ip", "link", "add", n.name, "master", n.bridge(), "type", "veth", "peer", "name", n.name+"p")
	result := n.inside(n.present(jumbo))
	assert.Equal(t, []string{"define"}, result.Actions())
	assert.Contains(t, result.Warnings(), "in use by bridge port "+n.name)
	result = n.inside(n.present(jumbo).With(always))
	assert.Equal(t, []string{"restart"}, result.Actions())
	assert.Contains(t, result.Warnings(), "cuts off bridge port "+n.name)
}

func TestWithARealGuest(t *testing.T) {
	base := `<forward mode='nat'/>` + withDHCP(baseRange)
	n := slow(t).start(base)
	n.guest(n.name, lab.GuestXML(t, n.name, lab.GuestNIC(n.name)))
	address := n.daemon.AwaitLease(t, n.name)
	reachable := func() {
		require.EventuallyWithT(t, func(c *assert.CollectT) {
			output, err := n.daemon.Namespace.Command(lab.Program("busybox"), "ping", "-c", "1", "-W", "2", address).CombinedOutput()
			assert.NoError(c, err, "%s", output)
		}, 3*time.Minute, 100*time.Millisecond)
	}
	reachable()
	details := onlyNetwork(t, n.info().OK(t))
	assert.Equal(t, address, details["leases"].([]any)[0].(map[string]any)["ipaddr"])
	assert.Equal(t, n.name, details["guests"].([]any)[0].(map[string]any)["name"])

	index := n.bridgeIndex()
	n.unchanged(n.present(base))
	changed := n.present(`<forward mode='nat'/><domain name='lab.example'/>` + withDHCP(baseRange+hostOne))
	result := n.converges(changed, "define", "update")
	assert.Equal(t, true, result["restart_required"])
	assert.Contains(t, result.Warnings(), "in use by guest "+n.name+";")
	n.both(true, hostOne)
	assert.Equal(t, index, n.bridgeIndex())
	reachable()

	n.converges(changed.With(always), "park", "restart", "reconnect")
	assert.NotEqual(t, index, n.bridgeIndex())
	n.both(true, "lab.example")
	reachable()

	// From outside the daemon's namespace the bridge's ports cannot be read, so the module goes by the leases.
	n.daemon.Virsh(t, "destroy", n.name)
	assert.Contains(t, n.converges(n.present(base), "define").Warnings(), "the holder of the lease on "+address)
	assert.Equal(t, []string{"restart"}, n.inside(n.present(base)).Actions())
}
