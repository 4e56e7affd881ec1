package fleet

import (
	"fmt"
	"slices"

	"github.com/brisk-virt/brisk.virt/pkg/module"
)

// linker matches what each draft needs with what the other drafts do.
type linker[C any] struct {
	is, makes, ends map[module.Ref][]*member[C]
	// first maps each member to those that must come before it, according to the drafts.
	first map[*member[C]][]*member[C]
}

// link drops from each draft the needs that another member meets, and puts that member first.
// It then refuses the task if a draft is refused, or if there is no order.
func (f *Fleet[C]) link() error {
	l := linker[C]{
		is:    f.index(func(m *member[C]) []module.Ref { return slices.Concat(m.Refs()[:1], m.draft.Is) }),
		makes: f.index(func(m *member[C]) []module.Ref { return m.draft.Makes }),
		ends:  f.index(func(m *member[C]) []module.Ref { return m.draft.Ends }),
		first: make(map[*member[C]][]*member[C], len(f.members)),
	}
	for _, m := range f.members {
		l.first[m] = append(l.first[m], m.after...)
		l.linkNeeds(m)
		l.linkObstacles(m)
		l.removeOnce(m)
	}
	order, err := arrange(f.members, func(m *member[C]) []*member[C] { return l.first[m] })
	if err != nil {
		return summarise([]error{err})
	}
	var refusals []error
	for _, m := range f.members {
		if err := m.draft.Refusal(); err != nil {
			refusals = append(refusals, err)
		}
	}
	f.order = order
	return summarise(refusals)
}

// follow makes m wait for the others, and tells whether there was any besides m itself.
func (l linker[C]) follow(m *member[C], others []*member[C]) (found bool) {
	for _, other := range others {
		if other != m {
			l.first[m], found = append(l.first[m], other), true
		}
	}
	return found
}

func (l linker[C]) linkNeeds(m *member[C]) {
	draft := m.draft
	if draft.Supply(func(ref module.Ref) bool { return l.follow(m, l.makes[ref]) }) {
		draft.Amended = true
	}
	for _, ref := range draft.Reads {
		l.follow(m, l.makes[ref])
		for _, remover := range l.ends[ref] {
			if len(l.makes[ref]) == 0 {
				l.follow(remover, []*member[C]{m})
			}
		}
	}
	for _, ref := range draft.Uses {
		l.follow(m, l.makes[ref])
		if removers := l.ends[ref]; len(removers) > 0 && !m.Absent() {
			draft.Refuse(fmt.Errorf("it needs %s, which this task %s; keep that, or stop using it", removers[0], removers[0].fate()))
		}
	}
	for _, ref := range draft.Is {
		if other := l.is[ref][0]; other.kind == m.kind && other.Absent() != m.Absent() {
			draft.Refuse(fmt.Errorf("the entries %q and %q both mean it, and only one removes it; keep one of them", other.key, m.key))
		}
	}
}

// removeOnce handles an object that several entries remove, such as an image with two aliases. Only the first entry removes
// it.
func (l linker[C]) removeOnce(m *member[C]) {
	isLeft := func(ref module.Ref) bool { first := l.ends[ref][0]; return first == m || first.kind != m.kind }
	if len(m.draft.Ends) > 0 && !slices.ContainsFunc(m.draft.Ends, isLeft) && m.draft.Refusal() == nil {
		l.follow(m, l.ends[m.draft.Ends[0]][:1])
		m.draft.Spare()
	}
}

func (m *member[C]) fate() string {
	switch {
	case m.pruned:
		return "prunes"
	case m.Absent():
		return "removes"
	}
	return "stops"
}

func (l linker[C]) linkObstacles(m *member[C]) {
	for _, ref := range m.draft.Takes {
		if len(m.draft.Steps) > 0 {
			l.follow(m, l.ends[ref])
		}
	}
	cleared := m.draft.Clear(func(ref module.Ref) bool {
		if l.follow(m, l.ends[ref]) {
			return true
		}
		letsGo := func(released module.Ref) bool {
			return slices.Contains(m.draft.Ends, released) || slices.Contains(m.draft.Takes, released)
		}
		return l.follow(m, slices.DeleteFunc(slices.Clone(l.is[ref]), func(user *member[C]) bool {
			return !slices.ContainsFunc(user.draft.Releases, letsGo)
		}))
	})
	m.draft.Amended = m.draft.Amended || cleared
}
