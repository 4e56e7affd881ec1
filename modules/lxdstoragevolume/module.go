// Package lxdstoragevolume is lxd_storage_volume and incus_storage_volume.
package lxdstoragevolume

import (
	"context"

	"github.com/brisk-virt/brisk.virt/pkg/argspec"
	"github.com/brisk-virt/brisk.virt/pkg/lxd"
	"github.com/brisk-virt/brisk.virt/pkg/lxd/object"
	"github.com/brisk-virt/brisk.virt/pkg/module"
)

// Modules returns the module under both of its names.
func Modules() []module.Module {
	names := lxd.Names{LXD: "lxd_storage_volume", Incus: "incus_storage_volume"}
	return lxd.Modules(names, doc, func(connection lxd.Connection) module.Task { return &task{Task: object.Task{Connection: connection}} })
}

const noun = "storage volume"

type task struct {
	object.Task
	pool, contentType string
}

func (t *task) Spec() argspec.Spec {
	return t.Declare(noun, object.MergedConfigDoc+" C(size) can only grow.",
		argspec.Option{Name: "pool", Into: &t.pool, Required: true, Doc: "The storage pool that holds the volume."},
		argspec.Option{Name: "content_type", Into: &t.contentType, Choices: []any{"filesystem", "block"},
			Doc: "What the volume holds; for a new one V(filesystem) by default. It cannot be changed."},
		argspec.Option{Name: "target", Into: &t.Target, Selects: "name the cluster member, or leave target out", Doc: "The cluster member that holds the volume. " +
			"Without it, a volume of this name is found on any member, and a new one is made on the member that the task talks to."},
		t.ForceOption("an instance reaches it by its path on the host"), lxd.ProjectOption(&t.Project))
}

func (t *task) Run(ctx context.Context, run *module.Run) error {
	return t.Converge(ctx, run, object.Kind{
		Noun: noun, Collection: []string{"storage-pools", t.pool, "volumes", "custom"}, Feature: "features.storage.volumes",
		Parent: &object.Parent{Noun: "storage pool", Name: t.pool, Path: lxd.Path("storage-pools", t.pool)},
		Satisfied: func(have map[string]string, key, want string) bool {
			return key == "size" && object.SameSize(have[key], want)
		},
		Vet: vet, MarksCreation: true, BeforeDeletion: t.surveyDeletion, BeforeChange: t.surveyResize,
	}, object.Trait{Field: "content_type", Want: t.contentType, Default: "filesystem"})
}

func vet(key, before, after string) error {
	if key == "size" {
		return object.OnlyGrows(before, after)
	}
	return nil
}

func doc() module.Doc {
	return module.Doc{
		Summary:     "Manage an LXD or Incus custom storage volume",
		Description: "Creates, changes, grows and deletes a custom volume, which instances attach as a disk device. Deleting a volume deletes its snapshots and backups.",
		Notes:       []string{"A project without C(features.storage.volumes) uses the default project's volumes. A change through it warns, and a deletion is refused."},
		Returns: object.Returns(noun, `{"name": "data", "type": "custom", "content_type": "filesystem", "description": "", "location": "none",
			"config": {"size": "10GiB"}, "used_by": ["/1.0/instances/db"]}`),
		Examples: `
- name: Create a volume, or grow it
  brisk.virt.lxd_storage_volume:
    pool: default
    name: database-data
    config:
      size: 20GiB
      snapshots.schedule: "@daily"

- name: Create a disk for a virtual machine on one cluster member
  brisk.virt.lxd_storage_volume:
    pool: default
    name: scratch
    content_type: block
    target: node2

- name: Delete a volume that nothing uses
  brisk.virt.lxd_storage_volume:
    pool: default
    name: scratch
    state: absent
`,
	}
}
