package lxd_test

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/canonical/lxd/shared/api"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/brisk-virt/brisk.virt/tests/harness"
	"github.com/brisk-virt/brisk.virt/tests/lab"
)

// LXD 5.21 and later cannot run here. The fake answers as their source does.

func newerLXD(t *testing.T, status api.StatusCode) *fake {
	t.Parallel()
	f := newFake(t, status)
	f.set(func() { f.kind = "lxd" })
	return f
}

func (f *fake) call(module string, options args) harness.Task {
	return harness.Task{Module: module, Args: args{"url": "unix:" + f.socket}}.With(options)
}

func TestJobsAreFoundInEitherShape(t *testing.T) {
	const own, other = "/1.0/instances/vm?project=default", "/1.0/instances/other"
	for name, c := range map[string]struct {
		job     api.Operation
		awaited bool
	}{
		"5.21":             {api.Operation{Resources: map[string][]string{"instances": {own}}}, true},
		"6.7":              {api.Operation{Metadata: args{api.MetadataEntityURL: own}}, true},
		"6.7, its copy":    {api.Operation{Metadata: args{api.MetadataEntityURL: own}, Resources: map[string][]string{"instances": {other}}}, true},
		"6.7, another one": {api.Operation{Metadata: args{api.MetadataEntityURL: other}}, false},
	} {
		t.Run(name, func(t *testing.T) {
			f := newerLXD(t, api.Running)
			c.job.ID, c.job.Class, c.job.Description, c.job.StatusCode = "job", api.OperationClassTask, "Creating instance", api.Running
			f.set(func() { f.running, f.unfinished = []api.Operation{c.job}, 1<<30 })
			result := f.task(args{"operation_timeout": 1}).Run(t)
			assert.Equal(t, c.awaited, strings.Contains(result.Msg(), "operation job is still running"), result)
		})
	}
}

func TestTokensGoWhereTheirTypeSays(t *testing.T) {
	for kind, path := range map[string]string{"": "/1.0/certificates", "Client certificate": "/1.0/auth/identities/tls"} {
		t.Run(path, func(t *testing.T) {
			f := newerLXD(t, api.Running)
			f.set(func() { f.auth = "untrusted" })
			routes, used := f.routes(), false
			server := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				if r.Method != http.MethodPost {
					routes.ServeHTTP(w, r)
					return
				}
				text, _ := io.ReadAll(r.Body)
				reply := args{"type": "error", "error_code": http.StatusForbidden, "error": "No matching certificate add operation found"}
				f.set(func() {
					if strings.Contains(string(text), `"password"`) {
						reply["error_code"], reply["error"] = http.StatusNotImplemented, "Password authentication is not supported"
					} else if r.URL.Path == path && !used {
						reply, used, f.auth = args{"type": "sync"}, true, "trusted"
					}
				})
				_ = json.NewEncoder(w).Encode(reply)
			}))
			t.Cleanup(server.Close)
			token := api.CertificateAddToken{Type: kind, Secret: "hush-hush", Fingerprint: fmt.Sprintf("%x", sha256.Sum256(server.Certificate().Raw))}
			_, identity := newIdentity(t)
			task := f.task(args{"url": server.URL, "trust_token": token.String()}).With(identity)
			assert.Equal(t, []string{"trust"}, task.OK(t).Actions())
			f.set(func() { f.auth = "untrusted" })
			task.Fails(t, "No matching certificate add operation")
		})
	}
}

func TestBuiltInImageServersWinOverAnOldClientsFile(t *testing.T) {
	for kind, wanted := range map[string]string{"lxd": "https://images.lxd.canonical.com", "incus": "https://mirror.example.org"} {
		t.Run(kind, func(t *testing.T) {
			f, dir := newerLXD(t, 0), t.TempDir()
			f.set(func() { f.kind = kind })
			writeFile(t, dir+"/config.yml", "remotes:\n  images: {addr: 'https://mirror.example.org', protocol: simplestreams, public: true}\n")
			task := f.task(args{"source": "images:debian/12"})
			task.Env = []string{strings.ToUpper(kind) + "_CONF=" + dir}
			task.OK(t)
			f.set(func() { assert.Equal(t, wanted, f.created["source"].(args)["server"]) })
		})
	}
}

func TestOurChecksLetThroughWhatNewerLXDTakes(t *testing.T) {
	f := newerLXD(t, api.Stopped)
	f.set(func() {
		f.objects["/1.0/storage-pools/fast"] = args{"name": "fast", "driver": "zfs", "used_by": []string{"/1.0/storage-pools/fast/volumes/image/abc"}}
		f.objects["/1.0/storage-pools/fast/volumes/virtual-machine/old"] = args{"name": "old"}
		f.objects["/1.0/instances"] = []args{}
		f.objects["/1.0/image-registries"] = []args{{"name": "images", "config": args{"url": "https://images.lxd.canonical.com/"}}}
		f.objects["/1.0/images"] = []args{{"fingerprint": strings.Repeat("a", 64), "type": "container", "update_source": args{"alias": "debian/12", "image_registry": "images"}}}
	})
	f.task(args{"state": "present", "devices": args{"old": args{"type": "disk", "pool": "fast", "source": "old", "source.type": "virtual-machine"}}}).OK(t)
	assert.NotContains(t, f.call("lxd_storage_pool", args{"name": "fast", "state": "absent"}).InCheckMode().OK(t).Warnings(), "in use")
	assert.False(t, f.call("lxd_image", args{"source": "images:debian/12"}).OK(t).Changed())
	assert.True(t, f.call("lxd_image", args{"source": "ubuntu:debian/12"}).InCheckMode().OK(t).Changed())
}

func TestTheSnapsSocketForUsers(t *testing.T) {
	const nobody = 65534
	lab.Need(t, os.Geteuid() == 0, "root, to run a task as another user")
	f, common := newerLXD(t, api.Running), lab.SharedDir(t, "snap")
	writeFile(t, common+"/lxd/unix.socket", "")
	require.NoError(t, os.Mkdir(common+"/lxd-user", 0o755))
	require.NoError(t, os.Symlink(f.socket, filepath.Join(common, "lxd-user", "unix.socket")))
	require.NoError(t, os.Chown(f.socket, nobody, nobody))
	task := harness.Task{Module: "lxd_container", Args: args{"name": "vm", "snap_url": "unix:" + common + "/lxd/unix.socket"}, Verbosity: 4,
		User: &syscall.Credential{Uid: nobody, Gid: nobody}}
	assert.Contains(t, task.OK(t).String(), "project=user-65534")
}
