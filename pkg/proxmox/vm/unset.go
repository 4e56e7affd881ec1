package vm

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/brisk-virt/brisk.virt/pkg/module"
	"github.com/brisk-virt/brisk.virt/pkg/proxmox"
	"github.com/brisk-virt/brisk.virt/pkg/proxmox/property"
)

// named lists the keys of delete or revert.
func (p *planner) named(text string) (keys []string) {
	for _, key := range property.List(text) {
		if key == "cdrom" {
			key = "ide2"
		}
		if _, set := p.guest.Config[key]; !set && !p.isKey(key) {
			p.warn("%q is not a known key of a VM's configuration; check its spelling against the API's", key)
		}
		keys = append(keys, key)
	}
	slices.Sort(keys)
	return slices.Compact(keys)
}

// destroyedByDelete maps the keys of delete whose removal destroys a volume to that volume. Any other disk becomes unused.
func (v *Wish) destroyedByDelete(guest *proxmox.Guest) map[string]string {
	volumes := map[string]string{}
	for _, key := range property.List(v.remove) {
		value := guest.Config[key]
		if volume := guest.OwnVolume(key, value); volume != "" && (!property.IsDrive(key) || drive(value).IsCloudInit()) {
			volumes[key] = volume
		}
	}
	return volumes
}

func (v *Wish) observeDelete(ctx context.Context, have *snapshot) (err error) {
	volumes := v.destroyedByDelete(have.guest)
	if len(volumes) == 0 {
		return nil
	}
	if have.snapshots, err = v.client.SnapshotsInFull(ctx, have.guest.Place); err == nil {
		have.sharing, err = v.client.Sharing(ctx, have.guest.Place, slices.Collect(maps.Values(volumes))...)
	}
	return err
}

func (p *planner) planDelete() error {
	keys, destroyed := p.named(p.remove), p.destroyedByDelete(p.guest)
	unset := proxmox.Params{}
	var changes []module.Change
	for _, key := range keys {
		value, set := p.guest.Config[key]
		if !set {
			continue
		}
		if proxmox.VolumeIn(key, value) != "" && !drive(value).IsCD() && p.guest.Config["protection"] == "1" {
			p.Blocked = append(p.Blocked, fmt.Errorf("can't remove drive '%s' - protection mode enabled; turn protection off first", key))
		}
		unset[key], changes = "", append(changes, proxmox.Change(key, value, ""))
		switch volume := p.guest.OwnVolume(key, value); {
		case destroyed[key] != "":
			changes = append(changes, proxmox.Destroyed(volume)...)
			if !drive(value).IsCloudInit() {
				p.InUse(proxmox.HeldBy(p.have.snapshots, volume))
			}
		case volume != "" && slices.ContainsFunc(keys, func(key string) bool { return property.Family(key) == "unused" }):
			return fmt.Errorf("delete would turn %s into an unused disk, which the same task could destroy on its next run; "+
				"remove attached and unused disks in separate tasks", key)
		}
	}
	if len(unset) == 0 {
		p.say("Settings are already absent on VM %s with vmid %d", p.shownName(), p.guest.ID)
		return nil
	}
	p.have.sharing.Guard(&p.Plan, p.force)
	p.Destroy("delete", func(ctx context.Context) error { return p.write(ctx, unset) }, changes...)
	p.say("Settings has deleted on VM %s with vmid %d", p.shownName(), p.guest.ID)
	return p.writable()
}

func (p *planner) planRevert() error {
	var keys []string
	var changes []module.Change
	for _, key := range p.named(p.revert) {
		if pending, ok := p.guest.Pending[key]; ok {
			keys, changes = append(keys, key), append(changes, proxmox.Change(key, string(pending.Pending), string(pending.Value)))
		}
	}
	if len(keys) == 0 {
		p.say("Settings have no pending change on VM %s with vmid %d", p.shownName(), p.guest.ID)
		return nil
	}
	p.Add("revert", func(ctx context.Context) error {
		return p.client.Configure(ctx, p.guest, p.override().Set("revert", strings.Join(keys, ",")))
	}, changes...)
	p.say("Settings has reverted on VM %s with vmid %d", p.shownName(), p.guest.ID)
	return p.writable()
}
