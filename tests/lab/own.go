package lab

import (
	"sync"
	"testing"
)

// pool holds one server of each kind, started when it is first asked for.
type pool struct {
	// owner is what the servers' lives are tied to. Nil means the process.
	owner   T
	mu      sync.Mutex
	servers map[string]any
}

var (
	sharedPool pool
	// ownPools maps the names of tests to their pools.
	ownPools sync.Map
)

// OwnServers gives a test and its subtests servers of their own from LXD, Incus and Libvirt, which they may kill.
func OwnServers(t *testing.T) {
	ownPools.Store(t.Name(), &pool{owner: t})
	t.Cleanup(func() { ownPools.Delete(t.Name()) })
}

func poolOf(t T) *pool {
	if own, found := inherited(&ownPools, t); found {
		return own.(*pool)
	}
	return &sharedPool
}

// pooled returns the test's server of a kind.
func pooled[S any](t T, kind string, start func(T) *S) *S {
	t.Helper()
	if kind != KindLXD {
		kind += " " + string(VersionsOf(t))
	}
	p := poolOf(t)
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.servers == nil {
		p.servers = map[string]any{}
	}
	if p.servers[kind] == nil {
		owner := Shared(t)
		if p.owner != nil {
			owner = ownedT{t, p.owner}
		}
		p.servers[kind] = start(owner)
	}
	return p.servers[kind].(*S)
}
