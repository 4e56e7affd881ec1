package module

import (
	"encoding/json"
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/brisk-virt/brisk.virt/pkg/argspec"
	"github.com/brisk-virt/brisk.virt/pkg/pyvalue"
)

// Parse calls argspec.Parse on the tidied arguments, and also refuses values that YAML retyped and placeholders that were
// copied from a result. It records the secrets and warnings, and remembers blank selectors so that a destructive plan can
// be refused.
func (r *Run) Parse(spec argspec.Spec, name string, args map[string]any) (map[string]any, error) {
	args = TidyArguments(spec, args)
	r.noteURLPasswords(args)
	validated, err := argspec.Parse(spec, name, args)
	r.Adopt(validated)
	r.noteURLPasswords(validated.Values)
	if err != nil {
		return validated.Values, err
	}
	return validated.Values, r.checkIntent(spec, args, validated.Values, "")
}

// checkIntent needs the arguments as given too, since conversion hides that YAML retyped a value.
func (r *Run) checkIntent(spec argspec.Spec, given, values map[string]any, prefix string) error {
	var refusals []error
	for _, declared := range spec.Options {
		option := declared.Resolved()
		name, value := prefix+option.Name, values[option.Name]
		raw, isGiven := lookUp(option, given)
		if raw != nil {
			r.locked(func() { r.given = append(r.given, name) })
		}
		if option.Selects != "" && isBlank(raw, isGiven, value) {
			r.locked(func() {
				r.blanks = append(r.blanks, fmt.Errorf("%s is blank, as from an empty variable, and this task deletes or replaces something; %s", name, option.Selects))
			})
		}
		if option.Restricts && isGiven && raw == nil {
			refusals = append(refusals, fmt.Errorf("%s is null, as from an empty variable, which would allow everything; give a value, or leave the option out if you mean that", name))
		}
		if option.Sub != nil {
			for i, item := range asList(value) {
				inner, _ := item.(map[string]any)
				var innerGiven map[string]any
				if items := asList(raw); i < len(items) {
					innerGiven, _ = items[i].(map[string]any)
				}
				refusals = append(refusals, r.checkIntent(*option.Sub, innerGiven, inner, name+"."))
			}
			continue
		}
		for _, item := range freeTexts(option, raw) {
			refusals = append(refusals, refuseRetyped(name, item, option.Secret))
		}
		if option.Type == argspec.Bytes && IsBareSize(pyvalue.Str(raw)) {
			refusals = append(refusals, fmt.Errorf("%s is %[2]v, which without a unit means bytes; give a unit, as in %[2]vG", name, raw))
		} else if option.BareFrom > 0 && isBareBelow(pyvalue.Str(raw), option.BareFrom) {
			refusals = append(refusals, fmt.Errorf("%s is %[2]v, which without a unit means bytes; give a unit, as in %[2]vKiB or 2GiB", name, raw))
		}
		// A result never shows Hidden for a whole option that is not secret. In such an option, the word is the user's own
		// text.
		if !option.TakesMasks && (value != Hidden || option.Secret) {
			refusals = append(refusals, refuseMasks(name, value))
		}
	}
	return errors.Join(refusals...)
}

// IsBareSize tells whether a size is a number without a unit, and too small to have been meant as bytes.
func IsBareSize(size string) bool { return isBareBelow(size, 1<<20) }

func isBareBelow(size string, limit int64) bool {
	number, err := strconv.ParseFloat(strings.TrimSpace(size), 64)
	return err == nil && number > 0 && number < float64(limit)
}

// lookUp lets an alias win over the name, as validation does.
func lookUp(option argspec.Option, args map[string]any) (value any, given bool) {
	value, given = args[option.Name]
	for _, alias := range option.Aliases {
		if aliased, ok := args[alias]; ok {
			value, given = aliased, true
		}
	}
	return value, given
}

// isBlank tells whether an option is empty text, null or the number 0. A variable with nothing after its colon gives null,
// and Jinja's int filter turns an empty variable into 0.
func isBlank(raw any, given bool, value any) bool {
	text, isText := value.(string)
	return given && (raw == nil || !isText && pyvalue.Str(value) == "0") || isText && strings.TrimSpace(text) == ""
}

func asList(value any) []any {
	if items, ok := value.([]any); ok || value == nil {
		return items
	}
	return []any{value}
}

// freeTexts returns the given values whose exact spelling matters, because the option takes them as free text.
func freeTexts(option argspec.Option, raw any) []any {
	kind, items := option.Type, []any{raw}
	if kind == argspec.List {
		kind, items = option.Elements, asList(raw)
	}
	if kind != argspec.Str && kind != argspec.Path || option.Choices != nil || option.AnyScalar {
		return nil
	}
	return items
}

// IsFraction tells whether YAML read a value as a number with a point, and so dropped its spelling.
func IsFraction(value any) bool {
	number, ok := value.(json.Number)
	return ok && strings.ContainsAny(string(number), ".eE")
}

func refuseRetyped(name string, value any, secret bool) error {
	shown := " " + pyvalue.Str(value)
	if secret {
		shown = ""
	}
	switch value.(type) {
	case []any, map[string]any:
		return fmt.Errorf("%s takes text, but got a %s; quote it, or pass a template's result through the filter string", name, pyvalue.TypeName(value))
	case bool:
		return fmt.Errorf("%s takes text, but YAML read it as the boolean%s, as it does with yes, no, on and off; quote it", name, shown)
	}
	if IsFraction(value) {
		return fmt.Errorf("%s takes text, but YAML read it as the number%s, and it reads 1.10 as 1.1; quote it", name, shown)
	}
	return nil
}
