package lxd_test

import (
	"fmt"
	"math/rand/v2"
	"testing"

	"github.com/canonical/lxd/shared/api"
	"github.com/stretchr/testify/assert"

	"github.com/brisk-virt/brisk.virt/tests/faults"
	"github.com/brisk-virt/brisk.virt/tests/harness"
	"github.com/brisk-virt/brisk.virt/tests/lab"
)

func TestRandomHistoryOfAnInstance(t *testing.T) {
	lab.Use(t, lab.VersionsOf(t)) // The slow tier has more tasks, so this is not treated as a repeat.
	onBoth(t, func(t *testing.T, s site) {
		g := s.guest()
		disk, outside := s.plantedVolume()
		outside = outside.With(s.guest().empty().plant())
		// What is planted in the instance itself must last until a task deletes it.
		var inside faults.Planted
		faults.History{
			State: g.state, Share: 2,
			Disturb: func(random *rand.Rand) {
				g.disturb(random)
				if random.IntN(2) == 0 && g.status() == "Stopped" {
					g.attach("data", disk)
					inside = inside.With(g.snapshot(unique("s")))
				}
			},
			Next: func(random *rand.Rand) (harness.Task, func()) {
				task, holds := g.randomWish(random)
				if task.Args["state"] == "absent" {
					inside = nil
				} else if status := g.status(); status != "absent" && status != "Frozen" {
					inside = inside.With(g.plant())
				}
				return task, holds
			},
			Planted: func() faults.Planted { return outside.With(inside) },
		}.Play(t)
	})
}

func (g guest) disturb(random *rand.Rand) {
	switch status := g.status(); {
	case status == "absent":
		g.in("stopped")
	case random.IntN(2) == 0 && status != "Frozen":
		g.edit(func(settings *api.InstancePut) {
			settings.Description = fmt.Sprint("outside ", random.IntN(9))
			settings.Config[faults.Pick(random, "user.a", "user.outside")] = fmt.Sprint(random.IntN(9))
			settings.Devices["outside"] = map[string]string{"type": "none"}
		})
	default:
		g.power(map[string]string{"Stopped": "start", "Running": "stop", "Frozen": "unfreeze"}[status])
	}
}

// randomWish keeps a model of its own, so that it also notices a lost setting.
func (g guest) randomWish(random *rand.Rand) (harness.Task, func()) {
	state := faults.Pick(random, "started", "stopped", "frozen", "absent", "present", "present", "present")
	options := args{"state": state, "force_stop": true}
	model := g.get()
	if model == nil {
		model = &api.Instance{Status: "Stopped", Config: map[string]string{}, Devices: map[string]map[string]string{}}
	}
	if random.IntN(3) > 0 {
		key, value := faults.Pick(random, "user.a", "user.b"), faults.Pick[any](random, 1, true, "x y", "")
		options["config"], model.Config[key] = args{key: value}, fmt.Sprint(value)
	}
	if random.IntN(3) == 0 {
		model.Description = faults.Pick(random, "", "one", "two")
		options["description"] = model.Description
	}
	if random.IntN(3) == 0 {
		name, merge := faults.Pick(random, "d1", "d2"), random.IntN(2) == 0
		if !merge {
			clear(model.Devices)
		}
		model.Devices[name] = map[string]string{"type": "none"}
		options["devices"], options["merge_devices"] = args{name: model.Devices[name]}, merge
	}
	status := map[string]string{"started": "Running", "stopped": "Stopped", "frozen": "Frozen", "absent": "absent", "present": model.Status}[state]
	return g.want(options), func() {
		assert.Equal(g.t, status, g.status())
		if now := g.get(); now != nil {
			assert.Equal(g.t, model.Description, now.Description)
			assert.Equal(g.t, model.Devices, now.Devices)
			for _, key := range []string{"user.a", "user.b", "user.outside"} {
				assert.Equal(g.t, model.Config[key], now.Config[key], key)
			}
		}
	}
}
