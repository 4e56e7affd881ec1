package faults

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/brisk-virt/brisk.virt/tests/harness"
)

const racers = 16

// together starts all the tasks at once, and counts those that changed something.
func together(t *testing.T, tasks []harness.Task) (changed int) {
	var processes []*harness.Process
	for _, task := range tasks {
		// On a small machine, this many tasks at once can delay the server's answers for a long time.
		processes = append(processes, task.With(harness.Args{"api_timeout": 300}).Start(t))
	}
	for _, process := range processes {
		result := process.Result(t)
		assert.False(t, result.Failed(), result.Msg())
		if result.Changed() {
			changed++
		}
	}
	return changed
}

func race(t *testing.T, scenario Scenario, reference rehearsal) {
	t.Parallel()
	require.False(t, reference.readOnly, "a module that only reads cannot race")
	t.Run("on one object", func(t *testing.T) {
		c := scenario.Setup(t)
		tasks := make([]harness.Task, racers)
		for i := range tasks {
			tasks[i] = c.Task
		}
		assert.Equal(t, 1, together(t, tasks), "exactly one of equal tasks has work to do")
		c.idle()
		require.Equal(t, reference.state, c.State())
		c.Planted.Intact(t)
		if c.Edit == nil {
			return
		}
		readers := make([]func() string, racers)
		for i := range tasks {
			tasks[i], readers[i] = c.Edit(i, fmt.Sprint("racer", i))
		}
		assert.Equal(t, racers, together(t, tasks))
		for i, read := range readers {
			assert.Equal(t, fmt.Sprint("racer", i), read(), "an update was lost")
		}
	})
	t.Run("on many objects", func(t *testing.T) {
		cases, tasks := make([]Case, racers), make([]harness.Task, racers)
		for i := range cases {
			cases[i] = scenario.Setup(t)
			tasks[i] = cases[i].Task
		}
		assert.Equal(t, racers, together(t, tasks))
		for _, c := range cases {
			c.idle()
			assert.Equal(t, reference.state, c.State())
			c.Planted.Intact(t)
		}
	})
}
