package container

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/brisk-virt/brisk.virt/pkg/proxmox"
	"github.com/brisk-virt/brisk.virt/pkg/proxmox/property"
)

func (p *planner) planSettings() error {
	d, err := p.compare(p.guest)
	if err != nil {
		return err
	}
	p.Warnings = append(p.Warnings, d.kept...)
	if p.run.Given("unprivileged") && p.unprivileged != (p.guest.Config["unprivileged"] == "1") {
		p.warn("unprivileged stays %t, since the server only sets it at creation; restore a backup to change it", !p.unprivileged)
	}
	if !p.mayConfigure(p.guest) {
		if keys := d.keys(); len(keys) > 0 {
			p.warn("it exists, and these settings differ from the task's: %s; set update to apply them", strings.Join(keys, ", "))
		}
		p.say("VM %s already exists.")
		return nil
	}
	if len(d.keys()) > 0 {
		if err := cmp.Or(p.checkCopied(), d.check(p.client.IsRoot()), p.guest.Unlocked(), p.assessVolumes(d)); err != nil {
			return err
		}
		changes := append(d.changes(), proxmox.Destroyed(d.destroyed(p.guest.Place)...)...)
		p.Add("configure", func(ctx context.Context) error { return p.configure(ctx, d) }, changes...)
		if p.config = d.after(); p.guest.IsUp() {
			p.pending = d.pendingAfter(p.guest)
		}
	}
	p.client.PlanPool(&p.Plan, p.guest, p.pool, p.have.pools)
	if p.say("VM %s has been updated."); len(p.Steps) == 0 {
		p.Result["msg"] = "Container config is already up to date."
	}
	return nil
}

// checkCopied refuses a clone that died between two volumes and was unlocked by hand. Its empty slot would otherwise get a
// blank volume, or be taken for finished.
func (p *planner) checkCopied() error {
	if p.have.source == nil {
		return nil
	}
	for _, key := range slices.Sorted(maps.Keys(p.have.source.Config)) {
		if wish, named := p.given[key]; property.IsMount(key) && p.guest.Config[key] == "" && (!named || wish != "") {
			return fmt.Errorf("it lacks %s of its source, so the clone was cut short; remove it with state: absent, then run the task again", key)
		}
	}
	return nil
}

// assessVolumes notes what stands in the way of the mounts' changes.
func (p *planner) assessVolumes(d *difference) error {
	p.Missing = append(p.Missing, p.have.storages.Lacking(d.storages()...)...)
	deletesUnused := slices.ContainsFunc(slices.Collect(maps.Keys(p.given)), isUnused)
	for _, key := range slices.Sorted(maps.Keys(d.set)) {
		if (property.IsMount(key) || isUnused(key)) && d.have["protection"] == "1" {
			p.Blocked = append(p.Blocked, fmt.Errorf("can't change %s - protection mode enabled; turn protection off first", key))
		}
		if property.IsMount(key) && d.set[key] == "" && p.guest.OwnVolume(key, d.have[key]) != "" && deletesUnused {
			return fmt.Errorf("delete would turn %s into an unused volume, which the same task could destroy on its next run; "+
				"remove mount points and unused volumes in separate tasks", key)
		}
	}
	if volumes := d.destroyed(p.guest.Place); len(volumes) > 0 {
		for _, volume := range volumes {
			p.InUse(proxmox.HeldBy(p.have.snapshots, volume))
		}
		p.have.sharing.GuardStrictly(&p.Plan)
	}
	return nil
}

// configure grows the volumes first, so that the write which takes a clone's mark away is the last.
func (p *planner) configure(ctx context.Context, d *difference) error {
	var writes []func() error
	for _, key := range slices.Sorted(maps.Keys(d.grow)) {
		writes = append(writes, func() error { return p.client.Resize(ctx, p.guest, key, d.grow[key], nil) })
	}
	settings := proxmox.Params{}
	for key := range d.set {
		settings[key] = d.result(key)
	}
	if len(settings) > 0 {
		writes = append(writes, func() error { return p.client.Configure(ctx, p.guest, settings.Deleting()) })
	}
	return p.client.InTurn(ctx, p.guest, writes)
}
