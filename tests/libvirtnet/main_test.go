// Package libvirtnet_test runs virt_net and virt_net_info against a real libvirtd.
package libvirtnet_test

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"strings"
	"sync/atomic"
	"testing"

	golibvirt "github.com/digitalocean/go-libvirt"
	"github.com/stretchr/testify/require"

	"github.com/brisk-virt/brisk.virt/pkg/hostlock"
	"github.com/brisk-virt/brisk.virt/pkg/libvirt"
	"github.com/brisk-virt/brisk.virt/tests/harness"
	"github.com/brisk-virt/brisk.virt/tests/lab"
)

func TestMain(m *testing.M) { lab.Main(m) }

type args = harness.Args

// network is one network, which need not exist, with a subnet that no other has.
type network struct {
	t      *testing.T
	daemon *lab.Libvirtd
	name   string
	// subnet and subnet6 stand in for NET and NET6 in XML.
	subnet, subnet6 string
}

var networks atomic.Int64

// parallel starts a test that runs beside others, on the shared daemon.
func parallel(t *testing.T) network {
	t.Parallel()
	return newNetwork(t)
}

func slow(t *testing.T) network {
	lab.Slow(t)
	return parallel(t)
}

func newNetwork(t *testing.T) network {
	i := networks.Add(1)
	return network{t, lab.Libvirt(t), "", fmt.Sprintf("10.%d.%d", 100+i/250, i%250), fmt.Sprintf("fd00:%x", 0x1000+i)}.named(fmt.Sprintf("net%05d", i))
}

// named removes the network of that name when the test ends.
func (n network) named(name string) network {
	n.name = name
	n.t.Cleanup(n.remove)
	return n
}

func (n network) remove() {
	_ = n.try(func(rpc *libvirt.RPC, handle golibvirt.Network) error {
		_ = rpc.NetworkDestroy(handle) // it may be stopped, or transient
		return rpc.NetworkUndefine(handle)
	})
}

func (n network) expand(text string) string {
	return strings.NewReplacer("NET6", n.subnet6, "NET", n.subnet).Replace(text)
}

// xml wraps the children of a definition.
func (n network) xml(children string) string {
	return "<network><name>" + n.name + "</name>" + n.expand(children) + "</network>"
}

const (
	baseRange = `<range start='NET.100' end='NET.120'/>`
	hostOne   = `<host mac='52:54:00:00:00:01' name='h' ip='NET.5'/>`
	hostTwo   = `<host mac='52:54:00:00:00:02' name='two' ip='NET.6'/>`
	dnsDB     = `<host ip='NET.9'><hostname>db</hostname></host>`
	jumbo     = `<mtu size='9000'/>`
)

// withDHCP is an isolated subnet, which starts faster than one with NAT.
func withDHCP(entries string) string {
	return `<ip address='NET.1' prefix='24'><dhcp>` + entries + `</dhcp></ip>`
}

func (n network) task(options args) harness.Task {
	return harness.Task{Module: "virt_net", Args: args{"uri": n.daemon.URI(), "name": n.name}}.With(options)
}

func (n network) present(children string) harness.Task {
	return n.task(args{"state": "present", "xml": n.xml(children)})
}

func (n network) modify(entry string) harness.Task {
	return n.task(args{"command": "modify", "xml": n.expand(entry)})
}

func (n network) info() harness.Task {
	task := n.task(nil)
	task.Module = "virt_net_info"
	return task
}

// call talks to the daemon without virsh, which costs more than most tasks.
func (n network) call(calls func(*libvirt.RPC) error) error {
	ctx := context.WithoutCancel(n.t.Context()) // clean-up needs it too
	client, err := (&libvirt.Connection{URI: n.daemon.URI(), APITimeout: 300}).Connect(ctx)
	require.NoError(n.t, err)
	defer client.Close()
	return client.Read(ctx, calls)
}

func (n network) try(calls func(*libvirt.RPC, golibvirt.Network) error) error {
	return n.call(func(rpc *libvirt.RPC) error {
		handle, err := rpc.NetworkLookupByName(n.name)
		if err != nil {
			return err
		}
		return calls(rpc, handle)
	})
}

// lockBridgeNames takes turns with the module, since libvirt can give one name to two networks at once.
func (n network) lockBridgeNames() (release func()) {
	release, err := hostlock.Acquire(n.t.Context(), libvirt.LockName("bridge", "names"))
	require.NoError(n.t, err)
	return release
}

func (n network) tryDefine(xml string) error {
	defer n.lockBridgeNames()()
	return n.call(func(rpc *libvirt.RPC) error {
		_, err := rpc.NetworkDefineXML(xml)
		return err
	})
}

func (n network) define(children string) network {
	require.NoError(n.t, n.tryDefine(n.xml(children)))
	return n
}

func (n network) start(children string) network {
	require.NoError(n.t, n.define(children).try((*libvirt.RPC).NetworkCreate))
	return n
}

func (n network) startTransient(children string) network {
	defer n.lockBridgeNames()()
	require.NoError(n.t, n.call(func(rpc *libvirt.RPC) error {
		_, err := rpc.NetworkCreateXML(n.xml(children))
		return err
	}))
	return n
}

// status is all that the daemon knows of a network. A missing definition is empty.
type status struct {
	Stored, Live string
	Autostart    bool
}

func (n network) status() (s status) {
	err := n.try(func(rpc *libvirt.RPC, handle golibvirt.Network) error {
		active, err1 := rpc.NetworkIsActive(handle)
		persistent, err2 := rpc.NetworkIsPersistent(handle)
		autostart, err3 := rpc.NetworkGetAutostart(handle)
		live, err4 := rpc.NetworkGetXMLDesc(handle, 0)
		stored, err5 := rpc.NetworkGetXMLDesc(handle, uint32(golibvirt.NetworkXMLInactive))
		s = status{strings.Repeat(stored, int(persistent)), strings.Repeat(live, int(active)), autostart == 1}
		return errors.Join(err1, err2, err3, err4, err5)
	})
	if !libvirt.IsNotFound(err) {
		require.NoError(n.t, err)
	}
	return s
}

func (n network) state() any { return n.status() }

func (n network) converges(task harness.Task, actions ...string) harness.Result {
	n.t.Helper()
	result := harness.Converges(n.t, task, n.state)
	require.Equal(n.t, actions, result.Actions())
	return result
}

func (n network) unchanged(task harness.Task) harness.Result {
	n.t.Helper()
	return harness.Unchanged(n.t, task, n.state)
}

// both proves that the stored and the live definition hold the text, or that neither does.
func (n network) both(holds bool, text string) {
	n.t.Helper()
	s := n.status()
	require.Equal(n.t, holds, strings.Contains(s.Stored, n.expand(text)), "%s in the stored\n%s", text, s.Stored)
	require.Equal(n.t, holds, strings.Contains(s.Live, n.expand(text)), "%s in the live\n%s", text, s.Live)
}

var generated = regexp.MustCompile(`<uuid>[^<]*</uuid>|<mac address='[^']*'/>|virbr\d+`)

func identity(xml string) []string { return generated.FindAllString(xml, -1) }

func (n network) bridge() string {
	s := n.status()
	return regexp.MustCompile(`<bridge name='([^']*)'`).FindStringSubmatch(s.Live + s.Stored)[1]
}

// bridgeIndex changes whenever the network restarts.
func (n network) bridgeIndex() string {
	return n.daemon.Namespace.Run(n.t, "cat", "/sys/class/net/"+n.bridge()+"/ifindex")
}

func (n network) ports() []string {
	return strings.Fields(n.daemon.Namespace.Run(n.t, "ls", "/sys/class/net/"+n.bridge()+"/brif"))
}

// idleGuest starts a paused guest with the interfaces, until the test ends.
func (n network) idleGuest(suffix, interfaces string) string {
	return n.guest(n.name+suffix, lab.IdleGuestXML(n.name+suffix, interfaces), "--paused")
}

func (n network) guest(name, xml string, flags ...string) string {
	n.daemon.VirshXML(n.t, "create", xml, flags...)
	n.t.Cleanup(func() { _ = n.daemon.Command("destroy", name).Run() })
	return name
}

func bridgeNIC(bridge string) string {
	return "<interface type='bridge'><source bridge='" + bridge + "'/><model type='virtio'/><rom enabled='no'/></interface>"
}
