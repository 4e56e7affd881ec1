// Package integration runs the roles in targets/ with `ansible-test integration`, on the installed collection.
package integration

import (
	"encoding/json"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/brisk-virt/brisk.virt/modules"
	"github.com/brisk-virt/brisk.virt/tests/harness"
	"github.com/brisk-virt/brisk.virt/tests/lab"
)

// backEnd gives a server of its own to each target whose name starts with prefix.
type backEnd struct {
	prefix string
	start  func(*testing.T) setting
}

// setting leads a target to its server: env reaches every task, and vars are Ansible variables.
type setting struct {
	env  []string
	vars map[string]any
}

func backEnds() []backEnd {
	return []backEnd{
		{"lxd_", startLXD},
		{"incus_", startIncus},
		{"virt", startLibvirt},
		{"proxmox_", startProxmox},
	}
}

func TestMain(m *testing.M) { lab.Main(m) }

func TestTargets(t *testing.T) {
	newest := lab.AnyAnsible(t)
	targets, err := os.ReadDir("targets")
	require.NoError(t, err)
	for _, target := range targets {
		if !lab.IsRepeat(t) {
			startTarget(t, newest, target.Name(), strings.NewReplacer())
		}
		if testing.Short() {
			continue
		}
		if strings.HasPrefix(target.Name(), "lxd_") {
			startTarget(t, newest, target.Name(), toIncus)
		}
		for _, ansible := range lab.Ansibles(t) {
			if ansible.Bin != newest.Bin {
				startTarget(t, ansible, target.Name(), strings.NewReplacer())
			}
		}
	}
}

// toIncus makes the incus_* twin of an lxd_* target.
var toIncus = strings.NewReplacer("lxd_container", "incus_instance", "lxd_", "incus_")

func TestEveryModuleIsInATarget(t *testing.T) {
	files, err := filepath.Glob("targets/*/tasks/*.yml")
	require.NoError(t, err)
	var tasks strings.Builder
	for _, file := range files {
		text, err := os.ReadFile(file)
		require.NoError(t, err)
		tasks.WriteString(string(text) + toIncus.Replace(string(text)))
	}
	for _, m := range modules.All() {
		assert.True(t, strings.Contains(tasks.String(), "brisk.virt."+m.Name+":"), "no target calls %s", m.Name)
	}
}

func startTarget(t *testing.T, ansible lab.Ansible, source string, rename *strings.Replacer) {
	target := rename.Replace(source)
	i := slices.IndexFunc(backEnds(), func(b backEnd) bool { return strings.HasPrefix(target, b.prefix) })
	require.NotEqual(t, -1, i, "no back end runs the target %s", target)
	t.Run(target+"/"+ansible.Version, func(t *testing.T) {
		t.Parallel()
		_, err := os.Stat(filepath.Join(ansible.Bin, "ansible-test"))
		lab.Need(t, err == nil, "ansible-test "+ansible.Version)
		runTarget(t, ansible, source, rename, backEnds()[i].start(t))
	})
}

func copyRole(t *testing.T, from, to string, rename *strings.Replacer) {
	require.NoError(t, os.CopyFS(to, os.DirFS(from)))
	files, err := filepath.Glob(filepath.Join(to, "*/*.yml"))
	require.NoError(t, err)
	for _, file := range files {
		text, err := os.ReadFile(file)
		require.NoError(t, err)
		require.NoError(t, os.WriteFile(file, []byte(rename.Replace(string(text))), 0o600))
	}
}

func runTarget(t *testing.T, ansible lab.Ansible, source string, rename *strings.Replacer, server setting) {
	// Each target gets its own copy, because ansible-test reads its variables from the tree and writes into it.
	collection := filepath.Join(harness.InstallFrom(t, ansible, harness.Tarball(t)), "ansible_collections/brisk/virt")
	target := rename.Replace(source)
	role := filepath.Join(collection, "tests/integration/targets", target)
	copyRole(t, filepath.Join("targets", source), role, rename)
	writeJSON(t, filepath.Join(collection, "tests/integration/integration_config.yml"), server.vars)
	wrapTasks(t, role, server.env)

	cmd := harness.AnsibleCommand(t, ansible, "ansible-test", "integration", "--local", "--color", "no", "--diff", target)
	cmd.Dir = collection
	output, status := harness.Output(t, cmd)
	require.Zero(t, status, output)
	// The output is checked, because ansible-test also succeeds when it skips the target.
	require.Regexp(t, `testhost +: ok=[1-9]`, output)
}

// wrapTasks gives every task the environment, which ansible-test does not pass on.
// So a task that names no server reaches the lab's, and never the machine's own.
func wrapTasks(t *testing.T, role string, env []string) {
	environment := map[string]string{}
	for _, pair := range env {
		name, value, _ := strings.Cut(pair, "=")
		environment[name] = value
	}
	main := filepath.Join(role, "tasks/main.yml")
	require.NoError(t, os.Rename(main, filepath.Join(role, "tasks/wrapped-main.yml")))
	writeJSON(t, main, []map[string]any{{"import_tasks": "wrapped-main.yml", "environment": environment}})
}

func writeJSON(t *testing.T, path string, value any) {
	text, err := json.Marshal(value)
	require.NoError(t, err)
	require.NoError(t, os.WriteFile(path, text, 0o600))
}
