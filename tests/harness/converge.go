package harness

import (
	"github.com/stretchr/testify/require"

	"github.com/brisk-virt/brisk.virt/tests/lab"
)

// State reads from the server, not through a module, whatever a task might write.
type State func() any

// Predicts runs the task in check mode and then for real. It proves that check mode wrote nothing and predicted the change.
// It returns the result of the real run.
func Predicts(t lab.T, task Task, state State) Result {
	t.Helper()
	before := state()
	predicted := task.InCheckMode().OK(t)
	require.Equal(t, before, state(), "check mode wrote something")

	applied := task.OK(t)
	require.Equal(t, applied.Changed(), predicted.Changed(), "check mode mispredicted changed:\n%s\n%s", predicted, applied)
	require.Equal(t, applied.Actions(), predicted.Actions(), "check mode mispredicted the actions")
	require.Equal(t, applied["diff"], predicted["diff"], "check mode mispredicted the diff")
	if !applied.Changed() {
		require.Equal(t, before, state(), "the task wrote something, yet reports no change")
	}
	return applied
}

// Settles calls Predicts and then Unchanged, which proves that a second run does nothing. It returns the result of the first
// real run, which may be unchanged.
func Settles(t lab.T, task Task, state State) Result {
	t.Helper()
	applied := Predicts(t, task, state)
	Unchanged(t, task, state)
	return applied
}

// Converges is Settles for a task that must change something.
func Converges(t lab.T, task Task, state State) Result {
	t.Helper()
	before := state()
	applied := Settles(t, task, state)
	require.True(t, applied.Changed(), "%s changed nothing: %s", task.Module, applied)
	require.NotEqual(t, before, state(), "%s reports a change that the server does not show", task.Module)
	return applied
}

// Unchanged runs the task for real and then in check mode, and proves that neither reports or makes a change. It returns the
// result of the real run.
func Unchanged(t lab.T, task Task, state State) Result {
	t.Helper()
	before := state()
	applied := task.OK(t)
	require.False(t, applied.Changed(), "%s does not settle: %s", task.Module, applied)
	require.Empty(t, applied.Actions())
	predicted := task.InCheckMode().OK(t)
	require.False(t, predicted.Changed(), "%s does not settle in check mode: %s", task.Module, predicted)
	require.Equal(t, before, state(), "the task wrote something, yet reports no change")
	return applied
}

// PassesCheckMode proves that a play whose tasks all change something, and build on each other, passes in check mode and then for real.
func PassesCheckMode(t lab.T, play []Task, state State) {
	t.Helper()
	before := state()
	for _, task := range play {
		require.True(t, task.InCheckMode().OK(t).Changed(), "%s in check mode: %v", task.Module, task.Args)
	}
	require.Equal(t, before, state(), "check mode wrote something")
	for _, task := range play {
		require.True(t, task.OK(t).Changed(), "%s: %v", task.Module, task.Args)
	}
}

// Refuses proves that a task fails with the phrases, and neither reports nor makes a change.
func Refuses(t lab.T, task Task, state State, phrases ...string) Result {
	t.Helper()
	before := state()
	result := task.Fails(t, phrases...)
	require.False(t, result.Changed(), "a refusal reports a change: %s", result)
	require.Equal(t, before, state(), "a refused task wrote something")
	return result
}

// Lacks proves that a task with a missing dependency is refused, while check mode warns and reports a change.
func Lacks(t lab.T, task Task, state State, phrases ...string) {
	t.Helper()
	countsOnAnEarlierTask(t, task, state, true, phrases)
}

// Unanswered is like Lacks for a task that only reads. Check mode must report no change.
func Unanswered(t lab.T, task Task, state State, phrases ...string) {
	t.Helper()
	countsOnAnEarlierTask(t, task, state, false, phrases)
}

func countsOnAnEarlierTask(t lab.T, task Task, state State, changes bool, phrases []string) {
	t.Helper()
	Refuses(t, task, state, phrases...)
	predicted := task.InCheckMode().OK(t)
	require.Equal(t, changes, predicted.Changed(), "check mode should count on an earlier task: %s", predicted)
	for _, phrase := range phrases {
		require.Contains(t, predicted.Warnings(), phrase)
	}
}

// Blocked is like Lacks for an object that is in use. It also proves that check mode wrote nothing.
func Blocked(t lab.T, task Task, state State, phrases ...string) {
	t.Helper()
	before := state()
	Lacks(t, task, state, phrases...)
	require.Equal(t, before, state(), "check mode wrote something")
}
