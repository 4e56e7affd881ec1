// Package certificate manages the trust store of an LXD or Incus server.
package certificate

import (
	"bytes"
	"cmp"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"strings"

	"github.com/canonical/lxd/shared"
	"github.com/canonical/lxd/shared/api"

	"github.com/brisk-virt/brisk.virt/pkg/argspec"
	"github.com/brisk-virt/brisk.virt/pkg/lxd"
	"github.com/brisk-virt/brisk.virt/pkg/lxd/object"
	"github.com/brisk-virt/brisk.virt/pkg/module"
)

// Wish is what a task wants of one client's trust.
type Wish struct {
	name, state, given, fingerprint, kind string
	projects                              []string
	restricted                            *bool
	token                                 bool

	client      *lxd.Client
	run         *module.Run
	certificate *x509.Certificate
}

func (t *Wish) Spec() argspec.Spec {
	return argspec.Spec{
		Options: []argspec.Option{
			{Name: "name", Into: &t.name, Selects: "name the client, or leave name out",
				Doc: "The client's name in the trust store. Without O(certificate) and O(fingerprint), the task finds the entry by this " +
					"name. By default a new entry takes the name in its certificate."},
			{Name: "state", Into: &t.state, Default: object.Present, Choices: []any{object.Present, object.Absent},
				Doc: "Whether the client is trusted. V(absent) also cancels the unused tokens for O(name)."},
			{Name: "certificate", Into: &t.given, Type: argspec.Path, Selects: "give the certificate, or leave the option out",
				Doc: "The client's certificate, as a file on the host that runs the module or as PEM text."},
			{Name: "fingerprint", Into: &t.fingerprint, Selects: "give the fingerprint, or leave the option out",
				Doc: "The SHA-256 fingerprint of an entry, or at least its first 12 digits."},
			{Name: "type", Into: &t.kind, Choices: []any{api.CertificateTypeClient, api.CertificateTypeMetrics},
				Doc: "What the client may use: the API, which is the default for a new entry, or only the metrics. It cannot be changed."},
			{Name: "projects", Into: &t.projects, Restricts: true, Doc: "All the projects that the client may use. " +
				"The client is restricted to them, so with an empty list it may use no project."},
			{Name: "restricted", Into: &t.restricted, Restricts: true,
				Doc: "Whether the client may use only its listed projects. A new entry without this option and without O(projects) has full " +
					"access, which equals root on the host."},
			{Name: "token", Into: &t.token, Default: false, NotSecret: true,
				Doc: "Issue a token with which the client named O(name) enrols itself, unless that client is trusted already. " +
					"A token that is still unused is returned again. The result shows it only with O(reveal)."},
		},
		RequiredOneOf: [][]string{{"name", "certificate", "fingerprint"}},
	}
}

func (t *Wish) Check(run *module.Run) error {
	t.run = run
	if err := t.parse(); err != nil {
		return fmt.Errorf("%s: %w", t, err)
	}
	return nil
}

func (t *Wish) parse() error {
	// OpenSSL prints a fingerprint in capitals and with colons.
	t.name, t.fingerprint = strings.TrimSpace(t.name), strings.ToLower(strings.ReplaceAll(strings.TrimSpace(t.fingerprint), ":", ""))
	if t.projects = object.Set(t.projects); t.projects != nil {
		t.restricted = cmp.Or(t.restricted, new(true))
	}
	switch {
	case t.name+t.given+t.fingerprint == "":
		return errors.New("nothing says which client is meant; give name, certificate or fingerprint")
	case t.fingerprint != "" && !lxd.IsFingerprint(t.fingerprint):
		return fmt.Errorf("fingerprint %q is not valid; give 12 to 64 hexadecimal digits", t.fingerprint)
	case len(t.projects) > 0 && !*t.restricted:
		return errors.New("with restricted false the client could use every project; drop restricted or projects")
	case t.token && (t.given+t.fingerprint != "" || t.kind == api.CertificateTypeMetrics):
		return errors.New("a token is for a client of the API whose certificate is not known yet; give only name, or drop token")
	}
	return nil
}

// readCertificate learns the fingerprint of the certificate that the task gives.
func (t *Wish) readCertificate() (err error) {
	text := []byte(t.given)
	if !strings.Contains(t.given, "-----BEGIN") {
		if text, err = os.ReadFile(t.given); errors.Is(err, fs.ErrNotExist) {
			return fmt.Errorf("file %.200q %w", t.given, lxd.ErrNoFile)
		} else if err != nil {
			return err
		}
	}
	for block, rest := pem.Decode(bytes.TrimLeft(text, "\ufeff \t")); block != nil; block, rest = pem.Decode(rest) {
		if certificate, err := x509.ParseCertificate(block.Bytes); err == nil {
			actual := shared.CertFingerprint(certificate)
			if !strings.HasPrefix(actual, t.fingerprint) {
				return fmt.Errorf("the certificate's fingerprint is %s; correct certificate or fingerprint", actual)
			}
			t.certificate, t.fingerprint = certificate, actual
			return nil
		}
	}
	return errors.New("certificate holds no PEM certificate; give the client's client.crt")
}

func (t *Wish) On(client *lxd.Client) module.Job {
	t.client = client.In(api.ProjectDefaultName)
	return module.NewJob(t.run, t)
}

func (t *Wish) String() string {
	if label := cmp.Or(t.name, fmt.Sprintf("%.12s", t.fingerprint)); label != "" {
		return fmt.Sprintf("certificate %q", label)
	}
	return "certificate"
}

// Locks locks the whole trust store, because tasks can pick the same entry by name, fingerprint or certificate.
func (t *Wish) Locks() []string { return []string{t.client.LockName(lxd.Path("certificates"))} }
