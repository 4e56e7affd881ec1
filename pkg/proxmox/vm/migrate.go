package vm

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/brisk-virt/brisk.virt/pkg/module"
	"github.com/brisk-virt/brisk.virt/pkg/proxmox"
	"github.com/brisk-virt/brisk.virt/pkg/proxmox/property"
)

func (p *planner) planMigration() error {
	from := p.guest.Node
	if from == p.node && p.guest.Config["lock"] == "migrate" && p.given["lock"] == "" {
		// The configuration moves before the migration has ended.
		return p.unlocked()
	} else if from == p.node {
		p.say("VM %d is already on %s", p.guest.ID, p.node)
		return nil
	}
	if err := errors.Join(p.have.nodes.Usable(p.node), p.guest.Unlocked()); err != nil {
		return err
	}
	if local := p.attachedLocalDisks(); len(local) > 0 && p.isUp() && !p.withLocalDisks && !p.guest.HA {
		p.Blocked = append(p.Blocked, fmt.Errorf("it runs with %s on storage of its node; set with_local_disks, or stop it first", module.Abridge(local)))
	}
	// A local volume leaves the node with the VM.
	p.have.sharing.Guard(&p.Plan, p.force)
	p.Destroy("migrate", p.move, module.Changed(from, p.node, "node"))
	p.Predicted["node"] = p.node
	p.say("VM %d has been migrated from %s to %s", p.guest.ID, from, p.node)
	return nil
}

func (p *planner) attachedLocalDisks() (slots []string) {
	for _, key := range slices.Sorted(maps.Keys(p.guest.Config)) {
		disk := drive(p.guest.Config[key])
		// The server copies the other kinds of drive while they are not in use.
		inUse := property.IsDrive(key) && key != "tpmstate0" && !disk.IsCD() && !disk.IsCloudInit() && !p.guest.AwaitsVolume(key)
		if inUse && p.have.storages.IsLocal(disk.Storage()) && disk["shared"] != "1" {
			slots = append(slots, key)
		}
	}
	return slots
}

func (p *planner) move(ctx context.Context) error {
	params := proxmox.Params{"target": p.node}.Flag("online", p.isUp()).Flag("with-local-disks", p.withLocalDisks)
	err := p.post(ctx, "/migrate", params, p.client.Limits.Copy)
	if proxmox.MigrationAborted.In(err) && p.isUp() && !p.withLocalDisks {
		return fmt.Errorf("%w; if the cause is a local disk, set with_local_disks", err)
	} else if err != nil || !p.guest.HA {
		return err
	}
	return p.awaitHAMove(ctx)
}

// awaitHAMove waits for the HA manager, which only signals a failed migration by going back to its former state.
func (p *planner) awaitHAMove(ctx context.Context) error {
	begun, deadline := false, time.Now().Add(p.client.Limits.Task+proxmox.StopGrace)
	err := p.client.Reach(ctx, p.guest, "on node "+p.node, p.client.Limits.Copy, func(now *proxmox.Guest) bool {
		if now.Node == p.node {
			return now.Config["lock"] == ""
		}
		moving := now.HAState == "migrate" || now.HAState == "relocate" || now.Config["lock"] == "migrate"
		begun = begun || moving
		return !moving && (begun || time.Now().After(deadline))
	})
	if err == nil && p.guest.Node != p.node {
		return fmt.Errorf("the HA manager did not move the VM, which is on node '%s'; see the last migration in the cluster's task log, and the HA rules", p.guest.Node)
	}
	return err
}
