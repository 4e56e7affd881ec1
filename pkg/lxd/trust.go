package lxd

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"github.com/canonical/lxd/shared/api"

	"github.com/brisk-virt/brisk.virt/pkg/module"
)

// trust is a module.Resource for the server's trust in the client certificate, since enrolling counts as a change.
type trust struct {
	client  *Client
	trusted bool
	// newCertificate is the file that the enrolment has to make first, if any.
	newCertificate string
}

func (c *Client) ensureTrust(ctx context.Context) (bool, error) {
	enrolment := &trust{client: c}
	// The first check takes no lock, so that clients which are already trusted do not queue.
	if trusted, err := enrolment.Observe(ctx); trusted || err != nil {
		return trusted, err
	}
	err := module.Converge(ctx, c.run, enrolment)
	return enrolment.trusted, err
}

func (t *trust) String() string { return "connection" }

func (t *trust) Locks() []string { return []string{t.client.endpoint.String() + " trust"} }

func (t *trust) Observe(ctx context.Context) (bool, error) {
	t.client.info = nil
	t.newCertificate, _ = t.client.options.futureCertificate(t.client.endpoint.remote)
	info, err := t.client.Info(ctx)
	return err == nil && info.Auth == "trusted", err
}

func (t *trust) Plan(trusted bool) (plan module.Plan, err error) {
	options := t.client.options
	switch {
	case trusted:
	case options.TrustToken == "" && options.TrustPassword == "":
		err = fmt.Errorf("%s does not trust the client certificate; add it with `config trust add` on the server, or set trust_token", t.client.endpoint)
		err = t.client.endpoint.remote.explainLogin(err)
	default:
		if t.newCertificate != "" {
			plan.Add("create_certificate", func(ctx context.Context) error { return options.makeCertificate(ctx, t.client.endpoint.remote) }, module.Changed(nil, t.newCertificate, "client_cert"))
		}
		plan.Add("trust", t.enrol, module.Changed(false, true, "client_trusted"))
	}
	return plan, err
}

// ways lists the requests to try for enrolment. LXD 5.0 takes a token in the password field, and an untrusted client cannot
// tell it from Incus.
func (t *trust) ways() []Request {
	options := t.client.options
	add := func(field, value string) Request {
		return Request{Method: http.MethodPost, Path: Path("certificates"), Body: map[string]string{"type": api.CertificateTypeClient, field: value}}
	}
	token := strings.TrimSpace(options.TrustToken)
	decoded, _ := decodeToken(token) // the server says what is wrong with it
	t.client.run.Secret(token, decoded.Secret)
	switch {
	case token == "":
		return []Request{add("password", options.TrustPassword)}
	case decoded.Type != "":
		return []Request{{Method: http.MethodPost, Path: Path("auth", "identities", "tls"), Body: map[string]string{"trust_token": token}}}
	case slices.Contains(t.client.info.APIExtensions, "explicit_trust_token"):
		return []Request{add("trust_token", token)}
	}
	return []Request{add("trust_token", token), add("password", token)}
}

func (t *trust) enrol(ctx context.Context) (err error) {
	for _, request := range t.ways() {
		_, refusal := t.client.Write(ctx, request)
		if !api.StatusErrorCheck(refusal) {
			return refusal
		}
		// A server that does not know the field only answers "not authorized". The other request's answer has the real
		// cause.
		if err == nil || notAuthorized.In(err) {
			err = refusal
		}
		if !api.StatusErrorCheck(refusal, http.StatusForbidden) {
			break
		}
	}
	return fmt.Errorf("%s refused it: %w; check trust_password, or make a new trust_token", t.client.endpoint, err)
}

func (t *trust) Report(_ context.Context, outcome module.Outcome[bool]) (module.Data, error) {
	if t.trusted = outcome.Now; outcome.Simulated {
		t.client.run.Warn("the client is not enrolled yet, so check mode cannot see what else the task would change")
	} else if !t.trusted {
		return nil, errors.New("the server still does not trust the client certificate; check its trust store")
	}
	return nil, nil
}
