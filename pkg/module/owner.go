package module

import (
	"crypto/sha256"
	"fmt"
	"strings"
)

// Own names the fleet that marks what the task creates.
func (r *Run) Own(owner string) { r.owner = owner }

// Owner is the fleet that marks what the task creates, or is empty.
func (r *Run) Owner() string {
	for r.parent != nil {
		r = r.parent
	}
	return r.owner
}

// OnlyOwn has the job refused if, when its turn comes, the object is not one that the fleet created.
func (r *Run) OnlyOwn() { r.onlyOwn = true }

// OwnerMark is the text that says which fleet created an object. It holds a digest of the object's
// identity, so that it does not count on a copy. It is empty without an owner, and part of the stored format.
func OwnerMark(owner string, identity ...string) string {
	if owner == "" {
		return ""
	}
	digest := sha256.Sum256([]byte(owner + "\x00" + strings.Join(identity, "\x00")))
	return fmt.Sprintf("%s %x", owner, digest[:8])
}

// OwnerIn gives the fleet that a mark names, or nothing if the mark was made for another object.
func OwnerIn(mark string, identity ...string) string {
	if owner := mark[:max(0, strings.LastIndex(mark, " "))]; OwnerMark(owner, identity...) == mark {
		return owner
	}
	return ""
}
