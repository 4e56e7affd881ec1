package ansible

import (
	"encoding/json"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/brisk-virt/brisk.virt/modules"
	"github.com/brisk-virt/brisk.virt/pkg/module"
	"github.com/brisk-virt/brisk.virt/tests/harness"
	"github.com/brisk-virt/brisk.virt/tests/lab"
)

// succeeds runs one of Ansible's programs in dir, or else in its home, and returns what it printed.
func succeeds(t *testing.T, ansible lab.Ansible, collections, dir, program string, args ...string) string {
	t.Helper()
	_, err := os.Stat(filepath.Join(ansible.Bin, program))
	lab.Need(t, err == nil, program+" for ansible-core "+ansible.Version)
	cmd := harness.AnsibleCommand(t, ansible, program, args...)
	cmd.Env = append(cmd.Env, "ANSIBLE_COLLECTIONS_PATH="+collections)
	if dir != "" {
		cmd.Dir = dir
	}
	output, status := harness.Output(t, cmd)
	require.Zero(t, status, output)
	return output
}

func TestAnsibleDocShowsEveryModule(t *testing.T) {
	eachAnsible(t, func(t *testing.T, ansible lab.Ansible) {
		doc := func(args ...string) []byte {
			return []byte(succeeds(t, ansible, harness.Install(t, ansible), "", "ansible-doc", args...))
		}
		var names []string
		for _, m := range modules.All() {
			names = append(names, module.Collection+"."+m.Name)
		}
		// A warning would spoil the JSON.
		var listed map[string]string
		require.NoError(t, json.Unmarshal(doc("--json", "--list", module.Collection), &listed))
		assert.ElementsMatch(t, names, slices.Collect(maps.Keys(listed)))

		var pages map[string]struct {
			Doc struct {
				Options map[string]struct{ Type string }
			}
			Examples string
			Return   map[string]any
		}
		require.NoError(t, json.Unmarshal(doc(append([]string{"--json"}, names...)...), &pages))
		for i, m := range modules.All() {
			page := pages[names[i]]
			assert.Equal(t, strings.TrimSpace(m.Doc().Examples), strings.TrimSpace(page.Examples), m.Name)
			for _, option := range m.New().Spec().Options {
				assert.EqualValues(t, option.Resolved().Type, page.Doc.Options[option.Name].Type, "%s of %s", option.Name, m.Name)
			}
			for _, key := range m.Doc().Returns {
				assert.Contains(t, page.Return, key.Name, m.Name)
			}
		}
		text := string(doc(names...))
		assert.Equal(t, len(names), strings.Count(text, "EXAMPLES"))
		assert.Zero(t, strings.Count(text, "[WARNING]"))
	})
}

// offlineChecks are the sanity tests that download nothing.
const offlineChecks = `action-plugin-docs compile empty-init future-import-boilerplate ignores line-endings metaclass-boilerplate
	no-assert no-basestring no-dict-iteritems no-dict-iterkeys no-dict-itervalues no-get-exception no-illegal-filenames no-main-display
	no-smart-quotes no-unicode-literals replace-urlopen shebang shellcheck symlinks use-argspec-type-path use-compat-six`

func TestSanity(t *testing.T) {
	lab.Slow(t)
	eachAnsible(t, func(t *testing.T, ansible lab.Ansible) {
		collections := harness.InstallFrom(t, ansible, harness.Tarball(t))
		sanity := func(args ...string) string {
			return succeeds(t, ansible, collections, collections+installedAt, "ansible-test", append([]string{"sanity"}, args...)...)
		}
		python := strings.TrimSpace(command(t, "/", ansible.Python, "-c", "import sys; print('%d.%d' % sys.version_info[:2])"))
		args := []string{"--local", "--color", "no", "--python", python}
		known := strings.Fields(sanity("--list-tests"))
		for check := range strings.FieldsSeq(offlineChecks) {
			if slices.Contains(known, check) {
				args = append(args, "--test", check)
			}
		}
		output := sanity(args...)
		assert.GreaterOrEqual(t, strings.Count(output, "Running sanity test"), 15, output)
		assert.NotContains(t, output, "Skipping")
	})
}

func TestExamplesPassAnsibleLint(t *testing.T) {
	lab.Slow(t)
	t.Parallel()
	ansible := lab.CurrentAnsible(t)
	// The test lints a copy, because beside galaxy.yml the linter would install the checkout instead.
	project := t.TempDir()
	require.NoError(t, os.CopyFS(project+"/examples", os.DirFS(lab.Root()+"/examples")))
	require.NoError(t, os.CopyFS(project+"/examples/shipped", os.DirFS(lab.Root()+"/playbooks")))
	writeFile(t, project+"/.ansible-lint", readFile(t, lab.Root()+"/.ansible-lint"), 0o644)
	output := succeeds(t, ansible, harness.Install(t, ansible), project, "ansible-lint", "--nocolor", "--strict", "examples")
	assert.Regexp(t, `in [1-9]\d* files processed`, output)
}
