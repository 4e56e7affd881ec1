package lxd

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/brisk-virt/brisk.virt/pkg/module"
)

// MarkKey is the configuration key that marks an instance, a volume or a profile while a job on it is not known to have
// ended. The server itself keeps no record of a job that a crash cut short.
const MarkKey = "user.brisk.unfinished"

// These expiry times mark a snapshot while a job on it is not known to have ended. No task can ask for them. The expiry is
// used because it is the only field that can be set at creation and changed later.
var (
	SnapshotBeingTaken = time.Date(9999, time.January, 1, 0, 0, 0, 0, time.UTC)
	// SnapshotBeingTakenLive says too that the instance was running, and so may have been left frozen.
	SnapshotBeingTakenLive = SnapshotBeingTaken.AddDate(0, 0, 1)
	SnapshotBeingDeleted   = SnapshotBeingTaken.AddDate(0, 0, 2)
)

// IsBeingTaken tells whether an expiry is one of the two marks of a new snapshot.
func IsBeingTaken(expiry time.Time) bool {
	return expiry.Equal(SnapshotBeingTaken) || expiry.Equal(SnapshotBeingTakenLive)
}

// IncompleteSnapshot says why a snapshot with this expiry cannot be trusted, and how to go on. It is nil for a sound one.
func IncompleteSnapshot(expiry time.Time) error {
	const remedy = ", so files may be missing; delete it, or to keep it as it is, change its expires_at with `config edit` on the server"
	switch {
	case IsBeingTaken(expiry):
		return errors.New("taking it was cut short" + remedy)
	case expiry.Equal(SnapshotBeingDeleted):
		return errors.New("its deletion was cut short" + remedy)
	}
	return nil
}

// The configuration key and the image property that say which fleet created an object.
const (
	OwnerKey      = "user.brisk.fleet"
	OwnerProperty = "brisk.fleet"
)

// The configuration keys that say under which name an instance got its image, and which of its settings wait for the next start.
const (
	SourceKey  = "user.brisk.source"
	RestartKey = "user.brisk.restart"
)

// isRecord tells whether a key holds one of the collection's own records, directly or inherited from an image. These are not
// settings, so tasks neither set nor show them.
func isRecord(key string) bool {
	return slices.Contains([]string{OwnerKey, OwnerProperty, "image." + OwnerProperty, "image." + CacheProperty, SourceKey, RestartKey}, key)
}

// Identity returns what an owner's mark is bound to. It includes the server's certificate, so that the mark is not valid on
// a copy on another server.
func (c *Client) Identity(ctx context.Context, ref module.Ref, more ...string) ([]string, error) {
	info, err := c.Info(ctx)
	if err != nil {
		return nil, err
	}
	return append([]string{info.Environment.CertificateFingerprint, ref.Kind, ref.Scope, ref.Name}, more...), nil
}

// OwnerOf gives the fleet that created an object, going by its mark. Only a fleet with a name needs to know.
func (c *Client) OwnerOf(ctx context.Context, mark string, ref module.Ref, more ...string) (string, error) {
	if mark == "" || c.run.Owner() == "" {
		return "", nil
	}
	identity, err := c.Identity(ctx, ref, more...)
	return module.OwnerIn(mark, identity...), err
}

// OwnerMark is the mark for an object that an owner has created. It is empty without an owner.
func (c *Client) OwnerMark(ctx context.Context, owner string, ref module.Ref, more ...string) (string, error) {
	if owner == "" {
		return "", nil
	}
	identity, err := c.Identity(ctx, ref, more...)
	return module.OwnerMark(owner, identity...), err
}

// ExportedConfig returns a configuration as a result shows it, without volatile keys and marks.
func ExportedConfig(run *module.Run, config map[string]string) map[string]string {
	exported := ShownConfig(run, WithoutVolatile(config))
	delete(exported, MarkKey)
	return exported
}
