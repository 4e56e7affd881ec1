package lxdobjects_test

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/canonical/lxd/shared"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/brisk-virt/brisk.virt/tests/faults"
	"github.com/brisk-virt/brisk.virt/tests/harness"
	"github.com/brisk-virt/brisk.virt/tests/lab"
)

func emptyServer(t *testing.T, kind string) *lab.Server {
	return lab.NewServer(t, kind, lab.Options{Empty: true})
}

func (s site) settings() args {
	var server struct{ Config args }
	s.Query(s.t, "GET", "/1.0", nil, &server)
	return server.Config
}

func (s site) trusted() any {
	var entries []string
	s.Query(s.t, "GET", "/1.0/certificates", nil, &entries)
	return entries
}

// client is a certificate that the server does not trust yet. The options present it.
func (s site) client() (entry thing, options args) {
	certificate, key, err := shared.GenerateMemCert(true, shared.CertOptions{})
	require.NoError(s.t, err)
	fingerprint, err := shared.CertFingerprintStr(string(certificate))
	require.NoError(s.t, err)
	options = args{"client_cert": saved(s.t, certificate), "client_key": saved(s.t, key)}
	return thing{s, fingerprint, s.track("certificates/" + fingerprint), s.task("certificate", args{"certificate": options["client_cert"]})}, options
}

func (s site) overHTTPS(identity args) args {
	url, certificate := s.HTTPS(s.t)
	return harness.Task{Args: identity}.With(args{"url": url, "server_cert": certificate}).Args
}

func TestServerSettings(t *testing.T) {
	onEach(t, emptyServer, func(t *testing.T, s site) {
		state := func() any { return s.settings() }
		set := func(config args) harness.Task { return s.task("server", args{"config": config}) }
		s.CLI(t, "config", "set", "core.proxy_ignore_hosts", "example.org")
		harness.Converges(t, set(args{"images.remote_cache_expiry": 30, "images.auto_update_cached": false, "core.trust_ca_certificates": "yes"}), state)
		assert.Equal(t, "example.org", s.settings()["core.proxy_ignore_hosts"])
		harness.Converges(t, set(args{"images.remote_cache_expiry": 10, "core.proxy_ignore_hosts": nil, "core.trust_ca_certificates": nil}), state)
		assert.NotContains(t, s.settings(), "core.proxy_ignore_hosts")
		harness.Unchanged(t, set(args{"images.auto_update_interval": 6, "images.compression_algorithm": "gzip", "core.https_allowed_credentials": false}), state)
		harness.Refuses(t, set(args{"core.nonsense": 1, "images.remote_cache_expiry": 3}), state, "core.nonsense")
		harness.Lacks(t, set(args{}).With(args{"target": "node2"}), state, "needs a cluster")

		if s.Kind == lab.KindLXD {
			password := set(args{"core.trust_password": "first-s3cret"})
			assert.NotContains(t, harness.Converges(t, password.With(args{"update_password": "on_create"}), state).String(), "s3cret")
			assert.True(t, set(args{"core.trust_password": "second-s3cret"}).OK(t).Changed())
			_, identity := s.client()
			s.task("info", s.overHTTPS(identity)).With(args{"trust_password": "second-s3cret", "gather": "server"}).OK(t)
			harness.Unchanged(t, set(args{"core.trust_password": "(hidden)"}), state)
			harness.Converges(t, set(args{"core.trust_password": nil}), state)
		}
	})
}

func TestServerMovesUnderItsOwnConnection(t *testing.T) {
	onEach(t, emptyServer, func(t *testing.T, s site) {
		entry, identity := s.client()
		entry.want(nil).OK(t)
		state, task := func() any { return s.settings() }, s.task("server", s.overHTTPS(identity))
		harness.Refuses(t, task.With(args{"config": args{"core.https_address": nil}}), state, "out of this connection's reach")
		address := s.Namespace.Expose(t)
		task = task.With(args{"config": args{"core.https_address": address, "images.remote_cache_expiry": 3}})
		assert.Equal(t, "https://"+address, task.InCheckMode().OK(t)["url"])
		result := harness.Converges(t, task, state)
		assert.Equal(t, "https://"+address, result["url"])
		assert.Empty(t, result.Warnings())
	})
}

func TestCertificateLife(t *testing.T) {
	onEach(t, emptyServer, func(t *testing.T, s site) {
		entry, identity := s.client()
		own := s.overHTTPS(identity)
		s.post("projects", args{"name": "shop"})
		entry.awaits(args{"projects": "nope"}, `project "nope" does not exist`)
		entry.converges(args{"name": "ci", "projects": "shop"})
		visible := s.task("info", own).With(args{"gather": "projects", "project": "shop"}).OK(t)
		assert.Len(t, visible["projects"], 1)

		text, err := os.ReadFile(identity["client_cert"].(string))
		require.NoError(t, err)
		entry.unchanged(args{"certificate": strings.ReplaceAll(string(text), "\n", "\r\n")})
		entry.base = s.task("certificate", args{"name": "ci"})
		entry.converges(args{"restricted": false})
		entry.foresees(args{"type": "metrics"}, "cannot be changed")
		for change, phrase := range map[string]string{"state": "lock itself out", "projects": "its own restriction"} {
			harness.Refuses(t, entry.want(own).With(args{change: map[string]string{"state": "absent", "projects": "shop"}[change]}), entry.state, phrase)
		}
		entry.foresees(args{"name": "other", "fingerprint": strings.ToUpper(entry.name[:12]), "state": "absent"}, `as "ci"`)
		entry.converges(absent)
		s.task("info", own).Fails(t, "does not trust")
	})
}

func TestRevokingSparesWhatTheClientAddedForOthers(t *testing.T) {
	onEach(t, emptyServer, func(t *testing.T, s site) {
		s.HTTPS(t)
		for _, name := range []string{"gone", "gone", "kept"} {
			if s.Kind == lab.KindLXD {
				s.CLI(t, "config", "trust", "add", "--name", name)
			} else {
				s.CLI(t, "config", "trust", "add", name)
			}
		}
		tokens := func() any { return s.CLI(t, "config", "trust", "list-tokens", "--format", "csv") }
		revoke := s.task("certificate", args{"name": "gone", "state": "absent"})
		assert.Equal(t, []string{"cancel_token", "cancel_token"}, harness.Converges(t, revoke, tokens).Actions())
		assert.Regexp(t, `^kept,[^\n]*\n$`, tokens())
	})
}

func TestTokenEnrolsAClientThatHasNoCertificate(t *testing.T) {
	onEach(t, emptyServer, func(t *testing.T, s site) {
		tokens := func() any { return s.CLI(t, "config", "trust", "list-tokens", "--format", "csv") }
		issue := s.task("certificate", args{"name": "laptop", "token": true})
		harness.Lacks(t, issue, tokens, "core.https_address")
		url, _ := s.HTTPS(t)
		hidden := harness.Converges(t, issue, tokens)
		assert.Equal(t, "(hidden)", hidden["token"])
		wide := harness.Unchanged(t, issue.With(args{"reveal": true}), tokens)["token"]
		decoded, err := shared.CertificateTokenDecode(wide.(string))
		require.NoError(t, err)
		verbose := issue
		verbose.Verbosity = 4
		assert.NotContains(t, verbose.OK(t).String(), decoded.Secret)
		issue = issue.With(args{"projects": "default", "reveal": true})
		narrow := harness.Converges(t, issue, tokens)
		assert.Equal(t, []string{"cancel_token", "issue_token"}, narrow.Actions())
		assert.Error(t, s.Command("remote", "add", "cancelled", wide.(string)).Run())

		folder := filepath.Join(t.TempDir(), "client")
		enrol := s.task("profile", args{"url": url, "trust_token": narrow["token"], "name": "default"})
		enrol.Env = []string{strings.ToUpper(s.Kind) + "_CONF=" + folder}
		state := func() any { return []any{s.trusted(), shared.PathExists(folder)} }
		assert.Equal(t, []string{"create_certificate", "trust"}, harness.Converges(t, enrol, state).Actions())
		key, err := os.Stat(filepath.Join(folder, "client.key"))
		require.NoError(t, err)
		assert.Equal(t, fs.FileMode(0o600), key.Mode())
		enrolled := harness.Unchanged(t, issue, tokens)
		assert.Equal(t, []any{true, nil}, []any{enrolled.At("certificate", "restricted"), enrolled["token"]})

		s.CLI(t, "remote", "add", "desk", issue.With(args{"name": "desk"}).OK(t)["token"].(string))
		assert.Len(t, s.trusted(), 2)
		issue.With(args{"name": "lost"}).OK(t)
		harness.Converges(t, s.task("certificate", args{"name": "lost", "state": "absent"}), tokens)
	})
}

func serverOperations() []operation {
	return []operation{
		{module: "server", name: "update", crash: true, setup: func(s site) faults.Case {
			s.Server = emptyServer(s.t, s.Kind)
			plant := func(key string) faults.Planted {
				value := faults.KnownBytes()
				s.Query(s.t, "PATCH", "/1.0", args{"config": args{key: value}}, nil)
				return faults.Planted{key: {Bytes: value, Read: func() string { return fmt.Sprint(s.settings()[key]) }}}
			}
			return faults.Case{
				Server: faults.LXD(s.Server), Task: s.task("server", args{"config": args{"images.remote_cache_expiry": 30}}),
				State: func() any { return s.settings()["images.remote_cache_expiry"] }, Planted: plant("core.proxy_ignore_hosts"),
				Meddlings: []faults.Meddling{{Name: "another key set", Do: func() faults.Planted { return plant("core.https_allowed_headers") }}},
			}
		}},
		{module: "certificate", name: "trust", crash: true, race: lab.KindLXD, setup: func(s site) faults.Case {
			entry, _ := s.client()
			c := entry.faultCase(entry.want(args{"projects": "default"}))
			c.State = func() any { return []any{entry.at("restricted"), entry.at("projects")} }
			c.Meddlings = []faults.Meddling{{Name: "trusted under another name", Do: func() faults.Planted {
				name := faults.KnownBytes()
				entry.want(args{"name": name}).OK(s.t)
				return faults.Planted{"its name": {Bytes: name, Read: func() string { return fmt.Sprint(entry.at("name")) }}}
			}}}
			return c
		}},
	}
}
