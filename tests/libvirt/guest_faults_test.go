package libvirt_test

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/brisk-virt/brisk.virt/pkg/libvirt/xmldef"
	"github.com/brisk-virt/brisk.virt/tests/faults"
	"github.com/brisk-virt/brisk.virt/tests/harness"
)

func guestScenarios(add, addAlone addScenario) {
	add(faults.Scenario{Module: "virt", Name: "define and start", Race: true}, func(s site) faults.Case {
		g := s.guest()
		return faults.Case{Task: g.want(args{"state": "running", "xml": g.xml("")}), State: g.anonymousState, Idle: g.awaitIdle}
	})
	addAlone(faults.Scenario{Module: "virt", Name: "undefine with volumes"}, func(s site) faults.Case {
		p := s.pool().started()
		g := s.guest().defined(disk(p.put("own"), "vda", "") + disk(p.put("kept"), "vdb", "<readonly/>"))
		return faults.Case{
			Task:  g.want(args{"command": "undefine", "flags": "delete_volumes"}),
			State: func() any { return []any{g.power(), p.files()} },
		}
	})
}

func (g guest) anonymousState() any {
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
	g := shared(t).guest()
	faults.History{
		Share: 3, State: g.state,
		Next: func(random *rand.Rand) (harness.Task, func()) {
			if random.IntN(6) == 0 {
				g.try("destroy " + g.name)
				return g.want(args{"command": "undefine"}), func() { assert.Empty(t, g.state()) }
			}
			memory, nics, sound := faults.Pick(random, 16, 24), random.IntN(3), random.IntN(2)
			devices := strings.Repeat("<interface type='user'><model type='virtio'/><rom enabled='no'/></interface>", nics) +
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
			g.try(faults.Pick(random, "suspend ", "destroy ", "autostart ", "setmaxmem --config --size 20M ", "attach-interface --config --type bridge --source none --domain ") + g.name)
		},
	}.Play(t)
}
