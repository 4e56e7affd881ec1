// Package compat checks the modules against the Python ones that they replace, their own documentation, and what earlier
// releases offered.
package compat

import (
	"encoding/json"
	"errors"
	"io"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"go.yaml.in/yaml/v3"

	"github.com/brisk-virt/brisk.virt/pkg/argspec"
	"github.com/brisk-virt/brisk.virt/pkg/module"
	"github.com/brisk-virt/brisk.virt/tests/lab"
)

func TestMain(m *testing.M) { lab.Main(m) }

// callsIn finds the arguments of each call of the names in YAML text, however deep in plays and blocks.
func callsIn(t *testing.T, text string, names ...string) (calls []map[string]any) {
	var walk func(node any, isTask bool)
	walk = func(node any, isTask bool) {
		switch node := node.(type) {
		case []any:
			for _, item := range node {
				walk(item, true)
			}
		case map[string]any:
			for key, value := range node {
				if isTask && slices.Contains(names, key) {
					if args, ok := value.(map[string]any); ok || value == nil {
						calls = append(calls, args)
					}
				} else {
					walk(value, false)
				}
			}
		}
	}
	for decoder := yaml.NewDecoder(strings.NewReader(text)); ; {
		var document any
		err := decoder.Decode(&document)
		if errors.Is(err, io.EOF) {
			return calls
		}
		require.NoError(t, err, text)
		walk(document, false)
	}
}

// validate checks a task as written. Of a templated value, only the option's name can be checked.
// Partial excuses missing options, which module_defaults may supply.
func validate(m module.Module, args map[string]any, partial bool) error {
	encoded, err := json.Marshal(args)
	if err != nil {
		return err
	}
	decoder := json.NewDecoder(strings.NewReader(string(encoded)))
	decoder.UseNumber()
	var decoded map[string]any
	if err := decoder.Decode(&decoded); err != nil {
		return err
	}
	_, err = argspec.Validate(loosen(m.New().Spec(), decoded, partial), m.Name, decoded)
	return err
}

func loosen(spec argspec.Spec, args map[string]any, partial bool) argspec.Spec {
	spec.Options = slices.Clone(spec.Options)
	if partial {
		spec.RequiredOneOf, spec.RequiredTogether, spec.RequiredBy = nil, nil, nil
	}
	for i, option := range spec.Options {
		option = option.Resolved()
		option.Into, option.Required = nil, option.Required && !partial
		for _, name := range append([]string{option.Name}, option.Aliases...) {
			if text, _ := json.Marshal(args[name]); strings.Contains(string(text), "{{") {
				if sub, isMap := args[name].(map[string]any); isMap && option.Sub != nil {
					loose := loosen(*option.Sub, sub, false)
					option.Sub = &loose
				} else {
					option.Type, option.Elements, option.Choices, option.Sub = argspec.Raw, "", nil, nil
				}
			}
		}
		spec.Options[i] = option
	}
	return spec
}

func sortedKeys[V any](m map[string]V) []string { return slices.Sorted(maps.Keys(m)) }
