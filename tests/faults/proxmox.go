package faults

import (
	"fmt"
	"time"

	"github.com/brisk-virt/brisk.virt/tests/harness"
	"github.com/brisk-virt/brisk.virt/tests/lab"
	"github.com/brisk-virt/brisk.virt/tests/pvesim"
)

// Proxmox returns the Server for a simulated cluster.
func Proxmox(sim *pvesim.Server) Server {
	return Server{
		Protocol: HTTPS, Persists: true, Address: fmt.Sprintf("%s:%d", sim.Host, sim.Port),
		Via: func(proxy *Proxy) harness.Args {
			return harness.Args{"api_host": proxy.Address, "validate_certs": false}
		},
		WithPassword: func(proxy *Proxy, password string) harness.Args {
			return harness.Args{"api_host": "https://root:" + password + "@" + proxy.Address}
		},
		// The write has only just been sent, and some writes start no task.
		Crash: func(lab.T) {
			defer sim.HoldTasks("")()
			sim.AwaitTask(time.Second)
			sim.Crash()
		},
	}
}
