package object

import (
	"cmp"
	"context"
	"errors"
	"net/http"

	"github.com/brisk-virt/brisk.virt/pkg/lxd"
	"github.com/brisk-virt/brisk.virt/pkg/module"
)

// Write changes or deletes an object. It returns a conflict if the object has been deleted meanwhile.
func Write(ctx context.Context, client *lxd.Client, request lxd.Request) error {
	_, err := client.Write(ctx, request)
	if lxd.IsNotFound(err) {
		return module.Conflict(err)
	}
	return err
}

// Create makes the object at a path. It returns a conflict if somebody else has just made it. It finds that out by reading
// the path, because the servers have no single status for a name that is taken.
func Create(ctx context.Context, client *lxd.Client, request lxd.Request, path string) error {
	_, err := client.Write(ctx, request)
	if lxd.IsServersWord(err) {
		if rival, _ := lxd.Find[struct{}](ctx, client, path); rival != nil { // the first error is the one to report
			return module.Conflict(err)
		}
	}
	return err
}

// writer makes the calls of one step, and knows whether any of them has had an effect.
type writer struct {
	*Wish
	wrote bool
	// mark is written together with the settings.
	mark string
	view lxd.View
	// built means that the object has just come from the wish's Build, and so without this fleet's mark.
	built bool
}

func (w *writer) write(ctx context.Context, request lxd.Request) error {
	err := Write(ctx, w.client, request)
	w.wrote = w.wrote || err == nil
	return err
}

// end marks a step's error as partial if an earlier call of the step had an effect.
func (w *writer) end(err error) error {
	if w.wrote && !isRace(err) {
		return module.Partial(err)
	}
	return err
}

func (r *Wish) delete(ctx context.Context, images []User) error {
	w := &writer{Wish: r}
	for _, image := range images {
		if err := Write(ctx, r.client.In(image.Project), lxd.Request{Method: http.MethodDelete, Path: lxd.Path("images", image.Name)}); err != nil {
			return w.end(err)
		}
		w.wrote = true
	}
	return w.end(w.write(ctx, lxd.Request{Method: http.MethodDelete, Path: r.at("", r.Name)}))
}

func (r *Wish) rename(ctx context.Context) error {
	return Create(ctx, r.client, lxd.Request{Method: http.MethodPost, Path: r.at("", r.Name), Body: map[string]string{"name": r.NewName}}, r.at("", r.NewName))
}

// create ends with an update, because the server fills in keys that the task may want unset,
// and because that takes the mark off a finished object.
func (r *Wish) create(ctx context.Context, have snapshot) error {
	w := &writer{Wish: r, view: have.view}
	owned, err := r.client.OwnerMark(ctx, r.run.Owner(), r.ref(have.view, r.Name))
	if err != nil {
		return module.Refused(err)
	}
	switch {
	case r.Build != nil:
		err = r.Build(ctx, r.client)
		w.wrote, w.built = err == nil, true
	case have.clustered() && r.kind.MemberKeys != nil:
		err = w.createByMember(ctx, have, owned)
	default:
		initial := r.settingsOver(settings{}, false).with(lxd.OwnerKey, owned)
		if r.kind.MarksCreation {
			if initial.Config[lxd.MarkKey], err = r.daemon(ctx, ""); err != nil {
				return module.Refused(err)
			}
		}
		err = Create(ctx, r.client, r.creation("", nil, initial), r.at("", r.Name))
		w.wrote = err == nil
	}
	if err == nil {
		err = w.reconcileAll(ctx, sortedKeys(have.members))
	}
	return w.end(err)
}

// creation is the request that creates the object, or defines it on one member. When resuming a half-created object, it reuses its driver or type.
func (r *Wish) creation(member string, begun *record, initial settings) lxd.Request {
	body := map[string]any{r.nameField(): r.Name, "description": initial.Description, "config": initial.Config}
	initial.Lists.putInto(body)
	if r.kind.HasDevices {
		body["devices"] = initial.Devices
	}
	for _, trait := range r.traits {
		if body[trait.Field] = cmp.Or(trait.Want, trait.Default); begun != nil {
			body[trait.Field] = begun.trait(trait.Field)
		}
	}
	return lxd.Request{Method: http.MethodPost, Path: r.at(member), Body: body}
}

func (r *Wish) update(ctx context.Context, have snapshot) error {
	w := &writer{Wish: r, mark: have.found.Mark, view: have.view}
	err := w.reconcileAll(ctx, sortedKeys(have.members))
	if err == nil && w.mark != have.found.LastingMark {
		w.mark = have.found.LastingMark
		err = w.reconcileAll(ctx, nil)
	}
	return w.end(err)
}

func (w *writer) reconcileAll(ctx context.Context, members []string) error {
	for _, name := range members {
		if err := w.reconcileMember(ctx, name); err != nil {
			return err
		}
	}
	return w.reconcile(ctx, w.at("", w.finalName()), func(now *record) (before, after settings, err error) {
		after, err = w.withFinalOwner(ctx, now, w.settingsOver(now.settings, now.clustered()).with(lxd.MarkKey, w.mark))
		return now.settings, after, cmp.Or(err, w.checkPlaceholders(now.settings, now.clustered()))
	})
}

// reconcile reads the object and writes the wanted settings, until a read shows them.
func (w *writer) reconcile(ctx context.Context, path string, compare func(now *record) (before, after settings, err error)) error {
	return lxd.Rewrite(&w.wrote, func() (*lxd.Request, error) {
		now, err := w.read(ctx, path)
		if err != nil {
			return nil, module.Refused(err)
		} else if now == nil {
			return nil, module.Conflict(errors.New("somebody else has deleted it; run the task again"))
		}
		before, after, err := compare(now)
		if err != nil || len(before.changes(after)) == 0 && before.Config[lxd.OwnerKey] == after.Config[lxd.OwnerKey] {
			return nil, module.Refused(err)
		}
		return &lxd.Request{Method: http.MethodPut, Path: path, Body: after, ETag: now.etag}, nil
	}, func(request lxd.Request) error { return w.write(ctx, request) })
}
