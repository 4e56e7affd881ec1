// Package pool manages libvirt's storage pools.
package pool

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/beevik/etree"

	"github.com/brisk-virt/brisk.virt/pkg/argspec"
	"github.com/brisk-virt/brisk.virt/pkg/libvirt"
	"github.com/brisk-virt/brisk.virt/pkg/libvirt/xmldef"
	"github.com/brisk-virt/brisk.virt/pkg/module"
)

const (
	active   = "active"
	inactive = "inactive"
	present  = "present"
	absent   = "absent"
	deleted  = "deleted"
)

// The steps that a task can ask for by themselves, in place of a state.
const (
	Build    = "build"
	Delete   = "delete"
	Undefine = "undefine"
)

// Wish is what a task wants of one pool.
type Wish struct {
	Name, State string
	// Step is Build, Delete or Undefine.
	Step string
	// KeepsDefinition means that xml only names the pool, and is not applied.
	KeepsDefinition bool

	mode      string
	xml       *string
	autostart *bool
	force     bool

	client *libvirt.Client
	run    *module.Run
	// goal is the state or the step. It is empty for autostart alone.
	goal string
	// definition is nil unless the task defines the pool.
	definition *etree.Element
	// given is the XML of any task that has some, with the name that it came with.
	given  *etree.Element
	naming xmldef.Naming
}

func (p *Wish) Spec() argspec.Spec {
	return argspec.Spec{
		Options: []argspec.Option{
			{Name: "name", Into: &p.Name, Aliases: []string{"pool"}, Selects: "give the pool's name",
				Doc: "The pool's name. It sets or overrides the one in O(xml). A task that removes or formats the pool needs the two to agree."},
			{Name: "state", Into: &p.State, Choices: []any{active, inactive, present, absent, "undefined", deleted},
				Doc: "V(active) and V(inactive) define the pool if O(xml) is given, and start or stop it. V(present) only defines it.\n\n" +
					"V(absent) and V(undefined) stop and undefine the pool, and keep its data. V(deleted) also destroys the storage."},
			{Name: "xml", Into: &p.xml, TakesMasks: true, Doc: "The text of a C(<pool>) definition. It is compared by meaning, and the UUID is kept."},
			{Name: "autostart", Into: &p.autostart, Doc: "Whether the pool starts with the daemon. It works alone, or beside a state or a command that writes."},
			{Name: "mode", Into: &p.mode, Choices: []any{"new", "repair", "resize", "no_overwrite", "overwrite", "normal", "zeroed"},
				Doc: "How to build or delete the storage. Only V(overwrite) formats a device that holds data, " +
					"and only with O(command=build) or for a pool that the task creates. " +
					"V(no_overwrite) formats one on which libvirt recognises nothing."},
			{Name: "force", Into: &p.force, Default: false,
				Doc: "Stops, removes, deletes, formats or moves the pool although guests or other pools use it. The users are not stopped, changed or deleted."},
		},
	}
}

func (p *Wish) String() string {
	if p.Name == "" {
		return "pools"
	}
	return fmt.Sprintf("pool %q", p.Name)
}

func (p *Wish) Locks() []string { return []string{libvirt.LockName("pool", p.Name)} }

func (p *Wish) On(client *libvirt.Client) module.Job {
	p.client = client
	return module.NewJob(p.run, p)
}

func (p *Wish) deletes() bool { return p.goal == deleted || p.goal == Delete }

func (p *Wish) removes() bool { return p.deletes() || p.goal == absent || p.goal == Undefine }

func (p *Wish) Check(run *module.Run) error {
	if p.run, p.goal = run, cmp.Or(p.State, p.Step); p.goal == "undefined" {
		p.goal = absent
	}
	defines := slices.Contains([]string{present, active, inactive}, p.goal) && !p.KeepsDefinition
	if p.xml != nil && (defines || p.Name == "" || p.removes() || p.goal == Build) {
		root, err := xmldef.Parse(*p.xml, "pool")
		if err != nil && p.Name != "" {
			return fmt.Errorf("%s: %w", p, err)
		} else if err != nil {
			return err
		}
		if p.naming = (xmldef.Naming{Padded: xmldef.Padded(*p.xml, "name"), ByOption: p.Name != ""}); p.Name != "" && p.Name == p.naming.Padded {
			xmldef.Ensure(root, "name").SetText(p.Name)
		}
		p.given = root.Copy()
		p.Name = cmp.Or(p.Name, xmldef.Text(root, "name"))
		xmldef.Ensure(root, "name").SetText(p.Name)
		if defines {
			p.definition = root
		}
	}
	switch {
	case p.Name == "":
		return errors.New("the pool has no name; give name, or xml with a <name>")

	case p.definition != nil && p.definition.SelectAttr("type") == nil:
		return fmt.Errorf("%s: the XML gives no type; write for example <pool type='dir'>", p)
	}
	return nil
}
