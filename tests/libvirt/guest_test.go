package libvirt_test

import (
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/brisk-virt/brisk.virt/tests/harness"
	"github.com/brisk-virt/brisk.virt/tests/lab"
)

func TestGuestPowerStates(t *testing.T) {
	g := shared(t).guest()
	task := g.task("virt", args{"state": "running", "xml": g.xml(""), "autostart": true})
	result := harness.Converges(t, task, g.state)
	assert.Equal(t, []string{"define", "set autostart", "start"}, result.Actions())
	assert.Regexp(t, `state=1 persistent=1 autostart=1`, g.state())
	assert.Equal(t, 8, g.calls(task))
	assert.Equal(t, 4, g.calls(g.want(args{"state": "running"})))
	g.want(args{"state": "running", "wait_for_ip": true}).Fails(t, "no interface on a libvirt network")

	for _, step := range [][3]string{
		{"state", "paused", "paused"}, {"command", "unpause", "running"}, {"command", "pause", "paused"},
		{"state", "destroyed", "shut off"}, {"command", "start", "running"},
	} {
		harness.Converges(t, g.want(args{step[0]: step[1]}), g.state)
		assert.Equal(t, step[2], g.power())
	}

	// With no operating system, nothing answers the power button.
	assert.True(t, g.want(args{"state": "shutdown", "shutdown_timeout": 1}).Fails(t, "still runs after 1 s").Changed())
	assert.Equal(t, "running", g.want(args{"command": "shutdown", "shutdown_timeout": 0}).OK(t)["status"])
	assert.Equal(t, "running", g.power())

	assert.Contains(t, g.want(args{"state": "destroyed", "command": "undefine"}).OK(t).Warnings(), "ignored beside state")
	harness.Unchanged(t, g.want(args{"state": "shutdown"}), g.state)
	assert.Contains(t, harness.Unchanged(t, g.want(args{"state": "paused"}), g.state).Warnings(), "not running")
	harness.Converges(t, g.want(args{"command": "undefine"}), g.state)
	harness.Unchanged(t, g.want(args{"state": "destroyed"}), g.state)
	harness.Lacks(t, g.want(args{"state": "running"}), g.state, "does not exist")
	harness.Unanswered(t, g.want(args{"command": "status"}), g.state, "does not exist")
}

func TestTransientGuest(t *testing.T) {
	g := shared(t).guest().defined("").started()
	id := g.Virsh(t, "domid", g.name)
	undefine := g.want(args{"command": "undefine"})
	assert.Contains(t, harness.Converges(t, undefine, g.state).Warnings(), "keeps running")
	harness.Refuses(t, g.want(args{"autostart": true}), g.state, "transient")
	harness.Converges(t, g.want(args{"state": "running", "xml": g.xml("")}), g.state)
	assert.Regexp(t, `persistent=1`, g.state())
	assert.Equal(t, id, g.Virsh(t, "domid", g.name))
	undefine.OK(t)
	harness.Converges(t, g.want(args{"state": "destroyed"}), g.state)
	assert.Empty(t, g.state())
}

func TestGuestBadInput(t *testing.T) {
	g := shared(t).guest().defined("")
	for cause, options := range map[string]args{
		"line 2": {"xml": "<domain>\n<name></domain>"}, "lookup": {"xml": "guest.xml"}, "make the names agree": {"xml": lab.IdleGuestXML("other", "")},
		"needs xml": {}, "contradict": {"command": "undefine", "flags": "nvram, keep_nvram"}, "no flag": {"command": "undefine", "flags": "disks"},
		"UUID":     {"xml": strings.Replace(g.xml(""), "<os>", "<uuid>00000000-0000-0000-0000-000000000001</uuid><os>", 1)},
		"nonsense": {"xml": g.xml("<disk type='nonsense'/>")},
	} {
		harness.Refuses(t, g.want(args{"command": "define"}).With(options), g.state, cause)
	}
	result := g.want(args{"state": "running", "xml": g.xml(disk("/nonexistent", "vda", ""))}).Fails(t, "/nonexistent", "already done: define")
	assert.True(t, result.Changed())
}

func TestUndefineDeletesNoDiskUnlessAsked(t *testing.T) {
	s := shared(t)
	p := s.pool().started()
	devices := disk(p.put("own"), "vda", "")
	files := p.files()
	for _, options := range []args{{}, {"force": true}, {"force": true, "flags": []string{"keep_nvram"}},
		{"flags": []string{"managed_save", "snapshots_metadata", "nvram", "checkpoints_metadata"}}} {
		g := s.guest().defined(devices)
		harness.Converges(t, g.want(args{"command": "undefine"}).With(options), g.state)
		assert.Empty(t, g.state())
		assert.Equal(t, files, p.files(), options)
	}
}

func TestDeleteVolumesTakesOnlyTheGuestsOwnDisks(t *testing.T) {
	s := shared(t)
	p := s.pool().started()
	loose := write(t, p.dir+".img", noise(4096))
	p.overlay("derived.qcow2", p.put("template"))
	p.put("by-name")
	p.put("bystander")
	s.guest().defined("<disk type='volume'><source pool='" + p.name + "' volume='common'/><target dev='vda'/></disk>")
	g := s.guest().defined(disk(p.overlay("own.qcow2", p.put("base")), "vda", "") + disk(p.put("common"), "vdb", "") +
		disk(p.put("readonly"), "vdc", "<readonly/>") + disk(p.put("shareable"), "vdd", "<shareable/>") +
		disk(p.path("template"), "vde", "") + disk(loose, "vdf", "") +
		"<disk type='volume'><source pool='" + p.name + "' volume='by-name'/><target dev='vdg'/></disk>" +
		"<disk type='file' device='cdrom'><source file='" + p.put("installer.iso") + "'/><target dev='hdc'/></disk>").started()
	state := func() any { return []any{g.state(), slices.Sorted(maps.Keys(p.files()))} }
	task := g.want(args{"command": "undefine", "flags": []string{"delete_volumes"}})

	harness.Refuses(t, task, state, "it is running")
	g.Virsh(t, "managedsave", g.name)
	harness.Refuses(t, task, state, "managed_save")

	files := p.files()
	result := harness.Converges(t, task.With(args{"flags": []string{"delete_volumes", "managed_save"}}), state)
	delete(files, "own.qcow2")
	delete(files, "by-name")
	assert.Equal(t, files, p.files())
	assert.FileExists(t, loose)
	for _, kept := range []string{"common", "readonly", "shareable", "template", "installer.iso", loose} {
		assert.Contains(t, result.Warnings(), kept+" is kept")
	}
}

func TestGuestBootsTakesALeaseAndShutsDown(t *testing.T) {
	s := shared(t)
	network := s.network("<ip address='10.81.0.1' prefix='24'><dhcp><range start='10.81.0.10' end='10.81.0.99'/></dhcp></ip>")
	silent := s.guest()
	silent.want(args{"state": "running", "xml": silent.xml(lab.GuestNIC(network)), "wait_for_ip": true, "ip_timeout": 0}).Fails(t, "no DHCP lease")

	p := s.pool().started()
	p.present("seed.iso", args{"cloudinit_config": args{"METADATA": args{"local-hostname": "seeded"}}}).OK(t)
	g := s.guest()
	xml := lab.GuestXML(t, g.name, lab.GuestNIC(network)+disk(p.path("seed.iso"), "vda", "<readonly/>"))
	result := harness.Converges(t, g.want(args{"state": "running", "xml": xml, "wait_for_ip": true}), g.state)
	assert.Equal(t, g.AwaitLease(t, g.name), result["ip_address"])
	assert.Contains(t, g.Virsh(t, "net-dhcp-leases", network), "seeded", "Linux could not read the seed disk")

	g.Virsh(t, "suspend", g.name)
	assert.Equal(t, []string{"unpause", "shutdown"}, harness.Converges(t, g.want(args{"state": "shutdown"}), g.state).Actions())
	assert.Contains(t, g.Virsh(t, "domstate", "--reason", g.name), "shut off (shutdown)")
}
