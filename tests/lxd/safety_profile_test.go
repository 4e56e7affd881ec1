package lxd_test

import (
	"testing"
	"time"

	"github.com/canonical/lxd/shared/api"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/brisk-virt/brisk.virt/tests/harness"
	"github.com/brisk-virt/brisk.virt/tests/lab"
)

func (s site) profileTask(name string, devices args) harness.Task {
	return s.task("lxd_profile", args{"name": name, "merge_profile": true, "devices": devices})
}

func (s site) profileState(name string) harness.State {
	return func() any {
		var profile api.Profile
		s.Query(s.t, "GET", "/1.0/profiles/"+name, nil, &profile)
		return profile.Writable()
	}
}

func extraNIC(name string) args {
	return args{name: args{"type": "nic", "nictype": "p2p", "name": name}}
}

func TestSafetySlowProfileEditIsAwaited(t *testing.T) {
	onOwn(t, func(t *testing.T, s site) {
		g := s.guest().in("started")
		// The second stall is long enough for the status Error, in which the server would pass the instance over.
		for nic, stall := range map[string]struct {
			method string
			span   time.Duration
		}{"eth1": {"PUT", 4 * time.Second}, "eth2": {"GET", 12 * time.Second}} {
			task := s.profileTask("default", extraNIC(nic))
			slowed, done := g.stallAt(task.With(args{"api_timeout": 2}), stall.method, stall.span)
			slowed.OK(t)
			done()
			assert.Contains(t, g.exec("ip link"), nic)
			harness.Unchanged(t, task, s.profileState("default"))
		}
	})
}

func TestSafetyProfileEditCutShortByACrashIsNotTakenForDone(t *testing.T) {
	onOwn(t, func(t *testing.T, s site) {
		g, task, state := s.guest().in("started"), s.profileTask("default", extraNIC("eth1")), s.profileState("default")
		slowed, done := g.stallAt(task, "PUT", 4*time.Second)
		s.crashDuring(slowed, func() bool { return state().(api.ProfilePut).Devices["eth1"] != nil })
		done()
		require.NotContains(t, g.exec("ip link"), "eth1")
		harness.Blocked(t, task, state, "an edit of eth1 was saved but not confirmed", `instance "`+g.name+`"`, "profile unset default "+markKey)
		s.CLI(t, "restart", "--force", g.name)
		harness.Converges(t, task, state)
		assert.Contains(t, g.exec("ip link"), "eth1")
	})
}

func TestSafetyProfileEditThatAnInstanceRejectsIsNotTakenForDone(t *testing.T) {
	onBoth(t, func(t *testing.T, s site) {
		g, name := s.guest().in("started"), unique("p")
		s.CLI(t, "profile", "create", name)
		s.CLI(t, "profile", "add", g.name, name)
		state := s.profileState(name)
		share := func(device, source string) harness.Task {
			return s.profileTask(name, args{device: args{"type": "disk", "path": "/" + device, "source": source}})
		}
		if s.Kind == lab.KindIncus && lab.VersionsOf(t) == lab.Newest {
			// This server asks the instances before it saves anything.
			harness.Refuses(t, share("data", "/mistyped"), state, "Missing source path")
			return
		}
		assert.True(t, share("data", "/mistyped").Fails(t, "still saved").Changed())
		harness.Blocked(t, share("data", "/mistyped"), state, "may not have reached", g.name)
		assert.Empty(t, harness.Converges(t, share("data", lab.SharedDir(t, "share")), state).Warnings())
		assert.Contains(t, g.exec("cat /proc/mounts"), " /data ")

		share("more", "/mistyped").Fails(t, "still saved")
		harness.Converges(t, share("more", "/mistyped").With(args{"config": args{markKey: nil}}), state)
	})
}

// Virtual machines cannot run here, so a fake describes one that has the profile.
func TestSafetyProfileEditCostsNoInstanceItsData(t *testing.T) {
	t.Parallel()
	f := newFake(t, api.Stopped)
	devices := map[string]map[string]string{"vtpm": {"type": "tpm"}, "root": {"type": "disk", "path": "/", "pool": "default", "size": "20GiB"}}
	f.set(func() {
		f.instance.Project, f.instance.Profiles, f.instance.ExpandedDevices = "default", []string{"default", "big"}, devices
		f.objects["/1.0/instances"] = []*api.Instance{f.instance}
		f.objects["/1.0/profiles/big"] = args{"name": "big", "devices": devices, "used_by": []string{"/1.0/instances/vm"}}
		f.objects["/1.0/storage-pools/default"] = args{"driver": "lvm"}
	})
	edit := func(devices args) harness.Task {
		task := f.task(args{"name": "big", "devices": devices})
		task.Module = "incus_profile"
		return task
	}
	root := func(size string) any { return rootOf("default", size)["devices"].(args)["root"] }
	edit(args{"root": root("20GiB")}).Fails(t, `instance "vm"`, `erase the keys in the TPM "vtpm"`)
	edit(args{"root": root("5GiB"), "vtpm": devices["vtpm"]}).InCheckMode().Fails(t, `instance "vm"`, "never shrinks")
	assert.Empty(t, edit(args{"root": root("30GiB"), "vtpm": nil}).InCheckMode().OK(t).Warnings())

	f.set(func() { f.instance.Devices = devices })
	assert.Empty(t, edit(args{"root": root("5GiB")}).InCheckMode().OK(t).Warnings(), "the instance's own devices win")
}
