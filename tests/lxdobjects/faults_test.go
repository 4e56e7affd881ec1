package lxdobjects_test

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/canonical/lxd/shared"
	"github.com/canonical/lxd/shared/api"
	"github.com/stretchr/testify/require"

	"github.com/brisk-virt/brisk.virt/tests/faults"
	"github.com/brisk-virt/brisk.virt/tests/harness"
	"github.com/brisk-virt/brisk.virt/tests/lab"
)

// operation is a fault scenario for either server. The two names of a module share their code, so only and race each name
// one server for the costly tests.
type operation struct {
	module, name, only, race string
	quick                    bool
	// crash is set for the operations in which the daemon is killed too.
	crash bool
	setup func(s site) faults.Case
}

func TestFaults(t *testing.T) {
	t.Parallel()
	var scenarios []faults.Scenario
	// This does not use lab.Kinds, since the slow tier has more faults for both servers.
	for _, kind := range []string{lab.KindLXD, lab.KindIncus} {
		for _, o := range slices.Concat(objectOperations(), otherOperations(), networkOperations(), serverOperations(), backupOperations()) {
			if o.only == "" || o.only == kind {
				scenarios = append(scenarios, faults.Scenario{
					Module: kind + "_" + o.module, Name: o.name, Quick: o.quick && kind == lab.KindLXD, Race: o.race == kind,
					Crash: o.crash, RefusalAfterCrash: refusalsAfterCrash[o.module],
					Setup: func(t *testing.T) faults.Case { return o.setup(site{sharedServer(t, kind), t}) },
				})
			}
		}
	}
	if !testing.Short() {
		scenarios = append(scenarios, clusterScenarios()...)
	}
	faults.Run(t, scenarios)
}

// refusalsAfterCrash are for the kinds that a daemon records before it builds them.
var refusalsAfterCrash = map[string]string{"network": "is half made", "storage_pool": "is half made", "storage_volume": "may be half made"}

// macvlan is a network that takes no work on the host.
var macvlan = args{"type": "macvlan", "config": args{"parent": "lxdbr0", "user.a": 1}}

func objectOperations() []operation {
	settings := args{"description": "new", "config": args{"user.a": 1}}
	return []operation{
		{module: "profile", name: "create", crash: true, quick: true, race: lab.KindLXD, setup: func(s site) faults.Case {
			return s.profile().creation(args{"merge_profile": true, "config": args{"user.a": 1}, "devices": args{"eth0": nic}})
		}},
		{module: "project", name: "create", crash: true, race: lab.KindIncus, setup: func(s site) faults.Case { return s.project().creation(args{"merge_project": true}) }},
		{module: "network", name: "create", crash: true, race: lab.KindLXD, setup: func(s site) faults.Case { return s.network().creation(macvlan) }},
		{module: "storage_pool", name: "create", crash: true, race: lab.KindIncus, setup: func(s site) faults.Case { return s.pool().creation(args{"driver": "dir"}) }},
		{module: "storage_volume", name: "create", crash: true, race: lab.KindLXD, setup: func(s site) faults.Case {
			v := s.volume()
			c := v.creation(settings)
			c.State = func() any { return []any{v.anonymousState(), shared.IsDir(v.folder())} }
			c.Meddlings = append(c.Meddlings, faults.Meddling{Name: "filled by hand", Do: func() faults.Planted {
				v.byHand(nil)
				return plantFile(s.t, v.folder())
			}})
			return c
		}},
		{module: "project", name: "rename and update", only: lab.KindLXD, setup: func(s site) faults.Case {
			old, renamed := s.project(), s.project()
			old.byHand(args{"config": args{"user.kept": "yes"}})
			c := old.faultCase(old.want(settings).With(args{"new_name": renamed.name, "merge_project": true}), renamed)
			c.Meddlings = []faults.Meddling{{Name: "new name taken", Refusal: "exists too", Do: func() faults.Planted {
				renamed.byHand(nil)
				return renamed.plantSecret("user.password")
			}}}
			return c
		}},
		{module: "storage_volume", name: "delete", only: lab.KindIncus, race: lab.KindIncus, setup: func(s site) faults.Case {
			v := s.volume()
			v.byHand(nil)
			c := v.faultCase(v.want(absent))
			c.Meddlings = []faults.Meddling{{Name: "attached by its path", Refusal: "in use by instance", Do: func() faults.Planted {
				s.instanceOn(args{"source": v.folder()})
				return plantFile(s.t, v.folder())
			}}}
			return c
		}},
		{module: "storage_pool", name: "delete", only: lab.KindLXD, setup: func(s site) faults.Case {
			pool, folder := s.poolInFolder()
			c := pool.faultCase(pool.want(absent))
			c.Meddlings = []faults.Meddling{{Name: "file copied in", Refusal: "would erase", Do: func() faults.Planted { return plantFile(s.t, folder) }}}
			return c
		}},
	}
}

func otherOperations() []operation {
	reading := func(module string, options args) operation {
		return operation{module: module, name: "read", setup: func(s site) faults.Case {
			secrets := faults.Meddling{Name: "secrets set by hand", Do: func() faults.Planted {
				pool, volume := s.pool(), s.volume()
				pool.byHand(args{"driver": "dir"})
				volume.byHand(nil)
				return pool.plantSecret("user.API_TOKEN").With(volume.plantSecret("user.db_password"))
			}}
			return faults.Case{
				Server: faults.LXD(s.Server), Task: s.task(module, options), State: s.watch("images/aliases/busybox"),
				Planted: s.bystanders(), Meddlings: []faults.Meddling{secrets},
			}
		}}
	}
	return []operation{
		{module: "snapshot", name: "create", crash: true, quick: true, setup: func(s site) faults.Case {
			instance := s.instance("default", nil)
			snapshot := s.snapshot(instance)
			c := snapshot.faultCase(snapshot.want(args{"expiry": "1d"}))
			c.State = func() any { return snapshot.lifetime() }
			c.Planted = c.Planted.With(plantFile(s.t, filepath.Join(s.Dir, "storage-pools/default/containers", instance)))
			c.Meddlings = []faults.Meddling{{Name: "taken by hand", Do: func() faults.Planted {
				snapshot.byHand(nil)
				return plantFile(s.t, filepath.Join(s.Dir, "storage-pools/default/containers-snapshots", instance, snapshot.name))
			}}}
			return c
		}},
		{module: "image", name: "upload and move an alias", crash: true, only: lab.KindLXD, setup: imageCase},
		{module: "image", name: "upload", crash: true, only: lab.KindIncus, setup: func(s site) faults.Case {
			path, fingerprint := imageFile(s.t)
			image := s.image(fingerprint, args{"path": path})
			c := image.faultCase(image.want(nil))
			c.State = func() any { return image.at("type") }
			c.Meddlings = image.importedByHand(path)
			return c
		}},
		reading("info", args{"gather": "server,storage_pools"}),
		reading("storage_pool_info", nil),
		reading("storage_volume_info", args{"pool": "default"}),
	}
}

// clusterScenarios interrupt a creation between its steps, which leaves a pending object.
func clusterScenarios() []faults.Scenario {
	onCluster := func(module string, fresh func(site) thing, options args) faults.Scenario {
		return faults.Scenario{Module: module, Name: "create on a cluster", Setup: func(t *testing.T) faults.Case {
			first, _ := sharedCluster(t)
			o := fresh(site{first, t})
			part := o
			part.path += "?target=m2"
			return o.faultCase(o.want(options).With(args{"description": "wide"}), part)
		}}
	}
	return []faults.Scenario{
		onCluster("incus_network", site.network, macvlan),
		onCluster("incus_storage_pool", site.pool, args{"driver": "dir", "config": args{"user.a": 1}}),
	}
}

func (o thing) creation(options args) faults.Case {
	c := o.faultCase(o.want(options))
	c.Meddlings = []faults.Meddling{{Name: "made by hand", Do: func() faults.Planted {
		fields := args{"type": options["type"], "driver": options["driver"]}
		if options["type"] == "macvlan" {
			fields["config"] = args{"parent": "lxdbr0"}
		}
		o.byHand(fields)
		return o.plantSecret("user.password")
	}}}
	c.Edit = func(n int, text string) (harness.Task, func() string) {
		key := fmt.Sprint("user.k", n)
		config := args{key: text}
		if given, ok := options["config"].(args); ok {
			maps.Copy(config, given)
		}
		return c.Task.With(args{"config": config}), func() string { return fmt.Sprint(o.at("config", key)) }
	}
	return c
}

// faultCase watches this object and some others.
func (o thing) faultCase(task harness.Task, others ...thing) faults.Case {
	return faults.Case{Server: faults.LXD(o.Server), Task: task, Idle: o.awaitJobs, Planted: o.bystanders(), State: func() any {
		states := []any{o.anonymousState()}
		for _, other := range others {
			states = append(states, other.anonymousState())
		}
		return states
	}}
}

// anonymousState leaves out what differs between two objects that were made alike.
func (o thing) anonymousState() any {
	object := o.get(o.path)
	for _, field := range []string{"name", "used_by", "created_at"} {
		delete(object, field)
	}
	config, _ := object["config"].(args)
	delete(config, "source")
	return object
}

// awaitJobs waits for the jobs that are running now. Those of other tests end soon enough.
func (s site) awaitJobs() {
	var jobs map[string][]api.Operation
	s.Query(s.t, "GET", "/1.0/operations?recursion=1", nil, &jobs)
	for _, job := range append(jobs["running"], jobs["pending"]...) {
		if job.Class == api.OperationClassTask {
			_ = s.TryQuery("GET", "/1.0/operations/"+job.ID+"/wait", nil, nil) // how it ends does not matter
		}
	}
}

// lifetime is nil for an absent snapshot.
func (o thing) lifetime() any {
	switch {
	case o.get(o.path) == nil:
		return nil
	case o.time("expires_at").IsZero():
		return "for ever"
	}
	return o.time("expires_at").Sub(o.time("created_at"))
}

func imageCase(s site) faults.Case {
	alias := unique("app")
	oldPath, old := imageFile(s.t)
	former := s.image(old, args{"path": oldPath, "aliases": alias})
	former.want(nil).OK(s.t)
	path, fingerprint := imageFile(s.t)
	image := s.image(fingerprint, args{"path": path, "aliases": alias, "public": true})
	return faults.Case{
		Server: faults.LXD(s.Server), Task: image.want(nil), Idle: s.awaitJobs,
		Planted: s.bystanders().With(former.plantSecret("api_token")), Meddlings: image.importedByHand(path),
		State: func() any {
			return []any{s.get("images/" + old)["public"], s.get("images/" + fingerprint)["public"], s.get("images/aliases/" + alias)["target"] == fingerprint}
		},
	}
}

func (o thing) importedByHand(path string) []faults.Meddling {
	return []faults.Meddling{{Name: "imported by hand", Do: func() faults.Planted {
		o.upload(path, "default")
		return o.plantSecret("api_token")
	}}}
}

// A restore changes something on every run, so it cannot be one of the kit's scenarios.
func TestKilledRestoreLosesNoDescription(t *testing.T) {
	lab.Slow(t)
	onBoth(t, func(t *testing.T, s site) {
		name, home := s.instance("default", args{"description": faults.AwkwardText}), t.TempDir()
		snapshot := s.snapshot(name)
		snapshot.want(nil).OK(t)
		restore := snapshot.want(args{"state": "restored"})
		restore.Env = []string{"HOME=" + home}
		rehearsal := faults.NewProxy(t, faults.LXD(s.Server), nil)
		rehearsal.Route(restore).OK(t)

		erased := 0
		for at := range rehearsal.Calls() {
			proxy := faults.NewProxy(t, faults.LXD(s.Server), func(call int) faults.Fault {
				return map[int]faults.Fault{at: faults.HoldReply}[call]
			})
			process := proxy.Route(restore).Start(t)
			select {
			case <-proxy.Struck:
				process.Kill()
			case <-process.Done:
			}
			proxy.Close()
			s.awaitJobs()
			if s.get("instances/" + name)["description"] == "" {
				erased++
			}
			restore.OK(t)
			require.Equal(t, faults.AwkwardText, s.get("instances/" + name)["description"], "killed at call %d", at)
		}
		require.Positive(t, erased, "no kill came between the restore and its repair")
		notes, err := os.ReadDir(filepath.Join(home, ".cache/brisk-virt-restores"))
		require.NoError(t, err)
		require.Empty(t, notes)
	})
}
