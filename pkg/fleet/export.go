package fleet

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/brisk-virt/brisk.virt/pkg/argspec"
	"github.com/brisk-virt/brisk.virt/pkg/module"
)

// Export describes a server as the sections of a fleet. Those that would be empty are left out.
func (b Backend[C]) Export(ctx context.Context, run *module.Run, client C) (module.Data, error) {
	ctx = module.WithPreview(ctx)
	sections := module.Data{}
	for _, kind := range b.Kinds {
		section, err := exportKind(ctx, run, client, kind)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", kind.Section, err)
		}
		sections.Put(kind.Section, section)
	}
	return sections, nil
}

func exportKind[C any](ctx context.Context, run *module.Run, client C, kind module.Kind[C]) (module.Data, error) {
	all, err := kind.List(ctx, client, run)
	if err != nil {
		return nil, err
	}
	var exported []module.Found
	var entries []module.Data
	for _, found := range all {
		entry, err := found.Export(ctx)
		if err != nil {
			return nil, fmt.Errorf("%q: %w", found.Name, err)
		} else if entry != nil {
			exported, entries = append(exported, found), append(entries, entry)
		}
	}
	section := module.Data{}
	for i, key := range keysFor(exported, nil) {
		if section[key] = entries[i]; key != exported[i].Name {
			entries[i].Put("name", exported[i].Name)
		}
	}
	return section, nil
}

// keysFor gives each object a unique key that is not in taken. The key is the object's name wherever possible.
func keysFor(all []module.Found, taken map[string]any) []string {
	bearers := map[string]int{}
	for _, found := range all {
		bearers[cmp.Or(found.Name, found.Qualifier)]++
	}
	keys := make([]string, len(all))
	for i, found := range all {
		name := cmp.Or(found.Name, found.Qualifier)
		_, isTaken := taken[name]
		if keys[i] = name; isTaken || bearers[name] > 1 && found.Name != "" || slices.Contains(retypedKeys, name) {
			keys[i] = name + "@" + found.Qualifier
		}
	}
	return keys
}

// ExportHint goes into the description of every export module.
const ExportHint = "The playbook C(" + module.Collection + ".export) writes them to a private file, as a playbook that can be run."

// ExportReturns documents the result of an export for the fleet module of that name.
func ExportReturns(fleetModule, sample string) []module.Return {
	return []module.Return{{Name: "fleet", Type: argspec.Dict, Sample: sample,
		Doc: "Arguments that M(" + module.Collection + "." + fleetModule + ") takes as they are. A section without objects is left out. " +
			"A secret is replaced by a placeholder that keeps the stored value, unless O(reveal) is set."}}
}
