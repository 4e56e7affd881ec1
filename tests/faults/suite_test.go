package faults

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/brisk-virt/brisk.virt/modules"
)

// Run checks that a suite covers its modules. This checks that every module belongs to a suite.
func TestEveryModuleHasASuiteThatRunsTheKit(t *testing.T) {
	for _, m := range modules.All() {
		files, err := filepath.Glob(filepath.Join("..", suiteOf(m), "*_test.go"))
		require.NoError(t, err)
		runs := false
		for _, file := range files {
			source, err := os.ReadFile(file)
			require.NoError(t, err)
			runs = runs || strings.Contains(string(source), "faults.Run(")
		}
		assert.True(t, runs, "tests/%s must pass scenarios of %s to faults.Run", suiteOf(m), m.Name)
	}
}
