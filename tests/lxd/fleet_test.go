package lxd_test

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.yaml.in/yaml/v3"

	"github.com/brisk-virt/brisk.virt/tests/faults"
	"github.com/brisk-virt/brisk.virt/tests/harness"
	"github.com/brisk-virt/brisk.virt/tests/lab"
)

func stateOf(guests ...guest) harness.State {
	return func() any {
		var states []any
		for _, g := range guests {
			states = append(states, g.state())
		}
		return states
	}
}

func TestFleetConverges(t *testing.T) {
	onBoth(t, func(t *testing.T, s site) {
		db, web, spare, old, stranger := s.guest(), s.guest(), s.guest(), s.guest().in("stopped"), s.guest().in("stopped")
		untouched := stranger.state()
		task := s.task("lxd_fleet", args{
			"defaults": args{"source": "busybox", "state": "started", "config": args{"user.a": 1, "user.b": 1}, "wait_for_ipv4_addresses": true, "timeout": 120},
			"instances": args{
				db.name:    nil,
				web.name:   args{"after": []string{db.name}, "config": args{"user.b": 2}, "instance_type": "container"},
				spare.name: args{"started": false},
				old.name:   args{"state": "absent", "after": web.name},
			},
		})
		result := harness.Converges(t, task, stateOf(db, web, spare, old))
		assert.Equal(t, []string{"Running", "Running", "Stopped", "absent"}, []string{db.status(), web.status(), spare.status(), old.status()})
		assert.Subset(t, web.get().Config, map[string]string{"user.a": "1", "user.b": "2"})
		assert.True(t, web.get().CreatedAt.After(db.get().LastUsedAt), "web was made before db had started")
		assert.Equal(t, []string{"create"}, result.Strings("instances", spare.name, "actions"))
		assert.Len(t, result.Strings("instances", web.name, "addresses", "eth0"), 1)
		assert.Equal(t, "absent", result.At("diff", "after", old.name, "state"))
		assert.Equal(t, untouched, stranger.state())

		proxy := faults.NewProxy(t, faults.LXD(s.Server), nil)
		proxy.Route(s.task("lxd_fleet", args{"defaults": args{"state": "present"}, "instances": args{db.name: nil, web.name: nil, spare.name: nil}})).OK(t)
		assert.Equal(t, []string{"GET /1.0/operations?recursion=1", "GET /1.0/instances?recursion=1"}, proxy.Calls())
	})
}

func TestFleetWithAMistakeChangesNothing(t *testing.T) {
	onBoth(t, func(t *testing.T, s site) {
		good, bad := s.guest(), s.guest()
		with := func(entry any) harness.Task {
			return s.task("lxd_fleet", args{"defaults": args{"source": "busybox"}, "instances": args{good.name: args{}, bad.name: entry}})
		}
		state := stateOf(good, bad)
		harness.Lacks(t, with(args{"profiles": []string{"nope"}}), state, bad.name, `profile "nope"`)
		harness.Lacks(t, with(args{"source": args{"type": "copy", "source": "nope"}}), state, bad.name, "source instance")
		harness.Refuses(t, with(args{"confg": args{}}), state, bad.name, "Unsupported parameters", "config")
		harness.Refuses(t, with(args{"state": "stopped", "started": true}), state, bad.name, "mutually exclusive")
		harness.Refuses(t, with("started"), state, bad.name, "must be a map")
		harness.Refuses(t, with(args{"after": "nobody"}), state, `after names "nobody"`)
		harness.Refuses(t, with(nil).With(args{"instances": args{good.name: args{"after": bad.name}, bad.name: args{"after": good.name}}}),
			state, "cycle", good.name+" after "+bad.name)
	})
}

func TestFleetFailureStopsOnlyItsFollowers(t *testing.T) {
	onBoth(t, func(t *testing.T, s site) {
		bad, follower, other := s.guest(), s.guest(), s.guest()
		instances := args{
			bad.name:      args{"config": args{"limits.memory": "lots"}},
			follower.name: args{"after": bad.name, "source": args{"type": "copy", "source": bad.name}},
			other.name:    nil,
		}
		task := s.task("lxd_fleet", args{"defaults": args{"source": "busybox", "state": "present"}, "instances": instances, "parallel": 1})
		result := task.Fails(t, "1 of 3 instances failed", `instance "`+bad.name+`": create`, "not touched because of that: "+follower.name)
		assert.True(t, result.Changed())
		assert.Equal(t, true, result.At("instances", follower.name, "skipped"))
		assert.Equal(t, []string{"absent", "absent", "Stopped"}, []string{bad.status(), follower.status(), other.status()})

		instances[bad.name] = args{"config": args{"user.a": 1}}
		assert.Equal(t, false, task.OK(t).At("instances", other.name, "changed"))
		assert.Equal(t, "1", follower.get().Config["user.a"])
		harness.Unchanged(t, task, stateOf(bad, follower, other))
	})
}

// With parallel set to 1, the second instance can only start if the first gives up its slot while it waits.
func TestFleetWaitsOverlap(t *testing.T) {
	t.Parallel()
	s := site{lab.LXD(t), t}
	a, b := s.guest(), s.guest()
	process := s.task("lxd_fleet", args{"parallel": 1, "instances": args{a.name: nil, b.name: nil},
		"defaults": args{"source": "busybox", "wait_for_interfaces": "never0", "timeout": 600}}).Start(t)
	defer process.Kill()
	eventually(t, "both run", func() bool { return a.status() == "Running" && b.status() == "Running" })
}

func TestFleetTakesSaltPillars(t *testing.T) {
	reference, err := os.ReadFile(filepath.Join(lab.Root(), "../shared/reference/salt-incus-instances.txt"))
	if err != nil {
		const leftOut = "the Salt formula's pillars (its manual is not at hand)"
		require.NoError(t, lab.NoteLeftOut(leftOut))
		t.Skip(leftOut)
	}
	t.Parallel()
	s := site{lab.Incus(t), t}
	blocks := regexp.MustCompile("(?s)```yaml\n(incus:\n.*?)```").FindAllSubmatch(reference, -1)
	require.NotEmpty(t, blocks)
	for _, block := range blocks {
		var pillar struct{ Incus args }
		require.NoError(t, yaml.Unmarshal(block[1], &pillar))
		result := s.task("lxd_fleet", pillar.Incus).InCheckMode().OK(t)
		for name := range pillar.Incus["instances"].(args) {
			assert.Equal(t, "create start", strings.Join(result.Strings("instances", name, "actions"), " "), name)
		}
	}
}
