package volume

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/brisk-virt/brisk.virt/pkg/libvirt"
	"github.com/brisk-virt/brisk.virt/pkg/libvirt/seed"
	"github.com/brisk-virt/brisk.virt/pkg/libvirt/storage"
	"github.com/brisk-virt/brisk.virt/pkg/libvirt/xmldef"
	"github.com/brisk-virt/brisk.virt/pkg/module"
)

func (v *Wish) Plan(have snapshot) (plan module.Plan, err error) {
	plan.Destructive, plan.OnlyReads = v.removes(), v.onlyReads()
	switch {
	case have.poolMissing && v.Operation == Delete:
		plan.Warnings = append(plan.Warnings, "the pool does not exist")
	case have.poolMissing:
		plan.Missing = append(plan.Missing, errors.New("the pool does not exist; create it with virt_pool"))
	case have.poolStopped:
		plan.Missing = append(plan.Missing, errors.New("the pool is not active; start it with virt_pool"))
	}
	switch {
	case have.pool == nil:
		// The task only reads, or the daemon's list showed that there is nothing to do.
	case v.MakesEmptySeed():
		plan.Warnings = append(plan.Warnings, EmptySeedWarning)
	case v.keepsNothing(have) != nil:
		err = v.keepsNothing(have)
	case len(have.leftBehind) > 0:
		plan.Warnings = append(plan.Warnings, fmt.Sprintf("it stays, since it is the base of %s; set delete_volumes to remove the guests' disks too",
			module.Abridge(module.Labels(storage.VolumeUsers(have.leftBehind)))))
	case v.removes():
		err = v.planRemoval(&plan, have)
	case v.needsMaking(have):
		err = v.planCreation(&plan, have)
	case v.isSeed:
		err = v.planSeedUpdate(&plan, have)
	default:
		err = v.planGrowth(&plan, have)
	}
	v.allowForListing(&plan, have)
	v.link(&plan, have)
	return plan, err
}

// EmptySeedWarning is for a wish that MakesEmptySeed.
const EmptySeedWarning = "cloudinit_config has none of USERDATA, METADATA and NETWORK_CONFIG, so no seed disk is made"

// keepsNothing refuses a placeholder in the seed that stands for no stored file.
func (v *Wish) keepsNothing(have snapshot) error {
	for _, name := range slices.Sorted(maps.Keys(v.seed)) {
		if module.IsPlaceholder(v.seed[name]) && v.seed[name] != have.seed[name] {
			return fmt.Errorf("cloudinit_config: %s: %w", name, module.ErrPlaceholder)
		}
	}
	return nil
}

// allowForListing refreshes the pool or blocks the plan if the plan would otherwise rely on the daemon's stale list.
func (v *Wish) allowForListing(plan *module.Plan, have snapshot) {
	unreadable, acts := have.listing.Unreadable, len(plan.Steps) > 0
	switch {
	case have.listing.Stale && acts:
		plan.Steps[0].Do = func(ctx context.Context) error {
			if err := storage.Refresh(ctx, v.client, have.pool); err != nil {
				return err
			}
			return module.Replan("libvirt's list of the pool's volumes keeps differing from the files")
		}
	case unreadable != nil && v.removes() && (have.volume != nil || unreadable.Missing()):
		// The task goes on here, because deleting the file that libvirt cannot read may repair the pool.
	case unreadable != nil && (acts || v.removes()):
		plan.Blocked = append(plan.Blocked, fmt.Errorf("libvirt cannot read the pool's folder: %w; mend that first", unreadable))
	case have.listing.Cached && v.removes() && have.volume == nil:
		plan.Warnings = append(plan.Warnings, "the pool was not refreshed, so the volume may exist without libvirt's knowledge")
	}
}

func (v *Wish) planRemoval(plan *module.Plan, have snapshot) error {
	wipes := have.volume != nil && (v.wipe || v.Operation == Wipe)
	var losses []module.Change
	if have.volume != nil {
		if key := xmldef.Text(v.definition, "key"); key != "" && key != have.volume.Key && xmldef.Padded(*v.xml, "key") != have.volume.Key {
			return fmt.Errorf("it has the key %s, and the XML gives %s; make them agree, or leave xml out", have.volume.Key, key)
		}
		users := have.usage.Dependents(have.volume)
		if wipes {
			users = append(users, storage.VolumeUsers(have.usage.Links(have.volume))...)
		}
		have.usage.Guard(plan, module.Use{Users: users, Remedy: "detach or remove those first", Forced: v.force})
		if format, _ := have.shapeOf(have.volume); format == "qcow2" && int(have.volume.Snapshots) > have.snapshotsGoneFirst {
			losses = append(losses, module.Changed(int(have.volume.Snapshots)-have.snapshotsGoneFirst, nil, "snapshots"))
		}
	}
	if len(have.contents) > 0 {
		plan.Blocked = append(plan.Blocked, fmt.Errorf("it is a folder that is not empty; remove %s from it first", module.Abridge(have.contents)))
	}
	if wipes {
		plan.Destroy("wipe", func(ctx context.Context) error {
			return storage.WhenIdle(ctx, v.client, func(rpc *libvirt.RPC) error { return rpc.StorageVolWipe(have.volume.StorageVol, 0) })
		}, append(losses, module.Changed("data", "wiped", "content"))...)
	}
	if v.Operation == Delete && (have.volume != nil || have.marker != nil) {
		plan.Destroy("delete", func(ctx context.Context) error {
			return inTurn(ctx, v.deleter(have.volume), v.deleter(have.marker))
		}, append(losses, module.Changed(have.state(), "absent", "state"))...)
	}
	return nil
}

func (s snapshot) state() string {
	switch {
	case s.marker != nil:
		return "unfinished"
	case s.volume != nil:
		return "present"
	}
	return "absent"
}

// planSeedUpdate replaces a seed even if guests use it. A running guest keeps the old file until it stops.
func (v *Wish) planSeedUpdate(plan *module.Plan, have snapshot) error {
	if have.seed == nil {
		return errors.New("it exists and is not a cloud-init seed disk; choose another name, or delete it first")
	}
	changes := v.seedChanges(have.seed)
	if len(changes) == 0 {
		return nil
	}
	if foreign := have.seed.Foreign(); len(foreign) > 0 {
		plan.Blocked = append(plan.Blocked,
			fmt.Errorf("it also holds %s, which a new seed disk would lack; choose another name, or delete it first", module.Abridge(foreign)))
	}
	v.guardSeed(plan, have)
	plan.Destroy("write seed", v.claiming(have, have.owner, v.writeSeed), changes...)
	return nil
}

func (v *Wish) guardSeed(plan *module.Plan, have snapshot) {
	based := slices.DeleteFunc(have.usage.Users(have.volume), func(disk storage.Disk) bool { return have.usage.Is(disk, have.volume) })
	plan.InUse(module.Use{
		Users:  append(storage.GuestUsers(based), storage.VolumeUsers(have.usage.Overlays(have.volume))...),
		Remedy: "it is a backing image, so remove those first", Forcible: true, Forced: v.force,
	})
}

// seedChanges hides the content, which often holds passwords and keys.
func (v *Wish) seedChanges(have seed.Files) (changes []module.Change) {
	for _, name := range seed.Differences(have, v.seed) {
		if slices.Contains(have.Foreign(), name) {
			continue
		}
		change := module.Changed(nil, nil, "files", name)
		if content, ok := have[name]; ok {
			change.Before = content
		}
		if content, ok := v.seed[name]; ok {
			change.After = content
		}
		changes = append(changes, change.Hide())
	}
	return changes
}
