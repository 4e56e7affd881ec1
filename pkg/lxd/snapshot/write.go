package snapshot

import (
	"context"
	"net/http"
	"time"

	"github.com/canonical/lxd/shared/api"

	"github.com/brisk-virt/brisk.virt/pkg/lxd"
	"github.com/brisk-virt/brisk.virt/pkg/lxd/object"
	"github.com/brisk-virt/brisk.virt/pkg/module"
)

func (t *Wish) write(ctx context.Context, request lxd.Request) error {
	return t.yield(ctx, object.Write(ctx, t.client, request))
}

// yield waits for any job that was in a write's way, so that the next plan sees its result.
func (t *Wish) yield(ctx context.Context, err error) error {
	if lxd.IsBusy(err) {
		if err := t.of.AwaitIdle(ctx, t.client); err != nil {
			return module.Refused(err)
		}
	}
	return err
}

// create takes the snapshot with a mark for its expiry, and sets the real one when the server has finished.
func (t *Wish) create(ctx context.Context, have observation) error {
	body := api.InstanceSnapshotsPost{Name: t.name, Stateful: t.stateful, ExpiresAt: &lxd.SnapshotBeingTaken}
	if have.instance != nil && isRunning(have.instance) {
		body.ExpiresAt = &lxd.SnapshotBeingTakenLive
	}
	err := t.yield(ctx, object.Create(ctx, t.client, lxd.Request{Method: http.MethodPost, Path: t.of.Path("snapshots"), Body: body}, t.path()))
	if err != nil {
		return err
	}
	var snapshot api.InstanceSnapshot
	if err = t.client.Get(ctx, t.path(), &snapshot); err == nil {
		err = t.setExpiry(ctx, t.expiryOf(&snapshot, have.config()))
	}
	return module.Partial(err)
}

func isRunning(of *api.Instance) bool {
	return of.StatusCode == api.Running || of.StatusCode == api.Ready
}

func (t *Wish) setExpiry(ctx context.Context, moment time.Time) error {
	body := map[string]any{"expires_at": moment}
	if t.of.IsVolume() {
		// The server erases a description that is not sent along.
		var now api.StorageVolumeSnapshot
		if err := t.client.Get(ctx, t.path(), &now); err != nil {
			return module.Refused(err)
		}
		body["description"] = now.Description
	}
	return t.write(ctx, lxd.Request{Method: http.MethodPut, Path: t.path(), Body: body})
}

// delete leaves a mark first, since the server removes the files before the record.
func (t *Wish) delete(ctx context.Context, snapshot *api.InstanceSnapshot) error {
	marked := false
	if lxd.IncompleteSnapshot(snapshot.ExpiresAt) == nil {
		err := t.setExpiry(ctx, lxd.SnapshotBeingDeleted)
		// A snapshot that is too broken to be edited can still be deleted.
		if marked = err == nil; !marked && !lxd.IsServersWord(err) {
			return err
		}
	}
	err := t.write(ctx, lxd.Request{Method: http.MethodDelete, Path: t.path()})
	if !marked || err == nil || lxd.IsNotFound(err) {
		return err
	}
	// If the server rejected the request, the files are untouched and the earlier expiry is put back.
	if (api.StatusErrorCheck(err) || lxd.IsBusy(err)) && t.setExpiry(ctx, snapshot.ExpiresAt) == nil {
		return err
	}
	return module.Partial(err)
}

func (t *Wish) power(ctx context.Context, action string) error {
	return t.write(ctx, lxd.Request{Method: http.MethodPut, Path: t.of.Path("state"), Body: api.InstanceStatePut{Action: action}})
}
