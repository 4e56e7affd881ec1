// Package virtpool is virt_pool.
package virtpool

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/beevik/etree"

	"github.com/brisk-virt/brisk.virt/pkg/argspec"
	"github.com/brisk-virt/brisk.virt/pkg/libvirt"
	"github.com/brisk-virt/brisk.virt/pkg/libvirt/storage"
	"github.com/brisk-virt/brisk.virt/pkg/libvirt/xmldef"
	"github.com/brisk-virt/brisk.virt/pkg/module"
)

// Module returns the module.
func Module() module.Module {
	return module.Module{
		Name: "virt_pool", Group: libvirt.Group, Replaces: "community.libvirt.virt_pool",
		Doc: doc, New: func() module.Task { return &pool{} },
	}
}

const (
	active   = "active"
	inactive = "inactive"
	present  = "present"
	absent   = "absent"
	deleted  = "deleted"
)

// pool is the task, and what it wants of one pool.
type pool struct {
	libvirt.Connection
	name, state, command, mode string
	xml                        *string
	autostart                  *bool
	force                      bool

	client *libvirt.Client
	run    *module.Run
	// goal is a state, or a command that is none. It is empty for autostart alone.
	goal string
	// definition is nil unless the task defines the pool.
	definition *etree.Element
	// given is the XML of any task that has some, with the name that it came with.
	given *etree.Element
}

func (p *pool) Spec() argspec.Spec {
	return argspec.Join(argspec.Spec{
		Options: []argspec.Option{
			{Name: "name", Into: &p.name, Aliases: []string{"pool"}, Selects: "give the pool's name",
				Doc: "The pool's name. It sets or overrides the one in O(xml). A task that removes or formats the pool needs the two to agree."},
			{Name: "state", Into: &p.state, Choices: []any{active, inactive, present, absent, "undefined", deleted},
				Doc: "V(active) and V(inactive) define the pool if O(xml) is given, and start or stop it. V(present) only defines it.\n\n" +
					"V(absent) and V(undefined) stop the pool and forget it, and keep its data. V(deleted) also destroys the storage."},
			{Name: "command", Into: &p.command,
				Choices: []any{"create", "status", "start", "stop", "build", "delete", "undefine", "destroy", "get_xml", "define", "refresh", "list_pools", "facts", "info"},
				Doc: "One operation, in place of O(state). V(create) and V(start) start the pool, and V(stop) and V(destroy) stop it. " +
					"V(build) and V(delete) make and remove the storage of a stopped pool. V(refresh) has libvirt look for new files.\n\n" +
					"V(status), V(get_xml), V(list_pools), V(facts) and V(info) only read. O(state) filters V(list_pools)."},
			{Name: "xml", Into: &p.xml, TakesMasks: true, Doc: "The text of a C(<pool>) definition. It is compared by meaning, and the UUID is kept."},
			{Name: "autostart", Into: &p.autostart, Doc: "Whether the pool starts with the daemon. It works alone, or beside a state or a command that writes."},
			{Name: "mode", Into: &p.mode, Choices: []any{"new", "repair", "resize", "no_overwrite", "overwrite", "normal", "zeroed"},
				Doc: "How to build or delete the storage. Only V(overwrite) formats a device that holds data, " +
					"and only with O(command=build) or for a pool that the task creates. " +
					"V(no_overwrite) formats one on which libvirt recognises nothing."},
			{Name: "force", Into: &p.force, Default: false,
				Doc: "Stops, removes, deletes, formats or moves the pool although guests or other pools use it. The users are not stopped, changed or deleted."},
		},
		RequiredOneOf: [][]string{{"state", "command", "autostart"}},
	}, p.Connection.Spec())
}

func (p *pool) String() string {
	if p.name == "" {
		return "pools"
	}
	return fmt.Sprintf("pool %q", p.name)
}

func (p *pool) Locks() []string { return []string{libvirt.LockName("pool", p.name)} }

func (p *pool) Run(ctx context.Context, run *module.Run) (err error) {
	p.run = run
	if err := p.readWish(run); err != nil {
		return err
	}
	if p.client, err = p.Connect(ctx); err != nil {
		return fmt.Errorf("%s: %w", p, err)
	}
	defer p.client.Close()
	if !p.onlyReads() {
		return module.Converge(ctx, run, p)
	}
	return p.answer(ctx, run)
}

func (p *pool) concernsAll() bool {
	return slices.Contains([]string{"list_pools", "facts", "info"}, p.command)
}

func (p *pool) onlyReads() bool {
	return p.concernsAll() || slices.Contains([]string{"status", "get_xml", "refresh"}, p.command)
}

func (p *pool) deletes() bool { return p.goal == deleted || p.goal == "delete" }

func (p *pool) removes() bool { return p.deletes() || p.goal == absent || p.goal == "undefine" }

func (p *pool) readWish(run *module.Run) (err error) {
	if p.state != "" && p.command != "" && p.command != "list_pools" {
		run.Warn(fmt.Sprintf("command %s is ignored beside state", p.command))
		p.command = ""
	}
	if p.concernsAll() {
		return nil
	}
	p.goal = cmp.Or(p.state, p.command)
	synonyms := map[string]string{"undefined": absent, "define": present, "create": active, "start": active, "stop": inactive, "destroy": inactive}
	p.goal = cmp.Or(synonyms[p.goal], p.goal)
	defines := p.goal == present || p.state == active || p.state == inactive
	if p.xml != nil && (defines || p.name == "" || p.removes() || p.goal == "build") {
		root, err := xmldef.Parse(*p.xml, "pool")
		if err != nil {
			return err
		}
		p.given = root.Copy()
		p.name = cmp.Or(p.name, storage.Text(root, "name"))
		xmldef.Ensure(root, "name").SetText(p.name)
		if defines {
			p.definition = root
		}
	}
	switch {
	case p.name == "":
		return errors.New("the pool has no name; give name, or xml with a <name>")
	case p.command == "define" && p.xml == nil:
		return fmt.Errorf("%s: command define needs xml", p)
	case p.definition != nil && p.definition.SelectAttr("type") == nil:
		return fmt.Errorf("%s: the XML gives no type; write for example <pool type='dir'>", p)
	}
	return nil
}
