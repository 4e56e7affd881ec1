package fleet_test

import (
	"fmt"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/brisk-virt/brisk.virt/tests/harness"
	"github.com/brisk-virt/brisk.virt/tests/lab"
)

var empty = args{"type": "none"}

// shop lists every kind. Its names are chosen so that alphabetical order would put each entry before what it needs.
func shop(t *testing.T) args {
	return args{
		"name": "shop", "project": "shop",
		"projects":        args{"shop": args{"config": args{"limits.instances": 10}}},
		"storage_pools":   args{"tank": args{"driver": "dir"}},
		"networks":        args{"inner": args{"config": args{"ipv4.address": "10.91.0.1/24", "ipv6.address": "none"}}},
		"images":          args{"base": args{"path": lab.BusyboxImage(t)}, "same": args{"path": lab.BusyboxImage(t)}},
		"storage_volumes": args{"data": args{"pool": "tank"}},
		"profiles": args{
			"default": args{"devices": args{"root": args{"type": "disk", "path": "/", "pool": "tank"}}},
			"wired":   args{"devices": args{"eth0": args{"type": "nic", "network": "inner"}}},
		},
		"defaults": args{"source": "base", "force_stop": true, "timeout": 120},
		"instances": args{
			"db": args{"profiles": []string{"default", "wired"}, "wait_for_ipv4_addresses": true,
				"devices": args{"data": args{"type": "disk", "pool": "tank", "source": "data", "path": "/mnt"}}},
			"spare": args{"source": empty, "state": "stopped", "config": args{"user.role": "spare"}},
			"copy":  args{"source": args{"type": "copy", "source": "spare"}, "state": "stopped"},
		},
	}
}

func TestWholeInstanceServerComesAndGoes(t *testing.T) {
	onBoth(t, lab.Options{Empty: true}, func(t *testing.T, s instanceSite) {
		atFirst, task := s.state(), s.fleet(shop(t))
		result := s.convergesWhole(task)
		assert.Len(t, result.Strings("instances", "db", "addresses", "eth0"), 1)
		assert.Equal(t, []string{"apply_profile_configs"}, result.Strings("profiles", "default", "actions"))
		assert.Equal(t, "spare", result.At("diff", "after", "copy", "instance", "config", "user.role"))
		assert.NotContains(t, result.String(), "brisk.fleet")
		assert.NotContains(t, fmt.Sprint(s.export(args{"reveal": true})), "brisk")
		// A task that gives the whole configuration neither shows the mark nor drops it.
		assert.False(t, s.task("profile", args{"project": "shop", "name": "wired", "config": args{}}).OK(t).Changed())

		s.run("storage volume create tank theirs --project shop")
		withTheirs := task.With(args{"state": "absent", "storage_volumes": args{"data": args{"pool": "tank"}, "theirs": args{"pool": "tank"}}})
		result = harness.Converges(t, withTheirs, s.state)
		assert.Equal(t, []string{"theirs"}, s.names("storage-pools/tank/volumes/custom?project=shop"))
		assert.Contains(t, result.Warnings(), `storage pool "tank": it stays, since`)
		assert.Empty(t, slices.Concat(s.names("networks"), s.names("instances?project=shop"), s.names("images?project=shop")))

		harness.Converges(t, withTheirs.With(args{"delete_volumes": true}), s.state)
		assert.Equal(t, atFirst, s.state())
	})
}

func TestDefaultProfileOnlyLetsGoOfWhatGoes(t *testing.T) {
	onBoth(t, lab.Options{}, func(t *testing.T, s instanceSite) {
		atFirst := s.state()
		task := s.fleet(args{
			"networks": args{"inner": args{"type": "macvlan", "config": args{"parent": "lxdbr0"}}},
			"profiles": args{"default": args{"merge_profile": true, "devices": args{
				"root": args{"type": "disk", "path": "/", "pool": "default"}, "eth1": args{"type": "nic", "network": "inner"},
			}}},
			"storage_pools": args{"default": args{"driver": "dir"}},
			"instances":     args{"web": args{"source": empty, "state": "stopped"}},
		})
		s.convergesWhole(task)
		s.run("init --empty theirs")
		harness.Blocked(t, task.With(args{"state": "absent"}), s.state, `network "inner"`, `instance "theirs"`)
		s.run("delete theirs")
		assert.Contains(t, harness.Converges(t, task.With(args{"state": "absent"}), s.state).Warnings(), "a fleet without a name")
		assert.Equal(t, atFirst, s.state())
	})
}

func TestInstanceFleetPrunesOnlyWhatItCreated(t *testing.T) {
	onBoth(t, lab.Options{}, func(t *testing.T, s instanceSite) {
		s.run("init --empty adopted", "project create other -c features.profiles=false")
		task := s.fleet(args{
			"name": "shop", "prune": true, "defaults": args{"source": empty, "state": "stopped"},
			"profiles":        args{"old": nil, "kept": nil},
			"storage_volumes": args{"old": args{"pool": "default"}, "kept": args{"pool": "default"}},
			"instances": args{
				"kept": args{"profiles": []string{"default", "old"}}, "old": nil, "swapped": nil, "renamed": nil, "adopted": nil,
				"twin": args{"name": "kept", "project": "other"},
			},
		})
		s.convergesWhole(task)
		s.fleet(args{"name": "rival", "instances": args{"rivals": args{"source": empty, "state": "stopped"}}}).OK(t)
		s.fleet(args{"name": "shop", "project": "other", "instances": args{"staging": args{"source": empty, "state": "stopped"}}}).OK(t)
		s.run("copy old copied", "profile copy old copied", "move renamed saved", "copy swapped away", "delete swapped", "move away swapped")

		harness.Refuses(t, task.With(args{"profiles": nil, "storage_volumes": args{}, "instances": args{}}), s.state, "lists nothing")
		harness.Refuses(t, task.With(args{"name": ""}), s.state, "prune needs the fleet's name")
		harness.Unchanged(t, task.With(args{"profiles": args{}, "instances": nil, "storage_volumes": args{"kept": args{"pool": "default"}}}), s.state)
		less := task.With(args{"profiles": args{"kept": nil}, "instances": args{"kept": nil}})
		harness.Blocked(t, less, s.state, `profile "old"`, `instance "kept"`)
		harness.Converges(t, less.With(args{"instances": args{"kept": args{"profiles": []string{"default", "kept"}}}}), s.state)

		assert.Equal(t, []string{"adopted", "copied", "kept", "rivals", "saved", "swapped"}, s.names("instances"))
		assert.Equal(t, []string{"staging"}, s.names("instances?project=other"))
		assert.Equal(t, []string{"copied", "default", "kept"}, s.names("profiles"))
		assert.Equal(t, []string{"kept", "old"}, s.names("storage-pools/default/volumes/custom"))
	})
}

func TestInstanceFleetWithAMistakeInAnySectionChangesNothing(t *testing.T) {
	t.Parallel()
	s := newInstanceSite(t, lab.NewServer(t, lab.KindIncus, lab.Options{Empty: true}))
	task := s.fleet(shop(t))
	harness.Lacks(t, task.With(args{"networks": nil}), s.state, `profile "wired"`, `network "inner" does not exist`)
	harness.Refuses(t, task.With(args{"networks": args{"inner": args{"confg": args{}}}}), s.state, `entry "inner" of networks`, "confg")
	harness.Refuses(t, task.With(args{"storage_pools": args{"tank": args{"driver": "dir", "after": "db"}}}), s.state, "cycle", "storage_pools/tank after db")
	harness.Refuses(t, task.With(args{"instances": args{"a": args{"name": "b"}, "b": nil}}), s.state, `the entries "a" and "b" both mean it`)
	harness.Refuses(t, task.With(args{"pools": args{}}), s.state, "Unsupported parameters", "pools")
	copyOf := func(name string) args { return args{"source": args{"type": "copy", "source": name}} }
	harness.Refuses(t, task.With(args{"instances": args{"a": copyOf("b"), "b": copyOf("a")}}), s.state, "cycle", "a after b")
}

func TestSerialStopsAtTheFirstInstanceThatIsNotReady(t *testing.T) {
	t.Parallel()
	s := newInstanceSite(t, lab.NewServer(t, lab.KindIncus, lab.Options{}))
	instances := args{"a": nil, "b": args{"wait_for_interfaces": "never0", "timeout": 1}, "c": nil}
	result := s.fleet(args{"serial": 1, "defaults": args{"source": "busybox"}, "instances": instances}).Fails(t, `instance "b"`, "not touched because of that: c")
	assert.Equal(t, []string{"a: create", "a: start", "b: create", "b: start"}, result.Actions())
	assert.Equal(t, []string{"a", "b"}, s.names("instances"))
}

func TestIdleInstanceFleetAsksNoMoreAsItGrows(t *testing.T) {
	onBoth(t, lab.Options{}, func(t *testing.T, s instanceSite) {
		ofSize := func(size int) harness.Task {
			sections := args{"name": "idle", "prune": true, "images": args{"busybox": nil}, "storage_pools": args{"default": nil}}
			for section, entry := range map[string]args{
				"profiles": {}, "storage_volumes": {"pool": "default"}, "networks": {"type": "macvlan", "config": args{"parent": "lxdbr0"}},
				"instances": {"source": "busybox", "wait_for_ipv4_addresses": true, "timeout": 120},
			} {
				entries := args{}
				for i := range size {
					entries[fmt.Sprint("n", i)] = entry
				}
				sections[section] = entries
			}
			task := s.fleet(sections)
			task.OK(t)
			return task
		}
		assert.Equal(t, s.calls(ofSize(1)), s.calls(ofSize(3)))
	})
}

func TestWhatOthersRelyOnOutlastsAFleet(t *testing.T) {
	t.Parallel()
	s := newInstanceSite(t, lab.NewServer(t, lab.KindIncus, lab.Options{Empty: true}))
	s.run("storage create tank dir")
	task := s.fleet(args{
		"name": "shop", "prune": true, "images": args{"base": args{"path": lab.BusyboxImage(t)}}, "profiles": args{"first": nil},
		"storage_volumes": args{"data": args{"pool": "tank"}, "scratch": args{"pool": "tank"}},
	})
	task.OK(t)
	s.run("storage volume copy tank/data tank/away", "storage volume delete tank data", "storage volume copy tank/away tank/data")
	s.run("image alias create theirs " + s.names("images")[0])
	task = task.With(args{"images": args{"other": args{"state": "absent"}}, "profiles": args{"first": args{"new_name": "second"}}})
	assert.Equal(t, []string{"profiles/first: rename"}, harness.Converges(t, task, s.state).Actions())

	s.run("image alias delete theirs")
	harness.Converges(t, task.With(args{"state": "absent"}), s.state)
	assert.Equal(t, []string{"away", "data"}, s.names("storage-pools/tank/volumes/custom"))
	assert.Equal(t, []string{"default"}, s.names("profiles"))
	assert.Empty(t, s.names("images"))
}

func TestANewNetworkTakesTheSubnetOfAPrunedOne(t *testing.T) {
	onBoth(t, lab.Options{Empty: true}, func(t *testing.T, s instanceSite) {
		for _, name := range []string{"first", "second"} {
			network := args{"config": args{"ipv4.address": "10.98.0.1/24", "ipv6.address": "none"}}
			s.convergesWhole(s.fleet(args{"name": "shop", "prune": true, "networks": args{name: network}}))
		}
		assert.Equal(t, []string{"second"}, s.names("networks"))
	})
}
