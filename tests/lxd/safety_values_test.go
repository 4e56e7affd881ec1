package lxd_test

import (
	"encoding/json"
	"testing"

	"github.com/canonical/lxd/shared/api"
	"github.com/stretchr/testify/assert"

	"github.com/brisk-virt/brisk.virt/tests/faults"
	"github.com/brisk-virt/brisk.virt/tests/harness"
)

// ways gives the same options to the single module, to a fleet's entry and to a fleet's defaults.
func (g guest) ways(options args) []harness.Task {
	single := g.want(args{"state": "present", "source": args{"type": "none"}}).With(options)
	entry := single.With(nil).Args
	delete(entry, "name")
	delete(entry, "url")
	return []harness.Task{
		single, g.task("lxd_fleet", args{"instances": args{g.name: entry}}), g.task("lxd_fleet", args{"defaults": entry, "instances": args{g.name: nil}}),
	}
}

func TestSafetyPlaceholderKeepsTheStoredSecret(t *testing.T) {
	onBoth(t, func(t *testing.T, s site) {
		g := s.guest().empty()
		planted := g.plant()
		g.set("user.database", "postgres://shop:hush-hush@db/shop")
		shown := g.want(args{"state": "present"}).OK(t).At("instance", "config")
		assert.Subset(t, shown, args{"user.DB_PASSWORD": "(hidden)", "user.database": "postgres://shop:********@db/shop"})
		for _, task := range g.ways(args{"config": shown}) {
			planted.Intact(t, harness.Unchanged(t, task, g.state))
		}
		for _, task := range g.ways(args{"config": args{"user.API_TOKEN": "(hidden)"}}) {
			harness.Refuses(t, task, g.state, "user.API_TOKEN", "placeholder")
		}
		g.edit(func(settings *api.InstancePut) { settings.Description = "see https://me:hush-hush@wiki" })
		for _, task := range g.ways(args{"description": "see https://me:********@wiki"}) {
			harness.Unchanged(t, task, g.state)
		}
		for _, task := range g.ways(args{"description": "ask ********"}) {
			harness.Refuses(t, task, g.state, "description", "placeholder")
		}

		fresh := s.guest()
		secret := args{"config": args{"user.DB_PASSWORD": "(hidden)"}}
		harness.Refuses(t, fresh.want(secret), fresh.state, "placeholder")
		harness.Converges(t, fresh.copyOf(g).With(secret), fresh.state)
		assert.Equal(t, g.get().Config["user.DB_PASSWORD"], fresh.get().Config["user.DB_PASSWORD"])
	})
}

func TestSafetyValuesThatYAMLRetypedAreRefused(t *testing.T) {
	onBoth(t, func(t *testing.T, s site) {
		g := s.guest()
		for phrase, options := range map[string]args{
			`"0660"`:       {"devices": args{"null": args{"type": "unix-char", "path": "/dev/null", "mode": 0o660}}},
			"user.ver":     {"config": args{"user.ver": json.Number("1.1")}},
			"description":  {"description": json.Number("1.1")},
			"22.10":        {"source": json.Number("22.1")},
			"source.alias": {"source": args{"alias": json.Number("22.1")}},
		} {
			for _, task := range g.ways(options) {
				harness.Refuses(t, task, g.state, phrase, "quote it")
			}
		}
		retyped := s.guestIn("default", "false")
		harness.Refuses(t, s.task("lxd_fleet", args{"instances": args{"false": args{"source": "busybox"}}}), retyped.state, "quote the key")
	})
}

func TestSafetySecretsShowOnlyWithReveal(t *testing.T) {
	onBoth(t, func(t *testing.T, s site) {
		g := s.guest().empty()
		for i := range g.ways(nil) {
			secret, config := faults.KnownBytes(), args{}
			for _, key := range []string{"cloud-init.network-config", "user.meta-data", "user.DB_PASSWORD"} {
				config[key] = "x: " + secret
			}
			task := g.ways(args{"config": config})[i]
			revealed := task.With(args{"reveal": true}).InCheckMode().OK(t)
			assert.Contains(t, harness.Result(revealed["diff"].(args)).String(), secret)
			assert.NotContains(t, task.InCheckMode().OK(t).String(), secret)
			task.Verbosity = 4
			assert.NotContains(t, task.OK(t).String(), secret)
		}
	})
}

func TestSafetySourceCredentialsAreNeitherShownNorStored(t *testing.T) {
	t.Parallel()
	secret := faults.KnownBytes()
	for _, source := range []any{
		args{"server": "https://robot:" + secret + "@127.0.0.1:1", "protocol": "oci", "alias": "nginx"},
		args{"server": "https://127.0.0.1:1", "alias": "private", "secret": secret},
		args{"type": "migration", "operation": "https://127.0.0.1:1/1.0/operations/x", "secrets": args{"fs": secret}},
		`{"type": "migration", "operation": "https://127.0.0.1:1/1.0/operations/x", "secrets": {"fs": "` + secret + `"}}`,
	} {
		for _, inFleet := range []bool{false, true} {
			f := newFake(t, 0)
			task := f.task(args{"source": source})
			if inFleet {
				f.set(func() { f.objects["/1.0/instances"] = []args{} })
				task = harness.Task{Module: "incus_fleet", Args: args{"url": task.Args["url"], "instances": args{"vm": args{"source": source}}}}
			}
			task.Verbosity = 4
			assert.NotContains(t, task.OK(t).String(), secret)
			f.set(func() {
				assert.Contains(t, harness.Result(f.created["source"].(args)).String(), secret)
				assert.NotContains(t, harness.Result(f.created["config"].(args)).String(), secret)
			})
		}
	}
}

func TestSafetyWhatTheFirstReleaseStoredInAnInstanceIsFound(t *testing.T) {
	onBoth(t, func(t *testing.T, s site) {
		g, secret := s.guest().empty(), faults.KnownBytes()
		g.set("image.brisk.sources", "https://robot:"+secret+"@registry.test#app")
		g.set("environment.KEY", "(hidden)")
		result := harness.Converges(t, g.want(args{"state": "present"}), g.state)
		assert.Equal(t, "https://registry.test#app", g.get().Config["image.brisk.sources"])
		assert.NotContains(t, result.String(), secret)
		assert.Contains(t, result.Warnings(), `"environment.KEY" holds only the text (hidden)`)
	})
}
