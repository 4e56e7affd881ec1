package fleet

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/brisk-virt/brisk.virt/pkg/module"
)

// converge runs all the members. Pruning comes last and only if everything else succeeded, because a failed entry may be the
// replacement for a pruned object. An entry that needs a pruned object's place still runs after that object is gone.
func (f *Fleet[C]) converge(ctx context.Context) {
	needed := ancestors(slices.DeleteFunc(slices.Clone(f.order), func(m *member[C]) bool { return m.pruned })...)
	const listed, makingWay, pruned = 0, 1, 2
	var stages [3][]*member[C]
	stageOf := make(map[*member[C]]int, len(f.order))
	for _, m := range f.order {
		if !needed[m] {
			stageOf[m] = pruned
		} else if m.pruned || slices.ContainsFunc(m.waits, func(earlier *member[C]) bool { return stageOf[earlier] != listed }) {
			stageOf[m] = makingWay
		}
		stages[stageOf[m]] = append(stages[stageOf[m]], m)
	}
	for _, stage := range stages {
		var failed *member[C]
		if at := slices.IndexFunc(f.order, func(m *member[C]) bool { return m.err != nil }); at >= 0 {
			failed = f.order[at]
		}
		f.schedule(ctx, stage, failed)
	}
}

// scheduler runs some members, each as soon as its waits and the limits allow.
type scheduler[C any] struct {
	*Fleet[C]
	batch []*member[C]

	// open counts the members that each one still waits for, and followers lists those that wait for it. Both are indexed by
	// position in the batch.
	open      []int
	followers [][]int
	// ready holds the positions of the members that may start, in order. The first list is for those that serial does not
	// limit, and the second for the others.
	ready [2][]int
	// writing counts the members that the parallel option limits, and rolling those that the serial option limits.
	writing, rolling int
	// halt is the member whose failure stops any other from starting. The members' goroutines set it.
	halt atomic.Pointer[member[C]]

	yielded chan struct{}
	ended   chan int
}

func (f *Fleet[C]) schedule(ctx context.Context, batch []*member[C], halt *member[C]) {
	s := &scheduler[C]{Fleet: f, batch: batch, open: make([]int, len(batch)), followers: make([][]int, len(batch)),
		yielded: make(chan struct{}), ended: make(chan int, len(batch))}
	s.halt.Store(halt)
	position := make(map[*member[C]]int, len(batch))
	for at, m := range batch {
		position[m] = at
		for _, earlier := range m.waits {
			if before, inBatch := position[earlier]; inBatch {
				s.open[at]++
				s.followers[before] = append(s.followers[before], at)
			}
		}
		if s.open[at] == 0 {
			s.enqueue(at)
		}
	}
	for left := len(batch); left > 0; {
		s.dispatch(ctx)
		select {
		case <-s.yielded:
			s.writing--
		case at := <-s.ended:
			s.finish(at)
			left--
		}
	}
}

// rolls is 1 for a member that counts against serial, and otherwise 0.
func (s *scheduler[C]) rolls(at int) int {
	if s.serial > 0 && s.batch[at].kind.Machine {
		return 1
	}
	return 0
}

func (s *scheduler[C]) enqueue(at int) {
	queue := &s.ready[s.rolls(at)]
	place, _ := slices.BinarySearch(*queue, at)
	*queue = slices.Insert(*queue, place, at)
}

func (s *scheduler[C]) dispatch(ctx context.Context) {
	for rolls := range s.ready {
		for len(s.ready[rolls]) > 0 && s.writing < s.parallel && (rolls == 0 || s.rolling < s.serial) {
			at := s.ready[rolls][0]
			s.ready[rolls] = s.ready[rolls][1:]
			s.rolling += rolls
			if s.skip(s.batch[at]) {
				s.ended <- at
				continue
			}
			s.writing++
			go s.work(ctx, at)
		}
	}
}

// skip marks a member as skipped if another's failure prevents it from running, and tells whether it did.
func (s *scheduler[C]) skip(m *member[C]) bool {
	var reason string
	if at := slices.IndexFunc(m.waits, func(earlier *member[C]) bool { return earlier.err != nil || earlier.skipped }); at >= 0 {
		reason = fmt.Sprintf("it comes after %s", m.waits[at])
	} else if halt := s.halt.Load(); halt != nil {
		reason = fmt.Sprintf("%s failed", halt)
	} else {
		return false
	}
	m.skipped = true
	m.run.Set(module.Data{"skipped": true, "msg": "not touched, because " + reason})
	return true
}

func (s *scheduler[C]) work(ctx context.Context, at int) {
	m := s.batch[at]
	yield := sync.OnceFunc(func() { s.yielded <- struct{}{} })
	m.err = module.Guard(func() error {
		if s.Lend != nil {
			client, giveBack := s.Lend(s.client)
			defer giveBack()
			m.On(client)
		}
		return m.draft.Finish(ctx, yield)
	})
	if m.err != nil {
		m.run.Set(module.Data{"failed": true, "msg": m.err.Error()})
		if s.serial > 0 {
			s.halt.CompareAndSwap(nil, m)
		}
	}
	yield()
	s.ended <- at
}

func (s *scheduler[C]) finish(at int) {
	s.rolling -= s.rolls(at)
	for _, follower := range s.followers[at] {
		if s.open[follower]--; s.open[follower] == 0 {
			s.enqueue(follower)
		}
	}
}
