package proxmox

import (
	"context"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/brisk-virt/brisk.virt/pkg/module"
	"github.com/brisk-virt/brisk.virt/pkg/proxmox/property"
)

// Sharing says which other guests depend on some volumes of a guest.
type Sharing struct {
	// clones lists the linked clones of each volume, and attachers the guests that have it in a slot of their own.
	clones, attachers map[string][]module.User
	// unread lists the guests whose configuration could not be read.
	unread []string
}

// Sharing reads the configuration and the snapshots of each other guest that can reach the volumes.
// The server has no list of a volume's users, and destroys one that another guest has attached.
func (c *Client) Sharing(ctx context.Context, owner Place, volumes ...string) (Sharing, error) {
	sharing := Sharing{clones: map[string][]module.User{}, attachers: map[string][]module.User{}}
	if volumes = slices.DeleteFunc(slices.Clone(volumes), func(volume string) bool { return volume == "" }); len(volumes) == 0 {
		return sharing, nil
	}
	others, err := c.neighbours(ctx, owner, volumes)
	if err != nil {
		return sharing, err
	}
	// A node that has just died takes long to fail, and its guests still look well in the cluster's list.
	var nodes Nodes
	if slices.ContainsFunc(others, func(guest listed) bool { return guest.Node != owner.Node }) {
		if nodes, err = c.Nodes(ctx); err != nil {
			return sharing, err
		}
	}
	// This route gives both the values in effect and the pending ones.
	configs, snapshots := make([][]PendingChange, len(others)), make([][]*Snapshot, len(others))
	failures := Each(len(others), func(i int) (err error) {
		if up, known := nodes[others[i].Node]; known && !up {
			return errOffline
		}
		if err = c.Get(ctx, others[i].place().Path("/pending"), &configs[i]); err == nil {
			snapshots[i], err = c.SnapshotsInFull(ctx, others[i].place())
		}
		return err
	})
	for i, err := range failures {
		if IsGone(err) {
			continue
		}
		// What has been read counts, even if a snapshot could not be.
		switch sharing.note(others[i].place(), configs[i], snapshots[i], volumes); {
		case err == nil:
		case isSilent(err), IsDeclined(err):
			sharing.unread = append(sharing.unread, string(others[i].VMID))
		default:
			return sharing, err
		}
	}
	return sharing, nil
}

// neighbours are the other guests on the owner's node or, if a volume may be on shared storage, in the cluster.
func (c *Client) neighbours(ctx context.Context, owner Place, volumes []string) ([]listed, error) {
	storages, err := c.Storages(ctx, owner.Node, map[string]string{"volumes": strings.Join(volumes, " ")})
	// The storage list fails if one storage hangs. That error is tolerated, and any volume then counts as possibly shared.
	if err != nil && !IsDeclined(err) && !IsUnreachable(err) {
		return nil, err
	}
	allLocal := len(storages.LocalOf(volumes)) == len(volumes)
	all, err := c.guests(ctx)
	return slices.DeleteFunc(slices.Clone(all), func(guest listed) bool {
		return guest.VMID.Int() == owner.ID || allLocal && guest.Node != owner.Node
	}), err
}

func (s Sharing) note(guest Place, config []PendingChange, snapshots []*Snapshot, volumes []string) {
	user := guest.Label()
	var named []string
	for _, entry := range config {
		if entry.Key == "name" || entry.Key == "hostname" {
			user += fmt.Sprintf(" (%s)", entry.Value)
		}
		named = append(named, VolumeIn(entry.Key, string(entry.Value)), VolumeIn(entry.Key, string(entry.Pending)))
	}
	s.noteUser(guest, user, named, volumes)
	for _, snapshot := range snapshots {
		var held []string
		for key, value := range snapshot.Config {
			// A CD holds none of the snapshot's data.
			if volume := VolumeIn(key, value); !slices.Contains(named, volume) && !strings.Contains(value, "media=cdrom") {
				held = append(held, volume)
			}
		}
		s.noteUser(guest, fmt.Sprintf("%s in its snapshot %s", user, snapshot.Name), held, volumes)
	}
}

func (s Sharing) noteUser(guest Place, user string, named, volumes []string) {
	for _, theirs := range named {
		for _, volume := range volumes {
			switch {
			case strings.HasPrefix(theirs, volume+"/"):
				s.clones[volume] = append(s.clones[volume], module.User{Ref: IDRef(guest.ID), Label: "the linked clone " + user})
			case theirs == volume, path.IsAbs(theirs) && isPathOf(theirs, volume):
				s.attachers[volume] = append(s.attachers[volume], module.User{Ref: IDRef(guest.ID), Label: user})
			}
		}
	}
}

// isPathOf tells whether a path is the volume's. It compares only the last element, since a name that the server chose
// includes the owner's id.
func isPathOf(file, volume string) bool {
	name := property.VolumeName(volume)
	return path.Base(file) == name && (strings.HasPrefix(name, "vm-") || strings.HasPrefix(name, "base-"))
}

// Guard blocks the plan if other guests use the volumes. force only overrides that for attached volumes, since the server
// never deletes the base of a linked clone.
func (s Sharing) Guard(plan *module.Plan, force bool) { s.guard(plan, true, force) }

// GuardStrictly is Guard for a task in which force means something else.
func (s Sharing) GuardStrictly(plan *module.Plan) { s.guard(plan, false, false) }

func (s Sharing) guard(plan *module.Plan, forcible, force bool) {
	for _, volume := range slices.Sorted(maps.Keys(s.clones)) {
		plan.InUse(module.Use{What: "the volume " + volume, Users: s.clones[volume], Remedy: "remove the clones, or move their disks, first"})
	}
	for _, volume := range slices.Sorted(maps.Keys(s.attachers)) {
		plan.InUse(module.Use{
			What: "the volume " + volume, Users: s.attachers[volume], Remedy: "detach it there first",
			Forcible: forcible, Forced: force,
		})
	}
	if len(s.unread) > 0 {
		plan.Warnings = append(plan.Warnings,
			fmt.Sprintf("the guests %s cannot be read, so it is not known whether they use its volumes", module.Abridge(s.unread)))
	}
}
