// Package ansible tests the installed collection under the real Ansible.
package ansible

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/brisk-virt/brisk.virt/tests/harness"
	"github.com/brisk-virt/brisk.virt/tests/lab"
)

func TestMain(m *testing.M) { lab.Main(m) }

type vars = map[string]any

// versions returns one Ansible in the quick tier, and the others when the slow tier repeats the test.
func versions(t *testing.T) []lab.Ansible {
	t.Helper()
	switch {
	case testing.Short():
		return []lab.Ansible{lab.AnyAnsible(t)}
	case lab.IsRepeat(t):
		return lab.Ansibles(t)[1:]
	}
	return lab.Ansibles(t)
}

func eachAnsible(t *testing.T, test func(*testing.T, lab.Ansible)) {
	t.Helper()
	withAnsibles(t, versions(t), test)
}

// upToTheNewest is like eachAnsible, but adds Ansible's next version. It is for tests that depend on Ansible's internals.
func upToTheNewest(t *testing.T, test func(*testing.T, lab.Ansible)) {
	t.Helper()
	if testing.Short() {
		eachAnsible(t, test)
	} else {
		withAnsibles(t, append(versions(t), lab.NewestAnsible(t)), test)
	}
}

func withAnsibles(t *testing.T, ansibles []lab.Ansible, test func(*testing.T, lab.Ansible)) {
	t.Helper()
	t.Parallel()
	for _, ansible := range ansibles {
		t.Run(ansible.Version, func(t *testing.T) {
			t.Parallel()
			test(t, ansible)
		})
	}
}

// host is a target with an empty home and no Python.
type host struct {
	home string
	vars map[string]string
	// env is for ansible-playbook.
	env []string
}

const noPython = "/nonexistent/python"

func localHost(t *testing.T) host {
	t.Helper()
	home := lab.SharedDir(t, "target")
	return host{home: home, env: []string{"HOME=" + home}, vars: map[string]string{
		"ansible_connection": "local", "ansible_remote_tmp": home + "/tmp", "ansible_async_dir": home + "/jobs",
		"ansible_python_interpreter": noPython, "ansible_local_become_success_timeout": "300",
	}}
}

// launcherHost is a local host whose tasks go through the launcher, as those of a remote host do.
func launcherHost(t *testing.T) host {
	t.Helper()
	h := localHost(t)
	h.vars["ansible_sh_interpreter"] = "/bin/sh"
	return h
}

func sshHost(server *lab.SSHHost) host {
	h := host{home: server.Home, vars: server.Vars()}
	h.vars["ansible_python_interpreter"] = noPython
	return h
}

func (h host) cache() string { return filepath.Join(h.home, ".cache/brisk-virt") }

// line is the host's line in an inventory.
func (h host) line(name string) string {
	for _, key := range slices.Sorted(maps.Keys(h.vars)) {
		name += fmt.Sprintf(" %s=%q", key, h.vars[key])
	}
	return name + "\n"
}

// run fills in what a play lacks: this host as "target", the variable url, and a task that changes nothing.
func (h host) run(t *testing.T, play harness.Play) harness.PlayResult {
	t.Helper()
	if play.File == "" && play.Text == "" {
		play.Text = playOf(idleTask)
	}
	all := vars{"url": lab.LXD(t).URL()}
	if play.Ansible.Mitogen {
		all["ansible_python_interpreter"] = "/usr/bin/python3"
	}
	maps.Copy(all, play.Vars)
	play.Vars, play.Inventory, play.Env = all, h.line("target")+play.Inventory, slices.Concat(h.env, play.Env)
	return harness.Playbook(t, play)
}

func (h host) ok(t *testing.T, play harness.Play) harness.PlayResult {
	t.Helper()
	result := h.run(t, play)
	require.Zero(t, result.Status, result.Output)
	require.NotEmpty(t, result.Tasks, result.Output)
	return result
}

// fails returns the one-line message of the play's last task.
func (h host) fails(t *testing.T, play harness.Play) string {
	t.Helper()
	result := h.run(t, play)
	require.Equal(t, 1, result.Failed, result.Output)
	msg := fmt.Sprint(result.Tasks[len(result.Tasks)-1].Result["msg"])
	require.NotContains(t, msg, "\n")
	return msg
}

const idleTask = `{name: idle, brisk.virt.lxd_container: {name: never-made, state: absent, url: "{{ url }}"}}`

func withKeyword(task, keyword string) string { return "{" + keyword + ", " + task[1:] }

func playOf(tasks ...string) string {
	return "[{hosts: all, gather_facts: false, tasks: [" + strings.Join(tasks, ", ") + "]}]"
}

// cachedBinary returns the path of the one file that a cache must hold.
func cachedBinary(t *testing.T, cache string) string {
	t.Helper()
	entries, err := os.ReadDir(cache)
	require.NoError(t, err)
	require.Len(t, entries, 1)
	require.Regexp(t, `^brisk-virt-\w+-\w+-\w+\.\d+$`, entries[0].Name())
	return filepath.Join(cache, entries[0].Name())
}

func userCache(dir string) string { return fmt.Sprintf("%s/brisk-virt-%d", dir, os.Geteuid()) }

var instances atomic.Int32

func newInstanceName() string { return fmt.Sprint("play", instances.Add(1)) }

type instance struct {
	Status, Description string
	Config              map[string]string
}

func readInstance(t *testing.T, name string) (found instance) {
	t.Helper()
	lab.LXD(t).Query(t, "GET", "/1.0/instances/"+name, nil, &found)
	return found
}

func readFile(t *testing.T, path string) string {
	t.Helper()
	content, err := os.ReadFile(path)
	require.NoError(t, err)
	return string(content)
}

func writeFile(t *testing.T, path, content string, mode os.FileMode) string {
	t.Helper()
	require.NoError(t, os.MkdirAll(filepath.Dir(path), 0o755))
	require.NoError(t, os.WriteFile(path, []byte(content), mode))
	require.NoError(t, os.Chmod(path, mode))
	return path
}
