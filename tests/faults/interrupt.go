package faults

import (
	"fmt"
	"reflect"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/brisk-virt/brisk.virt/tests/harness"
)

// impatient shortens the wait for a stalled call. On a busy machine a healthy call may then time out too, which is just
// another interruption.
var impatient = harness.Args{"api_timeout": 1}

// interrupt breaks each call of the scenario in four ways: it drops the request, loses the reply, stalls the call, or kills
// the module after it. The failure must report any change, and a plain re-run must reach the same state as an undisturbed
// run.
func interrupt(t *testing.T, scenario Scenario, reference rehearsal) {
	kinds := []Fault{Drop, LoseReply, Stall, HoldReply}
	if testing.Short() {
		kinds = []Fault{LoseReply}
	}
	for _, fault := range kinds {
		t.Run(string(fault), func(t *testing.T) {
			t.Parallel()
			struck := 0
			for call := 0; call < len(reference.calls) && !t.Failed(); {
				t.Run(fmt.Sprint("from call ", call), func(t *testing.T) {
					c := scenario.Setup(t)
					// If an interruption left the objects untouched, the next one reuses them.
					for touched := false; !touched && call < len(reference.calls); call++ {
						var hit bool
						t.Logf("call %d, %s: %s", call, reference.calls[call], fault)
						if touched, hit = interruptOnce(t, c, fault, call); hit {
							struck++
						}
					}
					result := c.Task.OK(t)
					c.idle()
					c.Planted.Intact(t, result)
					require.Equal(t, reference.state, c.State(), "the re-run ends elsewhere than an undisturbed run")
					require.False(t, c.Task.OK(t).Changed(), "the re-run did not finish the job")
				})
			}
			require.Positive(t, struck, "no fault took effect")
		})
	}
}

func interruptOnce(t *testing.T, c Case, fault Fault, at int) (touched, struck bool) {
	before := c.State()
	proxy := NewProxy(t, c.Server, func(call int) Fault {
		// A stall affects all later calls too. If the server still answered those, the module would keep waiting for its
		// write.
		if call == at || fault == Stall && call > at {
			return fault
		}
		return Pass
	})
	defer proxy.Close()
	task := proxy.Route(c.Task)
	if fault == Stall || (c.Server.Persists && fault != HoldReply) {
		task = task.With(impatient)
	}
	process := task.Start(t)
	if fault == HoldReply {
		select {
		case <-proxy.Struck:
			// The test does not wait for the server here, because the re-run must cope with a job that is still going.
			process.Kill()
			return proxy.flag(&proxy.wrote) || !reflect.DeepEqual(before, c.State()), true
		case <-process.Done: // the number of calls can vary
		}
	}
	result := process.Result(t)
	c.idle()
	c.Planted.Intact(t, result)
	touched = !reflect.DeepEqual(before, c.State())
	if touched {
		require.True(t, result.Changed(), "the server changed, but the result denies it: %s", result)
	}
	if result.Failed() {
		for _, action := range result.Actions() {
			require.Contains(t, result.Msg(), action, "the failure does not say what was done")
		}
		require.True(t, strings.Contains(result.Msg(), proxy.Address) || fault == Stall, "the failure does not name the endpoint: %s", result.Msg())
	}
	select {
	case <-proxy.Struck:
		struck = true
	default:
	}
	return touched || proxy.flag(&proxy.wrote), struck
}
