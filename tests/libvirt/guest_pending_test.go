package libvirt_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/brisk-virt/brisk.virt/tests/harness"
	"github.com/brisk-virt/brisk.virt/tests/lab"
)

func (g guest) needsRestart(xml string, wanted bool) {
	g.t.Helper()
	task := g.want(args{"command": "define", "xml": xml})
	assert.Equal(g.t, wanted, task.InCheckMode().OK(g.t)["restart_required"], "predicted")
	for range 2 {
		result := task.OK(g.t)
		require.Equal(g.t, wanted, result["restart_required"], result.Warnings())
	}
}

func (g guest) startedAnew() {
	g.try("destroy " + g.name)
	g.Virsh(g.t, "start", "--paused", g.name)
}

func TestRestartRequiredFollowsEachEditAndItsReversal(t *testing.T) {
	t.Parallel()
	const efi = "<features><acpi/></features><os firmware='efi'>"
	for name, edit := range map[string]struct{ at, from, to string }{
		"balloon":    {"<os>", "<os>", "<currentMemory unit='MiB'>8</currentMemory><os>"},
		"host model": {"<os>", "<cpu><model>qemu64</model></cpu><os>", "<cpu mode='host-model'/><os>"},
		"feature":    {"<os>", "<cpu mode='host-model'><feature policy='disable' name='aes'/></cpu><os>", "<cpu mode='host-model'/><os>"},
		"firmware":   {"<os>", "<features><acpi/></features><os>", efi},
		"medium":     {"<!--source-->", "<source file='IMAGE'/>", ""},
		"detail":     {"<!--detail-->", "<serial>one</serial>", ""},
	} {
		t.Run(name, func(t *testing.T) {
			if name != "balloon" {
				lab.Slow(t)
			}
			s := shared(t)
			g, image := s.guest(), s.pool().started().put("a")
			t.Cleanup(func() { g.try("destroy "+g.name, "undefine --nvram "+g.name) })
			whole := g.xml(`<disk type='file' device='cdrom'><!--source--><target dev='hda'/><!--detail--></disk>
				<channel type='unix'><source mode='bind'/><target type='virtio' name='org.qemu.guest_agent.0'/></channel>`)
			with := func(part string) string {
				return strings.Replace(whole, edit.at, strings.ReplaceAll(part, "IMAGE", image), 1)
			}
			g.needsRestart(with(edit.from), false)
			for _, turn := range [][2]string{{edit.from, edit.to}, {edit.to, edit.from}} {
				g.startedAnew()
				assert.Equal(t, false, harness.Unchanged(t, g.want(args{"command": "define", "xml": with(turn[0])}), g.state)["restart_required"])
				g.needsRestart(with(turn[1]), true)
				g.needsRestart(with(turn[0]), false)
				g.needsRestart(with(turn[1]), true)
			}
		})
	}
}

func TestRestartRequiredSeesWhatVirshDoes(t *testing.T) {
	s := shared(t)
	image := s.pool().started().put("a")
	g := s.guest().defined(`<graphics type='vnc' passwd='hunter2'/><disk type='file' device='cdrom'><source file='` + image + `'/><target dev='hda'/></disk>`)
	g.startedAnew()
	empty := g.xml(`<graphics type='vnc'/><disk type='file' device='cdrom'><target dev='hda'/></disk>`)
	g.needsRestart(empty, true)
	assert.NotContains(t, g.Virsh(t, "dumpxml", g.name), "hunter2")
	g.Virsh(t, "change-media", g.name, "hda", "--eject", "--live", "--force")
	g.needsRestart(empty, false)

	g.VirshXML(t, "define", strings.Replace(g.stored(), "<cpu mode='custom' match='exact' check='none'>", "<cpu mode='host-model'>", 1))
	g.needsRestart(g.stored(), true)
}

func TestARewrittenSeedNeedsARestart(t *testing.T) {
	s := shared(t)
	p := s.pool().started()
	seed := func(host string) {
		p.present("seed.iso", args{"cloudinit_config": args{"METADATA": args{"local-hostname": host}}}).OK(t)
	}
	seed("one")
	devices := `<disk type='file' device='cdrom'><source file='` + p.path("seed.iso") + `'/><target dev='hda'/></disk>`
	g := s.guest().defined(devices)
	g.startedAnew()
	seed("one")
	g.needsRestart(g.xml(devices), false)
	seed("two")
	g.needsRestart(g.xml(devices), true)
	g.startedAnew()
	g.needsRestart(g.xml(devices), false)
}
