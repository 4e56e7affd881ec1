package lxd

import (
	"context"
	"fmt"
	"slices"

	"github.com/brisk-virt/brisk.virt/pkg/argspec"
	"github.com/brisk-virt/brisk.virt/pkg/lxd"
	"github.com/brisk-virt/brisk.virt/pkg/lxd/object"
	"github.com/brisk-virt/brisk.virt/pkg/module"
)

func infoModules() []module.Module {
	reading := func(name string, replaces string) names {
		return names{LXD: "lxd_" + name, Incus: "incus_" + name, Replaces: replaces, ReadOnly: true}
	}
	return slices.Concat(
		twins(reading("info", ""), infoDoc, func(c lxd.Connection) module.Task { return &infoTask{Connection: c} }),
		twins(reading("storage_pool_info", "community.general.lxd_storage_pool_info"), poolInfoDoc,
			func(c lxd.Connection) module.Task { return &poolInfoTask{Connection: c} }),
		twins(reading("storage_volume_info", "community.general.lxd_storage_volume_info"), volumeInfoDoc,
			func(c lxd.Connection) module.Task { return &volumeInfoTask{Connection: c} }),
	)
}

const serverKind = "server"

type infoTask struct {
	lxd.Connection
	filter
	gather  []string
	project string
}

func (t *infoTask) Spec() argspec.Spec {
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

func (t *infoTask) Run(ctx context.Context, run *module.Run) error {
	return t.Use(ctx, run, serverKind, t.project, func(client *lxd.Client) error {
		scope, err := object.ReadScope(ctx, client, lxd.Instance)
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

func (t *infoTask) wants(kind string) bool { return t.gather == nil || slices.Contains(t.gather, kind) }
