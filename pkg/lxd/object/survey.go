package object

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"github.com/canonical/lxd/shared/api"

	"github.com/brisk-virt/brisk.virt/pkg/lxd"
	"github.com/brisk-virt/brisk.virt/pkg/module"
)

// Survey looks at what a write would harm beyond the object's own settings. It only reads.
type Survey func(context.Context, Subject, *Findings) error

// Subject is the object that a task is about to write.
type Subject struct {
	Client *lxd.Client
	Name   string
	// Fields is the server's description, or the wanted traits of an object that does not exist yet.
	Fields map[string]any
	// Parts has one entry for each cluster member that the write concerns, or just one.
	Parts []Part
	// Held means that the server knows of users, and so refuses a deletion.
	Held bool
	// Devices are the object's before and after the write, and those that the task names.
	Devices struct{ Before, After, Given lxd.Devices }
	// Mark is the mark that an earlier task left. It is empty if this task unsets it, which declares the object sound.
	Mark string

	path func(below ...string) string
}

// Part is an object's configuration on one server, before and after the write.
type Part struct {
	// Member is empty outside a cluster.
	Member string
	// Built is false as long as the server has at most a record of the object.
	Built         bool
	Before, After map[string]string
}

// Findings are what a survey adds to the plan.
type Findings struct {
	// Lost lists what the write deletes or erases along the way.
	Lost []module.Change
	// Swept lists the cached images among the users. They are deleted with the object.
	Swept []User
	// Users lists the users that the server does not know of. The force option can override them.
	Users []module.User
	// Obstacles are problems that an earlier task may resolve, and Refusals are those that none can.
	Obstacles, Refusals []error
	// Missing lists dependencies that an earlier task may create.
	Missing  []error
	Warnings []string
	// Mark is stored with an update that the server can leave half done. LastingMark replaces it once the update has ended.
	Mark, LastingMark string
}

// Field returns a text field of the object's description.
func (s Subject) Field(name string) string {
	text, _ := s.Fields[name].(string)
	return text
}

// ListLost notes the entries of collections that the object holds, such as snapshots. It passes over those that the server does not have.
func (s Subject) ListLost(ctx context.Context, found *Findings, collections ...string) error {
	for _, collection := range collections {
		names, err := s.Client.Names(ctx, s.path(collection))
		switch {
		case api.StatusErrorCheck(err, http.StatusForbidden):
			found.Warnings = append(found.Warnings, fmt.Sprintf("its %s are deleted with it, and this client may not list them", collection))
		case api.StatusErrorCheck(err, http.StatusNotImplemented):
		case err != nil && !lxd.Unsupported.In(err):
			return fmt.Errorf("list its %s: %w", collection, err)
		}
		// Entries that the fleet deletes in steps of their own are not losses of this step.
		names = slices.DeleteFunc(names, func(name string) bool { return s.Client.Goes(ctx, s.path(collection, name)) })
		found.Lose(strings.ReplaceAll(collection, "-", "_"), names)
	}
	return nil
}

// Lose lists names under a key of the diff, unless there are none.
func (f *Findings) Lose(key string, names []string) {
	if len(names) > 0 {
		f.Lost = append(f.Lost, module.Changed(slices.Compact(slices.Sorted(slices.Values(names))), nil, key))
	}
}

// survey asks the kind about the write that is due.
func (r *Wish) survey(ctx context.Context, have snapshot) (found Findings, err error) {
	look := r.kind.BeforeChange
	if r.State == Absent {
		look = r.kind.BeforeDeletion
	}
	if look == nil || r.State == Absent && have.object == nil {
		return found, nil
	}
	subject := Subject{Client: r.client, Name: r.Name, Fields: map[string]any{}}
	for _, trait := range r.traits {
		subject.Fields[trait.Field] = trait.Want
	}
	if object := have.object; object != nil {
		subject.Name, subject.Fields, subject.Held = object.Name, object.fields, len(r.users(object)) > 0
	}
	before := have.settings()
	after := r.settingsOver(before, have.clustered())
	subject.Mark = r.markOf(before)
	subject.Devices.Before, subject.Devices.After, subject.Devices.Given = before.Devices, after.Devices, r.devices
	subject.path = func(below ...string) string { return r.at("", append([]string{subject.Name}, below...)...) }
	for _, name := range sortedKeys(have.members) {
		member := have.members[name]
		subject.Parts = append(subject.Parts, Part{name, member.built, member.config, r.memberConfigOver(name, member.config)})
	}
	if have.members == nil {
		built := have.object != nil && !have.object.unfinished()
		subject.Parts = []Part{{"", built, before.Config, after.Config}}
	}
	err = look(ctx, subject, &found)
	return found, err
}

// addFindings puts into a plan all that a survey found, except the losses, which belong to a step.
func (r *Wish) addFindings(plan *module.Plan, found Findings) {
	plan.Destructive = plan.Destructive || len(found.Lost) > 0
	plan.Missing = append(plan.Missing, found.Missing...)
	plan.Blocked = append(plan.Blocked, found.Obstacles...)
	plan.Warnings = append(plan.Warnings, found.Warnings...)
	plan.InUse(module.Use{Users: found.Users, Remedy: "detach those first", Forcible: true, Forced: r.Force})
}
