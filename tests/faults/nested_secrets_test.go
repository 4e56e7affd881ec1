package faults

import (
	"bytes"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/brisk-virt/brisk.virt/modules"
	"github.com/brisk-virt/brisk.virt/pkg/module"
	"github.com/brisk-virt/brisk.virt/tests/harness"
)

// A task's arguments come back in its invocation and its errors, whichever option holds them and however wrong they are.
func TestNoOptionEchoesASecretInsideIt(t *testing.T) {
	hideouts := []any{
		"https://me:" + marker + "@127.0.0.1:0/x",
		"see https://me:" + marker + "@127.0.0.1:0/x\nand more",
		"<domain><devices><graphics type='vnc' passwd='" + marker + "'/></devices></domain>",
		"a=1,password=" + marker,
		`{"user.DB_PASSWORD": "` + marker + `"}`,
		harness.Args{"user.DB_PASSWORD": marker},
		harness.Args{"web": harness.Args{"config": harness.Args{"user.api_token": marker}}},
		[]any{harness.Args{"secret": marker}},
	}
	for _, m := range modules.All() {
		for _, option := range m.New().Spec().Options {
			for _, hideout := range hideouts {
				// The unknown option ends the task before it connects.
				task := harness.Task{Module: m.Name, Args: harness.Args{"no_such_option": 1, "reveal": true}}
				task.Args[option.Name] = hideout
				var output bytes.Buffer
				require.False(t, module.Execute(t.Context(), modules.All(), m.Name, bytes.NewReader(task.Input(t)), &output))
				if !assert.NotContains(t, output.String(), marker, "%s: %s", m.Name, option.Name) {
					return
				}
			}
		}
	}
}
