package command

import (
	"encoding/json"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/brisk-virt/brisk.virt/pkg/module"
)

func TestOptionsAsPeopleWriteThem(t *testing.T) {
	read := func(args map[string]any) (*Wish, error) {
		wish, run := new(Wish), new(module.Run)
		args["instance"] = "web\n"
		_, err := run.Parse(wish.Spec(), "test", args)
		require.NoError(t, err)
		return wish, wish.Check(run)
	}
	wish, err := read(map[string]any{"cmd": "touch /done\r\n", "creates": "/done\n", "stdin": "yes\n"})
	require.NoError(t, err)
	assert.Equal(t, []any{"web", []string{"touch", "/done"}, "/done", "yes\n"}, []any{wish.Instance, wish.argv, wish.creates, *wish.stdin})

	wish, err = read(map[string]any{"argv": []any{"printf", "a\n"}})
	require.NoError(t, err)
	assert.Equal(t, []string{"printf", "a\n"}, wish.argv)

	_, err = read(map[string]any{"cmd": "true", "environment": map[string]any{"UMASK": json.Number("18")}})
	assert.ErrorContains(t, err, `quote it as you wrote it: "022"`)
}
