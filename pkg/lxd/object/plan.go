package object

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/canonical/lxd/shared/api"

	"github.com/brisk-virt/brisk.virt/pkg/lxd"
	"github.com/brisk-virt/brisk.virt/pkg/module"
)

// Plan implements module.Resource.
func (r *Wish) Plan(have snapshot) (plan module.Plan, err error) {
	switch {
	case r.State == Absent:
		err = r.planDeletion(&plan, have)
	case have.halfMade != nil:
		err = have.halfMade
	case have.foreign:
		err = errors.New("the host has an interface of this name that the server does not manage; choose another name, or use it as a NIC's parent")
	case have.clash:
		err = fmt.Errorf("cannot rename it, as %q exists too; delete one of the two first", r.NewName)
	case have.object == nil && r.NewName != "":
		plan.Missing = append(plan.Missing, fmt.Errorf("cannot rename it to %q: %w", r.NewName, lxd.Missing(r.kind.Noun, r.Name)))
	default:
		err = r.planPresence(&plan, have)
	}
	r.addFindings(&plan, have.found)
	have.scope.Annotate(&plan, r.State)
	r.link(&plan, have)
	if err == nil {
		err = errors.Join(have.found.Refusals...)
	}
	return plan, err
}

func (r *Wish) planDeletion(plan *module.Plan, have snapshot) error {
	plan.Destructive = true
	object := have.object
	if object == nil {
		return nil
	}
	if r.NewName != "" {
		return errors.New("new_name makes no sense with state absent; drop one of them")
	}
	if err := r.checkRemovable(have, "deleted"); err != nil {
		return err
	}
	gone := object.settings
	gone.Config = lxd.WithoutVolatile(gone.Config)
	changes := append(gone.changes(settings{}), module.Changed(Present, Absent, "state"))
	for _, trait := range r.traits {
		changes = append(changes, lxd.ValueChanges(object.trait(trait.Field), "", trait.Field)...)
	}
	for _, name := range sortedKeys(have.members) {
		changes = append(changes, lxd.ConfigChanges(lxd.WithoutVolatile(have.members[name].config), nil, "member_config", name)...)
	}
	plan.Destroy("delete", func(ctx context.Context) error { return r.delete(ctx, have.found.Swept) }, append(changes, have.found.Lost...)...)
	plan.Predicted = module.Data{resultKey(r.kind.Noun): module.Data{}}
	held := *object
	held.UsedBy = slices.DeleteFunc(slices.Clone(held.UsedBy), func(address string) bool { return slices.Contains(have.found.Swept, parseUser(address)) })
	r.holdIfUsed(plan, &held, "")
	return nil
}

func (r *Wish) checkRemovable(have snapshot, how string) error {
	if r.Name == r.kind.Builtin {
		return fmt.Errorf("the server needs it, so it cannot be %s; change its settings instead", how)
	}
	return have.scope.Owns()
}

// holdIfUsed blocks the plan if the object has users. It offers no force, since the server itself refuses. aim names the
// change that they prevent, and is empty for a deletion.
func (r *Wish) holdIfUsed(plan *module.Plan, object *record, aim string) {
	use := module.Use{Users: r.users(object), Remedy: "delete or detach those first"}
	if aim != "" {
		use.What = aim + " while it"
	}
	plan.InUse(use)
}

func (r *Wish) planPresence(plan *module.Plan, have snapshot) error {
	before := have.settings()
	after := r.settingsOver(before, have.clustered()).with(lxd.MarkKey, have.found.LastingMark)
	if err := errors.Join(r.checkTraits(have.object), lxd.CheckDevices(after.Devices), r.checkPlaceholders(before, have.clustered())); err != nil {
		return err
	}
	plan.Missing = append(slices.Clone(have.missing), r.missingMembers(have)...)
	plan.Predicted = module.Data{resultKey(r.kind.Noun): r.predict(have, after)}

	plan.Warnings = append(plan.Warnings, lxd.LostValues(after.Config)...)
	for _, name := range sortedKeys(have.members) {
		if err := r.checkMemberPlaceholders(name, have.members[name].config); err != nil {
			return err
		}
	}
	changes := slices.Concat(before.changes(after), r.memberChanges(have), have.found.Lost)
	// A task that gives whole sections replaces whatever they held.
	replaces := r.Replace && (r.config != nil || r.devices != nil) || len(before.Lists.changes(after.Lists)) > 0
	removes := slices.ContainsFunc(changes, func(change module.Change) bool { return costs(change) && change.After == nil })
	plan.Destructive = removes || replaces && slices.ContainsFunc(changes, costs)
	if err := have.scope.Owns(); replaces && removes && err != nil {
		return fmt.Errorf("the task would remove settings from it, but %w", err)
	}
	if err := r.vet(have, before, after); err != nil {
		return err
	}
	switch object := have.object; {
	case object == nil:
		for _, trait := range r.traits {
			changes = append(changes, lxd.ValueChanges("", cmp.Or(trait.Want, trait.Default), trait.Field)...)
		}
		plan.Add("create", func(ctx context.Context) error { return r.create(ctx, have) }, append(changes, module.Changed(Absent, Present, "state"))...)
	case object.unfinished():
		plan.Add("create", func(ctx context.Context) error { return r.create(ctx, have) }, append(changes, module.Changed(object.Status, "Created", "status"))...)
	default:
		return r.planUpdate(plan, have, after, changes)
	}
	return nil
}

// costs tells whether a change takes away a value of the user's.
func costs(change module.Change) bool {
	return change.Before != nil && !slices.Contains(change.Path, lxd.MarkKey)
}

func (r *Wish) planUpdate(plan *module.Plan, have snapshot, after settings, changes []module.Change) error {
	object := have.object
	renames := object.Name != r.finalName()
	if renames {
		if err := r.checkRemovable(have, "renamed"); err != nil {
			return err
		}
		plan.Add("rename", r.rename, module.Changed(r.Name, r.NewName, "name"))
	}
	if len(changes) > 0 {
		plan.Add(cmp.Or(r.kind.UpdateAction, "update"), func(ctx context.Context) error { return r.update(ctx, have) }, changes...)
	}
	if object.Status == api.StoragePoolStatusUnvailable {
		// The status Unavailable also hides Pending. The task goes on if the object has users, which proves that it was once
		// complete, or if the task changes something, which may repair it.
		if len(plan.Steps) == 0 && len(object.UsedBy) == 0 {
			return errors.New("it is half made, as after a crash of the daemon, or what it needs on the host is missing (Unavailable); " +
				"look in the daemon's log, and mend the cause, or delete it with state absent and run this task again")
		}
		plan.Warnings = append(plan.Warnings, "the server lists it as unavailable; look in the daemon's log for the cause")
	}
	keys := changedKeys(object.Config, after.Config)
	if renames && r.kind.RenameNeedsUnused {
		r.holdIfUsed(plan, object, "it cannot be renamed")
	} else if i := slices.IndexFunc(keys, func(key string) bool { return r.kind.NeedsUnused != nil && r.kind.NeedsUnused(key) }); i >= 0 {
		r.holdIfUsed(plan, object, keys[i]+" cannot change")
	}
	return nil
}

func (r *Wish) checkTraits(object *record) error {
	for _, trait := range r.traits {
		switch {
		case object == nil && trait.Required && trait.Want == "":
			return fmt.Errorf("it does not exist, and cannot be created without %s; set that option", trait.Field)
		case object != nil && trait.Want != "" && trait.Want != object.trait(trait.Field):
			return fmt.Errorf("its %s is %s, and cannot be changed to %s in place; delete it first with state absent, or choose another name",
				trait.Field, object.trait(trait.Field), trait.Want)
		}
	}
	return nil
}

// vet calls the kind's Vet for each changed key. For an object that is not built yet, the old values count as unset.
func (r *Wish) vet(have snapshot, before, after settings) error {
	check := func(built bool, before, after map[string]string) error {
		for _, key := range changedKeys(before, after) {
			old := ""
			if built {
				old = before[key]
			}
			if err := r.kind.Vet(key, old, after[key]); err != nil {
				return err
			}
		}
		return nil
	}
	if r.kind.Vet == nil {
		return nil
	}
	for _, name := range sortedKeys(have.members) {
		member := have.members[name]
		if err := check(member.built, member.config, r.memberConfigOver(name, member.config)); err != nil {
			return fmt.Errorf("on member %q: %w", name, err)
		}
	}
	return check(have.object != nil && !have.object.unfinished(), before.Config, after.Config)
}
