package inside_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/brisk-virt/brisk.virt/tests/faults"
	"github.com/brisk-virt/brisk.virt/tests/harness"
)

func script(text string) args { return args{"argv": []string{"sh", "-c", text}} }

func TestExec(t *testing.T) {
	onBoth(t, func(t *testing.T, s site) {
		g := s.running().addUser()
		exec := g.task("exec", nil)
		assert.Equal(t, faults.AwkwardText, exec.With(args{"argv": []string{"printf", "%s", faults.AwkwardText}}).OK(t)["stdout"])
		assert.Equal(t, "$HOME|a b|*|", exec.With(args{"cmd": `printf '%s|' $HOME "a b" *`}).OK(t)["stdout"])
		assert.Equal(t, "in\n", exec.With(args{"cmd": "cat", "stdin": "in", "strip_empty_ends": false}).OK(t)["stdout"])

		who := exec.With(script(`echo $(id -u):$(id -g) $HOME $PWD $N`)).With(args{"user": "app", "environment": args{"N": 1}})
		assert.Equal(t, "1000:50 /home/app /home/app 1", who.OK(t)["stdout"])
		assert.Equal(t, "1000:0 /home/app /mnt 1", who.With(args{"chdir": "/mnt", "group": "root"}).OK(t)["stdout"])

		for code, rc := range map[string]float64{"3": 3, "127": 127} {
			failed := exec.With(script("echo out; echo err >&2; exit "+code)).Fails(t, "non-zero return code")
			assert.Subset(t, failed, args{"rc": rc, "stdout": "out", "stderr": "err", "changed": true})
		}
		assert.Equal(t, 127.0, exec.With(args{"cmd": "no-such-program"}).Fails(t, "lacks a program")["rc"])

		state := g.tree("/mnt")
		harness.Converges(t, exec.With(args{"cmd": "touch made.1", "chdir": "/mnt", "creates": "made.*"}), state)
		harness.Converges(t, exec.With(args{"cmd": "rm /mnt/made.1", "removes": "/mnt/made.1"}), state)
		harness.Blocked(t, exec.With(args{"cmd": "touch /mnt/x", "creates": "/mnt/x", "chdir": "/no"}), state, "/no does not exist")
		harness.Blocked(t, exec.With(args{"cmd": "touch /mnt/x", "creates": "/mnt/x", "user": "nobody"}), state, `"nobody" does not exist`)
		assert.False(t, exec.With(args{"cmd": "touch /mnt/x"}).InCheckMode().OK(t).Changed())
		assert.Empty(t, g.sh("ls /mnt"))
	})
}

func TestLogsHideTheEnvironmentAndTheCommandsOfOthers(t *testing.T) {
	onBoth(t, func(t *testing.T, s site) {
		g, secret := s.running(), faults.KnownBytes()
		g.CLI(t, "config", "set", g.name, "environment.SHOP_DSN="+secret)
		exec := g.task("exec", args{"cmd": "true", "environment": args{"DSN": secret}})
		exec.Verbosity = 4
		result := exec.OK(t)
		assert.Contains(t, result.String(), "/exec")
		assert.NotContains(t, result.String(), secret)

		other := g.Command("exec", g.name, "--", "sh", "-c", "touch /mnt/begun; sleep 600 # "+secret)
		require.NoError(t, other.Start())
		defer func() { _, _ = other.Process.Kill(), other.Wait() }()
		g.sh("timeout 120 sh -c 'until [ -e /mnt/begun ]; do usleep 50000; done'")
		result = harness.Task{Module: "lxd_container", Args: args{"url": g.URL(), "name": g.name}, Verbosity: 4}.OK(t)
		assert.Contains(t, result.String(), "Executing command")
		assert.NotContains(t, result.String(), secret)
	})
}

func TestExecLimits(t *testing.T) {
	t.Parallel()
	g := anySite(t).running()
	flood := g.task("exec", script("head -c 9000000 /dev/zero | tr '\\0' x")).OK(t)
	assert.Equal(t, 8<<20, strings.Count(flood["stdout"].(string), "x"))
	assert.Contains(t, flood.Warnings(), "only the first 8 MiB")

	killed := g.task("exec", args{"cmd": "sleep 7777", "timeout": 2}).Fails(t, "killed after 2 s")
	assert.True(t, killed.Changed())
	g.sh(`timeout 120 sh -c 'while ps | grep -q "sleep 777[7]"; do usleep 50000; done'`)

	g.stop()
	g.task("exec", args{"cmd": "true"}).Fails(t, "is stopped; start it first")
}

func TestExecAnswersAsCommandDoes(t *testing.T) {
	onlyOnce(t)
	g := anySite(t).running()
	var tasks []args
	cases := map[string]args{
		"plain": {"cmd": "echo 'a  b'"}, "created": {"cmd": "false", "creates": "/etc"}, "removed": {"cmd": "false", "removes": "/no/such"},
		"checked": {"cmd": "true"}, "checked with a guard": {"cmd": "true", "creates": "/no/such"},
	}
	for name, options := range cases {
		check := strings.HasPrefix(name, "checked")
		tasks = append(tasks, args{"command": options, "check_mode": check, "register": "theirs"},
			args{"brisk.virt.lxd_exec": g.task("exec", options).Args, "check_mode": check, "register": "ours"},
			args{"name": name, "debug": args{"msg": args{"ours": "{{ ours }}", "theirs": "{{ theirs }}"}}})
	}
	result := play(t, harness.Play{Text: asJSON(t, []args{{"hosts": "localhost", "gather_facts": false, "tasks": tasks}})})
	for name := range cases {
		both := harness.Result(result.Task(t, name))
		for _, key := range strings.Fields("changed skipped failed rc cmd msg stdout stdout_lines stderr stderr_lines") {
			assert.Equal(t, both.At("msg", "theirs", key), both.At("msg", "ours", key), "%s of %s", key, name)
		}
	}
}
