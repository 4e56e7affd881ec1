package hostlock

import (
	"context"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// The race tests of each module cover locking between processes.
func TestNamesTakeTurns(t *testing.T) {
	a, b, c := t.TempDir(), t.TempDir(), t.TempDir()
	release, err := Acquire(t.Context(), a, b, a)
	require.NoError(t, err)

	brief, cancel := context.WithTimeout(t.Context(), 50*time.Millisecond)
	defer cancel()
	_, err = Acquire(brief, c, b)
	require.ErrorIs(t, err, context.DeadlineExceeded)

	release()
	release, err = Acquire(t.Context(), c, b, a)
	require.NoError(t, err, "a failed attempt must give back what it took")
	release()
}

func TestFileThatOthersControlIsRefused(t *testing.T) {
	dir := t.TempDir()
	own, open, link := filepath.Join(dir, "own"), filepath.Join(dir, "open"), filepath.Join(dir, "link")
	require.NotNil(t, openOwn(own))
	require.NoError(t, os.Symlink(own, link))
	assert.Nil(t, openOwn(link))
	require.NoError(t, os.WriteFile(open, nil, 0o600))
	require.NoError(t, os.Chmod(open, 0o666))
	assert.Nil(t, openOwn(open))
	assert.Nil(t, openOwn("relative"))
}
