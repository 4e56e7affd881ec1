// Package lxdfleet is lxd_fleet and incus_fleet.
package lxdfleet

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/canonical/lxd/shared/api"

	"github.com/brisk-virt/brisk.virt/pkg/argspec"
	"github.com/brisk-virt/brisk.virt/pkg/lxd"
	"github.com/brisk-virt/brisk.virt/pkg/lxd/instance"
	"github.com/brisk-virt/brisk.virt/pkg/module"
)

// Modules returns the module under both of its names.
func Modules() []module.Module {
	return lxd.Modules(lxd.Names{LXD: "lxd_fleet", Incus: "incus_fleet"}, doc,
		func(connection lxd.Connection) module.Task { return &task{Connection: connection} })
}

type task struct {
	lxd.Connection
	instances, defaults map[string]any
	project             string
	parallel            int
}

func (t *task) Spec() argspec.Spec {
	return argspec.Join(argspec.Spec{Options: []argspec.Option{
		{Name: "instances", Into: &t.instances, Required: true, TakesMasks: true,
			Doc: "The instances by name. Each entry takes the options of M(brisk.virt.lxd_container), apart from C(name) and those for the connection. " +
				"An empty entry takes just O(defaults).\n\n" +
				"C(after) lists the entries that must be done first, waits included.\n\n" +
				"C(instance_type) is another name for C(type), and C(started), true or false, stands for the states C(started) and C(stopped). " +
				"An entry with neither C(state) nor C(started) is started."},
		{Name: "defaults", Into: &t.defaults, TakesMasks: true,
			Doc: "Options for every entry. An entry's own option replaces the default, except that C(config) and C(devices) are merged by key. " +
				"An option that is null in an entry takes the default."},
		{Name: "parallel", Into: &t.parallel, Default: 8, Doc: "How many instances are changed at once. Waiting does not count."},
		lxd.ProjectOption(&t.project),
	}}, t.Connection.Spec())
}

func (t *task) Run(ctx context.Context, run *module.Run) error {
	if t.parallel < 1 {
		return errors.New("parallel must be at least 1")
	}
	members, err := t.parseMembers(run)
	if err != nil {
		return err
	}
	client, err := t.Connect(ctx, run, t.project)
	if client == nil {
		return err
	}
	run.Finally(func() { run.Set(members.results(run)) })
	if err := members.prepare(ctx, client); err != nil {
		return err
	}
	members.converge(ctx, t.parallel)
	return members.failure()
}

// prepare makes every plan from one listing per project, before anything is written.
func (f fleet) prepare(ctx context.Context, client *lxd.Client) error {
	listings := map[string]*listing{}
	catalog := new(lxd.Catalog)
	for _, m := range f {
		m.Attach(client)
	}
	var refusals []error
	for _, m := range f {
		if listings[m.Project] == nil {
			listed, err := list(ctx, client.In(m.Project))
			if err != nil {
				return fmt.Errorf("cannot list the instances: %w", err)
			}
			listings[m.Project] = listed
		}
		have, err := m.Survey(ctx, catalog, listings[m.Project].of(m.Name), m.follows)
		if err != nil {
			// Most likely the server, so the next entry would only wait in vain too.
			return summarise(append(refusals, fmt.Errorf("%s: %w", m, err)))
		}
		if err := f.checkOriginal(m, have); err != nil {
			refusals = append(refusals, err)
		} else if m.finish, err = module.Prepare(m.run, m, have); err != nil {
			refusals = append(refusals, err)
		}
	}
	return summarise(refusals)
}

// listing is one look at a project.
type listing struct {
	at     time.Time
	jobs   lxd.Jobs
	byName map[string]*api.Instance
}

func (l *listing) of(name string) instance.Listed {
	return instance.Listed{Jobs: l.jobs, Instance: l.byName[name], At: l.at}
}

func list(ctx context.Context, client *lxd.Client) (*listing, error) {
	jobs, err := client.ListJobs(ctx)
	if err != nil {
		return nil, err
	}
	listed := &listing{at: time.Now(), jobs: jobs, byName: map[string]*api.Instance{}}
	var instances []*api.Instance
	if err := client.Get(ctx, lxd.Path("instances")+"?recursion=1", &instances); err != nil && !lxd.IsNotFound(err) {
		return nil, err
	}
	for _, found := range instances {
		listed.byName[found.Name] = found
	}
	return listed, nil
}

func summarise(refusals []error) error {
	if len(refusals) == 0 {
		return nil
	}
	// One cause, such as a missing project, is told once for all the instances that it holds for.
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
	return fmt.Errorf("no instance was changed: %s", strings.Join(causes, "; "))
}
