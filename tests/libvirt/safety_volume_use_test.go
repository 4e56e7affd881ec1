package libvirt_test

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/brisk-virt/brisk.virt/tests/harness"
	"github.com/brisk-virt/brisk.virt/tests/lab"
)

func volumeDisk(p pool, name, target string) string {
	return fmt.Sprintf("<disk type='volume'><source pool='%s' volume='%s'/><target dev='%s'/></disk>", p.name, name, target)
}

func TestSafetyABaseIsKeptWhereverItsOverlaysLie(t *testing.T) {
	nearAndFar(t, func(t *testing.T, p pool) {
		base, outside := p.guestImage("base.qcow2"), lab.SharedDir(t, "outside")
		p.Virsh(t, "pool-refresh", p.name)
		unlisted, stopped := p.layer(p.path("kid.qcow2"), "base.qcow2"), p.pool().started()
		stopped.layer(stopped.path("spare.qcow2"), base)
		inStopped := p.guest().defined(disk(stopped.layer(stopped.path("top.qcow2"), base), "vda", ""))
		p.Virsh(t, "pool-destroy", stopped.name)

		relative, err := filepath.Rel(outside, base)
		require.NoError(t, err)
		middle := p.layer(filepath.Join(outside, "middle.qcow2"), relative)
		inNoPool := p.guest().defined(disk(p.layer(p.dir+".qcow2", middle), "vda", ""))
		users := []string{`volume "kid.qcow2"`, `volume "spare.qcow2"`, inStopped.name, inNoPool.name}
		for name, spelling := range map[string]string{
			"nested": `json:{"driver":"qcow2","file":{"driver":"file","filename":"%s"}}`, "dotted": `json:{"file.filename":"%s"}`, "prefixed": "file:%s",
		} {
			run(t, "qemu-img", "create", "-q", "-f", "qcow2", "-b", fmt.Sprintf(spelling, middle), "-F", "qcow2", p.path(name))
			users = append(users, fmt.Sprintf("volume %q", name))
		}
		both := func() any { return []any{p.state(), stopped.state()} }
		harness.Blocked(t, p.absent("base.qcow2"), both, users...)
		harness.Refuses(t, p.volume("base.qcow2", args{"command": "wipe"}), both, users...)
		harness.Refuses(t, p.present("base.qcow2", args{"capacity": "2M"}), both, users...)

		planted, guests := p.wholeFile(unlisted).With(p.wholeFile(middle)), inStopped.state()
		assert.Contains(t, harness.Predicts(t, p.absent("base.qcow2").With(args{"force": true}), both).Warnings(), inNoPool.name)
		assert.NoFileExists(t, base)
		planted.Intact(t)
		assert.Equal(t, guests, inStopped.state())
	})
}

func TestSafetyEveryUseOfAVolumeCounts(t *testing.T) {
	nearAndFar(t, func(t *testing.T, p pool) {
		path, links := p.put("disk"), lab.SharedDir(t, "links")
		require.NoError(t, os.Symlink(path, links+"/soft"))
		require.NoError(t, os.Link(path, links+"/hard"))
		require.NoError(t, os.Symlink(p.dir, links+"/folder"))
		var users []string
		for _, device := range []string{
			disk(path, "vda", ""), volumeDisk(p, "disk", "vda"), disk(p.dir+"//./disk", "vda", ""),
			disk(links+"/soft", "vda", ""), disk(links+"/hard", "vda", ""), disk(links+"/folder/disk", "vda", ""),
			"<disk type='file' device='cdrom'><source file='" + path + "'/><target dev='hdc'/></disk>",
			// The guest is never started, so nothing connects to the server.
			"<disk type='network'><source protocol='nfs' name='" + path + "'><host name='nas.invalid'/></source><target dev='vda'/></disk>",
			"<filesystem><source dir='" + p.dir + "'/><target dir='share'/></filesystem>",
		} {
			users = append(users, p.guest().defined(device).name)
		}
		kernel := p.guest()
		p.VirshXML(t, "define", strings.Replace(kernel.xml(""), "</os>", "<kernel>"+path+"</kernel></os>", 1))
		run(t, "qemu-img", "create", "-q", "-f", "qcow2", "-o", "data_file="+p.path("data"), p.path("head.qcow2"), "1M")

		harness.Blocked(t, p.absent("disk"), p.content, append(users, kernel.name, "force: true")...)
		harness.Refuses(t, p.volume("disk", args{"command": "wipe"}), p.content, users...)
		harness.Refuses(t, p.absent("data"), p.content, `volume "head.qcow2"`)
	})
}

func TestSafetyAUseThatNoStoredDefinitionShowsCounts(t *testing.T) {
	p := shared(t).pool().started()
	g := p.guest().defined(disk(p.put("disk"), "vda", "")).started()
	p.Virsh(t, "detach-disk", g.name, "vda", "--config")
	harness.Blocked(t, p.absent("disk"), p.content, g.name)
	p.Virsh(t, "managedsave", g.name)
	harness.Refuses(t, p.absent("disk"), p.content, g.name)

	snapshotted := p.guest().defined(disk(p.guestImage("old.qcow2"), "vda", ""))
	p.Virsh(t, fmt.Sprintf("snapshot-create-as %[1]s before; detach-disk %[1]s vda --config", snapshotted.name))
	harness.Refuses(t, p.absent("old.qcow2"), p.content, `snapshot "before" of guest "`+snapshotted.name)
	assert.EqualValues(t, 1, p.absent("old.qcow2").With(args{"force": true}).OK(t).At("diff", "before", "snapshots"))
}

func TestSafetyForceLeavesARunningGuestAlone(t *testing.T) {
	p := shared(t).pool().started()
	g := p.guest().defined(disk(p.put("disk"), "vda", "") + disk(p.put("other"), "vdb", "")).started()
	before := g.state()
	assert.Contains(t, harness.Converges(t, p.absent("disk").With(args{"force": true}), p.content).Warnings(), g.name)
	assert.Equal(t, before, g.state())
	assert.FileExists(t, p.path("other"))
}

func TestSafetyWipingSparesTheOtherNamesOfAFile(t *testing.T) {
	nearAndFar(t, func(t *testing.T, p pool) {
		planted := p.wholeFile(p.put("disk"))
		require.NoError(t, os.Link(p.path("disk"), p.path("hard")))
		require.NoError(t, os.Symlink("disk", p.path("soft")))
		for _, link := range []string{"hard", "soft"} {
			harness.Refuses(t, p.absent(link).With(args{"wipe": true}), p.content, `volume "disk"`)
			assert.True(t, p.absent(link).OK(t).Changed())
		}
		planted.Intact(t)
	})
}

func TestSafetyAChainThatCannotBeReadIsNamedInThePlan(t *testing.T) {
	t.Parallel()
	p := private(t).pool().started()
	p.put("disk")
	p.guest().defined(disk("/nonexistent/unmounted.qcow2", "vda", "") +
		"<disk type='network'><driver type='qcow2'/><source protocol='nbd' name='far'><host name='nas.invalid'/></source><target dev='vdb'/></disk>")
	blind := p.absent("disk").With(args{"uri": strings.Replace(p.URI(), "qemu", "storage", 1)})
	harness.Blocked(t, blind, p.content, "shows no guests")
	for _, task := range []harness.Task{p.absent("disk").InCheckMode(), p.absent("disk")} {
		assert.Regexp(t, `cannot be read.*/nonexistent/unmounted.qcow2.*nbd:far \(it is on another server\)`, task.OK(t).Warnings())
	}
}

func TestSafetyADiskThatIsBeingWrittenIsNoSource(t *testing.T) {
	nearAndFar(t, func(t *testing.T, p pool) {
		require.NoError(t, os.Symlink(p.dir, p.dir+"-link"))
		p.put("linked")
		own := p.overlay("own.qcow2", p.put("base"))
		g := p.guest().defined(disk(own, "vda", "") + disk(p.dir+"-link/linked", "vdb", "")).started()
		harness.Blocked(t, p.present("new", args{"clone_source": "own.qcow2"}), p.content, g.name, "force: true")
		harness.Refuses(t, p.present("new", args{"backing_volume": "own.qcow2"}), p.content, g.name)
		harness.Refuses(t, p.present("new", args{"format": "qcow2", "xml": "<volume><backingStore><path>" + own + "</path></backingStore></volume>"}), p.content, g.name)
		harness.Refuses(t, p.present("new", args{"clone_source": "linked"}), p.content, g.name)

		assert.Empty(t, p.present("sibling", args{"backing_volume": "base"}).OK(t).Warnings(), "the guest only reads its base")
		forced := p.present("forced", args{"backing_volume": "linked"})
		assert.Contains(t, forced.With(args{"force": true}).OK(t).Warnings(), g.name)
		assert.False(t, forced.OK(t).Changed())

		p.Virsh(t, "destroy", g.name)
		assert.Empty(t, p.present("new", args{"clone_source": "own.qcow2"}).OK(t).Warnings())
	})
}

// A module on another host recognises a link by its file's times, and these keep changing while a guest writes.
func TestSafetyABusyDiskIsKeptUnderAnotherName(t *testing.T) {
	nearAndFar(t, func(t *testing.T, p pool) {
		require.NoError(t, os.Symlink(p.dir, p.dir+"-link"))
		file, err := os.OpenFile(p.put("disk"), os.O_WRONLY, 0)
		require.NoError(t, err)
		g := p.guest().defined(disk(p.dir+"-link/disk", "vda", "")).started()
		done := make(chan struct{})
		go func() {
			defer close(done)
			for ; ; time.Sleep(time.Millisecond) {
				if _, err := file.WriteAt([]byte("disk"), 0); err != nil {
					return
				}
			}
		}()
		defer func() {
			_ = file.Close()
			<-done
		}()
		for _, task := range []harness.Task{p.absent("disk"), p.present("copy", args{"clone_source": "disk"}), p.deletion()} {
			harness.Refuses(t, task, p.content, g.name)
		}
		p.put("idle")
		assert.True(t, p.absent("idle").OK(t).Changed(), "a volume of the same size is not taken for it")
	})
}

func TestSafetyAnOrdinaryGuestComesAndGoesWithoutForce(t *testing.T) {
	nearAndFar(t, func(t *testing.T, p pool) {
		p.want(args{"state": "deleted"}).Start(t).Result(t)
		cloud, g := p.dir+".img", p.guest()
		run(t, "qemu-img", "convert", "-c", "-O", "qcow2", write(t, p.dir+".raw", bytes.Repeat(noise(512), 4096)), cloud)
		play := func(tasks ...harness.Task) {
			for _, task := range tasks {
				assert.True(t, task.InCheckMode().OK(t).Changed(), task.Args)
			}
			for _, task := range tasks {
				result := task.OK(t)
				assert.True(t, result.Changed() && result.Warnings() == "", result)
			}
			for _, task := range tasks {
				assert.False(t, task.Start(t).Result(t).Changed(), task.Args)
			}
		}
		play(p.want(args{"state": "active", "xml": dirPool(p.dir)}), p.present("base.qcow2", args{"upload": cloud}),
			p.present("web.qcow2", args{"backing_volume": "base.qcow2", "capacity": "1G"}), p.seedTask("#cloud-config\n"),
			g.want(args{"state": "running", "xml": g.xml(disk(p.path("web.qcow2"), "vda", "") + disk(p.path("seed"), "vdb", "<readonly/>"))}).With(p.via))
		play(g.want(args{"state": "destroyed"}).With(p.via), g.want(args{"command": "undefine"}).With(p.via),
			p.absent("web.qcow2"), p.absent("base.qcow2"), p.want(args{"state": "deleted"}))
		assert.NoDirExists(t, p.dir)
	})
}
