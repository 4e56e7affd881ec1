package lxdobjects_test

import (
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/brisk-virt/brisk.virt/tests/faults"
	"github.com/brisk-virt/brisk.virt/tests/harness"
	"github.com/brisk-virt/brisk.virt/tests/lab"
)

func TestRandomHistoryOfSnapshotsBackupsAndFiles(t *testing.T) {
	lab.Slow(t)
	onBoth(t, func(t *testing.T, s site) {
		h := &dataHistory{thing: s.volume(), instance: s.instance("default", args{"source": busybox}), dest: filepath.Join(t.TempDir(), "data.tar.gz")}
		h.byHand(nil)
		h.snapshots = []thing{h.snapshotOfVolume(), h.snapshotOfVolume(), s.snapshot(h.instance)}
		h.inVolume, h.inSnapshot = plantFile(t, h.folder()), map[string]faults.Planted{}
		inInstance := plantFile(t, filepath.Dir(h.file()))
		objects, backups := s.watch(h.path, h.snapshots[0].path, h.snapshots[1].path, h.snapshots[2].path), s.backupState(h.path, h.dest)
		faults.History{
			Share: 8, State: func() any { return []any{objects(), backups(), h.fileState()} }, Disturb: h.disturb,
			Planted: func() faults.Planted { return s.bystanders().With(h.inVolume).With(inInstance) },
			Next: func(random *rand.Rand) (harness.Task, func()) {
				return faults.Pick(random, h.randomSnapshot, h.randomSnapshot, h.randomFile, h.randomBackup)(random)
			},
		}.Play(t)
	})
}

// dataHistory is a volume, with what it holds now and in each snapshot, and a stopped instance.
type dataHistory struct {
	thing
	instance, dest string
	snapshots      []thing
	inVolume       faults.Planted
	inSnapshot     map[string]faults.Planted
}

func (h *dataHistory) file() string {
	return filepath.Join(h.Dir, "storage-pools/default/containers", h.instance, "rootfs/mnt/it")
}

func (h *dataHistory) fileState() []any {
	info, err := os.Stat(h.file())
	if err != nil {
		return nil
	}
	content, err := os.ReadFile(h.file())
	require.NoError(h.t, err)
	return []any{string(content), info.Mode()}
}

func (h *dataHistory) disturb(random *rand.Rand) {
	switch snapshot := faults.Pick(random, h.snapshots[:2]...); {
	case random.IntN(2) == 0:
		h.inVolume = plantFile(h.t, h.folder())
		require.NoError(h.t, os.RemoveAll(faults.Pick(random, h.dest, h.file())))
	case h.inSnapshot[snapshot.name] != nil:
		harness.Predicts(h.t, snapshot.want(args{"state": "restored"}), h.state)
		h.inVolume = h.inSnapshot[snapshot.name]
	default:
		snapshot.byHand(nil)
		h.inSnapshot[snapshot.name] = h.inVolume
	}
}

func (h *dataHistory) randomSnapshot(random *rand.Rand) (harness.Task, func()) {
	snapshot := faults.Pick(random, h.snapshots...)
	if random.IntN(3) == 0 {
		delete(h.inSnapshot, snapshot.name)
		return snapshot.want(absent), func() { assert.Nil(h.t, snapshot.state()) }
	}
	if h.inSnapshot[snapshot.name] == nil {
		h.inSnapshot[snapshot.name] = h.inVolume
	}
	expiry := faults.Pick(random, "never", "2131-05-01T10:00:00Z", "2132-05-01T10:00:00Z")
	return snapshot.want(args{"expiry": expiry}), func() {
		if expiry == "never" {
			assert.True(h.t, snapshot.at("expires_at") == nil || snapshot.time("expires_at").IsZero())
		} else {
			assert.Equal(h.t, expiry, snapshot.at("expires_at"))
		}
	}
}

func (h *dataHistory) randomFile(random *rand.Rand) (harness.Task, func()) {
	task := h.task("file", args{"instance": h.instance, "dest": "/mnt/it"})
	if random.IntN(4) == 0 {
		return task.With(absent), func() { assert.Nil(h.t, h.fileState()) }
	}
	content, mode := faults.Pick(random, "", "plain\n", faults.AwkwardText), faults.Pick(random, "0600", "0755")
	return task.With(args{"content": content, "mode": mode}), func() {
		assert.Equal(h.t, []any{content, map[string]os.FileMode{"0600": 0o600, "0755": 0o755}[mode]}, h.fileState())
	}
}

// randomBackup expects the volume's present bytes in a new file, and an old file left alone.
func (h *dataHistory) randomBackup(*rand.Rand) (harness.Task, func()) {
	ledger := func() string {
		found, _ := exec.Command("tar", "-xOf", h.dest, "backup/volume/ledger.txt").Output() // A missing backup holds nothing.
		return string(found)
	}
	expected := ledger()
	if expected == "" {
		expected = h.inVolume[filepath.Join(h.folder(), "ledger.txt")].Bytes
	}
	return h.task("backup", args{"pool": "default", "volume": h.name, "dest": h.dest}), func() { assert.Equal(h.t, expected, ledger()) }
}
