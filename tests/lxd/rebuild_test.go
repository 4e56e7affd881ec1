package lxd_test

import (
	"bytes"
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"testing"

	"github.com/canonical/lxd/shared"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/brisk-virt/brisk.virt/tests/faults"
	"github.com/brisk-virt/brisk.virt/tests/harness"
	"github.com/brisk-virt/brisk.virt/tests/lab"
)

const baseImage = "volatile.base_image"

var (
	onSourceChange = args{"rebuild": "on_source_change"}
	onImageChange  = args{"rebuild": "on_image_change"}
)

// uniqueImage is a busybox image that no other test has.
func uniqueImage(t *testing.T) []byte {
	content, err := os.ReadFile(lab.BusyboxImage(t))
	require.NoError(t, err)
	return append(content, make([]byte, 512*(64+names.Add(1)))...)
}

// newBuild imports a new image, and points an alias at it.
func (s site) newBuild(alias string) (fingerprint string) {
	content := uniqueImage(s.t)
	fingerprint = fmt.Sprintf("%x", sha256.Sum256(content))
	s.Query(s.t, "POST", "/1.0/images", bytes.NewReader(content), nil)
	s.t.Cleanup(func() { _ = s.TryQuery("DELETE", "/1.0/images/"+fingerprint, nil, nil) })
	_ = s.TryQuery("DELETE", "/1.0/images/aliases/"+alias, nil, nil) // it may be new
	s.Query(s.t, "POST", "/1.0/images/aliases", args{"name": alias, "target": fingerprint}, nil)
	return fingerprint
}

func onIncus(t *testing.T) site {
	t.Parallel()
	return site{lab.Incus(t), t}
}

func TestOutdatedImagesAreReported(t *testing.T) {
	onBoth(t, func(t *testing.T, s site) {
		app, g := unique("app"), s.guest()
		s.newBuild(app)
		task := g.want(args{"source": app, "state": "present"})
		created := task.OK(t)
		assert.Equal(t, false, created["image_outdated"])
		assert.NotContains(t, created.String(), "brisk.source")

		newer := s.newBuild(app)
		result := harness.Unchanged(t, task.With(onSourceChange), g.state)
		assert.Equal(t, true, result["image_outdated"])
		assert.Empty(t, result.Warnings())

		for _, other := range []string{"busybox", newer} {
			result = harness.Unchanged(t, task.With(args{"source": other}), g.state)
			assert.Equal(t, true, result["image_outdated"])
			assert.Contains(t, result.Warnings(), fmt.Sprintf("made from %q, and source names %q", app, other))
		}
		if s.Kind == lab.KindLXD {
			harness.Refuses(t, task.With(onImageChange), g.state, "this server", "cannot do")
			task.With(onImageChange).InCheckMode().Fails(t, "cannot do")
		}
	})
}

func TestRebuildKeepsAllButTheRootDisk(t *testing.T) {
	s := onIncus(t)
	next, g := unique("app"), s.guest()
	fingerprint := s.newBuild(next)
	task := g.want(onSourceChange).With(args{"description": "mine", "config": args{"user.a": 1}, "wait_for_ipv4_addresses": true, "timeout": 120})
	first := task.OK(t)
	planted, before := g.attachVolume(), g.get()
	g.exec("touch /old")

	task = task.With(args{"source": next, "config": args{"user.b": 2}})
	result := harness.Converges(t, task, g.state)
	assert.Equal(t, []string{"apply_instance_configs", "stop", "rebuild", "start"}, result.Actions())
	assert.Contains(t, result.At("diff", "after", "instance", "root_disk"), "erased")
	assert.Equal(t, false, result["image_outdated"])
	assert.Equal(t, first["addresses"], result["addresses"])
	after := g.get()
	assert.Equal(t, []any{fingerprint, "1", "mine", before.Config["volatile.eth0.hwaddr"], before.Devices, ""},
		[]any{after.Config[baseImage], after.Config["user.a"], after.Description, after.Config["volatile.eth0.hwaddr"], after.Devices, after.Config["user.brisk.unfinished"]})
	g.exec("test ! -e /old")
	planted.Intact(t, result)

	// A newer build only counts for on_image_change, and then nothing but the root disk may go.
	fingerprint = s.newBuild(next)
	harness.Unchanged(t, task, g.state)
	task = task.With(onImageChange).With(args{"state": "present", "force_stop": true})
	g.Query(t, "POST", g.path("/snapshots"), args{"name": "keep"}, nil)
	harness.Blocked(t, task, g.state, "has snapshots", "keep")
	g.Query(t, "DELETE", g.path("/snapshots/keep"), nil, nil)
	harness.Lacks(t, task.With(args{"source": "nowhere"}), g.state, `image "nowhere" does not exist`)
	task.With(args{"config": args{"limits.cpu": "many"}}).Fails(t, "CPU limit")
	assert.Equal(t, []string{"stop", "rebuild", "start"}, harness.Converges(t, task, g.state).Actions())
	assert.Equal(t, fingerprint, g.get().Config[baseImage])
}

func TestRebuildOfAnInstanceThatTheClientMade(t *testing.T) {
	s := onIncus(t)
	app, synonym, g := unique("app"), unique("same"), s.guest()
	s.Query(t, "POST", "/1.0/images/aliases", args{"name": synonym, "target": s.newBuild(app)}, nil)
	s.CLI(t, "init", app, g.name)
	task := g.want(onSourceChange).With(args{"state": "stopped"})
	assert.Contains(t, harness.Unchanged(t, task, g.state).Warnings(), "nothing records under which name")

	// Another name for the same image costs no data, neither now nor with its next build.
	for _, name := range []string{synonym, app} {
		assert.Equal(t, []string{"record_source"}, harness.Converges(t, task.With(args{"source": name}), g.state).Actions())
	}
	s.newBuild(app)
	harness.Unchanged(t, task.With(args{"source": app}), g.state)
	assert.Equal(t, []string{"rebuild"}, harness.Converges(t, task, g.state).Actions())
}

func TestFleetRebuildsFromTheImageThatItBrings(t *testing.T) {
	s := onIncus(t)
	project := unique("j")
	g := s.guestIn(project, unique("c"))
	fleet := func() harness.Task {
		path := filepath.Join(t.TempDir(), "app.tar")
		require.NoError(t, os.WriteFile(path, uniqueImage(t), 0o600))
		return s.task("lxd_fleet", args{
			"project": project, "projects": args{project: args{"config": args{"features.profiles": false}}}, "images": args{"app": args{"path": path}},
			"instances": args{g.name: args{"source": "app", "state": "stopped", "rebuild": "on_image_change"}},
		})
	}
	fleet().OK(t)
	result := harness.Converges(t, fleet(), g.state)
	assert.Equal(t, []string{"rebuild"}, result.Strings("instances", g.name, "actions"))
	assert.Equal(t, result.At("images", "app", "image", "fingerprint"), g.get().Config[baseImage])
}

func TestRebuildFromASimplestreamsServer(t *testing.T) {
	lab.OwnServers(t)
	s := onIncus(t)
	server, first := s.Simplestreams(t)
	from := func(alias string) args {
		return args{"source": args{"protocol": "simplestreams", "server": server.URL, "alias": alias, "certificate": server.Certificate}}
	}
	g := s.guest()
	task := g.want(from("busybox/1")).With(args{"state": "present"})
	task.OK(t)
	harness.Unchanged(t, task.With(onImageChange), g.state)
	task = task.With(from("busybox/stable"))
	assert.Equal(t, []string{"record_source"}, harness.Converges(t, task.With(onSourceChange), g.state).Actions())

	other := s.guest()
	s.Query(t, "POST", "/1.0/instances", args{"name": other.name, "source": args{"type": "image", "fingerprint": first}}, nil)

	second, asked := server.NewBuild(), server.Requests.Load()
	harness.Unchanged(t, task.With(onSourceChange), g.state)
	assert.Equal(t, true, harness.Unchanged(t, task.With(from("busybox/2")), g.state)["image_outdated"])
	assert.Equal(t, asked, server.Requests.Load(), "the image server was asked")
	harness.Lacks(t, task.With(onSourceChange).With(from("busybox/2")), g.state, "no such image")

	// The server's record has only the first of two aliases for the image. That is no reason to rebuild.
	unsure := harness.Unchanged(t, task.With(onSourceChange).With(args{"name": other.name}), other.state)
	assert.Contains(t, unsure.Warnings(), "nothing records")
	// There is no rebuild either if only the daemon can reach the image server. This host cannot, since it lacks the
	// certificate.
	unheard := task.With(onSourceChange).With(args{"name": other.name, "source": args{"protocol": "simplestreams", "server": server.URL, "alias": "busybox/stable"}})
	assert.Contains(t, harness.Unchanged(t, unheard, other.state).Warnings(), "nothing records")

	everything := func() any { return []any{g.state(), s.images()} }
	assert.Equal(t, []string{"fetch_image", "rebuild"}, harness.Converges(t, task.With(onImageChange), everything).Actions())
	assert.Equal(t, second, g.get().Config[baseImage])
	third := server.NewBuild()
	task.With(onImageChange).OK(t)
	var images []string
	s.Query(t, "GET", "/1.0/images", nil, &images)
	assert.Subset(t, images, []string{"/1.0/images/" + first, "/1.0/images/" + third})
	assert.NotContains(t, images, "/1.0/images/"+second, "the builds pile up")
}

func TestRollingUpgradeOfOCIContainers(t *testing.T) {
	lab.Use(t, lab.Newest)
	lab.Slow(t)
	t.Parallel()
	s := site{lab.NewServer(t, lab.KindIncus, lab.Options{}), t}
	registry := s.OCIRegistry(t)
	one, two := s.guest(), s.guest()
	fleet := func(tag string, more args) harness.Task {
		source := args{"protocol": "oci", "server": registry.URL, "alias": "busybox:" + tag, "certificate": registry.Certificate}
		defaults := harness.Task{Args: args{"source": source, "force_stop": true, "wait_is_ready": true, "config": args{"environment.OWN": "mine"}}}
		return s.task("lxd_fleet", args{"serial": 1, "defaults": defaults.With(more).Args, "instances": args{one.name: nil, two.name: nil}})
	}
	both := func() any { return []any{one.state(), two.state()} }
	const show = "until [ -s /started ]; do usleep 20000; done; echo $(cat /version /started) $VERSION ${ONLY_IN_1:-no} $GREETING $OWN"
	// The client makes one of them, so that only the server's records tell what it came from.
	s.Query(t, "POST", "/1.0/instances", args{"name": two.name, "source": args{"type": "image", "protocol": "oci", "server": registry.URL, "alias": "busybox:1"}}, nil)
	fleet("1", nil).OK(t)
	one.set("environment.GREETING", "edited")
	assert.Equal(t, "1 started 1 1 yes edited mine\n", one.exec(show))

	s.PushOCI(t, registry, "2", "2")
	told := harness.Unchanged(t, fleet("2", nil), both)
	assert.Equal(t, []any{true, true}, []any{told.At("instances", one.name, "image_outdated"), told.At("instances", two.name, "image_outdated")})
	assert.Contains(t, told.Warnings(), `source names "busybox:2"`)
	running := both()
	fleet("3", onSourceChange).Fails(t, "busybox:3")
	assert.Equal(t, running, both(), "an instance was stopped for an image that does not exist")

	result := harness.Converges(t, fleet("2", onSourceChange), both)
	assert.Equal(t, []string{"fetch_image", "stop", "rebuild", "start"}, result.Strings("instances", two.name, "actions"))
	assert.Equal(t, "2 started 2 2 no edited mine\n", one.exec(show))
	assert.Equal(t, "2 started 2 2 no hello mine\n", two.exec(show))

	// The tag moves, and the old image is gone, as from the cache. One container after the other takes the new one.
	s.PushOCI(t, registry, "2", "3")
	s.Query(t, "DELETE", "/1.0/images/"+one.get().Config[baseImage], nil, nil)
	harness.Unchanged(t, fleet("2", onSourceChange), both)
	proxy := faults.NewProxy(t, faults.LXD(s.Server), nil)
	proxy.Route(fleet("2", onImageChange)).OK(t)
	var order []string
	for _, call := range proxy.Calls() {
		if parts := stateChange.FindStringSubmatch(call); parts != nil {
			order = append(order, parts[1])
		}
	}
	assert.Contains(t, [][]string{{one.name, one.name, two.name, two.name}, {two.name, two.name, one.name, one.name}}, order)
	assert.Equal(t, "3 started 3 3 no hello mine\n", two.exec(show))
	assert.NotContains(t, two.get().Config, "environment.ONLY_IN_2")
	harness.Unchanged(t, fleet("2", onImageChange), both)

	edit := fleet("2", args{"config": args{"environment.OWN": "new"}})
	assert.Equal(t, true, edit.OK(t).At("instances", one.name, "restart_required"))

	example := harness.Play{File: "examples/lxd/rolling-upgrade.yml", Env: s.Env()}
	for _, version := range []string{"1", "3"} {
		example.Vars = args{"registry": registry.URL, "image": map[string]string{"1": "busybox:1", "3": "busybox:2"}[version]}
		played := harness.Playbook(t, example)
		require.Zero(t, played.Status, played.Output)
		assert.Equal(t, version+"\n", s.Exec(t, "default", "shop3", "cat", "/version"))
	}
}

var stateChange = regexp.MustCompile(`PUT /1.0/instances/(\w+)/state`)

func rebuildScenario() faults.Scenario {
	return faults.Scenario{Module: "incus_instance", Name: "rebuild", Crash: true, Setup: func(t *testing.T) faults.Case {
		s := site{lab.Incus(t), t}
		app, g := unique("app"), s.guest().in("stopped")
		fingerprint := s.newBuild(app)
		c := g.faultCase(g.want(onImageChange).With(args{"source": app, "state": "stopped"}))
		c.Planted = c.Planted.With(g.attachVolume())
		c.State = func() any {
			config := g.get().Config
			whole := shared.PathExists(filepath.Join(s.Dir, "containers", g.name, "rootfs/sbin/init"))
			return []any{config[baseImage] == fingerprint, whole, config["user.brisk.unfinished"] != "", config["user.brisk.source"] != ""}
		}
		c.Meddlings = []faults.Meddling{{Name: "snapshot taken", Refusal: "has snapshots", Do: func() faults.Planted { return g.plant().With(g.snapshot("mine")) }}}
		return c
	}}
}
