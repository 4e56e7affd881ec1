package argspec

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/brisk-virt/brisk.virt/pkg/pyvalue"
)

// Validate checks and converts a task's arguments, which it leaves unchanged, and returns
// the error that ansible-core 2.20 would report first.
//
// In Result.Values, int, bytes and bits options are int64 and float options are float64;
// numbers inside raw values and free-form dicts are json.Number. As in Ansible, a null
// counts as given, so drop the nulls from Values before validating them again.
func Validate(spec Spec, moduleName string, args map[string]any) (Result, error) {
	var v validation
	values, _ := pyvalue.Plain(args).(map[string]any)
	v.check(scope{spec: spec.resolved(), values: values})
	v.Values = values
	slices.Sort(v.Secrets)
	v.Secrets = slices.Compact(v.Secrets)
	return v.Result, v.verdict(moduleName)
}

// validation goes on after a failure, so that values and secrets are complete.
type validation struct {
	Result
	failure string
	unknown []unknownOption
}

// scope is one dict of arguments: the task's, or an option's sub-options.
type scope struct {
	spec   Spec
	values map[string]any
	// path names the enclosing options, and prefix does so with list indexes: "disks[0].".
	path   []string
	prefix string
	// secret is set inside a secret option.
	secret bool
}

func (s scope) has(name string) bool {
	_, ok := s.values[name]
	return ok
}

// foundIn names the enclosing options in the way that most of Ansible's errors do.
func (s scope) foundIn() string {
	if len(s.path) == 0 {
		return ""
	}
	return " found in " + strings.Join(s.path, " -> ")
}

func (v *validation) fail(format string, args ...any) {
	if v.failure == "" {
		v.failure = fmt.Sprintf(format, args...)
	}
}

func (v *validation) verdict(moduleName string) error {
	switch {
	case v.failure != "":
		// A misspelt option is often why a required one is missing.
		if hints := v.typoHints(); hints != "" {
			return errors.New(strings.TrimSuffix(v.failure, ".") + "." + hints)
		}
		return errors.New(v.failure)
	case len(v.unknown) > 0:
		return errors.New(v.unsupported(moduleName) + v.typoHints())
	}
	return nil
}

// check applies the rules in Ansible's order, because the order decides which error the user sees.
func (v *validation) check(s scope) {
	s.applyEnvironment()
	v.collectSecrets(s.spec, s.values)
	v.resolveAliases(s)
	v.checkSubOptionShapes(s.spec, s.values)
	v.noteDeprecatedOptions(s)
	v.removeUnknown(s)
	v.checkExclusive(s)
	v.applyDefaults(s)
	v.checkRequired(s)
	for _, option := range s.spec.Options {
		v.convertOption(s, option)
	}
	for _, option := range s.spec.Options {
		v.checkChoices(s, option)
	}
	v.checkTogether(s)
	v.checkOneOf(s)
	v.checkRequiredIf(s)
	v.checkRequiredBy(s)
	for _, option := range s.spec.Options {
		if !s.has(option.Name) {
			s.values[option.Name] = nil
		}
		for _, alias := range option.Aliases {
			delete(s.values, alias)
		}
		v.checkSubOptions(s, option)
	}
}

func (s scope) applyEnvironment() {
	for _, option := range s.spec.Options {
		for _, variable := range option.Env {
			if value, set := os.LookupEnv(variable); set && !s.has(option.Name) {
				s.values[option.Name] = value
			}
		}
	}
}

func (v *validation) resolveAliases(s scope) {
	for _, option := range s.spec.Options {
		for _, alias := range option.Aliases {
			if !s.has(alias) {
				continue
			}
			if removal, deprecated := option.DeprecatedAliases[alias]; deprecated {
				v.deprecate("Alias", s.prefix+alias, removal)
			}
			if s.has(option.Name) {
				v.Warnings = append(v.Warnings,
					fmt.Sprintf("Both option %s and its alias %s are set.", s.prefix+option.Name, s.prefix+alias))
			}
			s.values[option.Name] = s.values[alias]
		}
	}
}

func (v *validation) noteDeprecatedOptions(s scope) {
	for _, option := range s.spec.Options {
		if option.Deprecated == nil || !s.has(option.Name) {
			continue
		}
		names := slices.Concat(s.path, []string{option.Name})
		for i := 1; i < len(names); i++ {
			names[i] = `["` + names[i] + `"]`
		}
		v.deprecate("Param", strings.Join(names, ""), *option.Deprecated)
	}
}

func (v *validation) deprecate(kind, name string, removal Removal) {
	v.Deprecations = append(v.Deprecations, Deprecation{
		Msg:     fmt.Sprintf("%s '%s' is deprecated. See the module docs for more information", kind, name),
		Removal: removal,
	})
}

func (v *validation) applyDefaults(s scope) {
	for _, option := range s.spec.Options {
		if option.Default == nil {
			continue
		}
		if option.Required {
			v.fail("internal error: required and default are mutually exclusive for %s", option.Name)
		}
		if !s.has(option.Name) {
			s.values[option.Name] = pyvalue.Plain(option.Default)
		}
	}
}

// checkSubOptionShapes refuses a value that should hold sub-options and is not a dict. This error comes before all others.
func (v *validation) checkSubOptionShapes(spec Spec, values map[string]any) {
	for _, option := range spec.Options {
		if option.Sub == nil || values[option.Name] == nil {
			continue
		}
		sub := option.Sub.resolved()
		for _, item := range itemsOf(values[option.Name]) {
			dict, err := toDict(item)
			if _, isText := item.(string); err != nil && isText {
				v.fail("%v (in option '%s')", err, option.Name)
			} else if err != nil {
				v.fail("Value '%s' in the sub parameter field '%s' must be a %s, not '%s'",
					shown(item, option.holdsSecret()), option.Name, option.Type, pyvalue.TypeName(item))
			}
			v.checkSubOptionShapes(sub, dict)
		}
	}
}

func (v *validation) checkSubOptions(s scope, option Option) {
	if option.Sub == nil {
		return
	}
	if option.ApplyDefaults && option.Type == Dict && s.values[option.Name] == nil {
		s.values[option.Name] = map[string]any{}
	}
	inner := scope{
		spec:   option.Sub.resolved(),
		path:   slices.Concat(s.path, []string{option.Name}),
		prefix: s.prefix + option.Name + ".",
		secret: s.secret || option.Secret,
	}
	for i, item := range itemsOf(s.values[option.Name]) {
		if option.Type == List {
			inner.prefix = fmt.Sprintf("%s%s[%d].", s.prefix, option.Name, i)
		}
		// Anything else is null, or has failed its conversion.
		if dict, ok := item.(map[string]any); ok {
			inner.values = dict
			v.check(inner)
		}
	}
}

// itemsOf treats a single value as a list of one.
func itemsOf(value any) []any {
	if items, ok := value.([]any); ok {
		return items
	}
	return []any{value}
}
