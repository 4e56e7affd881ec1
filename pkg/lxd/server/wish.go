// Package server manages the settings of an LXD or Incus server itself.
package server

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"

	"github.com/canonical/lxd/shared/api"

	"github.com/brisk-virt/brisk.virt/pkg/argspec"
	"github.com/brisk-virt/brisk.virt/pkg/lxd"
	"github.com/brisk-virt/brisk.virt/pkg/module"
)

// Wish is what a task wants of the server's configuration.
type Wish struct {
	givenConfig            map[string]any
	target, updatePassword string

	client *lxd.Client
	run    *module.Run
	config map[string]string
	// written is the configuration that this task has left, once it has sent one.
	written *observation
}

func (t *Wish) Spec() argspec.Spec {
	return argspec.Spec{Options: []argspec.Option{
		{Name: "config", Into: &t.givenConfig, Required: true, TakesMasks: true,
			Doc: "Configuration keys to set. Keys that are not listed stay, and an empty or null value returns one to its default.\n\n" +
				"Whole numbers and booleans need no quotes. A placeholder from a result, such as the text (hidden), keeps the stored value."},
		{Name: "target", Into: &t.target, Selects: "name the cluster member, or leave target out",
			Doc: "The cluster member on which to set the keys that differ by member, such as C(core.https_address). " +
				"By default, the one that the task talks to."},
		{Name: "update_password", Into: &t.updatePassword, Default: "always", Choices: []any{"always", "on_create"}, NotSecret: true,
			Doc: "LXD does not show its C(core.trust_password), so a task cannot compare it. " +
				"V(always) writes it on every run, which is a change. V(on_create) writes it only if the server has none."},
	}}
}

func (t *Wish) Check(run *module.Run) (err error) {
	t.run = run
	if t.config, err = lxd.ParseConfig("config", t.givenConfig); err != nil {
		return fmt.Errorf("%s: %w", t, err)
	}
	return nil
}

func (t *Wish) On(client *lxd.Client) module.Job {
	t.client = client.In(api.ProjectDefaultName)
	return module.NewJob(t.run, t)
}

func (t *Wish) String() string {
	if t.member() != "" {
		return fmt.Sprintf("cluster member %q", t.target)
	}
	return "server"
}

// Locks implements module.Resource.
func (t *Wish) Locks() []string { return []string{t.client.LockName(lxd.Path())} }

// Scrub implements module.Scrubber.
func (t *Wish) Scrub(err error) error { return lxd.Scrub(err, t.config) }

// member returns the target cluster member, or "" for "none", which is what a server outside a cluster calls itself.
func (t *Wish) member() string {
	if t.target == "none" {
		return ""
	}
	return t.target
}

func (t *Wish) path() string { return lxd.Query(lxd.Path(), "target", t.member()) }

type observation struct {
	config map[string]string
	// unreadable holds the keys of which the server only says that they are set.
	unreadable map[string]bool
	// connected means that the member being configured is the daemon that the task talks to.
	connected bool
	// moved means that the task changes the address that it is connected through.
	moved   bool
	missing []error
}

// Observe takes one request, and with a target two or three.
func (t *Wish) Observe(ctx context.Context) (have observation, err error) {
	have = observation{config: map[string]string{}, unreadable: map[string]bool{}, connected: true}
	if t.member() != "" {
		info, err := t.client.Info(ctx)
		if err != nil {
			return have, err
		} else if !info.Environment.ServerClustered {
			have.missing = []error{fmt.Errorf("target needs a cluster, and %s is in none; drop target", t.client.Endpoint())}
			return have, nil
		}
		if exists, err := new(lxd.Catalog).Has(ctx, t.client, lxd.Path("cluster", "members", t.target)); !exists {
			have.missing = []error{lxd.Missing("cluster member", t.target)}
			return have, err
		}
		have.connected = info.Environment.ServerName == t.target
	}
	var server api.Server
	if err = t.client.Get(ctx, t.path(), &server); err != nil && t.written != nil && t.written.moved {
		return t.follow(ctx, err)
	} else if err != nil {
		return have, err
	}
	if server.Auth != "trusted" {
		return have, fmt.Errorf("%s does not show its settings to this client; check url, and the server's trust store", t.client.Endpoint())
	}
	for key, value := range server.Config {
		text, isText := value.(string)
		if have.config[key] = text; !isText {
			have.config[key], have.unreadable[key] = "(set)", true
		}
	}
	return have, nil
}

// Plan implements module.Resource.
func (t *Wish) Plan(have observation) (plan module.Plan, err error) {
	plan.Missing = have.missing
	patch, err := t.patch(have)
	if err != nil || len(patch) == 0 {
		return plan, err
	}
	if address, moves := patch[addressKey]; moves && have.connected {
		if err := checkStaysReachable(t.client.Host(), address); err != nil {
			return plan, err
		}
		have.moved = true
	}
	after := have
	after.config = lxd.MergeConfig(have.config, patch)
	changes := lxd.ConfigChanges(have.config, after.config, "config")
	for i, change := range changes {
		changes[i].Secret = change.Secret || have.unreadable[change.Path[1]]
		plan.Destructive = plan.Destructive || change.After == nil
	}
	plan.Add("update", func(ctx context.Context) error { return t.write(ctx, patch, after) }, changes...)
	plan.Predicted = t.describe(after)
	return plan, nil
}

// patch returns the wanted keys whose meaning differs from the server's values.
func (t *Wish) patch(have observation) (map[string]string, error) {
	wanted, err := lxd.KeepConfig("config", t.config, have.config)
	for key, value := range wanted {
		if same(key, have.config[key], value) || have.unreadable[key] && value != "" && t.updatePassword == "on_create" {
			delete(wanted, key)
		}
	}
	return wanted, err
}

func (t *Wish) write(ctx context.Context, patch map[string]string, after observation) error {
	_, err := t.client.Write(ctx, lxd.Request{Method: http.MethodPatch, Path: t.path(), Body: map[string]any{"config": patch}})
	if after.moved && err != nil && !lxd.IsServersWord(err) {
		// The reply may have been lost because the server stopped listening on the old address.
		if moved, _ := t.moveOn(ctx); moved {
			err = nil
		}
	}
	if err == nil {
		t.written = &after
	}
	return err
}

// Report implements module.Resource.
func (t *Wish) Report(_ context.Context, outcome module.Outcome[observation]) (module.Data, error) {
	var unkept error
	if !outcome.Simulated {
		left, _ := t.patch(outcome.Now) // the plan has accepted the placeholders
		for _, change := range lxd.ConfigChanges(outcome.Now.config, lxd.MergeConfig(outcome.Now.config, left)) {
			if key := change.Path[0]; !outcome.Now.unreadable[key] {
				unkept = errors.Join(unkept, fmt.Errorf("the server does not show %s as the task gives it, as when that is its default", key))
			}
		}
	}
	if unkept != nil {
		t.run.Warn(fmt.Sprintf("%s: %v; every run is a change until the task gives null, or the server's spelling", t, unkept))
	}
	return t.describe(outcome.Now), nil
}

func (t *Wish) describe(now observation) module.Data {
	config := lxd.ShownConfig(t.run, now.config)
	for key := range now.unreadable {
		if config[key] != "" {
			config[key] = module.Hidden
		}
	}
	return module.Data{"config": config, "url": cmp.Or(t.newURL(now), t.client.Endpoint())}
}
