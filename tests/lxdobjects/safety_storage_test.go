package lxdobjects_test

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/brisk-virt/brisk.virt/tests/harness"
	"github.com/brisk-virt/brisk.virt/tests/lab"
)

func TestSafetyPoolWithOtherFilesIsKept(t *testing.T) {
	onBoth(t, func(t *testing.T, s site) {
		pool, folder := s.poolInFolder()
		planted := plantFile(t, folder).With(plantFile(t, filepath.Join(folder, "custom/default_forgotten")))
		pool.blocked(forced, "would erase: custom/default_forgotten, ledger.txt")
		planted.Intact(t)

		require.NoError(t, os.Remove(filepath.Join(folder, "ledger.txt")))
		require.NoError(t, os.Remove(filepath.Join(folder, "custom/default_forgotten/ledger.txt")))
		user := s.instanceOn(args{"source": folder})
		pool.blocked(absent, `in use by instance "`+user+`"`)
		s.Query(t, "DELETE", "/1.0/instances/"+user, nil, nil)
		deleted := pool.converges(absent)
		require.Equal(t, []string{"all that is in its source " + folder}, deleted.Strings("diff", "before", "erased"))
		require.Empty(t, deleted.Warnings())
	})
}

func TestSafetyPoolOnAClusterSaysWhereItCannotLook(t *testing.T) {
	t.Parallel()
	first, _ := sharedCluster(t)
	pool, near, far := site{first, t}.pool(), lab.SharedDir(t, "pool"), lab.SharedDir(t, "pool")
	pool.want(args{"driver": "dir", "member_config": args{"m1": args{"source": near}, "m2": args{"source": far}}}).OK(t)
	pool.foresees(args{"member_config": args{"m2": args{"source": "(hidden, changed)"}}}, `member "m2"`, "placeholder")
	pool.unchanged(args{"member_config": args{"m2": args{"source": filepath.Dir(far) + "/********"}}})
	planted := plantFile(t, near)
	pool.blocked(absent, near+` on member "m1" holds files`)
	planted.Intact(t)

	require.NoError(t, os.Remove(filepath.Join(near, "ledger.txt")))
	deleted := pool.converges(absent)
	require.Contains(t, deleted.Warnings(), far+` on member "m2" with any other data`)
	require.Len(t, deleted.Strings("diff", "before", "erased"), 2)
}

func TestSafetyPoolIsNotCreatedOnData(t *testing.T) {
	lab.Need(t, lab.Program("mkswap") != "" && lab.Program("blkid") != "", "mkswap and blkid")
	onBoth(t, func(t *testing.T, s site) {
		pool, folder := s.pool(), lab.SharedDir(t, "pool")
		planted := plantFile(t, folder)
		for _, driver := range []string{"dir", "btrfs"} {
			pool.blocked(args{"driver": driver, "config": args{"source": folder}}, "is not empty", "ledger.txt")
		}
		planted.Intact(t)

		// A file stands in for a device, which the lab does not have.
		device := saved(t, make([]byte, 1<<20))
		require.NoError(t, exec.Command(lab.Program("mkswap"), device).Run())
		pool.blocked(args{"driver": "zfs", "config": args{"source": device}}, "holds data (swap)")
		wipe := pool.want(args{"driver": "zfs", "config": args{"source": device, "source.wipe": true}})
		require.Equal(t, []string{"all that is in its source " + device}, wipe.InCheckMode().OK(t).Strings("diff", "before", "erased"))
	})
}

func TestSafetyBlockVolumeIsMeasuredBeforeAResize(t *testing.T) {
	onBoth(t, func(t *testing.T, s site) {
		v := s.volume()
		v.byHand(args{"content_type": "block", "config": args{"size": "1MiB"}})
		require.NoError(t, os.Truncate(filepath.Join(v.folder(), "root.img"), 8<<20))
		v.foresees(config("size", "4MiB"), "its disk has 8.00MiB", "could lose data")
		v.converges(config("size", "8MiB"))
	})
}

// The lab has no driver that puts each volume on a block device.
func TestSafetyBlockDeviceWithoutASizeNeverShrinks(t *testing.T) {
	t.Parallel()
	for _, fields := range []string{`"content_type": "block"`, `"content_type": "filesystem", "config": {"block.filesystem": "ext4"}`} {
		volume := harness.Task{Module: "incus_storage_volume", Args: args{"name": "data", "pool": "fast", "url": fakeServer(t, map[string]string{
			"GET /1.0":                    `{"type": "sync", "metadata": {"api_version": "1.0"}}`,
			"GET /1.0/storage-pools/fast": `{"type": "sync", "metadata": {"name": "fast", "driver": "lvm", "config": {"source": "vg0"}}}`,
			"GET /1.0/storage-pools/fast/volumes/custom/data": `{"type": "sync", "metadata": {"name": "data", ` + fields + `}}`,
		})}}.InCheckMode()
		volume.With(config("size", "5GiB")).Fails(t, "its size is 10GiB", "could lose data")
		require.True(t, volume.With(config("size", "10GiB")).OK(t).Changed())
	}
}

// The lab has no driver with loop files, so a fake describes the pool. It takes no write.
func TestSafetyLoopFileIsMeasuredBeforeAResize(t *testing.T) {
	t.Parallel()
	grown := filepath.Join(t.TempDir(), "fast.img")
	require.NoError(t, os.WriteFile(grown, make([]byte, 8<<20), 0o600))
	for _, source := range []string{grown, "/out/of/sight/fast.img"} {
		pool := harness.Task{Module: "incus_storage_pool", Args: args{"name": "fast", "url": fakeServer(t, map[string]string{
			"GET /1.0": `{"type": "sync", "metadata": {"api_version": "1.0"}}`,
			"GET /1.0/storage-pools/fast": fmt.Sprintf(`{"type": "sync", "metadata":
				{"name": "fast", "driver": "btrfs", "status": "Created", "config": {"source": %q, "size": "2MiB"}}}`, source),
			"GET /1.0/storage-pools/fast/resources": `{"type": "sync", "metadata": {"space": {"total": 8388608}}}`,
		})}}
		pool.With(config("size", "4MiB")).Fails(t, "has 8.00MiB", "could lose data")
		pool.With(config("size", nil)).Fails(t, "cannot be unset")
		require.True(t, pool.With(config("size", "16MiB")).InCheckMode().OK(t).Changed())
	}
}

func TestSafetyHalfMadePoolOrNetworkIsRefused(t *testing.T) {
	lab.Slow(t)
	onBoth(t, func(t *testing.T, s site) {
		pool, folder := s.poolInFolder()
		network := s.network()
		network.byHand(args{"type": "macvlan", "config": args{"parent": "lxdbr0"}})
		planted := plantFile(t, folder)
		s.sql("UPDATE storage_pools_nodes SET state = 0 WHERE storage_pool_id IN (SELECT id FROM storage_pools WHERE name = '%s')", pool.name)
		s.sql("UPDATE networks_nodes SET state = 0 WHERE network_id IN (SELECT id FROM networks WHERE name = '%s')", network.name)
		for _, o := range []thing{pool, network} {
			o.refuses(nil, "is half made", "state absent")
			o.converges(absent)
		}
		planted.Intact(t)
	})
}

func TestSafetyPoolThatADeadDaemonOnlyRecordedIsRefused(t *testing.T) {
	lab.Slow(t)
	lab.OwnServers(t)
	onBoth(t, func(t *testing.T, s site) {
		recorded, used := s.pool(), s.pool()
		for _, pool := range []thing{recorded, used} {
			pool.byHand(args{"driver": "dir"})
		}
		s.profile().byHand(args{"devices": args{"root": args{"type": "disk", "path": "/", "pool": used.name}}})
		s.sql("UPDATE storage_pools_nodes SET state = 0 WHERE storage_pool_id IN (SELECT id FROM storage_pools WHERE name = '%s')", recorded.name)
		s.sql("UPDATE storage_pools_config SET value = value || '-gone' WHERE key = 'source' AND value NOT LIKE '%%/default'")
		s.Crash(t)
		require.Equal(t, "Unavailable", recorded.at("status"))

		recorded.refuses(nil, "is half made", "state absent")
		require.Contains(t, used.want(nil).OK(t).Warnings(), "unavailable")
		recorded.converges(absent)
		recorded.converges(args{"driver": "dir"})
		require.Equal(t, "Created", recorded.at("status"))
	})
}

func TestSafetyVolumeThatADeadDaemonBeganIsRefused(t *testing.T) {
	onBoth(t, func(t *testing.T, s site) {
		const mark = "user.brisk.unfinished"
		begun := func(pid any) thing {
			v := s.volume()
			v.byHand(config(mark, fmt.Sprint("none ", pid)))
			return v
		}
		var server harness.Result
		s.Query(t, "GET", "/1.0", nil, &server)
		confirmed := begun(int(server.At("environment", "server_pid").(float64)))
		confirmed.converges(nil)
		require.Nil(t, confirmed.at("config", mark))

		doubtful := begun(0)
		planted := plantFile(t, doubtful.folder())
		doubtful.foresees(nil, "may be half made", mark)
		doubtful.converges(config(mark, nil))
		planted.Intact(t)
	})
}
