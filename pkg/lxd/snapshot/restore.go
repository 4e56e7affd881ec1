package snapshot

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"

	"github.com/canonical/lxd/shared/api"

	"github.com/brisk-virt/brisk.virt/pkg/lxd"
	"github.com/brisk-virt/brisk.virt/pkg/lxd/instance"
	"github.com/brisk-virt/brisk.virt/pkg/module"
)

// planRestore finds what would stop a restore, since the server stops the instance before it checks anything.
func (t *Wish) planRestore(plan *module.Plan, have observation) error {
	if t.of.IsVolume() {
		return t.planVolumeRestore(plan, have)
	}
	now, snapshot := have.instance, have.snapshot
	if t.stateful && !snapshot.Stateful {
		return errors.New("it holds no memory to restore; drop stateful")
	}
	plan.Missing = append(plan.Missing, have.missing...)
	if err := have.incomplete(); err != nil {
		plan.Blocked = append(plan.Blocked, err)
	}
	if err := instance.Unresponsive(now); err != nil {
		plan.Blocked = append(plan.Blocked, fmt.Errorf("the instance: %w", err))
	}
	changes := slices.Concat(
		[]module.Change{module.Changed("current", "as in snapshot "+t.name, "instance", "files")},
		lxd.ConfigChanges(instance.Lasting(now.Config), instance.Lasting(snapshot.Config), "instance", "config"),
		lxd.DeviceChanges(now.Devices, snapshot.Devices, "instance", "devices"),
		lxd.ValueChanges(now.Architecture, snapshot.Architecture, "instance", "architecture"),
		lxd.ValueChanges(now.Ephemeral, snapshot.Ephemeral, "instance", "ephemeral"),
		lxd.ValueChanges(now.Stateful, false, "instance", "stateful"),
	)
	if !slices.Equal(now.Profiles, snapshot.Profiles) {
		changes = append(changes, module.Changed(now.Profiles, snapshot.Profiles, "instance", "profiles"))
	}
	if now.StatusCode != api.Stopped {
		changes = append(changes, module.Changed(instance.Started, instance.Restarted, "instance", "state"))
	}
	plan.Destroy("restore", t.restore, append(changes, planLaterSnapshots(plan, have, "instance")...)...)
	return nil
}

// planLaterSnapshots lists the snapshots that a restore would delete, under a key of the diff. It blocks the plan unless the
// server is set to remove them.
func planLaterSnapshots(plan *module.Plan, have observation, key string) []module.Change {
	if len(have.inTheWay) == 0 {
		return nil
	}
	if !have.removesNewer {
		plan.Blocked = append(plan.Blocked, fmt.Errorf("ZFS can only go back to the latest snapshot, and %s came later; delete them first, "+
			"or copy this one to a new %s", module.Abridge(have.inTheWay), key))
	}
	return []module.Change{module.Changed(have.inTheWay, nil, key, "snapshots")}
}

// restore marks the instance first. The mark goes when the server puts the snapshot's settings in place.
func (t *Wish) restore(ctx context.Context) error {
	var before api.Instance
	if err := t.client.Get(ctx, t.of.Path(), &before); err != nil {
		return module.Refused(err)
	}
	// The server erases the description. A restore that was cut short may also have left the instance stopped.
	descriptionNote, powerNote, lastStart := noteFor(&before, ""), noteFor(&before, ".running"), before.LastUsedAt.UTC().String()
	description, earlier := cmp.Or(before.Description, descriptionNote.read()), instance.MarkOf(&before)
	running := before.StatusCode != api.Stopped || earlier.Job == instance.Restoring && earlier.Running || powerNote.read() == lastStart
	descriptionNote.write(description)
	if running {
		powerNote.write(lastStart)
	}

	markErr := instance.SetMark(ctx, t.client, t.of.Instance, instance.Mark{Job: instance.Restoring, Source: t.name, Running: running})
	// A failed mark is tolerated, because the restore may repair an instance that is too broken to be edited.
	if markErr != nil && !lxd.IsServersWord(markErr) {
		return markErr
	}
	err := t.write(ctx, lxd.Request{Method: http.MethodPut, Path: t.of.Path(), Body: map[string]any{"restore": t.name, "stateful": t.stateful}})
	turnedDown := lxd.IsBusy(err) || api.StatusErrorCheck(err)
	if untouched := turnedDown || lxd.NotRestorable.In(err); untouched && markErr == nil {
		if unmarkErr := instance.SetMark(ctx, t.client, t.of.Instance, earlier); unmarkErr != nil {
			return module.Partial(errors.Join(err, unmarkErr))
		}
	}
	if err == nil {
		err = t.describeAs(ctx, description)
	}
	if err == nil && running && before.StatusCode == api.Stopped && !t.stateful {
		err = t.power(ctx, "start")
	}
	switch {
	case err == nil, turnedDown && description == before.Description && running == (before.StatusCode != api.Stopped):
		descriptionNote.remove()
		powerNote.remove()
		return err
	case turnedDown:
		return err
	case description != "":
		err = fmt.Errorf("%w; the instance's description may be erased, and running the task again puts it back: %q", err, description)
	}
	// A restore that fails may have stopped the instance, or have replaced its files.
	return module.Partial(err)
}

func (t *Wish) describeAs(ctx context.Context, description string) error {
	return lxd.Edit(ctx, t.client, t.of.Path(), false, func(now *api.Instance) (any, error) {
		if now.Description == description {
			return nil, nil
		}
		now.Description = description
		return now.Writable(), nil
	}, t.write)
}
