package proxmox

import (
	"context"
	"fmt"
	"net/url"
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/brisk-virt/brisk.virt/pkg/module"
	"github.com/brisk-virt/brisk.virt/pkg/proxmox/property"
)

// VolumeIn is the volume or path that a key of a VM or container names. Most keys name none.
func VolumeIn(key, value string) string {
	if !property.IsDrive(key) && !slices.Contains([]string{"unused", "mp", "rootfs", "vmstate"}, strings.TrimRight(key, "0123456789")) {
		return ""
	}
	drive, _ := property.Drive().Parse(value)
	return drive["file"]
}

// OwnVolume is the volume in a key if the guest owns it. The server never destroys any other, nor keeps it as unusedN.
func (p Place) OwnVolume(key, value string) string {
	volume := VolumeIn(key, value)
	if drive, _ := property.Drive().Parse(value); drive.IsCD() || property.Owner(volume) != p.ID {
		return ""
	}
	return volume
}

// OwnVolumes lists in order the guest's own volumes, with those that a pending change takes away.
func (g *Guest) OwnVolumes() (volumes []string) {
	for key, value := range g.Config {
		volumes = append(volumes, g.OwnVolume(key, value))
	}
	for key, change := range g.Pending {
		volumes = append(volumes, g.OwnVolume(key, string(change.Value)))
	}
	slices.Sort(volumes)
	return slices.DeleteFunc(slices.Compact(volumes), func(volume string) bool { return volume == "" })
}

// Destroyed is the diff of destroying volumes. Empty names are skipped.
func Destroyed(volumes ...string) (changes []module.Change) {
	for _, volume := range volumes {
		if volume != "" {
			changes = append(changes, module.Changed("present", nil, "volumes", volume))
		}
	}
	return changes
}

// RefreshSize puts a disk's true size into Config, which is stale if the storage's own tools have grown the volume. If the
// server does not tell, the stale size stays. That is safe, since the server refuses to shrink a disk.
func (c *Client) RefreshSize(ctx context.Context, guest *Guest, key string) error {
	drive, _ := property.Drive().Parse(guest.Config[key])
	if drive.Storage() == "" || drive.IsCD() {
		return nil
	}
	var volume struct{ Size Text }
	err := c.Get(ctx, contentPath(guest.Node, drive.Storage())+"/"+url.PathEscape(drive["file"]), &volume)
	if size, _ := strconv.ParseInt(string(volume.Size), 10, 64); size > 0 {
		drive["size"] = property.Size(size).String()
		guest.Config[key] = property.Drive().Print(drive)
	}
	if IsDeclined(err) {
		return nil
	}
	return err
}

// AsStored returns the id of the slot's volume if file is that volume's path, since the server stores the id for either.
// Otherwise it returns file.
func (c *Client) AsStored(ctx context.Context, guest *Guest, key, file string) (string, error) {
	drive, _ := property.Drive().Parse(guest.Config[key])
	if !path.IsAbs(file) || drive.Storage() == "" {
		return file, nil
	}
	var volume struct{ Path string }
	err := c.Get(ctx, contentPath(guest.Node, drive.Storage())+"/"+url.PathEscape(drive["file"]), &volume)
	if err == nil && path.Clean(volume.Path) == path.Clean(file) {
		return drive["file"], nil
	} else if IsDeclined(err) {
		return file, nil
	}
	return file, err
}

// VolumesWithID lists the volumes on a guest's node that bear its id, and explains why the list may be short.
func (c *Client) VolumesWithID(ctx context.Context, guest *Guest) (volumes, doubts []string, err error) {
	storages, err := c.Storages(ctx, guest.Node)
	if err != nil {
		return nil, nil, err
	}
	content := guest.either("images", "rootdir")
	for _, name := range storages.For(content) {
		var entries []struct{ VolID string }
		err := c.Get(ctx, contentPath(guest.Node, name)+"?content="+content+"&vmid="+strconv.Itoa(guest.ID), &entries)
		if IsDeclined(err) {
			doubts = append(doubts, fmt.Sprintf("the storage '%s' cannot be listed (%v), so the diff lacks its unreferenced disks", name, err))
		} else if err != nil {
			return nil, nil, err
		}
		for _, entry := range entries {
			volumes = append(volumes, entry.VolID)
		}
	}
	// The server silently leaves out what the user may not see.
	if slices.ContainsFunc(guest.OwnVolumes(), func(own string) bool { return !slices.Contains(volumes, own) }) {
		doubts = append(doubts, "the storages do not list all of its disks, so the diff may lack unreferenced ones; listing takes Datastore.Audit")
	}
	return volumes, doubts, nil
}
