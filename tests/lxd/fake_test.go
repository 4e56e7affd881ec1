package lxd_test

import (
	"encoding/json"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"sync"
	"testing"
	"time"

	"github.com/canonical/lxd/shared/api"
	"github.com/gorilla/websocket"
	"github.com/stretchr/testify/require"

	"github.com/brisk-virt/brisk.virt/tests/harness"
	"github.com/brisk-virt/brisk.virt/tests/lab"
)

// fake speaks the API for what cannot run here: virtual machines, newer LXD, public image servers,
// other versions of cloud-init, and odd statuses. It has room for one instance, "vm".
type fake struct {
	sync.Mutex
	socket, kind string
	instance     *api.Instance
	created      args
	writes       []string
	// objects holds the answers to further reads, by path.
	objects args
	// guest answers a command. An error means that it could not be run.
	guest func(command []string) (stdout string, code int, err error)
	// unfinished is how many waits for an operation are answered with Running.
	unfinished int
	job        api.Operation
	// running are the jobs of other clients.
	running []api.Operation
	auth    string
	stdout  string
	// outputLag holds a command's output back, and cutsOutput closes its stream without the mark of its end.
	outputLag  time.Duration
	cutsOutput bool
}

func newFake(t *testing.T, status api.StatusCode) *fake {
	f := &fake{socket: filepath.Join(lab.SharedDir(t, "fake"), "socket"), kind: "incus", objects: args{}}
	if status != 0 {
		f.instance = &api.Instance{Name: "vm", Type: "virtual-machine", Profiles: []string{"default"}}
		f.become(status)
	}
	listener, err := net.Listen("unix", f.socket)
	require.NoError(t, err)
	server := &httptest.Server{Listener: listener, Config: &http.Server{Handler: f.routes()}} //nolint:gosec // a test's own
	server.Start()
	t.Cleanup(server.Close)
	return f
}

func (f *fake) task(options args) harness.Task {
	return harness.Task{Module: "incus_instance", Args: args{"url": "unix:" + f.socket, "name": "vm"}}.With(options)
}

// set changes or reads the fake between tasks.
func (f *fake) set(change func()) {
	f.Lock()
	defer f.Unlock()
	change()
}

func (f *fake) become(status api.StatusCode) {
	f.instance.StatusCode, f.instance.Status = status, status.String()
}

func (f *fake) routes() http.Handler {
	mux := http.NewServeMux()
	handle := func(pattern string, answer func(decode func(any)) any) {
		mux.HandleFunc(pattern, func(w http.ResponseWriter, r *http.Request) {
			// An unread body would close the connection under a client that is still writing.
			body, _ := io.ReadAll(r.Body)
			f.Lock()
			defer f.Unlock()
			reply := args{"type": "sync"}
			if r.Method != http.MethodGet {
				reply["type"], f.job = "async", api.Operation{ID: "job", StatusCode: api.Success}
			}
			reply["metadata"] = answer(func(into any) { _ = json.Unmarshal(body, into) })
			if failure, ok := reply["metadata"].(api.StatusError); ok {
				w.WriteHeader(failure.Status())
				reply = args{"type": "error", "error": failure.Error(), "error_code": failure.Status()}
			}
			_ = json.NewEncoder(w).Encode(reply)
		})
	}
	running := api.Operation{ID: "job", StatusCode: api.Running, Metadata: args{
		"download_progress": "rootfs: 42% (1MB/s)", "fds": args{"0": "0", "1": "1", "2": "2", "control": "control"},
	}}
	handle("GET /1.0", func(func(any)) any {
		extensions := map[string][]string{"lxd": {"explicit_trust_token"}}[f.kind]
		return args{"api_version": "1.0", "auth": f.auth, "api_extensions": extensions, "environment": args{"server": f.kind}}
	})
	handle("GET /1.0/operations", func(func(any)) any { return args{"running": f.running} })
	handle("GET /1.0/profiles/default", func(func(any)) any {
		return args{"devices": args{"root": args{"type": "disk", "path": "/", "pool": "default"}}}
	})
	handle("GET /1.0/instances/vm", func(func(any)) any {
		if f.instance == nil {
			return api.NewStatusError(http.StatusNotFound, "Instance not found")
		}
		return f.instance
	})
	handle("POST /1.0/instances", func(decode func(any)) any {
		decode(&f.created)
		f.instance = &api.Instance{Name: "vm", Type: f.created["type"].(string), Profiles: []string{"default"},
			Config: map[string]string{"oci.entrypoint": "nginx", "environment.PATH": "/bin"}}
		f.become(api.Stopped)
		return running
	})
	handle("PUT /1.0/instances/vm", func(decode func(any)) any {
		f.instance.Devices = nil // decoding would merge them
		decode(f.instance)
		f.writes = append(f.writes, "update while "+f.instance.Status)
		return running
	})
	handle("PUT /1.0/instances/vm/state", func(decode func(any)) any {
		var wish api.InstanceStatePut
		decode(&wish)
		if f.become(map[string]api.StatusCode{"start": api.Running, "stop": api.Stopped}[wish.Action]); wish.Force {
			wish.Action += " by force"
		}
		if wish.Stateful {
			wish.Action += " with its memory"
		}
		f.writes = append(f.writes, wish.Action)
		return running
	})
	handle("POST /1.0/instances/vm/exec", func(decode func(any)) any {
		var call api.InstanceExecPost
		decode(&call)
		stdout, code, err := f.guest(call.Command)
		if f.stdout, f.job.Metadata = stdout, (args{"return": code}); err != nil {
			f.job.StatusCode, f.job.Err = api.Failure, err.Error()
		}
		return running
	})
	handle("GET /1.0/operations/job/wait", func(func(any)) any {
		if f.unfinished--; f.unfinished >= 0 {
			return running
		}
		return f.job
	})
	mux.HandleFunc("GET /1.0/operations/job/websocket", f.attach)
	mux.HandleFunc("GET /", func(w http.ResponseWriter, r *http.Request) {
		f.Lock()
		defer f.Unlock()
		reply := args{"type": "sync", "metadata": f.objects[r.URL.Path]}
		if reply["metadata"] == nil {
			reply = args{"type": "error", "error": "not found", "error_code": http.StatusNotFound}
		}
		_ = json.NewEncoder(w).Encode(reply)
	})
	return mux
}

func (f *fake) attach(w http.ResponseWriter, r *http.Request) {
	socket, err := new(websocket.Upgrader).Upgrade(w, r, nil)
	if err != nil {
		return
	}
	defer func() { _ = socket.Close() }()
	if r.URL.Query().Get("secret") == "1" {
		f.Lock()
		lag, cut, stdout := f.outputLag, f.cutsOutput, f.stdout
		f.Unlock()
		time.Sleep(lag)
		if _ = socket.WriteMessage(websocket.BinaryMessage, []byte(stdout)); cut {
			return
		}
	}
	_ = socket.WriteMessage(websocket.TextMessage, nil)
}
