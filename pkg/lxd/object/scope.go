package object

import (
	"context"
	"fmt"

	"github.com/brisk-virt/brisk.virt/pkg/lxd"
	"github.com/brisk-virt/brisk.virt/pkg/module"
)

// Scope is what a project means for one kind of object. The zero value is a project with objects of its own.
type Scope struct {
	// Missing says which parent does not exist, if any.
	Missing error

	// feature is set when the project shares the default project's objects.
	project, feature string
}

// ReadScope looks up the client's project, for objects of one kind.
func ReadScope(ctx context.Context, client *lxd.Client, noun string) (Scope, error) {
	view, err := client.View(ctx)
	switch {
	case err != nil:
		return Scope{}, err
	case !view.Exists:
		return Scope{Missing: lxd.Missing("project", client.Project)}, nil
	}
	return Scope{project: client.Project, feature: view.Lacks(noun)}, nil
}

// Owns returns an error if the project only shares the default project's objects, so that a task does not remove one by
// mistake.
func (s Scope) Owns() error {
	if s.feature == "" {
		return nil
	}
	return fmt.Errorf("it belongs to the default project, as project %q lacks %s; set project to default if you do mean that one", s.project, s.feature)
}

// Annotate adds to a plan what the user must know of the scope.
func (s Scope) Annotate(plan *module.Plan, state string) {
	switch {
	case s.Missing != nil && state == Absent:
		plan.Warnings = append(plan.Warnings, "nothing to delete: "+s.Missing.Error())
	case s.Missing != nil:
		plan.Missing = append(plan.Missing, s.Missing)
	case s.feature != "" && len(plan.Steps) > 0:
		plan.Warnings = append(plan.Warnings, fmt.Sprintf("this changes the default project too, as project %q lacks %s", s.project, s.feature))
	}
}
