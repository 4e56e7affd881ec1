package vm

import (
	"fmt"
	"slices"
	"strings"

	"github.com/brisk-virt/brisk.virt/pkg/module"
	"github.com/brisk-virt/brisk.virt/pkg/proxmox"
)

// renames tells whether the task renames the VM that has its id. A clone or restore is named when it is made, so for those
// another name means another VM.
func (v *Wish) renames(guest *proxmox.Guest) bool {
	return v.update && !v.keepsName && v.shapes() && v.clone == "" && v.archive == "" && v.selector.Confirm(guest) != nil
}

// checkIdentity refuses a VM that is unfinished, or may not be the one that the task means.
func (p *planner) checkIdentity() error {
	if p.clone != "" && p.guest.ID == p.vmid {
		return errSelfClone
	}
	unfinished, mismatch := p.guest.Finished(), p.selector.Confirm(p.guest)
	if p.guest.IsShell() {
		mismatch = nil
	}
	switch {
	case p.onlyReads():
		for _, doubt := range []error{unfinished, mismatch, p.interrupted()} {
			if doubt != nil {
				p.warn("%v", doubt)
			}
		}
		return nil
	case unfinished != nil && p.shapes():
		return unfinished
	case mismatch == nil, p.renames(p.guest):
		return nil
	case p.leavesAsItIs():
		// A later task of the playbook may have renamed the VM. leaveAlone warns.
		return nil
	case p.clone != "" || p.archive != "":
		return fmt.Errorf("%w; to rename a VM, give vmid, name and update without clone or archive", mismatch)
	}
	return mismatch
}

// leavesAsItIs tells whether the task only asks for the VM to exist or to run, and it already does.
func (p *planner) leavesAsItIs() bool {
	return !p.sideJob() && !p.mayConfigure(p.guest) && (p.state == "present" || p.state == "started" && p.guest.State == proxmox.Running)
}

// checkNewID objects to a newid without clone, where it has no effect. If clone was left out by mistake, the task would act
// on the source.
func (p *planner) checkNewID() error {
	if p.clone != "" || p.newid == 0 || p.newid == p.guest.ID {
		return nil
	}
	err := fmt.Errorf("newid names VM %d, but without clone the task is about VM %d; give clone, or leave newid out", p.newid, p.guest.ID)
	if p.Destructive {
		return err
	}
	p.warn("%v", err)
	return nil
}

// interrupted returns an error if the VM is locked by an operation that has not ended.
func (p *planner) interrupted() error {
	if p.guest.State == proxmox.Hibernated || p.guest.Finished() != nil {
		return nil
	}
	return p.guest.Unlocked()
}

// checkRename allows a planned rename, unless the task also does something that would do harm if the id is of the wrong VM.
func (p *planner) checkRename() error {
	p.Destructive = true
	mismatch := p.selector.Confirm(p.have.guest)
	if len(p.have.namesakes) > 0 {
		p.Blocked = append(p.Blocked, fmt.Errorf("%w; %q is the name of VM %s, so rename that first if you do mean to pass the name on",
			mismatch, p.name, module.Abridge(p.have.namesakes)))
	}
	disrupts := slices.ContainsFunc(p.Steps, func(step module.Step) bool {
		return slices.Contains([]string{"stop", "restart", "pause", "hibernate"}, step.Action)
	})
	converts := p.reached == proxmox.Template && p.guest.State != proxmox.Template
	changesSlots := p.updateUnsafe && len(compare(p.wanted, p.guest.Config, p.have.password, false).guarded) > 0
	// A clone that was made without a name has the server's default one, and still counts as unnamed.
	named := p.guest.Name() != "" && !strings.HasPrefix(p.guest.Name(), "Copy-of-VM-")
	if named && (disrupts || converts || changesSlots) {
		return fmt.Errorf("%w, or rename the VM in a task that does not also stop it, convert it or change its devices", mismatch)
	}
	return nil
}

// checkSource lets clone be any text beside the source's id, as long as it is not the name of another VM.
func (p *planner) checkSource() error {
	if len(p.have.namesakes) == 0 {
		return nil
	}
	return fmt.Errorf("source of the clone: %w (%q is VM %s)", p.source.Confirm(p.have.source), p.clone, module.Abridge(p.have.namesakes))
}
