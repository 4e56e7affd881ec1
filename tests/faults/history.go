package faults

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"os"
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/brisk-virt/brisk.virt/tests/harness"
)

// History is a seeded sequence of wishes for some objects, with outside edits in between.
type History struct {
	State harness.State
	// Next makes up a task, and a check that the server then matches it.
	Next func(*rand.Rand) (task harness.Task, holds func())
	// Disturb edits the objects behind the module's back.
	Disturb func(*rand.Rand)
	// Planted gives the bytes that must have survived the task that has just run.
	Planted func() Planted
	// Share is what BRISK_SOAK is divided by for this history. Together, the histories of a back end must run at least BRISK_SOAK tasks.
	Share int
	// Length replaces the usual number of tasks outside a soak, for a history whose tasks are costly.
	Length int
}

// Play proves of each task that check mode predicts it, that the server then matches the wish,
// that a repeat is unchanged, and that the planted bytes are intact.
// BRISK_SEED picks another sequence, and BRISK_SOAK a long one.
func (h History) Play(t *testing.T) {
	tasks := 30
	if testing.Short() {
		tasks = 8
	}
	tasks = cmp.Or(h.Length, tasks)
	if soak, err := strconv.Atoi(os.Getenv("BRISK_SOAK")); err == nil {
		share := max(h.Share, 1)
		tasks = (soak + share - 1) / share
	}
	seed, _ := strconv.ParseUint(os.Getenv("BRISK_SEED"), 10, 64)
	random := rand.New(rand.NewPCG(seed, 1)) //nolint:gosec // must be repeatable
	last, changes, begun := "nothing", 0, time.Now()
	defer func() {
		if t.Failed() {
			t.Logf("BRISK_SEED=%d failed at %s", seed, last)
		}
	}()
	for i := 0; i < tasks && !t.Failed(); i++ {
		if random.IntN(3) == 0 {
			h.Disturb(random)
		}
		task, holds := h.Next(random)
		last = fmt.Sprintf("task %d: %s %s", i, task.Module, harness.Result(task.Args))
		result := harness.Settles(t, task, h.State)
		holds()
		planted := h.Planted()
		require.NotEmpty(t, planted, "the history plants no bytes")
		planted.Intact(t, result)
		if result.Changed() {
			changes++
		}
		if done := i + 1; !t.Failed() && (done%50 == 0 || done == tasks) {
			t.Logf("BRISK_SEED=%d: %d of %d tasks passed in %s, and %d made changes", seed, done, tasks, time.Since(begun).Round(time.Second), changes)
		}
	}
}

// Pick chooses one of the values.
func Pick[T any](random *rand.Rand, values ...T) T { return values[random.IntN(len(values))] }
