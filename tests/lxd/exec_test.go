package lxd_test

import (
	"testing"
	"time"

	"github.com/canonical/lxd/shared/api"
	"github.com/stretchr/testify/assert"

	"github.com/brisk-virt/brisk.virt/tests/harness"
)

func TestACommandsOutputArrivesWholeOrTheTaskFails(t *testing.T) {
	t.Parallel()
	f := newFake(t, api.Running)
	task := harness.Task{Module: "incus_exec", Args: args{"url": "unix:" + f.socket, "instance": "vm", "cmd": "cat /data"}}
	// The job and the other streams have long ended when this arrives.
	f.set(func() {
		f.guest, f.outputLag = func([]string) (string, int, error) { return "ledger", 0, nil }, 300*time.Millisecond
	})
	assert.Equal(t, "ledger", task.OK(t)["stdout"])
	f.set(func() { f.cutsOutput = true })
	task.Fails(t, "before the command's output was complete")
}
