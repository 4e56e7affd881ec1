package domainxml

import (
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"

	"github.com/beevik/etree"

	"github.com/brisk-virt/brisk.virt/pkg/module"
)

// Rewrites are the differences that remain right after an XML is defined. libvirt itself made them, so they do not count as
// changes later. They are recorded because no set of rules can predict them all, and check mode cannot ask the daemon. Each
// key is a digest, and its value says whether the digest may be stored.
type Rewrites map[string]bool

// RewritesIn reads those that a stored definition has recorded.
func RewritesIn(stored *etree.Element) Rewrites {
	rewrites := Rewrites{}
	for digest := range strings.FieldsSeq(RewritesMark.Text(stored)) {
		rewrites[digest] = true
	}
	return rewrites
}

// Learn turns the changes that Reconcile finds right after defining a guest into Rewrites.
func Learn(changes []module.Change) Rewrites {
	rewrites := Rewrites{}
	for _, change := range changes {
		// The digest of a secret could be cracked, so one that libvirt respells is compared anew on every run.
		rewrites[digestOf(change)] = !change.Secret || change.Before == nil
	}
	return rewrites
}

// Sort separates the real changes from the known rewrites.
func (r Rewrites) Sort(changes []module.Change) (actual, rewritten []module.Change) {
	for _, change := range changes {
		if _, known := r[digestOf(change)]; known || isForeign(change) {
			rewritten = append(rewritten, change)
		} else {
			actual = append(actual, change)
		}
	}
	return actual, rewritten
}

// isForeign detects an element outside <metadata> in a namespace that none of libvirt's drivers reads.
func isForeign(change module.Change) bool {
	part := change.Path[len(change.Path)-1]
	return change.Before == nil && (strings.HasPrefix(part, "{") || strings.HasPrefix(part, "test:"))
}

// String is the text of the mark.
func (r Rewrites) String() string {
	var digests []string
	for digest, storable := range r {
		if storable {
			digests = append(digests, digest)
		}
	}
	slices.Sort(digests)
	return strings.Join(digests, " ")
}

// digestOf identifies a rewrite. Digests are stored on guests, so if this changes, check mode reports each rewrite until the
// next real run.
func digestOf(change module.Change) string {
	if change.Secret && change.Before == nil {
		change.After = module.Hidden // libvirt drops it, whatever it is
	}
	sum := sha256.Sum256([]byte(module.Redact(fmt.Sprint(change.Path[len(change.Path)-1], "\n", change.Before, "\n", change.After))))
	return fmt.Sprintf("%x", sum[:8])
}
