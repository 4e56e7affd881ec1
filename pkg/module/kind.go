package module

import (
	"context"
	"fmt"
	"reflect"

	"github.com/brisk-virt/brisk.virt/pkg/argspec"
)

// Wish is what a task asks of one object: its options, without a connection or an old command.
// C is the back end's client. A module is one wish, and a fleet is many.
type Wish[C any] interface {
	argspec.Declarer
	fmt.Stringer
	// Check validates the options once they are filled, and does no I/O. The object's result goes to run.
	Check(run *Run) error
	// On gives the wish its server. Calling it again moves the job to another connection.
	On(client C) Job
}

// Entry is a Wish that can stand in a fleet. Its methods may be called after On.
type Entry[C any] interface {
	Wish[C]
	// Refs lists the names that the options give the object. The first is unique to it.
	Refs() []Ref
	// Needs lists what the options may refer to. It only suggests an order, so it may name too much.
	Needs() []Ref
	// Absent tells whether the object is to be removed.
	Absent() bool
}

// Builtin is an Entry whose object may be one that the server cannot do without.
type Builtin interface {
	IsBuiltin() bool
	// LetGo keeps the object instead of removing it. The object only stops using the things for which ends returns true.
	LetGo(ends func(Ref) bool)
}

// Kind is one kind of object. It is a section of its back end's fleet, and a part of the export.
type Kind[C any] struct {
	// Section is the fleet's option for this kind. Module names the module whose options an entry takes.
	Section, Module string
	// Doc is extra text for the section's description, in Ansible's markup.
	Doc string
	// Machine marks the kind to which the fleet's defaults and serial apply.
	Machine bool
	// Defaults names the option that holds this kind's defaults. Only a back end's second kind of machine sets it.
	Defaults string
	// HoldsData marks a kind that is never pruned, and that a fleet only removes if it created the object.
	HoldsData bool
	// Removal names the options that a pruned machine takes from the defaults.
	Removal []string

	New func() Entry[C]
	// Named, if set, puts an entry's key among its options. Otherwise the key is the default of name.
	Named func(key string, args map[string]any)
	// Sweep, if set, adapts the options of an object that the task's state or pruning removes, since they
	// were not written for that. mayDeleteData tells whether data that the fleet did not create may go with it.
	Sweep func(args map[string]any, mayDeleteData bool)
	// List finds the objects on the server, in a stable order.
	List func(ctx context.Context, client C, run *Run) ([]Found, error)
}

// Found is an object on a server.
type Found struct {
	// Ref is among the Refs or the Links.Is of any entry for the object.
	Ref Ref
	// Name is its key in a section. Qualifier distinguishes it from others of that name, and is the key if it has no name.
	Name, Qualifier string
	// Owner is the fleet that created it, if any.
	Owner string
	// Identity holds the options that pick it and no other.
	Identity Data
	// Export gives the options that describe it, or nil if there is nothing to say of it.
	Export func(ctx context.Context) (Data, error)
}

// Put sets a key, unless the value is empty, zero or false. An export leaves those out.
func (d Data) Put(key string, value any) Data {
	v := reflect.ValueOf(value)
	if v.IsValid() && !v.IsZero() && (v.Kind() != reflect.Map && v.Kind() != reflect.Slice || v.Len() > 0) {
		d[key] = value
	}
	return d
}
