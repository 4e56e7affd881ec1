// Package snapshots manages the snapshots of libvirt's guests.
package snapshots

import (
	"context"
	"fmt"
	"strings"
	"unicode"

	"github.com/brisk-virt/brisk.virt/pkg/argspec"
	"github.com/brisk-virt/brisk.virt/pkg/libvirt"
	"github.com/brisk-virt/brisk.virt/pkg/module"
)

const (
	present, absent, reverted = "present", "absent", "reverted"
	internal, external        = "internal", "external"
	shutdown, running, paused = "shutdown", "running", "paused"
)

// Wish is what a task wants of one snapshot.
type Wish struct {
	guest, name, state, kind, description string
	memory                                *bool
	quiesce, force                        bool

	client *libvirt.Client
	run    *module.Run
}

// Kind makes the snapshots a section of fleets. An export has none, since no task could take one again as it was.
func Kind() module.Kind[*libvirt.Client] {
	return module.Kind[*libvirt.Client]{
		Section: "snapshots", Module: "virt_snapshot",
		Doc:  "A snapshot of a new guest is taken after the guest has been created. Snapshots are never pruned.",
		New:  func() module.Entry[*libvirt.Client] { return new(Wish) },
		List: func(context.Context, *libvirt.Client, *module.Run) ([]module.Found, error) { return nil, nil },
	}
}

func (s *Wish) Spec() argspec.Spec {
	return argspec.Spec{Options: []argspec.Option{
		{Name: "guest", Into: &s.guest, Required: true, Selects: "give the guest's name", Doc: "The guest's name."},
		{Name: "name", Into: &s.name, Required: true, Selects: "give the snapshot's name", Doc: "The snapshot's name."},
		{Name: "state", Into: &s.state, Default: present, Choices: []any{present, absent, reverted},
			Doc: "V(present) takes the snapshot unless one of this name exists. V(absent) deletes it, and keeps the guest's present data and its other snapshots.\n\n" +
				"V(reverted) returns the guest's disks and definition to it, and is a change on every run. With the snapshot's memory, the guest goes on from that moment. " +
				"Without it, a running guest has its power cut and boots again, and a stopped one stays off."},
		{Name: "type", Into: &s.kind, Choices: []any{internal, external},
			Doc: "An V(internal) snapshot lies inside the guest's qcow2 images. An V(external) one freezes them, and the guest writes to " +
				"new overlays beside them. Deleting an external snapshot needs libvirt 9.0, and reverting to one needs 9.9.\n\n" +
				"By default a snapshot has the type of the guest's current snapshot, and a first snapshot is internal. " +
				"If an internal one is not possible, it is external, provided that this libvirt can revert to it."},
		{Name: "memory", Into: &s.memory,
			Doc: "Whether a running guest's memory is saved too. An internal snapshot always has it, and an external one by default does not."},
		{Name: "quiesce", Into: &s.quiesce, Default: false, Doc: "Has the guest agent freeze the file systems of a running guest, for an external snapshot without memory."},
		{Name: "description", Into: &s.description, Verbatim: true, Doc: "Free text for a new snapshot."},
		{Name: "force", Into: &s.force, Default: false, Doc: "Reverts although libvirt calls it risky, as when the guest's saved memory would be lost. " +
			"It also reverts to an internal snapshot while an overlay or another guest rests on one of the disks."},
	}}
}

func (s *Wish) Check(run *module.Run) error {
	s.run = run
	// The name becomes part of the names of files.
	if s.state == present && (strings.TrimSpace(s.name) == "" || strings.HasPrefix(s.name, ".") || strings.Contains(s.name, "/") || strings.ContainsFunc(s.name, unicode.IsControl)) {
		return fmt.Errorf("%s: the name must not be blank, start with a dot, or hold a slash or a line break; choose another", s)
	}
	if s.quiesce && (s.kind == internal || s.memory != nil && *s.memory) {
		return fmt.Errorf("%s: quiesce is for an external snapshot without memory; leave it out, or leave out type and memory", s)
	}
	return nil
}

func (s *Wish) String() string { return fmt.Sprintf("snapshot %q of guest %q", s.name, s.guest) }

// Locks names the guest, whose disks and definition a snapshot changes.
func (s *Wish) Locks() []string { return []string{libvirt.LockName("guest", s.guest)} }

func (s *Wish) On(client *libvirt.Client) module.Job {
	s.client = client
	return module.NewJob(s.run, s)
}

// Refs implements module.Entry.
func (s *Wish) Refs() []module.Ref {
	return []module.Ref{libvirt.SnapshotRef(s.guest, s.name)}
}

// Foresee implements module.Foreseer.
func (s *Wish) Foresee(ctx context.Context, _ observed) error {
	libvirt.Fates(ctx)[s.Refs()[0]] = s.Absent()
	return nil
}

// Needs implements module.Entry.
func (s *Wish) Needs() []module.Ref { return []module.Ref{libvirt.GuestRef(s.guest)} }

// Absent implements module.Entry.
func (s *Wish) Absent() bool { return s.state == absent }
