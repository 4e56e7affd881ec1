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

const absent = "absent"

// Spec declares the sections, and the options that every fleet has.
func (f *Fleet[C]) Spec() argspec.Spec {
	if f.sections == nil {
		f.sections, f.defaults = make([]map[string]any, len(f.Kinds)), map[string]*map[string]any{}
		for _, kind := range f.Kinds {
			f.defaults[kind.Section] = new(map[string]any)
		}
	}
	var options []argspec.Option
	for i, kind := range f.Kinds {
		doc := fmt.Sprintf("A map of entries by name. Each entry takes the options of M(%s.%s) that describe the object, and C(after).",
			module.Collection, kind.Module)
		options = append(options, argspec.Option{Name: kind.Section, Into: &f.sections[i], TakesMasks: true, Doc: strings.TrimSpace(doc + "\n\n" + kind.Doc)})
	}
	machines := "O(" + f.machines().Section + ")"
	allMachines := machines
	for _, kind := range f.Kinds {
		if kind.Defaults != "" {
			allMachines += " and O(" + kind.Section + ")"
			options = append(options, argspec.Option{Name: kind.Defaults, Into: f.defaults[kind.Section], TakesMasks: true,
				Doc: "Options for every entry of O(" + kind.Section + "), as O(defaults) has them for " + machines + "."})
		}
	}
	options = append(options, []argspec.Option{
		{Name: "defaults", Into: f.defaults[f.machines().Section], TakesMasks: true,
			Doc: "Options for every entry of " + machines + ". An entry's own option replaces the default, except that free-form maps are merged by key. " +
				"An option that is null in an entry takes the default."},
		{Name: "state", Into: &f.state, Default: "present", Choices: []any{"present", absent},
			Doc: "V(absent) removes what the task lists, in the reverse order, whatever state each entry gives."},
		{Name: "name", Into: &f.name, Doc: "The fleet's name, of letters, digits and C(_.-). A fleet that has one marks what it creates, on the server."},
		{Name: "prune", Into: &f.prune, Default: false,
			Doc: "Deletes the objects that a fleet of this O(name) created and that the task no longer lists. " +
				"That happens only after all listed entries have succeeded. " +
				"It never deletes a pool or a volume, nor anything of a section that is left out or empty."},
		{Name: "parallel", Into: &f.parallel, Default: 8, Doc: "How many objects are changed at once. Waiting for a machine to be ready does not count."},
		{Name: "serial", Into: &f.serial, Default: 0,
			Doc: "Takes this many of " + allMachines + " at a time, and finishes their waits before it takes the next ones. " +
				"After the first failure it starts no more. V(0) turns this off."},
	}...)
	if slices.ContainsFunc(f.Kinds, func(kind module.Kind[C]) bool { return kind.HoldsData }) {
		options = append(options, argspec.Option{Name: "delete_volumes", Into: &f.deleteVolumes, Default: false,
			Doc: "With O(state=absent), also removes the listed pools and volumes that a fleet of this O(name) did not create. Otherwise they stay, with a warning."})
	}
	return argspec.Spec{Options: options}
}

func (f *Fleet[C]) checkOptions() error {
	const allowed = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_.-"
	listsNothing := !slices.ContainsFunc(f.sections, func(section map[string]any) bool { return len(section) > 0 })
	switch f.name = strings.TrimSpace(f.name); {
	case f.parallel < 1:
		return errors.New("parallel must be at least 1")
	case f.serial < 0:
		return errors.New("serial must be at least 1, or 0 for no limit")
	case len(f.name) > 63 || strings.Trim(f.name, allowed) != "":
		return fmt.Errorf("the fleet's name %q is not valid; use up to 63 ASCII letters, digits, underscores, dots and hyphens", f.name)
	case f.prune && f.name == "":
		return errors.New("prune needs the fleet's name, by which it knows what the fleet created; set name")
	case f.prune && listsNothing:
		return fmt.Errorf("fleet %q lists nothing, as from an empty variable, so nothing is pruned; to remove its objects, list them under state: absent", f.name)
	}
	return nil
}

// ConcealEntries copies a task's arguments, with each entry and the defaults passed through conceal.
func (b Backend[C]) ConcealEntries(args map[string]any, conceal func(map[string]any) map[string]any) map[string]any {
	shown := maps.Clone(args)
	// A value that is not a map may be text with a secret in it, so all of it is hidden.
	asMap := func(value any, show func(map[string]any) map[string]any) any {
		if entries, ok := value.(map[string]any); ok {
			return show(entries)
		} else if value != nil {
			return module.Hidden
		}
		return nil
	}
	for name, value := range args {
		if slices.ContainsFunc(b.Kinds, func(kind module.Kind[C]) bool { return defaultsOption(&kind) == name }) {
			shown[name] = asMap(value, conceal)
		} else if b.mayBeSection(name, value) {
			shown[name] = asMap(value, func(entries map[string]any) map[string]any {
				entries = maps.Clone(entries)
				for key, entry := range entries {
					entries[key] = asMap(entry, conceal)
				}
				return entries
			})
		}
	}
	return shown
}

// mayBeSection counts every map as a section, so that a section with a misspelt name is concealed too.
func (b Backend[C]) mayBeSection(name string, value any) bool {
	_, isMap := value.(map[string]any)
	return isMap || slices.ContainsFunc(b.Kinds, func(kind module.Kind[C]) bool { return kind.Section == name })
}
