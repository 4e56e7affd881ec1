package guest

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/brisk-virt/brisk.virt/pkg/libvirt/xmldef"
)

// The lab's daemon is too new to show this.
func TestADaemonWithoutTPMFlagsGetsNoneAndLosesNoStateUnasked(t *testing.T) {
	settle := func(persistentState string, flags ...string) (undefinition, error) {
		stored, err := xmldef.Parse("<domain><devices><tpm><backend type='emulator' persistent_state='"+persistentState+"'/></tpm></devices></domain>", "domain")
		require.NoError(t, err)
		p := planner{Wish: &Wish{flags: flags}, have: snapshot{state: shutdown, stored: stored}, state: shutdown}
		p.have.version = xmldef.Version(8, 0, 0)
		var call undefinition
		err = p.settleTPM(&call)
		assert.Zero(t, call.flags)
		return call, err
	}
	_, err := settle("no")
	require.ErrorContains(t, err, "before 8.9")
	call, err := settle("no", "tpm")
	require.NoError(t, err)
	assert.Len(t, call.losses, 1)
	call, err = settle("yes")
	require.NoError(t, err)
	assert.Empty(t, call.losses)
}
