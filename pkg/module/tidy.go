package module

import (
	"maps"
	"strings"
	"unicode"

	"github.com/brisk-virt/brisk.virt/pkg/argspec"
)

// WithoutBOM drops the byte order mark that a lookup keeps from a file which was saved on Windows.
func WithoutBOM(text string) string { return strings.TrimLeft(text, "\ufeff") }

// Tidy drops a byte order mark, and the line break that a block scalar, a template or a vault leaves after a single line.
// Spaces stay, because a server may have an object whose name ends in one.
func Tidy(text string) string {
	text = WithoutBOM(text)
	if line := strings.TrimRight(text, "\r\n"); !strings.ContainsAny(line, "\r\n") {
		return line
	}
	return text
}

// TidyArguments returns a copy of the arguments in which Tidy has been applied to all text that is neither Verbatim nor
// Secret. The items of a list that is written as "a, b" also lose the spaces around them.
func TidyArguments(spec argspec.Spec, args map[string]any) map[string]any {
	tidied := maps.Clone(args)
	for _, option := range spec.Options {
		for _, name := range append([]string{option.Name}, option.Aliases...) {
			if value := args[name]; value != nil && !option.Verbatim && !option.Secret {
				tidied[name] = tidyValue(option.Resolved(), value)
			}
		}
	}
	return tidied
}

func tidyValue(option argspec.Option, value any) any {
	switch v := value.(type) {
	case map[string]any:
		if option.Sub != nil {
			return TidyArguments(*option.Sub, v)
		}
	case []any:
		if option.Type == argspec.List {
			items := make([]any, len(v))
			for i, item := range v {
				items[i] = tidyValue(argspec.Option{Type: option.Elements, Sub: option.Sub}, item)
			}
			return items
		}
	case string:
		if option.Type == argspec.List && option.Sub == nil {
			items := strings.Split(v, ",")
			for i, item := range items {
				items[i] = strings.TrimFunc(item, func(r rune) bool { return unicode.IsSpace(r) || r == '\ufeff' })
			}
			return strings.Join(items, ",")
		} else if option.Type != argspec.Raw {
			return Tidy(v)
		}
	}
	return value
}
