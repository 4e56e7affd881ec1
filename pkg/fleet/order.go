package fleet

import (
	"fmt"
	"slices"
	"strings"
)

// arrange fills each member's waits, and sorts the members so that each comes after those it waits for. The order that first
// returns is binding, and a cycle in it is an error. The order that the options suggest is added where it does not
// contradict that.
func arrange[C any](members []*member[C], first func(*member[C]) []*member[C]) ([]*member[C], error) {
	for _, m := range members {
		m.waits = slices.Clone(first(m))
	}
	if _, err := sorted(members); err != nil {
		return nil, err
	}
	named := indexOf(members, (*member[C]).Refs)
	for _, m := range members {
		for _, ref := range m.Needs() {
			for _, needed := range named[ref] {
				if needed.Absent() {
					needed.suggest(m)
				} else if !m.Absent() {
					m.suggest(needed)
				}
			}
		}
	}
	return sorted(members)
}

func (m *member[C]) suggest(earlier *member[C]) {
	if !ancestors(earlier)[m] {
		m.waits = append(m.waits, earlier)
	}
}

// ancestors returns the members and everything that they wait for, directly or indirectly.
func ancestors[C any](members ...*member[C]) map[*member[C]]bool {
	seen := map[*member[C]]bool{}
	for queue := slices.Clone(members); len(queue) > 0; queue = queue[1:] {
		if m := queue[0]; !seen[m] {
			seen[m], queue = true, append(queue, m.waits...)
		}
	}
	return seen
}

// sorted puts each member after those it waits for, and otherwise keeps their order. A cycle is an error.
func sorted[C any](members []*member[C]) (order []*member[C], err error) {
	const placed = -1
	// While a member is being visited, its mark is its position in path, counted from 1.
	marks := make(map[*member[C]]int, len(members))
	var path []string
	var visit func(m *member[C]) error
	visit = func(m *member[C]) error {
		if mark := marks[m]; mark == placed {
			return nil
		} else if mark > 0 {
			return fmt.Errorf("%s: the order forms a cycle: %s; drop an after, or split the task where one object needs another",
				m, strings.Join(append(path[mark-1:], m.label()), " after "))
		}
		path = append(path, m.label())
		marks[m] = len(path)
		for _, earlier := range m.waits {
			if err := visit(earlier); err != nil {
				return err
			}
		}
		path, marks[m], order = path[:len(path)-1], placed, append(order, m)
		return nil
	}
	for _, m := range members {
		if err := visit(m); err != nil {
			return nil, err
		}
	}
	return order, nil
}
