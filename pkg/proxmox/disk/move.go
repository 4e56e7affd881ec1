package disk

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"path"
	"strconv"

	"github.com/brisk-virt/brisk.virt/pkg/module"
	"github.com/brisk-virt/brisk.virt/pkg/proxmox"
	"github.com/brisk-virt/brisk.virt/pkg/proxmox/property"
)

// isOnTarget tells whether a drive already has the storage and format of the move. Only file storages have a choice of
// formats, and show it in the volume's name.
func (d *Wish) isOnTarget(drive property.Items) bool {
	return drive.Storage() == d.targetStorage && (d.format == "" || path.Ext(drive["file"]) == "."+d.format || path.Dir(drive["file"]) == ".")
}

func (p *planner) planMove() error {
	if p.targetVMID != 0 {
		return p.planHandOver()
	}
	switch {
	case p.value == "":
		p.lackDisk()
	case p.drive.IsCD():
		return errors.New("you can't move a cdrom; check disk")
	case p.isOnTarget(p.drive):
		p.say("Disk %s already at %[3]s storage", p.targetStorage)
	default:
		p.Missing = p.storages.Lacking(p.targetStorage)
		changes := []module.Change{proxmox.Change(p.key, p.value, p.targetStorage+":"+module.Unknown)}
		if !p.deleteMoved {
			changes = append(changes, p.leftOver()...)
		} else if err := p.checkOwned(); err != nil {
			return err
		} else {
			p.guard()
			changes = append(changes, proxmox.Destroyed(p.volume(p.guest))...)
		}
		p.move(proxmox.Params{"storage": p.targetStorage}.Set("format", p.format).Flag("delete", p.deleteMoved), changes...)
	}
	return nil
}

func (p *planner) planHandOver() error {
	switch target := p.target; {
	case target == nil:
		p.Missing = append(p.Missing, fmt.Errorf("target_vmid: %w", proxmox.Selector{ID: p.targetVMID}.Missing()))
	case target.ID == p.guest.ID:
		return errors.New("target_vmid is the VM that has the disk; give another")
	case p.value == "" && target.Config[p.targetDisk] != "":
		p.say("Disk %s of VM %d is already in VM %d", target.ID)
	case p.value == "":
		p.lackDisk()
	case target.Config[p.targetDisk] != "":
		return fmt.Errorf("%s of VM %d is in use; choose an empty slot as target_disk", p.targetDisk, target.ID)
	case p.guest.IsUp() && !isUnused(p.key):
		return errors.New("a running VM cannot hand over an attached disk; stop the VM, or detach the disk first")
	case target.Node != p.guest.Node:
		return fmt.Errorf("VM %d is on node '%s', not on '%s'; migrate one of the two first", target.ID, target.Node, p.guest.Node)
	case target.State == proxmox.Template || p.guest.State == proxmox.Template:
		return errors.New("a template can neither give nor take a disk; use a clone of it")
	default:
		p.guard()
		p.move(proxmox.Params{"target-vmid": strconv.Itoa(target.ID), "target-disk": p.targetDisk, "target-digest": target.Digest},
			proxmox.Change(p.key, p.value, ""), module.Changed(nil, p.value, "VM "+strconv.Itoa(target.ID), p.targetDisk))
		return cmp.Or(p.checkOwned(), target.Finished(), target.Unlocked())
	}
	return nil
}

// checkOwned refuses a volume of another guest, which the server would destroy or rename without a check.
func (p *planner) checkOwned() error {
	if owner := property.Owner(p.drive["file"]); owner != 0 && owner != p.guest.ID {
		return fmt.Errorf("the volume %s belongs to guest %d, which would lose it; move it from there, or copy it without delete_moved",
			p.drive["file"], owner)
	}
	return nil
}

func (p *planner) move(params proxmox.Params, changes ...module.Change) {
	params.Set("disk", p.key).Set("digest", p.guest.Digest)
	if p.bwlimit != nil {
		params["bwlimit"] = strconv.Itoa(*p.bwlimit)
	}
	p.Add("move", func(ctx context.Context) error {
		return p.client.Write(ctx, http.MethodPost, p.guest.Path("/move_disk"), params, p.client.Limits.Copy)
	}, changes...)
	p.say("Disk %s moved from VM %d storage %s", p.drive.Storage())
}
