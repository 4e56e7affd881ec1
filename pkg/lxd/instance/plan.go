package instance

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/canonical/lxd/shared/api"

	"github.com/brisk-virt/brisk.virt/pkg/lifecycle"
	"github.com/brisk-virt/brisk.virt/pkg/lxd"
	"github.com/brisk-virt/brisk.virt/pkg/module"
)

// Plan implements module.Resource.
func (in *Wish) Plan(have snapshot) (module.Plan, error) {
	plan := module.Plan{Missing: have.missing, Blocked: have.blocked, Destructive: in.State == Absent}
	plan.Result = module.Data{}
	plan.Is, plan.Owner = in.Refs(), have.fleet.owner
	if have.projectMissing && in.State == Absent {
		plan.Warnings = []string{fmt.Sprintf("project %q does not exist, so there is nothing to delete", in.Project)}
	} else if have.projectMissing {
		plan.Missing = []error{lxd.Missing("project", in.Project)}
	}
	if have.refusal != nil {
		return plan, have.refusal
	}
	if have.origin.leftover != nil {
		in.planDiscard(&plan, have)
		have.instance = nil
	}
	from := stateOf(have.instance)
	route, pause, err := in.route(have, in.planRestart(&plan, have))
	if err != nil {
		return plan, err
	}
	future := in.future(have)
	if err := in.guard(&plan, have.instance, future, route); err != nil {
		return plan, err
	}

	if plan.Result["image_outdated"] = have.upgrade.outdated && !have.upgrade.due; have.upgrade.due {
		plan.Destructive = true
		if err := in.guardRebuild(&plan, have, future); err != nil {
			return plan, err
		}
	}

	if in.State != Absent {
		plan.Warnings = append(plan.Warnings, lxd.LostValues(future.Config)...)
		plan.Warnings = append(plan.Warnings, in.unmetWishes(have)...)
	}
	plan.Steps = slices.Concat(plan.Steps, in.imageSteps(have), in.steps(have, future, route, pause))
	plan.Destructive = plan.Destructive || have.instance != nil && replacesAny(have.instance.Writable(), future.Writable())
	if from == Stopped && len(plan.Steps) > 0 {
		plan.Steps[0].Do = in.whenIdle(plan.Steps[0].Do)
	}
	if in.vanishes(have.instance) || in.State == Absent {
		plan.Predicted = module.Data{"instance": module.Data{}}
	} else {
		plan.Predicted = module.Data{"instance": in.describe(future, in.end(have))}
	}
	in.link(&plan, have)
	return plan, nil
}

// steps turns the route into steps, and inserts the settings update and any rebuild. The first pause moves of the route lead
// to the point where the instance is stopped for those.
func (in *Wish) steps(have snapshot, future *api.Instance, route []lifecycle.Transition, pause int) (steps []module.Step) {
	for i, move := range route {
		step := in.step(move, have, future)
		// The diff shows the final state under the name that the task gave it.
		if i == len(route)-1 && in.State == Restarted {
			step.Changes[0].After = Restarted
		}
		steps = append(steps, step)
	}
	found := have.instance
	if found == nil {
		return steps
	}
	if have.upgrade.due {
		steps = slices.Insert(steps, pause, in.rebuildStep(have))
	}
	changes := settingChanges(found.Writable(), future.Writable())
	if len(changes) == 0 {
		return steps
	}
	// The settings are written before a rebuild, so that the server refuses bad ones before the files are gone.
	position := updatePosition(route[:pause], found, future)
	return slices.Insert(steps, position, module.Step{Action: "apply_instance_configs", Changes: changes, Do: func(ctx context.Context) error {
		return in.update(ctx, false, have.upgrade.from.imageName(), have.deferred)
	}})
}

// unmetWishes warns of options that only apply at creation, and that the existing instance does not match.
func (in *Wish) unmetWishes(have snapshot) (warnings []string) {
	if have.instance == nil {
		return nil
	}
	if in.isOtherType(have.instance) {
		warnings = append(warnings, fmt.Sprintf("it is a %s, and stays one; type only counts at creation", have.instance.Type))
	}
	warnings = append(warnings, in.imageWarnings(have.instance, have.upgrade)...)
	if have.offTarget {
		warnings = append(warnings, fmt.Sprintf("it is not on %s, and is not moved; target only counts at creation", in.Target))
	}
	return warnings
}

func (in *Wish) isOtherType(found *api.Instance) bool {
	return in.run.Given("type") && found.Type != in.Type
}

// future is the instance with the settings that it will have.
func (in *Wish) future(have snapshot) *api.Instance {
	if have.instance == nil {
		future := &api.Instance{Name: in.Name, Project: in.Project, Type: in.initialType(have.origin), Location: in.Target}
		future.SetWritable(in.initialSettings(have.origin))
		return future
	}
	future := *have.instance
	if in.State != Absent {
		future.SetWritable(in.wanted(have.instance))
	}
	return &future
}

// guard looks for reasons not to stop or delete the instance, before the first write.
func (in *Wish) guard(plan *module.Plan, found, future *api.Instance, route []lifecycle.Transition) error {
	if found == nil {
		return nil
	}
	vanishes := in.vanishes(found)
	plan.Destructive = plan.Destructive || vanishes || slices.ContainsFunc(route, in.kills)
	if vanishes {
		plan.Warnings = append(plan.Warnings, "it is ephemeral, so stopping deletes it")
	}
	if isProtectedAfter(found, future) && (vanishes || in.State == Absent) {
		plan.Blocked = append(plan.Blocked, errors.New("it is protected from deletion; unset "+protectionKey+" first"))
	}

	mustLive := stateOf(found) == broken && in.State != Stopped && in.State != Absent
	switch {
	case mustLive && !in.ForceStop:
		plan.Blocked = append(plan.Blocked, fmt.Errorf("its status is still Error after %.0f s, though the guest may be running; "+
			"see `info %s --show-log` on the server, raise timeout, or set force_stop to kill it", in.errorWait().Seconds(), in.Name))
	case mustLive && future.Ephemeral && len(route) > 0:
		plan.Blocked = append(plan.Blocked, errors.New("its status is Error and it is ephemeral, so stopping it for a new start would delete it; "+
			"set ephemeral to false, or delete it with state absent"))
	case in.State == Absent && in.isOtherType(found):
		return fmt.Errorf("the task deletes a %s, but this is a %s; check the name, or drop type", in.Type, found.Type)
	case in.Timeout == 0 && in.State != Absent && slices.ContainsFunc(route, in.shutsDown):
		return errors.New("with a timeout of 0 the server would kill it at once; give the shutdown some seconds, or set force_stop")
	}
	return nil
}

// updatePosition returns where in the route the settings are written. Usually that is first, so that a start already uses
// them.
func updatePosition(route []lifecycle.Transition, before, after *api.Instance) int {
	switch {
	case len(route) == 0:
		return 0
	// Most settings of a virtual machine can only change while it is stopped.
	case route[len(route)-1].To == Stopped && before.Type == string(api.InstanceTypeVM) && !before.Ephemeral && !after.Ephemeral:
		return len(route)
	// A frozen or broken guest cannot take a device.
	case route[0].From == Frozen || route[0].From == broken && !before.Ephemeral && !after.Ephemeral:
		return 1
	}
	return 0
}

func (in *Wish) step(move lifecycle.Transition, have snapshot, future *api.Instance) module.Step {
	step := module.Step{
		Action:  move.Action,
		Changes: []module.Change{module.Changed(move.From, move.To, "state")},
		Do:      func(ctx context.Context) error { return in.power(ctx, move, move.From == Stopped && future.Stateful) },
	}
	mark := MarkOf(future)
	switch {
	case move.From == Absent:
		step.Changes = append(step.Changes, in.createChanges(have.origin)...)
		step.Do = func(ctx context.Context) error { return in.create(ctx, have.origin) }
	case move.To == Absent:
		step.Changes = append(step.Changes, lossChanges(future, have.contents)...)
		step.Do = func(ctx context.Context) error { return in.markAndDelete(ctx, mark) }
		if future.Ephemeral && stateOf(future) != Stopped {
			step.Do = in.delete
		}
	case move.To == Stopped && in.vanishes(have.instance):
		step.Changes = append([]module.Change{module.Changed(move.From, Absent, "state")}, lossChanges(future, have.contents)...)
	case move.To == Restarted && future.Ephemeral && in.shutsDown(move):
		step.Do = func(ctx context.Context) error { return in.restartEphemeral(ctx, move) }
	case (move.To == Restarted || move.From == Stopped) && mark.Job == restarting && !mark.inherited:
		step.Changes = append(step.Changes, module.Changed(false, true, "instance", "ephemeral"))
		step.Do = func(ctx context.Context) error { return in.restartEphemeral(ctx, move) }
	}
	return step
}
