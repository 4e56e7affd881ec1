package vm

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"strconv"

	"github.com/brisk-virt/brisk.virt/pkg/module"
	"github.com/brisk-virt/brisk.virt/pkg/proxmox"
	"github.com/brisk-virt/brisk.virt/pkg/proxmox/property"
)

// removal is what goes with a VM, beyond its configuration and snapshots.
type removal struct {
	volumes                     []string
	replicationJobs, backupJobs []string
	forbidden                   bool
	// doubts say what could not be read.
	doubts []string
}

func (v *Wish) observeRemoval(ctx context.Context, have *snapshot) (err error) {
	guest, goes := have.guest, &have.removal
	if guest.Pending == nil {
		if err := v.client.ReadPending(ctx, guest); err != nil {
			return err
		}
	}
	if goes.forbidden, err = v.client.Lacks(ctx, guest.Place, "VM.Allocate"); err != nil {
		return err
	}
	if have.snapshots, err = v.client.SnapshotsInFull(ctx, guest.Place); err != nil {
		return err
	}
	if v.destroyUnreferenced {
		if goes.volumes, goes.doubts, err = v.client.VolumesWithID(ctx, guest); err != nil {
			return err
		}
	}
	goes.volumes = slices.Compact(slices.Sorted(slices.Values(append(goes.volumes, guest.OwnVolumes()...))))
	if have.sharing, err = v.client.Sharing(ctx, guest.Place, goes.volumes...); err != nil {
		return err
	}
	if goes.replicationJobs, err = v.jobs(ctx, guest.ID, "replication", goes); err != nil || !v.purge {
		return err
	}
	goes.backupJobs, err = v.jobs(ctx, guest.ID, "backup", goes)
	return err
}

// jobs lists the cluster's replication or backup jobs that name a VM.
func (v *Wish) jobs(ctx context.Context, id int, kind string, goes *removal) (names []string, err error) {
	var jobs []struct{ ID, Guest, VMID proxmox.Text }
	if err = v.client.Get(ctx, "/cluster/"+kind, &jobs); proxmox.IsDeclined(err) {
		goes.doubts = append(goes.doubts, fmt.Sprintf("the %s jobs cannot be read, so the diff lacks any that name it: %v", kind, err))
		return nil, nil
	}
	for _, job := range jobs {
		if job.Guest.Int() == id || slices.Contains(property.List(string(job.VMID)), strconv.Itoa(id)) {
			names = append(names, string(job.ID))
		}
	}
	return names, err
}

// planRemoval refuses all that it can foresee before it stops the VM.
func (p *planner) planRemoval() error {
	id := p.guest.ID
	if p.isUp() && !p.force && !p.whole {
		p.say("VM %d is running. Stop it before deletion or use force=true.", id)
		p.warn("it runs, so it was not removed; stop it first, or set force")
		return nil
	}
	if p.reached != proxmox.Hibernated {
		if err := p.unlocked(); err != nil {
			return err
		}
	}
	if p.have.removal.forbidden {
		p.Blocked = append(p.Blocked, fmt.Errorf("the user lacks VM.Allocate on /vms/%d, which a removal takes; grant it (a token may need a grant of its own)", id))
	}
	if p.guest.Config["protection"] == "1" {
		p.Blocked = append(p.Blocked, fmt.Errorf("can't remove VM %d - protection mode enabled; turn protection off first", id))
	}
	p.have.sharing.Guard(&p.Plan, p.force)
	p.Warnings = append(p.Warnings, p.have.removal.doubts...)
	if p.isUp() {
		if err := p.route(proxmox.Stopped); err != nil {
			return err
		}
	}
	changes := []module.Change{p.enter(proxmox.Absent), module.Changed(p.guest.Node, nil, "node")}
	for key, value := range p.guest.Config {
		changes = append(changes, proxmox.Change(key, value, ""))
	}
	for _, snapshot := range p.have.snapshots {
		changes = append(changes, snapshot.Loss()...)
	}
	p.Destroy("destroy", p.destroy, slices.Concat(changes, proxmox.Destroyed(p.have.removal.volumes...), p.planPurge())...)
	p.say("VM %d removed", id)
	return nil
}

// planPurge is the diff of the entries that purge takes along. Without purge, those for HA and replication stand in the way.
func (p *planner) planPurge() (changes []module.Change) {
	var users []module.User
	if p.guest.HA {
		users = append(users, module.User{Label: fmt.Sprintf("the HA resource vm:%d", p.guest.ID)})
		changes = append(changes, module.Changed("present", nil, "ha_resource"))
	}
	for _, job := range p.have.removal.replicationJobs {
		users = append(users, module.User{Label: "the replication job " + job})
		changes = append(changes, module.Changed("present", nil, "replication_jobs", job))
	}
	for _, job := range p.have.removal.backupJobs {
		changes = append(changes, module.Changed("includes this VM", nil, "backup_jobs", job))
	}
	if !p.purge {
		p.InUse(module.Use{Users: users, Remedy: "set purge to remove those too"})
	}
	return changes
}

func (p *planner) destroy(ctx context.Context) error {
	params := p.override().Flag("purge", p.purge).Flag("destroy-unreferenced-disks", p.destroyUnreferenced)
	return p.client.Write(ctx, http.MethodDelete, p.guest.Path(""), params, p.client.Limits.Copy)
}
