package faults

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/brisk-virt/brisk.virt/tests/lab"
)

// crash kills and restarts the daemon during each of the scenario's writes. A re-run must then reach the same state as an
// undisturbed run, or refuse. It must never report success for a half-finished job.
func crash(t *testing.T, scenario Scenario, reference rehearsal) {
	t.Parallel()
	require.NotEmpty(t, reference.writes, "the scenario writes nothing")
	lab.OwnServers(t)
	struck := 0
	for write := range reference.writes {
		t.Run(fmt.Sprint("at write ", write), func(t *testing.T) {
			c := scenario.Setup(t)
			if crashOnce(t, c, write) {
				struck++
			}
			result := c.Task.Run(t)
			c.idle()
			c.Planted.Intact(t, result)
			if result.Failed() {
				require.NotEmpty(t, scenario.RefusalAfterCrash, "the re-run failed: %s", result.Msg())
				assert.Regexp(t, scenario.RefusalAfterCrash, result.Msg())
				return
			}
			require.Equal(t, reference.state, c.State(), "the re-run takes half a job for done")
			require.False(t, c.Task.OK(t).Changed(), "the re-run did not finish the job")
		})
	}
	require.Positive(t, struck, "the daemon was never killed")
}

func crashOnce(t *testing.T, c Case, write int) (struck bool) {
	proxy := NewProxy(t, c.Server, nil)
	defer proxy.Close()
	proxy.holdWrite(write)
	process := proxy.Route(c.Task).Start(t)
	select {
	case <-proxy.Struck:
	case <-process.Done: // the number of writes can vary
		return false
	}
	c.Server.Crash(t)
	// The proxy closes only now, so that the module cannot carry on with the new daemon.
	proxy.Close()
	process.Kill()
	c.idle()
	return true
}
