// Package backup saves an instance or a custom volume of an LXD or Incus server to a file.
package backup

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/brisk-virt/brisk.virt/pkg/argspec"
	"github.com/brisk-virt/brisk.virt/pkg/lxd"
	"github.com/brisk-virt/brisk.virt/pkg/lxd/instance"
	"github.com/brisk-virt/brisk.virt/pkg/lxd/object"
	"github.com/brisk-virt/brisk.virt/pkg/module"
)

// Wish is what a task wants of one backup file.
type Wish struct {
	of                          object.Holder
	dest, compression           string
	force, snapshots, optimized bool

	client *lxd.Client
	run    *module.Run
}

func (t *Wish) Spec() argspec.Spec {
	return argspec.Join(t.of.Spec(), argspec.Spec{Options: []argspec.Option{
		{Name: "dest", Into: &t.dest, Type: argspec.Path, Required: true,
			Doc: "The file to write on the host that runs the module. Only its owner can read it, and it appears only when it is whole."},
		{Name: "force", Into: &t.force, Default: false,
			Doc: "Take a new backup even if O(dest) exists, which makes every run a change. The old file stays until the new one is whole."},
		{Name: "snapshots", Into: &t.snapshots, Default: true, Doc: "Include the snapshots."},
		{Name: "optimized", Into: &t.optimized, Default: false,
			Doc: "Use the storage driver's own format, if it has one. That is faster, but can only be restored to a pool with the same driver."},
		{Name: "compression", Into: &t.compression,
			Doc: "The program that compresses the backup on the server, such as V(gzip) or V(zstd), or V(none). By default, the server's C(backups.compression_algorithm)."},
	}})
}

func (t *Wish) Check(run *module.Run) (err error) {
	t.run = run
	if strings.TrimSpace(t.dest) == "" || strings.HasSuffix(t.dest, "/") {
		err = errors.New("dest names no file; give one, such as /srv/backups/web.tar.gz")
	} else {
		t.dest, err = filepath.Abs(t.dest)
	}
	if err = cmp.Or(t.of.Check(), err); err != nil {
		return fmt.Errorf("%s: %w", t, err)
	}
	return nil
}

func (t *Wish) On(client *lxd.Client) module.Job {
	t.client = client.In(t.of.Project)
	t.of.Project = t.client.Project
	return module.NewJob(t.run, t)
}

func (t *Wish) String() string { return "backup of " + t.of.String() }

// Locks implements module.Resource.
func (t *Wish) Locks() []string { return []string{t.of.Lock(t.client), "file " + t.dest} }

// name returns the name of the server's copy. It is the same in every run, so that a run finds what a killed one left.
func (t *Wish) name() string {
	host, _ := os.Hostname() // without a host name, the path still tells most tasks apart
	return fmt.Sprintf("brisk-%.8x", sha256.Sum256([]byte(host+" "+t.dest)))
}

type observation struct {
	// size is the backup file's size, or zero if there is no file.
	size int64
	// leftover means that the server still has the copy from an earlier run.
	leftover         bool
	missing, blocked []error
}

// Observe takes one request when the file exists.
func (t *Wish) Observe(ctx context.Context) (have observation, err error) {
	if err := t.readFile(&have); err != nil {
		return have, err
	}
	if have.size == 0 || t.force {
		if err := cmp.Or(t.of.AwaitIdle(ctx, t.client), t.readHolder(ctx, &have)); err != nil {
			return have, err
		}
	}
	have.leftover, err = new(lxd.Catalog).Has(ctx, t.client, t.of.Path("backups", t.name()))
	return have, t.of.Explain(err)
}

func (t *Wish) readFile(have *observation) error {
	info, err := os.Stat(t.dest)
	switch {
	case errors.Is(err, fs.ErrNotExist):
	case err != nil:
		return err
	case !info.Mode().IsRegular():
		return fmt.Errorf("dest %q is not a regular file; give the name of a file", t.dest)
	default:
		have.size = info.Size()
	}
	if have.size > 0 && !t.force {
		return nil
	}
	folder := filepath.Dir(t.dest)
	if err := unix.Access(folder, unix.W_OK); errors.Is(err, fs.ErrNotExist) {
		have.missing = append(have.missing, lxd.Missing("the folder", folder))
	} else if err != nil {
		have.blocked = append(have.blocked, fmt.Errorf("cannot write in %q: %w; choose another dest, or use become", folder, err))
	}
	return nil
}

func (t *Wish) readHolder(ctx context.Context, have *observation) error {
	var exists bool
	var flaw error
	if t.of.IsVolume() {
		volume, err := t.of.ReadVolume(ctx, t.client)
		if exists = volume != nil; err != nil {
			return err
		} else if exists {
			flaw = object.IncompleteVolume(volume)
		}
	} else {
		found, err := instance.Read(ctx, t.client, t.of.Instance)
		if exists = found != nil; err != nil {
			return err
		} else if exists {
			flaw = cmp.Or(instance.Incomplete(found), instance.Unresponsive(found))
		}
	}
	if flaw != nil {
		have.blocked = append(have.blocked, flaw)
	}
	if exists {
		return nil
	}
	scope, err := t.of.Absence(ctx, t.client)
	have.missing = append(have.missing, scope.Missing)
	return err
}

// Plan implements module.Resource.
func (t *Wish) Plan(have observation) (module.Plan, error) {
	plan := module.Plan{Missing: have.missing, Blocked: have.blocked}
	if have.leftover {
		plan.Add("clean_up", t.deleteCopy, module.Changed(t.name(), nil, "left_on_server"))
	}
	switch {
	case have.size == 0:
		plan.Add("create", t.take, module.Changed(object.Absent, object.Present, "state"), module.Changed(nil, t.dest, "dest"))
	case t.force:
		plan.Destroy("replace", t.take, module.Changed("the earlier file", "a new backup", "files", t.dest))
	default:
		return plan, nil
	}
	plan.Predicted = module.Data{"backup": module.Data{"dest": t.dest}}
	return plan, nil
}

// Report implements module.Resource.
func (t *Wish) Report(_ context.Context, outcome module.Outcome[observation]) (module.Data, error) {
	old := object.Absent
	if outcome.Before.size > 0 {
		old = object.Present
	}
	return module.Data{"old_state": old, "backup": module.Data{"dest": t.dest, "size": outcome.Now.size}}, nil
}
