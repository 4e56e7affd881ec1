package proxmox

import (
	"errors"
	"fmt"
	"slices"
	"strings"
)

// Cause is a reason for a failure, given as the phrases to look for in the error text. The server has no error codes.
type Cause []string

// The causes. The modules depend on no other error texts of the server.
var (
	gone          = Cause{".conf' does not exist"}
	stale         = Cause{"checksum mismatch (", "detected modified configuration"}
	guestBusy     = Cause{"can't lock file '/var/lock/qemu-server/", "can't lock file '/run/lock/lxc/"}
	storageLocked = Cause{"can't lock file '/var/lock/pve-manager/pve-storage-"}
	// A shared storage is busy if the error matches both of these.
	sharedStorage, lockTimeout = Cause{"cfs-lock 'storage-"}, Cause{"got lock request timeout"}
	onlyForRoot                = Cause{"only root can", "Only root may", "only allowed for root@pam"}
	leftPending                = Cause{"hotplug problem"}
	notImplemented             = Cause{"not implemented"}
	noShutdown                 = Cause{"powerdown failed", "container did not stop"}
	cannotOverrule             = Cause{"overrule-shutdown"}
	// agentStarting are the answers while a guest boots. A VM is not running for a moment of its own reboot.
	agentStarting = Cause{"not running", "got timeout"}
	alreadyExists = Cause{"already exists"}
	// leftNoTrace are the failures of a task that changed nothing, or has cleaned up.
	leftNoTrace = Cause{
		" is locked (", "still in use by linked", "shrinking disks", "already used", "already exists", "migration aborted", "clone failed", "unable to create VM",
		"unable to create CT", "checksum mismatch: got", "download failed", "refusing to override",
	}

	AlreadyRunning = Cause{"already running"}
	NotRunning     = Cause{"not running"}
	SourceBusy     = Cause{"is locked (disk)"}
	WrongChecksum  = Cause{"checksum mismatch: got"}
	TaskDied       = Cause{"unexpected status"}
	FileExists     = Cause{"refusing to override existing file"}
	// PoolOvertaken means that somebody else has changed a pool meanwhile.
	PoolOvertaken    = Cause{"already exists", "a pool member"}
	Denied           = Cause{"Permission check failed"}
	AlreadyTemplate  = Cause{"convert a template to a template"}
	MigrationAborted = Cause{"migration aborted"}
	NoSnapshots      = Cause{"feature is not available"}
	AgentSilent      = Cause{"agent", "qga", "not running", "guest-"}
)

// IDTaken means that another guest has got the id first.
func IDTaken(id int) Cause {
	return Cause{"already exists on node", "config file already exists", fmt.Sprintf("VM %d already exists", id)}
}

func noPool(name string) Cause { return Cause{"pool '" + name + "' does not exist"} }

// SnapshotOvertaken means that somebody else has made or removed the snapshot, or is at work on one.
func SnapshotOvertaken(name string) Cause {
	return Cause{"already used", "snapshot '" + name + "' does not exist", "is locked (snapshot"}
}

// In tells whether the server gave this as the cause of an error, which may be nil.
func (c Cause) In(err error) bool {
	failure, ok := errors.AsType[*serverError](err)
	return ok && slices.ContainsFunc(c, func(phrase string) bool { return strings.Contains(failure.cause, phrase) })
}
