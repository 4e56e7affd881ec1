package libvirt_test

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/brisk-virt/brisk.virt/tests/faults"
	"github.com/brisk-virt/brisk.virt/tests/harness"
	"github.com/brisk-virt/brisk.virt/tests/lab"
)

func (g guest) wantSnapshot(name string, options args) harness.Task {
	return g.task("virt_snapshot", args{"guest": g.name, "name": name}).With(options)
}

func (g guest) snapshots() any { return []any{g.try("snapshot-list --name " + g.name), g.state()} }

func (g guest) stopped() guest {
	g.Virsh(g.t, "destroy", g.name)
	return g
}

func TestInternalSnapshots(t *testing.T) {
	s := shared(t)
	p := s.pool().started()
	g := s.guest().defined(disk(p.guestImage("a.qcow2"), "vda", "") + disk(p.put("ro"), "vdb", "<readonly/>"))
	before := g.plantInDisk()
	reverted, absent := args{"state": "reverted"}, args{"state": "absent"}
	result := harness.Converges(t, g.wantSnapshot("cold", args{"description": faults.AwkwardText}), g.snapshots)
	assert.Equal(t, []any{"internal", false, faults.AwkwardText}, []any{result.At("snapshot", "type"), result.At("snapshot", "memory"), result.At("snapshot", "description")})
	after := g.plantInDisk()
	g.started()
	assert.Equal(t, true, harness.Converges(t, g.wantSnapshot("warm", nil), g.snapshots).At("snapshot", "memory"))
	assert.Equal(t, map[string]any{"cold": nil, "warm": "cold"}, g.column("snapshots", "name", "parent"))

	harness.Predicts(t, g.wantSnapshot("cold", reverted), g.snapshots)
	assert.Equal(t, "running", g.power())
	g.Virsh(t, "managedsave", g.name)
	before.Intact(t)
	harness.Blocked(t, g.wantSnapshot("cold", reverted), g.snapshots, "saved memory")
	g.wantSnapshot("cold", reverted).With(args{"force": true}).OK(t)
	assert.Regexp(t, `Managed save: +no`, g.Virsh(t, "dominfo", g.name))
	g.wantSnapshot("warm", reverted).OK(t)
	assert.Equal(t, "running", g.power())

	harness.Converges(t, g.wantSnapshot("cold", absent), g.snapshots)
	g.Virsh(t, "destroy", g.name)
	after.Intact(t)
	harness.Lacks(t, g.wantSnapshot("cold", reverted), g.snapshots, "does not exist")
	harness.Lacks(t, s.guest().wantSnapshot("cold", nil), g.snapshots, "guest does not exist")
	harness.Unchanged(t, s.guest().wantSnapshot("cold", absent), g.snapshots)
	harness.Refuses(t, g.wantSnapshot("", absent), g.snapshots, "blank")
}

func TestRevertingRewindsNoImageThatOthersRestOn(t *testing.T) {
	s := shared(t)
	p := s.pool().started()
	image := p.guestImage("a.qcow2")
	g := s.guest().defined(disk(image, "vda", ""))
	g.Virsh(t, "snapshot-create-as", g.name, "old")
	revert := g.wantSnapshot("old", args{"state": "reverted"})

	clone := p.layer(p.path("clone.qcow2"), image)
	harness.Blocked(t, revert, g.snapshots, `volume "clone.qcow2"`)
	run(t, "rm", clone)
	g.Virsh(t, "detach-disk", "--config", g.name, "vda")
	heir := s.guest().defined(disk(image, "vda", ""))
	planted := heir.plantInDisk()
	harness.Blocked(t, revert, g.snapshots, heir.name)
	planted.Intact(t)
	assert.Contains(t, revert.With(args{"force": true}).OK(t).Warnings(), "but force is set")
}

func TestExternalSnapshots(t *testing.T) {
	s := shared(t)
	p, g := s.pool().started(), s.guest()
	spec := g.specified("present", args{"disks": []args{p.disk("a.qcow2", args{"size": "1M"}), p.disk("b", args{"size": "1M", "format": "raw"})}, "cloud_init": args{}})
	spec.OK(t)
	before, external, absent := g.plantInDisk(), args{"type": "external"}, args{"state": "absent"}
	harness.Refuses(t, g.wantSnapshot("one", args{"type": "internal"}), g.snapshots, "disk vdb is raw")
	harness.Converges(t, g.wantSnapshot("one", external), g.snapshots)
	assert.Equal(t, p.path(g.name+".vda.one.qcow2"), g.topImage())
	harness.Unchanged(t, spec, g.snapshots)
	latest := g.plantInDisk()

	if revert := g.wantSnapshot("one", args{"state": "reverted"}); lab.VersionsOf(t) == lab.Installed {
		harness.Refuses(t, revert, g.snapshots, "needs 9.9")
	} else {
		harness.Predicts(t, revert, g.snapshots)
		latest = before
		harness.Unchanged(t, spec, g.snapshots)
	}
	latest.Intact(t)
	clone := p.layer(p.path("clone.qcow2"), p.path("a.qcow2"))
	harness.Blocked(t, g.wantSnapshot("one", absent), g.snapshots, `volume "clone.qcow2"`)
	run(t, "rm", clone)
	g.started()
	harness.Converges(t, g.wantSnapshot("one", absent), g.snapshots)
	assert.Equal(t, false, harness.Unchanged(t, spec, g.snapshots)["restart_required"])

	assert.Equal(t, true, harness.Converges(t, g.wantSnapshot("two", external).With(args{"memory": true}), g.snapshots).At("snapshot", "memory"))
	assert.Equal(t, "external", g.wantSnapshot("three", nil).OK(t).At("snapshot", "type"))
	assert.Equal(t, false, harness.Unchanged(t, spec, g.snapshots)["restart_required"])
	g.Virsh(t, "destroy", g.name)
	harness.Converges(t, g.wantSnapshot("three", absent), g.snapshots)
	latest.Intact(t)
	harness.Converges(t, g.want(absent).With(args{"delete_volumes": true}), g.snapshots)
	assert.Empty(t, p.fileNames())
}

func TestOlderExternalSnapshotsOfAStoppedGuestCanBeDeleted(t *testing.T) {
	s := shared(t)
	p, g := s.pool().started(), s.guest()
	spec := g.specified("present", args{"disks": []args{p.disk("a.qcow2", args{"size": "1M"})}})
	spec.OK(t)
	g.snapshot("one").snapshot("two")
	planted := g.plantInDisk()
	g.snapshot("three")
	for _, name := range []string{"one", "two"} {
		harness.Converges(t, g.wantSnapshot(name, args{"state": "absent"}), g.snapshots)
		harness.Unchanged(t, spec, g.state)
		planted.Intact(t)
	}
	assert.Equal(t, []string{"a.qcow2", "a.three"}, p.fileNames())
	g.started()
}

func TestDeletingAnExternalSnapshotKeepsAnotherToolsEdits(t *testing.T) {
	s := shared(t)
	p, g := s.pool().started(), s.guest()
	g.specified("present", args{"disks": []args{p.disk("a.qcow2", args{"size": "1M"})}}).OK(t)
	g.snapshot("one").snapshot("two").snapshot("three")
	var edits []string
	proxy := faults.NewProxy(t, faults.Libvirt(s.Libvirtd), func(call int) faults.Fault {
		if call == len(edits) {
			edits = append(edits, fmt.Sprint("urn:edit:", call))
			assert.NoError(t, s.Command("metadata", g.name, edits[call], "--config", "--key", fmt.Sprint("e", call), "--set", "<note/>").Run())
		}
		return faults.Pass
	})
	// The long timeout keeps pings out of the calls.
	require.True(t, proxy.Route(g.wantSnapshot("one", args{"state": "absent", "api_timeout": 3600})).OK(t).Changed())
	const defineXML, getXML = "procedure 11", "procedure 14"
	calls := proxy.Calls()
	define := slices.Index(calls, defineXML)
	require.Positive(t, define, "the task did not rewrite the definition")
	require.Equal(t, getXML, calls[define-1])
	// libvirt has no conditional write, so nothing can keep an edit that falls between the last read and the definition.
	stored := g.Virsh(t, "dumpxml", g.name)
	for _, uri := range slices.Delete(edits, define, define+1) {
		assert.Contains(t, stored, `"`+uri+`"`)
	}
}

func TestSnapshotsOfAUEFIGuest(t *testing.T) {
	onEveryLibvirt(t, func(t *testing.T) {
		s := shared(t)
		p, g := s.pool().started(), s.guest()
		spec := args{"memory": "64MiB", "firmware": "efi", "disks": []args{p.disk("a.qcow2", args{"size": "1M"})}}
		g.specified("present", spec).OK(t)
		harness.Converges(t, g.wantSnapshot("cold", nil), g.snapshots)
		g.wantSnapshot("cold", args{"state": "reverted"}).OK(t)
		g.startedAnew()
		assert.Equal(t, false, harness.Unchanged(t, g.specified("present", spec), g.state)["restart_required"])
		harness.Refuses(t, g.wantSnapshot("warm", nil), g.snapshots, "UEFI", "type: external")
		harness.Converges(t, g.want(args{"state": "absent", "force": true, "delete_volumes": true}), g.state)
		assert.Empty(t, p.fileNames())
	})
}

func TestRevertingLeavesAloneWhatAnExternalSnapshotLeftOut(t *testing.T) {
	lab.Use(t, lab.Newest)
	lab.Slow(t)
	s := shared(t)
	p, g, reverted := s.pool().started(), s.guest(), args{"state": "reverted"}
	disks := []args{p.disk("a.qcow2", args{"size": "1M"})}
	spec := func(userData string) harness.Task {
		return g.specified("running", args{"machine": "pc", "disks": disks, "cloud_init": args{"user_data": userData}})
	}
	spec("one").OK(t)
	g.wantSnapshot("disks", args{"type": "external"}).OK(t)
	g.wantSnapshot("memory", args{"memory": true}).OK(t)
	for _, name := range []string{"memory", "disks", "disks", "memory"} {
		assert.Empty(t, ownWarnings(g.wantSnapshot(name, reverted).OK(t)))
		result := harness.Unchanged(t, spec("one"), g.state)
		assert.Equal(t, false, result["restart_required"], result.Warnings())
		if name == "disks" {
			harness.Refuses(t, g.wantSnapshot(name, args{"state": "absent"}), g.snapshots, "branches")
			assert.Error(t, g.Command("snapshot-delete "+g.name+" disks").Run(), "libvirt has learnt to do that")
		}
	}
	// The running guest could not give the seed's overlay up after it got its memory back.
	harness.Blocked(t, spec("two"), g.state, "backing image")
	g.wantSnapshot("disks", reverted).OK(t)
	planted := g.stopped().plantInDisk()
	for _, name := range []string{"memory", "disks"} {
		g.started().wantSnapshot(name, args{"state": "absent"}).OK(t)
		g.stopped()
	}
	planted.Intact(t)
	assert.Equal(t, []string{"a.qcow2", g.name + "-seed.iso"}, p.fileNames())
	g.started().wantSnapshot("again", args{"type": "external"}).OK(t)
	g.wantSnapshot("again", reverted).OK(t)
	assert.Equal(t, []string{"write seed " + g.name + "-seed.iso"}, spec("two").OK(t).Actions())

	disks = append(disks, p.disk("common", args{"size": "1M", "shareable": true}))
	spec("two").OK(t)
	assert.Contains(t, g.wantSnapshot("shared", nil).OK(t).Warnings(), "leaves out disk vdb")
	harness.Refuses(t, g.wantSnapshot("shared", reverted), g.snapshots, "vdb is shareable")
	g.wantSnapshot("shared", args{"state": "absent"}).OK(t)
	time.Sleep(time.Second) // libvirt names its overlays after the current second
	g.Virsh(t, "snapshot-revert", g.name, "again")
	harness.Converges(t, g.want(args{"state": "absent", "force": true, "delete_volumes": true}), g.state)
	assert.Equal(t, []string{"common"}, p.fileNames())
}
