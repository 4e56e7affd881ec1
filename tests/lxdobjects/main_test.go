// Package lxdobjects_test runs the modules for what instances depend on against real LXD and Incus daemons.
package lxdobjects_test

import (
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/brisk-virt/brisk.virt/tests/harness"
	"github.com/brisk-virt/brisk.virt/tests/lab"
)

func TestMain(m *testing.M) { lab.Main(m) }

type args = harness.Args

// site is a server as one test sees it.
type site struct {
	*lab.Server
	t *testing.T
}

func onEach(t *testing.T, start func(t *testing.T, kind string) *lab.Server, test func(t *testing.T, s site)) {
	t.Parallel()
	for _, kind := range lab.Kinds(t) {
		t.Run(kind, func(t *testing.T) {
			t.Parallel()
			test(t, site{start(t, kind), t})
		})
	}
}

func sharedServer(t *testing.T, kind string) *lab.Server {
	if kind == lab.KindIncus {
		return lab.Incus(t)
	}
	return lab.LXD(t)
}

// onBoth runs a test on the shared LXD and on the shared Incus, beside other tests.
func onBoth(t *testing.T, test func(t *testing.T, s site)) { onEach(t, sharedServer, test) }

var names atomic.Int64

func unique(prefix string) string { return fmt.Sprintf("%s%d", prefix, names.Add(1)) }

// task calls the lxd_ or incus_ module that suits the server.
func (s site) task(module string, options args) harness.Task {
	return harness.Task{Module: s.Kind + "_" + module, Args: args{"url": s.URL()}}.With(options)
}

// get returns nil for what does not exist. The path is below /1.0.
func (s site) get(path string) harness.Result {
	var object harness.Result
	if err := s.TryQuery("GET", "/1.0/"+path, nil, &object); err != nil {
		require.ErrorContains(s.t, err, "(404)")
	}
	// The servers list these in no fixed order.
	for _, field := range []string{"used_by", "locations", "aliases"} {
		list, _ := object[field].([]any)
		slices.SortFunc(list, func(a, b any) int { return strings.Compare(fmt.Sprint(a), fmt.Sprint(b)) })
	}
	return object
}

func (s site) watch(paths ...string) harness.State {
	return func() any {
		var objects []harness.Result
		for _, path := range paths {
			objects = append(objects, s.get(path))
		}
		return objects
	}
}

func (s site) post(path string, body args) { s.Query(s.t, "POST", "/1.0/"+path, body, nil) }

// thing is one object, which need not exist, with its module.
type thing struct {
	site
	name, path string
	base       harness.Task
}

func (s site) thing(module, collection, name string, options args) thing {
	return thing{s, name, s.track(collection + "/" + name), s.task(module, options).With(args{"name": name})}
}

// track deletes an object when the test ends, because the servers slow down with each one that they hold.
func (s site) track(path string) string {
	s.t.Cleanup(func() { _ = s.TryQuery("DELETE", "/1.0/"+path, nil, nil) }) // it may be gone, or in use
	return path
}

func (s site) profile() thing { return s.thing("profile", "profiles", unique("p"), nil) }
func (s site) project() thing { return s.thing("project", "projects", unique("j"), nil) }
func (s site) network() thing { return s.thing("network", "networks", unique("net"), nil) }
func (s site) pool() thing    { return s.thing("storage_pool", "storage-pools", unique("pool"), nil) }

func (s site) volume() thing {
	return s.thing("storage_volume", "storage-pools/default/volumes/custom", unique("v"), args{"pool": "default"})
}

func (o thing) want(options args) harness.Task { return o.base.With(options) }
func (o thing) state() any                     { return o.get(o.path) }
func (o thing) at(path ...string) any          { return o.get(o.path).At(path...) }

func (o thing) converges(options args) harness.Result {
	o.t.Helper()
	return harness.Converges(o.t, o.want(options), o.state)
}

func (o thing) unchanged(options args) harness.Result {
	o.t.Helper()
	return harness.Unchanged(o.t, o.want(options), o.state)
}

func (o thing) refuses(options args, phrases ...string) {
	o.t.Helper()
	harness.Refuses(o.t, o.want(options), o.state, phrases...)
}

// foresees is like refuses, and proves that check mode refuses too.
func (o thing) foresees(options args, phrases ...string) {
	o.t.Helper()
	o.refuses(options, phrases...)
	o.want(options).InCheckMode().Fails(o.t, phrases...)
}

// awaits is like refuses for a problem that an earlier task could solve, so that check mode only warns.
func (o thing) awaits(options args, phrases ...string) {
	o.t.Helper()
	harness.Lacks(o.t, o.want(options), o.state, phrases...)
}

// blocked is like refuses for an object in use, so that check mode only warns.
func (o thing) blocked(options args, phrases ...string) {
	o.t.Helper()
	harness.Blocked(o.t, o.want(options), o.state, phrases...)
}

var absent = args{"state": "absent"}

// instance creates a stopped, empty instance, unless the fields say otherwise, and returns its name.
func (s site) instance(project string, fields args) string {
	name := unique("c")
	s.track("instances/" + name + "?project=" + project)
	root := args{"root": args{"type": "disk", "path": "/", "pool": "default"}}
	s.post("instances?project="+project, harness.Task{Args: args{"name": name, "source": args{"type": "none"}, "devices": root}}.With(fields).Args)
	return name
}

// stopAtEnd lets the clean-up delete an instance.
func (s site) stopAtEnd(project, name string) {
	s.t.Cleanup(func() {
		s.Query(s.t, "PUT", "/1.0/instances/"+name+"/state?project="+project, args{"action": "stop", "force": true}, nil)
	})
}

var busybox = args{"type": "image", "alias": "busybox"}

// calls counts a task's API requests.
func calls(t *testing.T, task harness.Task) int {
	task.Verbosity = 4
	result := task.OK(t)
	require.False(t, result.Changed())
	return len(result["logs"].([]any))
}

// quiet keeps a bridge from searching for a free subnet and from starting a DHCP server.
var quiet = args{"ipv4.address": "none", "ipv6.address": "none"}
