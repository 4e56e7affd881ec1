// Package faults puts every module through interruptions, crashes, other tools' changes, races, dead
// servers, secrets and awkward text. A test package describes its modules' main operations as Scenarios, and
// passes them to Run.
package faults

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/brisk-virt/brisk.virt/modules"
	"github.com/brisk-virt/brisk.virt/pkg/module"
	"github.com/brisk-virt/brisk.virt/tests/harness"
	"github.com/brisk-virt/brisk.virt/tests/lab"
)

// Scenario is one main operation of a module.
type Scenario struct {
	Module, Name string
	// Quick runs the test for lost replies in the quick tier too.
	Quick bool
	// Race runs the scenario 16 times at once, on one object and on 16.
	Race bool
	// Crash kills the daemon at each write. Every module that writes needs one such scenario.
	Crash bool
	// RefusalAfterCrash, if set, is a pattern for the failure that a re-run may give in place of finishing the job.
	RefusalAfterCrash string
	// Setup makes fresh objects. It is called many times, also concurrently.
	Setup func(t *testing.T) Case
}

// Case is a scenario's task on objects of its own.
type Case struct {
	Server Server
	// Task reaches the server directly. Unless the module is read-only, it changes something.
	Task harness.Task
	// State shows all that the task could make, alter or lose, orphans included. It leaves out
	// what differs between two Setups, such as names, so that all finished runs give equal states.
	State harness.State
	// Planted must survive every task. Each case needs some.
	Planted Planted
	// Meddlings are tried one at a time. Every module needs some, in one of its scenarios.
	Meddlings []Meddling
	// Idle, if set, waits for the server's background jobs on these objects.
	Idle func()
	// Edit, if set, returns a task that stores text under the n-th of many independent keys
	// of the object, and a function that reads it from the server. It is called after Task.
	Edit func(n int, text string) (harness.Task, func() string)
}

// Protocol is what a server speaks.
type Protocol int

// The protocols. The proxy serves HTTPS on loopback, and the others on a Unix socket.
const (
	HTTPOverSocket Protocol = iota
	HTTPS
	LibvirtRPC
)

// Server says how to get between a module and its server.
type Server struct {
	Protocol Protocol
	// Address is the real socket's path, or HOST:PORT.
	Address string
	// Persists means that this back end's modules retry a failed poll until api_timeout has passed.
	Persists bool
	// Crash kills the daemon and starts it again.
	Crash func(lab.T)
	// Via returns the options that send a task to the proxy instead.
	Via func(*Proxy) harness.Args
	// WithPassword, if set, returns options that name the proxy by a URL with a password in it.
	WithPassword func(proxy *Proxy, password string) harness.Args
}

func (c Case) idle() {
	if c.Idle != nil {
		c.Idle()
	}
}

// suiteOf names the folder under tests/ that must have scenarios for a module.
func suiteOf(m module.Module) string {
	if strings.HasSuffix(m.Name, "_export") || m.Name == "virt_fleet" || m.Name == "proxmox_fleet" {
		return "fleet"
	}
	switch m.Group {
	case "lxd", "incus":
		if strings.HasSuffix(m.Name, "_file") || strings.HasSuffix(m.Name, "_exec") {
			return "inside"
		}
		if slices.Contains([]string{"lxd_container", "incus_instance", "lxd_fleet", "incus_fleet"}, m.Name) {
			return "lxd"
		}
		return "lxdobjects"
	case "libvirt":
		if strings.HasPrefix(m.Name, "virt_net") {
			return "libvirtnet"
		}
	}
	return m.Group
}

func find(t *testing.T, name string) module.Module {
	all := modules.All()
	index := slices.IndexFunc(all, func(m module.Module) bool { return m.Name == name })
	require.GreaterOrEqual(t, index, 0, "no module is named %s", name)
	return all[index]
}

// Run runs all the kit's tests. It fails if one of the calling package's modules has no scenario.
func Run(t *testing.T, scenarios []Scenario) {
	lab.BeyondQuickTier(t)
	dir, err := os.Getwd()
	require.NoError(t, err)
	var meddled sync.Map
	var rehearsed atomic.Int64
	for _, m := range modules.All() {
		if suiteOf(m) != filepath.Base(dir) {
			continue
		}
		assert.True(t, slices.ContainsFunc(scenarios, func(s Scenario) bool { return s.Module == m.Name && (s.Crash || m.ReadOnly) }),
			"%s needs a fault scenario, and one with a crash if it writes", m.Name)
		t.Cleanup(func() {
			// With -run, or in the quick tier, some scenarios are not seen.
			if _, found := meddled.Load(m.Name); !found && int(rehearsed.Load()) == len(scenarios) {
				t.Errorf("no scenario of %s has meddlings", m.Name)
			}
		})
	}
	seen := map[string]bool{}
	for _, scenario := range scenarios {
		first := !seen[scenario.Module]
		seen[scenario.Module] = true
		if testing.Short() && !scenario.Quick {
			continue
		}
		t.Run(scenario.Module+" "+scenario.Name, func(t *testing.T) {
			t.Parallel()
			reference := rehearse(t, scenario)
			t.Run("interrupted", func(t *testing.T) { interrupt(t, scenario, reference) })
			if rehearsed.Add(1); len(reference.meddlings) > 0 {
				meddled.Store(scenario.Module, true)
				t.Run("meddled", func(t *testing.T) { meddle(t, scenario, reference) })
			}
			if scenario.Crash && !testing.Short() {
				t.Run("crashed", func(t *testing.T) { crash(t, scenario, reference) })
			}
			if scenario.Race && !testing.Short() {
				t.Run("raced", func(t *testing.T) { race(t, scenario, reference) })
			}
			if first && !testing.Short() {
				t.Run("dead server", func(t *testing.T) { deadServers(t, scenario) })
				t.Run("secrets", func(t *testing.T) { secrets(t, scenario) })
			}
		})
	}
}

// rehearsal records what an undisturbed run does, for comparison with the disturbed ones.
type rehearsal struct {
	calls, meddlings []string
	writes           int
	state            any
	readOnly         bool
}

func rehearse(t *testing.T, scenario Scenario) rehearsal {
	c := scenario.Setup(t)
	require.Equal(t, scenario.Module, c.Task.Module)
	proxy := NewProxy(t, c.Server, nil)
	readOnly := find(t, scenario.Module).ReadOnly
	result := proxy.Route(c.Task).OK(t)
	require.Equal(t, !readOnly, result.Changed(), "the scenario must change something, unless the module only reads")
	c.idle()
	require.NotEmpty(t, c.Planted, "the case plants no bytes")
	c.Planted.Intact(t, result)
	reference := rehearsal{calls: proxy.Calls(), writes: proxy.countWrites(), state: c.State(), readOnly: readOnly}
	for _, meddling := range c.Meddlings {
		reference.meddlings = append(reference.meddlings, meddling.Name)
	}
	require.NotEmpty(t, reference.calls, "the task went round the proxy")
	if c.Edit != nil {
		keepsText(t, c)
	}
	return reference
}
