package lxd_test

import (
	"fmt"
	"maps"
	"os"
	"runtime"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/brisk-virt/brisk.virt/tests/harness"
)

func TestSettingsMergeOrReplace(t *testing.T) {
	onBoth(t, func(t *testing.T, s site) {
		g := s.guest()
		converge := func(options args) harness.Result {
			return harness.Converges(t, g.want(args{"state": "present"}).With(options), g.state)
		}
		devices := func() []string { return slices.Sorted(maps.Keys(g.get().Devices)) }
		none := args{"type": "none"}
		converge(args{"description": "kept", "architecture": runtime.GOARCH, "devices": args{"d1": none},
			"config": args{"limits.processes": 500, "boot.autostart": false, "user.a": "1.5", "user.b": "b", "user.never": nil}})
		assert.Subset(t, g.get().Config, map[string]string{"limits.processes": "500", "boot.autostart": "false", "user.a": "1.5"})

		result := converge(args{"config": args{"user.a": "", "user.b": nil, "user.c": "c", "limits.processes": "500"}})
		assert.Equal(t, args{
			"before": args{"state": "stopped", "instance": args{"config": args{"user.a": "1.5", "user.b": "b"}}},
			"after":  args{"state": "stopped", "instance": args{"config": args{"user.c": "c"}}},
		}, result["diff"])
		assert.Equal(t, "kept", result.At("instance", "description"))
		assert.Equal(t, "false", g.get().Config["boot.autostart"])

		converge(args{"devices": args{"d2": args{"type": "disk", "source": "/usr/share", "path": "/d", "readonly": true, "propagation": ""}}})
		assert.Equal(t, []string{"d2"}, devices())
		converge(args{"merge_devices": true, "devices": args{"d3": none, "d4": none}})
		converge(args{"merge_devices": true, "devices": args{"d3": nil}})
		assert.Equal(t, []string{"d2", "d4"}, devices())
		converge(args{"description": ""})

		harness.Unchanged(t, g.want(args{"state": "present", "ignore_volatile_options": true, "config": args{"volatile.apply_template": "x"}}), g.state)
		harness.Unchanged(t, g.want(args{"state": "present", "config": args{}, "source": args{"type": "nonsense"}, "type": "virtual-machine"}), g.state)
		converge(args{"config": `user.kv=1 user.text="a b"`})
		assert.Equal(t, "a b", g.get().Config["user.text"])
	})
}

func TestBadInputChangesNothing(t *testing.T) {
	onBoth(t, func(t *testing.T, s site) {
		g := s.guest()
		named := `instance "` + g.name + `"`
		harness.Lacks(t, g.want(args{"source": args{"alias": "nope"}}), g.state, named, `image "nope" does not exist`)
		harness.Lacks(t, g.want(args{"profiles": []string{"default", "nope"}}), g.state, named, `profile "nope" does not exist`)
		harness.Lacks(t, g.want(args{"project": "nope"}), g.state, named, `project "nope" does not exist`)
		harness.Lacks(t, g.want(args{"source": nil}), g.state, named, "set source")
		harness.Lacks(t, g.want(args{"target": "m9"}), g.state, named, "needs a cluster")
		harness.Lacks(t, g.want(args{"devices": args{"eth0": args{"type": "nic", "network": "nope"}}}), g.state, `network "nope" does not exist`)
		harness.Lacks(t, g.want(args{"devices": args{"d": args{"type": "disk", "pool": "default", "source": "nope", "path": "/d"}}}), g.state, `volume "nope"`)
		harness.Refuses(t, g.want(args{"url": "unix:" + t.TempDir() + "/gone"}), g.state, named, "socket does not exist")
		harness.Refuses(t, g.want(args{"config": args{"limits": args{"cpu": 2}}}), g.state, named, `"limits" holds a list or a map`)
		harness.Refuses(t, g.want(args{"config": args{"no.such": 1}}), g.state, named, "no.such")
		harness.Refuses(t, g.want(args{"devices": args{"eth0": args{"mtu": 1400}}}), g.state, named, "has no type")
		harness.Refuses(t, g.want(args{"stat": "started"}), g.state, "Unsupported parameters", "state")
		assert.Contains(t, harness.Unchanged(t, g.want(args{"project": "nope", "state": "absent"}), g.state).Warnings(), `project "nope" does not exist`)

		g.in("stopped")
		for _, name := range []string{g.name + "?x", g.name + " ", g.name + "/", "..", "é", "7", "", strings.Repeat("a", 64)} {
			harness.Refuses(t, g.want(args{"name": name, "state": "absent"}), g.state, "the name is not valid")
		}
		harness.Lacks(t, g.want(args{"profiles": []string{}}), g.state, "no root disk")
		harness.Refuses(t, g.want(args{"config": args{"limits.memory": "lots"}}), g.state, named, "apply_instance_configs")
	})
}

func TestConcurrentEditsAllLand(t *testing.T) {
	onBoth(t, func(t *testing.T, s site) {
		g := s.guest()
		var tasks []*harness.Process
		for i := range 8 {
			tasks = append(tasks, g.want(args{"state": "present", "config": args{fmt.Sprint("user.k", i): i}}).Start(t))
		}
		creations := 0
		for _, task := range tasks {
			result := task.Result(t)
			require.False(t, result.Failed(), result.Msg())
			if slices.Contains(result.Actions(), "create") {
				creations++
			}
		}
		assert.Equal(t, 1, creations)
		for i := range tasks {
			assert.Equal(t, fmt.Sprint(i), g.get().Config[fmt.Sprint("user.k", i)])
		}
	})
}

func TestProjects(t *testing.T) {
	onBoth(t, func(t *testing.T, s site) {
		project := unique("j")
		s.CLI(t, "project", "create", project, "-c", "features.images=false", "-c", "features.profiles=false")
		twin := s.guest().in("stopped")
		untouched := twin.state()
		g := s.guestIn(project, twin.name)
		harness.Converges(t, g.want(args{"state": "present", "config": args{"user.a": 1}}), g.state)
		harness.Converges(t, g.want(args{"state": "absent", "force_stop": true}), g.state)
		assert.Equal(t, untouched, twin.state())
	})
}

func TestNoChangeTakesThreeRequests(t *testing.T) {
	onBoth(t, func(t *testing.T, s site) {
		g := s.guest().in("stopped")
		task := g.want(args{"state": "stopped", "profiles": []string{"default"}, "config": args{"user.user-data": "hush-hush"}})
		task.Verbosity = 4
		assert.NotContains(t, task.OK(t).String(), "hush-hush")

		result := task.OK(t)
		assert.EqualValues(t, 4, result["log_verbosity"])
		require.Len(t, result["logs"], 3)
		// The image's alias is read beside the other two, so the order varies.
		replies := map[any]any{}
		for _, entry := range result["logs"].([]any) {
			entry := harness.Result(entry.(args))
			replies[entry.At("request", "url")] = entry.At("response", "json", "metadata", "name")
		}
		assert.Equal(t, g.name, replies["/1.0/instances/"+g.name])
		assert.Equal(t, "busybox", replies["/1.0/images/aliases/busybox"])
	})
}

// The tasks run as different users and so share no lock, as on different hosts. Only the server can keep them apart. The
// test does not assert that every edit lands, because LXD 5.0 can lose one.
func TestUnlockedWritersRetry(t *testing.T) {
	onBoth(t, func(t *testing.T, s site) {
		g := s.guest()
		var tasks []*harness.Process
		for i := range uint32(6) {
			task := g.want(args{"state": "stopped", "config": args{fmt.Sprint("user.k", i): i}})
			task.User = &syscall.Credential{Uid: 61000 + i} // the group, root, may open the socket
			t.Cleanup(func() { _ = os.Remove(fmt.Sprintf("/tmp/.brisk-virt-%d.lock", task.User.Uid)) })
			tasks = append(tasks, task.Start(t))
		}
		var actions []string
		for _, task := range tasks {
			result := task.Result(t)
			assert.False(t, result.Failed(), result.Msg())
			actions = append(actions, result.Actions()...)
		}
		assert.Equal(t, 1, strings.Count(strings.Join(actions, " "), "create"), actions)
		assert.Len(t, actions, len(tasks))
	})
}
