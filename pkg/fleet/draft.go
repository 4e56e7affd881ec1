package fleet

import (
	"context"
	"fmt"

	"github.com/brisk-virt/brisk.virt/pkg/module"
)

// draft makes every plan from one preview and finds their order, before anything is written.
func (f *Fleet[C]) draft(ctx context.Context) error {
	var refs []module.Ref
	for _, m := range f.members {
		m.On(f.client)
		refs = append(refs, m.Refs()...)
	}
	if err := summarise(f.findDoubles()); err != nil {
		return err
	}
	// Drafting in this order lets each draft build on the earlier ones.
	order, err := arrange(f.members, func(m *member[C]) []*member[C] { return m.after })
	if err != nil {
		return summarise([]error{err})
	}
	if f.Prefetch != nil {
		f.Prefetch(ctx, f.client, refs)
	}
	var builtins []*member[C]
	for _, m := range order {
		if builtin, ok := m.Entry.(module.Builtin); ok && m.swept && builtin.IsBuiltin() {
			builtins = append(builtins, m)
		} else if err := f.draftOne(ctx, m); err != nil {
			return err
		}
	}
	if err := f.draftPruning(ctx); err != nil {
		return err
	}
	f.spareData()
	if err := f.draftBuiltins(ctx, builtins); err != nil {
		return err
	}
	return f.link()
}

// draftOne drafts one member. An error stops the whole task, because the server is the likely cause and the next entry would
// fail in the same way.
func (f *Fleet[C]) draftOne(ctx context.Context, m *member[C]) (err error) {
	if m.draft, err = m.On(f.client).Draft(ctx); err != nil {
		return summarise([]error{err})
	}
	return nil
}

func (f *Fleet[C]) findDoubles() (refusals []error) {
	first := make(map[module.Ref]*member[C], len(f.members))
	for _, m := range f.members {
		ref := m.Refs()[0]
		if other := first[ref]; other != nil {
			refusals = append(refusals, errDouble(m, other))
		}
		first[ref] = m
	}
	return refusals
}

func errDouble[C any](m, other *member[C]) error {
	return fmt.Errorf("%s: the entries %q and %q both mean it; keep one of them", m, other.key, m.key)
}

// draftBuiltins drafts the listed objects that the task's state would remove but that the server needs. They stay, and only
// stop using the objects that are removed.
func (f *Fleet[C]) draftBuiltins(ctx context.Context, builtins []*member[C]) error {
	ends := f.index(func(m *member[C]) []module.Ref {
		if m.draft == nil {
			return nil
		}
		return m.draft.Ends
	})
	for _, m := range builtins {
		// An object that is removed with its parent, such as a project's default profile, need not release anything.
		goesAnyway := len(ends[m.Refs()[0]]) > 0
		m.Entry.(module.Builtin).LetGo(func(ref module.Ref) bool { return !goesAnyway && len(ends[ref]) > 0 })
		if err := f.draftOne(ctx, m); err != nil {
			return err
		}
	}
	return nil
}

// index maps each Ref that refsOf returns to the members that have it.
func (f *Fleet[C]) index(refsOf func(*member[C]) []module.Ref) map[module.Ref][]*member[C] {
	return indexOf(f.members, refsOf)
}

func indexOf[C any](members []*member[C], refsOf func(*member[C]) []module.Ref) map[module.Ref][]*member[C] {
	index := make(map[module.Ref][]*member[C], len(members))
	for _, m := range members {
		for _, ref := range refsOf(m) {
			index[ref] = append(index[ref], m)
		}
	}
	return index
}
