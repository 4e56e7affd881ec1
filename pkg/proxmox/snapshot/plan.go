package snapshot

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"github.com/brisk-virt/brisk.virt/pkg/module"
	"github.com/brisk-virt/brisk.virt/pkg/proxmox"
)

// history is a guest, or nil, and its snapshots, oldest first. Only those that the task needs have their Config.
type history struct {
	guest     *proxmox.Guest
	snapshots []*proxmox.Snapshot
	// own is the snapshot that the task names, or nil.
	own     *proxmox.Snapshot
	sharing proxmox.Sharing
}

func (s *Wish) String() string  { return fmt.Sprintf("snapshot %q of %s", s.name, s.guest) }
func (s *Wish) Locks() []string { return s.client.Locks(s.guest) }

func (s *Wish) Observe(ctx context.Context) (have history, err error) {
	if have.guest, err = s.client.Inspect(ctx, s.guest); have.guest == nil {
		return have, err
	}
	if have.snapshots, err = s.client.Snapshots(ctx, have.guest.Place); err != nil {
		return have, err
	}
	have.own = proxmox.FindSnapshot(have.snapshots, s.name)
	if s.state == "rollback" && have.own != nil {
		return have, s.observeRollback(ctx, &have)
	}
	for _, snapshot := range s.doomed(have) {
		if snapshot.VMState == "1" && err == nil {
			err = s.client.ReadSnapshot(ctx, have.guest.Place, snapshot)
		}
	}
	return have, err
}

// doomed lists the snapshots that the task removes.
func (s *Wish) doomed(have history) []*proxmox.Snapshot {
	switch {
	case s.state == "absent" && have.own != nil:
		return []*proxmox.Snapshot{have.own}
	case s.state == "present" && have.own == nil:
		return excess(have.snapshots, s.retention)
	case s.state == "present" && awaitsPruning(have.own):
		return excess(have.snapshots[:slices.Index(have.snapshots, have.own)], s.retention)
	}
	return nil
}

func (s *Wish) Plan(have history) (plan module.Plan, err error) {
	guest, exists := have.guest, have.own != nil
	if guest == nil {
		return s.guest.PlanWithout(s.state == "absent"), nil
	}
	plan.Destructive = s.state != "present"
	if err := s.guest.Admit(guest); err != nil {
		return plan, err
	}
	if exists && s.state != "absent" && have.own.Complete() != nil {
		return plan, cmp.Or(guest.Unlocked(), have.own.Complete())
	}
	if note, _, found := readNote(guest); found {
		plan.Add("rebind", func(ctx context.Context) error { return s.rebind(ctx, guest, note) }, note.changes(guest)...)
	}
	outcome := "does not exist"
	switch {
	case s.state == "present" && exists:
		outcome = "is already present"
		if awaitsPruning(have.own) && s.retention > 0 {
			s.planPruning(&plan, have, strings.TrimPrefix(strings.TrimPrefix(have.own.Description, pruningMark), "\n"))
		}
	case s.state == "present":
		outcome, err = "created", s.planCreation(&plan, have)
	case s.state == "absent" && exists:
		outcome = "removed"
		plan.Destroy("delete", func(ctx context.Context) error { return s.remove(ctx, guest, have.own, s.force) }, have.own.Loss()...)
	case exists:
		outcome = "rolled back"
		s.planRollback(&plan, have)
	case s.state == "rollback":
		plan.Warnings = append(plan.Warnings, "it does not exist, so nothing was rolled back")
	}
	plan.Result = module.Data{"msg": fmt.Sprintf("Snapshot %s %s", s.name, outcome)}
	if !exists || s.state != "present" {
		plan.Predicted = module.Data{"msg": fmt.Sprintf("Snapshot %s would be %s", s.name, outcome)}
	}
	if len(plan.Steps) > 0 && err == nil {
		err = guest.Unlocked()
	}
	return plan, err
}

func (s *Wish) planCreation(plan *module.Plan, have history) error {
	guest := have.guest
	if guest.State == proxmox.Template {
		return fmt.Errorf("you can't take a snapshot if it's a template; take one of a clone of %d", guest.ID)
	}
	description, prunes := s.description, len(s.doomed(have)) > 0
	if prunes {
		description = pruningMark + "\n" + description
	}
	create := func(ctx context.Context) error {
		params := proxmox.Params{"snapname": s.name}.Set("description", description).Flag("vmstate", s.vmstate && guest.Type == proxmox.QEMU)
		return s.write(ctx, http.MethodPost, guest.Path("/snapshot"), params)
	}
	if _, _, unbound := readNote(guest); s.unbind && (unbound || len(mounts(guest)) > 0) {
		if err := s.checkUnbind(guest); err != nil {
			return err
		}
		create = s.withoutMounts(guest, create)
	}
	plan.Add("create", create, module.Changed(nil, "present", "snapshots", s.name))
	if prunes {
		s.planPruning(plan, have, s.description)
	}
	return nil
}

// remove deletes a snapshot, and forces that if it was never finished. Otherwise the server would fail at the first disk
// that lacks it, and leave the guest locked.
func (s *Wish) remove(ctx context.Context, guest *proxmox.Guest, snapshot *proxmox.Snapshot, force bool) error {
	params := proxmox.Params{}.Flag("force", force || snapshot.SnapState == "prepare")
	return s.write(ctx, http.MethodDelete, guest.SnapshotPath(snapshot.Name, ""), params)
}

// write plans anew if a task of another host, or of an interrupted run, did the same first.
func (s *Wish) write(ctx context.Context, method, path string, params proxmox.Params) error {
	err := s.client.Write(ctx, method, path, params, s.client.Limits.Copy)
	if proxmox.SnapshotOvertaken(s.name).In(err) {
		return module.Conflict(err)
	} else if proxmox.NoSnapshots.In(err) {
		return module.Refused(fmt.Errorf("%w; each disk needs a storage or format with snapshots, and a container with bind mounts needs unbind", err))
	}
	return err
}

func (s *Wish) Report(_ context.Context, outcome module.Outcome[history]) (module.Data, error) {
	if outcome.Now.guest == nil {
		return nil, nil
	}
	return module.Data{"vmid": outcome.Now.guest.ID}, nil
}
