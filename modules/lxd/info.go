package lxd

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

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
	gather      []string
	project     string
	allProjects bool
}

func (t *infoTask) Spec() argspec.Spec {
	all := []any{serverKind}
	for _, kind := range kinds() {
		all = append(all, kind.name)
	}
	return argspec.Join(argspec.Spec{Options: []argspec.Option{
		{Name: "gather", Into: &t.gather, Choices: all, Doc: "What to return, each under the key of the same name. By default, all of it."},
		{Name: "name", Into: &t.name, Doc: "Return only what has this name. An image matches by an alias, or by 12 or more digits of its " +
			"fingerprint. If nothing has the name, the lists are empty."},
		{Name: "instance", Into: &t.instance, Doc: "Return only the snapshots of this instance."},
		{Name: "pool", Into: &t.pool, Doc: "Return only the volumes of this storage pool."},
		lxd.ProjectOption(&t.project),
		{Name: "all_projects", Into: &t.allProjects, Default: false,
			Doc: "Return the objects of every project that the client may see, in the order of the projects, and each with the key C(project). " +
				"An object that projects share is listed once, under the project that has it."},
	}}, t.Connection.Spec())
}

func (t *infoTask) Run(ctx context.Context, run *module.Run) error {
	if t.allProjects && t.project != "" {
		return errors.New("project and all_projects both say what to list; drop one of them")
	}
	return t.Use(ctx, run, serverKind, t.project, func(client *lxd.Client) error {
		scope, err := object.ReadScope(ctx, client, lxd.Instance)
		if err != nil {
			return fmt.Errorf("project %q: %w", client.Project, err)
		} else if scope.Missing != nil {
			// This is only a warning, because in check mode an earlier task does not really create the project.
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
				found, err := t.read(ctx, from, kind)
				if err != nil {
					return fmt.Errorf("%s: %w", kind.name, err)
				}
				run.Set(module.Data{kind.name: found})
			}
		}
		return nil
	})
}

func (t *infoTask) read(ctx context.Context, from reader, kind kind) ([]entry, error) {
	if !t.allProjects || kind.noun == lxd.Project || kind.noun == lxd.Pool {
		return kind.read(from, ctx)
	}
	holders, err := from.client.Holders(ctx, kind.noun)
	if err != nil {
		return nil, err
	}
	slices.SortFunc(holders, func(a, b *lxd.Client) int { return strings.Compare(a.Project, b.Project) })
	all := []entry{}
	for _, from.client = range holders {
		found, err := kind.read(from, ctx)
		if err != nil {
			return nil, fmt.Errorf("project %q: %w", from.client.Project, err)
		}
		if kind.name == "storage_volumes" {
			if found, err = from.ownVolumes(ctx, found); err != nil {
				return nil, err
			}
		}
		for _, object := range found {
			object["project"] = from.client.Project
		}
		all = append(all, found...)
	}
	return all, nil
}

func (t *infoTask) wants(kind string) bool { return t.gather == nil || slices.Contains(t.gather, kind) }
