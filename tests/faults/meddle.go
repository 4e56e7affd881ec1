package faults

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/brisk-virt/brisk.virt/tests/harness"
)

// Meddling is something that the server's own tools do behind our back, before the task runs.
type Meddling struct {
	Name string
	// Do makes or changes objects, and returns the bytes that it planted in them.
	Do func() Planted
	// Refusal is a phrase of the task's failure, if it must now be refused.
	Refusal string
}

// meddle gives each meddling fresh objects. Check mode and the real run must then reach the same
// verdict, and all planted bytes must survive.
func meddle(t *testing.T, scenario Scenario, reference rehearsal) {
	t.Parallel()
	for i, name := range reference.meddlings {
		t.Run(name, func(t *testing.T) {
			c := scenario.Setup(t)
			meddling := c.Meddlings[i]
			planted := c.Planted.With(meddling.Do())
			require.NotEmpty(t, planted, "the case plants no bytes")
			planted.Intact(t)
			if meddling.Refusal == "" {
				planted.Intact(t, harness.Settles(t, c.Task, c.State))
				return
			}
			predicted := c.Task.InCheckMode().Run(t)
			assert.Contains(t, predicted.Msg()+predicted.Warnings(), meddling.Refusal, "check mode does not foresee the refusal")
			planted.Intact(t, predicted, harness.Refuses(t, c.Task, c.State, meddling.Refusal))
		})
	}
}
