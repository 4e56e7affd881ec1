package guest

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	golibvirt "github.com/digitalocean/go-libvirt"

	"github.com/brisk-virt/brisk.virt/pkg/libvirt"
	"github.com/brisk-virt/brisk.virt/pkg/libvirt/storage"
	"github.com/brisk-virt/brisk.virt/pkg/libvirt/xmldef"
	"github.com/brisk-virt/brisk.virt/pkg/module"
)

// removes tells whether undefine may delete what a flag names.
func (g *Wish) removes(flag string) bool {
	implied := g.force && g.flags == nil || g.deleteVolumes && !g.flagged("keep_"+flag)
	return g.flagged(flag) || implied && slices.Contains([]string{"managed_save", "snapshots_metadata", "nvram", "checkpoints_metadata"}, flag)
}

// undefinition collects the flags of the undefine call, and everything that the call deletes.
type undefinition struct {
	flags  golibvirt.DomainUndefineFlagsValues
	losses []module.Change
	// lacking names the flags that the task would need, and what each deletes.
	lacking []string
}

func (p *planner) staysUp() bool { return p.state != shutdown && p.state != absent }

// planRemoval stops the guest first, unless the task is only about its definition.
func (p *planner) planRemoval() error {
	if p.have.active() && !p.KeepsRunning {
		if err := p.planPower(); err != nil {
			return err
		}
	}
	return p.planUndefine()
}

// planUndefine refuses in advance whatever the daemon would refuse, since the daemon deletes some things before it checks
// others.
func (p *planner) planUndefine() error {
	if p.have.state == absent {
		return nil
	}
	if p.flagged("delete_volumes") && p.staysUp() {
		p.Blocked = append(p.Blocked, errors.New("it is running, so its volumes are not deleted; stop it first with state: shutdown or destroyed"))
	} else if p.staysUp() {
		p.warn("it keeps running without a definition, and is gone once it stops")
	}
	if !p.have.persistent {
		if p.flagged("delete_volumes") && !p.staysUp() {
			p.planVolumes()
		}
		return nil
	}
	if p.force && p.flags != nil && p.KeepsRunning {
		p.warn("force is ignored beside flags")
	} else if p.force && p.KeepsRunning && !p.deleteVolumes && len(hardDisks(p.have.stored)) > 0 {
		p.warn("force keeps its disks; delete them with virt_volume, or with the flag delete_volumes")
	}
	call := &undefinition{losses: append(p.have.definitionLoss(), p.have.recordLosses()...)}
	p.settleRecords(call)
	p.settleNVRAM(call)
	if err := p.settleTPM(call); err != nil {
		return err
	}
	if len(call.lacking) > 0 {
		return fmt.Errorf("it has more than a definition to lose; add the flags %s", strings.Join(call.lacking, ", "))
	}
	// The definition goes last, because a later run needs it to find the disks.
	if p.flagged("delete_volumes") {
		p.planVolumes()
	}
	change := module.Changed(true, false, "persistent")
	if p.Predicted["status"] = p.state; !p.staysUp() {
		change, p.Predicted["status"] = module.Changed(p.state, absent, "state"), absent
	}
	undefine := p.client.Step(func(rpc *libvirt.RPC) error { return rpc.DomainUndefineFlags(p.handle, call.flags) })
	p.Destroy("undefine", undefine, append(call.losses, change)...)
	return nil
}

// settleRecords requires the flags that delete saved memory, snapshots and checkpoints. It does so even for a running guest,
// which would lose them when it stops.
func (p *planner) settleRecords(call *undefinition) {
	for _, kind := range []struct {
		name, what string
		flag       golibvirt.DomainUndefineFlagsValues
		present    bool
	}{
		{"managed_save", "its saved memory", golibvirt.DomainUndefineManagedSave, p.have.saved},
		{"snapshots_metadata", module.Abridge(p.have.snapshots), golibvirt.DomainUndefineSnapshotsMetadata, len(p.have.snapshots) > 0},
		{"checkpoints_metadata", module.Abridge(p.have.checkpoints), golibvirt.DomainUndefineCheckpointsMetadata, len(p.have.checkpoints) > 0},
	} {
		// The flag is only passed if such a record was seen. Without it, the daemon refuses to delete one that has appeared
		// since.
		if kind.present && p.removes(kind.name) {
			call.flags |= kind.flag
		} else if kind.present {
			call.lacking = append(call.lacking, fmt.Sprintf("%s (to delete %s)", kind.name, kind.what))
		}
	}
	if p.have.saved {
		call.losses = append(call.losses, module.Changed(true, nil, "managed_save"))
	}
}

func (p *planner) settleNVRAM(call *undefinition) {
	switch nvram := p.have.nvram(); {
	case nvram == "":
	case p.removes("nvram"):
		call.flags |= golibvirt.DomainUndefineNvram
		call.losses = append(call.losses, module.Changed(nvram, nil, "nvram"))
		p.InUse(module.Use{What: "its NVRAM " + nvram, Users: p.otherUsersOf(nvram), Remedy: "give the flag keep_nvram"})
	case p.flagged("keep_nvram"):
		call.flags |= golibvirt.DomainUndefineKeepNvram
	case p.flagged("delete_volumes"):
		call.lacking = append(call.lacking, "nvram (to delete its UEFI variables) or keep_nvram")
	default:
		call.flags |= golibvirt.DomainUndefineKeepNvram
		p.warn("its UEFI variables are kept in %s; add the flag nvram to delete them, or keep_nvram", nvram)
	}
}

// otherUsersOf finds the guests that use the same UEFI variables file, as when they were copied from this guest's XML.
func (p *planner) otherUsersOf(nvram string) (users []module.User) {
	for _, disk := range p.have.usage.Disks {
		same := p.have.usage.SamePath(disk.Path, nvram) || !strings.HasPrefix(nvram, "/") && strings.HasSuffix(disk.Path, "/"+nvram)
		if same && p.isAnothers(disk) {
			users = append(users, storage.GuestUsers([]storage.Disk{disk})...)
		}
	}
	return users
}

// settleTPM keeps the state unless asked, since it may hold the only key to the guest's disks.
func (p *planner) settleTPM(call *undefinition) error {
	const remedy = "store persistent_state='yes' on the TPM's <backend>, or add the flag tpm to delete the state"
	// The flags do nothing for a running guest, and daemons before 8.9 reject them.
	obeysFlags := !p.staysUp() && p.have.version >= xmldef.Version(8, 9, 0)
	switch {
	case p.have.tpm() == nil:
		return nil
	case p.flagged("tpm") && (obeysFlags || p.have.tpmGoesWithGuest()):
		call.losses = append(call.losses, p.have.tpmLoss())
		if obeysFlags {
			call.flags |= golibvirt.DomainUndefineTpm
		}
		return nil
	case obeysFlags:
		call.flags |= golibvirt.DomainUndefineKeepTpm
	case p.have.tpmGoesWithGuest() && p.staysUp():
		p.Blocked = append(p.Blocked, errors.New("without a definition, libvirt deletes its TPM's state when it stops; stop it first, "+remedy))
		return nil
	case p.have.tpmGoesWithGuest():
		return errors.New("libvirt before 8.9 deletes its TPM's state with the definition; " + remedy)
	}
	if !p.flagged("keep_tpm") {
		p.warn("its TPM's state is kept, and a guest with the UUID %s gets it again; the flag tpm deletes that of a stopped guest", p.have.uuid())
	}
	return nil
}
