package pool

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"syscall"

	"github.com/brisk-virt/brisk.virt/pkg/libvirt"
	"github.com/brisk-virt/brisk.virt/pkg/libvirt/storage"
	"github.com/brisk-virt/brisk.virt/pkg/module"
)

func (p *planner) planRemoval() error {
	if !p.have.exists {
		return nil
	}
	if p.goal != deleted {
		p.guardUsers(true, "change or remove those first")
	}
	gone := module.Changed(p.have.state(), absent, "state")
	switch {
	case p.goal == deleted:
		if err := p.planDeletion(); err != nil {
			return err
		}
	case p.goal == Undefine && p.have.active:
		p.Blocked = append(p.Blocked, errors.New("it is active; stop it first, or use state: absent"))
	case p.have.active:
		p.stop()
		if !p.have.persistent {
			p.Steps[0].Changes = []module.Change{gone}
			return nil
		}
	}
	p.Add("undefine", p.client.Step(func(rpc *libvirt.RPC) error { return rpc.StoragePoolUndefine(p.handle) }), gone)
	return nil
}

func (p *planner) planDeleteCommand() error {
	if p.have.active {
		p.Blocked = append(p.Blocked, errors.New("it is active; stop it first, or use state: deleted"))
	}
	if err := p.checkDeletion(); err != nil {
		return err
	}
	changes := p.losses()
	if kindOf(p.have.stored) == "dir" && len(p.have.listing.Volumes) > 0 {
		p.Blocked = append(p.Blocked, errors.New("its folder is not empty; delete its volumes first, or use state: deleted"))
		changes = changes[len(changes)-1:]
	}
	p.Destroy("delete", p.deleteStorage, changes...)
	return nil
}

func (p *planner) planDeletion() error {
	if err := p.checkDeletion(); err != nil {
		return err
	}
	isDirectory, unreadable := kindOf(p.have.stored) == "dir", p.have.listing.Unreadable
	if isDirectory && unreadable != nil && !unreadable.Missing() {
		p.Blocked = append(p.Blocked, fmt.Errorf("libvirt cannot read its folder: %w; mend that first", unreadable))
	}
	if !p.have.persistent {
		// A transient pool is stored first. Otherwise it would vanish once stopped, and leave its storage behind.
		p.define(p.have.live, module.Changed(false, true, "persistent"))
	}
	empties := isDirectory && unreadable == nil && (p.have.active || len(p.have.listing.Volumes) > 0)
	if !empties && p.have.active {
		p.stop()
	}
	switch {
	case empties:
		p.Destroy("delete", p.deleteDirectory, p.losses()...)
	case unreadable != nil && unreadable.Missing():
		p.Warnings = append(p.Warnings, "its folder does not exist, so no storage was deleted")
	default:
		p.Destroy("delete", p.deleteStorage, p.losses()...)
	}
	return nil
}

// losses lists what the deletion destroys, ending with the storage itself. For a mounted pool, libvirt removes only the
// mount point, and the volumes stay.
func (p *planner) losses() (changes []module.Change) {
	if pool := p.have.current(); pool.Type() == "dir" || pool.Folder() == "" {
		for _, volume := range p.have.listing.Volumes {
			changes = append(changes, module.Changed(volume.Path, nil, "volumes", volume.Name))
		}
		if pool.Folder() == "" && p.have.listing.Cached {
			p.Warnings = append(p.Warnings, "all its volumes are deleted, also those that libvirt has not listed")
		}
	}
	return append(changes, module.Changed(present, deleted, "storage"))
}

func (p *planner) checkDeletion() error {
	switch kind := kindOf(p.have.stored); {
	case p.mode == "zeroed":
		return errors.New("libvirt cannot zero a pool; wipe its volumes with virt_volume, and leave mode out")
	case slices.Contains([]string{"disk", "gluster", "iscsi", "iscsi-direct", "mpath", "rbd", "scsi"}, kind):
		return fmt.Errorf("libvirt cannot delete the storage of a pool of type %s; delete its volumes with virt_volume, and use state: absent", kind)
	case p.have.active && elsewhere(p.have.stored, p.have.live) != "":
		return errors.New("it runs on other storage than its definition gives, so it is unclear which to delete; restart it first")
	}
	p.guardData()
	p.Blocked = append(p.Blocked, p.have.obstacles...)
	return nil
}

// findObstacles looks for what would stop the removal of a directory after its volumes are gone.
func (p *Wish) findObstacles(ctx context.Context, have snapshot) (obstacles []error, err error) {
	folder := have.current().Folder()
	for _, volume := range have.listing.Volumes {
		if volume.Type != "dir" {
			continue
		}
		contents, err := storage.Contents(ctx, p.client, volume.Path)
		if err != nil {
			return nil, err
		} else if len(contents) > 0 {
			obstacles = append(obstacles, fmt.Errorf("its folder %s is not empty; remove %s from it first", volume.Name, module.Abridge(contents)))
		}
	}
	if !p.client.Local() || have.listing.Cached {
		return obstacles, nil
	}
	entries, _ := os.ReadDir(folder) // the daemon may see more than this user
	for _, entry := range entries {
		if volume := have.listing.Find(entry.Name()); volume == nil || volume.Type == "dir" && !entry.IsDir() {
			obstacles = append(obstacles, fmt.Errorf("libvirt cannot delete %q in its folder; remove that first", entry.Name()))
		}
	}
	if isLinkOrMountPoint(folder) {
		obstacles = append(obstacles, fmt.Errorf("libvirt cannot remove %s, which is a link or a mount point; "+
			"delete its volumes with virt_volume, and use state: absent", folder))
	}
	return obstacles, nil
}

func isLinkOrMountPoint(folder string) bool {
	var own, parent syscall.Stat_t
	if syscall.Lstat(folder, &own) != nil || syscall.Stat(filepath.Dir(folder), &parent) != nil {
		return false
	}
	if own.Mode&syscall.S_IFMT == syscall.S_IFLNK {
		return true
	}
	// A btrfs subvolume has a device number of its own too, but can be removed.
	mounts, _ := os.ReadFile("/proc/self/mounts")
	return own.Dev != parent.Dev && bytes.Contains(mounts, []byte(" "+folder+" "))
}

func (p *planner) deleteStorage(ctx context.Context) error {
	return p.client.Job(ctx, func(rpc *libvirt.RPC) error { return rpc.StoragePoolDelete(p.handle, 0) })
}

// deleteDirectory empties the directory, which only an active pool can do, and removes it.
// It deletes only the volumes that the plan lists, so a file that has appeared since stays, and fails the task.
func (p *planner) deleteDirectory(ctx context.Context) error {
	if !p.have.active {
		if err := p.client.Job(ctx, func(rpc *libvirt.RPC) error { return rpc.StoragePoolCreate(p.handle, 0) }); err != nil {
			return err
		}
	}
	// Folders go first. One that is not empty after all should stop the task before any disk is lost.
	for _, folders := range []bool{true, false} {
		for _, volume := range p.have.listing.Volumes {
			if (volume.Type == "dir") != folders {
				continue
			}
			if err := storage.Delete(ctx, p.client, volume.StorageVol); err != nil {
				return module.Partial(err)
			}
		}
	}
	if err := storage.WhenIdle(ctx, p.client, func(rpc *libvirt.RPC) error { return rpc.StoragePoolDestroy(p.handle) }); err != nil {
		return module.Partial(err)
	}
	return module.Partial(p.deleteStorage(ctx))
}
