package faults

import (
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/brisk-virt/brisk.virt/tests/harness"
)

const marker = "mark3r0f5ecret"

// secrets plants a marker in each secret option, by name, alias and environment, and in the
// server's URL. Whether the task then works or not, the marker must show nowhere.
func secrets(t *testing.T, scenario Scenario) {
	t.Parallel()
	c := scenario.Setup(t)
	home := t.TempDir()
	c.Task.Verbosity, c.Task.Env = 4, append(slices.Clone(c.Task.Env), "HOME="+home, "TMPDIR="+home)
	planted := marker + `"\ é&`

	for _, fault := range []Fault{Drop, ErrorPage, Pass} {
		proxy := NewProxy(t, c.Server, func(int) Fault { return fault })
		base := proxy.Route(c.Task)
		var tasks []harness.Task
		for _, option := range find(t, scenario.Module).New().Spec().Options {
			if !option.Secret {
				continue
			}
			without := base.With(nil)
			delete(without.Args, option.Name)
			for _, name := range append([]string{option.Name}, option.Aliases...) {
				tasks = append(tasks, without.With(harness.Args{name: planted}))
			}
			for _, variable := range option.Env {
				fromEnvironment := without
				fromEnvironment.Env = append(slices.Clone(base.Env), variable+"="+planted)
				tasks = append(tasks, fromEnvironment)
			}
		}
		if c.Server.WithPassword != nil {
			tasks = append(tasks, base.With(c.Server.WithPassword(proxy, marker)))
		}
		for _, task := range tasks {
			if fault == Pass {
				assert.NotContains(t, task.With(harness.Args{"no_such_option": 1}).Start(t).Result(t).String(), marker)
			}
			assert.NotContains(t, task.Start(t).Result(t).String(), marker)
		}
	}
	c.Planted.Intact(t, c.Task.Start(t).Result(t))
	require.NoError(t, filepath.WalkDir(home, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.Type().IsRegular() {
			text, _ := os.ReadFile(path)
			assert.NotContains(t, string(text), marker, path)
		}
		return err
	}))
}
