// Package plantest runs a kind's planner on a table of cases, without a server.
package plantest

import (
	"errors"
	"fmt"
	"maps"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/brisk-virt/brisk.virt/pkg/module"
)

// Args are a task's options.
type Args = map[string]any

// Case is a task and a snapshot, with what the plan must be. S is the snapshot's type.
type Case[S any] struct {
	Args Args
	Have S
	// Actions names the steps, with commas between them.
	Actions string
	// Each of these is a phrase that the matching message must contain. If it is empty, the plan must have no such message.
	Refusal, Missing, Blocked, Warning string
	// After maps some paths of the diff, with slashes between their keys, to what the steps leave there.
	After map[string]any
}

// Planner is a wish that plans from snapshots.
type Planner[C, S any] interface {
	module.Wish[C]
	Plan(have S) (module.Plan, error)
}

// Run runs each case on a fresh wish. A case's options override the common ones. The client need not be connected.
func Run[C, S any](t *testing.T, client C, newWish func() Planner[C, S], common Args, cases map[string]Case[S]) {
	t.Helper()
	for name, c := range cases {
		t.Run(name, func(t *testing.T) {
			args := maps.Clone(common)
			maps.Copy(args, c.Args)
			wish, run := newWish(), new(module.Run)
			_, err := run.Parse(wish.Spec(), "test", args)
			require.NoError(t, err)
			require.NoError(t, wish.Check(run))
			wish.On(client)
			plan, err := wish.Plan(c.Have)
			if mentions(t, "refusal", c.Refusal, err); err == nil {
				c.check(t, plan)
			}
		})
	}
}

func (c Case[S]) check(t *testing.T, plan module.Plan) {
	var actions []string
	after := map[string]any{}
	for _, step := range plan.Steps {
		actions = append(actions, step.Action)
		for _, change := range step.Changes {
			after[strings.Join(change.Path, "/")] = change.After
		}
	}
	assert.Equal(t, c.Actions, strings.Join(actions, ", "))
	for path, value := range c.After {
		if assert.Contains(t, after, path) {
			assert.Equal(t, fmt.Sprint(value), fmt.Sprint(after[path]), path)
		}
	}
	mentions(t, "missing", c.Missing, errors.Join(plan.Missing...))
	mentions(t, "blocked", c.Blocked, errors.Join(plan.Blocked...))
	var warning error
	if len(plan.Warnings) > 0 {
		warning = errors.New(strings.Join(plan.Warnings, "\n"))
	}
	mentions(t, "warning", c.Warning, warning)
}

func mentions(t *testing.T, what, phrase string, err error) {
	t.Helper()
	if phrase == "" {
		assert.NoError(t, err, what)
	} else {
		assert.ErrorContains(t, err, phrase, what)
	}
}
