package certificate

import (
	"context"
	"encoding/json"
	"net/http"
	"slices"
	"time"

	"github.com/canonical/lxd/shared/api"

	"github.com/brisk-virt/brisk.virt/pkg/lxd"
	"github.com/brisk-virt/brisk.virt/pkg/lxd/object"
	"github.com/brisk-virt/brisk.virt/pkg/module"
)

// token is an unused trust token. The server keeps it as a pending job.
type token struct {
	id   string
	text string
	// grants is the trust entry that a client gets by using the token.
	grants  api.Certificate
	expired bool
}

func (t *Wish) readTokens(ctx context.Context) (tokens []token, err error) {
	jobs, err := t.client.ListJobs(ctx)
	slices.SortFunc(jobs, func(a, b *api.Operation) int { return a.CreatedAt.Compare(b.CreatedAt) })
	for _, job := range jobs.Running() {
		if job.Class != api.OperationClassToken {
			continue
		}
		var held struct{ Request api.Certificate }
		text, _ := json.Marshal(job.Metadata) // it came from JSON
		// Tokens of other kinds, as for images, do not convert.
		if issued, err := job.ToCertificateAddToken(); err == nil && json.Unmarshal(text, &held) == nil && held.Request.Name == t.name {
			expired := issued.ExpiresAt.Unix() > 0 && issued.ExpiresAt.Before(time.Now())
			tokens = append(tokens, token{id: job.ID, text: issued.String(), grants: held.Request, expired: expired})
		}
	}
	return tokens, err
}

// fitting returns the index of an unexpired token that grants what the task wants, or -1.
func (t *Wish) fitting(tokens []token) int {
	return slices.IndexFunc(tokens, func(each token) bool {
		return t.token && t.state == object.Present && !each.expired && len(changes(each.grants, t.over(each.grants))) == 0
	})
}

// planToken keeps or issues one token and cancels the others of that name, since they could grant more than the task does.
func (t *Wish) planToken(plan *module.Plan, have observation) {
	kept := t.fitting(have.tokens)
	t.planCancel(plan, have.tokens, kept)
	if kept < 0 {
		wanted := t.over(api.Certificate{})
		plan.Add("issue_token", func(ctx context.Context) error {
			body := request(wanted)
			body["token"] = true
			_, err := t.client.Submit(ctx, lxd.Request{Method: http.MethodPost, Path: lxd.Path("certificates"), Body: body})
			return err
		}, append(changes(api.Certificate{}, wanted), module.Changed(nil, "issued", "token_state"))...)
		plan.Predicted = module.Data{"token": module.Unknown}
	}
	if !t.run.Reveals() {
		plan.Warnings = append(plan.Warnings, "the token is hidden in the result; to use it, set reveal and no_log")
	}
}

func (t *Wish) planCancel(plan *module.Plan, tokens []token, kept int) {
	for i, each := range tokens {
		if i != kept {
			plan.Destroy("cancel_token", func(ctx context.Context) error {
				return object.Write(ctx, t.client, lxd.Request{Method: http.MethodDelete, Path: lxd.Path("operations", each.id)})
			}, module.Changed(each.id, nil, "unused_tokens", each.id))
		}
	}
}
