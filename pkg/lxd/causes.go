package lxd

import (
	"slices"
	"strings"
)

// Cause is a reason for a failure that can only be recognised from the server's error text. It lists the phrases to look
// for.
type Cause []string

// The causes. The modules depend on no other error texts of the server.
var (
	busy = Cause{
		"non-reusable operation", "is busy running", "ETag doesn't match", "ETag does not match", "database is locked",
		// To delete a bridge, Incus reads every interface of the host, and fails if a stopping instance takes one away meanwhile.
		"bridge children interfaces: Failed to run: ip -d -j link show",
	}
	// savedAnyway means that a profile was saved, although the server could not apply it to every instance.
	savedAnyway = Cause{"still saved"}
	// lostCount comes with "not found" for an ACL that exists, if any network, ACL or project went while its users were counted.
	lostCount     = Cause{"Failed getting ACL usage"}
	notAuthorized = Cause{"not authorized", "Not authorized"}

	NameTaken = Cause{"already exists", "UNIQUE constraint"}
	// CreationOvertaken means that another writer has already done this step of creating an object on a cluster.
	CreationOvertaken = Cause{"already defined", "already created", "already partially created", "not in pending state", "UNIQUE constraint"}
	AlreadySo         = Cause{"already"}
	NoShutdown        = Cause{"deadline exceeded", `status is "Running"`}
	NotRestorable     = Cause{"cannot be restored due to"}
	OnSeveralMembers  = Cause{"More than one cluster member"}
	Unsupported       = Cause{"does not support"}
	Untrusted         = Cause{"x509:"}
)

// These are the beginnings of error texts. The alias or the fingerprint follows.
const (
	AliasTaken = "Alias already exists: "
	ImageTaken = "The image already exists: "
)

// In tells whether an error, which may be nil, has this cause.
func (c Cause) In(err error) bool {
	return err != nil && slices.ContainsFunc(c, func(phrase string) bool { return strings.Contains(err.Error(), phrase) })
}
