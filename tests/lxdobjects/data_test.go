package lxdobjects_test

import (
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/brisk-virt/brisk.virt/tests/harness"
)

func (o thing) snapshotOfVolume() thing {
	return o.thing("snapshot", o.path+"/snapshots", unique("s"), args{"pool": "default", "volume": o.name})
}

func TestVolumeSnapshots(t *testing.T) {
	onBoth(t, func(t *testing.T, s site) {
		volume := s.volume()
		snapshot, file := volume.snapshotOfVolume(), filepath.Join(volume.folder(), "ledger")
		snapshot.awaits(nil, volume.name, "does not exist")
		volume.byHand(args{"description": "kept", "config": args{"snapshots.expiry": "1d"}})
		require.NoError(t, os.WriteFile(file, []byte("old"), 0o600))
		snapshot.converges(nil)
		assert.WithinDuration(t, time.Now().AddDate(0, 0, 1), snapshot.time("expires_at"), time.Hour)
		snapshot.edit(func(object harness.Result) { object["description"] = "by hand" })
		snapshot.converges(args{"expiry": "never"})
		snapshot.converges(args{"expiry": "2w"})
		assert.WithinDuration(t, time.Now().AddDate(0, 0, 14), snapshot.time("expires_at"), time.Hour)
		assert.Equal(t, "by hand", snapshot.at("description"))
		snapshot.foresees(args{"instance": "web"}, "either")
		snapshot.foresees(args{"stateful": true}, "no memory")

		require.NoError(t, os.WriteFile(file, []byte("newer"), 0o600))
		restored := args{"state": "restored"}
		user := s.instance("default", args{"source": busybox})
		s.CLI(t, "storage", "volume", "attach", "default", volume.name, user, "/mnt")
		s.CLI(t, "start", user)
		snapshot.blocked(restored, user, "stop those first")
		s.CLI(t, "storage", "volume", "detach", "default", volume.name, user)
		s.CLI(t, "config", "device", "add", user, "data", "disk", "source="+volume.folder(), "path=/mnt")
		snapshot.blocked(restored, user, "through "+volume.folder())
		s.CLI(t, "stop", "--force", user)
		content := func() any {
			text, err := os.ReadFile(file)
			require.NoError(t, err)
			return string(text)
		}
		harness.Predicts(t, snapshot.want(restored), content)
		assert.Equal(t, []any{"old", "kept", "1d"}, []any{content(), volume.at("description"), volume.at("config", "snapshots.expiry")})
		snapshot.converges(absent)
	})
}

func TestPublishedImages(t *testing.T) {
	onBoth(t, func(t *testing.T, s site) {
		profile, alias := s.profile(), unique("app")
		builder := s.instance("default", args{"source": busybox})
		state := s.watch("images/aliases/" + alias)
		publish := func(task harness.Task) string {
			fingerprint := harness.Converges(t, task, state).At("image", "fingerprint").(string)
			s.track("images/" + fingerprint)
			return fingerprint
		}
		task := s.task("image", args{"instance": builder, "aliases": alias})
		harness.Lacks(t, task.With(args{"snapshot": "v1"}), state, `snapshot "`+builder+`/v1" does not exist`)
		first := publish(task)

		s.CLI(t, "start", builder)
		s.CLI(t, "exec", builder, "--", "sh", "-c", "echo built >/result")
		harness.Blocked(t, task, state, "stop it first")
		s.post("instances/"+builder+"/snapshots", args{"name": "v1"})
		task = task.With(args{"snapshot": "v1", "profiles": []string{profile.name, "default"}})
		harness.Lacks(t, task, state, profile.name)
		profile.byHand(args{"config": args{"user.role": "web"}})
		second := publish(task)
		assert.NotEqual(t, first, second)
		s.CLI(t, "delete", "--force", builder)
		harness.Unchanged(t, task, state)

		child := unique("c")
		s.instanceTask(child, args{"source": alias}).OK(t)
		assert.Equal(t, "web", s.get("instances/"+child).At("expanded_config", "user.role"))
		assert.Equal(t, "built\n", s.CLI(t, "file", "pull", child+"/result", "-"))
		harness.Converges(t, task.With(args{"profiles": "default"}), func() any { return s.get("images/" + second)["profiles"] })
	})
}

func TestInfoOfAllProjects(t *testing.T) {
	onBoth(t, func(t *testing.T, s site) {
		own, lean, volume := s.project(), s.project(), s.volume()
		own.byHand(nil)
		lean.byHand(args{"config": args{"features.profiles": "false", "features.storage.volumes": "false"}})
		volume.byHand(nil)
		name := s.instance(own.name, nil)
		s.track("instances/" + name + "?project=" + lean.name)
		s.post("instances?project="+lean.name, args{"name": name, "source": args{"type": "none"}})
		projectsOf := func(kind, name string) (projects []string) {
			for _, object := range s.task("info", args{"all_projects": true, "gather": kind, "name": name}).OK(t)[kind].([]any) {
				projects = append(projects, object.(args)["project"].(string))
			}
			return projects
		}
		both := slices.Sorted(slices.Values([]string{own.name, lean.name}))
		assert.Equal(t, both, projectsOf("instances", name))
		assert.Equal(t, both, projectsOf("storage_volumes", name))
		assert.Equal(t, []string{"default"}, projectsOf("storage_volumes", volume.name))
		assert.Equal(t, []string{"default"}, projectsOf("networks", "lxdbr0"))
		assert.Contains(t, projectsOf("profiles", "default"), own.name)
		assert.NotContains(t, projectsOf("profiles", "default"), lean.name)
		s.task("info", args{"all_projects": true, "project": own.name}).Fails(t, "drop one of them")
	})
}
