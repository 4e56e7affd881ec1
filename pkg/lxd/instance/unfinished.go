package instance

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"slices"

	"github.com/canonical/lxd/shared/api"

	"github.com/brisk-virt/brisk.virt/pkg/lxd"
	"github.com/brisk-virt/brisk.virt/pkg/module"
)

// isUnfinished tells whether the instance's files may be incomplete. A task that unsets the mark declares them sound.
func (in *Wish) isUnfinished(found *api.Instance) bool {
	if _, vouches := in.givenConfig[lxd.MarkKey]; vouches {
		return false
	}
	return Incomplete(found) != nil || in.isUnmarkedHalfCopy(found)
}

// isUnmarkedHalfCopy detects a copy that another tool or version 1.0.0 began, and that the server never finished.
func (in *Wish) isUnmarkedHalfCopy(found *api.Instance) bool {
	if found.Config[completionKey] != "" || wasStarted(found) || MarkOf(found).Job != "" {
		return false
	}
	// Only a start sets these keys. A copy with --refresh takes them over, and is never marked as complete.
	if found.Config["volatile.idmap.current"] != "" || found.Config["volatile.vsock_id"] != "" {
		return false
	}
	source, _ := parseSource(in.Source) // a source that is not valid is refused when it is needed
	return source["type"] == "copy" || source["type"] == "migration"
}

// wasStarted also looks at the volatile keys, since a move resets the time of last use.
func wasStarted(found *api.Instance) bool {
	return found.StatusCode != api.Stopped || found.LastUsedAt.Unix() > 0 || found.Config["volatile.last_state.power"] != ""
}

// sourceDigest tells sources apart without storing their credentials. It is empty for one that cannot be used twice.
func sourceDigest(given any) string {
	source, err := parseSource(given)
	if err != nil || source["operation"] != nil || source["type"] == "conversion" {
		return ""
	}
	server, _ := source["server"].(string)
	identity, _ := json.Marshal([]any{ // these values came from JSON
		source["type"], lxd.WithoutCredentials(server), source["project"], source["source"], source["alias"], source["fingerprint"], source["properties"],
	})
	return fmt.Sprintf("%.6x", sha256.Sum256(identity))
}

func (in *Wish) creationMark(from origin) Mark {
	return Mark{Job: creating, Source: sourceDigest(in.Source), Running: stateOf(from.original) == Started || from.isLeftFrozen(), owner: in.run.Owner()}
}

// isLeftFrozen tells whether the server froze the original for the copy that it never finished.
func (o origin) isLeftFrozen() bool {
	return o.leftover != nil && MarkOf(o.leftover).Running && stateOf(o.original) == Frozen
}

// judgeUnfinished decides whether to create an unfinished instance again. It does so only if the task is able to and nobody
// has used the instance. Otherwise it blocks the task.
func (in *Wish) judgeUnfinished(ctx context.Context, have *snapshot) (remake bool, err error) {
	found, mark := have.instance, MarkOf(have.instance)
	obstacle := Incomplete(found)
	switch {
	case obstacle == nil:
		obstacle = errors.New("the copy that made it was cut short, so files may be missing; delete it and create it again, or to keep it as it is, drop source")
	case mark.Job != creating:
	case mark.inherited:
		obstacle = fmt.Errorf("it was copied or renamed from an unfinished instance: %w", obstacle)
	case wasStarted(found):
		obstacle = fmt.Errorf("it has been started, though %w", obstacle)
	case mark.Source == "" || mark.Source != sourceDigest(in.Source):
		obstacle = fmt.Errorf("this task does not have the source that it was begun from, and %w", obstacle)
	case isProtected(found.ExpandedConfig):
		obstacle = fmt.Errorf("it is protected from deletion, though %w", obstacle)
	default:
		if have.contents, err = in.readContents(ctx); err != nil {
			return false, err
		}
		if saved, err := in.wasSaved(ctx, found, have.contents); err != nil || !saved {
			return err == nil, err
		}
		obstacle = fmt.Errorf("a snapshot or backup has been taken of it, though %w", obstacle)
	}
	have.blocked = append(have.blocked, obstacle)
	return false, nil
}

// wasSaved tells whether there is a backup, or a snapshot other than those that came with the copy.
// Only a snapshot that was taken of the marked instance has the mark.
func (in *Wish) wasSaved(ctx context.Context, found *api.Instance, held contents) (bool, error) {
	if len(held.backups) > 0 || len(held.snapshots) == 0 {
		return len(held.backups) > 0, nil
	}
	var snapshots []api.InstanceSnapshot
	err := in.client.Get(ctx, in.path("snapshots")+"?recursion=1", &snapshots)
	return slices.ContainsFunc(snapshots, func(snapshot api.InstanceSnapshot) bool {
		return snapshot.Config[lxd.MarkKey] == found.Config[lxd.MarkKey]
	}), err
}

// planDiscard clears the way for making a half-made instance again.
func (in *Wish) planDiscard(plan *module.Plan, have snapshot) {
	from := have.origin
	plan.Warnings = append(plan.Warnings, "its creation was cut short, so it is deleted and made again")
	if from.isLeftFrozen() {
		plan.Add("unfreeze_source", func(ctx context.Context) error {
			_, err := from.holder.Write(ctx, lxd.Request{
				Method: http.MethodPut, Path: lxd.Path("instances", from.original.Name, "state"), Body: api.InstanceStatePut{Action: "unfreeze"},
			})
			return err
		}, module.Changed(Frozen, Started, "source_state"))
	}
	changes := append(lossChanges(have.instance, have.contents), module.Changed(Stopped, Absent, "state"))
	plan.Destroy("delete", in.whenIdle(func(ctx context.Context) error {
		now, err := in.find(ctx)
		if err != nil {
			return module.Refused(err)
		} else if now == nil || !now.CreatedAt.Equal(have.instance.CreatedAt) || Incomplete(now) == nil || wasStarted(now) {
			return module.Conflict(errors.New("somebody else has changed it meanwhile; run the task again"))
		}
		return in.delete(ctx)
	}), changes...)
}
