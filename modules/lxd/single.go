package lxd

import (
	"context"

	"github.com/brisk-virt/brisk.virt/pkg/argspec"
	"github.com/brisk-virt/brisk.virt/pkg/lxd"
	"github.com/brisk-virt/brisk.virt/pkg/module"
)

// single is the task of a module for one object.
type single struct {
	lxd.Connection
	wish module.Wish[*lxd.Client]
}

// singles gives the modules for one object of a kind.
func singles(names names, doc func() module.Doc, newWish func() module.Wish[*lxd.Client]) []module.Module {
	return twins(names, doc, func(connection lxd.Connection) module.Task { return &single{connection, newWish()} })
}

func (t *single) Spec() argspec.Spec { return argspec.Join(t.wish.Spec(), t.Connection.Spec()) }

func (t *single) Run(ctx context.Context, run *module.Run) error {
	if err := t.wish.Check(run); err != nil {
		return err
	}
	return t.Use(ctx, run, t.wish.String(), "", func(client *lxd.Client) error { return t.wish.On(client).Converge(ctx) })
}
