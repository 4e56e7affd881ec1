package argspec

import (
	"fmt"
	"slices"
	"strings"
)

// maxHints keeps an error readable when a task has many typos.
const maxHints = 3

// unknownOption is an argument that its scope does not declare.
type unknownOption struct {
	// name is key with the enclosing options in front of it, such as "disks.sise".
	name, key      string
	names, aliases []string
}

// removeUnknown takes undeclared arguments out of the values: one may be a misspelt secret.
func (v *validation) removeUnknown(s scope) {
	var names, aliases []string
	for _, option := range s.spec.Options {
		names = append(names, option.Name)
		aliases = append(aliases, option.Aliases...)
	}
	for key := range s.values {
		if !slices.Contains(names, key) && !slices.Contains(aliases, key) {
			name := strings.Join(slices.Concat(s.path, []string{key}), ".")
			v.unknown = append(v.unknown, unknownOption{name: name, key: key, names: names, aliases: aliases})
			delete(s.values, key)
		}
	}
}

func (v *validation) sortedUnknown() []unknownOption {
	slices.SortStableFunc(v.unknown, func(a, b unknownOption) int { return strings.Compare(a.name, b.name) })
	v.unknown = slices.CompactFunc(v.unknown, func(a, b unknownOption) bool { return a.name == b.name })
	return v.unknown
}

func (v *validation) unsupported(moduleName string) string {
	unknown := v.sortedUnknown()
	names := make([]string, len(unknown))
	for i, option := range unknown {
		names[i] = option.name
	}
	supported := commas(slices.Sorted(slices.Values(unknown[0].names)))
	if aliases := unknown[0].aliases; len(aliases) > 0 {
		supported += " (" + commas(slices.Sorted(slices.Values(aliases))) + ")"
	}
	return fmt.Sprintf("Unsupported parameters for (%s) module: %s. Supported parameters include: %s.",
		moduleName, commas(names), supported)
}

func (v *validation) typoHints() string {
	var hints []string
	for _, option := range v.sortedUnknown() {
		if nearest, found := Nearest(option.key, slices.Concat(option.names, option.aliases)); found {
			hints = append(hints, fmt.Sprintf(" Did you mean '%s' instead of '%s'?", nearest, option.key))
		}
		if len(hints) == maxHints {
			break
		}
	}
	return strings.Join(hints, "")
}
