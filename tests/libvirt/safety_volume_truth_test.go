package libvirt_test

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/brisk-virt/brisk.virt/tests/faults"
	"github.com/brisk-virt/brisk.virt/tests/harness"
)

func (p pool) absent(name string) harness.Task { return p.volume(name, args{"state": "absent"}) }

// killOnce kills a task at its first call after a condition has come true.
func (s site) killOnce(task harness.Task, holds func() bool) {
	proxy := faults.NewProxy(s.t, faults.Libvirt(s.Libvirtd), func(int) faults.Fault {
		if holds() {
			return faults.Stall
		}
		return faults.Pass
	})
	defer proxy.Close()
	process := proxy.Route(task).Start(s.t)
	select {
	case <-proxy.Struck:
		process.Kill()
	case <-process.Done:
		s.t.Fatalf("the task ended first: %s", process.Result(s.t))
	}
}

func TestSafetyADiskThatOutgrewLibvirtsMemoryIsNotCut(t *testing.T) {
	nearAndFar(t, func(t *testing.T, p pool) {
		replace := func(name string) string {
			p.present(name, args{"capacity": "1M", "format": "raw"}).OK(t)
			run(t, "qemu-img", "create", "-q", "-f", "qcow2", p.path(name), "10M")
			return p.path(name)
		}
		path := replace("a.img")
		planted := p.writeAsGuest(path)
		g := p.guest().defined(strings.Replace(disk(path, "vda", ""), "'raw'", "'qcow2'", 1)).started()
		size := func() any { return strings.Fields(g.Virsh(t, "domblkinfo", g.name, "vda"))[1] }
		assert.False(t, harness.Predicts(t, p.present("a.img", args{"capacity": "5M"}), size).Changed())
		assert.Equal(t, fmt.Sprint(10*mib), size())
		harness.Predicts(t, p.present("a.img", args{"capacity": "11M"}), size)
		assert.Equal(t, fmt.Sprint(11*mib), size())
		planted.Intact(t)

		planted = p.writeAsGuest(replace("idle.img"))
		harness.Predicts(t, p.present("idle.img", args{"capacity": "12M"}), p.content)
		assert.Equal(t, image{Format: "qcow2", Size: 12 * mib}, imageAt(t, p.path("idle.img")))
		planted.Intact(t)
	})
}

func TestSafetyAHeaderThatAGuestWroteToItsRawDiskIsOnlyData(t *testing.T) {
	p := shared(t).pool().started()
	path := p.layer(p.path("raw"), p.put("base"))
	require.NoError(t, os.Truncate(path, 8*mib))
	g := p.guest().defined(disk(path, "vda", ""))

	assert.False(t, harness.Predicts(t, p.present("raw", args{"capacity": "4M"}), p.content).Changed())
	harness.Blocked(t, p.present("raw", args{"capacity": "16M"}), p.content, "declared raw")
	harness.Refuses(t, p.present("copy", args{"clone_source": "raw"}), p.content, "raw disk")
	assert.True(t, p.absent("base").OK(t).Changed())

	before := read(t, path)
	g.started()
	p.present("raw", args{"capacity": "16M"}).OK(t)
	assert.True(t, bytes.Equal(append(before, make([]byte, 8*mib)...), read(t, path)), "it has only gained zeros")
}

func TestSafetyFilesThatLibvirtHasNotListedAreVolumes(t *testing.T) {
	nearAndFar(t, func(t *testing.T, p pool) {
		planted := p.wholeFile(p.put("bystander"))
		p.copyIn("deleted")
		assert.True(t, harness.Predicts(t, p.absent("deleted"), p.content).Changed())
		assert.NoFileExists(t, p.path("deleted"))

		// libvirt wipes as much as it believes the volume to hold.
		write(t, p.put("grown"), noise(mib))
		// From afar, two files of one size that were written in the same clock tick look like hard links.
		for _, path := range []string{p.path("grown"), write(t, p.path("new"), noise(2*mib))} {
			harness.Predicts(t, p.volume(filepath.Base(path), args{"command": "wipe"}), p.content)
			assert.Zero(t, len(bytes.Trim(read(t, path), "\x00")), path)
		}

		require.NoError(t, os.Remove(p.put("gone")))
		source := p.copyIn("source")
		harness.Predicts(t, p.present("gone", args{"clone_source": "source"}), p.content)
		assert.Equal(t, read(t, source), read(t, p.path("gone")))
		planted.Intact(t)
	})
}

func TestSafetyAnOverlayGetsTheFormatThatItsBaseHasNow(t *testing.T) {
	p := shared(t).pool().started()
	p.put("base")
	planted := p.writeAsGuest(p.guestImage("base"))[p.path("base")]
	harness.Predicts(t, p.present("kid.qcow2", args{"backing_volume": "base"}), p.content)
	assert.Equal(t, planted.Bytes, p.readAsGuest(p.path("kid.qcow2"), len(planted.Bytes)))
}

func TestSafetyNoTaskStopsAPoolThatLibvirtCannotReadAgain(t *testing.T) {
	t.Parallel()
	p := private(t).pool().started()
	p.put("disk")
	// For a link that leads through a file, libvirt gives up on the whole folder.
	require.NoError(t, os.Symlink(p.copyIn("unlisted")+"/below", p.path("bad")))
	const cause = "cannot read"
	harness.Blocked(t, p.absent("unlisted"), p.state, cause)
	harness.Blocked(t, p.present("disk", args{"capacity": "1M"}), p.state, cause)
	harness.Blocked(t, p.want(args{"state": "deleted"}), p.state, cause)
	harness.Refuses(t, p.want(args{"command": "refresh"}), p.state, cause)
	assert.Contains(t, harness.Predicts(t, p.absent("disk"), p.state).Warnings(), "backing chains cannot be read")
	assert.Equal(t, p.name, strings.TrimSpace(p.Virsh(t, "pool-list", "--name")))

	p.try("pool-refresh " + p.name)
	assert.Empty(t, strings.TrimSpace(p.Virsh(t, "pool-list", "--name")), "a plain refresh would have stopped it")
}

func TestSafetyTheProbeOfAKilledTaskIsHiddenAndSweptUp(t *testing.T) {
	t.Parallel()
	p := private(t).pool().started()
	p.put("disk")
	probing := func() bool { return strings.Contains(p.try("pool-list --name"), "brisk-probe-") }
	task := p.absent("disk")
	p.killOnce(task, probing)
	require.True(t, probing())
	assert.Equal(t, []string{p.name}, p.task("virt_pool", args{"command": "list_pools"}).OK(t).Strings("list_pools"))
	task.OK(t)
	assert.False(t, probing())
}

func TestSafetyOnlyATaskThatBringsTheContentDiscardsAMarkedVolume(t *testing.T) {
	p := shared(t).pool().started()
	file := write(t, p.dir+".img", noise(mib))
	upload := p.present("disk", args{"upload": file})
	p.killOnce(upload, func() bool { return p.files()["disk"] != "" })
	require.FileExists(t, p.path("disk"+marker))
	require.NoError(t, os.Remove(p.path("disk")))
	planted := p.wholeFile(write(t, p.path("disk"), noise(mib)))
	p.put("base")

	for _, options := range []args{{"capacity": "20M"}, {"capacity": "20M", "force": true}, {"backing_volume": "base"}, {"cloudinit_config": args{"USERDATA": "x"}}} {
		harness.Blocked(t, p.present("disk", options), p.content, "cannot make its content again", "disk"+marker)
	}
	harness.Refuses(t, p.present("disk", args{"upload": file + "-none"}), p.content, "does not exist")
	harness.Refuses(t, p.present("disk", args{"clone_source": "none"}), p.content, "does not exist")
	harness.Refuses(t, p.present("disk", args{"upload": p.path("disk")}), p.content, "unfinished")

	p.absent("disk" + marker).OK(t)
	harness.Unchanged(t, upload, p.content)
	planted.Intact(t)
}

func TestSafetyAFileWhoseNameIsNotUTF8HidesNoOther(t *testing.T) {
	t.Parallel()
	p := private(t).pool().started()
	p.layer(p.path("caf\xe9.qcow2"), p.put("base"))
	p.put("disk")
	assert.True(t, p.absent("disk").OK(t).Changed())
	p.absent("base").Fails(t, `in use by volume "caf`)
	p.deletion().OK(t)
	assert.NoDirExists(t, p.dir)
}

func TestSafetyTheEmptyFileOfAKilledQemuImgIsNoVolume(t *testing.T) {
	p := shared(t).pool().started()
	p.put("base")
	write(t, p.path("kid"), nil)
	assert.Contains(t, harness.Predicts(t, p.present("kid", args{"backing_volume": "base"}), p.content).Warnings(), "made again")
	assert.Equal(t, image{"qcow2", 4096, p.path("base")}, imageAt(t, p.path("kid")))
}
