package vm

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/brisk-virt/brisk.virt/pkg/proxmox"
	"github.com/brisk-virt/brisk.virt/pkg/proxmox/property"
)

func (v *Wish) mayConfigure(guest *proxmox.Guest) bool { return v.update || v.finishes(guest) }

// difference treats an unfinished VM as new: its inherited slots may change, and its mark has to go.
func (v *Wish) difference(guest *proxmox.Guest, password passwordCheck) *difference {
	wanted := v.wanted
	if _, given := wanted["description"]; v.finishes(guest) && !given {
		wanted = maps.Clone(wanted)
		wanted["description"] = proxmox.Unmarked(guest.Config["description"])
	}
	d := compare(wanted, guest.Config, password, v.updateUnsafe || v.finishes(guest))
	for _, key := range slices.Sorted(maps.Keys(d.grow)) {
		if guest.AwaitsVolume(key) {
			delete(d.grow, key)
			d.keep(key, "cannot grow until a restart has attached it")
		}
	}
	for _, key := range slices.Sorted(maps.Keys(guest.Pending)) {
		if volume := guest.Leaving(key); volume != "" && d.set[key] != "" {
			delete(d.set, key)
			d.keep(key, "holds %s until the next restart removes it; restart the VM, or revert %s", volume, key)
		}
	}
	return d
}

func (p *planner) planSettings() error {
	d := p.difference(p.guest, p.have.password)
	converts := p.template && p.guest.State != proxmox.Template
	if !p.mayConfigure(p.guest) {
		p.leaveAlone(d, converts)
		return nil
	}
	p.Warnings = append(p.Warnings, d.kept...)
	if len(d.guarded) > 0 {
		p.warn("skipped %s, since these slots are in use; set update_unsafe to change them, which keeps volumes and MAC addresses", strings.Join(d.guarded, ", "))
	}
	if p.have.password == passwordUnreadable {
		p.warn("cipassword is written on every run, since the server does not show the stored one; that takes VM.Config.Cloudinit and a Linux guest")
	}
	if changes := d.changes(); len(changes) > 0 || converts {
		if err := p.checkUpdate(d, converts); err != nil {
			return err
		}
		if converts {
			changes = append(changes, p.enter(proxmox.Template))
		}
		p.Missing = append(p.Missing, p.have.storages.Lacking(storages(d.set, d.have)...)...)
		p.Add("configure", func(ctx context.Context) error { return p.configure(ctx, d, converts) }, changes...)
	}
	p.client.PlanPool(&p.Plan, p.guest, p.pool, p.have.pools)
	if len(p.Steps) > 0 {
		p.say("VM %s with vmid %d updated", p.shownName(), p.guest.ID)
	} else {
		p.say("VM %s with vmid %d is up to date", p.shownName(), p.guest.ID)
	}
	return nil
}

func (p *planner) leaveAlone(d *difference, converts bool) {
	if p.have.password == passwordUnreadable {
		delete(d.set, "cipassword")
	}
	keys := d.keys()
	if converts {
		keys = append(keys, "template")
	}
	if p.pool != "" && p.pool != p.guest.Pool {
		keys = append(keys, "pool")
	}
	for i, key := range keys {
		if at := slices.IndexFunc(p.settings, func(s setting) bool { return s.key == key }); at >= 0 {
			keys[i] = p.settings[at].name
		}
	}
	if _, renamed := d.set["name"]; renamed {
		p.warn("it is called %q, not %q; check that the id is the right one", p.guest.Config["name"], p.name)
	}
	if len(keys) > 0 {
		p.warn("it exists, and these settings differ from the task's: %s; set update to apply them", strings.Join(keys, ", "))
	}
	p.Warnings = append(p.Warnings, d.kept...)
	if p.clone != "" {
		p.say("vmid %d with VM name %s already exists", p.guest.ID, p.shownName())
	} else {
		p.say("VM with vmid <%d> already exists", p.guest.ID)
	}
}

func (p *planner) checkUpdate(d *difference, converts bool) error {
	if err := p.checkWritten(d.set); err != nil {
		return err
	}
	for key, size := range proxmox.Imports(d.set) {
		if size > 0 && p.guest.State == proxmox.Template && strings.HasPrefix(drive(d.set[key])["import-from"], "/") {
			return fmt.Errorf("%s: what a template imports from a path cannot grow; leave size= out, or import it from a storage", key)
		}
	}
	if converts && p.guest.IsUp() {
		return errRunningTemplate
	} else if converts {
		if err := p.convertible(); err != nil {
			return err
		}
	}
	return p.writable()
}

// writable refuses a locked VM, and one that is no longer as the user's digest says.
func (p *planner) writable() error {
	if p.digest != "" && p.digest != p.guest.Digest {
		return fmt.Errorf("checksum mismatch: the configuration has changed since digest was read, and is now %s; read it again", p.guest.Digest)
	}
	return p.unlocked()
}

// configure makes the writes for a difference, each guarded by a fresh digest. Three things are written last: a lock, the
// removal of a clone's mark, and the boot order, because the server appends new CD drives to it.
func (p *planner) configure(ctx context.Context, d *difference, converts bool) error {
	first, last := maps.Clone(d.set), proxmox.Params{}
	for key, value := range d.set {
		if key == "lock" || (key == "description" && p.guest.LacksSettings()) {
			last[key] = value
			delete(first, key)
		} else if property.IsDrive(key) && drive(value)["media"] == "cdrom" {
			last.Set("boot", p.wanted["boot"])
		}
	}
	var writes []func() error
	// Growth comes first, or a pending change of the same disk would keep the old size.
	for _, disk := range slices.Sorted(maps.Keys(d.grow)) {
		writes = append(writes, func() error { return p.client.Resize(ctx, p.guest, disk, d.grow[disk], p.override()) })
	}
	if len(first) > 0 {
		writes = append(writes, func() error { return p.write(ctx, first) })
	}
	if len(proxmox.Imports(first)) > 0 {
		writes = append(writes, func() error { return p.client.FinishImports(ctx, p.guest, first) })
	}
	if converts {
		writes = append(writes, func() error { return p.convert(ctx) })
	}
	if len(last) > 0 {
		writes = append(writes, func() error { return p.write(ctx, last) })
	}
	return p.client.InTurn(ctx, p.guest, writes)
}

// write turns empty values into deletions.
func (p *planner) write(ctx context.Context, settings proxmox.Params) error {
	return p.client.Configure(ctx, p.guest, settings.Deleting().Flag("skiplock", p.skiplock))
}
