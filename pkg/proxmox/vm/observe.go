package vm

import (
	"cmp"
	"context"
	"fmt"
	"maps"

	"github.com/brisk-virt/brisk.virt/pkg/proxmox"
	"github.com/brisk-virt/brisk.virt/pkg/proxmox/property"
)

// snapshot is the VM, and as much of the cluster as the task needs.
type snapshot struct {
	// guest is nil if the VM is missing.
	guest    *proxmox.Guest
	password passwordCheck
	nodes    proxmox.Nodes
	storages proxmox.Storages
	pools    []proxmox.Pool
	// sourceStorages are read for a clone whose source is on another node.
	sourceStorages *proxmox.Storages
	// source is what a missing clone would be copied from, and nextID the id that a missing VM would get.
	source *proxmox.Guest
	nextID int
	// origin is the configuration that a clone is or was copied from: that of source, or of its snapshot. It is nil if that is missing.
	origin *proxmox.Snapshot
	// namesakes are the other VMs that have the name which the task gives beside an id.
	namesakes []string

	// The rest is only read for a step that destroys or converts something.
	snapshots   []*proxmox.Snapshot
	sharing     proxmox.Sharing
	removal     proxmox.Removal
	unconverted []string
}

func (v *Wish) Observe(ctx context.Context) (have snapshot, err error) {
	have.guest, err = v.find(ctx)
	if have.guest == nil && v.creates() && (err == nil || proxmox.IsUnseen(err)) {
		err = v.observeMissing(ctx, &have)
	}
	if err != nil {
		return have, err
	}
	if v.shapes() && (have.guest != nil || v.creates()) {
		if err := v.settleMasks(have); err != nil {
			return have, err
		}
	}
	if have.guest == nil {
		return have, nil
	}
	return have, v.observeExisting(ctx, &have)
}

func (v *Wish) find(ctx context.Context) (*proxmox.Guest, error) {
	selector := v.selector
	selector.ID, selector.OwnLock = cmp.Or(v.made, selector.ID), v.given["lock"]
	if v.onlyReads() || v.skiplock {
		return v.client.Peek(ctx, selector)
	}
	return v.client.Inspect(ctx, selector)
}

// observeMissing looks a second time, since the VM of an interrupted run may have been about to appear.
func (v *Wish) observeMissing(ctx context.Context, have *snapshot) (err error) {
	if err := v.observeSite(ctx, have); err != nil {
		return err
	}
	if have.source != nil {
		err = v.client.AwaitUnseen(ctx, have.source.Node, have.source.ID, v.selector.ID)
	} else if v.clone == "" && have.nodes[v.node] {
		err = v.client.AwaitUnseen(ctx, v.node, 0, v.selector.ID)
	}
	if err == nil {
		have.guest, err = v.find(ctx)
	}
	return err
}

// settleMasks takes the stored values from the VM or, for a new clone, from its source.
func (v *Wish) settleMasks(have snapshot) (err error) {
	var stored map[string]string
	switch {
	case have.guest != nil:
		stored = have.guest.Config
	case have.source != nil:
		stored = have.source.Config
	case v.clone != "":
		// Placeholders are not checked without the source. Its absence is the clearer error, and an earlier task may create
		// it.
		return nil
	}
	v.wanted, err = v.resolveMasks(stored)
	return err
}

func (v *Wish) observeExisting(ctx context.Context, have *snapshot) (err error) {
	guest := have.guest
	if v.node != "" && v.node != guest.Node || v.target != "" && v.finishes(guest) {
		if have.nodes, err = v.client.Nodes(ctx); err != nil {
			return err
		}
	}
	switch {
	case v.remove != "":
		return v.observeDelete(ctx, have)
	case v.revert != "" && guest.Pending == nil:
		return v.client.ReadPending(ctx, guest)
	case v.migrate && v.revert == "" && v.node != guest.Node:
		return v.observeMigration(ctx, have)
	case v.state == "absent" && !v.sideJob() && (v.force || v.whole || !guest.IsUp()):
		have.removal, err = v.client.ReadRemoval(ctx, guest, v.purge, v.destroyUnreferenced)
		return err
	case v.shapes():
		return v.observeShape(ctx, have)
	}
	return nil
}

func (v *Wish) observeMigration(ctx context.Context, have *snapshot) (err error) {
	if have.storages, err = v.client.Storages(ctx, have.guest.Node); err == nil {
		have.sharing, err = v.client.Sharing(ctx, have.guest.Place, have.storages.LocalOf(have.guest.OwnVolumes())...)
	}
	return err
}

func (v *Wish) observeShape(ctx context.Context, have *snapshot) (err error) {
	guest := have.guest
	if err := v.namePathsAsStored(ctx, guest); err != nil {
		return err
	}
	if v.renames(guest) {
		if have.namesakes, err = v.client.Namesakes(ctx, v.selector); err != nil {
			return err
		}
	}
	if v.made == 0 && v.clone != "" && mayLackDrives(guest) {
		if err := v.observeSource(ctx, have); err != nil {
			return err
		}
	}
	if v.wantsTemplate(guest) {
		if err := v.observeConversion(ctx, have); err != nil {
			return err
		}
	}
	if have.password, err = v.checkPassword(ctx, guest); err != nil || !v.mayConfigure(guest) {
		return err
	}
	return v.observeUpdate(ctx, have)
}

// namePathsAsStored lets a drive that is given by its path equal the same one under its volume id.
func (v *Wish) namePathsAsStored(ctx context.Context, guest *proxmox.Guest) error {
	v.wanted = maps.Clone(v.wanted)
	for key, value := range v.wanted {
		disk := drive(value)
		if !property.IsDrive(key) {
			continue
		}
		file, err := v.client.AsStored(ctx, guest, key, disk["file"])
		if err != nil {
			return err
		} else if file != disk["file"] {
			disk["file"] = file
			v.wanted[key] = property.Drive().Print(disk)
		}
	}
	return nil
}

func (v *Wish) observeUpdate(ctx context.Context, have *snapshot) (err error) {
	guest := have.guest
	if v.pool != "" && v.pool != guest.Pool {
		if have.pools, err = v.client.Pools(ctx); err != nil {
			return err
		}
	}
	d := v.difference(guest, have.password)
	for key := range d.grow {
		if err := v.client.RefreshSize(ctx, guest, key); err != nil {
			return err
		}
	}
	if len(storages(d.set, guest.Config)) > 0 {
		have.storages, err = v.client.Storages(ctx, guest.Node, d.set)
	}
	return err
}

// observeSource reads what a clone is copied from.
func (v *Wish) observeSource(ctx context.Context, have *snapshot) (err error) {
	if have.source, err = v.client.Inspect(ctx, v.source); err != nil {
		return fmt.Errorf("source of the clone: %w", err)
	} else if have.source == nil {
		return nil
	}
	if v.source.Confirm(have.source) != nil {
		if have.namesakes, err = v.client.Namesakes(ctx, v.source); err != nil {
			return err
		}
	}
	if v.snapname == "" {
		have.origin = &proxmox.Snapshot{Config: have.source.Config}
		return nil
	}
	snapshots, err := v.client.Snapshots(ctx, have.source.Place)
	if have.origin = proxmox.FindSnapshot(snapshots, v.snapname); have.origin != nil {
		err = v.client.ReadSnapshot(ctx, have.source.Place, have.origin)
	}
	return err
}

// observeSite reads what a new VM depends on.
func (v *Wish) observeSite(ctx context.Context, have *snapshot) (err error) {
	if have.nodes, err = v.client.Nodes(ctx); err != nil {
		return err
	}
	if v.clone != "" {
		if err := v.observeSource(ctx, have); err != nil {
			return err
		}
	}
	if have.nextID, err = v.client.ForeseeID(ctx, v.selector.ID, &v.reserved); err != nil {
		return err
	}
	home := v.home(have.source)
	crosses := have.origin != nil && have.nodes[home] && home != have.source.Node
	if crosses {
		there, err := v.client.Storages(ctx, have.source.Node, have.origin.Config)
		if have.sourceStorages = &there; err != nil {
			return err
		}
	}
	if crosses || have.nodes[home] && (v.storage != "" || len(storages(v.wanted, nil)) > 0) {
		have.storages, err = v.client.Storages(ctx, home, v.wanted)
	}
	return err
}

// home is the node of a new VM.
func (v *Wish) home(source *proxmox.Guest) string {
	switch {
	case source != nil:
		return cmp.Or(v.target, v.node, source.Node)
	case v.clone != "":
		return cmp.Or(v.target, v.node)
	}
	return v.node
}
