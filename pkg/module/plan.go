package module

import (
	"context"
	"errors"
)

// Plan is what it takes to get one object from what was observed to what the task wants.
type Plan struct {
	Steps    []Step
	Warnings []string
	// Missing lists dependencies that do not exist. They fail the task before its first
	// write, but only warn in check mode, since an earlier task may create them.
	Missing []error
	// Blocked lists what stands in the way, such as an object's users. It fails the task before
	// its first write, but only warns in check mode, since an earlier task may remove it.
	Blocked []error
	// OnlyReads means that the task only reads. It reports no change in check mode, even if a dependency is missing.
	OnlyReads bool
	// Unforeseeable means that only the steps themselves can tell what they change, so check mode skips the task.
	Unforeseeable bool
	// Destructive means that the task deletes or replaces something, even if it finds nothing to do.
	// It is then refused if an option that selects the object is blank.
	Destructive bool
	// Result holds result keys that the plan decides, such as restart_required.
	Result Data
	// Predicted overrides the report's keys when the steps were only simulated.
	Predicted Data

	Links
}

// Step is one write to a server.
type Step struct {
	// Action names the step in the result's actions and in errors.
	Action string
	// Changes are what the step does. The diff is their sum and nothing else.
	Changes []Change
	Do      func(context.Context) error
}

// Change is one value that a step alters. A nil Before or After is an absent value.
type Change struct {
	Path          []string
	Before, After any
	// Secret keeps the values out of the diff, unless the task sets reveal.
	Secret bool
}

// Placeholders for a Change's values.
const (
	// Unknown is a value that the server will choose.
	Unknown = "(chosen by the server)"
	// Hidden is a value that must not be shown, and HiddenChanged another one in its place.
	Hidden        = "(hidden)"
	HiddenChanged = "(hidden, changed)"
)

// Add appends a step.
func (p *Plan) Add(action string, do func(context.Context) error, changes ...Change) {
	p.Steps = append(p.Steps, Step{Action: action, Changes: changes, Do: do})
}

// Destroy appends a step that deletes or replaces something. Its changes must list all that is lost.
func (p *Plan) Destroy(action string, do func(context.Context) error, changes ...Change) {
	p.Destructive = true
	p.Add(action, do, changes...)
}

// Changed builds the Change of the value at path.
func Changed(before, after any, path ...string) Change {
	return Change{Path: path, Before: before, After: after}
}

// Hide marks the change as secret.
func (c Change) Hide() Change {
	c.Secret = true
	return c
}

// shown replaces secret values, and keeps the fact that one is added, altered or removed.
func (c Change) shown() Change {
	switch {
	case !c.Secret:
		return c
	case c.After != nil && c.Before != nil:
		c.After = HiddenChanged
	case c.After != nil:
		c.After = Hidden
	}
	if c.Before != nil {
		c.Before = Hidden
	}
	return c
}

type refusal struct {
	error
	conflict bool
}

func (r refusal) Unwrap() error { return r.error }

// Refused marks a step's error as having had no effect. Any other error counts as a possible change.
func Refused(err error) error {
	if err == nil {
		return nil
	}
	return refusal{error: err}
}

// Conflict marks a step as refused because somebody else changed the object meanwhile.
// The runtime then observes and plans again.
func Conflict(err error) error {
	if err == nil {
		return nil
	}
	return refusal{error: err, conflict: true}
}

// Replan ends a step that only prepared for the real work. The runtime observes and plans again, and the step does not count
// as a change. If that keeps happening, the task fails with the reason.
func Replan(reason string) error { return refusal{error: errors.New(reason), conflict: true} }

type partial struct{ error }

func (p partial) Unwrap() error { return p.error }

// Partial undoes Refused and Conflict, for a step whose earlier calls did have an effect.
func Partial(err error) error {
	if err == nil {
		return nil
	}
	return partial{err}
}

// classify tells how an error was marked by Refused, Conflict or Partial. The outermost mark wins.
func classify(err error) (refused, conflict bool) {
	for ; err != nil; err = errors.Unwrap(err) {
		switch mark := err.(type) { //nolint:errorlint // this loop is the unwrapping
		case partial:
			return false, false
		case refusal:
			return true, mark.conflict
		}
	}
	return false, false
}
