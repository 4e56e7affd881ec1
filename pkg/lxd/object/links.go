package object

import (
	"context"
	"maps"
	"slices"
	"strconv"
	"time"

	"github.com/canonical/lxd/shared/api"

	"github.com/brisk-virt/brisk.virt/pkg/lxd"
	"github.com/brisk-virt/brisk.virt/pkg/module"
)

// ref names the object under one of its names.
func (r *Wish) ref(view lxd.View, name string) module.Ref {
	if parent := r.kind.Parent; parent != nil {
		name = parent.Name + "/" + name
	}
	return view.Ref(r.kind.Noun, name)
}

// refs lists the object's names. The first includes the cluster member, since several members can have a volume of one name.
func (r *Wish) refs(view lxd.View) []module.Ref {
	own := r.ref(view, r.Name)
	if r.Target != "" && r.Target != loneServer {
		own.Name += " on " + r.Target
	}
	return slices.Compact([]module.Ref{own, r.ref(view, r.Name), r.ref(view, r.finalName())})
}

// Refs implements module.Entry.
func (r *Wish) Refs() []module.Ref { return r.refs(lxd.View{Name: r.Project}) }

// Needs implements module.Entry.
func (r *Wish) Needs() []module.Ref {
	return lxd.OrShared(r.uses(lxd.View{Name: r.Project}, settings{Config: r.config, Devices: r.devices, Lists: r.Lists}))
}

// Absent implements module.Entry.
func (r *Wish) Absent() bool { return r.State == Absent || r.ends != nil }

func (r *Wish) uses(view lxd.View, with settings) []module.Ref {
	if r.kind.Noun == lxd.Project || r.kind.Noun == lxd.Pool {
		return nil
	}
	refs := view.Uses(nil, with.Devices)
	if parent := r.kind.Parent; parent != nil {
		refs = append(refs, view.Ref(parent.Noun, parent.Name))
	}
	for _, name := range lxd.ACLsOf(with.Config) {
		refs = append(refs, view.Ref(lxd.ACL, name))
	}
	if r.kind.Mentions != nil {
		for _, item := range slices.Concat(slices.Collect(maps.Values(with.Lists))...) {
			for _, name := range r.kind.Mentions(item) {
				refs = append(refs, view.Ref(r.kind.Noun, name))
			}
		}
	}
	for _, key := range r.kind.Refers {
		if name := with.Config[key]; name != "" {
			refs = append(refs, view.Ref(r.kind.Noun, name))
		}
	}
	return refs
}

// link tells a fleet how the plan affects other objects.
func (r *Wish) link(plan *module.Plan, have snapshot) {
	before := have.settings()
	after := r.settingsOver(before, have.clustered())
	whole := func(name string, config map[string]string) []module.Ref {
		refs := []module.Ref{r.ref(have.view, name)}
		if r.kind.Holds != nil {
			refs = append(refs, r.kind.Holds(name, config)...)
		}
		return refs
	}
	if plan.Is, plan.Owner = r.refs(have.view), have.owner; r.Target != "" {
		plan.Is = plan.Is[:1]
	}
	if r.kind.Occupies != nil && r.State == Present {
		plan.Takes = r.kind.Occupies(after.Config)
	}
	switch {
	case r.State == Absent && have.object != nil:
		if plan.Ends = whole(r.Name, before.Config); r.kind.Occupies != nil {
			plan.Ends = append(plan.Ends, r.kind.Occupies(before.Config)...)
		}
	case r.State == Absent:
	case have.object == nil || have.object.unfinished() || have.object.Name != r.finalName():
		plan.Makes = whole(r.finalName(), after.Config)
		plan.Depend(nil, r.uses(have.view, after))
	default:
		plan.Depend(r.uses(have.view, before), r.uses(have.view, after))
	}
}

// findHome reads which project's objects the task sees, if a fleet needs to know. A fleet addresses the default project
// directly if the kind is usually shared, or if the fleet created the object there. The entry's own project can then be
// deleted first.
func (r *Wish) findHome(ctx context.Context) (lxd.View, error) {
	if !module.InPreview(ctx) && r.run.Owner() == "" {
		return lxd.View{Name: r.Project}, nil
	}
	view, err := r.client.View(ctx)
	if err != nil || view.Exists && view.Lacks(r.kind.Noun) == "" {
		return view, err
	}
	asked, home := r.client, lxd.View{Name: api.ProjectDefaultName, Exists: true}
	r.client = asked.In(home.Name)
	moves := view.Exists && r.kind.SharedAsARule && !r.run.Given("project")
	if !moves && r.State == Absent && r.run.Owner() != "" {
		object, err := r.read(ctx, r.at("", r.Name))
		if err != nil {
			return view, err
		}
		owner, err := r.ownerOf(ctx, home, object)
		if err != nil {
			return view, err
		}
		moves = owner == r.run.Owner()
	}
	if !moves {
		r.client = asked
		return view, nil
	}
	r.Project = home.Name
	return home, nil
}

func (r *Wish) ownerOf(ctx context.Context, view lxd.View, object *record) (string, error) {
	if object == nil {
		return "", nil
	}
	owner, err := r.client.OwnerOf(ctx, object.Config[lxd.OwnerKey], r.ref(view, object.Name), object.birth()...)
	if owner == "" && err == nil && object.Config[lxd.MarkKey] != "" {
		// The mark that was sent with the creation does not include the creation time, which was not known yet.
		return r.client.OwnerOf(ctx, object.Config[lxd.OwnerKey], r.ref(view, object.Name))
	}
	return owner, err
}

// birth returns the creation time, if the server records one. It distinguishes an object from a copy that has taken its
// name.
func (o *record) birth() []string {
	created, err := time.Parse(time.RFC3339, o.trait("created_at"))
	if err != nil || created.Unix() <= 0 {
		return nil
	}
	return []string{strconv.FormatInt(created.Unix(), 10), strconv.Itoa(created.Nanosecond())}
}

// withFinalOwner adds the creation time to the owner's mark of an object that this fleet is creating.
func (w *writer) withFinalOwner(ctx context.Context, now *record, after settings) (settings, error) {
	if w.built {
		mark, err := w.client.OwnerMark(ctx, w.run.Owner(), w.ref(w.view, now.Name), now.birth()...)
		return after.with(lxd.OwnerKey, mark), err
	}
	if now.birth() == nil || now.Config[lxd.MarkKey] == "" {
		return after, nil
	}
	owner, err := w.ownerOf(ctx, w.view, now)
	if err != nil || owner == "" {
		return after, err
	}
	mark, err := w.client.OwnerMark(ctx, owner, w.ref(w.view, now.Name), now.birth()...)
	return after.with(lxd.OwnerKey, mark), err
}

// IsBuiltin implements module.Builtin.
func (r *Wish) IsBuiltin() bool { return r.Name == r.kind.Builtin }

// LetGo implements module.Builtin.
func (r *Wish) LetGo(ends func(module.Ref) bool) {
	r.ends, r.Replace, r.Description, r.config = ends, false, nil, nil
}

// detach changes the wish so that it only removes the listed devices that refer to something the fleet removes.
func (r *Wish) detach(have snapshot) {
	if have.object == nil {
		r.State = Absent
		return
	}
	r.State, r.devices = Present, lxd.Devices{}
	for name := range r.Devices {
		if slices.ContainsFunc(have.view.Uses(nil, lxd.Devices{name: have.object.Devices[name]})[1:], r.ends) {
			r.devices[name] = nil
		}
	}
}

// Foresee implements module.Foreseer.
func (r *Wish) Foresee(ctx context.Context, have snapshot) error {
	if r.State == Absent {
		r.client.ExpectGone(ctx, r.path(r.Name))
		return nil
	}
	after := r.settingsOver(have.settings(), have.clustered())
	if have.object == nil {
		after.Config = lxd.MergeConfig(r.kind.Defaults, r.wantedConfig(have.clustered()))
	}
	future := r.predict(have, after)
	future["config"], future["devices"], future["status"] = after.Config, after.Devices, api.NetworkStatusCreated
	if err := r.client.Expect(ctx, r.path(r.finalName()), future); err != nil || r.kind.Foresee == nil {
		return err
	}
	return r.kind.Foresee(ctx, r.client, r.finalName(), have.settings().Config, after.Config)
}

// SweepRenamed has a fleet remove an object under the name that its entry gave it.
func SweepRenamed(args map[string]any, _ bool) {
	if name := args["new_name"]; name != nil && name != "" {
		args["name"] = name
		delete(args, "new_name")
	}
}
