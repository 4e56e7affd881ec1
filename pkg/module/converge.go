package module

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"time"

	"github.com/brisk-virt/brisk.virt/pkg/hostlock"
	"github.com/brisk-virt/brisk.virt/pkg/poll"
)

// Resource is one object on one server. S is a snapshot of it and of what it depends on.
type Resource[S any] interface {
	// String names the object in messages, for example: instance "web" in project "shop".
	fmt.Stringer
	// Locks names what the task may write, and each name includes the server. Tasks on one host that share a name take
	// turns.
	Locks() []string
	// Observe only reads.
	Observe(ctx context.Context) (S, error)
	// Plan does no I/O. An error is a refusal.
	Plan(have S) (Plan, error)
	// Report gives the module's result keys. It may wait for something, but never writes.
	// The keys are returned even beside an error.
	Report(ctx context.Context, outcome Outcome[S]) (Data, error)
}

// Outcome is what a Resource reports on.
type Outcome[S any] struct {
	Before, Now S
	// Simulated means that steps were due but not taken, so Now is not what the task wants.
	Simulated bool
}

// conflictTries bounds how often a plan is made anew because of other writers.
const conflictTries = 25

type mayRefreshKey struct{}

// MayRefresh tells Observe and Report whether they may ask the server to rebuild a cache. That can go wrong, so check mode
// does not allow it. No other write is permitted.
func MayRefresh(ctx context.Context) bool { return ctx.Value(mayRefreshKey{}) == true }

func (r *Run) allowRefresh(ctx context.Context) context.Context {
	return context.WithValue(ctx, mayRefreshKey{}, !r.check)
}

// Converge observes, plans, applies, reads back and reports.
func Converge[S any](ctx context.Context, run *Run, resource Resource[S]) error {
	ctx = run.allowRefresh(ctx)
	outcome, plan, err := settle(ctx, run, resource)
	if err != nil {
		return run.explain(resource, err)
	}
	return report(ctx, run, resource, outcome, plan)
}

// judge gives the reason not to carry out a plan, if there is one.
func (r *Run) judge(plan Plan, refusal error) error {
	if blanks := r.blankSelectors(); plan.Destructive && blanks != nil {
		return blanks
	}
	switch {
	case refusal != nil || r.check:
		return refusal
	case r.onlyOwn && len(plan.Steps) > 0 && plan.Owner != r.Owner():
		return errors.New("it is no longer the one that this fleet created, and stays; run the task again")
	}
	return errors.Join(slices.Concat(plan.Missing, plan.Blocked)...)
}

// simulate records a plan without taking its steps.
func simulate[S any](run *Run, resource Resource[S], plan Plan, have S) Outcome[S] {
	run.announce(resource, plan)
	if plan.Unforeseeable {
		run.Set(Data{"skipped": true})
		return Outcome[S]{Before: have, Now: have, Simulated: true}
	}
	for _, missing := range plan.Missing {
		run.warnAbout(resource.String(), fmt.Sprintf("%v (the task will fail unless an earlier one creates it)", missing))
		run.end(Step{}, false, !plan.OnlyReads)
	}
	for _, obstacle := range plan.Blocked {
		run.warnAbout(resource.String(), fmt.Sprintf("%v (the task will fail unless an earlier one clears the way)", obstacle))
		run.end(Step{}, false, true)
	}
	for _, step := range plan.Steps {
		run.end(step, true, true)
	}
	return Outcome[S]{Before: have, Now: have, Simulated: len(plan.Steps)+len(plan.Missing)+len(plan.Blocked) > 0}
}

// Vanisher is an error that can tell whether a read failed because its object has just been deleted or moved.
type Vanisher interface {
	error
	Vanished() bool
}

// observe starts again if an object vanishes between two of its reads, as when a killed task's removal ends.
func observe[S any](ctx context.Context, resource Resource[S]) (have S, err error) {
	const tries = 3
	for range tries {
		have, err = resource.Observe(ctx)
		if cause, ok := errors.AsType[Vanisher](err); !ok || !cause.Vanished() {
			break
		}
		// A fleet's preview would give the same answers again.
		ctx = Live(ctx)
	}
	return have, err
}

func settle[S any](ctx context.Context, run *Run, resource Resource[S]) (outcome Outcome[S], plan Plan, err error) {
	if !run.check {
		release, err := hostlock.Acquire(ctx, resource.Locks()...)
		if errors.Is(err, hostlock.ErrUnavailable) {
			run.Warn(err.Error())
		} else if err != nil {
			return outcome, plan, err
		}
		defer release()
	}
	for try := 1; ; try++ {
		if outcome.Now, err = observe(ctx, resource); err != nil {
			return outcome, plan, err
		}
		if try == 1 {
			outcome.Before = outcome.Now
		}
		plan, err = resource.Plan(outcome.Now)
		if err = run.judge(plan, err); err != nil {
			return outcome, plan, err
		}
		if run.check {
			return simulate(run, resource, plan, outcome.Now), plan, nil
		}
		err = apply(ctx, run, plan)
		if _, conflict := classify(err); !conflict || try == conflictTries {
			break
		}
		// The pause is random, so that writers on different hosts do not collide again on every try.
		if err := poll.Sleep(ctx, rand.N(time.Duration(try)*40*time.Millisecond)); err != nil { //nolint:gosec // not a secret
			return outcome, plan, err
		}
	}
	if err != nil {
		return outcome, plan, err
	}
	run.announce(resource, plan)
	if len(plan.Steps) > 0 {
		if outcome.Now, err = observe(ctx, resource); err != nil {
			err = fmt.Errorf("read back: %w", err)
		}
	}
	return outcome, plan, err
}

func apply(ctx context.Context, run *Run, plan Plan) error {
	for _, step := range plan.Steps {
		if ctx.Err() != nil {
			return context.Cause(ctx)
		}
		run.count(+1)
		err := step.Do(ctx)
		refused, _ := classify(err)
		run.end(step, err == nil, !refused)
		run.count(-1)
		if err != nil {
			return fmt.Errorf("%s: %w", step.Action, err)
		}
	}
	return nil
}

func report[S any](ctx context.Context, run *Run, resource Resource[S], outcome Outcome[S], plan Plan) error {
	data, err := resource.Report(poll.OnWait(ctx, run.onWait), outcome)
	run.Set(data)
	if outcome.Simulated {
		run.Set(plan.Predicted)
	}
	return run.explain(resource, err)
}

func (r *Run) announce(object fmt.Stringer, plan Plan) {
	r.Set(plan.Result)
	for _, warning := range plan.Warnings {
		r.warnAbout(object.String(), warning)
	}
}

// explain names the object and says what was done before the error.
func (r *Run) explain(object fmt.Stringer, err error) error {
	if err == nil {
		return nil
	}
	var done string
	r.locked(func() { done = strings.Join(r.actions, ", ") })
	if done != "" {
		return fmt.Errorf("%s: %w (already done: %s)", object, err, done)
	}
	return fmt.Errorf("%s: %w", object, err)
}
