// Package lxdsnapshot is lxd_snapshot and incus_snapshot.
package lxdsnapshot

import (
	"cmp"
	"context"
	"fmt"

	"github.com/brisk-virt/brisk.virt/pkg/argspec"
	"github.com/brisk-virt/brisk.virt/pkg/lxd"
	"github.com/brisk-virt/brisk.virt/pkg/lxd/object"
	"github.com/brisk-virt/brisk.virt/pkg/module"
)

// Modules returns the module under both of its names.
func Modules() []module.Module {
	names := lxd.Names{LXD: "lxd_snapshot", Incus: "incus_snapshot"}
	return lxd.Modules(names, doc, func(connection lxd.Connection) module.Task { return &task{Connection: connection} })
}

const restored = "restored"

type task struct {
	lxd.Connection
	instance, name, project, state, expiryText string
	stateful                                   bool

	client *lxd.Client
	expiry *expiry
}

func (t *task) Spec() argspec.Spec {
	return argspec.Join(argspec.Spec{Options: []argspec.Option{
		{Name: "instance", Into: &t.instance, Required: true, Doc: "The name of the instance."},
		{Name: "name", Into: &t.name, Required: true, Doc: "The name of the snapshot."},
		{Name: "state", Into: &t.state, Default: object.Present, Choices: []any{object.Present, object.Absent, restored},
			Doc: "V(present) takes the snapshot unless one of this name exists.\n\n" +
				"V(restored) returns the instance's files and settings to an existing snapshot, and is a change on every run. " +
				"A running instance is killed and started again for it. The instance keeps its description. " +
				"On ZFS the later snapshots stand in the way, unless C(zfs.remove_snapshots) lets the server delete them; the diff then lists them."},
		{Name: "expiry", Into: &t.expiryText, Doc: "When the server deletes the snapshot: V(never), a date or time such as V(2031-05-01T12:00:00Z) " +
			"(UTC unless it says otherwise), or a span from the taking of the snapshot, such as V(2w) or V(1d 12H). " +
			"The units are C(S), C(M) for minutes, C(H), C(d), C(w), C(m) for months, and C(y).\n\n" +
			"Left out, a new snapshot follows the instance's C(snapshots.expiry), and an existing one stays as it is."},
		{Name: "stateful", Into: &t.stateful, Default: false, Doc: "When taking or restoring the snapshot, include the memory of the running instance."},
		lxd.ProjectOption(&t.project),
	}}, t.Connection.Spec())
}

func (t *task) Run(ctx context.Context, run *module.Run) (err error) {
	t.expiry, err = parseExpiry(t.expiryText)
	if err := cmp.Or(object.CheckName("instance", t.instance), object.CheckName("name", t.name), err); err != nil {
		return fmt.Errorf("%s: %w", t, err)
	}
	return t.Use(ctx, run, t.String(), t.project, func(client *lxd.Client) error {
		t.client, t.project = client, client.Project
		return module.Converge(ctx, run, t)
	})
}

func (t *task) String() string {
	return fmt.Sprintf("snapshot %q of %s", t.name, lxd.Describe("instance", t.instance, t.project))
}

// Locks names the instance, since the server runs one job on it at a time.
func (t *task) Locks() []string { return []string{t.client.LockName(t.instancePath())} }

func (t *task) instancePath(more ...string) string {
	return lxd.Path(append([]string{"instances", t.instance}, more...)...)
}

func (t *task) path() string { return t.instancePath("snapshots", t.name) }

func doc() module.Doc {
	return module.Doc{
		Summary:     "Manage a snapshot of an LXD or Incus instance",
		Description: "Takes, restores and deletes one snapshot of a container or virtual machine, and sets when it expires. Attached custom volumes are not part of it.",
		Returns: object.Returns("snapshot",
			`{"name": "before-upgrade", "instance": "web", "stateful": false, "created_at": "2031-04-17T12:00:00Z", "expires_at": "2031-05-01T12:00:00Z"}`),
		Examples: `
- name: Take a snapshot, and keep it for two weeks
  brisk.virt.lxd_snapshot:
    instance: web
    name: before-upgrade
    expiry: 2w

- name: Go back to it
  brisk.virt.lxd_snapshot:
    instance: web
    name: before-upgrade
    state: restored

- name: Delete it
  brisk.virt.lxd_snapshot:
    instance: web
    name: before-upgrade
    state: absent
`,
	}
}
