package argspec

import (
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"

	"github.com/brisk-virt/brisk.virt/pkg/pyvalue"
)

// convertOption leaves a value that it cannot convert as it was given.
func (v *validation) convertOption(s scope, option Option) {
	given, present := s.values[option.Name]
	if !present || (given == nil && !option.Required && option.Default == nil) {
		return
	}
	secret := s.secret || option.Secret
	value, err := convert(option.Type, given)
	if err != nil {
		v.fail("argument '%s' is of type %s%s and we were unable to convert to %s: %s",
			option.Name, pyvalue.TypeName(given), s.quotedPath("."), option.Type, cause(err, secret))
		value = given
	} else if items, isList := value.([]any); isList && option.Elements != "" {
		value = v.convertElements(s, option, items)
	}
	s.values[option.Name] = value

	// Conversion can split or respell a secret, and a default can be one too. So both forms are masked.
	if _, isBool := given.(bool); secret && !isBool {
		v.addSecret(given)
		v.addSecret(value)
	}
}

func (v *validation) convertElements(s scope, option Option, items []any) []any {
	converted := make([]any, len(items))
	for i, item := range items {
		var err error
		if converted[i], err = convert(option.Elements, item); err == nil {
			continue
		}
		v.fail("Elements value for option '%s'%s is of type %s and we were unable to convert to %s: %s",
			option.Name, s.quotedPath(""), pyvalue.TypeName(item), option.Elements, cause(err, s.secret || option.Secret))
		converted[i] = item
		if option.holdsSecret() {
			v.addSecret(item)
		}
	}
	return converted
}

// quotedPath names the enclosing options in the way that Ansible's conversion errors do.
func (s scope) quotedPath(end string) string {
	if len(s.path) == 0 {
		return ""
	}
	return " found in '" + strings.Join(s.path, " -> ") + "'" + end
}

func cause(err error, secret bool) string {
	if secret {
		return "the value is secret, so it is not shown"
	}
	return err.Error()
}

func convert(wanted Type, value any) (any, error) {
	switch wanted {
	case Str:
		return toStr(value), nil
	case Bool:
		return toBool(value)
	case Int:
		return toInt(value)
	case Float:
		return toFloat(value)
	case List:
		return toList(value)
	case Dict:
		return toDict(value)
	case Path:
		return expandHome(expandVariables(toStr(value))), nil
	case Raw:
		return value, nil
	case JSON:
		return toJSON(value)
	case Bytes, Bits:
		return toSize(value, wanted)
	}
	return nil, fmt.Errorf("internal error: there is no type %q", wanted)
}

func wrongType(value any, wanted string) error {
	return fmt.Errorf("<class '%s'> cannot be converted to %s", pyvalue.TypeName(value), wanted)
}

func toStr(value any) string {
	if value == nil {
		return ""
	}
	return pyvalue.Str(value)
}

func booleanWord(word string) (truth, ok bool) {
	switch word {
	case "y", "yes", "on", "1", "true", "t":
		return true, true
	case "n", "no", "off", "0", "false", "f":
		return false, true
	}
	return false, false
}

func toBool(value any) (bool, error) {
	switch v := value.(type) {
	case bool:
		return v, nil
	case string:
		if truth, ok := booleanWord(strings.ToLower(strings.TrimSpace(v))); ok {
			return truth, nil
		}
	case json.Number:
		if f, _ := v.Float64(); f == 0 || f == 1 {
			return f == 1, nil
		}
	default:
		return false, wrongType(value, "a bool")
	}
	//nolint:staticcheck // Ansible's words, capital included.
	return false, fmt.Errorf("The value '%s' is not a valid boolean. Valid booleans include: "+
		"true, false, yes, no, on, off, y, n, t, f, 1, 0", pyvalue.Str(value))
}

// numeral returns the text that a value has as a number, which is empty for null, lists and dicts.
func numeral(value any) string {
	switch v := value.(type) {
	case bool:
		if v {
			return "1"
		}
		return "0"
	case string, json.Number:
		return pyvalue.Str(v)
	}
	return ""
}

func toInt(value any) (int64, error) {
	n, err := pyvalue.Int(numeral(value))
	if err == nil {
		return n, nil
	}
	reason := ""
	if errors.Is(err, strconv.ErrRange) {
		reason = fmt.Sprintf(": it must be between %d and %d", int64(math.MinInt64), int64(math.MaxInt64))
	}
	return 0, fmt.Errorf(`"%s" cannot be converted to an int%s`, pyvalue.Repr(value), reason)
}

func toFloat(value any) (float64, error) {
	if f, ok := pyvalue.Float(numeral(value)); ok {
		return f, nil
	}
	return 0, wrongType(value, "a float")
}

func toList(value any) ([]any, error) {
	switch v := value.(type) {
	case []any:
		return v, nil
	case string:
		var items []any
		for item := range strings.SplitSeq(v, ",") {
			items = append(items, item)
		}
		return items, nil
	case json.Number, bool:
		return []any{pyvalue.Str(v)}, nil
	}
	return nil, wrongType(value, "a list")
}

func toDict(value any) (map[string]any, error) {
	switch v := value.(type) {
	case map[string]any:
		return v, nil
	case string:
		return pyvalue.Dict(v)
	}
	return nil, wrongType(value, "a dict")
}

func toJSON(value any) (string, error) {
	switch v := value.(type) {
	case string:
		return strings.TrimSpace(v), nil
	case []any, map[string]any:
		return pyvalue.JSON(v), nil
	}
	return "", wrongType(value, "a json string")
}
