package libvirt_test

import (
	"os"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/brisk-virt/brisk.virt/tests/faults"
	"github.com/brisk-virt/brisk.virt/tests/harness"
)

func (p pool) deletion() harness.Task { return p.want(args{"state": "deleted"}) }

func TestSafetyDeletingAPoolListsAllThatGoes(t *testing.T) {
	nearAndFar(t, func(t *testing.T, running pool) {
		stopped := running.pool().started()
		stopped.via = running.via
		for _, p := range []pool{running, stopped} {
			p.put("listed")
			require.NoError(t, os.Remove(p.put("gone")))
			require.NoError(t, os.Mkdir(p.path("folder"), 0o700))
			lost := map[string]any{"listed": p.path("listed"), "folder": p.path("folder"), "copied": p.copyIn("copied"), ".hidden": p.copyIn(".hidden")}
			if p.name == stopped.name {
				p.Virsh(t, "pool-destroy", p.name)
			}
			assert.Equal(t, lost, harness.Predicts(t, p.deletion(), p.state).At("diff", "before", "volumes"))
			assert.NoDirExists(t, p.dir)
		}
	})
}

func TestSafetyAPoolIsNotDeletedFromUnderItsUsers(t *testing.T) {
	nearAndFar(t, func(t *testing.T, p pool) {
		require.NoError(t, os.Mkdir(p.path("shared"), 0o700))
		require.NoError(t, os.Symlink(p.dir, p.dir+"-link"))
		outside := p.layer(p.dir+".qcow2", p.copyIn("base"))
		share := func(dir string) string {
			return "<filesystem><source dir='" + dir + "'/><target dir='share'/></filesystem>"
		}
		var users []string
		for _, device := range []string{share(p.dir), share(p.path("shared")), disk(outside, "vda", ""), disk(p.dir+"-link/base", "vda", ""), volumeDisk(p, "base", "vda")} {
			users = append(users, p.guest().defined(device).name)
		}
		stopped := p.pool().started()
		kid := stopped.layer(stopped.path("kid.qcow2"), p.path("base"))
		p.Virsh(t, "pool-destroy", stopped.name)
		harness.Blocked(t, p.deletion(), p.state, append(users, "kid.qcow2")...)

		others := func() any { return []any{p.Virsh(t, "list", "--all"), stopped.state()} }
		before, planted := others(), p.wholeFile(outside).With(p.wholeFile(kid))
		harness.Predicts(t, p.deletion().With(args{"force": true}), p.state)
		assert.NoDirExists(t, p.dir)
		assert.Equal(t, before, others())
		planted.Intact(t)
	})
}

func TestSafetyWhatWouldStopAPoolsDeletionIsFoundFirst(t *testing.T) {
	p := shared(t).pool().started()
	p.put("disk")
	names := func() any { return run(t, "ls", "-AR", p.dir) }
	require.NoError(t, syscall.Mkfifo(p.path("pipe"), 0o600))
	require.NoError(t, os.Symlink("nowhere", p.path("broken")))
	require.NoError(t, os.Mkdir(p.path("nested"), 0o700))
	p.copyIn("nested/data")
	harness.Blocked(t, p.deletion().With(args{"force": true}), names, `"pipe"`, `"broken"`, "nested is not empty")
	harness.Blocked(t, p.absent("nested"), names, "remove data")

	linked := p.pool()
	require.NoError(t, os.Mkdir(linked.dir+"-real", 0o700))
	require.NoError(t, os.Symlink(linked.dir+"-real", linked.dir))
	planted := p.wholeFile(linked.started().put("disk"))
	harness.Refuses(t, linked.deletion(), linked.state, "a link or a mount point")
	planted.Intact(t)
}

func TestSafetyAPoolStaysWhileGuestsReachDisksThroughIt(t *testing.T) {
	p := shared(t).pool().started()
	planted := p.wholeFile(p.put("disk"))
	byPath, byPool := p.guest().defined(disk(p.put("other"), "vda", "")), p.guest().defined(volumeDisk(p, "disk", "vda")).started()
	stop, forget := p.want(args{"state": "inactive"}), p.want(args{"state": "absent"})
	harness.Blocked(t, stop, p.state, byPool.name)
	p.Virsh(t, "destroy", byPool.name)
	assert.True(t, stop.OK(t).Changed())
	harness.Blocked(t, p.want(args{"state": "present", "xml": dirPool(p.dir + "-moved")}), p.state, byPool.name)
	assert.NotContains(t, harness.Refuses(t, forget, p.state, byPool.name).Msg(), byPath.name)
	p.Virsh(t, "undefine", byPool.name)
	assert.True(t, forget.OK(t).Changed())
	planted.Intact(t)
}

func TestSafetyOnlyThePoolThatWasMeantGoes(t *testing.T) {
	p := shared(t).pool().started()
	p.put("disk")
	with := func(element string) args {
		return args{"xml": strings.Replace(dirPool(p.dir), "<target>", element+"<target>", 1)}
	}
	for cause, options := range map[string]args{
		"XML's name": with("<name>other</name>"), "UUID": with("<uuid>00000000-0000-0000-0000-000000000001</uuid>"),
		"the folder": {"xml": dirPool("/srv/elsewhere")}, "name is blank": {"name": "", "xml": with("<name>" + p.name + "</name>")["xml"]},
	} {
		harness.Refuses(t, p.deletion().With(options), p.state, cause)
	}
	assert.True(t, p.deletion().With(args{"xml": dirPool(p.dir + "/")}).OK(t).Changed())
}

func TestSafetyAPoolFormatsNoDeviceUnasked(t *testing.T) {
	t.Parallel()
	p := private(t).pool()
	// The real mount would take one of the machine's loop devices.
	p.Namespace.Run(t, "mount", "--bind", "/bin/false", "/bin/mount")
	device := write(t, p.dir+".img", noise(2*mib))
	both := func() any { return []any{p.definition(), p.wholeFile(device)[device].Bytes} }
	task := p.want(args{"state": "active",
		"xml": "<pool type='fs'><source><device path='" + device + "'/><format type='ext2'/></source><target><path>" + p.dir + "</path></target></pool>"})
	harness.Refuses(t, task, both, "may hold data and was not formatted")
	g := p.guest().defined(disk(device, "vda", ""))
	harness.Blocked(t, task.With(args{"mode": "overwrite"}), both, g.name)
	assert.Equal(t, "formatted", task.With(args{"mode": "overwrite"}).InCheckMode().OK(t).At("diff", "after", "devices", device))
}

// The pool is only defined, so nothing connects to its server.
func TestSafetyAPoolsOwnXMLHidesAndKeepsItsPassword(t *testing.T) {
	p, secret := shared(t).pool(), faults.KnownBytes()
	xml := `<pool type='netfs' xmlns:fs='http://libvirt.org/schemas/storagepool/fs/1.0'>
<source><host name='nas.invalid'/><dir path='` + p.name + `'/><format type='cifs'/></source><target><path>` + p.dir + `</path></target>
<fs:mount_opts><fs:option name='password=` + secret + `'/></fs:mount_opts></pool>`
	define := func(xml string) harness.Task { return p.want(args{"state": "present", "xml": xml}) }
	verbose := define(xml)
	verbose.Verbosity = 4
	assert.NotContains(t, verbose.OK(t).String(), secret)
	getXML := p.want(args{"command": "get_xml"})
	assert.Contains(t, getXML.With(args{"reveal": true}).OK(t)["get_xml"], secret)
	shown := getXML.OK(t)["get_xml"].(string)
	assert.NotContains(t, shown, secret)

	harness.Unchanged(t, define(shown), p.state)
	assert.NotContains(t, harness.Converges(t, define(strings.Replace(shown, "cifs", "auto", 1)), p.state).String(), secret)
	assert.Contains(t, p.definition(), secret)
	p.Virsh(t, "pool-undefine", p.name)
	harness.Refuses(t, define(shown), p.state, "placeholder")
}
