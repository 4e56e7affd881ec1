package ansible

import (
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/brisk-virt/brisk.virt/tests/harness"
	"github.com/brisk-virt/brisk.virt/tests/lab"
)

func TestWarmUpSurvivesAnAnsibleWithOtherInternals(t *testing.T) {
	t.Parallel()
	// Python refuses to import what stands as None in sys.modules.
	script := `import runpy, sys
sys.modules["ansible"] = None
runpy.run_path(sys.argv[1])["warm_up"]()
print("survived")`
	path := filepath.Join(lab.Root(), "plugins/plugin_utils/warm_up.py")
	assert.Equal(t, "survived\n", command(t, "/", lab.AnyAnsible(t).Python, "-c", script, path))
}

func TestInvocationIsOptInWhereAnsibleMakesItSo(t *testing.T) {
	lab.Slow(t)
	t.Parallel()
	result := localHost(t).ok(t, harness.Play{Ansible: lab.NewestAnsible(t), Text: playOf(
		withKeyword(idleTask, "register: plain"),
		withKeyword(idleTask, "register: echoed, vars: {ansible_inject_invocation: true}"),
		`{name: keys, debug: {msg: "{{ ['invocation' in plain, 'invocation' in echoed] }}"}}`,
	)})
	assert.Equal(t, []any{false, true}, result.Task(t, "keys")["msg"])
}
