package fleet

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
	"go.yaml.in/yaml/v3"

	"github.com/brisk-virt/brisk.virt/pkg/argspec"
	"github.com/brisk-virt/brisk.virt/pkg/module"
	"github.com/brisk-virt/brisk.virt/pkg/poll"
)

// toyServer keeps objects by name. Each may use others, and refuses what a real server would.
type toyServer struct {
	mu      sync.Mutex
	objects map[string]toyObject
	// log lists the writes and the waits as they end.
	log []string
	// busy counts the objects that are being written or awaited.
	busy, mostBusy int
}

type toyObject struct {
	kind, owner string
	uses        []string
}

func (s *toyServer) locked(do func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	do()
}

func (s *toyServer) enter(by int) {
	s.locked(func() {
		s.busy += by
		s.mostBusy = max(s.mostBusy, s.busy)
	})
}

type toy struct {
	kind, name, state, fails string
	uses                     []string
	// hidden leaves the toy's dependencies out of Needs, so that only its plan reveals them.
	hidden, waits bool
	notes         map[string]any

	server *toyServer
	run    *module.Run
}

func toyRef(name string) module.Ref { return module.Ref{Kind: "toy", Name: name} }

func toyRefs(names []string) (refs []module.Ref) {
	for _, name := range names {
		refs = append(refs, toyRef(name))
	}
	return refs
}

func (t *toy) Spec() argspec.Spec {
	return argspec.Spec{Options: []argspec.Option{
		{Name: "name", Into: &t.name}, {Name: "state", Into: &t.state}, {Name: "uses", Into: &t.uses}, {Name: "fails", Into: &t.fails},
		{Name: "hidden", Into: &t.hidden}, {Name: "waits", Into: &t.waits}, {Name: "notes", Into: &t.notes}, {Name: "password", Secret: true},
	}}
}

func (t *toy) Check(run *module.Run) error { t.run = run; return nil }
func (t *toy) String() string              { return t.name }
func (t *toy) Locks() []string             { return nil }
func (t *toy) Absent() bool                { return t.state == absent }
func (t *toy) Refs() []module.Ref          { return []module.Ref{toyRef(t.name)} }

func (t *toy) Needs() []module.Ref {
	if t.hidden {
		return nil
	}
	return toyRefs(t.uses)
}

func (t *toy) On(server *toyServer) module.Job {
	t.server = server
	return module.NewJob(t.run, t)
}

func (t *toy) Observe(context.Context) (objects map[string]toyObject, _ error) {
	t.server.locked(func() { objects = maps.Clone(t.server.objects) })
	return objects, nil
}

func (t *toy) Plan(objects map[string]toyObject) (plan module.Plan, _ error) {
	have, exists := objects[t.name]
	plan.Is, plan.Owner = t.Refs(), have.owner
	switch {
	case t.Absent() && exists:
		use := module.Use{Remedy: "remove those"}
		for name, other := range objects {
			if slices.Contains(other.uses, t.name) {
				use.Users = append(use.Users, module.User{Ref: toyRef(name), Label: name})
			}
		}
		plan.InUse(use)
		plan.Ends = t.Refs()
		plan.Destroy("delete", t.write("delete", func() { delete(t.server.objects, t.name) }))
	case t.Absent(), exists && slices.Equal(have.uses, t.uses):
	default:
		for _, name := range t.uses {
			if _, there := objects[name]; !there {
				plan.Missing = append(plan.Missing, module.About(toyRef(name), fmt.Errorf("%s does not exist", name)))
			}
		}
		if plan.Depend(toyRefs(have.uses), toyRefs(t.uses)); !exists {
			plan.Makes, have.owner = t.Refs(), t.run.Owner()
		}
		plan.Add("write", t.write("write", func() { t.server.objects[t.name] = toyObject{t.kind, have.owner, t.uses} }))
	}
	return plan, nil
}

func (t *toy) write(action string, do func()) func(context.Context) error {
	return func(context.Context) error {
		t.server.enter(+1)
		defer t.server.enter(-1)
		if time.Sleep(time.Second); t.fails == "write" {
			return module.Refused(errors.New("no"))
		}
		t.server.locked(func() {
			do()
			t.server.log = append(t.server.log, action+" "+t.name)
		})
		return nil
	}
}

func (t *toy) Report(ctx context.Context, _ module.Outcome[map[string]toyObject]) (module.Data, error) {
	if t.waits {
		t.server.enter(+1)
		defer t.server.enter(-1)
		if err := poll.Sleep(ctx, time.Hour); err != nil || t.fails == "wait" {
			return nil, errors.New("not ready")
		}
		t.server.locked(func() { t.server.log = append(t.server.log, "ready "+t.name) })
	}
	return module.Data{"notes": t.notes}, nil
}

func toyKind(section string) module.Kind[*toyServer] {
	return module.Kind[*toyServer]{
		Section: section, Machine: section == "machines", HoldsData: section == "disks",
		New: func() module.Entry[*toyServer] { return &toy{kind: section} },
		List: func(_ context.Context, server *toyServer, _ *module.Run) (all []module.Found, _ error) {
			for _, name := range slices.Sorted(maps.Keys(server.objects)) {
				if object := server.objects[name]; object.kind == section {
					all = append(all, module.Found{Ref: toyRef(name), Name: name, Owner: object.owner, Identity: module.Data{"name": name}})
				}
			}
			return all, nil
		},
	}
}

type toyTask struct {
	Fleet[*toyServer]
	server *toyServer
}

func (t *toyTask) Run(ctx context.Context, run *module.Run) error {
	return t.Fleet.Run(ctx, run, func(use func(*toyServer) error) error { return use(t.server) })
}

type outcome struct {
	Failed, Changed   bool
	Msg               string
	Actions, Warnings []string
	Machines          map[string]map[string]any
	// took is measured on a fake clock, on which only the toys' sleeps take time.
	took time.Duration
}

// run does a task that is written in YAML.
func (s *toyServer) run(t *testing.T, options string) (result outcome) {
	t.Helper()
	var args map[string]any
	require.NoError(t, yaml.Unmarshal([]byte("{"+options+"}"), &args))
	input, err := json.Marshal(args)
	require.NoError(t, err)
	if s.log, s.mostBusy = nil, 0; s.objects == nil {
		s.objects = map[string]toyObject{}
	}
	task := &toyTask{Fleet[*toyServer]{Backend: Backend[*toyServer]{Kinds: []module.Kind[*toyServer]{toyKind("disks"), toyKind("nets"), toyKind("machines")}}}, s}
	var output bytes.Buffer
	synctest.Test(t, func(t *testing.T) {
		start := time.Now()
		module.Execute(t.Context(), []module.Module{{Name: "toy", New: func() module.Task { return task }}}, "toy", bytes.NewReader(input), &output)
		result.took = time.Since(start)
	})
	require.NoError(t, json.Unmarshal(output.Bytes(), &result))
	return result
}

func (s *toyServer) names() string { return strings.Join(slices.Sorted(maps.Keys(s.objects)), " ") }
