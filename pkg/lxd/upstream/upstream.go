// Package upstream asks an image server which image a name stands for now. The daemons can
// only find that out by downloading the image, which check mode must not do.
package upstream

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"encoding/pem"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/canonical/lxd/shared/api"
	"github.com/canonical/lxd/shared/osarch"

	"github.com/brisk-virt/brisk.virt/pkg/httpguard"
	"github.com/brisk-virt/brisk.virt/pkg/lxd"
)

// Question names an image as a source does, for an instance of a type and an architecture.
type Question struct {
	// Server may hold credentials.
	Server, Protocol, Certificate, Project, Alias string
	Type, Architecture                            string
}

// Ask gives the fingerprints that the image may have on a daemon. There are several where it comes in several formats.
func Ask(ctx context.Context, question Question, patience time.Duration) ([]string, error) {
	base, err := url.Parse(strings.TrimRight(question.Server, "/"))
	if err != nil || base.Scheme != "https" {
		return nil, errors.New("its address is no https URL")
	}
	transport := &http.Transport{Proxy: http.ProxyFromEnvironment, TLSClientConfig: trusting(base.Hostname(), question.Certificate)}
	defer transport.CloseIdleConnections()
	ctx, cancel := context.WithTimeoutCause(ctx, patience, fmt.Errorf("no answer within %s", patience))
	defer cancel()
	asker := &asker{Question: question, base: base, client: &http.Client{Transport: transport}}
	var fingerprints []string
	switch question.Protocol {
	case "simplestreams":
		fingerprints, err = asker.streams(ctx)
	case "oci":
		fingerprints, err = asker.registry(ctx)
	default:
		fingerprints, err = asker.daemon(ctx)
	}
	if err == nil && len(fingerprints) == 0 {
		err = fmt.Errorf("%w for a %s on %s", ErrNoImage, question.Type, question.Architecture)
	}
	return fingerprints, err
}

// ErrNoImage means that the server has answered, and lists no such image.
var ErrNoImage = errors.New("it has no such image")

// trusting returns a TLS configuration that accepts the given certificate whatever names it has, as the daemons do. It also
// accepts what the system's authorities have signed.
func trusting(host, certificate string) *tls.Config {
	block, _ := pem.Decode([]byte(certificate))
	if block == nil {
		return nil
	}
	roots, err := x509.SystemCertPool()
	if err != nil {
		roots = x509.NewCertPool()
	}
	roots.AppendCertsFromPEM([]byte(certificate))
	return &tls.Config{
		MinVersion:         tls.VersionTLS12,
		InsecureSkipVerify: true, //nolint:gosec // VerifyConnection does the whole check
		VerifyConnection: func(state tls.ConnectionState) error {
			chain := state.PeerCertificates
			if string(chain[0].Raw) == string(block.Bytes) {
				return nil
			}
			options := x509.VerifyOptions{DNSName: host, Roots: roots, Intermediates: x509.NewCertPool()}
			if state.ServerName != "" {
				options.DNSName = state.ServerName
			}
			for _, link := range chain[1:] {
				options.Intermediates.AddCert(link)
			}
			_, err := chain[0].Verify(options)
			return err
		},
	}
}

type asker struct {
	Question
	base   *url.URL
	client *http.Client
	// bearer is a registry's token, once it has asked for one.
	bearer string
}

// refusal is an HTTP answer other than the requested document.
type refusal struct {
	code              int
	status, challenge string
}

func (r refusal) Error() string { return "it answers " + r.status }

// get decodes a JSON document, and returns its text.
func (a *asker) get(ctx context.Context, address *url.URL, accept string, into any) ([]byte, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, address.String(), nil)
	if err != nil {
		return nil, err
	}
	request.Header.Set("Accept", accept)
	if a.bearer != "" {
		request.Header.Set("Authorization", "Bearer "+a.bearer)
	}
	reply, err := a.client.Do(request)
	if failure, ok := errors.AsType[*url.Error](err); ok {
		return nil, failure.Err // without the URL, which may hold credentials
	} else if err != nil {
		return nil, err
	}
	defer func() { _ = reply.Body.Close() }()
	if reply.StatusCode != http.StatusOK {
		return nil, refusal{reply.StatusCode, reply.Status, reply.Header.Get("WWW-Authenticate")}
	}
	text, err := io.ReadAll(io.LimitReader(reply.Body, httpguard.MaxReplyBytes))
	if err == nil && json.Unmarshal(text, into) != nil {
		err = fmt.Errorf("its answer is not in the protocol %s", a.Protocol)
	}
	return text, err
}

// orNoImage turns a 404 into ErrNoImage. Use it only for the request that names the image.
func orNoImage(err error) error {
	if answer, ok := errors.AsType[refusal](err); ok && answer.code == http.StatusNotFound {
		return ErrNoImage
	}
	return err
}

func (a *asker) fits(architecture string) bool {
	offered, offeredErr := osarch.ArchitectureId(architecture)
	wanted, wantedErr := osarch.ArchitectureId(a.Architecture)
	return offeredErr == nil && wantedErr == nil && offered == wanted
}

// daemon asks another LXD or Incus server for a public image.
func (a *asker) daemon(ctx context.Context) ([]string, error) {
	address, err := url.Parse(a.base.String() + lxd.Query(lxd.Path("images", "aliases", a.Alias), "project", a.Project))
	if err != nil {
		return nil, ErrNoImage
	}
	var reply struct{ Metadata api.ImageAliasesEntry }
	if _, err := a.get(ctx, address, "application/json", &reply); err != nil || reply.Metadata.Target == "" {
		return nil, err // This is not ErrNoImage, since a private image looks missing from here.
	}
	return []string{reply.Metadata.Target}, nil
}
