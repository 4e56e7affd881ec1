package lxd

import (
	"cmp"
	"context"
	"fmt"

	"github.com/brisk-virt/brisk.virt/pkg/argspec"
	"github.com/brisk-virt/brisk.virt/pkg/lxd"
	"github.com/brisk-virt/brisk.virt/pkg/lxd/object"
	"github.com/brisk-virt/brisk.virt/pkg/module"
)

type poolInfoTask struct {
	lxd.Connection
	name, project string
	drivers       []string
}

func (t *poolInfoTask) Spec() argspec.Spec {
	return argspec.Join(argspec.Spec{Options: []argspec.Option{
		{Name: "name", Into: &t.name, Doc: "Return only this pool, and fail if it does not exist."},
		{Name: "type", Into: &t.drivers, Default: []any{}, Doc: "Return only the pools with one of these drivers."},
		lxd.ProjectOption(&t.project),
	}}, t.Connection.Spec())
}

func (t *poolInfoTask) Run(ctx context.Context, run *module.Run) error {
	const subject = "storage pools"
	return t.Use(ctx, run, subject, t.project, func(client *lxd.Client) error {
		pools, err := reader{client, filter{name: t.name}, run}.pools(ctx)
		if err != nil {
			return fmt.Errorf("%s: %w", subject, err)
		} else if len(pools) == 0 && t.name != "" {
			return poolNotFound(t.name)
		}
		run.Set(module.Data{"storage_pools": having(pools, "driver", t.drivers...)})
		return nil
	})
}

// poolNotFound begins with the words that playbooks test for.
func poolNotFound(name string) error {
	return fmt.Errorf("Storage pool %q not found; check the name", name) //nolint:staticcheck // see above
}

type volumeInfoTask struct {
	lxd.Connection
	filter
	project, volumeType string
}

func (t *volumeInfoTask) Spec() argspec.Spec {
	return argspec.Join(argspec.Spec{Options: []argspec.Option{
		{Name: "pool", Into: &t.pool, Required: true, Doc: "The storage pool, which must exist."},
		{Name: "name", Into: &t.name, Doc: "Return only the volumes of this name, and fail if there is none."},
		{Name: "type", Into: &t.volumeType, Doc: "Return only the volumes of this type: V(custom), V(container), V(virtual-machine) or V(image)."},
		lxd.ProjectOption(&t.project),
	}}, t.Connection.Spec())
}

func (t *volumeInfoTask) Run(ctx context.Context, run *module.Run) error {
	subject := fmt.Sprintf("volumes of storage pool %q", t.pool)
	if err := object.CheckName("pool", t.pool); err != nil {
		return fmt.Errorf("%s: %w", subject, err)
	}
	return t.Use(ctx, run, subject, t.project, func(client *lxd.Client) error {
		volumes, err := reader{client, t.filter, run}.volumes(ctx)
		if volumes = having(volumes, "type", t.volumeType); err == nil && len(volumes) == 0 {
			err = t.explainNone(ctx, client)
		}
		if err != nil {
			return fmt.Errorf("%s: %w", subject, err)
		}
		run.Set(module.Data{"storage_volumes": volumes})
		return nil
	})
}

// explainNone returns an error if the listing is empty because something does not exist, and nil for a pool that is just
// empty.
func (t *volumeInfoTask) explainNone(ctx context.Context, client *lxd.Client) error {
	scope, err := object.ReadScope(ctx, client, lxd.Instance)
	if err != nil || scope.Missing != nil {
		return cmp.Or(err, scope.Missing)
	}
	pool, err := lxd.Find[struct{}](ctx, client, lxd.Path("storage-pools", t.pool))
	switch {
	case err != nil:
		return err
	case pool == nil:
		return poolNotFound(t.pool)
	case t.name == "":
		return nil
	}
	volume := fmt.Sprintf("Storage volume %q", t.name)
	if t.volumeType != "" {
		volume += fmt.Sprintf(" of type %q", t.volumeType)
	}
	return fmt.Errorf("%s not found in pool %q; check the name", volume, t.pool)
}
