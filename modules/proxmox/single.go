package proxmox

import (
	"context"
	"fmt"

	"github.com/brisk-virt/brisk.virt/pkg/argspec"
	"github.com/brisk-virt/brisk.virt/pkg/module"
	"github.com/brisk-virt/brisk.virt/pkg/proxmox"
)

// single is the task of a module for one object.
type single struct {
	proxmox.Connection
	wish module.Wish[*proxmox.Client]
	// timeout points to the wish's timeout, which also limits a write that the server is slow to answer.
	timeout *int
}

func (t *single) Spec() argspec.Spec { return argspec.Join(t.wish.Spec(), t.Connection.Spec()) }

func (t *single) Run(ctx context.Context, run *module.Run) error {
	if err := t.wish.Check(run); err != nil {
		return err
	}
	client, err := t.Connect(ctx, run, *t.timeout)
	if err != nil {
		return fmt.Errorf("%s: %w", t.wish, err)
	}
	return t.wish.On(client).Converge(ctx)
}
