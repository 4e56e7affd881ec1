package snapshots

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/beevik/etree"
	golibvirt "github.com/digitalocean/go-libvirt"

	"github.com/brisk-virt/brisk.virt/pkg/libvirt"
	"github.com/brisk-virt/brisk.virt/pkg/libvirt/domainxml"
	"github.com/brisk-virt/brisk.virt/pkg/libvirt/storage"
	"github.com/brisk-virt/brisk.virt/pkg/libvirt/xmldef"
	"github.com/brisk-virt/brisk.virt/pkg/module"
	"github.com/brisk-virt/brisk.virt/pkg/poll"
)

// The first versions of libvirt that do this with an external snapshot.
const deletesExternal, revertsExternal = 9_000_000, 9_009_000

func (s *Wish) Plan(have observed) (plan module.Plan, err error) {
	record, guest := have.find(s.name), libvirt.GuestRef(s.guest)
	switch plan.Destructive = s.state != present; {
	case s.Absent() && record == nil:
	case have.guest == nil:
		plan.Missing = append(plan.Missing, module.About(guest, errors.New("the guest does not exist; check its name, or create it first")))
		if s.state == present {
			// This step never runs: either the task is refused, or a fleet creates the guest and plans again.
			plan.Add("take", nil, module.Changed(absent, present, "state"))
		}
	case record == nil && s.state == reverted:
		plan.Missing = append(plan.Missing, errors.New("it does not exist; check the name, which virt_info lists"))
	case record == nil:
		err = s.planTaking(&plan, have)
	case s.Absent():
		err = s.planDeletion(&plan, have, *record)
	case s.state == reverted:
		err = s.planRevert(&plan, have, *record)
	case s.kind != "" && s.kind != record.kind():
		plan.Warnings = append(plan.Warnings, fmt.Sprintf("it is %s, not %s; an existing snapshot is never taken again", record.kind(), s.kind))
	}
	if len(plan.Steps) > 0 {
		plan.Reads = []module.Ref{guest}
	}
	return plan, err
}

func (s *Wish) planDeletion(plan *module.Plan, have observed, record Record) error {
	changes := []module.Change{module.Changed(present, absent, "state")}
	if record.kind() == external {
		if have.version < deletesExternal {
			return fmt.Errorf("libvirt %s cannot delete an external snapshot, which needs 9.0; merge it with virsh blockcommit", xmldef.Release(have.version))
		}
		if err := checkMerge(have, record); err != nil {
			return err
		}
		// The overlays are merged down into the frozen images.
		stale := staleEntries(record.root, have.definition)
		for _, drive := range record.root.FindElements("domain/devices/disk") {
			if entry := record.root.FindElement("disks/disk[@snapshot='external'][@name='" + targetOf(drive) + "']"); entry != nil && !slices.Contains(stale, entry) {
				s.guardImage(plan, have, drive, module.Use{Remedy: "deleting the snapshot writes to it, so remove those first"})
				changes = append(changes, module.Changed("frozen", "merged with its overlay", "files", imageOf(drive).String()))
			}
		}
		if file := xmldef.Attr(record.root, "memory", "file"); file != "" {
			changes = append(changes, module.Changed(file, nil, "files", "memory"))
		}
	} else if err := checkReach(have, record); err != nil {
		return err
	}
	plan.Destroy("delete", s.client.Step(func(rpc *libvirt.RPC) error {
		if record.kind() == external {
			if err := forgetOverlays(rpc, record.DomainSnapshot, record.current); err != nil {
				return err
			}
			if err := revealOverlays(rpc, have, record); err != nil {
				return err
			}
		}
		return rpc.DomainSnapshotDelete(record.DomainSnapshot, 0)
	}), changes...)
	return nil
}

// checkMerge refuses to delete an external snapshot if more than one branch of the guest's history rests on its images.
func checkMerge(have observed, record Record) error {
	var children []string
	for _, other := range have.records {
		if other.parent() == record.Name {
			children = append(children, strconv.Quote(other.Name))
		}
	}
	if len(children) > 1 || len(children) == 1 && record.current {
		return fmt.Errorf("the guest's history branches at it, so libvirt cannot merge it; delete the branch that the guest is not on first, among %s", module.Abridge(children))
	}
	return nil
}

// checkPresentLayer refuses a revert if libvirt has lost track of the guest's present overlays. It would delete the frozen
// images instead of those.
func checkPresentLayer(have observed) error {
	for _, record := range have.records {
		parent := have.find(record.parent())
		if parent != nil && parent.current && parent.kind() == external && parent.root.SelectElement("revertDisks") == nil {
			return fmt.Errorf("libvirt would delete the images that snapshot %q rests on; take a new snapshot first", record.Name)
		}
	}
	return nil
}

// checkReach refuses to touch an internal snapshot whose image a later external snapshot has frozen. libvirt would only drop
// its record, and leave the data.
func checkReach(have observed, record Record) error {
	at := slices.IndexFunc(have.records, func(other Record) bool { return other.current })
	if at < 0 {
		return nil
	}
	frozenBy := ""
	for on := &have.records[at]; on != nil; on = have.find(on.parent()) {
		if on.Name == record.Name && frozenBy != "" {
			return fmt.Errorf("it lies in images that the external snapshot %q has frozen; delete that one first", frozenBy)
		} else if on.kind() == external {
			frozenBy = on.Name
		}
	}
	return nil
}

// guardImage refuses to alter a drive's image while another guest, or an overlay that is not this guest's, rests on it.
func (s *Wish) guardImage(plan *module.Plan, have observed, drive *etree.Element, use module.Use) {
	usage, image := have.usage, imageOf(drive)
	isIt := func(source storage.Source) bool { return usage.Same(source, image) }
	isOwn := func(disk storage.Disk) bool { return disk.Guest.Name == s.guest }
	foreign := slices.DeleteFunc(usage.Needing(isIt), func(overlay *storage.Volume) bool { return slices.ContainsFunc(usage.Users(overlay), isOwn) })
	use.What, use.Users = image.String(), append(storage.GuestUsers(slices.DeleteFunc(usage.Using(isIt), isOwn)), storage.VolumeUsers(foreign)...)
	plan.InUse(use)
	plan.Warnings = append(plan.Warnings, usage.Caveats()...)
}

func (s *Wish) planRevert(plan *module.Plan, have observed, record Record) error {
	if record.kind() == external && have.version < revertsExternal {
		return fmt.Errorf("libvirt %s cannot revert to an external snapshot, which needs 9.9; upgrade it, or take internal snapshots", xmldef.Release(have.version))
	}
	var flags golibvirt.DomainSnapshotRevertFlags
	power, changes := record.power(), []module.Change{module.Changed("present", "as in the snapshot", "data")}
	if !record.hasMemory() {
		power, flags = have.power, map[string]golibvirt.DomainSnapshotRevertFlags{running: golibvirt.DomainSnapshotRevertRunning, paused: golibvirt.DomainSnapshotRevertPaused}[have.power]
	}
	if power != have.power {
		changes = append(changes, module.Changed(have.power, power, "guest"))
	}
	if have.saved {
		if changes = append(changes, module.Changed(true, nil, "managed_save")); !s.force {
			plan.Blocked = append(plan.Blocked, errors.New("the guest has saved memory, which would not fit the older disks; start it first, or set force to lose that"))
		}
	}
	// libvirt also demands force if QEMU must be restarted with other hardware. That is what the task asks for, so force is
	// passed.
	if s.force || !have.saved && record.root.SelectElement("domain") != nil {
		flags |= golibvirt.DomainSnapshotRevertForce
	}
	if record.kind() == external {
		if err := checkPresentLayer(have); err != nil {
			return err
		}
		_, written := leftOut(record.root, record.root.SelectElement("domain"))
		for _, drive := range written {
			if drive.SelectElement("shareable") != nil {
				return fmt.Errorf("libvirt cannot revert to it, since disk %s is shareable; point the other disks back at their frozen images by hand", targetOf(drive))
			} else if !s.force {
				plan.Blocked = append(plan.Blocked, fmt.Errorf("it leaves out disk %s, which libvirt would give an overlay too, and a later revert "+
					"would lose what is written to that; set force to accept it", targetOf(drive)))
			}
		}
		for _, drive := range have.definition.FindElements("devices/disk") {
			if isCovered(drive) {
				s.guardImage(plan, have, drive, module.Use{Remedy: "reverting deletes it, so remove those first"})
			}
		}
	} else if err := checkReach(have, record); err != nil {
		return err
	}
	// libvirt rewinds the images that the guest had at the snapshot, which may have gone to another since.
	for _, drive := range record.root.FindElements("domain/devices/disk") {
		if record.kind() == internal && isCovered(drive) {
			s.guardImage(plan, have, drive, module.Use{Remedy: "reverting rewinds it under them, so remove those first", Forcible: true, Forced: s.force})
		}
	}
	changes = append(changes, diskChanges(have.definition, record.root.SelectElement("domain"))...)
	revert := s.client.Step(func(rpc *libvirt.RPC) error {
		if err := rpc.DomainRevertToSnapshot(record.DomainSnapshot, uint32(flags)); err != nil || !have.saved {
			return err
		}
		return rpc.DomainManagedSaveRemove(*have.guest, 0)
	})
	plan.Destroy("revert", func(ctx context.Context) error {
		if record.kind() == external {
			// libvirt names the new overlays after the current second, and a revert just before this one may have used that
			// name.
			if err := poll.Sleep(ctx, time.Second); err != nil {
				return module.Refused(err)
			}
		}
		if err := revert(ctx); err != nil || record.kind() != external {
			return err
		}
		return module.Partial(s.uncover(ctx, record))
	}, changes...)
	return nil
}

// diskChanges lists the drives that the guest loses with its present definition. Their images stay.
func diskChanges(now, then *etree.Element) (changes []module.Change) {
	for _, drive := range now.FindElements("devices/disk") {
		if then != nil && domainxml.Drives(then)[targetOf(drive)] == nil {
			changes = append(changes, module.Changed("attached", nil, "disks", targetOf(drive)))
		}
	}
	return changes
}
