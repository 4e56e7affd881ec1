package proxmox

import (
	"context"
	"fmt"
	"slices"
	"strconv"

	"github.com/brisk-virt/brisk.virt/pkg/module"
	"github.com/brisk-virt/brisk.virt/pkg/proxmox/property"
)

// Removal lists what is deleted with a guest, and what prevents the deletion.
type Removal struct {
	Volumes                     []string
	snapshots                   []*Snapshot
	sharing                     Sharing
	replicationJobs, backupJobs []string
	denials                     []error
	// doubts say what could not be read.
	doubts []string
}

// ReadRemoval reads what deleting a guest affects. With purge it also lists the backup jobs, and with unreferenced all
// volumes that have the guest's id.
func (c *Client) ReadRemoval(ctx context.Context, guest *Guest, purge, unreferenced bool) (r Removal, err error) {
	if guest.Pending == nil {
		if err := c.ReadPending(ctx, guest); err != nil {
			return r, err
		}
	}
	if r.denials, err = c.Denials(ctx, GuestACL(guest.ID), "a removal", "VM.Allocate"); err != nil {
		return r, err
	}
	if r.snapshots, err = c.SnapshotsInFull(ctx, guest.Place); err != nil {
		return r, err
	}
	if unreferenced {
		if r.Volumes, r.doubts, err = c.VolumesWithID(ctx, guest); err != nil {
			return r, err
		}
	}
	r.Volumes = slices.Compact(slices.Sorted(slices.Values(append(r.Volumes, guest.OwnVolumes()...))))
	if r.sharing, err = c.Sharing(ctx, guest.Place, r.Volumes...); err != nil {
		return r, err
	}
	if r.replicationJobs, err = r.jobs(ctx, c, guest.ID, "replication"); err != nil || !purge {
		return r, err
	}
	r.backupJobs, err = r.jobs(ctx, c, guest.ID, "backup")
	return r, err
}

// jobs lists the cluster's replication or backup jobs that name a guest.
func (r *Removal) jobs(ctx context.Context, client *Client, id int, kind string) (names []string, err error) {
	var jobs []struct{ ID, Guest, VMID Text }
	if err = client.Get(ctx, "/cluster/"+kind, &jobs); IsDeclined(err) {
		r.doubts = append(r.doubts, fmt.Sprintf("the %s jobs cannot be read, so the diff lacks any that name it: %v", kind, err))
		return nil, nil
	}
	for _, job := range jobs {
		if job.Guest.Int() == id || slices.Contains(property.List(string(job.VMID)), strconv.Itoa(id)) {
			names = append(names, string(job.ID))
		}
	}
	return names, err
}

// Assess adds the obstacles to a plan, and gives the diff of all that goes.
func (r Removal) Assess(plan *module.Plan, guest *Guest, force, purge bool) []module.Change {
	r.sharing.Guard(plan, force)
	return append(r.assessOwn(plan, guest), r.assessEntries(plan, guest, purge, "set purge to remove those too")...)
}

// AssessOverwrite is Assess for a guest that is replaced by a new one. No option can override an obstacle here.
func (r Removal) AssessOverwrite(plan *module.Plan, guest *Guest) []module.Change {
	r.sharing.GuardStrictly(plan)
	return append(r.assessOwn(plan, guest), r.assessEntries(plan, guest, false, "remove the guest with state: absent and purge first")...)
}

func (r Removal) assessOwn(plan *module.Plan, guest *Guest) []module.Change {
	plan.Blocked = append(plan.Blocked, r.denials...)
	if guest.Config["protection"] == "1" {
		plan.Blocked = append(plan.Blocked, fmt.Errorf("can't remove %s - protection mode enabled; turn protection off first", guest.Label()))
	}
	plan.Warnings = append(plan.Warnings, r.doubts...)
	changes := []module.Change{module.Changed(guest.Node, nil, "node")}
	for key, value := range guest.Config {
		changes = append(changes, Change(key, value, ""))
	}
	for _, snapshot := range r.snapshots {
		changes = append(changes, snapshot.Loss()...)
	}
	return append(changes, Destroyed(r.Volumes...)...)
}

// assessEntries is the diff of the entries that purge takes along. Without purge, those for HA and replication stand in the way.
func (r Removal) assessEntries(plan *module.Plan, guest *Guest, purge bool, remedy string) (changes []module.Change) {
	var users []module.User
	if guest.HA {
		users = append(users, module.User{Label: fmt.Sprintf("the HA resource %s:%d", guest.either("vm", "ct"), guest.ID)})
		changes = append(changes, module.Changed("present", nil, "ha_resource"))
	}
	for _, job := range r.replicationJobs {
		users = append(users, module.User{Label: "the replication job " + job})
		changes = append(changes, module.Changed("present", nil, "replication_jobs", job))
	}
	for _, job := range r.backupJobs {
		changes = append(changes, module.Changed("includes this "+guest.noun(), nil, "backup_jobs", job))
	}
	if !purge {
		plan.InUse(module.Use{Users: users, Remedy: remedy})
	}
	return changes
}
