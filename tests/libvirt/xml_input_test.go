package libvirt_test

import (
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/brisk-virt/brisk.virt/tests/harness"
	"github.com/brisk-virt/brisk.virt/tests/lab"
)

func (g guest) define(xml string) harness.Task {
	return g.task("virt", args{"command": "define", "xml": xml})
}

func TestSpacesAroundAGuestsValues(t *testing.T) {
	g := shared(t).guest()
	const layout = "<domain type='qemu'><name>NAME_</name><title>~a b~</title><memory unit='M'>~16~</memory><os><type>~hvm~</type>" +
		"<kernel>~/etc/hostname~</kernel><cmdline> quiet </cmdline></os></domain>"
	clean := strings.NewReplacer("NAME", g.name, "_", "", "~", "").Replace(layout)
	harness.Converges(t, g.define(strings.NewReplacer("NAME", g.name, "_", " ", "~", "\n  ").Replace(layout)), g.state)
	harness.Unchanged(t, g.define(clean), g.state)
	assert.Contains(t, g.stored(), "<cmdline> quiet </cmdline>")

	g.VirshXML(t, "define", strings.Replace(g.stored(), "/etc/hostname", "\n  /etc/hostname\n", 1))
	assert.Contains(t, harness.Unchanged(t, g.define(g.stored()), g.state).Warnings(), "<os/kernel> has spaces")
	harness.Converges(t, g.define(clean), g.state)
	assert.Contains(t, g.stored(), "<kernel>/etc/hostname</kernel>")
}

func TestAGuestWithASpaceInItsNameIsNotItsNamesake(t *testing.T) {
	g := shared(t).guest().defined("")
	other := guest{g.site, g.name + " "}.defined("")
	both := func() any { return []any{g.state(), other.state()} }
	dump := g.try("dumpxml '" + other.name + "'")
	harness.Unchanged(t, g.define(dump), both)
	harness.Unchanged(t, g.define(dump).With(args{"name": other.name}), both)

	remove := g.task("virt", args{"state": "absent", "xml": other.xml("")})
	harness.Refuses(t, remove.With(args{"name": g.name}), both, "unclear which")
	remove.OK(t)
	assert.Empty(t, other.state())
	harness.Refuses(t, remove, both, "unclear which")
	assert.NotEmpty(t, g.state())
}

func TestSpacesAroundAPoolsValues(t *testing.T) {
	p := shared(t).pool()
	active := func(dir string) harness.Task { return p.want(args{"state": "active", "xml": dirPool(dir)}) }
	harness.Converges(t, active(" "+p.dir+" "), p.state)
	assert.DirExists(t, p.dir)
	harness.Unchanged(t, active(p.dir), p.state)
	p.want(args{"state": "deleted"}).OK(t)

	padded := p.dir + " "
	p.Virsh(t, "pool-define-as "+p.name+" dir --target '"+padded+"'; pool-start --build "+p.name)
	p.present("disk", args{"capacity": "1M"}).OK(t)
	harness.Unchanged(t, p.want(args{"state": "active", "xml": p.try("pool-dumpxml " + p.name)}), p.state)
	assert.Contains(t, harness.Unchanged(t, active(p.dir), p.state).Warnings(), "with the spaces")
	p.absent("disk").OK(t)
	harness.Converges(t, active(p.dir), p.state)
	assert.NotContains(t, p.definition(), padded)

	p.Virsh(t, "pool-destroy "+p.name+"; pool-undefine "+p.name+"; pool-define-as "+p.name+" dir --target '"+padded+"'")
	p.want(args{"state": "deleted", "xml": dirPool(padded)}).OK(t)
	assert.NoDirExists(t, padded)
	assert.DirExists(t, p.dir)
}

func TestSpacesAroundAVolumesValues(t *testing.T) {
	p := shared(t).pool().started()
	task := func(state, xml string) harness.Task {
		return p.task("virt_volume", args{"pool": p.name, "state": state, "xml": xml})
	}
	const xml = "<volume><name>disk </name><capacity unit='M'> 1 </capacity><target><permissions><mode>\n0640\n</mode></permissions></target></volume>"
	harness.Converges(t, task("present", xml), p.content)
	info, err := os.Stat(p.path("disk"))
	require.NoError(t, err)
	assert.Equal(t, os.FileMode(0o640), info.Mode().Perm())

	p.put("disk ")
	dump := p.try("vol-dumpxml --pool " + p.name + " 'disk '")
	assert.Empty(t, ownWarnings(harness.Unchanged(t, task("present", dump), p.content)))
	task("absent", dump).OK(t)
	assert.NoFileExists(t, p.path("disk "))
	harness.Refuses(t, task("absent", xml), p.content, "unclear which")
}

func TestTyposInAVolumesXMLAreNamed(t *testing.T) {
	p := shared(t).pool().started()
	volume := func(inside string) harness.Task {
		return p.present("disk", args{"xml": "<volume><capacity unit='M'>1</capacity>" + inside + "</volume>"})
	}
	for inside, part := range map[string]string{
		"<format type='qcow2'/>": "<format>", "<target><fromat type='qcow2'/></target>": "<target/fromat>",
		"<target><permission><mode>0644</mode></permission></target>": "<target/permission>",
		"<target><format>qcow2</format></target>":                     "the text of <target/format>",
	} {
		assert.Contains(t, volume(inside).InCheckMode().OK(t).Warnings(), "libvirt ignores "+part)
	}
	p.present("base", args{"capacity": "1M", "format": "qcow2"}).OK(t)
	p.present("disk", args{"backing_volume": "base"}).OK(t)
	assert.Empty(t, ownWarnings(p.present("disk", args{"xml": p.try("vol-dumpxml disk --pool " + p.name)}).OK(t)))
}

func TestSlipsInAGuestsXMLAreRefused(t *testing.T) {
	g := shared(t).guest()
	with := func(old, slip string) string { return strings.Replace(g.xml(""), old, slip, 1) }
	bare, lost := with("<memory unit='MiB'>16", "<memory>2048"), with("<os>", "<description>Caf\ufffd</description><os>")
	for xml, cause := range map[string]string{bare: "without a unit means KiB", lost: "save it as UTF-8"} {
		harness.Refuses(t, g.define(xml), g.state, g.name, cause)
		g.VirshXML(t, "define", xml)
		harness.Unchanged(t, g.define(xml), g.state)
		g.Virsh(t, "undefine", g.name)
	}
	harness.Refuses(t, g.want(args{"state": "present", "xml": g.xml("\n# <sound model='ich9'/>\n")}), g.state, g.name, "<!--")

	// XML with stray text still tells that another guest is meant.
	g.defined("")
	harness.Refuses(t, g.want(args{"state": "absent", "xml": lab.IdleGuestXML("other", "# <sound/>")}), g.state, "other")
}
