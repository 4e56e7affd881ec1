package faults

import (
	"github.com/brisk-virt/brisk.virt/tests/harness"
	"github.com/brisk-virt/brisk.virt/tests/lab"
)

// LXD returns the Server for an LXD or Incus daemon.
func LXD(server *lab.Server) Server {
	return Server{
		Protocol: HTTPOverSocket, Address: server.Socket, Crash: server.Crash,
		Via: func(proxy *Proxy) harness.Args { return harness.Args{"url": "unix:" + proxy.Address} },
		WithPassword: func(_ *Proxy, password string) harness.Args {
			return harness.Args{"url": "https://admin:" + password + "@127.0.0.1:0"}
		},
	}
}
