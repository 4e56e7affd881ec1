package lxd_test

import (
	"testing"

	"github.com/canonical/lxd/shared/api"
	"github.com/stretchr/testify/assert"
)

func TestSourceReachesTheServerWhole(t *testing.T) {
	t.Parallel()
	pulled := func(server string) args {
		return args{"type": "image", "mode": "pull", "protocol": "simplestreams", "server": server, "alias": "debian/12"}
	}
	oci := args{"type": "image", "mode": "pull", "protocol": "oci", "server": "https://registry.example.org", "alias": "nginx:1", "future_key": args{"n": 1.0}}
	for _, c := range []struct {
		kind        string
		given, sent any
	}{
		{"incus", oci, oci},
		{"incus", "images:debian/12", pulled("https://images.linuxcontainers.org")},
		{"lxd", args{"alias": "images:debian/12"}, pulled("https://images.lxd.canonical.com")},
		{"lxd", args{"alias": "22.04", "server": "https://example.org", "protocol": "lxd"},
			args{"type": "image", "mode": "pull", "protocol": "lxd", "server": "https://example.org", "alias": "22.04"}},
	} {
		f := newFake(t, 0)
		f.set(func() { f.kind, f.unfinished = c.kind, 2 })
		task := f.task(args{"source": c.given, "type": "virtual-machine"})
		assert.Equal(t, []string{"create", "start"}, task.OK(t).Actions())
		assert.False(t, task.OK(t).Changed(), "keys that the server adds are no drift")
		f.set(func() {
			assert.Equal(t, c.sent, f.created["source"])
			assert.Equal(t, "virtual-machine", f.created["type"])
		})
	}
}

func TestLongDownloadReportsItsProgress(t *testing.T) {
	t.Parallel()
	f := newFake(t, 0)
	f.set(func() { f.unfinished = 1 << 30 })
	result := f.task(args{"source": "images:debian/12", "operation_timeout": 1}).Fails(t, "download: rootfs: 42%", "operation_timeout", f.socket)
	assert.True(t, result.Changed())
}

func TestStatuses(t *testing.T) {
	t.Parallel()
	assert.False(t, newFake(t, api.Ready).task(nil).OK(t).Changed())

	newFake(t, api.Stopping).task(args{"timeout": 1}).Fails(t, "still Stopping after 1 s")
	f := newFake(t, 199)
	f.task(nil).Fails(t, "unknown status", "199", f.socket)
}

func TestVirtualMachineStopsBeforeItsUpdate(t *testing.T) {
	t.Parallel()
	f := newFake(t, api.Running)
	f.task(args{"state": "stopped", "config": args{"security.secureboot": false}}).OK(t)
	f.set(func() { assert.Equal(t, []string{"stop", "update while Stopped"}, f.writes) })
}
