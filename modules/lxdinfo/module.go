// Package lxdinfo is lxd_info and incus_info, and the narrower modules for storage that stand on it.
package lxdinfo

import (
	"context"
	"fmt"
	"slices"

	"github.com/brisk-virt/brisk.virt/pkg/argspec"
	"github.com/brisk-virt/brisk.virt/pkg/lxd"
	"github.com/brisk-virt/brisk.virt/pkg/lxd/object"
	"github.com/brisk-virt/brisk.virt/pkg/module"
)

// Modules returns the three modules, each under both of its names.
func Modules() []module.Module {
	names := func(name string, replaces string) lxd.Names {
		return lxd.Names{LXD: "lxd_" + name, Incus: "incus_" + name, Replaces: replaces, ReadOnly: true}
	}
	return slices.Concat(
		lxd.Modules(names("info", ""), doc, func(c lxd.Connection) module.Task { return &task{Connection: c} }),
		lxd.Modules(names("storage_pool_info", "community.general.lxd_storage_pool_info"), poolDoc,
			func(c lxd.Connection) module.Task { return &poolTask{Connection: c} }),
		lxd.Modules(names("storage_volume_info", "community.general.lxd_storage_volume_info"), volumeDoc,
			func(c lxd.Connection) module.Task { return &volumeTask{Connection: c} }),
	)
}

const serverKind = "server"

type task struct {
	lxd.Connection
	filter
	gather  []string
	project string
}

func (t *task) Spec() argspec.Spec {
	all := []any{serverKind}
	for _, kind := range kinds() {
		all = append(all, kind.name)
	}
	return argspec.Join(argspec.Spec{Options: []argspec.Option{
		{Name: "gather", Into: &t.gather, Choices: all, Doc: "What to return, each under the key of the same name. By default, all of it."},
		{Name: "name", Into: &t.name, Doc: "Return only what has this name. An image goes by its aliases, and by 12 or more digits of its fingerprint. " +
			"A name that nothing has gives empty lists."},
		{Name: "instance", Into: &t.instance, Doc: "Return only the snapshots of this instance."},
		{Name: "pool", Into: &t.pool, Doc: "Return only the volumes of this storage pool."},
		lxd.ProjectOption(&t.project),
	}}, t.Connection.Spec())
}

func (t *task) Run(ctx context.Context, run *module.Run) error {
	return t.Use(ctx, run, serverKind, t.project, func(client *lxd.Client) error {
		scope, err := object.ReadScope(ctx, client, "")
		if err != nil {
			return fmt.Errorf("project %q: %w", client.Project, err)
		} else if scope.Missing != nil {
			// No failure, because in check mode an earlier task only pretends to create it.
			run.Warn(scope.Missing.Error())
		}
		from := reader{client: client, filter: t.filter, run: run}
		if t.wants(serverKind) {
			server, err := from.server(ctx)
			if err != nil {
				return fmt.Errorf("%s: %w", serverKind, err)
			}
			run.Set(module.Data{serverKind: server})
		}
		for _, kind := range kinds() {
			if t.wants(kind.name) {
				found, err := kind.read(from, ctx)
				if err != nil {
					return fmt.Errorf("%s: %w", kind.name, err)
				}
				run.Set(module.Data{kind.name: found})
			}
		}
		return nil
	})
}

func (t *task) wants(kind string) bool { return t.gather == nil || slices.Contains(t.gather, kind) }
