package fleet

import (
	"fmt"
	"slices"
	"strings"
)

// arrange fills each member's waits, and returns the members with each after all that it waits for.
// What first gives is binding, and a cycle in it is refused. The order that the options suggest is
// added wherever it does not contradict that.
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

// ancestors gives some members, and all that they wait for at any remove.
func ancestors[C any](members ...*member[C]) map[*member[C]]bool {
	seen := map[*member[C]]bool{}
	for queue := slices.Clone(members); len(queue) > 0; queue = queue[1:] {
		if m := queue[0]; !seen[m] {
			seen[m], queue = true, append(queue, m.waits...)
		}
	}
	return seen
}

// sorted keeps the members' own order where their waits allow.
func sorted[C any](members []*member[C]) (order []*member[C], err error) {
	const placed = -1
	// A member on the path has its position there, counted from 1.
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
