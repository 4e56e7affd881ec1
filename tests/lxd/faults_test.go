package lxd_test

import (
	"fmt"
	"io/fs"
	"maps"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/canonical/lxd/shared/api"

	"github.com/brisk-virt/brisk.virt/tests/faults"
	"github.com/brisk-virt/brisk.virt/tests/harness"
	"github.com/brisk-virt/brisk.virt/tests/lab"
)

func TestFaults(t *testing.T) {
	t.Parallel()
	var scenarios []faults.Scenario
	for module, server := range map[string]func(lab.T) *lab.Server{"lxd_container": lab.LXD, "incus_instance": lab.Incus} {
		add := func(scenario faults.Scenario, setup func(g guest) faults.Case) {
			scenario.Module = module
			scenario.Setup = func(t *testing.T) faults.Case { return setup(site{server(t), t}.guest()) }
			scenarios = append(scenarios, scenario)
		}
		settings := args{"description": "new", "config": args{"user.a": 1}, "force_stop": true}

		add(faults.Scenario{Name: "create", Quick: true, Race: true, Crash: true}, func(g guest) faults.Case {
			c := g.faultCase(g.want(settings).With(args{"state": "present"}))
			c.Meddlings = []faults.Meddling{
				{Name: "made by the client", Do: func() faults.Planted { return g.in("stopped").plant().With(g.snapshot("mine")) }},
				{Name: "half made and then used", Refusal: "snapshot or backup", Do: func() faults.Planted {
					return g.halfMade(c.Task).plant().With(g.snapshot("mine"))
				}},
			}
			c.Edit = func(n int, text string) (harness.Task, func() string) {
				key := fmt.Sprint("user.k", n)
				return c.Task.With(args{"config": args{key: text}}), func() string { return g.get().Config[key] }
			}
			return c
		})
		add(faults.Scenario{Name: "update and start"}, func(g guest) faults.Case {
			g.in("stopped").edit(func(settings *api.InstancePut) { settings.Description, settings.Config["user.kept"] = "kept", "yes" })
			c := g.faultCase(g.want(args{"config": args{"user.a": 1}}))
			c.Planted = c.Planted.With(g.plant())
			c.Meddlings = g.meddlings()
			return c
		})
		add(faults.Scenario{Name: "stop and delete", Crash: true}, func(g guest) faults.Case {
			g.in("stopped").power("start")
			c := g.faultCase(g.want(args{"state": "absent", "force_stop": true}))
			c.Meddlings = []faults.Meddling{
				{Name: "volume attached", Do: g.attachVolume},
				{Name: "protected", Refusal: "protected", Do: func() faults.Planted {
					g.set("security.protection.delete", "true")
					g.t.Cleanup(func() { g.set("security.protection.delete", "") })
					return g.plant()
				}},
			}
			return c
		})
		add(faults.Scenario{Name: "copy", Crash: true}, func(g guest) faults.Case {
			original := g.guest().in("stopped")
			original.edit(func(settings *api.InstancePut) { settings.Devices["old"] = map[string]string{"type": "none"} })
			c := g.faultCase(g.copyOf(original).With(settings).With(args{"devices": args{}}), original)
			c.Planted = c.Planted.With(original.plant())
			return c
		})
	}
	for module, server := range map[string]func(lab.T) *lab.Server{"lxd_fleet": lab.LXD, "incus_fleet": lab.Incus} {
		scenarios = append(scenarios, faults.Scenario{Module: module, Name: "create and update", Crash: true, Setup: func(t *testing.T) faults.Case {
			s := site{server(t), t}
			first, second := s.guest().in("stopped"), s.guest()
			c := first.faultCase(s.task("lxd_fleet", args{
				"defaults":  args{"source": args{"type": "none"}, "state": "present", "config": args{"user.a": 1}},
				"instances": args{first.name: nil, second.name: args{"after": first.name}},
			}), second)
			c.Planted, c.Meddlings = c.Planted.With(first.plant()), first.meddlings()
			return c
		}})
	}
	faults.Run(t, append(scenarios, rebuildScenario()))
}

// meddlings are changes to an instance that exists, none of which may cost it anything.
func (g guest) meddlings() []faults.Meddling {
	return []faults.Meddling{
		{Name: "volume attached", Do: g.attachVolume},
		{Name: "snapshot taken and restored", Do: func() faults.Planted {
			planted := g.snapshot("mine")
			g.Query(g.t, "PUT", g.path(""), args{"restore": "mine"}, nil)
			return planted
		}},
	}
}

func (g guest) attachVolume() faults.Planted {
	disk, planted := g.plantedVolume()
	g.attach("data", disk)
	return planted
}

// faultCase builds a case that watches this guest and the others. It also plants bytes in an unrelated instance.
func (g guest) faultCase(task harness.Task, others ...guest) faults.Case {
	guests := append([]guest{g}, others...)
	return faults.Case{
		Server: faults.LXD(g.Server), Task: task, Planted: g.guest().empty().plant(),
		State: func() any {
			var states []any
			for _, each := range guests {
				states = append(states, each.anonymousState())
			}
			return states
		},
		Idle: func() {
			for _, each := range guests {
				each.awaitIdle()
			}
		},
	}
}

// anonymousState leaves out what differs between two instances that were made alike.
func (g guest) anonymousState() any {
	instance := g.get()
	if instance == nil {
		return nil
	}
	settings := instance.Writable()
	maps.DeleteFunc(settings.Config, func(key, _ string) bool { return strings.HasPrefix(key, "volatile.") || key == "user.DB_PASSWORD" })
	// The files show a creation that was cut short.
	var files []string
	_ = fs.WalkDir(os.DirFS(g.file("")), "bin", func(path string, _ fs.DirEntry, _ error) error { // an empty instance has none
		files = append(files, path)
		return nil
	})
	return []any{instance.Status, settings, files}
}

func (g guest) awaitIdle() {
	eventually(g.t, "the jobs on "+g.name+" end", func() bool {
		var operations map[string][]api.Operation
		g.Query(g.t, "GET", "/1.0/operations?recursion=1", nil, &operations)
		return !slices.ContainsFunc(append(operations["running"], operations["pending"]...), func(job api.Operation) bool {
			return slices.Contains(job.Resources["instances"], "/1.0/instances/"+g.name)
		})
	})
}
