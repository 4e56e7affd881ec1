package libvirt_test

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/brisk-virt/brisk.virt/tests/faults"
	"github.com/brisk-virt/brisk.virt/tests/harness"
	"github.com/brisk-virt/brisk.virt/tests/lab"
)

func TestRandomHistoryOfSnapshots(t *testing.T) {
	lab.Slow(t)
	t.Parallel()
	for _, kind := range []string{"internal", "external"} {
		t.Run(kind, func(t *testing.T) {
			s := shared(t)
			h := &snapshotHistory{guest: s.guest(), pool: s.pool().started(), kind: kind, inSnapshot: map[string]faults.Planted{}}
			h.specified("present", args{"disks": []args{h.pool.disk("a.qcow2", args{"size": "1M"})}}).OK(t)
			h.inDisk = h.plantInDisk()
			faults.History{
				Share: 10, Length: 10, State: func() any { return []any{h.snapshots(), h.pool.fileNames()} },
				Planted: func() faults.Planted { return h.inDisk }, Disturb: h.disturb,
				Next: func(random *rand.Rand) (harness.Task, func()) {
					return faults.Pick(random, h.randomSpec, h.randomSnapshot, h.randomSnapshot)(random)
				},
			}.Play(t)
		})
	}
}

// snapshotHistory is a guest from a spec, with what its disk holds now and in each snapshot.
type snapshotHistory struct {
	guest
	pool       pool
	kind       string
	inDisk     faults.Planted
	inSnapshot map[string]faults.Planted
}

func (h *snapshotHistory) names() []string { return slices.Sorted(maps.Keys(h.inSnapshot)) }

func (h *snapshotHistory) disturb(random *rand.Rand) {
	// libvirt 9.0 cannot revert to an external snapshot.
	if h.kind == "internal" && len(h.inSnapshot) > 0 && random.IntN(2) == 0 {
		name := faults.Pick(random, h.names()...)
		harness.Predicts(h.t, h.wantSnapshot(name, args{"state": "reverted"}), h.snapshots)
		h.inDisk = h.inSnapshot[name]
		return
	}
	h.try("destroy "+h.name, "setmaxmem --config --size 20M "+h.name)
	h.inDisk = h.plantInDisk()
}

func (h *snapshotHistory) randomSpec(random *rand.Rand) (harness.Task, func()) {
	memory, state := faults.Pick(random, 16, 24), faults.Pick(random, "running", "destroyed", "present")
	spec := args{"memory": fmt.Sprint(memory, "MiB"), "disks": []args{h.pool.disk("a.qcow2", args{"size": "1M"})}}
	running := state == "running" || state == "present" && h.power() == "running"
	return h.specified(state, spec), func() {
		assert.Contains(h.t, h.stored(), fmt.Sprintf("<memory unit='KiB'>%d<", memory<<10))
		assert.Equal(h.t, running, h.power() == "running")
	}
}

func (h *snapshotHistory) randomSnapshot(random *rand.Rand) (harness.Task, func()) {
	name, options, power := faults.Pick(random, "one", "two", "three"), args{"type": h.kind}, h.power()
	if random.IntN(2) == 0 {
		options = args{"state": "absent"}
		delete(h.inSnapshot, name)
	} else if h.inSnapshot[name] == nil {
		h.inSnapshot[name] = h.inDisk
	}
	return h.wantSnapshot(name, options), func() {
		assert.ElementsMatch(h.t, h.names(), strings.Fields(h.try("snapshot-list --name "+h.name)))
		assert.Equal(h.t, power, h.power())
		assert.Len(h.t, h.pool.fileNames(), 1+map[string]int{"external": len(h.inSnapshot)}[h.kind])
	}
}
