package libvirt_test

import (
	"encoding/binary"
	"fmt"
	"io"
	"net"
	"os"
	"regexp"
	"strings"
	"testing"

	golibvirt "github.com/digitalocean/go-libvirt"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/brisk-virt/brisk.virt/tests/harness"
	"github.com/brisk-virt/brisk.virt/tests/lab"
)

func TestAPlayPassesCheckModeFromNothingAndDownToNothing(t *testing.T) {
	s := shared(t)
	p, g, network := s.pool(), s.guest(), newName("net")
	state := func() any { return []any{p.state(), g.state(), s.try("net-info " + network)} }
	empty := state()
	harness.PassesCheckMode(t, []harness.Task{
		s.task("virt_net", args{"name": network, "state": "present", "xml": "<network><bridge name='" + network + "'/></network>"}),
		p.want(args{"state": "active", "xml": dirPool(p.dir)}),
		p.present("base.qcow2", args{"capacity": "1MiB", "format": "qcow2"}),
		p.present("top.qcow2", args{"backing_volume": "base.qcow2"}),
		g.want(args{"state": "running", "xml": g.xml(disk(p.path("top.qcow2"), "vda", "") + lab.GuestNIC(network))}),
	}, state)
	harness.PassesCheckMode(t, []harness.Task{
		g.want(args{"state": "destroyed"}), g.want(args{"command": "undefine"}),
		p.volume("top.qcow2", args{"state": "absent"}), p.volume("base.qcow2", args{"state": "absent"}),
		p.want(args{"state": "deleted"}), s.task("virt_net", args{"name": network, "state": "absent"}),
	}, state)
	assert.Equal(t, empty, state())
}

func TestAQuestionAboutWhatIsMissingIsNoChange(t *testing.T) {
	s := shared(t)
	p := s.pool()
	for _, task := range []harness.Task{
		p.want(args{"command": "status"}), p.want(args{"command": "refresh"}), p.volume("a", args{"command": "get_xml"}),
		s.guest().want(args{"command": "status"}), s.task("virt_net", args{"name": newName("net"), "command": "status"}),
	} {
		harness.Unanswered(t, task, p.state, " not ")
	}
	assert.Equal(t, 1, strings.Count(p.want(args{"command": "status"}).Fails(t).Msg(), p.name))
}

func TestStartingAPoolDoesNoMoreThanItSays(t *testing.T) {
	p := shared(t).pool()
	task := p.want(args{"state": "active", "xml": strings.Replace(dirPool(p.dir), "</target>", "<permissions><mode>0750</mode></permissions></target>", 1)})
	task.OK(t)
	p.Virsh(t, "pool-destroy", p.name)
	assert.Equal(t, []string{"start"}, harness.Converges(t, task, p.state).Actions())

	p.Virsh(t, "pool-destroy", p.name)
	require.NoError(t, os.Chmod(p.dir, 0o700))
	result := harness.Converges(t, task, p.state)
	assert.Equal(t, []string{"build and start"}, result.Actions())
	assert.Contains(t, fmt.Sprint(result.At("diff", "before")), "700")
	info, err := os.Stat(p.dir)
	require.NoError(t, err)
	assert.Equal(t, os.FileMode(0o750), info.Mode().Perm())

	p.copyIn("unlisted")
	p.want(args{"command": "refresh"}).InCheckMode().OK(t)
	assert.NotContains(t, p.Virsh(t, "vol-list", p.name), "unlisted")
}

func TestWaitReturnsTheReservedAddress(t *testing.T) {
	lab.Slow(t)
	s := shared(t)
	network := s.network("<ip address='10.82.0.1' prefix='24'><dhcp><range start='10.82.0.10' end='10.82.0.99'/></dhcp></ip>")
	g := s.guest()
	run := g.want(args{"state": "running", "xml": lab.GuestXML(t, g.name, lab.GuestNIC(network)), "wait_for_ip": true})
	first := run.OK(t)["ip_address"]
	mac := regexp.MustCompile(`52:54:00(:\w\w){3}`).FindString(g.stored())
	s.task("virt_net", args{"name": network, "command": "modify", "xml": "<host mac='" + strings.ToUpper(mac) + "' ip='10.82.0.5'/>"}).OK(t)
	kept := run.With(args{"ip_timeout": 1}).OK(t)
	assert.Equal(t, first, kept["ip_address"])
	assert.Contains(t, kept.Warnings(), "reserves 10.82.0.5")

	g.Virsh(t, "destroy", g.name)
	assert.Equal(t, "10.82.0.5", run.OK(t)["ip_address"])
	g.Virsh(t, "destroy", g.name)
	run.With(args{"xml": g.xml(lab.GuestNIC(network)), "ip_timeout": 1}).Fails(t, "no DHCP lease")
}

// No polkit runs here, so a fake asks for it, and then refuses as the daemon does.
func TestPolkitRefusalSaysWhatToDo(t *testing.T) {
	t.Parallel()
	const authList, polkit, reply, failed = 66, 2, 1, 1
	socket := lab.SharedDir(t, "polkit") + "/socket"
	listener, err := net.Listen("unix", socket)
	require.NoError(t, err)
	t.Cleanup(func() { _ = listener.Close() })
	go func() {
		conn, err := listener.Accept()
		var call [7]uint32 // length, program, version, procedure, type, serial, status
		for err == nil && binary.Read(conn, binary.BigEndian, &call) == nil {
			_, _ = io.CopyN(io.Discard, conn, int64(call[0])-28)
			body := []uint32{1, polkit}
			if call[4] = reply; call[3] != authList {
				call[6], body = failed, append([]uint32{uint32(golibvirt.ErrAuthUnavailable), 0, 1, 4, binary.BigEndian.Uint32([]byte("nope"))}, make([]uint32, 8)...)
			}
			call[0] = uint32(28 + 4*len(body)) //nolint:gosec // a few words
			err = binary.Write(conn, binary.BigEndian, append(call[:], body...))
		}
	}()
	listPools(lab.SocketURI(socket)).Fails(t, "nope; use become, or join the group libvirt")
}
