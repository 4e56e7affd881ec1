package lxd_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/canonical/lxd/shared/api"
	"github.com/stretchr/testify/assert"

	"github.com/brisk-virt/brisk.virt/tests/harness"
	"github.com/brisk-virt/brisk.virt/tests/lab"
)

func TestEveryStateFromEveryState(t *testing.T) {
	// "A" stands for the step that applies the settings, which every task here needs.
	routes := map[string]map[string]string{
		"absent":  {"started": "create start", "stopped": "create", "restarted": "create start", "frozen": "create start freeze", "absent": "", "present": "create"},
		"stopped": {"started": "A start", "stopped": "A", "restarted": "A start", "frozen": "A start freeze", "absent": "delete", "present": "A"},
		"started": {"started": "A", "stopped": "A stop", "restarted": "A restart", "frozen": "A freeze", "absent": "stop delete", "present": "A"},
		"frozen": {"started": "unfreeze A", "stopped": "unfreeze A stop", "restarted": "unfreeze A restart", "frozen": "A",
			"absent": "unfreeze stop delete", "present": "A"},
	}
	statuses := map[string]string{"started": "Running", "restarted": "Running", "stopped": "Stopped", "frozen": "Frozen", "absent": "absent"}
	quick := []string{"absent to frozen", "stopped to restarted", "frozen to absent", "started to restarted", "started to stopped"}
	lab.Use(t, lab.VersionsOf(t)) // The slow tier has more routes, so this is not treated as a repeat.
	t.Parallel()
	for from, row := range routes {
		for to, route := range row {
			if testing.Short() && !slices.Contains(quick, from+" to "+to) {
				continue
			}
			t.Run(from+" to "+to, func(t *testing.T) {
				onBoth(t, func(t *testing.T, s site) {
					g := s.guest().in(from)
					task := g.want(args{"state": to, "config": args{"user.a": 1}})
					prove := harness.Settles
					if to == "restarted" {
						prove = harness.Predicts
					}
					result := prove(t, task, g.state)
					assert.Equal(t, strings.ReplaceAll(route, "A", "apply_instance_configs"), strings.Join(result.Actions(), " "))
					assert.Equal(t, from, result["old_state"])
					assert.Equal(t, from, result.At("diff", "before", "state"))
					end := to
					if to == "present" {
						end = strings.Replace(from, "absent", "stopped", 1)
					}
					assert.Equal(t, end, result.At("diff", "after", "state"))
					assert.Equal(t, statuses[end], g.status())
				})
			})
		}
	}
}

func TestSettingsCountForTheStart(t *testing.T) {
	onBoth(t, func(t *testing.T, s site) {
		g := s.guest().in("stopped")
		result := harness.Converges(t, g.want(args{"config": args{"environment.X": "hush-hush"}, "wait_for_ipv4_addresses": true}), g.state)
		assert.Contains(t, g.exec("cat /proc/1/environ"), "X=hush-hush")
		assert.NotContains(t, result.String(), "hush-hush")
		assert.Equal(t, "RUNNING", g.get().Config["volatile.last_state.power"])
		assert.Regexp(t, `^10\.77\.0\.\d+$`, result.Strings("addresses", "eth0")[0])
	})
}

func TestUnbootableInstanceCanBeRepaired(t *testing.T) {
	onBoth(t, func(t *testing.T, s site) {
		g := s.guest().in("stopped")
		t.Run("a folder that goes away", func(t *testing.T) {
			g.want(args{"state": "present", "devices": args{"d": args{"type": "disk", "source": t.TempDir(), "path": "/d"}}}).OK(t)
		})
		g.want(nil).Fails(t, `instance "`+g.name+`": start: `)
		result := harness.Converges(t, g.want(args{"state": "stopped", "devices": args{}}), g.state)
		assert.Equal(t, []string{"apply_instance_configs"}, result.Actions())
	})
}

func TestEphemeralInstances(t *testing.T) {
	onBoth(t, func(t *testing.T, s site) {
		g := s.guest()
		running := g.want(args{"ephemeral": true, "force_stop": true})
		running.OK(t)
		harness.Converges(t, running.With(args{"state": "absent"}), g.state)

		running.OK(t)
		running.With(args{"state": "restarted"}).OK(t)
		harness.Converges(t, running.With(args{"state": "stopped", "ephemeral": false}), g.state)
		assert.Equal(t, "Stopped", g.status(), "the setting must land before the stop")

		running.OK(t)
		assert.Contains(t, harness.Predicts(t, running.With(args{"state": "stopped"}), g.state).Warnings(), "stopping deletes it")
	})
}

func TestProtectedInstanceIsNotEvenStopped(t *testing.T) {
	onBoth(t, func(t *testing.T, s site) {
		g := s.guest().in("started")
		g.edit(func(settings *api.InstancePut) { settings.Config["security.protection.delete"] = "true" })
		harness.Blocked(t, g.want(args{"state": "absent"}), g.state, g.name, "security.protection.delete")
		g.edit(func(settings *api.InstancePut) { delete(settings.Config, "security.protection.delete") })
	})
}

func TestShutdownTimeout(t *testing.T) {
	onBoth(t, func(t *testing.T, s site) {
		g := s.guest().in("started")
		g.exec("touch /ignore-shutdown")
		assert.True(t, g.want(args{"state": "stopped", "timeout": 1}).Fails(t, "no shutdown within 1 s", "force_stop").Changed())
		g.want(args{"state": "stopped", "force_stop": true}).OK(t)
		assert.Equal(t, "Stopped", g.status())
	})
}

func TestShutdownThatTheServerGivesUpEarly(t *testing.T) {
	lab.Slow(t)
	t.Parallel()
	s := site{lab.NewServer(t, lab.KindLXD, lab.Options{}), t}
	g := s.guest().in("started")
	for _, turn := range [][3]string{{"restarted", "Restarting", "Running"}, {"stopped", "Stopping", "Stopped"}} {
		g.awaitBoot()
		g.exec("touch /ignore-shutdown")
		process := g.want(args{"state": turn[0], "timeout": 600}).Start(t)
		eventually(t, "the shutdown has begun", func() bool { return g.hasJob(turn[1]) })
		eventually(t, "the server gives it up", func() bool { s.Interrupt(t); return !g.hasJob(turn[1]) })
		g.exec("rm /ignore-shutdown")
		_ = g.Command("exec", g.name, "--", "kill", "-PWR", "1").Run() // the command may end with the guest
		<-process.Done
		result := process.Result(t)
		assert.Equal(t, []any{false, true, turn[2]}, []any{result.Failed(), result.Changed(), g.status()}, result.Msg())
	}
}

func TestAddressWait(t *testing.T) {
	onBoth(t, func(t *testing.T, s site) {
		g := s.guest()
		task := g.want(args{"devices": args{"spare": args{"type": "nic", "nictype": "p2p", "name": "eth1"}}, "timeout": 120})
		assert.Equal(t, map[string]any{}, task.With(args{"wait_for_ipv4_addresses": true}).InCheckMode().OK(t)["addresses"])
		assert.Len(t, task.With(args{"wait_for_interfaces": "eth0"}).OK(t).Strings("addresses", "eth0"), 1)

		all := task.With(args{"wait_for_ipv4_addresses": true})
		assert.False(t, all.With(args{"timeout": 1}).Fails(t, "no IPv4 address on eth1 after 1 s", "wait_for_interfaces").Changed())

		g.exec("ip addr add 192.0.2.1/24 dev eth1 && ip link add guestbr type bridge")
		assert.Equal(t, []string{"192.0.2.1"}, all.OK(t).Strings("addresses", "eth1"), "the guest's own bridge must not count")
	})
}
