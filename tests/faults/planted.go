package faults

import (
	"crypto/rand"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/brisk-virt/brisk.virt/tests/harness"
)

// Planted lists known bytes that must survive a task, by description. They are in disks, volumes and secrets that the task
// does not ask to destroy.
type Planted map[string]Plant

// Plant is one set of known bytes.
type Plant struct {
	Bytes string
	// Read fetches them with the server's own tools. It returns anything else if they are gone.
	Read func() string
	// Secret means that no result may show them.
	Secret bool
}

// KnownBytes returns unique random text that needs no quoting anywhere.
func KnownBytes() string { return "planted" + strings.ToLower(rand.Text()) }

// With returns both sets as one.
func (p Planted) With(more Planted) Planted {
	both := Planted{}
	maps.Copy(both, p)
	maps.Copy(both, more)
	return both
}

// Intact proves that all the bytes are still in place, and that the results show no secret.
func (p Planted) Intact(t *testing.T, results ...harness.Result) {
	t.Helper()
	for _, name := range slices.Sorted(maps.Keys(p)) {
		plant := p[name]
		require.NotEmpty(t, plant.Bytes, "nothing was planted in %s", name)
		require.Equal(t, plant.Bytes, plant.Read(), "the bytes planted in %s are lost", name)
		for _, result := range results {
			if plant.Secret {
				assert.NotContains(t, result.String(), plant.Bytes, "the result shows the secret in %s", name)
			}
		}
	}
}
