package libvirt_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/brisk-virt/brisk.virt/pkg/libvirt/storage"
	"github.com/brisk-virt/brisk.virt/tests/harness"
)

func TestSafetyAGuestStaysOnItsSnapshots(t *testing.T) {
	s := shared(t)
	p := s.pool().started()
	base := p.guestImage("a.qcow2")
	g := s.guest()
	xml := g.xml(disk(base, "vda", ""))
	task := g.want(args{"state": "running", "xml": xml})
	task.OK(t)

	g.snapshot("s1")
	result := harness.Unchanged(t, task, g.state)
	assert.Equal(t, false, result["restart_required"])
	assert.Contains(t, result.Warnings(), "disk vda stays on "+p.path("a.s1"))
	assert.Equal(t, 7, g.calls(task), "the chain in the XML is enough")

	g.Virsh(t, "destroy", g.name)
	planted := g.snapshot("s2", "--no-metadata").plantInDisk()
	for _, edited := range []string{titled(xml), strings.Replace(xml, "vda", "vdb", 1)} {
		harness.Converges(t, g.want(args{"command": "define", "xml": edited}), g.state)
		planted.Intact(t)
	}
	harness.Converges(t, g.want(args{"command": "define", "xml": xml, "flags": "repoint_disks"}), g.state)
	assert.Equal(t, base, g.topImage())
}

func TestSafetyAGuestStaysOnAnOverlayThatOnlyTheHeadersTell(t *testing.T) {
	s := shared(t)
	p, outside := s.pool().started(), t.TempDir()
	base := p.put("base")
	run(t, "qemu-img", "create", "-q", "-f", "qcow2", "-b", base, "-F", "raw", outside+"/middle.qcow2")
	run(t, "qemu-img", "create", "-q", "-f", "qcow2", "-b", "middle.qcow2", "-F", "qcow2", outside+"/top.qcow2")
	g := s.guest().defined(disk(outside+"/top.qcow2", "vda", ""))
	planted := g.plantInDisk()
	byName := "<disk type='volume'><source pool='" + p.name + "' volume='base'/><target dev='vda'/></disk>"
	for _, devices := range []string{disk(base, "vda", ""), byName} {
		harness.Unchanged(t, g.want(args{"command": "define", "xml": g.xml(devices)}), g.state)
	}
	harness.Converges(t, g.want(args{"state": "running", "xml": titled(g.xml(byName))}), g.state)
	planted.Intact(t)
}

func TestSafetyADefinitionThatFellBehindTheRunningGuestIsMended(t *testing.T) {
	s := shared(t)
	p := s.pool().started()
	devices := disk(p.guestImage("a.qcow2"), "vda", "")
	g := s.guest().defined(devices)
	before := g.stored()
	g.started().snapshot("s1").VirshXML(t, "define", before)
	harness.Converges(t, g.want(args{"state": "destroyed", "xml": g.xml(devices)}), g.state)
	assert.Equal(t, p.path("a.s1"), g.topImage())
}

func TestSafetyAGuestStaysWhereABlockJobLeftIt(t *testing.T) {
	s := shared(t)
	p := s.pool().started()
	g := s.guest()
	on := func(path string) harness.Task {
		return g.want(args{"state": "running", "xml": g.xml(disk(path, "vda", ""))})
	}
	original, copied := p.guestImage("a.qcow2"), p.path("copy.qcow2")
	on(original).OK(t)
	g.Virsh(t, "blockcopy", g.name, "vda", copied, "--format", "qcow2", "--transient-job", "--wait", "--pivot")
	require.Equal(t, copied, g.topImage())
	assert.Contains(t, harness.Unchanged(t, on(original), g.state).Warnings(), "stays on "+copied)

	overlay := p.path("overlay.qcow2")
	g.snapshot("s1", "--no-metadata", "--diskspec", "vda,file="+overlay)
	g.Virsh(t, "blockcommit", g.name, "vda", "--active", "--wait", "--pivot")
	harness.Blocked(t, on(overlay), g.state, "cannot move to "+overlay)
	g.Virsh(t, "destroy", g.name)
	planted := g.plantInDisk()
	harness.Blocked(t, on(overlay), g.state, "cannot move to "+overlay)

	// Moving the disk to a fresh overlay, or to an unrelated image, is allowed.
	fresh := p.path("fresh.qcow2")
	run(t, "qemu-img", "create", "-q", "-f", "qcow2", "-b", copied, "-F", "qcow2", fresh)
	planted.Intact(t, harness.Converges(t, on(fresh), g.state))
	assert.Equal(t, fresh, g.topImage())
	harness.Converges(t, on(p.guestImage("other.qcow2")), g.state)
	assert.Equal(t, p.path("other.qcow2"), g.topImage())
}

func TestSafetyAGuestIsNotStartedOnAnUnfinishedVolume(t *testing.T) {
	s := shared(t)
	p := s.pool().started()
	p.put("disk" + storage.MarkerSuffix)
	byPath, byName := disk(p.put("disk"), "vda", ""), "<disk type='volume'><source pool='"+p.name+"' volume='disk'/><target dev='vda'/></disk>"
	g := s.guest()
	harness.Blocked(t, g.want(args{"state": "running", "xml": g.xml(byPath)}), g.state, p.path("disk")+" is unfinished")
	start := g.defined(byName).want(args{"command": "start"})
	harness.Blocked(t, start, g.state, "disk is unfinished")
	g.Virsh(t, "vol-delete", "--pool", p.name, "disk"+storage.MarkerSuffix)
	harness.Converges(t, start, g.state)
}

func TestSafetyDeleteVolumesTakesAnUnlistedDiskAndItsMarker(t *testing.T) {
	s := shared(t)
	p := s.pool().started()
	p.put("a.qcow2" + storage.MarkerSuffix)
	g := s.guest().defined(disk(p.guestImage("a.qcow2"), "vda", ""))
	g.Virsh(t, "snapshot-create-as", g.name, "internal")
	result := harness.Converges(t, g.want(args{"command": "undefine", "flags": "delete_volumes,snapshots_metadata"}), p.content)
	assert.Len(t, result.At("diff", "before", "volumes"), 2)
	assert.Empty(t, p.files())
}

func TestSafetyDeleteVolumesSparesWhatOtherChainsRestOn(t *testing.T) {
	s := shared(t)
	p, outside := s.pool().started(), t.TempDir()
	lent, base := p.put("lent"), p.guestImage("a.qcow2")
	run(t, "qemu-img", "create", "-q", "-f", "qcow2", "-b", lent, "-F", "raw", outside+"/kid.qcow2")
	borrower := s.guest().defined(disk(outside+"/kid.qcow2", "vda", ""))
	g := s.guest().defined(disk(base, "vda", "")+disk(lent, "vdb", "")).snapshot("s1", "--diskspec", "vdb,snapshot=no")
	planted := s.wholeFile(lent).With(s.wholeFile(base))
	task := g.want(args{"command": "undefine", "flags": "delete_volumes", "force": true})
	harness.Refuses(t, task, p.content, "snapshots_metadata (to delete s1)")

	result := harness.Converges(t, task.With(args{"flags": "delete_volumes,snapshots_metadata"}), p.content)
	planted.Intact(t)
	assert.NoFileExists(t, p.path("a.s1"))
	assert.Equal(t, map[string]any{"vda": p.path("a.s1")}, result.At("diff", "before", "volumes"))
	assert.Equal(t, []string{"s1"}, result.Strings("diff", "before", "snapshots"))
	assert.Contains(t, result.Warnings(), fmt.Sprintf("%s is kept: guest %q", lent, borrower.name))
}

func TestSafetyAGuestThatVirshDefinedStaysWhereABlockJobLeftIt(t *testing.T) {
	s := shared(t)
	p := s.pool().started()
	original, copied := p.guestImage("a.qcow2"), filepath.Join(t.TempDir(), "copy.qcow2")
	g := s.guest().defined(disk(original, "vda", "")).started()
	on := func(path string) harness.Task {
		return g.want(args{"command": "define", "xml": g.xml(disk(path, "vda", ""))})
	}
	g.Virsh(t, "blockcopy", g.name, "vda", copied, "--format", "qcow2", "--transient-job", "--wait", "--pivot")
	harness.Blocked(t, on(original), g.state, "cannot move to "+original, "repoint_disks")
	g.Virsh(t, "destroy", g.name)
	g.plantInDisk()
	harness.Blocked(t, on(original), g.state, "cannot move to "+original)

	// Moving to a new image is allowed. So is moving to an old one, once the XML has named the present one.
	g.started()
	harness.Converges(t, on(p.guestImage("new.qcow2")), g.state)
	g.Virsh(t, "destroy", g.name)
	harness.Converges(t, on(original), g.state)
	assert.Equal(t, original, g.topImage())
}

func TestSafetyASnapshottedOverlaySettlesWhileItRuns(t *testing.T) {
	s := shared(t)
	p := s.pool().started()
	g := s.guest()
	task := g.want(args{"state": "running", "xml": g.xml(disk(p.overlay("a.qcow2", p.put("golden")), "vda", ""))})
	task.With(args{"state": "shutdown"}).OK(t)
	g.snapshot("s1")
	assert.Equal(t, []string{"start"}, harness.Converges(t, task, g.state).Actions())

	// An overlay that is gone may only have been moved.
	g.want(args{"state": "destroyed"}).OK(t)
	require.NoError(t, os.Rename(p.path("a.s1"), p.path("aside")))
	harness.Refuses(t, task, g.state, "kept on "+p.path("a.s1"), "repoint_disks")
	require.NoError(t, os.Rename(p.path("aside"), p.path("a.s1")))

	// A rebuild gives the guest a new image under the old name.
	g.want(args{"command": "undefine", "flags": "delete_volumes,snapshots_metadata"}).OK(t)
	p.overlay("a.qcow2", p.path("golden"))
	assert.Empty(t, ownWarnings(harness.Converges(t, task, g.state)))
	assert.Equal(t, p.path("a.qcow2"), g.topImage())
}

func TestSafetyAGuestsImageIsNotOpenedAsRaw(t *testing.T) {
	s := shared(t)
	p := s.pool().started()
	devices := disk(p.guestImage("a.qcow2"), "vda", "")
	g := s.guest().defined(devices)
	task := g.want(args{"command": "define", "xml": g.xml(strings.Replace(devices, " type='qcow2'", "", 1))})
	harness.Blocked(t, task, g.state, "<driver type='qcow2'/>")
	write(t, p.path("a.qcow2"), make([]byte, 4096))
	harness.Converges(t, task, g.state)
}

func TestSafetyDeleteVolumesSparesTheImageOfATransientDisk(t *testing.T) {
	s := shared(t)
	golden := s.pool().started().put("golden")
	g := s.guest().defined(disk(golden, "vda", "<transient/>"))
	planted := s.wholeFile(golden)
	planted.Intact(t, harness.Converges(t, g.want(args{"command": "undefine", "flags": "delete_volumes"}), g.state))
}

func TestSafetyAMarkerCountsAsItIsOnTheDisk(t *testing.T) {
	s := shared(t)
	p := s.pool().started()
	marker := p.put("disk" + storage.MarkerSuffix)
	g := s.guest().defined(disk(p.put("disk"), "vda", ""))
	start := g.want(args{"state": "running"})
	g.Virsh(t, "pool-destroy", p.name)
	harness.Blocked(t, start, g.state, "is unfinished")
	g.Virsh(t, "pool-start", p.name)
	require.NoError(t, os.Remove(marker))
	harness.Converges(t, start, g.state)
}
