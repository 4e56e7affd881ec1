// Package fleet converges many objects of a server in one task, in the order of their dependencies. It also exports a server
// as such a task.
package fleet

import (
	"context"
	"slices"
	"strings"

	"github.com/brisk-virt/brisk.virt/pkg/module"
)

// Backend is what a fleet must know of one kind of server. C is its client. Only Kinds is required.
type Backend[C any] struct {
	// Kinds lists each kind before the kinds that use it. One of them has Machine set and Defaults empty.
	Kinds []module.Kind[C]
	// Inherited names the options that an entry takes from the task. A null in one of them does not count as blank.
	Inherited []string
	// Home returns text that tells apart fleets of the same name on one server. It is given the task's defaults.
	Home func(client C, defaults map[string]any) string
	// Prefetch reads ahead, within the preview, what the drafts of these objects will ask for.
	Prefetch func(ctx context.Context, client C, refs []module.Ref)
	// Lend gives a job a client of its own, where one cannot be shared.
	Lend func(client C) (lent C, giveBack func())
}

// isMain tells whether this is the kind that the defaults option applies to. Its entries are labelled without their section.
func isMain[C any](kind *module.Kind[C]) bool { return kind.Machine && kind.Defaults == "" }

// defaultsOption names the option that holds a kind's defaults. It returns "" for a kind that takes none.
func defaultsOption[C any](kind *module.Kind[C]) string {
	if isMain(kind) {
		return "defaults"
	}
	return kind.Defaults
}

func (b Backend[C]) machines() *module.Kind[C] {
	return &b.Kinds[slices.IndexFunc(b.Kinds, func(kind module.Kind[C]) bool { return isMain(&kind) })]
}

// Fleet holds the options and the state of a fleet task, without the connection options.
type Fleet[C any] struct {
	Backend[C]

	// sections has an element for each kind.
	sections []map[string]any
	// defaults holds each kind's defaults, by section.
	defaults             map[string]*map[string]any
	name, state          string
	parallel, serial     int
	prune, deleteVolumes bool

	run     *module.Run
	client  C
	members []*member[C]
	// order has each member after all that it waits for.
	order []*member[C]
}

// member is one object of the fleet, with its progress through the task.
type member[C any] struct {
	module.Entry[C]
	kind *module.Kind[C]
	key  string
	run  *module.Run

	// afterKeys is the value of the after option, and after holds the members that it puts before this one.
	afterKeys []string
	after     []*member[C]
	// swept means that the task's state or prune removes the object, although its own entry does not ask for that.
	swept, pruned bool

	draft *module.Draft
	// waits holds the members that must be done before this one's turn.
	waits []*member[C]

	err     error
	skipped bool
}

// label names the member in the diff, in actions and in after.
func (m *member[C]) label() string { return labelOf(m.kind, m.key) }

func labelOf[C any](kind *module.Kind[C], key string) string {
	if isMain(kind) {
		return key
	}
	return kind.Section + "/" + key
}

func (f *Fleet[C]) defaultsOf(kind *module.Kind[C]) map[string]any { return *f.defaults[kind.Section] }

func (f *Fleet[C]) removes() bool { return f.state == absent }

// Run does the task. The connect function must call use with a client, unless it fails or has no client to give.
func (f *Fleet[C]) Run(ctx context.Context, run *module.Run, connect func(use func(C) error) error) error {
	f.run = run
	if err := f.checkOptions(); err != nil {
		return err
	}
	if err := f.readEntries(); err != nil {
		return err
	}
	return connect(func(client C) error {
		f.client = client
		run.Own(f.owner())
		err := f.draft(module.WithPreview(ctx))
		run.Finally(func() { run.Set(f.results()) })
		if err != nil {
			return err
		}
		f.converge(ctx)
		return f.failure()
	})
}

func (f *Fleet[C]) owner() string {
	if f.name == "" || f.Home == nil {
		return f.name
	}
	return strings.TrimSuffix(f.name+"@"+f.Home(f.client, f.defaultsOf(f.machines())), "@")
}
