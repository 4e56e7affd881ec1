package volume

import (
	"testing"

	"github.com/beevik/etree"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/brisk-virt/brisk.virt/pkg/libvirt/storage"
	"github.com/brisk-virt/brisk.virt/pkg/module"
)

// LVM and Ceph cannot run where the tests do, so only the plans are tested.
func TestPlansKeepToWhatThePoolCanDo(t *testing.T) {
	const gib = 1 << 30
	plan := func(kind string, have snapshot, upload string, capacity uint64) error {
		definition := etree.NewElement("pool")
		definition.CreateAttr("type", kind)
		have.pool, have.usage = &storage.Pool{Definition: definition}, &storage.Usage{}
		v := &Wish{run: new(module.Run), Operation: Create, definition: etree.NewElement("volume")}
		v.upload, v.capacity = upload, capacity
		planned, err := v.Plan(have)
		require.True(t, err != nil || len(planned.Steps) == 1)
		return err
	}
	raw, image := snapshot{file: uploadFile{size: gib, format: "raw"}}, snapshot{file: uploadFile{size: gib, capacity: 2 * gib, format: "qcow2"}}
	require.NoError(t, plan("logical", raw, "a.img", 8*gib))
	require.NoError(t, plan("logical", image, "a.qcow2", 0))
	assert.Greater(t, image.file.roomOnDevice(), uint64(2*gib))
	require.ErrorContains(t, plan("logical", image, "a.qcow2", 8*gib), "convert a.qcow2 to raw")
	require.ErrorContains(t, plan("rbd", raw, "a.img", 0), "cannot upload to a pool of type rbd")

	existing := snapshot{volume: &storage.Volume{Type: "block", Capacity: gib}}
	require.ErrorContains(t, plan("logical", existing, "", 2*gib), "lvextend")
	require.NoError(t, plan("rbd", existing, "", 2*gib))
}
