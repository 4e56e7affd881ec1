package instance

import (
	"cmp"
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/canonical/lxd/shared/api"

	"github.com/brisk-virt/brisk.virt/pkg/lxd"
)

// sourcePath takes INSTANCE or INSTANCE/SNAPSHOT.
func sourcePath(name string) string {
	if instance, snapshot, ok := strings.Cut(name, "/"); ok {
		return lxd.Path("instances", instance, "snapshots", snapshot)
	}
	return lxd.Path("instances", name)
}

// findOriginal reads what a copy or a migration is made from.
func (o *origin) findOriginal(ctx context.Context, catalog *lxd.Catalog, client *lxd.Client) error {
	name := o.text("source")
	o.holder = client
	found, err := lxd.Lookup[struct {
		api.Instance
		ExpiresAt time.Time `json:"expires_at"`
	}](ctx, catalog, client, sourcePath(name))
	if err != nil {
		return err
	}
	if o.unseen = found == nil; o.unseen {
		o.missing = append(o.missing, fmt.Errorf("on %s, %w", client.Endpoint(), lxd.Missing("the source instance", name)))
		return nil
	}
	o.original = &found.Instance
	parent, _, isSnapshot := strings.Cut(name, "/")
	if !isSnapshot {
		return o.checkOriginal(ctx)
	}
	if err := lxd.IncompleteSnapshot(found.ExpiresAt); err != nil {
		o.blocked = append(o.blocked, fmt.Errorf("the source snapshot %q: %w", name, err))
	}
	// A snapshot does not say what it is a snapshot of.
	instance, err := lxd.Lookup[api.Instance](ctx, catalog, client, sourcePath(parent))
	if instance != nil {
		o.original.Type = instance.Type
	}
	return err
}

// checkOriginal blocks a copy whose files could not be trusted. A running instance is fine, since the server freezes it or
// takes a snapshot. The server does neither for an instance in the status Error.
func (o *origin) checkOriginal(ctx context.Context) error {
	if stateOf(o.original) == broken {
		now, err := Read(ctx, o.holder, o.original.Name)
		if err != nil {
			return err
		}
		o.original = cmp.Or(now, o.original)
	}
	if err := cmp.Or(Incomplete(o.original), Unresponsive(o.original)); err != nil {
		o.blocked = append(o.blocked, fmt.Errorf("the source instance %q: %w", o.original.Name, err))
	}
	return nil
}

// Unresponsive is an error for an instance in the status Error, whose files the server would treat as those of a stopped one.
func Unresponsive(instance *api.Instance) error {
	if stateOf(instance) != broken {
		return nil
	}
	return fmt.Errorf("its status stays Error, though the guest may be running; stop it first, or see `info %s --show-log` on the server", instance.Name)
}
