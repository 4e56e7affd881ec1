package lxdobjects_test

import (
	"fmt"
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/brisk-virt/brisk.virt/pkg/module"
	"github.com/brisk-virt/brisk.virt/tests/faults"
	"github.com/brisk-virt/brisk.virt/tests/harness"
	"github.com/brisk-virt/brisk.virt/tests/lab"
)

// subject is one object of a history, with the options that every task on it needs.
type subject struct {
	thing
	options args
	// mergeOption is set for a module that replaces the configuration unless it is told to merge.
	mergeOption string
	// planted is what the object must keep until it is deleted.
	planted faults.Planted
}

var historyKeys = []string{"user.a", "user.b", "user.c"}

func TestRandomHistoryOfObjects(t *testing.T) {
	lab.Use(t, lab.VersionsOf(t)) // The slow tier has more tasks, so this is not treated as a repeat.
	onBoth(t, func(t *testing.T, s site) {
		subjects := []*subject{
			{thing: s.profile(), mergeOption: "merge_profile"}, {thing: s.project(), mergeOption: "merge_project"},
			{thing: s.network(), options: macvlan}, {thing: s.pool(), options: args{"driver": "dir"}}, {thing: s.volume()},
			{thing: s.acl()}, {thing: s.forward("lxdbr0")},
		}
		var paths []string
		for _, each := range subjects {
			paths = append(paths, each.path)
		}
		faults.History{
			State: s.watch(paths...), Share: 4,
			Next:    func(random *rand.Rand) (harness.Task, func()) { return faults.Pick(random, subjects...).wish(random) },
			Disturb: func(random *rand.Rand) { faults.Pick(random, subjects...).disturb(random) },
			Planted: func() faults.Planted {
				planted := s.bystanders()
				for _, each := range subjects {
					planted = planted.With(each.planted)
				}
				return planted
			},
		}.Play(t)
	})
}

func (o *subject) disturb(random *rand.Rand) {
	now := o.get(o.path)
	switch {
	case now == nil:
	case random.IntN(4) == 0:
		o.Query(o.t, "DELETE", "/1.0/"+o.path, nil, nil)
		o.planted = nil
	default:
		now["description"], now["config"].(args)[faults.Pick(random, historyKeys...)] = "by hand", "by hand"
		o.Query(o.t, "PUT", "/1.0/"+o.path, now, nil)
		if o.planted = o.plantSecret("user.password"); now["content_type"] != nil {
			o.planted = o.planted.With(plantFile(o.t, o.folder()))
		}
	}
}

// wish makes up a task, and works out by itself what the object must look like afterwards.
func (o *subject) wish(random *rand.Rand) (harness.Task, func()) {
	if random.IntN(6) == 0 {
		o.planted = nil
		return o.want(absent), func() { require.Nil(o.t, o.state()) }
	}
	before, task := o.get(o.path), o.want(o.options)
	description, _ := before["description"].(string)
	if random.IntN(2) == 0 {
		description = faults.Pick(random, "", "plain", faults.AwkwardText)
		task.Args["description"] = description
	}
	merge := o.mergeOption == "" || random.IntN(2) == 0
	if o.mergeOption != "" {
		task.Args[o.mergeOption] = merge
	}
	config, expected := args{}, args{}
	if parent := harness.Result(o.options).At("config", "parent"); parent != nil {
		config["parent"] = parent
	}
	for _, key := range historyKeys {
		if expected[key] = nil; merge {
			expected[key] = before.At("config", key)
		}
		if random.IntN(2) == 0 {
			value := faults.Pick[any](random, nil, "", 7, true, "two\nlines\n", " spaced ")
			if config[key], expected[key] = value, fmt.Sprint(value); value == nil || value == "" {
				expected[key] = nil
			}
		}
	}
	if o.planted != nil && (!merge || random.IntN(2) == 0) {
		config["user.password"] = module.Hidden
	}
	task.Args["config"] = config
	return task, func() {
		now := o.get(o.path)
		require.Equal(o.t, description, now["description"])
		for key, value := range expected {
			require.Equal(o.t, value, now.At("config", key), key)
		}
	}
}

func TestRandomHistoryOfImages(t *testing.T) {
	lab.Use(t, lab.VersionsOf(t)) // The slow tier has more tasks, so this is not treated as a repeat.
	onBoth(t, func(t *testing.T, s site) {
		aliases := []string{unique("a"), unique("b/")}
		var images []thing
		var paths []string
		for range 2 {
			path, fingerprint := imageFile(t)
			images, paths = append(images, s.image(fingerprint, args{"path": path})), append(paths, "images/"+fingerprint)
		}
		secrets := map[string]faults.Planted{}
		faults.History{
			State: s.watch(paths...), Share: 4,
			Planted: func() faults.Planted {
				return s.bystanders().With(secrets[images[0].name]).With(secrets[images[1].name])
			},
			Disturb: func(random *rand.Rand) {
				if image := faults.Pick(random, images...); s.get(image.path) != nil {
					secrets[image.name] = image.plantSecret("api_token")
				}
				_ = s.TryQuery("DELETE", "/1.0/images/aliases/"+faults.Pick(random, aliases...), nil, nil) // it may not exist
			},
			Next: func(random *rand.Rand) (harness.Task, func()) {
				image := faults.Pick(random, images...)
				if random.IntN(4) == 0 {
					delete(secrets, image.name)
					return image.want(absent), func() { require.Nil(t, image.state()) }
				}
				alias, purge, public := faults.Pick(random, aliases...), random.IntN(2) == 0, random.IntN(2) == 0
				return image.want(args{"aliases": alias, "purge_aliases": purge, "public": public}), func() {
					require.Equal(t, []any{image.name, public}, []any{s.get("images/aliases/" + alias)["target"], image.at("public")})
					if purge {
						require.Len(t, image.at("aliases"), 1)
					}
				}
			},
		}.Play(t)
	})
}
