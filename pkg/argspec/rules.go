package argspec

import (
	"maps"
	"slices"
	"strings"

	"github.com/brisk-virt/brisk.virt/pkg/pyvalue"
)

// absent returns the names that are not among the arguments. An explicit null counts as present.
func (s scope) absent(names []string) []string {
	return slices.DeleteFunc(slices.Clone(names), s.has)
}

func (v *validation) checkExclusive(s scope) {
	var broken []string
	for _, group := range s.spec.MutuallyExclusive {
		if len(group)-len(s.absent(group)) > 1 {
			broken = append(broken, strings.Join(group, "|"))
		}
	}
	if len(broken) > 0 {
		v.fail("parameters are mutually exclusive: %s%s", commas(broken), s.foundIn())
	}
}

func (v *validation) checkRequired(s scope) {
	var missing []string
	for _, option := range s.spec.Options {
		if option.Required && !s.has(option.Name) {
			missing = append(missing, option.Name)
		}
	}
	if len(missing) > 0 {
		slices.Sort(missing)
		v.fail("missing required arguments: %s%s", commas(missing), s.foundIn())
	}
}

func (v *validation) checkTogether(s scope) {
	for _, group := range s.spec.RequiredTogether {
		if missing := len(s.absent(group)); missing > 0 && missing < len(group) {
			v.fail("parameters are required together: %s%s", commas(group), s.foundIn())
		}
	}
}

func (v *validation) checkOneOf(s scope) {
	for _, group := range s.spec.RequiredOneOf {
		if !slices.ContainsFunc(group, s.has) {
			v.fail("one of the following is required: %s%s", commas(group), s.foundIn())
		}
	}
}

func (v *validation) checkRequiredIf(s scope) {
	for _, rule := range s.spec.RequiredIf {
		if !s.has(rule.Option) || !pyvalue.Equal(s.values[rule.Option], rule.Value) {
			continue
		}
		missing := s.absent(rule.Requires)
		if len(missing) == 0 || (rule.Any && len(missing) < len(rule.Requires)) {
			continue
		}
		amount := "all"
		if rule.Any {
			amount = "any"
		}
		v.fail("%s is %s but %s of the following are missing: %s%s",
			rule.Option, pyvalue.Str(rule.Value), amount, commas(missing), s.foundIn())
	}
}

// checkRequiredBy treats a null as not given, unlike the other rules.
func (v *validation) checkRequiredBy(s scope) {
	given := func(name string) bool { return s.values[name] != nil }
	for _, name := range slices.Sorted(maps.Keys(s.spec.RequiredBy)) {
		if missing := slices.DeleteFunc(slices.Clone(s.spec.RequiredBy[name]), given); given(name) && len(missing) > 0 {
			v.fail("missing parameter(s) required by '%s': %s%s", name, commas(missing), s.foundIn())
		}
	}
}

func (v *validation) checkChoices(s scope, option Option) {
	value, given := s.values[option.Name]
	if !given || len(option.Choices) == 0 {
		return
	}
	items, isList := value.([]any)
	if !isList {
		s.values[option.Name] = option.choiceForBoolean(value)
		items = []any{s.values[option.Name]}
	}
	wrong := slices.DeleteFunc(slices.Clone(items), option.allows)
	if len(wrong) == 0 || v.failure != "" {
		return
	}
	choices, got, hint := spell(option.Choices), hidden, ""
	if !s.secret && !option.Secret {
		got = commas(spell(wrong))
		if text, ok := wrong[0].(string); ok {
			if nearest, found := Nearest(text, choices); found {
				hint = ". Did you mean '" + nearest + "'?"
			}
		}
	}
	if isList {
		v.fail("value of %s must be one or more of: %s. Got no match for: %s%s%s", option.Name, commas(choices), got, s.foundIn(), hint)
	} else {
		v.fail("value of %s must be one of: %s, got: %s%s%s", option.Name, commas(choices), got, s.foundIn(), hint)
	}
}

func (o Option) allows(value any) bool {
	return slices.ContainsFunc(o.Choices, func(choice any) bool { return pyvalue.Equal(choice, value) })
}

// choiceForBoolean turns a boolean back into the choice that the user typed, such as an unquoted yes or off. It does so only
// when exactly one choice fits.
func (o Option) choiceForBoolean(value any) any {
	if (value != "True" && value != "False") || o.allows(value) {
		return value
	}
	var meant []string
	for _, choice := range spell(o.Choices) {
		if truth, ok := booleanWord(choice); ok && truth == (value == "True") {
			meant = append(meant, choice)
		}
	}
	if len(meant) == 1 {
		return meant[0]
	}
	return value
}

func spell(values []any) []string {
	words := make([]string, len(values))
	for i, value := range values {
		words[i] = pyvalue.Str(value)
	}
	return words
}

func commas(words []string) string {
	return strings.Join(words, ", ")
}
