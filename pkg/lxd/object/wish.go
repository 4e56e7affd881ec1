// Package object manages what an LXD or Incus server keeps as a name, a description and a
// config map: profiles, projects, networks with their ACLs and forwards, storage pools and volumes.
package object

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/canonical/lxd/shared/api"

	"github.com/brisk-virt/brisk.virt/pkg/lxd"
	"github.com/brisk-virt/brisk.virt/pkg/module"
)

// The states of an object.
const (
	Present = "present"
	Absent  = "absent"
)

// Kind holds all that sets one kind of object apart. Only Noun and Collection are required.
type Kind struct {
	// Noun is one of those in the package lxd. It names the kind in messages and, with underscores, in the result.
	Noun string
	// Collection is the API path under which the objects live.
	Collection []string
	// NameField is the API field that holds the object's name. Empty means "name".
	NameField string
	// Parent is what holds the collection, if anything.
	Parent *Parent
	// SharedAsARule marks a kind that projects usually share with the default project. A fleet's project then does not apply
	// to it.
	SharedAsARule bool
	// UpdateAction replaces "update" in the result's actions.
	UpdateAction string
	// Builtin is the name of an object that can be neither deleted nor renamed.
	Builtin    string
	HasDevices bool
	// MemberKeys are the keys that a cluster keeps for each member. A kind that has any is created member by member.
	MemberKeys []string

	// Lists names the fields that hold a list of items. Means normalises an item for comparison, and may modify it. Mentions
	// names the objects of this kind that an item refers to.
	Lists    []string
	Means    func(Item) []Item
	Mentions func(Item) []string

	// Satisfied tells whether a configuration already means what the task asks of a key.
	Satisfied func(have map[string]string, key, want string) bool
	// Lasts picks the keys that stay when the configuration is replaced.
	Lasts func(key string) bool
	// Vet refuses a change of a key that the server cannot make in place.
	Vet func(key, before, after string) error
	// NeedsUnused picks the keys that can only change while nothing uses the object.
	NeedsUnused       func(key string) bool
	RenameNeedsUnused bool
	// Incidental picks the users that are deleted with the object, and so do not prevent its deletion.
	Incidental func(User) bool
	// BeforeDeletion and BeforeChange run only when such a write is due. A creation counts as a change.
	BeforeDeletion, BeforeChange Survey
	// MarksCreation is for a kind that the server lists before it is built, with no status to say so.
	MarksCreation bool

	// Refers names the keys whose value may be the name of another object of this kind.
	Refers []string
	// Holds lists the objects that are created and deleted together with an object that has this configuration.
	Holds func(name string, config map[string]string) []module.Ref
	// Occupies lists what an object with this configuration cannot share with another.
	Occupies func(config map[string]string) []module.Ref
	// Defaults are the keys that the server gives a new object, as far as other objects depend on them.
	Defaults map[string]string
	// Foresee tells a preview what comes along with a change of the configuration.
	Foresee func(ctx context.Context, client *lxd.Client, name string, before, after map[string]string) error
}

// Parent is an object that holds others.
type Parent struct {
	Noun, Name, Path string
}

// Trait is a field that is set at creation and never changes.
type Trait struct {
	// Field is the name in the API and of the option.
	Field string
	// Want is empty when the task does not say. Creation then takes Default, if there is one.
	Want, Default string
	// Required means that the object cannot be created without it.
	Required bool
}

// Wish is what a task wants of one object. Each kind embeds it, declares the options that fill it, and calls Settle.
type Wish struct {
	Name, NewName, Project, State string
	Description                   *string
	Config, Devices, MemberConfig map[string]any
	// Lists replace those of the object. One that is nil or left out stays.
	Lists Lists
	// Build, if set, makes a missing object in place of the usual request. The task's settings are applied afterwards.
	Build func(ctx context.Context, client *lxd.Client) error
	// Target is the cluster member that holds the object.
	Target string
	// Replace makes Config and Devices, where given, replace the stored ones instead of being merged into them.
	Replace bool
	// Force deletes the object in spite of users that the server overlooks.
	Force bool

	kind   Kind
	traits []Trait
	client *lxd.Client
	run    *module.Run
	// seen holds each configuration that was read, since the server may quote from it in an error.
	seen []map[string]string

	config           map[string]string
	devices, members map[string]map[string]string
	// ends is set when a fleet would remove a built-in object. The object stays, and is detached from whatever ends accepts.
	ends func(module.Ref) bool
}

// Settle is the part of module.Wish's Check that all kinds share.
func (r *Wish) Settle(run *module.Run, kind Kind, traits ...Trait) error {
	if kind.Noun == lxd.Project || kind.Noun == lxd.Pool {
		r.Project = api.ProjectDefaultName
	}
	r.kind, r.traits, r.run = kind, traits, run
	if err := r.parse(); err != nil {
		return fmt.Errorf("%s: %w", r, err)
	}
	return nil
}

// On implements module.Wish.
func (r *Wish) On(client *lxd.Client) module.Job {
	r.client = client.In(r.Project)
	r.Project = r.client.Project
	return module.NewJob(r.run, r)
}

// Scrub implements module.Scrubber.
func (r *Wish) Scrub(err error) error {
	sections := slices.Concat(r.seen, slices.Collect(maps.Values(r.devices)), slices.Collect(maps.Values(r.members)))
	return lxd.Scrub(err, append(sections, r.config)...)
}

func (r *Wish) parse() (err error) {
	if r.NewName == r.Name {
		r.NewName = ""
	}
	if err := CheckName(r.nameField(), r.Name); err != nil {
		return err
	}
	if err := CheckName("new_name", r.finalName()); err != nil {
		return err
	}
	if parent := r.kind.Parent; parent != nil {
		if err := CheckName("the name of the "+parent.Noun, parent.Name); err != nil {
			return err
		}
	}
	if r.config, err = lxd.ParseConfig("config", r.Config); err != nil {
		return err
	}
	if r.devices, err = lxd.ParseSections("devices", r.Devices); err != nil {
		return err
	}
	r.members, err = lxd.ParseSections("member_config", r.MemberConfig)
	return err
}

// CheckName refuses a name that would address something else, such as a collection or a snapshot.
func CheckName(option, name string) error {
	if strings.TrimSpace(name) == "" || name == "." || name == ".." || strings.Contains(name, "/") {
		return errors.New(option + " is not valid; give one that is not empty, . or .., and has no slash")
	}
	return nil
}

func sortedKeys[V any](values map[string]V) []string { return slices.Sorted(maps.Keys(values)) }

func (r *Wish) String() string {
	name := lxd.Describe(r.kind.Noun, r.Name, r.Project)
	if parent := r.kind.Parent; parent != nil {
		return fmt.Sprintf("%s on %s %q", name, parent.Noun, parent.Name)
	}
	return name
}

// Locks leaves the project out, because one object may be reached through several.
func (r *Wish) Locks() []string {
	server := r.client.In(api.ProjectDefaultName)
	return slices.Compact([]string{server.LockName(r.path(r.Name)), server.LockName(r.path(r.finalName()))})
}

func (r *Wish) nameField() string { return cmp.Or(r.kind.NameField, "name") }

func (r *Wish) finalName() string { return cmp.Or(r.NewName, r.Name) }

// path returns the API path of the collection, or of the named object in it.
func (r *Wish) path(name ...string) string {
	return lxd.Path(slices.Concat(r.kind.Collection, name)...)
}

// at returns the path on a cluster member, or else on the task's target. The member "none" means a server outside a cluster.
func (r *Wish) at(member string, name ...string) string {
	if member = cmp.Or(member, r.Target); member == loneServer {
		member = ""
	}
	return lxd.Query(r.path(name...), "target", member)
}
