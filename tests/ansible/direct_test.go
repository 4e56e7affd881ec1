package ansible

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/brisk-virt/brisk.virt/tests/harness"
	"github.com/brisk-virt/brisk.virt/tests/lab"
)

// controllerBinary returns the path of the one binary that a local host has unpacked as the controller.
func controllerBinary(t *testing.T, h host) string {
	t.Helper()
	found, err := filepath.Glob(h.home + "/.ansible/brisk-virt/*/*")
	require.NoError(t, err)
	require.Len(t, found, 1)
	return found[0]
}

func TestLocalTaskRunsTheControllersBinary(t *testing.T) {
	const marker = "marker-of-a-secret"
	const value = marker + " ' \" \\ $HOME `id` é\nline two"
	check := func(t *testing.T, ansible lab.Ansible) {
		target := localHost(t)
		watched, sightings := watchCallers(t)
		task := fmt.Sprintf(`{brisk.virt.lxd_info: {url: %q, trust_password: "{{ secret }}"}, ignore_errors: true,
 environment: {PROXMOX_PASSWORD: "{{ secret }}", PATH: /nonexistent, RETRIES: 3}}`, watched)
		result := target.ok(t, harness.Play{Ansible: ansible, Text: playOf(task, idleTask), Vars: vars{"secret": value}, Args: []string{"-vvvv"}})

		assert.Equal(t, "absent", result.Task(t, "idle")["old_state"])
		assert.NotContains(t, result.Output, marker)
		assert.NoDirExists(t, target.cache())
		require.NotEmpty(t, sightings)
		seen := <-sightings
		assert.Contains(t, seen.arguments, controllerBinary(t, target))
		assert.NotContains(t, seen.arguments, marker)
		for _, variable := range []string{"PROXMOX_PASSWORD=" + value, "PATH=/nonexistent:/usr/bin:/bin", "RETRIES=3", "HOME=" + target.home} {
			assert.Contains(t, seen.environment, variable+"\x00")
		}
	}
	t.Parallel()
	t.Run("plain", func(t *testing.T) { upToTheNewest(t, check) })
	t.Run("mitogen", func(t *testing.T) { eachMitogen(t, check) })
}

func TestLocalTaskReadsPathsFromThePlaybooksFolder(t *testing.T) {
	t.Parallel()
	dir := lab.SharedDir(t, "play")
	require.NoError(t, os.Symlink(lab.LXD(t).Dir, dir+"/daemon"))
	task := `{name: idle, brisk.virt.lxd_container: {name: never-made, state: absent}, environment: {LXD_DIR: daemon}}`
	result := localHost(t).ok(t, harness.Play{File: writeFile(t, dir+"/play.yml", playOf(task), 0o644)})
	assert.Equal(t, "absent", result.Task(t, "idle")["old_state"])
}

func TestTwentyForksUnpackOneControllerBinary(t *testing.T) {
	t.Parallel()
	target := localHost(t)
	result := target.ok(t, harness.Play{Inventory: target.line("fork[2:20]"), Args: []string{"--forks=20"}})
	assert.Len(t, result.Tasks, 20)
	controllerBinary(t, target)
	assert.NoDirExists(t, target.cache())
}

func TestTruncatedControllerBinaryIsReplaced(t *testing.T) {
	t.Parallel()
	target := localHost(t)
	target.ok(t, harness.Play{})
	path := controllerBinary(t, target)
	whole := len(readFile(t, path))
	require.NoError(t, os.Truncate(path, int64(whole/2)))
	target.ok(t, harness.Play{})
	assert.Equal(t, whole, len(readFile(t, path)))
}

func TestLocalTaskUsesTheCacheIfAnsiblesHomeIsUnusable(t *testing.T) {
	t.Parallel()
	for _, options := range []string{"noexec", "size=1m"} {
		t.Run(options, func(t *testing.T) {
			t.Parallel()
			target, home := localHost(t), lab.SharedDir(t, "unusable")
			result := target.ok(t, harness.Play{
				Mounts: fmt.Sprintf("mount -t tmpfs -o mode=755,%s home %s", options, home), Env: []string{"ANSIBLE_HOME=" + home},
				Text: playOf(idleTask, idleTask, "{name: left, raw: find "+home+" -name part}"),
			})
			assert.Empty(t, result.Task(t, "left")["stdout"])
			cachedBinary(t, target.cache())
		})
	}
}

// The prebuilt launcher is only faster, so no other test would notice that Ansible's internals have moved away from it.
func TestLauncherIsBuiltOnceWhereAnsibleAllowsIt(t *testing.T) {
	upToTheNewest(t, func(t *testing.T, ansible lab.Ansible) {
		lookup := writeFile(t, t.TempDir()+"/prebuilt.py", `from ansible.plugins.lookup import LookupBase
from ansible_collections.brisk.virt.plugins.plugin_utils.launcher import BUILD_LAUNCHER
class LookupModule(LookupBase):
    def run(self, terms, variables=None, **options):
        return [BUILD_LAUNCHER is not None]
`, 0o644)
		localHost(t).ok(t, harness.Play{
			Ansible: ansible, Env: []string{"ANSIBLE_LOOKUP_PLUGINS=" + filepath.Dir(lookup)},
			Text: playOf(idleTask, `{assert: {that: "lookup('prebuilt') == ansible_version.full is version('2.19', '>=')"}}`),
		})
	})
}
