// Package lxdcontainer is lxd_container and incus_instance.
package lxdcontainer

import (
	"context"

	"github.com/brisk-virt/brisk.virt/pkg/argspec"
	"github.com/brisk-virt/brisk.virt/pkg/lxd"
	"github.com/brisk-virt/brisk.virt/pkg/lxd/instance"
	"github.com/brisk-virt/brisk.virt/pkg/module"
)

// Modules returns the module under both of its names.
func Modules() []module.Module {
	names := lxd.Names{LXD: "lxd_container", Incus: "incus_instance", Replaces: "community.general.lxd_container"}
	return lxd.Modules(names, doc, func(connection lxd.Connection) module.Task { return &task{Connection: connection} })
}

type task struct {
	lxd.Connection
	name   string
	params instance.Params
}

func (t *task) Spec() argspec.Spec {
	name := argspec.Option{Name: "name", Into: &t.name, Required: true, Doc: "The instance's name."}
	return argspec.Join(argspec.Spec{Options: []argspec.Option{name}}, t.params.Spec(), t.Connection.Spec())
}

func (t *task) Run(ctx context.Context, run *module.Run) error {
	run.Finally(func() { run.Set(module.Data{"log_verbosity": run.Verbosity, "diff": fullDiff(run)}) })
	wanted, err := instance.New(run, t.name, t.params)
	if err != nil {
		return err
	}
	return t.Use(ctx, run, wanted.String(), t.params.Project, func(client *lxd.Client) error {
		wanted.Attach(client)
		return module.Converge(ctx, run, wanted)
	})
}

// fullDiff gives both sides a state and an instance, changed or not, as playbooks expect.
func fullDiff(run *module.Run) module.Diff {
	diff := run.Diff()
	for _, side := range []map[string]any{diff.Before, diff.After} {
		if side["state"] == nil {
			side["state"] = run.Summary()["old_state"]
		}
		if side["instance"] == nil {
			side["instance"] = module.Data{}
		}
	}
	return diff
}
