package module

import (
	"crypto/sha256"
	"fmt"
	"strings"
)

// Own sets the name of the fleet. Objects that the task creates are marked with it.
func (r *Run) Own(owner string) { r.owner = owner }

// Owner returns the name that Own set, or "".
func (r *Run) Owner() string {
	for r.parent != nil {
		r = r.parent
	}
	return r.owner
}

// OnlyOwn makes the job fail if, by the time it runs, the object is not one that the fleet created.
func (r *Run) OnlyOwn() { r.onlyOwn = true }

// OwnerMark returns the text that records which fleet created an object, or "" without an owner. It includes a digest of the
// object's identity, so that the mark is not valid on a copy. Servers store this text, so its format must not change.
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
