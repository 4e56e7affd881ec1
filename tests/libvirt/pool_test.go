package libvirt_test

import (
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/brisk-virt/brisk.virt/tests/harness"
	"github.com/brisk-virt/brisk.virt/tests/lab"
)

var uuid = regexp.MustCompile(`[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}`)

func TestPoolFromNothingAndBack(t *testing.T) {
	p := shared(t).pool()
	task := p.want(args{"state": "active", "autostart": true, "xml": dirPool(p.dir + "/")})
	result := harness.Converges(t, task, p.state)
	assert.Equal(t, []string{"build and start", "define", "set autostart"}, result.Actions())
	assert.Equal(t, p.name, result["created"])
	assert.Regexp(t, `^active=1 persistent=1 autostart=1`, p.definition())
	assert.Equal(t, 8, p.calls(task))

	p.put("data")
	files := p.files()
	harness.Converges(t, p.want(args{"autostart": false}), p.state)
	harness.Converges(t, p.want(args{"state": "inactive"}), p.state)
	harness.Converges(t, p.want(args{"state": "active", "mode": "overwrite"}), p.state)
	harness.Converges(t, p.want(args{"state": "absent"}), p.state)
	assert.Empty(t, p.definition())
	assert.Equal(t, files, p.files(), "absent keeps the data")

	task.OK(t)
	assert.Equal(t, files, p.files(), "building keeps the data")
	result = harness.Converges(t, p.want(args{"state": "deleted"}), p.state)
	assert.Equal(t, p.path("data"), result.At("diff", "before", "volumes", "data"))
	assert.Empty(t, p.definition())
	assert.NoDirExists(t, p.dir)
}

func TestPoolTakesChangedXML(t *testing.T) {
	p := shared(t).pool().started()
	identity, moved := uuid.FindString(p.definition()), p.dir+"-moved"
	result := harness.Converges(t, p.want(args{"state": "active", "xml": dirPool(moved)}), p.state)
	assert.Equal(t, []string{"restart", "define"}, result.Actions())
	assert.NotContains(t, p.definition(), p.dir+"<")
	assert.Equal(t, identity, uuid.FindString(p.definition()))

	private := strings.Replace(dirPool(moved), "</target>", "<permissions><mode>750</mode></permissions></target>", 1)
	harness.Converges(t, p.want(args{"state": "active", "xml": private}), p.state)
	info, err := os.Stat(moved)
	require.NoError(t, err)
	assert.Equal(t, os.FileMode(0o750), info.Mode().Perm())

	p.want(args{"state": "active", "xml": dirPool("/proc/no/such")}).Fails(t, "runs again as it was defined")
	assert.Regexp(t, `^active=1`, p.definition())
	assert.NotContains(t, p.definition(), "/proc/no/such")

	p.Virsh(t, "vol-create-as", p.name, "disk", "4096")
	back := p.want(args{"state": "active", "xml": dirPool(p.dir)})
	assert.Equal(t, []string{"define"}, harness.Converges(t, back, p.state).Actions())
	assert.Equal(t, true, back.OK(t)["restart_required"])
	assert.Contains(t, p.Virsh(t, "vol-list", p.name), moved+"/disk")
	harness.Refuses(t, p.want(args{"state": "deleted"}), p.state, "unclear which to delete")
}

func TestPoolThatAnotherTaskDefinedIsNotBuiltUnasked(t *testing.T) {
	p := shared(t).pool()
	command := func(name string) harness.Task { return p.want(args{"command": name}) }
	harness.Converges(t, command("define").With(args{"xml": dirPool(p.dir)}), p.state)
	harness.Lacks(t, p.want(args{"state": "active", "xml": dirPool(p.dir)}), p.state, "command: build")
	assert.True(t, harness.Predicts(t, command("build"), p.state).Changed())
	assert.EqualValues(t, 0, harness.Converges(t, command("create"), p.state)["create"])
	harness.Unchanged(t, command("build"), p.state)
	harness.Refuses(t, command("undefine"), p.state, "stop it first")
	harness.Refuses(t, command("delete"), p.state, "stop it first")

	write(t, p.path("new"), []byte("x"))
	assert.False(t, command("refresh").OK(t).Changed())
	assert.Contains(t, p.Virsh(t, "vol-list", p.name), "new")
	harness.Converges(t, command("destroy"), p.state)
	harness.Refuses(t, command("delete"), p.state, "not empty")
	require.NoError(t, os.Remove(p.path("new")))
	harness.Predicts(t, command("delete"), p.state)
	assert.NoDirExists(t, p.dir)
	assert.Contains(t, harness.Converges(t, p.want(args{"state": "deleted"}), p.state).Warnings(), "no storage was deleted")
}

func TestTransientPool(t *testing.T) {
	s := shared(t)
	for state, left := range map[string]string{"present": `persistent=1`, "absent": `^$`, "deleted": `^$`} {
		p := s.pool()
		p.Virsh(t, "pool-create-as", p.name, "dir", "--target", p.dir, "--build")
		harness.Refuses(t, p.want(args{"autostart": true}), p.state, "transient")
		harness.Converges(t, p.want(args{"state": state, "xml": dirPool(p.dir)}), p.state)
		assert.Regexp(t, left, p.definition())
		assert.Equal(t, state == "deleted", p.files() == nil)
	}
}

// These pools are only defined, so nothing connects to their hosts or opens their devices.
func TestPoolsOfOtherTypesSettle(t *testing.T) {
	s := shared(t)
	for _, xml := range []string{
		`<pool type='netfs'><source><host name='nas.invalid'/><dir path='/export/SPOT/'/></source><target><path>/nonexistent/nfs</path></target></pool>`,
		`<pool type='fs'><source><device path='/nonexistent/SPOT'/></source><target><path>/nonexistent/fs</path><permissions><owner>-1</owner></permissions></target></pool>`,
		`<pool type='logical'><source><name>SPOT</name></source></pool>`,
		`<pool type='logical'><source><device path='/nonexistent/lvm-SPOT'/></source><target><path>/dev</path></target></pool>`,
		`<pool type='disk'><source><device path='/nonexistent/disk-SPOT'/><format type='gpt'/></source><target><path>/dev</path></target></pool>`,
		`<pool type='iscsi'><source><host name='san.invalid' port='3260'/><device path='iqn.2020-01.invalid:SPOT'/></source><target><path>/dev/disk/by-path</path></target></pool>`,
	} {
		p := s.pool()
		p.want(args{"state": "present", "xml": xml}).OK(t)
		result := harness.Converges(t, p.want(args{"state": "present", "xml": strings.Replace(xml, "SPOT", "other", 1)}), p.state)
		assert.Contains(t, p.definition(), "other", result)
	}
}

func TestPoolFormatsNoDeviceThatHoldsData(t *testing.T) {
	t.Parallel()
	p := private(t).pool()
	// The real mount would take one of the machine's loop devices.
	p.Namespace.Run(t, "mount", "--bind", "/bin/false", "/bin/mount")
	device := p.dir + ".img"
	run(t, "qemu-img", "create", "-q", device, "2M")
	run(t, "mkfs.ext2", "-q", device)
	before := read(t, device)
	xml := "<pool type='fs'><source><device path='" + device + "'/><format type='xfs'/></source><target><path>" + p.dir + "</path></target></pool>"
	p.want(args{"state": "active", "mode": "no_overwrite", "xml": xml}).Fails(t, "building it failed", "overwrite is necessary")
	assert.Equal(t, before, read(t, device))
	assert.Empty(t, p.definition())

	p.want(args{"state": "active", "mode": "overwrite", "xml": strings.Replace(xml, "xfs", "ext2", 1)}).Fails(t, "mount")
	assert.NotEqual(t, before, read(t, device), "overwrite formats it")
}

func TestDeletingAPoolSparesWhatOthersNeed(t *testing.T) {
	s := shared(t)
	p, other := s.pool().started(), s.pool().started()
	both := func() any { return []any{p.state(), other.state()} }
	base, task := p.put("base"), p.want(args{"state": "deleted"})

	other.overlay("top.qcow2", base)
	harness.Refuses(t, task, both, `volume "top.qcow2"`)
	other.Virsh(t, "vol-delete", "top.qcow2", other.name)

	g := s.guest().defined(disk(base, "vda", ""))
	harness.Refuses(t, task, both, g.name)
	p.Virsh(t, "pool-destroy", p.name)
	harness.Refuses(t, task, both, g.name)
	g.Virsh(t, "undefine", g.name)
	harness.Refuses(t, task.With(args{"mode": "zeroed"}), both, "cannot zero")

	require.NoError(t, os.Mkdir(p.path("nested"), 0o700))
	write(t, p.path("nested/disk"), []byte("data"))
	harness.Blocked(t, task, both, "not empty")
	require.NoError(t, os.RemoveAll(p.path("nested")))

	require.NoError(t, os.Symlink(other.put("elsewhere"), p.path("link")))
	kept := other.state()
	task.OK(t)
	assert.NoDirExists(t, p.dir)
	assert.Equal(t, kept, other.state())
}

func TestPoolBadInput(t *testing.T) {
	p := shared(t).pool()
	harness.Lacks(t, p.want(args{"state": "active"}), p.state, "does not exist")
	harness.Unanswered(t, p.want(args{"command": "status"}), p.state, "does not exist")
	harness.Unchanged(t, p.want(args{"state": "inactive"}), p.state)
	for xml, cause := range map[string]string{"<pool>\n<target>\n</pool>": "line 3", "pool.xml": "lookup", "<pool/>": "no type", "<volume/>": "<pool>"} {
		harness.Refuses(t, p.want(args{"state": "active", "xml": xml, "uri": lab.SocketURI(p.dir)}), p.state, cause)
	}
	typo := p.want(args{"state": "present", "xml": strings.Replace(dirPool(p.dir), "</target>", "<access/></target>", 1)})
	assert.Contains(t, harness.Converges(t, typo, p.state).Warnings(), "access")
	clash := strings.Replace(dirPool(p.dir), "<target>", "<uuid>00000000-0000-0000-0000-000000000001</uuid><target>", 1)
	harness.Refuses(t, p.want(args{"state": "present", "xml": clash}), p.state, "UUID")
}

func TestPoolStartsWithTheWantedPermissions(t *testing.T) {
	p := shared(t).pool()
	withMode := func(state, mode string) harness.Task {
		return p.want(args{"state": state, "xml": strings.Replace(dirPool(p.dir), "</target>", "<permissions><mode>"+mode+"</mode></permissions></target>", 1)})
	}
	withMode("active", "0700").OK(t)
	withMode("inactive", "0755").OK(t)
	harness.Converges(t, withMode("active", "0755"), p.state)
	assert.Contains(t, p.definition(), "<mode>0755</mode>")
}
