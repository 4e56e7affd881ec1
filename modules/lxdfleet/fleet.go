package lxdfleet

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/brisk-virt/brisk.virt/pkg/lxd/instance"
	"github.com/brisk-virt/brisk.virt/pkg/module"
)

type fleet []*member

// member is one instance on its way through the task.
type member struct {
	*instance.Instance
	run        *module.Run
	afterNames []string
	after      []*member

	finish func(context.Context) error
	// yield gives up the member's place among those that are being changed.
	yield func()
	// err and blocked may be read once done is closed.
	done    chan struct{}
	err     error
	blocked bool
}

// Report yields first, so that waits overlap.
func (m *member) Report(ctx context.Context, outcome module.Outcome[instance.Snapshot]) (module.Data, error) {
	m.yield()
	return m.Instance.Report(ctx, outcome)
}

// follows tells whether the fleet is sure to have made an instance before this member's turn.
func (m *member) follows(project, name string) bool {
	other := m.earlier(name)
	return other != nil && other.Project == project && other.State != instance.Absent
}

// earlier finds a member among those that are done before this one's turn.
func (m *member) earlier(name string) *member {
	seen := map[*member]bool{}
	for queue := slices.Clone(m.after); len(queue) > 0; queue = queue[1:] {
		if other := queue[0]; other.Name == name {
			return other
		} else if !seen[other] {
			seen[other], queue = true, append(queue, other.after...)
		}
	}
	return nil
}

// checkOriginal refuses to delete what a member has yet to copy.
func (f fleet) checkOriginal(copier *member, have instance.Snapshot) error {
	project, name := have.Copies()
	for _, m := range f {
		if m.Name == name && m.Project == project && m.State == instance.Absent && m.earlier(copier.Name) == nil {
			return fmt.Errorf("%s: it is to be copied from %q, which would be deleted first; give that entry after: [%s]", copier, name, copier.Name)
		}
	}
	return nil
}

func (f fleet) converge(ctx context.Context, parallel int) {
	const pollsAtOnce = 16
	places, polls := make(chan struct{}, min(parallel, len(f))), make(chan struct{}, pollsAtOnce)
	var group sync.WaitGroup
	for _, m := range f {
		m.Polls = polls
		group.Go(func() {
			defer close(m.done)
			for _, other := range m.after {
				if <-other.done; other.err != nil || other.blocked {
					m.blocked = true
					m.run.Set(module.Data{"skipped": true, "msg": fmt.Sprintf("not touched, because it comes after %s", other)})
					return
				}
			}
			places <- struct{}{}
			m.yield = sync.OnceFunc(func() { <-places })
			defer m.yield()
			if m.err = module.Guard(func() error { return m.finish(ctx) }); m.err != nil {
				m.run.Set(module.Data{"failed": true, "msg": m.err.Error()})
			}
		})
	}
	group.Wait()
}

// actions lists what was done by name, not by time, so that check mode can predict it.
func (f fleet) actions() (actions []string) {
	for _, m := range f {
		for _, action := range m.run.Summary()["actions"].([]string) {
			actions = append(actions, m.Name+": "+action)
		}
	}
	return actions
}

func (f fleet) results(run *module.Run) module.Data {
	instances := make(module.Data, len(f))
	for _, m := range f {
		instances[m.Name] = m.run.Summary()
	}
	return module.Data{"instances": instances, "actions": append(run.Summary()["actions"].([]string), f.actions()...)}
}

func (f fleet) failure() error {
	var failures, blocked []string
	for _, m := range f {
		if m.err != nil {
			failures = append(failures, m.err.Error())
		} else if m.blocked {
			blocked = append(blocked, m.Name)
		}
	}
	if len(failures) == 0 {
		return nil
	}
	text := fmt.Sprintf("%d of %d instances failed: %s", len(failures), len(f), strings.Join(failures, "; "))
	if len(blocked) > 0 {
		text += "; not touched because of that: " + module.Abridge(blocked)
	}
	if done := f.actions(); len(done) > 0 {
		text += "; done in all: " + module.Abridge(done)
	}
	return errors.New(text)
}
