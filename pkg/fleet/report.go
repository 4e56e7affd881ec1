package fleet

import (
	"errors"
	"fmt"
	"strings"

	"github.com/brisk-virt/brisk.virt/pkg/argspec"
	"github.com/brisk-virt/brisk.virt/pkg/module"
)

// Description says what every fleet module does.
const Description = "Each section maps names to the options of the module for one such object. No section is required.\n\n" +
	"The module works out the order from the options, and changes independent objects in parallel. " +
	"C(after) in an entry lists other entries that must be done first, including their waits. " +
	"Name them by their keys, or as C(SECTION/KEY). If two objects have the same name, give them different keys, and give each entry " +
	"C(name).\n\n" +
	"Everything is planned before the first write, so the task changes nothing if it can find a mistake beforehand. " +
	"A later failure stops only that object and those that come after it, and running the task again finishes the job. " +
	"What is not listed is never touched, except by O(prune)."

// Returns documents the result. The arguments are the keys that a machine's result has in addition to those of every entry.
func (b Backend[C]) Returns(machine ...module.Return) []module.Return {
	returns := []module.Return{{Name: "actions", Type: argspec.List, When: "always", Sample: `["networks/lan: create", "db: create", "db: start"]`,
		Doc: "The steps that were completed, by section and name. In check mode, the steps that would be taken."}}
	for _, kind := range b.Kinds {
		section := module.Return{Name: kind.Section, Type: argspec.Dict, When: "when the task has the section", Sample: `{"NAME": {"changed": true, "actions": ["create"]}}`,
			Doc: fmt.Sprintf("The result of each entry, by its key. It has the keys of M(%s.%s) and C(changed), and where they apply also "+
				"C(failed), C(skipped) and C(msg).",
				module.Collection, kind.Module)}
		if isMain(&kind) {
			section.When, section.Sample = "once the server is reached", ""
			section.Doc = "Each entry's own result, by its key. Pruned objects are included."
			section.Contains = append(machine,
				module.Return{Name: "changed", Type: argspec.Bool, When: "always", Sample: "true", Doc: "Whether this entry changed."},
				module.Return{Name: "failed", Type: argspec.Bool, When: "when it failed", Sample: "true", Doc: "True if this entry failed."},
				module.Return{Name: "skipped", Type: argspec.Bool, When: "when it was not touched", Sample: "true", Doc: "True if this " +
					"entry was skipped because another one failed."},
				module.Return{Name: "msg", Type: argspec.Str, When: "when it failed or was not touched", Doc: "The reason.",
					Sample: `"not touched, because it comes after instance \"db\""`})
		}
		returns = append(returns, section)
	}
	return returns
}

// actions lists what was done by section and key, not by time, so that check mode can predict it.
func (f *Fleet[C]) actions() (actions []string) {
	for i := range f.Kinds {
		if f.removes() {
			i = len(f.Kinds) - 1 - i
		}
		for _, m := range f.members {
			if m.kind == &f.Kinds[i] {
				for _, action := range m.run.Actions() {
					actions = append(actions, m.label()+": "+action)
				}
			}
		}
	}
	return actions
}

func (f *Fleet[C]) results() module.Data {
	results := module.Data{"actions": append(f.run.Actions(), f.actions()...)}
	for i, kind := range f.Kinds {
		if isMain(&kind) || f.sections[i] != nil {
			results[kind.Section] = module.Data{}
		}
	}
	for _, m := range f.members {
		results[m.kind.Section].(module.Data)[m.key] = m.run.Summary()
	}
	return results
}

func (f *Fleet[C]) failure() error {
	var failures, skipped []string
	noun := f.machines().Section
	for _, m := range f.members {
		if m.err != nil {
			failures = append(failures, m.err.Error())
		} else if m.skipped {
			skipped = append(skipped, m.label())
		}
		if !isMain(m.kind) {
			noun = "objects"
		}
	}
	if len(failures) == 0 {
		return nil
	}
	text := fmt.Sprintf("%d of %d %s failed: %s", len(failures), len(f.members), noun, strings.Join(failures, "; "))
	if len(skipped) > 0 {
		text += "; not touched because of that: " + module.Abridge(skipped)
	}
	if done := f.actions(); len(done) > 0 {
		text += "; done in all: " + module.Abridge(done)
	}
	return errors.New(text)
}

// summarise joins the refusals into one error. A cause that many objects share, such as a missing project, is given once.
func summarise(refusals []error) error {
	if len(refusals) == 0 {
		return nil
	}
	var causes []string
	subjects := map[string][]string{}
	for _, refusal := range refusals {
		subject, cause, _ := strings.Cut(refusal.Error(), ": ")
		if subjects[cause] = append(subjects[cause], subject); len(subjects[cause]) == 1 {
			causes = append(causes, cause)
		}
	}
	for i, cause := range causes {
		causes[i] = module.Abridge(subjects[cause]) + ": " + cause
	}
	return fmt.Errorf("nothing was changed: %s", strings.Join(causes, "; "))
}
