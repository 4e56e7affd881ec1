package libvirt_test

import (
	"bytes"
	"crypto/rand"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/brisk-virt/brisk.virt/tests/harness"
)

const (
	mib    = 1 << 20
	marker = ".brisk-unfinished"
)

func noise(size int) []byte {
	data := make([]byte, size)
	_, _ = rand.Read(data)
	return data
}

func TestVolumeIsCreatedGrownAndDeleted(t *testing.T) {
	p := shared(t).pool().started()
	xml := func(capacity string) harness.Task {
		return p.task("virt_volume", args{"pool": p.name, "state": "present",
			"xml": "<volume><name>a b.qcow2</name><capacity " + capacity + "</capacity><target><format type='qcow2'/></target></volume>"})
	}
	path := p.path("a b.qcow2")
	assert.Equal(t, path, harness.Converges(t, xml("unit='M'>2"), p.content).At("create", "path"))
	assert.Equal(t, image{Format: "qcow2", Size: 2 * mib}, imageAt(t, path))
	assert.Equal(t, 7, p.calls(xml("unit='KiB'>2048")))

	assert.Equal(t, []string{"grow"}, harness.Converges(t, xml("unit='MB'>5"), p.content).Actions())
	assert.InDelta(t, 5_000_000, imageAt(t, path).Size, 1024)
	assert.Contains(t, harness.Unchanged(t, xml("unit='M'>1"), p.content).Warnings(), "never shrunk")
	assert.Contains(t, harness.Unchanged(t, p.present("a b.qcow2", args{"format": "raw"}), p.content).Warnings(), "never converted")

	assert.Equal(t, "Deleted a b.qcow2", harness.Converges(t, p.volume("a b.qcow2", args{"state": "absent"}), p.content)["delete"])
	assert.Empty(t, p.files())
}

func TestSourcesCountAtCreationOnly(t *testing.T) {
	p := shared(t).pool().started()
	data := noise(mib + 512)
	raw := write(t, filepath.Join(t.TempDir(), "disk.raw"), data)
	run(t, "qemu-img", "convert", "-O", "qcow2", raw, raw+".qcow2")

	tasks := map[string]harness.Task{}
	for _, c := range []struct {
		name    string
		options args
		want    image
	}{
		{"raw", args{"upload": raw}, image{"raw", len(data), ""}},
		{"raw-grown", args{"upload": raw, "capacity": "2M"}, image{"raw", 2 * mib, ""}},
		{"base", args{"upload": raw + ".qcow2", "capacity": "3M", "format": "qcow2"}, image{"qcow2", 3 * mib, ""}},
		{"copy", args{"clone_source": "base", "capacity": "4M"}, image{"qcow2", 4 * mib, ""}},
		{"converted", args{"clone_source": "raw", "xml": "<volume><target><format type='qcow2'/></target></volume>"}, image{"qcow2", len(data), ""}},
		{"overlay", args{"backing_volume": "base", "capacity": "1M"}, image{"qcow2", 3 * mib, p.path("base")}},
	} {
		tasks[c.name] = p.present(c.name, c.options)
		harness.Converges(t, tasks[c.name], p.content)
		assert.Equal(t, c.want, imageAt(t, p.path(c.name)), c.name)
		run(t, "qemu-img", "compare", raw, p.path(c.name))
	}
	assert.Len(t, p.files(), len(tasks))

	require.NoError(t, os.Remove(raw))
	for _, name := range []string{"raw", "copy", "overlay"} {
		run(t, "qemu-io", "-f", imageAt(t, p.path(name)).Format, "-c", "write 0 4k", p.path(name))
		harness.Unchanged(t, tasks[name], p.content)
	}
}

func TestVolumeOfARunningGuestGrows(t *testing.T) {
	s := shared(t)
	p := s.pool().started()
	task := p.present("disk.qcow2", args{"format": "qcow2", "capacity": "1M"})
	task.OK(t)
	g := s.guest().defined(disk(p.path("disk.qcow2"), "vda", "")).started()
	size := func() any { return strings.Fields(g.Virsh(t, "domblkinfo", g.name, "vda"))[1] }
	harness.Converges(t, task.With(args{"capacity": "2M"}), size)
	assert.Equal(t, "2097152", size())
}

func TestVolumeDestroysOnlyWhatItNames(t *testing.T) {
	s := shared(t)
	p, other := s.pool().started(), s.pool().started()
	p.put("disk")
	p.put("disk2")
	other.put("disk")
	other.overlay("top.qcow2", p.put("base"))
	both := func() any { return []any{p.files(), other.files()} }
	seed := args{"cloudinit_config": args{"METADATA": args{"a": 1}}}

	harness.Blocked(t, p.volume("base", args{"state": "absent"}), both, "in use", "top.qcow2")
	harness.Refuses(t, p.volume("base", args{"command": "wipe"}), both, "top.qcow2")
	harness.Refuses(t, p.present("disk", seed), both, "not a cloud-init seed disk")
	harness.Unchanged(t, p.present("disk", args{"clone_source": "base"}), both)
	harness.Unchanged(t, p.present("disk", args{"upload": p.path("base"), "wipe": true}), both)
	harness.Unchanged(t, p.volume("dis*", args{"state": "absent"}), both)
	harness.Unchanged(t, p.volume(other.path("disk"), args{"state": "absent"}), both)
	harness.Refuses(t, p.present("../"+newName("outside"), args{"upload": p.path("base")}), both, "'/'")

	for _, options := range []args{{"upload": p.path("base")}, {"clone_source": "base"}, {"capacity": "4B"}} {
		name := newName("unlisted")
		write(t, p.path(name), []byte("copied in behind the daemon's back"))
		harness.Unchanged(t, p.present(name, options), both)
	}

	files, others := p.files(), other.files()
	harness.Converges(t, p.volume("disk", args{"state": "absent", "wipe": true}), both)
	delete(files, "disk")
	assert.Equal(t, []any{files, others}, both())
	harness.Predicts(t, p.volume("disk2", args{"command": "wipe"}), both)
	assert.Empty(t, bytes.Trim(read(t, p.path("disk2")), "\x00"))
}

func TestUnfinishedVolumeIsNotTakenForAWholeOne(t *testing.T) {
	s := shared(t)
	p := s.pool().started()
	source := p.put("source")
	p.put("half")
	p.put("half" + marker)
	task := p.present("half", args{"clone_source": "source"})
	harness.Lacks(t, p.present("next", args{"backing_volume": "half"}), p.content, "unfinished")
	harness.Lacks(t, p.present("half", nil), p.content, "cannot make its content again")

	g := s.guest().defined(disk(p.path("half"), "vda", ""))
	harness.Refuses(t, task, p.content, "did not finish", g.name)
	g.Virsh(t, "undefine", g.name)
	assert.Contains(t, harness.Converges(t, task, p.content).Warnings(), "made again")
	assert.Equal(t, read(t, source), read(t, p.path("half")))
	assert.Len(t, p.files(), 2)

	p.put("half" + marker)
	harness.Converges(t, p.volume("half", args{"state": "absent"}), p.content)
	assert.Len(t, p.files(), 1)
}

func TestUploadIntoAFullPoolFailsAndIsRedone(t *testing.T) {
	t.Parallel()
	p := private(t).pool().started()
	p.Namespace.Run(t, "mount", "-t", "tmpfs", "-o", "size=1m", "tmpfs", p.dir)
	image := write(t, filepath.Join(t.TempDir(), "image"), noise(8*mib))
	task := p.present("disk", args{"upload": image, "xml": "<volume><allocation>0</allocation></volume>"})
	assert.True(t, task.Fails(t, "No space left").Changed())
	assert.True(t, task.InCheckMode().OK(t).Changed())

	p.Namespace.Run(t, "mount", "-o", "remount,size=16m", p.dir)
	assert.Contains(t, task.OK(t).Warnings(), "made again")
	p.Namespace.Run(t, "cmp", image, p.path("disk"))
}

func TestVolumeBadInput(t *testing.T) {
	p := shared(t).pool()
	harness.Lacks(t, p.present("a", args{"capacity": "1M"}), p.content, "pool does not exist")
	assert.Contains(t, harness.Unchanged(t, p.volume("a", args{"state": "absent"}), p.content).Warnings(), "pool does not exist")
	raw := p.started().put("raw")
	harness.Lacks(t, p.present("a", args{"clone_source": "none"}), p.content, `volume "none", does not exist`)
	harness.Lacks(t, p.present("a", args{"upload": p.path("none")}), p.content, "copy it there first")
	for cause, options := range map[string]args{
		"not converted": {"upload": raw, "format": "qcow2"}, "not a regular file": {"upload": p.dir}, "from itself": {"clone_source": "a"},
		"not a size": {"xml": "<volume><capacity unit='G'>1.5</capacity></volume>"}, "line 1": {"xml": "<volume>"}, "more than 0": {"capacity": 0},
		"nonsense": {"clone_source": "raw", "format": "nonsense"},
	} {
		harness.Refuses(t, p.present("a", options), p.content, cause)
	}
	p.Virsh(t, "pool-destroy", p.name)
	harness.Lacks(t, p.volume("raw", args{"state": "absent"}), p.content, "not active")
}

func TestANewImageGrowsAfterASnapshot(t *testing.T) {
	p := shared(t).pool().started()
	p.present("a.qcow2", args{"format": "qcow2", "capacity": "1GiB"}).OK(t)
	assert.Equal(t, 1<<30, imageAt(t, p.path("a.qcow2")).Size)
	run(t, "qemu-img", "snapshot", "-c", "before", p.path("a.qcow2"))
	harness.Converges(t, p.present("a.qcow2", args{"capacity": "10 GiB"}), p.content)
	assert.Equal(t, 10<<30, imageAt(t, p.path("a.qcow2")).Size)
}
