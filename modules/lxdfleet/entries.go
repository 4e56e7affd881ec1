package lxdfleet

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/brisk-virt/brisk.virt/pkg/argspec"
	"github.com/brisk-virt/brisk.virt/pkg/lxd/instance"
	"github.com/brisk-virt/brisk.virt/pkg/module"
)

// entry is one value of the instances option.
type entry struct {
	instance.Params
	started *bool
	after   []string
}

func (e *entry) Spec() argspec.Spec {
	spec := argspec.Join(e.Params.Spec(), argspec.Spec{
		Options:           []argspec.Option{{Name: "started", Into: &e.started}, {Name: "after", Into: &e.after}},
		MutuallyExclusive: [][]string{{"state", "started"}},
	})
	spec.Options[slices.IndexFunc(spec.Options, func(o argspec.Option) bool { return o.Name == "type" })].Aliases = []string{"instance_type"}
	return spec
}

// synonyms are the pairs of keys that say the same thing, so an entry's one overrides the defaults' other.
var synonyms = [][2]string{{"state", "started"}, {"type", "instance_type"}}

// retypedNames are what the keys yes, no, on, off and ~ have become by the time that they arrive.
var retypedNames = []string{"true", "false", "null", "True", "False", "None"}

// parseEntry lays an entry over the defaults. A null option takes the default.
func (t *task) parseEntry(run *module.Run, own map[string]any) (entry, error) {
	defaults := t.defaults
	args := make(map[string]any, len(own)+len(defaults))
	maps.Copy(args, defaults)
	for _, pair := range synonyms {
		if own[pair[0]] != nil || own[pair[1]] != nil {
			delete(args, pair[0])
			delete(args, pair[1])
		}
	}
	for key, value := range own {
		if value != nil || args[key] == nil {
			args[key] = value
		}
	}
	// A null project that has nothing to inherit is kept, so that it counts as blank.
	maps.DeleteFunc(args, func(key string, value any) bool { return value == nil && (key != "project" || t.project != "") })

	var e entry
	if _, err := run.Parse(e.Spec(), "fleet entry", args); err != nil {
		return e, err
	}
	if e.started != nil && !*e.started {
		e.State = instance.Stopped
	}
	return e, nil
}

// overlay keeps nil apart from empty, since no devices at all is a wish too.
func overlay(defaults, own map[string]any) map[string]any {
	if defaults == nil {
		return own
	}
	merged := maps.Clone(defaults)
	maps.Copy(merged, own)
	return merged
}

// parseMembers returns the fleet in the order of its names.
func (t *task) parseMembers(run *module.Run) (fleet, error) {
	// A part of its own, so that a blank default only counts for the entries that take it.
	defaults, err := t.parseEntry(run.Part("defaults"), nil)
	if err != nil {
		return nil, fmt.Errorf("defaults: %w", err)
	}
	var members fleet
	var refusals []error
	for _, name := range slices.Sorted(maps.Keys(t.instances)) {
		own, isMap := t.instances[name].(map[string]any)
		part := run.Part(name)
		e, err := t.parseEntry(part, own)
		if slices.Contains(retypedNames, name) {
			refusals = append(refusals, fmt.Errorf("instance %q: YAML makes this name of keys such as yes, no, on and off; quote the key", name))
			continue
		} else if !isMap && t.instances[name] != nil {
			refusals = append(refusals, fmt.Errorf("instance %q: its entry must be a map of options, or empty", name))
			continue
		} else if err != nil {
			refusals = append(refusals, fmt.Errorf("instance %q: %w", name, err))
			continue
		}
		e.Config, e.Devices = overlay(defaults.Config, e.Config), overlay(defaults.Devices, e.Devices)
		if own["after"] == nil {
			// So that the defaults can put everything after one of the entries.
			e.after = slices.DeleteFunc(e.after, func(other string) bool { return other == name })
		}
		wanted, err := instance.New(part, name, e.Params)
		if err != nil {
			refusals = append(refusals, err)
			continue
		}
		members = append(members, &member{Instance: wanted, run: part, afterNames: e.after, done: make(chan struct{})})
	}
	if len(refusals) == 0 {
		refusals = members.link()
	}
	return members, summarise(refusals)
}

// link resolves the names in after, and refuses unknown ones and cycles.
func (f fleet) link() (refusals []error) {
	byName := make(map[string]*member, len(f))
	for _, m := range f {
		byName[m.Name] = m
	}
	for _, m := range f {
		for _, name := range m.afterNames {
			if other := byName[strings.TrimSpace(name)]; other != nil {
				m.after = append(m.after, other)
			} else {
				refusals = append(refusals, fmt.Errorf("%s: after names %q, which is not in instances; list it, or check the name", m, name))
			}
		}
	}
	if cycle := f.findCycle(); cycle != nil {
		refusals = append(refusals, fmt.Errorf("after forms a cycle: %s; drop one of these links", strings.Join(cycle, " after ")))
	}
	return refusals
}

func (f fleet) findCycle() []string {
	const cleared = -1
	// A member on the path has its position there, counted from 1.
	marks := make(map[*member]int, len(f))
	var path []string
	var visit func(m *member) []string
	visit = func(m *member) []string {
		if mark := marks[m]; mark == cleared {
			return nil
		} else if mark > 0 {
			return append(path[mark-1:], m.Name)
		}
		path = append(path, m.Name)
		marks[m] = len(path)
		for _, other := range m.after {
			if cycle := visit(other); cycle != nil {
				return cycle
			}
		}
		path, marks[m] = path[:len(path)-1], cleared
		return nil
	}
	for _, m := range f {
		if cycle := visit(m); cycle != nil {
			return cycle
		}
	}
	return nil
}
