package fleet

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/brisk-virt/brisk.virt/pkg/argspec"
	"github.com/brisk-virt/brisk.virt/pkg/module"
)

// retypedKeys are what the unquoted keys yes, no, on, off and ~ turn into after YAML and Ansible have read them.
var retypedKeys = []string{"true", "false", "null", "True", "False", "None"}

// absentStates are the words with which an entry asks for its own removal.
var absentStates = []any{absent, "deleted", "undefined"}

// readEntries makes the members, section by section and in the order of their keys.
func (f *Fleet[C]) readEntries() error {
	for i := range f.Kinds {
		if err := f.checkDefaults(&f.Kinds[i]); err != nil {
			return fmt.Errorf("%s: %w", defaultsOption(&f.Kinds[i]), err)
		}
	}
	var refusals []error
	for i, section := range f.sections {
		kind := &f.Kinds[i]
		for _, key := range slices.Sorted(maps.Keys(section)) {
			m, err := f.readEntry(kind, key, section[key])
			if err != nil {
				refusals = append(refusals, err)
			} else {
				f.members = append(f.members, m)
			}
		}
	}
	if len(refusals) == 0 {
		refusals = f.resolveAfter()
	}
	return summarise(refusals)
}

func entrySpec[C any](m *member[C]) argspec.Spec {
	return argspec.Join(m.Spec(), argspec.Spec{Options: []argspec.Option{{Name: "after", Into: &m.afterKeys}}})
}

// checkDefaults validates the defaults on their own, so that a mistake is reported once, even if no entry uses that default.
// It skips the rules between options, which only apply to whole entries.
func (f *Fleet[C]) checkDefaults(kind *module.Kind[C]) error {
	if !kind.Machine {
		return nil
	}
	spec := entrySpec(&member[C]{Entry: kind.New()})
	spec = argspec.Spec{Options: slices.DeleteFunc(spec.Options, func(option argspec.Option) bool { return option.Name == "name" || option.Name == "hostname" })}
	given := maps.Clone(f.defaultsOf(kind))
	maps.DeleteFunc(given, func(_ string, value any) bool { return value == nil })
	// The defaults get a Run of their own, so that a blank default only affects the entries that use it.
	_, err := f.run.Part("defaults").Parse(spec, "fleet entry", given)
	return err
}

func (f *Fleet[C]) readEntry(kind *module.Kind[C], key string, value any) (*member[C], error) {
	own, isMap := value.(map[string]any)
	m := f.newMember(kind, key)
	spec := entrySpec(m)
	// Sweep must see the same words that parsing will.
	args := module.TidyArguments(spec, f.overlay(spec, f.defaultsOf(kind), own))
	if m.swept = f.removes() && !slices.ContainsFunc(absentStates, func(state any) bool { return state == args["state"] }); m.swept {
		args = f.overlay(spec, args, map[string]any{"state": absent})
	}
	if kind.Named != nil {
		kind.Named(key, args)
	} else if !gives(args, namesOf(spec, "name")) {
		args["name"] = key
	}

	if m.swept && kind.Sweep != nil {
		kind.Sweep(args, f.deleteVolumes)
	}

	// Parsing comes first, since it learns which values are secrets.
	_, err := m.run.Parse(spec, "fleet entry", args)
	switch {
	case slices.Contains(retypedKeys, key):
		err = errors.New("YAML makes this name of keys such as yes, no, on and off; quote the key")
	case !isMap && value != nil:
		err = errors.New("its entry must be a map of options, or empty")
	case err == nil:
		if err = m.Check(m.run); err != nil && strings.HasPrefix(err.Error(), m.String()+": ") {
			return nil, err
		}
	}
	if err != nil {
		return nil, fmt.Errorf("entry %q of %s: %w", key, kind.Section, err)
	}
	if own["after"] == nil {
		// An entry never waits for itself. This lets the defaults put everything after one of the entries.
		m.afterKeys = slices.DeleteFunc(m.afterKeys, func(other string) bool { return other == key || other == kind.Section+"/"+key })
	}
	return m, nil
}

func (f *Fleet[C]) newMember(kind *module.Kind[C], key string) *member[C] {
	return &member[C]{Entry: kind.New(), kind: kind, key: key, run: f.run.Part(labelOf(kind, key))}
}

// overlay returns a new map with the defaults and an entry's own options, which win. A null option takes the default.
func (f *Fleet[C]) overlay(spec argspec.Spec, defaults, own map[string]any) map[string]any {
	args := make(map[string]any, len(own)+len(defaults))
	maps.Copy(args, defaults)
	for name, value := range own {
		if value != nil && len(defaults) > 0 {
			for _, rival := range rivalsOf(spec, name) {
				delete(args, rival)
			}
		}
	}
	for name, value := range own {
		if value != nil || args[name] == nil {
			args[name] = merged(optionNamed(spec, name), defaults[name], value)
		}
	}
	// Nulls are dropped, except in an option that picks the object and inherits no value. That null must count as blank.
	maps.DeleteFunc(args, func(name string, value any) bool {
		return value == nil && (optionNamed(spec, name).Selects == "" || name == "name" || slices.Contains(f.Inherited, name))
	})
	return args
}

// merged merges two free-form maps by key, and the entry's own keys win. For any other option it returns the entry's value.
func merged(option argspec.Option, below, own any) any {
	if below == nil || own == nil {
		return own
	}
	var lower, upper map[string]any
	if option = option.Resolved(); option.Type != argspec.Dict || option.Sub != nil {
		return own
	}
	// Either value may be text, such as k=v pairs. If one is invalid, parsing the entry reports that later.
	both := argspec.Spec{Options: []argspec.Option{{Name: "lower", Into: &lower}, {Name: "upper", Into: &upper}}}
	if _, err := argspec.Parse(both, "", map[string]any{"lower": below, "upper": own}); err != nil {
		return own
	}
	maps.Copy(lower, upper)
	return lower
}

// optionNamed gives the zero Option for an unknown name.
func optionNamed(spec argspec.Spec, name string) argspec.Option {
	for _, option := range spec.Options {
		if option.Name == name || slices.Contains(option.Aliases, name) {
			return option
		}
	}
	return argspec.Option{}
}

func namesOf(spec argspec.Spec, name string) []string {
	option := optionNamed(spec, name)
	return append([]string{option.Name}, option.Aliases...)
}

// rivalsOf lists the names that cannot be given together with an option: its aliases, and the options that exclude it.
func rivalsOf(spec argspec.Spec, name string) []string {
	rivals := namesOf(spec, name)
	for _, group := range spec.MutuallyExclusive {
		if slices.Contains(group, name) {
			rivals = append(rivals, group...)
		}
	}
	return rivals
}

func gives(args map[string]any, names []string) bool {
	return slices.ContainsFunc(names, func(name string) bool { return args[name] != nil })
}

// resolveAfter finds the members that each entry's after option names. When the task's state is absent, it reverses the
// order.
func (f *Fleet[C]) resolveAfter() (refusals []error) {
	byKey := make(map[string][]*member[C], 2*len(f.members))
	for _, m := range f.members {
		byKey[m.key] = append(byKey[m.key], m)
		byKey[m.kind.Section+"/"+m.key] = append(byKey[m.kind.Section+"/"+m.key], m)
	}
	for _, m := range f.members {
		for _, key := range m.afterKeys {
			key = strings.TrimSpace(key)
			named := byKey[m.kind.Section+"/"+key]
			if len(named) == 0 || named[0] == m && len(byKey[key]) > 1 {
				named = slices.DeleteFunc(slices.Clone(byKey[key]), func(other *member[C]) bool { return other == m })
			}
			switch {
			case len(named) == 0:
				refusals = append(refusals, fmt.Errorf("%s: after names %q, which the task does not list; list it, or check the name", m, key))
			case len(named) > 1:
				refusals = append(refusals, fmt.Errorf("%s: after names %q, which is in several sections; write it as %s/%[2]s", m, key, named[0].kind.Section))
			case f.removes():
				named[0].after = append(named[0].after, m)
			default:
				m.after = append(m.after, named[0])
			}
		}
	}
	return refusals
}
