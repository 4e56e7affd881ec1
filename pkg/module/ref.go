package module

import (
	"errors"
	"slices"
)

// Ref names one object on a server, or one condition of it, such as that it runs.
type Ref struct {
	// Kind is a noun, such as "profile". Scope is what holds the object, if its name is not unique on the server.
	Kind, Scope, Name string
}

// Links tell a fleet how one object's plan affects the others.
type Links struct {
	// Is lists further names of the object that observing revealed, such as an id or a path.
	Is []Ref
	// Makes lists what the steps create, and Ends what they remove.
	Makes, Ends []Ref
	// Uses lists what the object comes to depend on through the steps, and Releases what it stops depending on.
	Uses, Releases []Ref
	// Reads lists what the steps need only while they run, such as the source of a copy.
	Reads []Ref
	// Takes lists what the object cannot share, such as a subnet. A plan that ends one of these goes first.
	Takes []Ref
	// Owner is the fleet that created the object, if any.
	Owner string
}

// Depend notes what the object depends on before and after the steps.
func (l *Links) Depend(before, after []Ref) {
	without := func(refs, others []Ref) []Ref {
		return slices.DeleteFunc(slices.Clone(refs), func(ref Ref) bool { return slices.Contains(others, ref) })
	}
	l.Uses, l.Releases = without(after, before), without(before, after)
}

type about struct {
	error
	ref Ref
}

func (a about) Unwrap() error { return a.error }

// About records which object an entry of Plan.Missing or Plan.Blocked concerns. A fleet can then drop the entry if another
// of its plans creates or removes that object.
func About(ref Ref, err error) error { return about{err, ref} }

// Supply drops the entries of Missing for which comes returns true, and tells whether it dropped any.
func (p *Plan) Supply(comes func(Ref) bool) bool {
	had := len(p.Missing)
	p.Missing = slices.DeleteFunc(slices.Clone(p.Missing), func(err error) bool {
		subject, known := errors.AsType[about](err)
		return known && comes(subject.ref)
	})
	return len(p.Missing) < had
}

// Clear drops the obstacles and users in Blocked for which goes returns true, and tells whether it dropped any.
func (p *Plan) Clear(goes func(Ref) bool) (cleared bool) {
	var left []error
	for _, err := range p.Blocked {
		if use, isUse := errors.AsType[Use](err); isUse {
			had := len(use.Users)
			use.Users = slices.DeleteFunc(slices.Clone(use.Users), func(user User) bool { return goes(user.Ref) })
			if cleared = cleared || len(use.Users) < had; len(use.Users) > 0 {
				left = append(left, use)
			}
		} else if subject, known := errors.AsType[about](err); known && goes(subject.ref) {
			cleared = true
		} else {
			left = append(left, err)
		}
	}
	p.Blocked = left
	return cleared
}
