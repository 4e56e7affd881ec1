package module

import (
	"errors"
	"maps"
	"slices"
	"sync"

	"github.com/brisk-virt/brisk.virt/pkg/argspec"
)

// Run collects a task's result. It is safe for concurrent use, and does not
// tell module code whether this is check mode.
type Run struct {
	// Verbosity is the number of -v flags.
	Verbosity int

	check, reveal bool
	// parent is set for one object among many, and label then names that object.
	parent *Run
	label  string
	// owner is set on a task's own Run, and onlyOwn and onWait on a part.
	owner   string
	onlyOwn bool
	onWait  func()

	mu           sync.Mutex
	changed      bool
	underWay     int
	actions      []string
	changes      []Change
	data         Data
	secrets      []string
	urlPasswords []string
	blanks       []error
	warnings     []string
	// warned maps the text of a warning to the objects that it is about.
	warned       map[string][]string
	given        []string
	deprecations []argspec.Deprecation
	finishers    []func()
}

// Part returns a Run for one of a task's many objects. Its warnings and secrets go to the task's Run, and so do its changes,
// under the label. It keeps its own actions and result keys.
func (r *Run) Part(label string) *Run {
	return &Run{Verbosity: r.Verbosity, check: r.check, reveal: r.reveal, parent: r, label: label}
}

func (r *Run) locked(do func()) {
	r.mu.Lock()
	defer r.mu.Unlock()
	do()
}

// Reveals tells whether the task asks for the secrets that results normally hide.
func (r *Run) Reveals() bool { return r.reveal }

// blankSelectors returns the error for a destructive plan if an option that selects the object is blank, or else nil.
func (r *Run) blankSelectors() error {
	var blanks []error
	for ; r != nil; r = r.parent {
		r.locked(func() { blanks = append(blanks, r.blanks...) })
	}
	return errors.Join(blanks...)
}

// Warn adds a warning, once.
func (r *Run) Warn(warnings ...string) {
	for _, warning := range warnings {
		if r.parent != nil {
			r.parent.Warn(warning)
			continue
		}
		r.locked(func() {
			if !slices.Contains(r.warnings, warning) {
				r.warnings = append(r.warnings, warning)
			}
		})
	}
}

// warnAbout warns about an object. Objects with the same text share one warning.
func (r *Run) warnAbout(object, text string) {
	if r.parent != nil {
		r.parent.warnAbout(object, text)
		return
	}
	r.locked(func() {
		objects := r.warned[text]
		if slices.Contains(objects, object) {
			return
		} else if r.warned == nil {
			r.warned = map[string][]string{}
		}
		r.warned[text] = slices.Sorted(slices.Values(append(slices.Clone(objects), object)))
		warning := Abridge(r.warned[text]) + ": " + text
		if at := slices.Index(r.warnings, Abridge(objects)+": "+text); at >= 0 {
			r.warnings[at] = warning
		} else if !slices.Contains(r.warnings, warning) {
			r.warnings = append(r.warnings, warning)
		}
	})
}

// Given tells whether the task itself sets an option, even if only to its default.
func (r *Run) Given(option string) (given bool) {
	r.locked(func() { given = slices.Contains(r.given, option) })
	return given
}

// Deprecate tells the user that something goes away in a version of the collection.
func (r *Run) Deprecate(msg, version string) {
	r.Adopt(argspec.Result{Deprecations: []argspec.Deprecation{{Msg: msg, Removal: argspec.Removal{Version: version}}}})
}

// Secret masks values that no option declares as secret, such as a ticket from a login.
func (r *Run) Secret(values ...string) {
	r.Adopt(argspec.Result{Secrets: values})
}

// Adopt takes over the secrets and notices from a validation.
func (r *Run) Adopt(validated argspec.Result) {
	if r.parent != nil {
		r.parent.Adopt(validated)
		return
	}
	r.Warn(validated.Warnings...)
	r.locked(func() {
		r.secrets = append(r.secrets, validated.Secrets...)
		r.deprecations = append(r.deprecations, validated.Deprecations...)
	})
}

// Set adds result keys, which are returned on failure too.
func (r *Run) Set(data Data) {
	r.locked(func() {
		if r.data == nil {
			r.data = Data{}
		}
		maps.Copy(r.data, data)
	})
}

// Finally calls do just before the result is written, however the task ends. It must not block.
func (r *Run) Finally(do func()) {
	r.locked(func() { r.finishers = append(r.finishers, do) })
}

// Diff is the sum of the steps completed so far.
func (r *Run) Diff() (diff Diff) {
	r.locked(func() { diff = sum(r.changes) })
	return diff
}

// Actions names the steps completed so far. It is never nil.
func (r *Run) Actions() (actions []string) {
	r.locked(func() { actions = append([]string{}, r.actions...) })
	return actions
}

// Summary returns the result keys so far, with changed and actions.
func (r *Run) Summary() Data {
	summary := Data{}
	r.locked(func() {
		summary["actions"] = append([]string{}, r.actions...)
		maps.Copy(summary, r.data)
		summary["changed"] = r.changed || r.underWay > 0
	})
	return summary
}

// count keeps track of the steps under way, for a result that has to be written before they end.
func (r *Run) count(steps int) {
	for ; r != nil; r = r.parent {
		r.locked(func() { r.underWay += steps })
	}
}

// end notes how a step ended. A step that did not complete may still have changed something.
func (r *Run) end(step Step, completed, changed bool) {
	r.locked(func() {
		r.changed = r.changed || changed
		if completed {
			if step.Action != "" {
				r.actions = append(r.actions, step.Action)
			}
			for _, change := range step.Changes {
				if !r.reveal {
					change = change.shown()
				}
				r.changes = append(r.changes, change)
			}
		}
	})
	if r.parent != nil {
		labelled := Step{}
		for _, change := range step.Changes {
			change.Path = append([]string{r.label}, change.Path...)
			labelled.Changes = append(labelled.Changes, change)
		}
		r.parent.end(labelled, completed, changed)
	}
}
