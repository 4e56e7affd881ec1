package lxd_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/canonical/lxd/shared/api"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/brisk-virt/brisk.virt/tests/harness"
)

func pinnedTo(network, address string) args {
	return args{"eth0": args{"type": "nic", "name": "eth0", "network": network, "ipv4.address": address}}
}

func TestAddressWaitReturnsThePinnedAddress(t *testing.T) {
	onBoth(t, func(t *testing.T, s site) {
		network := unique("net")
		s.CLI(t, "network", "create", network, "ipv4.address=10.78.0.1/24", "ipv6.address=none")
		g := s.guest()
		pinned := func(address string) harness.Task {
			return g.want(args{"devices": pinnedTo(network, address), "wait_for_ipv4_addresses": true, "timeout": 120})
		}
		assert.Equal(t, []string{"10.78.0.10"}, pinned("10.78.0.10").OK(t).Strings("addresses", "eth0"))
		pinned("10.78.0.11").With(args{"timeout": 1}).Fails(t, "10.78.0.11", "state: restarted")
		assert.Equal(t, []string{"10.78.0.11"}, pinned("10.78.0.11").With(args{"state": "restarted"}).OK(t).Strings("addresses", "eth0"))
		harness.Lacks(t, pinned("10.79.0.11"), g.state, "10.79.0.11 is outside the subnet 10.78.0.0/24")

		subnet := func(cidr string) harness.Result {
			return s.task("lxd_network", args{"name": network, "config": args{"ipv4.address": cidr}}).InCheckMode().OK(t)
		}
		assert.Contains(t, subnet("10.79.0.1/24").Warnings(), fmt.Sprintf(`instance %q will not start until its device "eth0" is changed`, g.name))
		assert.Contains(t, subnet("none").Warnings(), g.name)
		assert.Empty(t, subnet("10.78.0.1/23").Warnings())
	})
}

func TestWaitsSurviveAReboot(t *testing.T) {
	onBoth(t, func(t *testing.T, s site) {
		g := s.guest().in("stopped")
		// The first boot asks for no address, and reboots.
		init := s.CLI(t, "file", "pull", g.name+"/sbin/init", "-")
		once := strings.Replace(init, "export PATH=/bin", "export PATH=/bin; [ -e /booted ] || { touch /booted; sleep 1; reboot -f; }", 1)
		s.CLI(t, "file", "push", "--mode", "0755", writeFile(t, t.TempDir()+"/init", once), g.name+"/sbin/init")
		assert.Len(t, g.want(args{"wait_for_ipv4_addresses": true, "timeout": 120}).OK(t).Strings("addresses", "eth0"), 1)
		assert.Equal(t, "/booted\n", g.exec("ls /booted"))
	})
}

func TestWhatOnlyCountsAtCreationWarns(t *testing.T) {
	onBoth(t, func(t *testing.T, s site) {
		g := s.guest().in("stopped")
		task := g.want(args{"state": "present"})
		assert.Empty(t, harness.Unchanged(t, task.With(args{"type": "container", "target": "none"}), g.state).Warnings())
		warnings := harness.Unchanged(t, task.With(args{"type": "virtual-machine", "target": "m2"}), g.state).Warnings()
		assert.Contains(t, warnings, "it is a container, and stays one")
		assert.Contains(t, warnings, "it is not on m2")
	})
}

func TestTheDefaultTypeIsNoWish(t *testing.T) {
	t.Parallel()
	f := newFake(t, api.Running)
	assert.Empty(t, f.task(nil).OK(t).Warnings())
	assert.Contains(t, f.task(args{"type": "container"}).OK(t).Warnings(), "it is a virtual-machine")
	f.task(args{"type": "container", "state": "absent"}).Fails(t, "deletes a container")
}

func TestRootDiskMistakesFailInCheckMode(t *testing.T) {
	onBoth(t, func(t *testing.T, s site) {
		g, profile, pool := s.guest(), unique("p"), unique("pool")
		s.CLI(t, "storage", "create", pool, "dir")
		s.profileTask(profile, rootOf("default", "")["devices"].(args)).OK(t)
		g.want(args{"state": "present", "profiles": profile}).OK(t)
		g.want(args{"devices": args{"root": args{"type": "disk", "size": "3GiB"}}}).InCheckMode().Fails(t, `device "root"`, "needs path: / and a pool")
		g.want(rootOf(pool, "")).InCheckMode().Fails(t, "which a task cannot do")
		s.profileTask(profile, rootOf(pool, "")["devices"].(args)).InCheckMode().Fails(t, g.name, "which a task cannot do")
		harness.Blocked(t, s.profileTask(profile, args{"root": nil}), s.profileState(profile), g.name, "no root disk")
	})
}

func TestCreationIsWholeInOneRunAndInItsDiff(t *testing.T) {
	onBoth(t, func(t *testing.T, s site) {
		g := s.guest()
		harness.Converges(t, g.want(args{"state": "present", "config": args{"image.os": "mine", "image.description": nil}}), g.state)
		assert.Equal(t, "mine", g.get().Config["image.os"])

		source := func(task harness.Task) any { return task.InCheckMode().OK(t).At("diff", "after", "instance", "source") }
		assert.Equal(t, args{"type": "image", "alias": "busybox"}, source(s.guest().want(args{"project": "later"})))
		byProperties := args{"type": "image", "properties": args{"os": "busybox"}}
		assert.Equal(t, byProperties, source(s.guest().want(args{"source": byProperties})))
	})
}

func TestOneMissingProjectIsToldOnce(t *testing.T) {
	onBoth(t, func(t *testing.T, s site) {
		fleet := s.task("lxd_fleet", args{"project": "later", "defaults": args{"source": "busybox"}, "instances": args{"a": nil, "b": nil, "c": nil}})
		warnings := fleet.InCheckMode().OK(t).Strings("warnings")
		require.Len(t, warnings, 1)
		assert.Regexp(t, `"a" .* "b" .* "c" .*: project "later" does not exist`, warnings[0])
		assert.Equal(t, 1, strings.Count(fleet.Fails(t).Msg(), "does not exist"))
	})
}

func TestTeardownPassesCheckMode(t *testing.T) {
	onBoth(t, func(t *testing.T, s site) {
		g := s.guest()
		g.want(args{"state": "present", "config": args{"security.protection.delete": true}}).OK(t)
		teardown := []harness.Task{g.want(args{"state": "present", "config": args{"security.protection.delete": false}}), g.want(args{"state": "absent"})}
		harness.PassesCheckMode(t, teardown, g.state)
	})
}

func TestUsedTokenGivesItsCause(t *testing.T) {
	onBoth(t, func(t *testing.T, s site) {
		url, _ := s.HTTPS(t)
		task := s.guest().want(args{"url": url, "state": "absent", "trust_token": s.newToken()})
		_, first := newIdentity(t)
		_, second := newIdentity(t)
		task.With(first).OK(t)
		task.With(second).Fails(t, "No matching certificate add operation", "new trust_token")
	})
}

func TestRemoteThatLogsInOtherwise(t *testing.T) {
	onBoth(t, func(t *testing.T, s site) {
		url, certificate := s.HTTPS(t)
		global, own := t.TempDir(), t.TempDir()
		writeFile(t, global+"/servercerts/sso.crt", certificate)
		writeFile(t, global+"/config.yml", fmt.Sprintf("remotes:\n  sso: {addr: %q, auth_type: oidc}\n", url))
		task := s.guest().want(args{"remote": "sso"})
		delete(task.Args, "url")
		task.Env = []string{strings.ToUpper(s.Kind) + "_GLOBAL_CONF=" + global, strings.ToUpper(s.Kind) + "_CONF=" + own}
		task.Fails(t, `remote "sso" logs in by oidc`, "client_cert")
		_, identity := newIdentity(t)
		task.With(identity).Fails(t, `remote "sso" logs in by oidc`, "trust_token")
	})
}
