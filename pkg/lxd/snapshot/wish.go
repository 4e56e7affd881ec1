// Package snapshot manages the snapshots of the instances and custom volumes of an LXD or Incus server.
package snapshot

import (
	"cmp"
	"errors"
	"fmt"

	"github.com/brisk-virt/brisk.virt/pkg/argspec"
	"github.com/brisk-virt/brisk.virt/pkg/lxd"
	"github.com/brisk-virt/brisk.virt/pkg/lxd/object"
	"github.com/brisk-virt/brisk.virt/pkg/module"
)

const restored = "restored"

// Wish is what a task wants of one snapshot.
type Wish struct {
	of                      object.Holder
	name, state, expiryText string
	stateful                bool

	client *lxd.Client
	run    *module.Run
	expiry *expiry
}

func (t *Wish) Spec() argspec.Spec {
	return argspec.Join(t.of.Spec(), argspec.Spec{Options: []argspec.Option{
		{Name: "name", Into: &t.name, Required: true, Doc: "The name of the snapshot."},
		{Name: "state", Into: &t.state, Default: object.Present, Choices: []any{object.Present, object.Absent, restored},
			Doc: "V(present) takes the snapshot unless one of this name exists.\n\n" +
				"V(restored) returns the instance's files and settings to an existing snapshot, and is a change on every run. " +
				"A running instance is killed and started again for it. The instance keeps its description. " +
				"A volume only gets its files back, and the instances that use it must be stopped. " +
				"On ZFS, later snapshots prevent a restore, unless C(zfs.remove_snapshots) lets the server delete them; the diff then lists them."},
		{Name: "expiry", Into: &t.expiryText, Doc: "When the server deletes the snapshot: V(never), a date or time such as V(2031-05-01T12:00:00Z) " +
			"(UTC unless it says otherwise), or a span from the taking of the snapshot, such as V(2w) or V(1d 12H). " +
			"The units are C(S), C(M) for minutes, C(H), C(d), C(w), C(m) for months, and C(y).\n\n" +
			"Without this option, a new snapshot follows the C(snapshots.expiry) of its instance or volume, and an existing one stays as it is."},
		{Name: "stateful", Into: &t.stateful, Default: false, Doc: "When taking or restoring the snapshot, include the memory of the running instance."},
	}})
}

func (t *Wish) Check(run *module.Run) (err error) {
	t.run = run
	t.expiry, err = parseExpiry(t.expiryText)
	if t.stateful && t.of.IsVolume() {
		err = errors.New("a volume has no memory; drop stateful")
	}
	if err := cmp.Or(t.of.Check(), object.CheckName("name", t.name), err); err != nil {
		return fmt.Errorf("%s: %w", t, err)
	}
	return nil
}

func (t *Wish) On(client *lxd.Client) module.Job {
	t.client = client.In(t.of.Project)
	t.of.Project = t.client.Project
	return module.NewJob(t.run, t)
}

func (t *Wish) String() string {
	return fmt.Sprintf("snapshot %q of %s", t.name, &t.of)
}

// Locks names the instance or the volume, since the server runs one job on it at a time.
func (t *Wish) Locks() []string { return []string{t.of.Lock(t.client)} }

func (t *Wish) path() string { return t.of.Path("snapshots", t.name) }
