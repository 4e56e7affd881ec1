package module

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/brisk-virt/brisk.virt/pkg/argspec"
)

func TestWhatFilesAndTemplatesLeaveAroundAValueIsDropped(t *testing.T) {
	words := argspec.Option{Name: "words", Type: argspec.List, Elements: argspec.Str}
	spec := argspec.Spec{Options: []argspec.Option{
		{Name: "name", Aliases: []string{"alias"}}, {Name: "state", Choices: []any{"present"}}, {Name: "dest", Type: argspec.Path},
		{Name: "size", Type: argspec.Bytes}, words, {Name: "parts", Type: argspec.List, Sub: &argspec.Spec{Options: []argspec.Option{words}}},
		{Name: "content", Verbatim: true}, {Name: "password", Secret: true}, {Name: "config", Type: argspec.Dict},
	}}
	for _, c := range []struct {
		option        string
		given, wanted any
	}{
		{"name", "web\n", "web"},
		{"name", "\ufeffweb\r\n\r\n", "web"},
		{"name", " web ", " web "},
		{"name", "\ufeffa\r\nb\r\n", "a\r\nb\r\n"},
		{"state", "present\r", "present"},
		{"dest", "/etc/motd\n", "/etc/motd"},
		{"size", "\ufeff2gib\n", int64(2 << 30)},
		{"size", "512Mi", int64(512 << 20)},
		{"words", "a, b c ,\ufeffd\n", []any{"a", "b c", "d"}},
		{"words", []any{"a\r", " b"}, []any{"a", " b"}},
		{"parts", []any{map[string]any{"words": []any{"a\n"}}}, []any{map[string]any{"words": []any{"a"}}}},
		{"content", "\ufeffline\n", "\ufeffline\n"},
		{"password", "word\n", "word\n"},
		{"config", map[string]any{"key": "value\n"}, map[string]any{"key": "value\n"}},
	} {
		values, err := new(Run).Parse(spec, "test", map[string]any{c.option: c.given})
		require.NoError(t, err)
		assert.Equal(t, c.wanted, values[c.option], "%s: %q", c.option, c.given)
	}
	args := map[string]any{"alias": "web\n"}
	values, err := new(Run).Parse(spec, "test", args)
	require.NoError(t, err)
	assert.Equal(t, "web", values["name"])
	assert.Equal(t, map[string]any{"alias": "web\n"}, args)
}

func TestNullAndBareNumbersThatWouldMislead(t *testing.T) {
	spec := argspec.Spec{Options: []argspec.Option{{Name: "source", Restricts: true}, {Name: "memory", Type: argspec.Bytes, BareFrom: 256 << 20}}}
	parse := func(args map[string]any) error {
		_, err := new(Run).Parse(spec, "test", args)
		return err
	}
	assert.ErrorContains(t, parse(map[string]any{"source": nil}), "source is null")
	assert.ErrorContains(t, parse(map[string]any{"memory": "2097152"}), "as in 2097152KiB")
	assert.NoError(t, parse(map[string]any{"memory": "268435456"}))
	assert.NoError(t, parse(map[string]any{"memory": "2MiB", "source": "here"}))
}
