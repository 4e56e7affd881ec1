package module

import (
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
)

var asterisks = regexp.MustCompile(`\*+`)

// splitAtMasks returns the text around each mask. Only a run of exactly eight asterisks is a mask, so that a user's banner
// of asterisks is not mistaken for one.
func splitAtMasks(text string) (parts []string) {
	start := 0
	for _, run := range asterisks.FindAllStringIndex(text, -1) {
		if run[1]-run[0] == len(maskedPart) {
			parts, start = append(parts, text[start:run[0]]), run[1]
		}
	}
	return append(parts, text[start:])
}

// IsMasked tells whether text looks as if masking had replaced all or part of it.
func IsMasked(text string) bool {
	return strings.Contains(text, maskedValue) || strings.Contains(text, maskedPart) && len(splitAtMasks(text)) > 1
}

// IsPlaceholder tells whether text stands for a value that a result did not show.
func IsPlaceholder(text string) bool {
	return text == Hidden || text == HiddenChanged || IsMasked(text)
}

// ErrPlaceholder refuses to store a placeholder. The caller says where it stands.
var ErrPlaceholder = errors.New("it holds a placeholder, such as " + Hidden + " or " + maskedPart + ", which stands for a secret that a result did not show, " +
	"and no stored value matches it; give the real value, which a task with reveal: true can read. " +
	"If the asterisks are your own text, write more or fewer than eight in a row")

// Keep resolves a value that may have come from one of our own results. A placeholder
// gives the stored value that it stands for, or ErrPlaceholder. Other text is returned as it is.
func Keep(wanted, stored string) (string, error) {
	switch {
	case !IsPlaceholder(wanted):
		return wanted, nil
	case stored == "":
		return "", ErrPlaceholder
	case wanted == Hidden || wanted == maskedValue:
		return stored, nil
	}
	parts := splitAtMasks(wanted)
	for i, part := range parts {
		parts[i] = regexp.QuoteMeta(part)
	}
	if matches, _ := regexp.MatchString(`(?s)^`+strings.Join(parts, ".+")+`$`, stored); matches && wanted != HiddenChanged {
		return stored, nil
	}
	return "", ErrPlaceholder
}

// refuseMasks refuses any placeholder in the value. It is for options that have no stored value to replace one with.
func refuseMasks(name string, value any) error {
	switch v := value.(type) {
	case string:
		if IsPlaceholder(v) {
			return fmt.Errorf("%s: %w", name, ErrPlaceholder)
		}
	case []any:
		for _, item := range v {
			if err := refuseMasks(name, item); err != nil {
				return err
			}
		}
	case map[string]any:
		for _, key := range slices.Sorted(maps.Keys(v)) {
			if err := refuseMasks(name+"."+key, v[key]); err != nil {
				return err
			}
		}
	}
	return nil
}
