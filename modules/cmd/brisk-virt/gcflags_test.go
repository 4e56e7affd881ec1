package main

import (
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// Go 1.27.3 can return a slice that still points into a finished call's stack, if an inlined closure appends to it
// within the return statement. The file gcflags turns that optimisation off, and every build of ours reads it.
func TestTheCompilerStillNeedsItsFlag(t *testing.T) {
	text, err := os.ReadFile("gcflags")
	require.NoError(t, err)
	run := func(flags string) string {
		output, err := exec.Command("go", "run", "-gcflags="+flags, "./testdata/miscompiled").CombinedOutput()
		require.NoError(t, err, "%s", output)
		return strings.TrimSpace(string(output))
	}
	assert.Equal(t, "[42 42]", run(strings.TrimPrefix(strings.TrimSpace(string(text)), "all=")))
	assert.NotEqual(t, "[42 42]", run(""), "this Go is mended; delete the file gcflags, this test, and what reads the file")
}
