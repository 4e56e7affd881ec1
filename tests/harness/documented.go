package harness

import (
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/stretchr/testify/require"

	"github.com/brisk-virt/brisk.virt/modules"
	"github.com/brisk-virt/brisk.virt/tests/lab"
)

// documented maps each module's name to the keys that its results may have.
var documented = sync.OnceValue(func() map[string][]string {
	keys := map[string][]string{}
	for _, m := range modules.All() {
		keys[m.Name] = strings.Fields("changed failed msg diff invocation warnings deprecations actions")
		for _, key := range m.Doc().Returns {
			keys[m.Name] = append(keys[m.Name], key.Name)
		}
	}
	return keys
})

// requireDocumented fails if a result has an undocumented key. tests/compat checks the documented keys against the released
// ones.
func requireDocumented(t lab.T, task Task, result Result) {
	t.Helper()
	// The command info of virt also returns each guest under its name.
	if keys := documented()[task.Module]; keys != nil && result["guests"] == nil {
		require.Subset(t, keys, slices.Collect(maps.Keys(result)), "%s returns a key that is not documented", task.Module)
	}
}
