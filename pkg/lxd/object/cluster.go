package object

import (
	"context"
	"fmt"
	"net/http"
	"slices"

	"github.com/canonical/lxd/shared/api"

	"github.com/brisk-virt/brisk.virt/pkg/lxd"
	"github.com/brisk-virt/brisk.virt/pkg/module"
)

// member is an object's part on one cluster member. It is first defined there, and then built.
type member struct {
	defined, built bool
	// config holds the keys that are the member's own. It is nil until the part is defined.
	config map[string]string
}

// memberNames returns no names for a server outside a cluster.
func (r *Wish) memberNames(ctx context.Context) (names []string, err error) {
	info, err := r.client.Info(ctx)
	if err != nil || !info.Environment.ServerClustered {
		return nil, err
	}
	return r.client.Names(ctx, lxd.Path("cluster", "members"))
}

// readMembers returns nil outside a cluster, and for a finished object if the task does not concern its members.
func (r *Wish) readMembers(ctx context.Context, object *record) (members map[string]member, err error) {
	var names []string
	switch {
	case r.kind.MemberKeys == nil:
	case object == nil || object.unfinished():
		names, err = r.memberNames(ctx)
	case object.clustered() && (r.State == Absent || len(r.members)+len(pick(r.config, r.isMemberKey)) > 0):
		names = object.Locations
	}
	if err != nil || len(names) == 0 {
		return nil, err
	}
	members = map[string]member{}
	for _, name := range names {
		if members[name] = (member{}); object == nil || !slices.Contains(object.Locations, name) {
			continue
		}
		part, err := r.read(ctx, r.at(name, r.Name))
		if err != nil {
			return nil, fmt.Errorf("on member %q: %w", name, err)
		} else if part != nil {
			members[name] = member{defined: true, built: !part.unfinished(), config: ownKeys(part, object)}
		}
	}
	return members, nil
}

// ownKeys returns the keys that are set on one member and not on the cluster as a whole.
func ownKeys(part, whole *record) map[string]string {
	return pick(part.Config, func(key string) bool { return whole.Config[key] == "" })
}

func (r *Wish) missingMembers(have snapshot) (missing []error) {
	for _, name := range sortedKeys(r.members) {
		if _, exists := have.members[name]; !exists {
			missing = append(missing, fmt.Errorf("member_config: %w", lxd.Missing("cluster member", name)))
		}
	}
	return missing
}

func (r *Wish) memberChanges(have snapshot) (changes []module.Change) {
	for _, name := range sortedKeys(have.members) {
		config := have.members[name].config
		changes = append(changes, lxd.ConfigChanges(config, r.memberConfigOver(name, config), "member_config", name)...)
	}
	return changes
}

// createByMember defines the object on each member that lacks it, and then has the cluster
// build it. So it also finishes a creation that was interrupted.
func (w *writer) createByMember(ctx context.Context, have snapshot, ownerMark string) error {
	initial := w.settingsOver(have.settings(), true).with(lxd.OwnerKey, ownerMark)
	for _, name := range sortedKeys(have.members) {
		var err error
		if member := have.members[name]; !member.defined {
			if err = w.write(ctx, w.creation(name, have.object, settings{Config: w.memberConfigOver(name, nil)})); err != nil {
				err = fmt.Errorf("on member %q: %w", name, err)
			}
		} else if !member.built {
			err = w.reconcileMember(ctx, name)
		}
		if err != nil {
			return w.abandon(ctx, have, err)
		}
	}
	// After a failed build the server already has the cluster-wide keys, and refuses a request that repeats them.
	if have.object != nil && (have.object.Status == api.NetworkStatusErrored || len(have.object.Config) > 0) {
		initial.Config = nil
	}
	return w.abandon(ctx, have, w.write(ctx, w.creation("", have.object, initial)))
}

// abandon handles a creation that the server refused. If nothing is built yet, it deletes the definitions that this task
// made, since the server would otherwise keep a mistyped key.
func (w *writer) abandon(ctx context.Context, have snapshot, failure error) error {
	if isRace(failure) {
		return module.Conflict(failure)
	}
	if !lxd.IsServersWord(failure) || have.object == nil && !w.wrote {
		return failure
	}
	if have.object == nil && w.nothingBuilt(ctx) {
		if _, err := w.client.Write(ctx, lxd.Request{Method: http.MethodDelete, Path: w.path(w.Name)}); err == nil {
			w.wrote = false
			return failure
		}
	}
	w.wrote = true
	return fmt.Errorf("%w; it is left unfinished, so remove the cause and run the task again, or start afresh with state absent", failure)
}

// isRace tells whether another writer has taken a step of the creation first.
func isRace(err error) bool {
	return lxd.IsServersWord(err) && lxd.CreationOvertaken.In(err)
}

func (r *Wish) nothingBuilt(ctx context.Context) bool {
	object, err := r.read(ctx, r.path(r.Name))
	if err != nil || object == nil || !object.unfinished() {
		return false
	}
	members, err := r.readMembers(ctx, object)
	return err == nil && !slices.ContainsFunc(sortedKeys(members), func(name string) bool { return members[name].built })
}

func (w *writer) reconcileMember(ctx context.Context, name string) error {
	err := w.reconcile(ctx, w.at(name, w.Name), func(part *record) (before, after settings, err error) {
		whole, err := w.read(ctx, w.path(w.Name))
		if err != nil || whole == nil {
			return before, after, err
		}
		if err := w.checkMemberPlaceholders(name, ownKeys(part, whole)); err != nil {
			return before, after, err
		}
		// The cluster-wide keys go along unchanged, or the server would erase them.
		config := lxd.MergeConfig(whole.Config, w.memberConfigOver(name, ownKeys(part, whole)))
		return part.settings, settings{Description: part.Description, Config: config}, nil
	})
	if err != nil {
		return fmt.Errorf("on member %q: %w", name, err)
	}
	return nil
}
