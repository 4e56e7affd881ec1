package object

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"

	"github.com/canonical/lxd/shared/api"

	"github.com/brisk-virt/brisk.virt/pkg/lxd"
)

// loneServer is what a server that is in no cluster gives as its location.
const loneServer = "none"

// record is an object as the server describes it.
type record struct {
	settings
	Name      string   `json:"name"`
	Status    string   `json:"status"`
	Locations []string `json:"locations"`
	UsedBy    []string `json:"used_by"`
	// Managed is false for a host's own interface, which the server lists among its networks.
	Managed *bool `json:"managed"`

	// fields holds all of the description, for the result.
	fields map[string]any
	etag   string
}

func (o *record) trait(field string) string {
	value, _ := o.fields[field].(string)
	return value
}

// unfinished tells whether a creation was begun on a cluster and did not end.
func (o *record) unfinished() bool {
	return o.Status == api.NetworkStatusPending || o.Status == api.NetworkStatusErrored
}

func (o *record) clustered() bool { return len(o.Locations) > 0 && o.Locations[0] != loneServer }

// snapshot is an object, nil when absent, with what the wanted changes depend on.
type snapshot struct {
	object *record
	// foreign means that the name is taken by something that the server does not manage.
	foreign bool
	// clash means that both the name and the new name exist.
	clash bool
	// members is nil unless the task has to do with cluster members.
	members map[string]member
	scope   Scope
	missing []error
	// halfMade is the refusal for an object that cannot be finished.
	halfMade error
	found    Findings
	// view and owner are only read for a fleet.
	view  lxd.View
	owner string
}

func (s snapshot) clustered() bool {
	return s.members != nil || s.object != nil && s.object.clustered()
}

// settings returns the object's settings, or empty ones if it is absent.
func (s snapshot) settings() settings {
	if s.object == nil {
		return settings{}
	}
	return s.object.settings
}

// read returns nil for what does not exist.
func (r *Wish) read(ctx context.Context, path string) (*record, error) {
	var text json.RawMessage
	etag, err := r.client.GetTagged(ctx, path, &text)
	switch {
	case lxd.IsNotFound(err):
		return nil, nil
	case lxd.OnSeveralMembers.In(err):
		return nil, fmt.Errorf("several cluster members have a %s of this name; choose one with target", r.kind.Noun)
	case err != nil:
		return nil, err
	}
	object, err := r.parseRecord(text)
	if err == nil {
		object.etag = etag
	}
	return object, err
}

func (r *Wish) parseRecord(text json.RawMessage) (*record, error) {
	object := &record{}
	if json.Unmarshal(text, object) != nil || json.Unmarshal(text, &object.fields) != nil || object.trait(r.nameField()) == "" {
		return nil, fmt.Errorf("%s: the reply does not describe a %s; check url, and any proxy on the way", r.client.Endpoint(), r.kind.Noun)
	}
	object.Name, object.Lists = object.trait(r.nameField()), r.readLists(object.fields)
	if object.Config == nil {
		object.Config = map[string]string{}
	}
	r.seen = append(slices.AppendSeq(r.seen, maps.Values(object.Devices)), object.Config)
	return object, nil
}

// Observe takes one request when nothing is to change, and one more for each cluster member that the task configures.
func (r *Wish) Observe(ctx context.Context) (have snapshot, err error) {
	if have.view, err = r.findHome(ctx); err != nil {
		return have, err
	}
	read := r.read
	if r.State == Present {
		read = r.readSettled
	}
	if have.object, err = read(ctx, r.at("", r.Name)); err != nil {
		return have, err
	}
	if have.object != nil && have.object.Managed != nil && !*have.object.Managed {
		have.object, have.foreign = nil, true
	}
	if r.NewName != "" && r.State == Present {
		renamed, err := r.read(ctx, r.at("", r.NewName))
		if err != nil {
			return have, err
		}
		if have.clash = renamed != nil && have.object != nil; have.object == nil {
			have.object = renamed
		}
	}
	if have.owner, err = r.ownerOf(ctx, have.view, have.object); err != nil {
		return have, err
	}
	if r.ends != nil {
		r.detach(have)
	}
	if r.State == Present {
		if have.halfMade, err = r.halfMade(ctx, have.object); err != nil || have.halfMade != nil {
			return have, err
		}
	}
	if r.State == Present || have.object != nil {
		if have.members, err = r.readMembers(ctx, have.object); err != nil {
			return have, err
		}
	}
	before := have.settings()
	after := r.settingsOver(before, have.clustered())
	inPlace := have.object != nil && !have.object.unfinished() && have.object.Name == r.finalName()
	if inPlace && r.State == Present && len(before.changes(after))+len(r.memberChanges(have)) == 0 {
		return have, nil
	}
	if have.scope, err = ReadScope(ctx, r.client, r.kind.Noun); err != nil || have.scope.Missing != nil {
		return have, err
	}
	if have.object == nil {
		if have.scope.Missing, err = r.missingParent(ctx); err != nil {
			return have, err
		}
	}
	if r.State == Present {
		if have.missing, err = r.missingForDevices(ctx, before.Devices, after.Devices); err != nil {
			return have, err
		}
		missing, err := r.missingACLs(ctx, before.Config, after.Config)
		if have.missing = append(have.missing, missing...); err != nil {
			return have, err
		}
	}
	have.found, err = r.survey(ctx, have)
	return have, err
}

func (r *Wish) missingParent(ctx context.Context) (missing, err error) {
	if parent := r.kind.Parent; parent != nil {
		if found, err := lxd.Find[struct{}](ctx, r.client, parent.Path); err != nil {
			return nil, err
		} else if found == nil {
			return lxd.Missing(parent.Noun, parent.Name), nil
		}
	}
	if r.Target == "" || r.Target == loneServer {
		return nil, nil
	}
	names, err := r.memberNames(ctx)
	if err == nil && !slices.Contains(names, r.Target) {
		missing = lxd.Missing("cluster member", r.Target)
	}
	return missing, err
}

func (r *Wish) missingACLs(ctx context.Context, before, after map[string]string) (missing []error, err error) {
	for _, name := range lxd.ACLsOf(after) {
		if slices.Contains(lxd.ACLsOf(before), name) {
			continue
		}
		if found, err := lxd.Find[struct{}](ctx, r.client, lxd.Path("network-acls", name)); err != nil {
			return nil, err
		} else if found == nil {
			missing = append(missing, lxd.Missing(lxd.ACL, name))
		}
	}
	return missing, nil
}

// missingForDevices does not look for volumes, which a profile may name before they exist.
func (r *Wish) missingForDevices(ctx context.Context, before, after lxd.Devices) ([]error, error) {
	changed := lxd.Devices{}
	for name, device := range after {
		if !maps.Equal(device, before[name]) {
			changed[name] = pick(device, func(key string) bool { return key != "source" })
		}
	}
	return new(lxd.Catalog).MissingForDevices(ctx, r.client, changed)
}
