package lxdobjects_test

import (
	"net/url"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/brisk-virt/brisk.virt/tests/harness"
	"github.com/brisk-virt/brisk.virt/tests/lab"
)

var nic = args{"type": "nic", "network": "lxdbr0"}

func TestProfileLife(t *testing.T) {
	onBoth(t, func(t *testing.T, s site) {
		p := s.profile()
		full := args{"description": "small", "config": args{"limits.cpu": 2, "boot.autostart": true, "user.none": nil}, "devices": args{"eth0": nic}}
		created := p.converges(full)
		require.Equal(t, []string{"create"}, created.Actions())
		require.Equal(t, "absent", created["old_state"])
		require.Equal(t, args{"limits.cpu": "2", "boot.autostart": "true"}, p.at("config"))
		require.Equal(t, p.at("config"), created.At("profile", "config"))
		require.Equal(t, 1, calls(t, p.want(full)))

		replaced := p.converges(args{"config": args{"limits.cpu": 4}})
		require.Equal(t, []string{"apply_profile_configs"}, replaced.Actions())
		require.Equal(t, args{
			"before": args{"config": args{"limits.cpu": "2", "boot.autostart": "true"}},
			"after":  args{"config": args{"limits.cpu": "4"}},
		}, replaced["diff"])
		require.Equal(t, "small", p.at("description"), "an omitted section stays")
		require.Equal(t, args{"eth0": nic}, p.at("devices"))

		p.converges(args{"devices": args{}, "description": ""})
		require.Empty(t, p.at("devices"))
		require.Equal(t, args{"limits.cpu": "4"}, p.at("config"))

		deleted := p.converges(absent)
		require.Equal(t, []string{"delete"}, deleted.Actions())
		require.Equal(t, "present", deleted["old_state"])
		require.Empty(t, deleted["profile"])
	})
}

func TestProfileMerge(t *testing.T) {
	onBoth(t, func(t *testing.T, s site) {
		p := s.profile()
		s.post("profiles", args{"name": p.name, "config": args{"user.a": "1", "user.b": "2"}, "devices": args{
			"eth0": args{"type": "nic", "network": "lxdbr0", "name": "lan"}, "off": args{"type": "none"}, "kept": args{"type": "none"},
		}})
		merge := args{"merge_profile": true, "config": args{"user.b": "", "user.c": 3}, "devices": args{"eth0": args{"name": "", "limits.max": "1Mbit"}, "off": nil}}
		predicted := p.want(merge).InCheckMode().OK(t)
		require.Equal(t, predicted["profile"], p.converges(merge)["profile"])
		require.Equal(t, args{"user.a": "1", "user.c": "3"}, p.at("config"))
		require.Equal(t, args{"eth0": args{"type": "nic", "network": "lxdbr0", "limits.max": "1Mbit"}, "kept": args{"type": "none"}}, p.at("devices"))
		p.unchanged(args{"merge_profile": true, "config": args{}, "devices": args{}})
	})
}

func TestRenamingSettles(t *testing.T) {
	onBoth(t, func(t *testing.T, s site) {
		for collection, fresh := range map[string]func() thing{"profiles": s.profile, "projects": s.project} {
			old, renamed := fresh(), fresh()
			rename := args{"new_name": renamed.name, "description": "moved"}
			old.awaits(rename, "cannot rename it", "does not exist")

			s.post(collection, args{"name": old.name, "config": args{"user.a": "1"}})
			old.unchanged(args{"new_name": old.name})
			old.foresees(args{"new_name": renamed.name, "state": "absent"}, "new_name makes no sense")
			require.Equal(t, "rename", old.converges(rename).Actions()[0])
			require.Nil(t, old.state())
			require.Equal(t, "moved", renamed.at("description"))
			require.Equal(t, "1", renamed.at("config", "user.a"))

			s.post(collection, args{"name": old.name})
			old.foresees(rename, "exists too")
		}
	})
}

func TestProfileRefusals(t *testing.T) {
	onBoth(t, func(t *testing.T, s site) {
		p := s.profile()
		p.foresees(args{"devices": args{"eth0": args{"network": "lxdbr0"}}}, `device "eth0" has no type`)
		p.foresees(args{"devices": args{"eth0": "nic"}}, `"eth0" must be a map`)
		p.foresees(args{"config": args{"limits": args{"cpu": 1}}}, `"limits" holds a list or a map`)
		p.foresees(args{"name": ""}, "name is not valid")
		p.foresees(args{"name": "../projects/default"}, "name is not valid")
		p.foresees(args{"name": "default", "state": "absent"}, "cannot be deleted")
		p.foresees(args{"name": "default", "new_name": p.name}, "cannot be renamed")
		p.refuses(args{"config": args{"limits.cpus": 1}}, p.name, "limits.cpus")
		p.awaits(args{"devices": args{"eth0": args{"type": "nic", "network": "nowhere"}}}, `network "nowhere" does not exist`)
		p.awaits(args{"project": "nowhere"}, `project "nowhere" does not exist`)
		require.Contains(t, p.unchanged(args{"project": "nowhere", "state": "absent"}).Warnings(), `project "nowhere" does not exist`)
	})
}

func TestProfileMayNameAVolumeThatComesLater(t *testing.T) {
	onBoth(t, func(t *testing.T, s site) {
		s.profile().converges(args{"devices": args{"data": args{"type": "disk", "pool": "default", "source": "later", "path": "/data"}}})
	})
}

func TestOddNamesAndSecretValues(t *testing.T) {
	onBoth(t, func(t *testing.T, s site) {
		name := unique("a b?x=ü#")
		if s.Kind == lab.KindIncus && lab.VersionsOf(t) == lab.Newest {
			name = unique("a#ü#") // the rest is no longer allowed
		}
		task := s.task("profile", args{"name": name, "config": args{"environment.TOKEN": "hunter2", "user.note": "a\n\"b\" {{ c }}"}})
		state := s.watch("profiles/" + url.PathEscape(name))
		require.NotContains(t, harness.Converges(t, task, state).String(), "hunter2")
		require.Equal(t, task.Args["config"], s.get("profiles/" + url.PathEscape(name))["config"])
		require.NotContains(t, s.task("info", args{"gather": "profiles", "name": name}).OK(t).String(), "hunter2")
		require.NotContains(t, harness.Converges(t, task.With(absent), state).String(), "hunter2")
	})
}

func TestWhatIsInUseIsNotDeleted(t *testing.T) {
	onBoth(t, func(t *testing.T, s site) {
		profile, network, pool := s.profile(), s.network(), s.pool()
		volume := s.thing("storage_volume", pool.path+"/volumes/custom", "data", args{"pool": pool.name})
		network.want(args{"config": quiet}).OK(t)
		pool.want(args{"driver": "dir"}).OK(t)
		volume.want(nil).OK(t)
		profile.want(args{"devices": args{
			"eth0": args{"type": "nic", "network": network.name}, "data": args{"type": "disk", "pool": pool.name, "source": "data", "path": "/data"},
		}}).OK(t)
		instance := s.instance("default", args{"profiles": []string{profile.name}})

		profile.awaits(absent, `in use by instance "`+instance+`"`)
		network.awaits(absent, `instance "`+instance+`"`, `profile "`+profile.name+`"`)
		volume.awaits(absent, `profile "`+profile.name+`"`)
		pool.awaits(absent, `storage volume "data"`)

		s.Query(t, "DELETE", "/1.0/instances/"+instance, nil, nil)
		for _, freed := range []thing{profile, network, volume, pool} {
			require.True(t, freed.want(absent).OK(t).Changed())
			require.Nil(t, freed.state())
		}
	})
}

func TestProfileEditNamesTheInstancesThatNeedARestart(t *testing.T) {
	onBoth(t, func(t *testing.T, s site) {
		const key = "limits.kernel.nofile"
		p, later := s.profile(), s.profile()
		s.post("profiles", args{"name": p.name})
		s.post("profiles", args{"name": later.name, "config": args{key: "500"}})
		running := func(config args, profiles ...string) string {
			name := s.instance("default", args{"source": busybox, "config": config, "profiles": profiles})
			s.CLI(t, "start", name)
			s.stopAtEnd("default", name)
			return name
		}
		waiting := running(nil, later.name, p.name)
		running(args{key: "500"}, p.name)
		running(nil, p.name, later.name)
		s.instance("default", args{"profiles": []string{p.name}})

		require.Empty(t, p.converges(args{"config": args{"user.a": 1, "environment.A": "b", "security.nesting": false}}).Warnings())
		edit := args{"config": args{key: 600}}
		warning := `take up limits.kernel.nofile only when they start again; restart instance "` + waiting + `"`
		require.Regexp(t, warning+"$", p.want(edit).InCheckMode().OK(t).Warnings())
		require.Regexp(t, warning+"$", p.want(edit).OK(t).Warnings())
		require.Equal(t, "500\n", s.Exec(t, "default", waiting, "sh", "-c", "ulimit -n"))
		require.Empty(t, p.unchanged(edit).Warnings())
	})
}
