package libvirt_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/brisk-virt/brisk.virt/tests/harness"
)

// secretXML has the marker in each place where a definition can hold a secret.
func (g guest) secretXML(marker string) string {
	return strings.ReplaceAll(`<domain type='qemu' xmlns:qemu='http://libvirt.org/schemas/domain/qemu/1.0'>
  <!-- ******** a banner ******** -->
  <name>`+g.name+`</name><memory unit='MiB'>16</memory>
  <metadata><app:db xmlns:app='urn:app'><app:password>MARK1</app:password><app:url>pg://app:MARK2@db/x</app:url></app:db></metadata>
  <sysinfo type='smbios'><oemStrings><entry>MARK3</entry><entry>MARK4</entry></oemStrings></sysinfo>
  <sysinfo type='fwcfg'><entry name='opt/app/login'>MARK5</entry></sysinfo>
  <os><type arch='x86_64'>hvm</type></os>
  <devices>
    <disk type='network' device='cdrom'><target dev='hdc'/><source protocol='https' name='/a.iso'>
      <host name='127.0.0.1'/><cookies><cookie name='session'>MARK6</cookie></cookies></source></disk>
    <graphics type='vnc' passwd='MARK7'/>
  </devices>
  <qemu:commandline><qemu:arg value='-name'/><qemu:arg value='MARK8'/><qemu:env name='LOGIN' value='MARK9'/></qemu:commandline>
</domain>`, "MARK", marker)
}

func TestSafetyAGuestsOwnXMLCanBeDefinedAgain(t *testing.T) {
	s := shared(t)
	g := s.guest()
	g.VirshXML(t, "define", g.secretXML("hush"))
	dump := g.want(args{"command": "get_xml"}).OK(t)
	assert.NotContains(t, dump.String(), "hush")
	xml, _ := dump["get_xml"].(string)
	harness.Unchanged(t, g.want(args{"command": "define", "xml": xml}), g.state)
	harness.Converges(t, g.want(args{"command": "define", "xml": titled(xml)}), g.state)
	require.Equal(t, 9, strings.Count(g.stored(), "hush"))
	assert.Equal(t, strings.TrimSpace(g.stored()), strings.TrimSpace(g.want(args{"command": "get_xml", "reveal": true}).OK(t)["get_xml"].(string)))

	other := s.guest()
	model := uuid.ReplaceAllString(strings.ReplaceAll(xml, g.name, other.name), "")
	harness.Refuses(t, other.want(args{"command": "define", "xml": model}), other.state, "placeholder", "metadata")
}

func TestSafetyNoResultShowsASecretOfAGuest(t *testing.T) {
	g := shared(t).guest()
	define := func(xml string) harness.Task { return g.want(args{"command": "define", "xml": xml}) }
	for _, marker := range []string{"hush", "hushed"} {
		task := define(g.secretXML(marker))
		revealed := harness.Result(task.With(args{"reveal": true}).InCheckMode().OK(t)["diff"].(map[string]any))
		assert.Equal(t, 9, strings.Count(harness.Result(revealed["after"].(map[string]any)).String(), marker))
		task.Verbosity = 3
		result := harness.Converges(t, task, g.state)
		require.Contains(t, result.At("invocation", "module_args", "xml"), "<graphics type='vnc'")
		assert.NotContains(t, result.String(), "hush")
	}
	for _, spoilt := range [][2]string{{"</devices>", ""}, {"hush7", "a&hush7"}, {"hush6", "a<hush6>"}, {"'hush7'", "hush7"}} {
		assert.NotContains(t, define(strings.Replace(g.secretXML("hush"), spoilt[0], spoilt[1], 1)).Fails(t, "malformed").String(), "hush")
	}
	assert.NotContains(t, define("").With(args{"xml": []string{g.secretXML("hush")}}).Fails(t, "takes text").String(), "hush")
	assert.NotContains(t, define(g.secretXML("hush")).With(args{"no_such_option": 1}).Fails(t, "no_such_option").String(), "hush")
	assert.NotContains(t, g.want(args{"command": "undefine"}).OK(t).String(), "hush")

	// QEMU quotes the argument that it rejects.
	rejected := "</devices><commandline xmlns='http://libvirt.org/schemas/domain/qemu/1.0'><arg value='-object'/><arg value='hush,id=a'/></commandline>"
	g.VirshXML(t, "define", strings.Replace(g.xml(""), "</devices>", rejected, 1))
	assert.NotContains(t, g.want(args{"state": "running"}).Fails(t, "-object").String(), "hush,")
}
