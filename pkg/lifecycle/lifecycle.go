// Package lifecycle finds the shortest route through a table of power states.
package lifecycle

import (
	"fmt"
	"slices"
)

// State is a power state, named as the user sees it.
type State string

// Transition is one action that a server offers.
type Transition struct {
	From   State
	Action string
	To     State
}

// Machine is a back end's table. Between equally short routes, earlier rows win.
type Machine []Transition

// Route returns the transitions that lead from a state through each of the stops in turn. A restart, for example, is a route
// through the stopped state and back.
func (m Machine) Route(from State, stops ...State) ([]Transition, error) {
	var route []Transition
	for _, stop := range stops {
		leg, ok := m.shortest(from, stop)
		if !ok {
			return nil, fmt.Errorf("there is no way from the state %s to %s", from, stop)
		}
		route, from = append(route, leg...), stop
	}
	return route, nil
}

func (m Machine) shortest(from, to State) ([]Transition, bool) {
	routes := map[State][]Transition{from: nil}
	for queue := []State{from}; len(queue) > 0; queue = queue[1:] {
		for _, next := range m {
			if _, seen := routes[next.To]; next.From == queue[0] && !seen {
				routes[next.To] = append(slices.Clone(routes[next.From]), next)
				queue = append(queue, next.To)
			}
		}
	}
	route, ok := routes[to]
	return route, ok
}
