package lxd_test

import (
	"os"
	"path/filepath"

	"github.com/canonical/lxd/shared/api"
	"github.com/stretchr/testify/require"

	"github.com/brisk-virt/brisk.virt/tests/faults"
)

// markKey is where the modules note a job that has begun.
const markKey = "user.brisk.unfinished"

// file is where a file of the instance's root lies in the dir pool.
func (g guest) file(name string) string {
	folder := g.name
	if g.project != "default" {
		folder = g.project + "_" + g.name
	}
	return filepath.Join(g.Dir, "storage-pools/default/containers", folder, "rootfs", name)
}

func (g guest) snapshotFile(snapshot, name string) string {
	return filepath.Join(g.Dir, "storage-pools/default/containers-snapshots", g.name, snapshot, "rootfs", name)
}

func contentOf(path string) string {
	content, _ := os.ReadFile(path) // a missing file has lost its bytes
	return string(content)
}

func (s site) plantAt(path string) faults.Planted {
	known := faults.KnownBytes()
	require.NoError(s.t, os.MkdirAll(filepath.Dir(path), 0o755))
	require.NoError(s.t, os.WriteFile(path, []byte(known), 0o644))
	return faults.Planted{path: {Bytes: known, Read: func() string { return contentOf(path) }}}
}

// plant puts known bytes on the instance's disk, and in a secret of its configuration.
func (g guest) plant() faults.Planted {
	secret := faults.KnownBytes()
	g.set("user.DB_PASSWORD", secret)
	return g.plantAt(g.file("data")).With(faults.Planted{g.name + "'s password": {Bytes: secret, Secret: true, Read: func() string {
		if instance := g.get(); instance != nil {
			return instance.Config["user.DB_PASSWORD"]
		}
		return ""
	}}})
}

// empty makes the instance without an image, which is quick.
func (g guest) empty() guest {
	g.Query(g.t, "POST", "/1.0/instances?project="+g.project, args{"name": g.name, "source": args{"type": "none"}}, nil)
	return g
}

func (g guest) set(key, value string) {
	g.edit(func(settings *api.InstancePut) { settings.Config[key] = value })
}

func (g guest) attach(name string, device map[string]string) {
	g.edit(func(settings *api.InstancePut) { settings.Devices[name] = device })
}

// snapshot takes a snapshot with the client, and plants bytes that only it holds.
func (g guest) snapshot(name string) faults.Planted {
	g.Query(g.t, "POST", g.path("/snapshots"), args{"name": name}, nil)
	return g.plantAt(g.snapshotFile(name, "past"))
}

// plantedVolume makes a custom volume, and returns a disk device for it.
func (s site) plantedVolume() (map[string]string, faults.Planted) {
	name := unique("v")
	s.Query(s.t, "POST", "/1.0/storage-pools/default/volumes/custom", args{"name": name}, nil)
	return map[string]string{"type": "disk", "pool": "default", "source": name, "path": "/" + name},
		s.plantAt(filepath.Join(s.Dir, "storage-pools/default/custom", "default_"+name, "data"))
}
