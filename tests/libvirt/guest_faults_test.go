package libvirt_test

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/brisk-virt/brisk.virt/pkg/libvirt/storage"
	"github.com/brisk-virt/brisk.virt/pkg/libvirt/xmldef"
	"github.com/brisk-virt/brisk.virt/tests/faults"
	"github.com/brisk-virt/brisk.virt/tests/harness"
)

func guestScenarios(add, addAlone addScenario) {
	add(faults.Scenario{Module: "virt", Name: "define and start", Race: true, Crash: true}, func(s site) faults.Case {
		g, p := s.guest(), s.pool().started()
		path := p.guestImage("a.qcow2")
		return faults.Case{
			Task:    g.want(args{"state": "running", "xml": g.xml(disk(path, "vda", ""))}),
			State:   func() any { return strings.ReplaceAll(g.anonymousState(), p.dir, "") },
			Idle:    g.awaitIdle,
			Planted: p.writeAsGuest(path),
			Meddlings: []faults.Meddling{
				{Name: "defined and snapshotted", Do: func() faults.Planted {
					g.defined(disk(path, "vda", "")).snapshot("s1")
					return g.plantInDisk()
				}},
				{Name: "its volume is marked as unfinished", Refusal: "unfinished", Do: func() faults.Planted {
					p.put("a.qcow2" + storage.MarkerSuffix)
					return nil
				}},
			},
		}
	})
	addAlone(faults.Scenario{Module: "virt", Name: "undefine with volumes", Crash: true}, func(s site) faults.Case {
		p := s.pool().started()
		own, kept := p.put("own"), p.put("kept")
		g := s.guest().defined(disk(own, "vda", "") + disk(kept, "vdb", "<readonly/>"))
		return faults.Case{
			Task:    g.want(args{"command": "undefine", "flags": "delete_volumes"}),
			State:   func() any { return []any{g.power(), p.files()} },
			Planted: p.wholeFile(kept),
			Meddlings: []faults.Meddling{
				{Name: "an overlay is made on its disk", Do: func() faults.Planted {
					run(s.t, "qemu-img", "create", "-q", "-f", "qcow2", "-b", own, "-F", "raw", p.path("kid.qcow2"))
					return p.wholeFile(own)
				}},
				{Name: "it is started", Refusal: "it is running", Do: func() faults.Planted {
					g.started()
					return p.wholeFile(own)
				}},
			},
		}
	})
}

func (g guest) anonymousState() string {
	return uuid.ReplaceAllString(strings.ReplaceAll(g.try("domstate "+g.name, "dumpxml --inactive "+g.name), g.name, ""), "")
}

func (g guest) awaitIdle() {
	require.Eventually(g.t, func() bool { return !strings.Contains(g.try("domstate --reason "+g.name), "starting up") }, 5*time.Minute, time.Millisecond)
}

func TestGuestKeepsAwkwardText(t *testing.T) {
	g := shared(t).guest()
	definition, err := xmldef.Parse(g.xml(""), "domain")
	require.NoError(t, err)
	xmldef.Ensure(definition, "description").SetText(faults.AwkwardText)
	saved := "\ufeff<?xml version='1.0' encoding='UTF-8'?>\r\n<!-- mine -->\r\n" + strings.ReplaceAll(xmldef.Format(definition), "\n", "\r\n")
	harness.Converges(t, g.want(args{"command": "define", "xml": saved}), g.state)
	assert.Equal(t, faults.AwkwardText, strings.TrimSpace(g.Virsh(t, "desc", g.name)))
}

func TestRandomHistoryOfAGuest(t *testing.T) {
	s := shared(t)
	p := s.pool().started()
	base := p.guestImage("a.qcow2")
	g := s.guest()
	// The guest must go on seeing what it wrote last, for as long as it is defined.
	inBase, inDisk, snapshots := p.writeAsGuest(base), faults.Planted{}, 0
	faults.History{
		Share: 3, State: g.state, Planted: func() faults.Planted { return inBase.With(inDisk) },
		Next: func(random *rand.Rand) (harness.Task, func()) {
			if random.IntN(6) == 0 {
				g.try("destroy " + g.name)
				inDisk = nil
				return g.want(args{"command": "undefine"}), func() { assert.Empty(t, g.state()) }
			}
			memory, nics, sound := faults.Pick(random, 16, 24), random.IntN(3), random.IntN(2)
			devices := disk(base, "vda", "") + strings.Repeat("<interface type='user'><model type='virtio'/><rom enabled='no'/></interface>", nics) +
				strings.Repeat("<sound model='ac97'/>", sound) + faults.Pick(random, "", "<console type='pty'/>", "<video/>")
			xml := strings.NewReplacer(">16<", fmt.Sprint(">", memory, "<"), "<type ", "<type machine='"+faults.Pick(random, "pc", "q35")+"' ").Replace(g.xml(devices))
			state, autostart := faults.Pick(random, "running", "destroyed", "destroyed"), random.IntN(2) == 0
			return g.want(args{"state": state, "xml": xml, "autostart": autostart}), func() {
				stored := g.stored()
				assert.Contains(t, stored, fmt.Sprintf("<memory unit='KiB'>%d<", memory*1024))
				assert.Equal(t, []int{nics, sound}, []int{strings.Count(stored, "<interface "), strings.Count(stored, "<sound ")})
				assert.Equal(t, state == "running", g.power() == "running")
				assert.Equal(t, autostart, strings.Contains(g.try("dominfo "+g.name), "enable"))
			}
		},
		Disturb: func(random *rand.Rand) {
			if g.state() != "" && random.IntN(2) == 0 {
				g.try("destroy " + g.name)
				snapshots++
				g.snapshot(fmt.Sprint("s", snapshots), "--no-metadata")
				inDisk = g.plantInDisk()
			}
			g.try(faults.Pick(random, "suspend ", "destroy ", "autostart ", "setmaxmem --config --size 20M ", "attach-interface --config --type bridge --source none --domain ") + g.name)
		},
	}.Play(t)
}
