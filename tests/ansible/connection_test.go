package ansible

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/brisk-virt/brisk.virt/tests/harness"
	"github.com/brisk-virt/brisk.virt/tests/lab"
)

func TestKeywordsLocally(t *testing.T) {
	upToTheNewest(t, func(t *testing.T, ansible lab.Ansible) { useKeywords(t, ansible, localHost(t)) })
}

func TestKeywordsOverSSH(t *testing.T) {
	withAnsibles(t, lab.Ansibles(t), func(t *testing.T, ansible lab.Ansible) { useKeywords(t, ansible, sshHost(lab.SSH(t))) })
}

func useKeywords(t *testing.T, ansible lab.Ansible, target host) {
	t.Helper()
	name, delegate := newInstanceName(), sshHost(lab.SSH(t))
	if ansible.Mitogen && target.vars["ansible_connection"] == "local" {
		// Mitogen ignores ansible_async_dir, and 0.3.3 reaches a delegate with the target's SSH arguments.
		delete(target.vars, "ansible_async_dir")
		target.vars["ansible_ssh_common_args"] = delegate.vars["ansible_ssh_common_args"]
	}
	delegate.vars["brisk_virt_cache_dir"], delegate.vars["folder"] = "~/{{ folder }}", "delegate"
	result := target.ok(t, harness.Play{
		Ansible: ansible, File: "tests/ansible/testdata/keywords.yml", Inventory: delegate.line("delegate"),
		Vars: vars{"instance": name, "lxd_dir": lab.LXD(t).Dir},
		Args: []string{"--diff", "--vault-password-file", writeFile(t, filepath.Join(t.TempDir(), "password"), "lab", 0o600)},
	})

	statuses := map[string]string{}
	for _, task := range result.Tasks {
		statuses[task.Task] = task.Status
	}
	assert.Equal(t, map[string]string{
		"Check": "changed", "Create": "changed", "Repeat by the short name": "ok", "Loop": "changed", "Environment": "ok",
		"Defaults": "ok", "Defaults by the short name": "ok", "Templated action": "ok", "Delegate": "ok",
		"Async": "changed", "Fail": "ignored",
	}, statuses)
	assert.Contains(t, result.Task(t, "Fail")["msg"], "value of state must be one of")
	assert.Regexp(t, `(?m)^\+ +"state": "started"`, result.Output)
	if !ansible.Mitogen { // Mitogen causes warnings of its own
		assert.NotContains(t, result.Output, "WARNING")
	}

	made := readInstance(t, name)
	assert.Equal(t, "Running", made.Status)
	assert.Equal(t, "in the background", made.Description)
	assert.Subset(t, made.Config, map[string]string{
		"user.vault": "from the vault", "user.unsafe": "{{ kept }}", "user.item1": "1", "user.item2": "2",
	})
	if target.vars["ansible_connection"] == "local" {
		controllerBinary(t, target)
	} else {
		cachedBinary(t, target.cache())
	}
	cachedBinary(t, userCache(target.home+"/async"))
	cachedBinary(t, userCache(delegate.home+"/delegate"))
}

func sessions(t *testing.T, server *lab.SSHHost) int {
	t.Helper()
	return strings.Count(readFile(t, server.LogPath), "Starting session")
}

func TestWarmTaskIsOneRemoteCommand(t *testing.T) {
	upToTheNewest(t, func(t *testing.T, ansible lab.Ansible) {
		server := lab.SSH(t)
		target := sshHost(server)
		target.ok(t, harness.Play{Ansible: ansible})
		assert.Equal(t, 3, sessions(t, server), "a cold task is a miss, an upload and a run")

		with := func(settings string) string { return withKeyword(idleTask, "vars: {"+settings+"}") }
		target.ok(t, harness.Play{Ansible: ansible, Text: playOf(idleTask, with("ansible_pipelining: true"), with("ansible_pipelining: false"))})
		assert.Equal(t, 6, sessions(t, server))
		assert.NoDirExists(t, target.home+"/.ansible")
	})
}

func TestPipeliningIsLeftOffWhereItWouldHarm(t *testing.T) {
	eachAnsible(t, func(t *testing.T, ansible lab.Ansible) {
		lab.Slow(t)
		for name, play := range map[string]harness.Play{
			"a forced terminal": {Vars: vars{"ansible_ssh_extra_args": "-tt"}},
			"the setting":       {Vars: vars{"brisk_virt_pipelining": "no"}},
			"kept files":        {Env: []string{"ANSIBLE_KEEP_REMOTE_FILES=1"}},
		} {
			target := sshHost(lab.SSH(t))
			play.Ansible = ansible
			target.ok(t, play)
			cachedBinary(t, target.cache())
			left, err := os.ReadDir(target.home + "/.ansible/tmp")
			require.NoError(t, err, name)
			assert.Equal(t, name == "kept files", len(left) > 0, name)
		}
	})
}

func TestTwentyForksFillOneCache(t *testing.T) {
	lab.BeyondQuickTier(t)
	eachAnsible(t, func(t *testing.T, ansible lab.Ansible) {
		for _, target := range []host{launcherHost(t), sshHost(lab.SSH(t))} {
			if testing.Short() && target.vars["ansible_connection"] == "ssh" {
				continue
			}
			result := target.ok(t, harness.Play{Ansible: ansible, Inventory: target.line("fork[2:20]"), Args: []string{"--forks=20"}})
			assert.Len(t, result.Tasks, 20)
			cachedBinary(t, target.cache())
		}
	})
}

func TestRedirectFromAnotherCollection(t *testing.T) {
	eachAnsible(t, func(t *testing.T, ansible lab.Ansible) {
		standIn := t.TempDir()
		writeFile(t, standIn+"/ansible_collections/stand/in_for/meta/runtime.yml",
			"plugin_routing: {modules: {old: {redirect: brisk.virt.lxd_container}}}", 0o644)
		result := localHost(t).ok(t, harness.Play{
			Ansible: ansible, Collections: standIn + ":" + harness.Install(t, ansible),
			Text: playOf(strings.Replace(idleTask, "brisk.virt.lxd_container", "stand.in_for.old", 1)),
		})
		assert.Equal(t, "absent", result.Task(t, "idle")["old_state"])
	})
}

func TestPlainBinaryModule(t *testing.T) {
	eachAnsible(t, func(t *testing.T, ansible lab.Ansible) {
		dir, name := t.TempDir(), newInstanceName()
		writeFile(t, dir+"/library/lxd_container", readFile(t, harness.Binary(t)), 0o755)
		task := fmt.Sprintf(`{lxd_container: {name: %s, state: present, source: {type: none}, url: "{{ url }}"}}`, name)
		target := localHost(t)
		result := target.ok(t, harness.Play{
			Ansible: ansible, File: writeFile(t, dir+"/play.yml", playOf(task, task), 0o644), Collections: t.TempDir(),
		})
		assert.Equal(t, 1, result.Changed)
		assert.Equal(t, "Stopped", readInstance(t, name).Status)
		assert.NoDirExists(t, target.cache())
	})
}
