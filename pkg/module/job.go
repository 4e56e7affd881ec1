package module

import (
	"cmp"
	"context"
	"fmt"
)

// Job is a Resource bound to its Run. It hides the snapshot's type, so that a fleet can hold jobs of different kinds.
type Job interface {
	// Converge does the whole job.
	Converge(ctx context.Context) error
	// Draft observes and plans, and writes nothing. It only returns an error if observing fails.
	Draft(ctx context.Context) (*Draft, error)
}

// Scrubber is a Resource whose errors may quote secrets.
type Scrubber interface {
	Scrub(err error) error
}

// Foreseer is a Resource that can tell a preview what its steps will leave, so that later drafts build on that.
type Foreseer[S any] interface {
	Foresee(ctx context.Context, have S) error
}

type job[S any] struct {
	run      *Run
	resource Resource[S]
}

// NewJob binds a resource to the run that takes its result.
func NewJob[S any](run *Run, resource Resource[S]) Job { return job[S]{run, resource} }

func (j job[S]) scrub(err error) error {
	if scrubber, ok := j.resource.(Scrubber); ok && err != nil {
		return scrubber.Scrub(err)
	}
	return err
}

func (j job[S]) Converge(ctx context.Context) error { return j.scrub(Converge(ctx, j.run, j.resource)) }

// Draft is a plan that a fleet may still amend before anything is written.
type Draft struct {
	Plan
	// Amended means that the plan depends on other jobs, so the object is observed again even if the plan has no steps.
	Amended bool

	run     *Run
	object  fmt.Stringer
	refusal error
	explain func(error) error
	finish  func(context.Context) error
}

func (j job[S]) Draft(ctx context.Context) (*Draft, error) {
	ctx = j.run.allowRefresh(ctx)
	draft := &Draft{run: j.run, object: j.resource, explain: func(err error) error { return j.scrub(j.run.explain(j.resource, err)) }}
	have, err := observe(ctx, j.resource)
	if err != nil {
		return nil, draft.explain(err)
	}
	draft.Plan, draft.refusal = j.resource.Plan(have)
	if foreseer, ok := j.resource.(Foreseer[S]); ok && draft.refusal == nil && len(draft.Steps) > 0 {
		err = foreseer.Foresee(ctx, have)
	}
	draft.finish = func(ctx context.Context) error {
		if (len(draft.Steps) > 0 || draft.Amended) && !j.run.check {
			return j.Converge(ctx)
		}
		return j.scrub(report(ctx, j.run, j.resource, simulate(j.run, j.resource, draft.Plan, have), draft.Plan))
	}
	return draft, draft.explain(err)
}

// Refusal returns the error with which Converge would refuse the plan, or nil.
func (d *Draft) Refusal() error { return d.explain(d.run.judge(d.Plan, d.refusal)) }

// Refuse refuses the plan in check mode too. It is for a reason that no earlier task could remove.
func (d *Draft) Refuse(err error) { d.refusal = cmp.Or(d.refusal, err) }

// Spare drops the plan, so that the object stays as it is. The reasons are warnings.
func (d *Draft) Spare(reasons ...string) {
	d.Plan, d.refusal, d.Amended = Plan{Warnings: reasons, Links: Links{Is: d.Is}}, nil, false
	d.finish = func(context.Context) error {
		d.run.announce(d.object, d.Plan)
		return nil
	}
}

// Finish does the job, and observes anew only if it has to write. It calls onWait when the writes are over and a wait begins.
func (d *Draft) Finish(ctx context.Context, onWait func()) error {
	d.run.onWait = onWait
	return d.finish(ctx)
}
