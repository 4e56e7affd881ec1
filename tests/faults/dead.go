package faults

import (
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// deadServers runs the module against servers that refuse connections, never answer or answer with nonsense.
func deadServers(t *testing.T, scenario Scenario) {
	t.Parallel()
	c := scenario.Setup(t)
	const cutOff, nonsense = "closed|reset|broken pipe|EOF", "not .*libvirt|not .*API|exceeds"
	causes := map[Fault]string{
		Stall: "api_timeout", Drip: "api_timeout", Drop: cutOff, Truncate: cutOff, ErrorPage: nonsense, Flood: nonsense, Pass: "refused|does not exist|no such file",
	}
	if c.Server.Protocol != LibvirtRPC {
		causes[Redirect], causes[Flood], causes[ErrorPage] = "redirect", "exceeds", "404"
	}
	for fault, cause := range causes {
		proxy := NewProxy(t, c.Server, func(int) Fault { return fault })
		task := proxy.Route(c.Task)
		switch fault {
		case Pass: // stands for a refused connection
			proxy.Close()
		case Stall, Drip:
			task = task.With(impatient)
		}
		result := task.Start(t).Result(t)
		proxy.Close()
		require.True(t, result.Failed(), "%s: %s", fault, result)
		assert.Contains(t, result.Msg(), proxy.Address, fault)
		assert.Regexp(t, cause, result.Msg(), fault)
		assert.NotContains(t, result.Msg(), "<html>", fault)
		assert.False(t, result.Changed(), fault)
		assert.False(t, proxy.flag(&proxy.redirected), "the module followed a redirect to another host")
	}

	proxy := NewProxy(t, c.Server, func(int) Fault { return Stall })
	process := proxy.Route(c.Task).Start(t)
	select {
	case <-proxy.Struck:
	case <-process.Done:
	}
	require.NoError(t, process.Process.Signal(syscall.SIGTERM))
	assert.Contains(t, process.Result(t).Msg(), "stopped by a signal")
}
