package faults

import (
	"github.com/brisk-virt/brisk.virt/tests/harness"
	"github.com/brisk-virt/brisk.virt/tests/lab"
)

// Libvirt returns the Server for a libvirt daemon.
func Libvirt(daemon *lab.Libvirtd) Server {
	return Server{
		Protocol: LibvirtRPC, Address: daemon.Socket, Crash: daemon.Crash,
		Via: func(proxy *Proxy) harness.Args { return harness.Args{"uri": lab.SocketURI(proxy.Address)} },
		WithPassword: func(proxy *Proxy, password string) harness.Args {
			return harness.Args{"uri": "qemu+unix://admin:" + password + "@/system?socket=" + proxy.Address}
		},
	}
}
