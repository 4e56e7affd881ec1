package instance

import (
	"context"
	"net/http"

	"github.com/canonical/lxd/shared"
	"github.com/canonical/lxd/shared/api"

	"github.com/brisk-virt/brisk.virt/pkg/lxd"
	"github.com/brisk-virt/brisk.virt/pkg/module"
)

const protectionKey = "security.protection.delete"

func isProtected(config map[string]string) bool { return shared.IsTrue(config[protectionKey]) }

// isProtectedAfter tells whether the instance is protected from deletion once the task's settings apply.
func isProtectedAfter(found, future *api.Instance) bool {
	if future.Config[protectionKey] != found.Config[protectionKey] {
		return isProtected(future.Config)
	}
	return isProtected(found.ExpandedConfig)
}

// contents names what the server deletes along with an instance.
type contents struct{ snapshots, backups []string }

func (in *Wish) readContents(ctx context.Context) (held contents, err error) {
	if held.snapshots, err = in.client.Names(ctx, in.path("snapshots")); err == nil {
		held.backups, err = in.client.Names(ctx, in.path("backups"))
	}
	return held, err
}

// lossChanges lists all that goes with an instance.
func lossChanges(instance *api.Instance, held contents) []module.Change {
	changes := wholeChanges(instance.Type, instance.Writable(), true)
	if len(held.snapshots) > 0 {
		changes = append(changes, module.Changed(held.snapshots, nil, "instance", "snapshots"))
	}
	if len(held.backups) > 0 {
		changes = append(changes, module.Changed(held.backups, nil, "instance", "backups"))
	}
	return append(changes, lxd.ValueChanges(instance.Stateful, false, "instance", "stateful")...)
}

// vanishes tells whether the task deletes an instance by stopping it.
func (in *Wish) vanishes(found *api.Instance) bool {
	return found != nil && in.State == Stopped && stateOf(found) != Stopped && in.settingsOver(found.Writable()).Ephemeral
}

// markAndDelete marks the instance before deleting it. The server removes the files before the record, so a crash could
// leave an instance that only looks whole.
func (in *Wish) markAndDelete(ctx context.Context, before Mark) error {
	// A mark that is there already keeps other tasks away just as well.
	if before.Job == deleting || before.Job == Restoring || before.Job == creating && before.inherited {
		return in.delete(ctx)
	}
	markErr := SetMark(ctx, in.client, in.Name, Mark{Job: deleting})
	// An instance that is too broken to be edited can still be deleted.
	if markErr != nil && !lxd.IsServersWord(markErr) {
		return markErr
	}
	err := in.delete(ctx)
	if markErr != nil || err == nil {
		return err
	}
	// If the server rejected the request, the files are untouched and the earlier mark is put back.
	if (api.StatusErrorCheck(err) || lxd.IsBusy(err)) && SetMark(ctx, in.client, in.Name, before) == nil {
		return err
	}
	return module.Partial(err)
}

func (in *Wish) delete(ctx context.Context) error {
	_, err := in.client.Write(ctx, lxd.Request{Method: http.MethodDelete, Path: in.path()})
	if !lxd.IsServersWord(err) {
		return err
	}
	// An ephemeral instance may be deleting itself, or a killed task's deletion may still be running.
	if idleErr := in.client.AwaitIdle(ctx, in.path()); idleErr != nil {
		return module.Partial(err)
	}
	if now, readErr := in.read(ctx); readErr == nil && now == nil {
		return nil
	} else if readErr == nil && (stateOf(now) != Stopped || lxd.IsBusy(err)) {
		return module.Conflict(err)
	}
	return err
}
