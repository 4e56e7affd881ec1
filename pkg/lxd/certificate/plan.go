package certificate

import (
	"cmp"
	"context"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"slices"

	"github.com/canonical/lxd/shared/api"

	"github.com/brisk-virt/brisk.virt/pkg/lxd"
	"github.com/brisk-virt/brisk.virt/pkg/lxd/object"
	"github.com/brisk-virt/brisk.virt/pkg/module"
)

const useAnother = "; run the task over the server's socket, or with another certificate"

// Plan implements module.Resource.
func (t *Wish) Plan(have observation) (plan module.Plan, err error) {
	plan.Missing, plan.Destructive = have.missing, t.state == object.Absent
	switch entry := have.entry; {
	case entry != nil && entry.Type == api.CertificateTypeServer:
		err = errors.New("it is that of a cluster member, which the cluster needs; check the name")
	case have.noFile != nil && t.fingerprint == "":
		plan.Missing = append(plan.Missing, have.noFile)
	case t.state == object.Absent:
		err = t.planRevocation(&plan, have)
	case entry != nil:
		err = t.planUpdate(&plan, have)
	case t.token:
		t.planToken(&plan, have)
	case t.certificate == nil:
		plan.Missing = append(plan.Missing, cmp.Or(have.noFile, errors.New("the server does not trust it; give certificate, or set token")))
	default:
		t.planTrust(&plan)
	}
	if len(have.namesakes) > 0 {
		plan.Warnings = append(plan.Warnings, fmt.Sprintf("the server also trusts %s under this name; to revoke one, give its fingerprint with state absent",
			module.Abridge(have.namesakes)))
	}
	return plan, err
}

func (t *Wish) planRevocation(plan *module.Plan, have observation) error {
	t.planCancel(plan, have.tokens, -1)
	entry := have.entry
	switch {
	case entry == nil:
		return nil
	case have.inUse:
		return errors.New("the task is connected with this certificate, and would lock itself out" + useAnother)
	case t.name != "" && t.name != entry.Name:
		return fmt.Errorf("the server trusts that certificate as %q; drop whichever option is wrong", entry.Name)
	}
	plan.Destroy("delete", func(ctx context.Context) error {
		return object.Write(ctx, t.client, lxd.Request{Method: http.MethodDelete, Path: path(entry)})
	}, append(changes(*entry, api.Certificate{}), module.Changed(object.Present, object.Absent, "state"))...)
	plan.Predicted = module.Data{"certificate": module.Data{}}
	return nil
}

func (t *Wish) planTrust(plan *module.Plan) {
	wanted := t.over(api.Certificate{Fingerprint: t.fingerprint, Name: cmp.Or(t.certificate.Subject.CommonName, t.fingerprint[:12])})
	plan.Add("create", func(ctx context.Context) error {
		body := request(wanted)
		body["certificate"] = base64.StdEncoding.EncodeToString(t.certificate.Raw)
		return object.Create(ctx, t.client, lxd.Request{Method: http.MethodPost, Path: lxd.Path("certificates"), Body: body}, path(&wanted))
	}, append(changes(api.Certificate{}, wanted), module.Changed(object.Absent, object.Present, "state"))...)
	plan.Predicted = module.Data{"certificate": describe(&wanted)}
}

func (t *Wish) planUpdate(plan *module.Plan, have observation) error {
	before, after := *have.entry, t.over(*have.entry)
	switch {
	case after.Type != before.Type:
		return fmt.Errorf("its type is %s, and cannot be changed in place; revoke it first with state absent", before.Type)
	case have.inUse && after.Restricted && !before.Restricted:
		return errors.New("the task is connected with this certificate, which could not lift its own restriction" + useAnother)
	}
	if differences := changes(before, after); len(differences) > 0 {
		plan.Add("update", func(ctx context.Context) error { return t.update(ctx, path(&before)) }, differences...)
		plan.Predicted = module.Data{"certificate": describe(&after)}
	}
	return nil
}

// update keeps the fields that only some servers have.
func (t *Wish) update(ctx context.Context, path string) error {
	return lxd.Edit(ctx, t.client, path, false, func(text *json.RawMessage) (any, error) {
		var now api.Certificate
		var body map[string]any
		if err := cmp.Or(json.Unmarshal(*text, &now), json.Unmarshal(*text, &body)); err != nil || body == nil || len(changes(now, t.over(now))) == 0 {
			return nil, err
		}
		maps.Copy(body, request(t.over(now)))
		return body, nil
	}, func(ctx context.Context, request lxd.Request) error { return object.Write(ctx, t.client, request) })
}

// over returns the entry with the task's settings applied.
func (t *Wish) over(entry api.Certificate) api.Certificate {
	entry.Name, entry.Type = cmp.Or(t.name, entry.Name), cmp.Or(t.kind, entry.Type, api.CertificateTypeClient)
	if t.restricted != nil {
		entry.Restricted = *t.restricted
	}
	if t.projects != nil {
		entry.Projects = t.projects
	} else if t.restricted != nil && !*t.restricted {
		entry.Projects = nil
	}
	return entry
}

func path(entry *api.Certificate) string { return lxd.Path("certificates", entry.Fingerprint) }

func projectsOf(entry api.Certificate) []string {
	return append([]string{}, slices.Sorted(slices.Values(entry.Projects))...)
}

func request(entry api.Certificate) map[string]any {
	return map[string]any{"name": entry.Name, "type": entry.Type, "restricted": entry.Restricted, "projects": projectsOf(entry)}
}

func changes(before, after api.Certificate) []module.Change {
	return slices.Concat(
		lxd.ValueChanges(before.Name, after.Name, "name"),
		lxd.ValueChanges(before.Fingerprint, after.Fingerprint, "fingerprint"),
		lxd.ValueChanges(before.Type, after.Type, "type"),
		lxd.ValueChanges(before.Restricted, after.Restricted, "restricted"),
		lxd.SetChanges(before.Projects, after.Projects, "projects"),
	)
}

// Report implements module.Resource.
func (t *Wish) Report(_ context.Context, outcome module.Outcome[observation]) (module.Data, error) {
	data := module.Data{"old_state": object.StateOf(outcome.Before.entry), "certificate": describe(outcome.Now.entry)}
	if at := t.fitting(outcome.Now.tokens); at >= 0 && outcome.Now.entry == nil {
		if data["token"] = module.Hidden; t.run.Reveals() {
			data["token"] = outcome.Now.tokens[at].text
		}
	}
	return data, nil
}

func describe(entry *api.Certificate) module.Data {
	if entry == nil {
		return module.Data{}
	}
	data := request(*entry)
	data["fingerprint"] = entry.Fingerprint
	return data
}
