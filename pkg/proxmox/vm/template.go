package vm

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/brisk-virt/brisk.virt/pkg/module"
	"github.com/brisk-virt/brisk.virt/pkg/proxmox"
)

var errRunningTemplate = errors.New("you can't convert a VM to template if VM is running; stop it first, or use state: template with force")

func (v *Wish) wantsTemplate(guest *proxmox.Guest) bool {
	importsInto := guest.State == proxmox.Template && len(proxmox.Imports(v.wanted)) > 0
	return v.state == "template" || (v.template || importsInto) && v.mayConfigure(guest)
}

func (v *Wish) observeConversion(ctx context.Context, have *snapshot) (err error) {
	disks := have.guest.PlainDisks()
	if have.guest.State != proxmox.Template {
		have.snapshots, err = v.client.Snapshots(ctx, have.guest.Place)
	} else if len(disks) > 0 {
		// The server sets the flag first, and then converts one disk after the other.
		have.storages, err = v.client.Storages(ctx, have.guest.Node)
		maps.DeleteFunc(disks, func(_, volume string) bool { return !have.storages.MakesBases(drive(volume).Storage()) })
		have.unconverted = slices.Sorted(maps.Keys(disks))
	}
	if err == nil {
		have.sharing, err = v.client.Sharing(ctx, have.guest.Place, slices.Collect(maps.Values(disks))...)
	}
	return err
}

func (p *planner) planTemplate() error {
	if p.reached == proxmox.Template && len(p.Steps) == 0 {
		p.say("VM %d is already a template", p.guest.ID)
	}
	if p.reached == proxmox.Template {
		return nil
	}
	if p.isUp() && !p.force {
		return errRunningTemplate
	}
	if err := p.convertible(); err != nil {
		return err
	}
	err := p.route(proxmox.Stopped)
	p.Add("template", p.convert, p.enter(proxmox.Template))
	p.say("VM %d is converting to template", p.guest.ID)
	return err
}

// planUnconverted finishes a conversion that was cut short.
func (p *planner) planUnconverted() error {
	if len(p.have.unconverted) == 0 {
		return nil
	}
	for _, key := range p.have.unconverted {
		p.Add("template", func(ctx context.Context) error { return p.client.ConvertDisk(ctx, p.guest, key) }, module.Changed(nil, "present", "base_disks", key))
	}
	p.say("VM %d is converting to template", p.guest.ID)
	return p.convertible()
}

func (p *planner) convertible() error {
	p.Destructive = true
	var names []string
	for _, snapshot := range p.have.snapshots {
		names = append(names, snapshot.Name)
	}
	if len(names) > 0 {
		p.Blocked = append(p.Blocked, fmt.Errorf("unable to create template, because VM contains snapshots: %s; remove them, or convert a clone",
			module.Abridge(names)))
	}
	// The conversion renames the volumes and makes them read-only.
	p.have.sharing.Guard(&p.Plan, p.force)
	return p.guest.Unlocked()
}

func (p *planner) convert(ctx context.Context) error {
	err := p.post(ctx, "/template", nil, p.client.Limits.Copy)
	if proxmox.AlreadyTemplate.In(err) {
		return module.Conflict(err)
	}
	return err
}
