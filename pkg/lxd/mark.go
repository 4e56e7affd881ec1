package lxd

import (
	"errors"
	"time"
)

// MarkKey is the configuration key that says that a job on an instance, a volume or a profile has begun and is not
// known to have ended. The server keeps no record of a job that a crash cut short.
const MarkKey = "user.brisk.unfinished"

// A snapshot's only field that is set with its creation and can be changed later is its expiry.
// These expiries, which no task can ask for, mark a job that is not known to have ended.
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
