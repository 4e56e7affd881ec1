// Package snapshot manages one snapshot of a VM or a container.
package snapshot

import (
	"fmt"
	"regexp"
	"strings"

	"github.com/brisk-virt/brisk.virt/pkg/argspec"
	"github.com/brisk-virt/brisk.virt/pkg/module"
	"github.com/brisk-virt/brisk.virt/pkg/proxmox"
)

// Wish is what a task wants of one snapshot of a VM or a container.
type Wish struct {
	guest                          proxmox.Selector
	vmid, name, state, description string
	vmstate, force, unbind         bool
	retention                      int
	// Timeout is the option timeout.
	Timeout int

	client *proxmox.Client
	run    *module.Run
}

func (s *Wish) Spec() argspec.Spec {
	return argspec.Spec{Options: []argspec.Option{
		{Name: "vmid", Into: &s.vmid, Selects: proxmox.BlankRemedy,
			Doc: "The id of the VM or container. If O(hostname) is given too, the guest must have that name."},
		{Name: "hostname", Into: &s.guest.Name, Selects: proxmox.BlankRemedy,
			Doc: "The name of the VM or container. Without O(vmid) the guest is found by it, so it must be unique."},
		{Name: "snapname", Into: &s.name, Default: "ansible_snap", Selects: proxmox.BlankRemedy,
			Doc: "The snapshot's name: a letter, then letters, digits, C(_) and C(-), 2 to 40 in all."},
		{Name: "state", Into: &s.state, Default: "present", Choices: []any{"present", "absent", "rollback"},
			Doc: "V(rollback) puts the guest back to the snapshot on every run, and leaves it stopped unless the snapshot has its memory."},
		{Name: "description", Into: &s.description, Verbatim: true, Doc: "A note on a new snapshot."},
		{Name: "vmstate", Into: &s.vmstate, Default: false, Doc: "Saves the memory of a running VM too."},
		{Name: "retention", Into: &s.retention, Default: 0,
			Doc: "After making the snapshot, removes the guest's oldest ones, whatever their names, until this many are left. V(0) keeps all.\n\n" +
				"Incomplete snapshots do not count towards that number. A pruning that was interrupted is finished by the next run."},
		{Name: "force", Into: &s.force, Default: false, Doc: "Drops a snapshot from the configuration even if the storage cannot remove its data. " +
			"With V(rollback), goes ahead although another guest has attached one of the disks."},
		{Name: "unbind", Into: &s.unbind, Default: false,
			Doc: "Removes a container's mount points for the snapshot, and puts them back afterwards. " +
				"The container is stopped for that time. Only for C(root@pam) with a password."},
		{Name: "timeout", Into: &s.Timeout, Default: proxmox.DefaultTimeout,
			Doc: "Seconds to wait for each operation. With the default, making, removing or restoring a snapshot may take an hour. " +
				"Any other value above 0 limits those too."},
	}}
}

func (s *Wish) Check(run *module.Run) (err error) {
	s.run = run
	if s.guest, err = proxmox.ParseSelector(s.vmid, s.guest.Name); err != nil {
		return err
	}
	s.name = strings.TrimSpace(s.name)
	if !regexp.MustCompile(`^[A-Za-z][\w-]{1,39}$`).MatchString(s.name) || s.name == "current" || strings.EqualFold(s.name, "pending") {
		return fmt.Errorf("%s: snapname must be a letter and then 1 to 39 letters, digits, _ or -, and neither current nor pending", s)
	} else if s.retention < 0 {
		return fmt.Errorf("%s: retention must be 0 or more", s)
	}
	return nil
}

func (s *Wish) On(client *proxmox.Client) module.Job {
	s.client = client.WithTimeout(s.Timeout)
	return module.NewJob(s.run, s)
}
