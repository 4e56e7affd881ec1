package lxdobjects_test

import (
	"io"
	"net"
	"net/http"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/brisk-virt/brisk.virt/pkg/module"
	"github.com/brisk-virt/brisk.virt/tests/faults"
	"github.com/brisk-virt/brisk.virt/tests/harness"
	"github.com/brisk-virt/brisk.virt/tests/lab"
)

func config(key string, value any) args { return args{"config": args{key: value}} }

func TestSafetyResultGivenBackKeepsItsSecrets(t *testing.T) {
	onBoth(t, func(t *testing.T, s site) {
		p, secret := s.profile(), faults.KnownBytes()
		p.byHand(args{
			"description": "see https://me:" + secret + "@wiki.test",
			"config":      args{"environment.KEY": secret, "user.db": "postgres://app:" + secret + "@db.test/app", "user.a": "1"},
			"devices":     args{"secrets": args{"type": "disk", "path": "/mnt", "source": "/srv", "raw.mount.options": "password=" + secret}},
		})
		info := s.task("info", args{"gather": "profiles", "name": p.name})
		shown := only(t, info.OK(t), "profiles")
		require.NotContains(t, shown.String(), secret)
		require.Equal(t, p.at("config"), only(t, info.With(args{"reveal": true}).OK(t), "profiles")["config"])

		whole := args{"description": shown["description"], "config": shown["config"], "devices": shown["devices"]}
		p.unchanged(whole)
		expected := p.get(p.path)
		shown["config"].(args)["user.a"], expected["config"].(args)["user.a"] = "2", "2"
		require.Equal(t, config("user.a", "2"), p.converges(whole).At("diff", "after"))
		require.Equal(t, expected, p.state())

		s.profile().foresees(whole, `config: "environment.KEY"`, `device "secrets"`, "description", "placeholder")
		p.foresees(config("user.db", "postgres://app:********@other.test/app"), "no stored value matches")
	})
}

func TestSafetyPlaceholdersKeepSecretsOfEveryKind(t *testing.T) {
	onBoth(t, func(t *testing.T, s site) {
		project, network, pool, volume := s.project(), s.network(), s.pool(), s.volume()
		project.byHand(nil)
		network.byHand(args{"type": "macvlan", "config": args{"parent": "lxdbr0"}})
		pool.byHand(args{"driver": "dir"})
		volume.byHand(nil)
		file, fingerprint := imageFile(t)
		image := s.image(fingerprint, args{"fingerprint": fingerprint})
		s.upload(file, "default")
		for section, things := range map[string][]thing{"config": {project, network, pool, volume}, "properties": {image}} {
			for _, o := range things {
				planted := o.plantSecret("user.Password")
				planted.Intact(t, o.want(args{section: args{"user.Password": module.Hidden, "user.a": 1}}).OK(t))
				require.Equal(t, "1", o.at(section, "user.a"))
				o.refuses(args{section: args{"user.token": module.Hidden}}, `"user.token"`, "placeholder")
			}
		}
	})
}

func TestSafetyStoredPlaceholderIsNotTakenForASecret(t *testing.T) {
	onBoth(t, func(t *testing.T, s site) {
		p := s.profile()
		p.byHand(config("environment.KEY", module.Hidden))
		const lost = `"environment.KEY" holds only the text (hidden)`
		require.Contains(t, s.task("info", args{"gather": "profiles", "name": p.name}).OK(t).Warnings(), lost)
		require.Contains(t, p.unchanged(nil).Warnings(), lost)
		p.foresees(config("environment.KEY", module.Hidden), "give the real value again")
		require.Empty(t, p.converges(config("environment.KEY", "real")).Warnings())
	})
}

func TestSafetyValuesThatYAMLRetypedAreRefused(t *testing.T) {
	onBoth(t, func(t *testing.T, s site) {
		p := s.profile()
		device := func(key string, value any) args {
			return args{"devices": args{"tty": args{"type": "unix-char", "path": "/dev/ttyS9", key: value}}}
		}
		p.foresees(device("mode", 0o660), `"mode" is octal`, `"0660"`)
		p.foresees(device("mode", 400), `"0620", or "400" if you wrote no leading zero`)
		p.foresees(device("vendorid", 0x1050), "is hexadecimal")
		p.foresees(config("environment.UMASK", 0o22), `"022"`)
		p.foresees(config("user.ver", 1.10), `"user.ver"`, "quote it")
		require.NotContains(t, p.want(config("user.password", 1234.5)).Fails(t, "quote it").Msg(), "1234.5")
		s.volume().foresees(config("size", 20), "means 20 bytes", "20GiB")
		s.image("0123456789ab", nil).foresees(args{"aliases": "a", "properties": args{"release": 22.10}}, `"release"`, "quote it")
		s.image("0123456789ab", nil).foresees(args{"source": args{"server": "https://127.0.0.1:1", "alias": 3.20}}, `"alias"`, "quote it")

		p.converges(args{
			"config":  args{"limits.cpu": 2, "security.nesting": true, "user.ver": "1.10", "user.port": 8080, "environment.DEBUG_MODE": 1},
			"devices": device("mode", "0660")["devices"],
		})
		require.Equal(t, []any{"1.10", "0660"}, []any{p.at("config", "user.ver"), p.at("devices", "tty", "mode")})
	})
}

func TestSafetySecretsShowOnlyWhenRevealed(t *testing.T) {
	onBoth(t, func(t *testing.T, s site) {
		p, secret, wanted := s.profile(), faults.KnownBytes(), args{}
		for _, key := range []string{"cloud-init.network-config", "user.meta-data", "user.DB_PASSWORD", "user.password_db", "user.ssh_key"} {
			wanted[key] = "a: " + secret
		}
		write := p.want(args{"config": wanted})
		revealed := write.With(args{"reveal": true}).InCheckMode().OK(t)
		require.Equal(t, []any{wanted, wanted}, []any{revealed.At("diff", "after", "config"), revealed.At("profile", "config")})
		write.Verbosity = 4
		require.NotContains(t, write.OK(t).String(), secret)

		instance := s.instance("default", args{"profiles": []string{p.name}, "config": args{"environment.A": secret}})
		s.post("instances/"+instance+"/snapshots", args{"name": instance})
		info := s.task("info", args{"gather": "instances,snapshots", "name": instance, "instance": instance})
		info.Verbosity = 4
		require.NotContains(t, info.OK(t).String(), secret)
		revealed = info.With(args{"reveal": true}).OK(t)
		require.Equal(t, "a: "+secret, only(t, revealed, "instances").At("expanded_config", "user.DB_PASSWORD"))
		require.Equal(t, secret, only(t, revealed, "snapshots").At("config", "environment.A"))

		s.Query(t, "DELETE", "/1.0/instances/"+instance, nil, nil)
		require.NotContains(t, p.converges(absent).String(), secret)
	})
}

// fakeServer answers each request with the reply for its method and path, or else as not found.
func fakeServer(t *testing.T, replies map[string]string) (url string) {
	socket := filepath.Join(lab.SharedDir(t, "fake"), "socket")
	listener, err := net.Listen("unix", socket)
	require.NoError(t, err)
	server := &http.Server{Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body) // or the client may still be writing when the connection closes
		reply, known := replies[r.Method+" "+r.URL.Path]
		if !known {
			reply = `{"type": "error", "error_code": 404, "error": "not found"}`
		}
		_, _ = io.WriteString(w, reply)
	})}
	go func() { _ = server.Serve(listener) }()
	t.Cleanup(func() { _ = server.Close() })
	return "unix:" + socket
}

// The lab's servers are too old for these keys.
func TestSafetySecretsOfNewerServersAreHidden(t *testing.T) {
	t.Parallel()
	url := fakeServer(t, map[string]string{
		"GET /1.0": `{"type": "sync", "metadata": {"api_version": "1.0",
			"config": {"acme.eab.hmac": "hunter2", "instances.tpm.platform_key": "hunter2", "acme.domain": "shop.test"}}}`,
		"POST /1.0/profiles": `{"type": "error", "error_code": 400, "error": "Invalid base64 value \"hunter2\""}`,
	})
	info := harness.Task{Module: "incus_info", Args: args{"url": url, "gather": "server"}, Verbosity: 4}.OK(t)
	require.Equal(t, "shop.test", info.At("server", "config", "acme.domain"))
	require.NotContains(t, info.String(), "hunter2")

	profile := harness.Task{Module: "incus_profile", Args: args{"url": url, "name": "p"}, Verbosity: 4}
	refused := profile.With(config("systemd.credential-binary.db", "hunter2")).Fails(t, "Invalid base64 value")
	require.NotContains(t, refused.String(), "hunter2")
}
