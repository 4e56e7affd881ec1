package libvirt_test

import (
	"testing"

	"github.com/brisk-virt/brisk.virt/tests/faults"
	"github.com/brisk-virt/brisk.virt/tests/lab"
)

type addScenario func(faults.Scenario, func(site) faults.Case)

func TestFaults(t *testing.T) {
	t.Parallel()
	var scenarios []faults.Scenario
	addOn := func(newSite func(*testing.T) site) addScenario {
		return func(scenario faults.Scenario, setup func(site) faults.Case) {
			scenario.Setup = func(t *testing.T) faults.Case {
				s := newSite(t)
				c := setup(s)
				c.Server = faults.Libvirt(s.Libvirtd)
				return c
			}
			scenarios = append(scenarios, scenario)
		}
	}
	// A deletion reads all of a daemon's objects, so the number of its calls is only stable on a daemon of its own.
	add, addAlone := addOn(func(t *testing.T) site { return site{lab.Libvirt(t), t} }), addOn(private)
	storageScenarios(t, add, addAlone)
	guestScenarios(add, addAlone)
	specScenarios(add)
	faults.Run(t, scenarios)
}
