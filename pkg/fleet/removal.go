package fleet

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/brisk-virt/brisk.virt/pkg/module"
)

// draftPruning adds a member for each object that the fleet created and no longer lists.
func (f *Fleet[C]) draftPruning(ctx context.Context) error {
	if !f.prune {
		return nil
	}
	listed := f.index(func(m *member[C]) []module.Ref {
		if m.draft == nil {
			return m.Refs()[:1]
		}
		return append(m.Refs()[:1:1], m.draft.Is...)
	})
	for i := range f.Kinds {
		kind := &f.Kinds[i]
		if kind.HoldsData || len(f.sections[i]) == 0 {
			continue
		}
		all, err := kind.List(ctx, f.client, f.run)
		if err != nil {
			return summarise([]error{fmt.Errorf("prune: cannot list the %s: %w", kind.Section, err)})
		}
		all = slices.DeleteFunc(all, func(found module.Found) bool { return found.Owner != f.run.Owner() || len(listed[found.Ref]) > 0 })
		for at, key := range keysFor(all, f.sections[i]) {
			if err := f.draftPruned(ctx, kind, key, all[at]); err != nil {
				return err
			}
		}
	}
	return nil
}

func (f *Fleet[C]) draftPruned(ctx context.Context, kind *module.Kind[C], key string, found module.Found) error {
	args := map[string]any{"state": absent}
	maps.Copy(args, found.Identity)
	for _, name := range kind.Removal {
		if value := f.defaultsOf(kind)[name]; value != nil {
			args[name] = value
		}
	}
	if kind.Sweep != nil {
		kind.Sweep(args, false)
	}
	m := f.newMember(kind, key)
	m.swept, m.pruned = true, true
	m.run.OnlyOwn()
	spec := m.Spec()
	// The server's own names are exact. A tidied one would pick another object.
	for i, option := range spec.Options {
		spec.Options[i].Verbatim = found.Identity[option.Name] != nil
	}
	_, err := m.run.Parse(spec, "fleet entry", args)
	if err == nil {
		err = m.Check(m.run)
	}
	if err != nil {
		return summarise([]error{fmt.Errorf("prune %q: %w", key, err)})
	}
	f.members = append(f.members, m)
	return f.draftOne(ctx, m)
}

// spareData keeps the task's state from removing the pools and volumes that the fleet did not create, or what holds them.
func (f *Fleet[C]) spareData() {
	// stays holds the objects that the spared members would have removed, and needed holds those that they depend on.
	stays, needed, count := map[module.Ref]*member[C]{}, map[module.Ref]*member[C]{}, 0
	spare := func(m *member[C], reason string) {
		for _, ref := range m.draft.Ends {
			stays[ref] = m
		}
		for _, ref := range m.draft.Reads {
			needed[ref] = m
		}
		m.draft.Spare(reason)
		count++
	}
	for _, m := range f.members {
		switch {
		case !m.kind.HoldsData || !m.swept || f.deleteVolumes:
		case f.name != "" && m.draft.Owner == f.run.Owner():
			m.run.OnlyOwn()
		case len(m.draft.Steps)+len(m.draft.Missing) == 0:
		case f.name == "":
			spare(m, "it stays, since a fleet without a name cannot tell what it created; set delete_volumes to remove it")
		default:
			spare(m, "it stays, since it has no mark of this fleet; set delete_volumes to remove it")
		}
	}
	for before := 0; before < count; {
		before = count
		for _, m := range f.members {
			if !m.swept || m.draft == nil {
				continue
			}
			var holder *member[C]
			for _, ref := range m.draft.Ends {
				holder = cmp.Or(holder, needed[ref])
			}
			trial := m.draft.Plan
			trial.Clear(func(ref module.Ref) bool { holder = cmp.Or(holder, stays[ref]); return false })
			if holder != nil {
				spare(m, fmt.Sprintf("it stays, since %s stays and needs it", holder))
			}
		}
	}
}
