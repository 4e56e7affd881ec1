package libvirtnet_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/brisk-virt/brisk.virt/tests/harness"
	"github.com/brisk-virt/brisk.virt/tests/lab"
)

// libvirt 12 deletes the interface when it fails to make a bridge of that name.
func TestSafetyAnInterfaceOfTheHostIsNeverTakenForTheBridge(t *testing.T) {
	n := parallel(t)
	uplink := n.name + "lan"
	n.daemon.Namespace.Run(t, "ip", "link", "add", uplink, "type", "bridge")
	state := func() any {
		return []any{n.state(), n.daemon.Namespace.Run(t, "cat", "/sys/class/net/"+uplink+"/ifindex")}
	}
	bridge := "<bridge name='" + uplink + "'/>"
	blocked := func(task harness.Task) {
		t.Helper()
		harness.Blocked(t, task, state, "the host already has an interface "+uplink, "forward mode bridge")
	}
	blocked(n.present(bridge))
	harness.Blocked(t, n.present("<bridge name='"+uplink+"toolong'/>"), state, "longer than the 15 bytes")
	n.converges(n.present(bridge).With(args{"state": "inactive"}), "define")
	blocked(n.task(args{"command": "start"}))
	n.converges(n.present("<forward mode='bridge'/>"+bridge), "define", "start")
	blocked(n.present("<forward mode='nat'/>" + bridge + "<ip address='NET.1' prefix='24'/>"))
}

func TestASubnetThatIsTakenShowsInCheckMode(t *testing.T) {
	first := parallel(t).start(withDHCP(""))
	second := newNetwork(t)
	harness.Blocked(t, second.present(first.expand("<ip address='NET.2' netmask='255.255.255.0'/>")), second.state, first.name, first.subnet+".0/24")
	second.converges(second.present(first.expand("<ip address='NET.130' prefix='25'/>")), "define", "start")
}

func TestGuestsOfANetworkThatWasGoneAreReconnected(t *testing.T) {
	n := parallel(t)
	definition := "<bridge name='" + n.name + "'/>"
	guest := n.start(definition).idleGuest("", lab.GuestNIC(n.name))
	ports := n.ports()
	require.Len(t, ports, 1)
	n.task(args{"state": "absent", "force": true}).OK(t)
	n.converges(n.present(definition), "define", "park", "start", "reconnect")
	assert.Equal(t, ports, n.ports())
	harness.Unchanged(t, n.present(definition).With(always), n.state)

	n.daemon.Virsh(t, "net-destroy "+n.name+"; net-start "+n.name)
	require.Empty(t, n.ports())
	result := harness.Converges(t, n.present(definition).With(always), func() any { return n.ports() })
	assert.Contains(t, result.String(), guest)
	assert.Equal(t, ports, n.ports())
}
