package lxdobjects_test

import (
	"fmt"
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/brisk-virt/brisk.virt/tests/faults"
	"github.com/brisk-virt/brisk.virt/tests/harness"
	"github.com/brisk-virt/brisk.virt/tests/lab"
)

func TestRandomHistoryOfSettingsAndClients(t *testing.T) {
	lab.Slow(t)
	onEach(t, emptyServer, func(t *testing.T, s site) {
		const plantedKey = "core.https_allowed_headers"
		keys, bytes := []string{"images.remote_cache_expiry", "images.auto_update_interval"}, faults.KnownBytes()
		s.Query(t, "PATCH", "/1.0", args{"config": args{plantedKey: bytes}}, nil)
		s.post("projects", args{"name": "shop"})
		client, _ := s.client()
		faults.History{
			Share: 8, State: func() any { return []any{s.settings(), client.state()} },
			Planted: func() faults.Planted {
				return faults.Planted{plantedKey: {Bytes: bytes, Read: func() string { return fmt.Sprint(s.settings()[plantedKey]) }}}
			},
			Disturb: func(random *rand.Rand) {
				s.Query(t, "PATCH", "/1.0", args{"config": args{faults.Pick(random, keys...): "99"}}, nil)
				if s.get(client.path) != nil {
					client.edit(func(object harness.Result) { object["name"] = "by hand" })
				}
			},
			Next: func(random *rand.Rand) (harness.Task, func()) {
				if random.IntN(2) == 0 {
					return client.randomTrust(random)
				}
				model, key, value := s.settings(), faults.Pick(random, keys...), faults.Pick[any](random, nil, 3, "30")
				if model[key] = fmt.Sprint(value); value == nil {
					delete(model, key)
				}
				return s.task("server", args{"config": args{key: value}}), func() { assert.Equal(t, model, s.settings()) }
			},
		}.Play(t)
	})
}

func (o thing) randomTrust(random *rand.Rand) (harness.Task, func()) {
	if random.IntN(4) == 0 {
		return o.want(absent), func() { assert.Nil(o.t, o.state()) }
	}
	name, projects := faults.Pick(random, "ci", "laptop"), faults.Pick(random, []string{"shop"}, []string{"shop", "default"})
	return o.want(args{"name": name, "projects": projects}), func() {
		now := o.get(o.path)
		assert.Equal(o.t, []any{name, true}, []any{now["name"], now["restricted"]})
		assert.ElementsMatch(o.t, projects, now["projects"])
	}
}
