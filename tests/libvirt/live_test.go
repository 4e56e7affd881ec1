package libvirt_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/brisk-virt/brisk.virt/tests/harness"
	"github.com/brisk-virt/brisk.virt/tests/lab"
)

// awaitMemory goes by the live XML, which lags behind the balloon's own statistics.
func (g guest) awaitMemory(bytes int) {
	reached := fmt.Sprintf(">%d</currentMemory>", bytes/1024)
	require.Eventually(g.t, func() bool { return strings.Contains(g.try("dumpxml "+g.name), reached) }, 5*time.Minute, 200*time.Millisecond)
}

func (g guest) bothSides() any { return []any{g.state(), g.try("dumpxml " + g.name)} }

// changesLive proves what a task does to a running guest, and that check mode knows what is left for a restart.
func (g guest) changesLive(task harness.Task, actions string, restartRequired bool) {
	g.t.Helper()
	assert.Equal(g.t, restartRequired, task.InCheckMode().OK(g.t)["restart_required"], "predicted")
	result := harness.Converges(g.t, task, g.bothSides)
	assert.Equal(g.t, actions, strings.Join(result.Actions(), ", "))
	assert.Equal(g.t, restartRequired, result["restart_required"], result.Warnings())
}

func TestXMLReachesAGuestThatVirshStarted(t *testing.T) {
	s := shared(t)
	p, network := s.pool().started(), s.network("")
	const mac = "52:54:00:00:17:01"
	nic := func(link string) string {
		return strings.Replace(lab.GuestNIC(network), "<model", "<mac address='"+mac+"'/>"+link+"<model", 1)
	}
	cd := func(source string) string {
		return "<disk type='file' device='cdrom'>" + source + "<target dev='hdc'/></disk>"
	}
	medium, data := "<source file='"+p.put("a.iso")+"'/>", disk(p.put("data"), "vda", "")
	g := s.guest()
	xml := func(devices string) string {
		return strings.Replace(g.xml(devices), "<os>", "<features><acpi/></features><os>", 1)
	}
	task := func(devices string) harness.Task { return g.want(args{"state": "running", "xml": xml(devices)}) }
	g.VirshXML(t, "define", xml(cd("")))
	g.started()
	all := args{"live": "all"}

	more := task(cd(medium) + data + nic(""))
	g.changesLive(more.With(args{"command": "define"}), "define", true)
	harness.Unchanged(t, more.With(args{"live": "none"}), g.bothSides)
	g.changesLive(more, "attach disk vda, attach interface "+mac+", insert into hdc", false)

	less := task(cd("") + data + nic("<link state='down'/>"))
	g.changesLive(less, "define", true)
	g.changesLive(less.With(all), "eject hdc, set link down on "+mac, false)
	g.changesLive(task(cd("")+data+nic("")), "define, set link up on "+mac, false)

	// With no operating system, nothing lets go of a disk.
	task(cd("")+nic("")).With(all).With(args{"live_timeout": 0}).Fails(t, "detach disk vda", "has not let go", "already done: define")
}

func TestWhatCannotBePluggedInWaitsForARestart(t *testing.T) {
	s := shared(t)
	p, g := s.pool().started(), s.guest()
	var disks []string
	for _, target := range []string{"vda", "vdb", "vdc"} {
		disks = append(disks, disk(p.put(target), target, ""))
	}
	task := func(devices ...string) harness.Task {
		return g.want(args{"state": "running", "xml": strings.Replace(g.xml(strings.Join(devices, "")), "<type ", "<type machine='q35' ", 1)})
	}
	task().OK(t)
	// libvirt leaves one port free.
	g.changesLive(task(disks...), "define, attach disk vda", true)

	withoutACPI := s.guest().defined("").started()
	withoutACPI.changesLive(withoutACPI.want(args{"state": "running", "xml": withoutACPI.xml(disks[1])}), "define", true)
}

func TestRestartRequiredSeesTheMemoryThatVirshStores(t *testing.T) {
	g := shared(t).guest()
	g.want(args{"state": "running", "xml": g.xml("")}).OK(t)
	g.Virsh(t, "setmem", "--config", g.name, "8M")
	g.needsRestart(g.stored(), true)
	assert.Equal(t, true, g.info(nil)["restart_required"])
	g.Virsh(t, "setmem", "--config", g.name, "16M")
	g.needsRestart(g.stored(), false)
}

func TestARPDoesNotAnswerForAGuestThatIsStillBooting(t *testing.T) {
	s := shared(t)
	network, link := s.network(""), newName("arp")
	const mac, address = "52:54:00:00:17:02", "10.84.0.7"
	g := s.guest().defined(strings.Replace(lab.GuestNIC(network), "<model", "<mac address='"+mac+"'/><model", 1))
	// The neighbour entry gets a link of its own, since the kernel forgets the entries of a bridge without a carrier.
	s.Namespace.Run(t, "sh", "-ec", `ip link add $0a type veth peer name $0b; ip link set $0a up; ip link set $0b up
		ip neighbour add $1 lladdr $2 dev $0a nud stale`, link, address, mac)
	task := g.want(args{"state": "running", "wait_for_ip": true, "ip_timeout": 1})
	assert.Contains(t, s.inside(task)["msg"], "neither an agent nor ARP")
	result := s.inside(task)
	assert.Equal(t, address, result["ip_address"], "it was running already: %v", result["msg"])
}

func TestATransientGuestGoesWithItsVolumes(t *testing.T) {
	s := shared(t)
	p, g := s.pool().started(), s.guest()
	g.VirshXML(t, "create", g.xml(disk(p.guestImage("a.qcow2"), "vda", "")))
	harness.Converges(t, g.want(args{"state": "absent", "force": true, "delete_volumes": true}), g.with(p))
	assert.Empty(t, p.fileNames())
}
