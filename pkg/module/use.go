package module

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
)

// Use says who depends on something that a plan would destroy or alter.
type Use struct {
	// What is the thing that is used. Empty means the task's own object.
	What  string
	Users []User
	// Remedy says how to free it.
	Remedy string
	// Forcible means that the server itself would allow it and that the module has the option force.
	Forcible, Forced bool
}

// User is one thing that depends on another.
type User struct {
	// Ref is zero if the user is something that no task can manage.
	Ref Ref
	// Label names it in messages, as in: guest "web".
	Label string
}

// Labels names some users, each once and in order.
func Labels(users []User) []string {
	labels := make([]string, len(users))
	for i, user := range users {
		labels[i] = user.Label
	}
	slices.Sort(labels)
	return slices.Compact(labels)
}

func (u Use) fact() string {
	return fmt.Sprintf("%s is in use by %s", cmp.Or(u.What, "it"), Abridge(Labels(u.Users)))
}

func (u Use) Error() string {
	if u.Forcible {
		return u.fact() + "; " + u.Remedy + ", or set force: true"
	}
	return u.fact() + "; " + u.Remedy
}

// InUse applies the one rule for things in use: the task is refused, and the users are named.
// Where force may go ahead, they are named in a warning. Without users it does nothing.
func (p *Plan) InUse(use Use) {
	switch {
	case len(use.Users) == 0:
	case use.Forcible && use.Forced:
		p.Warnings = append(p.Warnings, use.fact()+", but force is set")
	default:
		p.Blocked = append(p.Blocked, use)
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
