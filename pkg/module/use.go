package module

import (
	"fmt"
	"slices"
	"strings"
)

// Use says who depends on something that a plan would destroy or alter.
type Use struct {
	// What is the thing that is used. Empty means the task's own object.
	What string
	// Users names each user, as in: guest "web".
	Users []string
	// Remedy says how to free it.
	Remedy string
	// Forcible means that the server itself would allow it and that the module has the option force.
	Forcible, Forced bool
}

// InUse applies the one rule for things in use: the task is refused, and the users are named.
// Where force may go ahead, they are named in a warning. Without users it does nothing.
func (p *Plan) InUse(use Use) {
	if len(use.Users) == 0 {
		return
	}
	what := "it"
	if use.What != "" {
		what = use.What
	}
	fact := fmt.Sprintf("%s is in use by %s", what, Abridge(slices.Compact(slices.Sorted(slices.Values(use.Users)))))
	switch {
	case use.Forcible && use.Forced:
		p.Warnings = append(p.Warnings, fact+", but force is set")
	case use.Forcible:
		p.Blocked = append(p.Blocked, fmt.Errorf("%s; %s, or set force: true", fact, use.Remedy))
	default:
		p.Blocked = append(p.Blocked, fmt.Errorf("%s; %s", fact, use.Remedy))
	}
}

// Abridge joins items for a message, and counts those that would make it too long.
func Abridge(items []string) string {
	const most = 20
	if len(items) <= most {
		return strings.Join(items, ", ")
	}
	return fmt.Sprintf("%s and %d more", strings.Join(items[:most], ", "), len(items)-most)
}
