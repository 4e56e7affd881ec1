package faults

import (
	"net"
	"os"
	"path/filepath"
	"slices"
	"sync"

	"github.com/stretchr/testify/require"

	"github.com/brisk-virt/brisk.virt/tests/harness"
	"github.com/brisk-virt/brisk.virt/tests/lab"
)

// Fault is what the proxy does to one call.
type Fault string

// The faults. Drop, LoseReply, Stall and HoldReply interrupt a call to a healthy server. The rest imitate a broken server.
const (
	Pass      Fault = ""
	Drop      Fault = "dropped"
	LoseReply Fault = "reply lost"
	Stall     Fault = "stalled"
	// HoldReply lets the call through and withholds the answer, so that the module can be killed there.
	HoldReply Fault = "killed"
	Drip      Fault = "slow"
	ErrorPage Fault = "error page"
	Truncate  Fault = "truncated"
	Flood     Fault = "oversized"
	Redirect  Fault = "redirected"
	// inFlight closes Struck as soon as the call has been forwarded, and withholds the answer.
	inFlight Fault = "in flight"
)

// Proxy stands between a module and its server.
type Proxy struct {
	// Address is the proxy's socket path or HOST:PORT, and CAFile its certificate for HTTPS.
	Address, CAFile string
	// Struck is closed when a fault has taken effect.
	Struck chan struct{}

	server   Server
	decide   func(call int) Fault
	listener net.Listener
	closed   chan struct{}
	strike   func()
	stop     func()

	mu    sync.Mutex
	calls []string
	last  string
	wrote bool
	// writes counts the calls that change something, and held is the one among them that holdWrite picked, from 1.
	writes, held int
	redirected   bool
}

// NewProxy starts a proxy. Decide, unless nil, picks the fault of each call by its number
// from 0. A call that only repeats the one before it, as in polling, keeps the number.
func NewProxy(t lab.T, server Server, decide func(call int) Fault) *Proxy {
	p := &Proxy{server: server, decide: decide, Struck: make(chan struct{}), closed: make(chan struct{})}
	p.strike = sync.OnceFunc(func() { close(p.Struck) })
	// The path of t.TempDir can be too long for a socket.
	dir, err := os.MkdirTemp("/tmp", "brisk-proxy-")
	require.NoError(t, err)
	if server.Protocol == HTTPS {
		p.listener, err = net.Listen("tcp", "127.0.0.1:0")
	} else {
		p.listener, err = net.Listen("unix", filepath.Join(dir, "socket"))
	}
	require.NoError(t, err)
	p.Address = p.listener.Addr().String()
	p.stop = sync.OnceFunc(func() {
		close(p.closed)
		_ = p.listener.Close()
	})
	t.Cleanup(func() {
		p.Close()
		_ = os.RemoveAll(dir)
	})
	if server.Protocol == LibvirtRPC {
		go p.serveRPC()
	} else {
		p.serveHTTP(t, dir)
	}
	return p
}

// Close refuses further connections, and ends those that a fault holds.
func (p *Proxy) Close() { p.stop() }

// Route returns the task, sent through the proxy.
func (p *Proxy) Route(task harness.Task) harness.Task { return task.With(p.server.Via(p)) }

// Calls names the calls so far.
func (p *Proxy) Calls() []string {
	p.mu.Lock()
	defer p.mu.Unlock()
	return slices.Clone(p.calls)
}

func (p *Proxy) countWrites() int {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.writes
}

// holdWrite makes the proxy close Struck while the server works on the given write. Writes are counted from 0.
func (p *Proxy) holdWrite(write int) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.held = write + 1
}

func (p *Proxy) flag(flag *bool) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return *flag
}

// admit records a call and picks its fault. The content distinguishes a repeated call from a new one of the same name.
func (p *Proxy) admit(name, content string, write bool) Fault {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.last != name+content {
		p.calls, p.last = append(p.calls, name), name+content
		if write {
			p.writes++
		}
	}
	fault := Pass
	if write && p.writes == p.held {
		fault = inFlight
	} else if p.decide != nil {
		fault = p.decide(len(p.calls) - 1)
	}
	p.wrote = p.wrote || write && (fault == Pass || fault == LoseReply || fault == HoldReply)
	return fault
}
