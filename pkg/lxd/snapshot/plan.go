package snapshot

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/canonical/lxd/shared/api"

	"github.com/brisk-virt/brisk.virt/pkg/lxd"
	"github.com/brisk-virt/brisk.virt/pkg/lxd/instance"
	"github.com/brisk-virt/brisk.virt/pkg/lxd/object"
	"github.com/brisk-virt/brisk.virt/pkg/module"
)

// Plan implements module.Resource.
func (t *Wish) Plan(have observation) (plan module.Plan, err error) {
	snapshot := have.snapshot
	plan.Destructive = t.state != object.Present
	t.planThaw(&plan, have)
	switch {
	case t.state == object.Absent && snapshot != nil:
		t.planDeletion(&plan, snapshot)
		plan.Predicted, err = module.Data{"snapshot": module.Data{}}, have.scope.Owns()
	case t.state == object.Absent:
	case t.state == restored && have.scope.Missing != nil:
	case t.state == restored && snapshot == nil:
		plan.Missing = append(plan.Missing, lxd.Missing("snapshot", t.name))
	case t.state == restored:
		if err = t.planRestore(&plan, have); err == nil {
			err = t.planExpiry(&plan, have)
		}
	case snapshot == nil:
		err = t.planCreation(&plan, have)
	case have.incomplete() != nil:
		err = t.planRetake(&plan, have)
	default:
		err = t.planExpiry(&plan, have)
	}
	have.scope.Annotate(&plan, t.state)
	return plan, err
}

func (t *Wish) planDeletion(plan *module.Plan, snapshot *api.InstanceSnapshot) {
	plan.Destroy("delete", func(ctx context.Context) error { return t.delete(ctx, snapshot) },
		append(lxd.ValueChanges(snapshot.Stateful, false, "stateful"), module.Changed(object.Present, object.Absent, "state"))...)
}

// planThaw unfreezes an instance that the server froze for a snapshot and never finished.
func (t *Wish) planThaw(plan *module.Plan, have observation) {
	if have.instance != nil && have.incomplete() != nil && have.snapshot.ExpiresAt.Equal(lxd.SnapshotBeingTakenLive) && have.instance.StatusCode == api.Frozen {
		plan.Add("unfreeze", func(ctx context.Context) error { return t.power(ctx, "unfreeze") },
			module.Changed(instance.Frozen, instance.Started, "instance", "state"))
	}
}

// planRetake replaces a half-taken snapshot, unless the instance has been started again since.
func (t *Wish) planRetake(plan *module.Plan, have observation) error {
	if !lxd.IsBeingTaken(have.snapshot.ExpiresAt) || have.instance != nil && have.instance.LastUsedAt.After(have.snapshot.CreatedAt) {
		plan.Blocked = append(plan.Blocked, have.incomplete())
		return nil
	}
	plan.Warnings = append(plan.Warnings, "taking it was cut short, so it is deleted and taken again")
	t.planDeletion(plan, have.snapshot)
	return t.planCreation(plan, have)
}

func (t *Wish) planCreation(plan *module.Plan, have observation) error {
	if have.volume != nil {
		if err := object.IncompleteVolume(have.volume); err != nil {
			plan.Blocked = append(plan.Blocked, fmt.Errorf("the volume: %w", err))
		}
	} else if of := have.instance; of != nil {
		if err := cmp.Or(instance.Incomplete(of), instance.Unresponsive(of)); err != nil {
			plan.Blocked = append(plan.Blocked, fmt.Errorf("the instance: %w", err))
		}
	}
	changes := append(lxd.ValueChanges(false, t.stateful, "stateful"), module.Changed(object.Absent, object.Present, "state"))
	predicted := api.InstanceSnapshot{CreatedAt: time.Now(), Stateful: t.stateful}
	if t.expiry != nil {
		changes = append(changes, module.Changed(nil, t.expiry.String(), "expires_at"))
		predicted.ExpiresAt = t.expiry.of(predicted.CreatedAt)
	}
	plan.Add("create", func(ctx context.Context) error { return t.create(ctx, have) }, changes...)
	plan.Predicted = module.Data{"snapshot": t.describe(&predicted)}
	return checkFuture(predicted.ExpiresAt)
}

// planExpiry also removes the mark from a snapshot that the server has completed for a killed task.
func (t *Wish) planExpiry(plan *module.Plan, have observation) error {
	snapshot := have.snapshot
	if t.expiry == nil && !have.completed {
		return nil
	}
	// LXD 5.0 gives no creation time for a volume's snapshot. The span cannot be checked then, so any expiry is accepted.
	if !have.completed && t.expiry.span != "" && snapshot.CreatedAt.Unix() <= 0 && snapshot.ExpiresAt.Unix() > 0 {
		return nil
	}
	predicted := *snapshot
	predicted.ExpiresAt = t.expiryOf(snapshot, have.config())
	changes := lxd.ValueChanges(showExpiry(snapshot.ExpiresAt), showExpiry(predicted.ExpiresAt), "expires_at")
	if changes == nil {
		return nil
	}
	if snapshot.CreatedAt.Unix() <= 0 && t.expiry != nil && t.expiry.span != "" {
		changes[0].After = t.expiry.span + " from now"
	}
	// Setting an expiry counts as destructive, because it deletes the snapshot later.
	plan.Destructive = plan.Destructive || !predicted.ExpiresAt.IsZero() && !have.completed
	plan.Add("update", func(ctx context.Context) error { return t.setExpiry(ctx, predicted.ExpiresAt) }, changes...)
	plan.Predicted = module.Data{"snapshot": t.describe(&predicted)}
	return checkFuture(predicted.ExpiresAt)
}

// expiryOf gives the task's expiry, or else the one that the server would have given to a new snapshot.
func (t *Wish) expiryOf(snapshot *api.InstanceSnapshot, config map[string]string) time.Time {
	created := snapshot.CreatedAt
	if created.Unix() <= 0 {
		created = time.Now()
	}
	if t.expiry != nil {
		return t.expiry.of(created)
	}
	usual := expiry{span: cmp.Or(config["snapshots.expiry.manual"], config["snapshots.expiry"])}
	return usual.of(created)
}

func checkFuture(moment time.Time) error {
	if !moment.IsZero() && moment.Before(time.Now()) {
		return fmt.Errorf("the expiry %s has passed, so the server would delete it at once; give a later one, or use state absent", showExpiry(moment))
	}
	return nil
}

// Report implements module.Resource.
func (t *Wish) Report(_ context.Context, outcome module.Outcome[observation]) (module.Data, error) {
	return module.Data{"old_state": object.StateOf(outcome.Before.snapshot), "snapshot": t.describe(outcome.Now.snapshot)}, nil
}

func (t *Wish) describe(snapshot *api.InstanceSnapshot) module.Data {
	if snapshot == nil {
		return module.Data{}
	}
	data := module.Data{"name": t.name, "stateful": snapshot.Stateful, "expires_at": showExpiry(snapshot.ExpiresAt)}
	if snapshot.CreatedAt.Unix() > 0 {
		data["created_at"] = snapshot.CreatedAt.UTC().Format(time.RFC3339)
	}
	return data.Put("instance", t.of.Instance).Put("pool", t.of.Pool).Put("volume", t.of.Volume)
}
