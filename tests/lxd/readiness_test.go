package lxd_test

import (
	"errors"
	"slices"
	"testing"

	"github.com/canonical/lxd/shared/api"
	"github.com/stretchr/testify/assert"

	"github.com/brisk-virt/brisk.virt/tests/harness"
	"github.com/brisk-virt/brisk.virt/tests/lab"
)

func TestWaitingIsNoChange(t *testing.T) {
	onBoth(t, func(t *testing.T, s site) {
		g := s.guest().in("started")
		result := harness.Unchanged(t, g.want(args{"wait_is_ready": true, "wait_for_cloud_init": true}), g.state)
		assert.Equal(t, "not installed", result.At("cloud_init", "status"))
	})
}

func TestReadinessWaitsForTheAgent(t *testing.T) {
	t.Parallel()
	f := newFake(t, api.Stopped)
	probes, answersAt := 0, 4
	f.set(func() {
		f.guest = func([]string) (string, int, error) {
			if probes++; probes < answersAt {
				return "", -1, errors.New("VM agent isn't currently running")
			}
			return "", 0, nil
		}
	})
	f.task(args{"wait_is_ready": true}).OK(t)
	f.set(func() {
		assert.Equal(t, answersAt, probes)
		answersAt = 1 << 30
	})
	f.task(args{"wait_is_ready": true, "ready_timeout": 1}).Fails(t, "agent isn't currently running", "ready_timeout")
}

func TestCloudInitFormats(t *testing.T) {
	t.Parallel()
	type answer struct {
		stdout string
		code   int
	}
	degraded := `{"status": "done", "extended_status": "degraded done", "errors": [], "recoverable_errors": {"WARNING": ["odd key"]}}`
	for name, c := range map[string]struct {
		// answers come in turn, and the last one stays. Without json, --format is a usage error.
		answers         []answer
		json            bool
		status, mention string
	}{
		"22.3 done":     {[]answer{{"status: not run\n", 0}, {"status: running\n", 0}, {"status: done\ndetail:\nDataSourceLXD\n", 0}}, false, "done", ""},
		"22.3 error":    {[]answer{{"status: error\ntime: Thu\ndetail:\n('scripts-user', RuntimeError())\n", 1}}, false, "error", "scripts-user"},
		"22.4 crash":    {[]answer{{"", 1}, {`{"status": "not run"}`, 0}, {`{"status": "done", "errors": []}`, 0}}, true, "done", ""},
		"23.4 degraded": {[]answer{{`{"status": "running", "recoverable_errors": {"WARNING": ["odd key"]}}`, 2}, {degraded, 2}}, true, "degraded", "odd key"},
		"Ubuntu 22.04":  {[]answer{{degraded, 0}}, true, "degraded", "odd key"},
		"24.1 error":    {[]answer{{`{"status": "not started"}`, 0}, {`{"status": "error", "errors": ["no mirror"]}`, 1}}, true, "error", "no mirror"},
		"disabled":      {[]answer{{`{"status": "disabled", "boot_status_code": "disabled-by-marker-file"}`, 0}}, true, "disabled", ""},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFake(t, api.Running)
			f.set(func() {
				f.guest = func(command []string) (string, int, error) {
					if !c.json && slices.Contains(command, "--format") {
						return "", 2, nil
					}
					next := c.answers[0]
					if len(c.answers) > 1 {
						c.answers = c.answers[1:]
					}
					return next.stdout, next.code, nil
				}
			})
			result := f.task(args{"wait_for_cloud_init": true}).Run(t)
			assert.Equal(t, c.status, result.At("cloud_init", "status"), result)
			assert.Equal(t, c.status == "error", result.Failed())
			assert.Contains(t, result.Msg()+result.Warnings(), c.mention)
		})
	}
}

func TestRealCloudInit(t *testing.T) {
	lab.Slow(t)
	onBoth(t, func(t *testing.T, s site) {
		s.ImportCloudInit(t)
		boot := func(g guest, command string) harness.Task {
			return g.want(args{"source": "cloud-init", "wait_for_cloud_init": true, "config": args{"user.user-data": "#cloud-config\nruncmd: ['" + command + "']\n"}})
		}
		g := s.guest()
		task := boot(g, "touch /waiting; until test -e /go; do sleep 0.2; done; touch /done")
		task.With(args{"wait_for_cloud_init": false, "wait_is_ready": true}).OK(t)
		g.exec("timeout 240 sh -c 'until test -e /waiting; do sleep 0.2; done'")
		// On a busy machine the last probe may not finish in time, and then the error names no stage.
		eventually(t, "a timeout names the stage", func() bool {
			result := task.With(args{"cloud_init_timeout": 1}).Fails(t, "after 1 s", "cloud_init_timeout")
			return result.At("cloud_init", "status") == "running" && assert.Contains(t, result.Msg(), "modules-final")
		})
		g.exec("touch /go")
		result := task.OK(t)
		assert.False(t, result.Changed())
		assert.Equal(t, "done", result.At("cloud_init", "status"))
		g.exec("test -e /done")

		result = boot(s.guest(), "exit 3").Fails(t, "cloud-init failed", "scripts-user", "already done: create, start")
		assert.NotEmpty(t, result.Strings("cloud_init", "errors"))
	})
}
