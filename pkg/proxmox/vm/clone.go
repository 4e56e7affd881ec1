package vm

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strconv"

	"github.com/brisk-virt/brisk.virt/pkg/module"
	"github.com/brisk-virt/brisk.virt/pkg/proxmox"
	"github.com/brisk-virt/brisk.virt/pkg/proxmox/property"
)

// bootDevices lists what the boot order names.
func bootDevices(guest *proxmox.Guest) []string {
	format, _ := property.FormatOf("boot")
	boot, _ := format.Parse(guest.Config["boot"])
	return append(property.List(boot["order"]), guest.Config["bootdisk"])
}

// mayLackDrives detects a clone that may have died between two disks and then been unlocked by hand. The server writes the
// copy's configuration after each disk. It takes a removed disk out of the boot order, so a boot device without a disk is a
// sign.
func mayLackDrives(guest *proxmox.Guest) bool {
	return guest.Bears(proxmox.CloneMark) ||
		slices.ContainsFunc(bootDevices(guest), func(key string) bool { return property.IsDrive(key) && guest.Config[key] == "" })
}

// checkCopied refuses a clone that died between two disks. Its empty slot would otherwise get a blank disk, or be taken for
// finished.
func (p *planner) checkCopied() error {
	if p.have.origin == nil {
		return nil
	}
	for _, key := range slices.Sorted(maps.Keys(p.have.origin.Config)) {
		isDisk := property.IsDrive(key) && !drive(p.have.origin.Config[key]).IsCD()
		if isDisk && p.guest.Config[key] == "" && (p.guest.Bears(proxmox.CloneMark) || slices.Contains(bootDevices(p.guest), key)) {
			return fmt.Errorf("VM %d lacks %s of its source, so the clone was cut short; remove it with state: absent, then run the task again",
				p.guest.ID, key)
		}
	}
	return nil
}

func (p *planner) planClone() error {
	source := p.have.source
	if p.format == "unspecified" {
		p.format = ""
	}
	if !p.full && p.storage+p.format != "" {
		return errors.New("a linked clone stays on its template's storage; leave out storage and format, or set full")
	}
	changes := p.birth()
	if source == nil {
		p.Missing = append(p.Missing, module.About(p.source.Refs()[0], fmt.Errorf("source of the clone: %w", p.source.Missing())))
		// A plan with a missing dependency is never carried out, so the step needs no function.
		p.Add("clone", nil, append(changes, module.Changed(nil, p.clone, "source"), proxmox.Change("name", "", p.name))...)
		if _, named := p.wanted["name"]; len(p.wanted) > 1 || len(p.wanted) == 1 && !named || p.template {
			p.planFinish()
		}
		return nil
	}
	if err := p.checkSource(); err != nil {
		return err
	}
	flaw := cmp.Or(source.Unlocked(), source.Finished())
	if p.have.origin == nil {
		p.Missing = append(p.Missing, fmt.Errorf("source of the clone: snapshot '%s' does not exist in VM %d", p.snapname, source.ID))
	} else if flaw = cmp.Or(flaw, p.have.origin.Complete()); source.LacksSettings() {
		flaw = errors.New("it is a clone or an import that is not finished; run its task again first")
	}
	if flaw != nil {
		return fmt.Errorf("source of the clone, VM %d: %w", source.ID, flaw)
	}
	if !p.full && p.snapname == "" && source.State != proxmox.Template && len(storages(source.Config, nil)) > 0 {
		p.Missing = append(p.Missing, fmt.Errorf("a linked clone needs a template, and VM %d is none; convert it, or set full", source.ID))
	}
	changes = append(changes, module.Changed(nil, source.ID, "source"), proxmox.Change("name", "", p.name))
	settings := maps.Clone(p.wanted)
	delete(settings, "name")
	detours, err := p.planDetour()
	if err != nil {
		return err
	}
	home, unfinished := p.guest.Node, len(settings) > 0 || p.template || detours
	if detours {
		p.guest.Node = source.Node
	}
	p.Add("clone", func(ctx context.Context) error {
		return p.withID(ctx, func(id int) error { return p.copy(ctx, id, unfinished, detours) })
	}, changes...)
	if detours {
		p.Add("migrate", p.arriveAt(home))
	}
	needed := storages(compare(settings, source.Config, passwordDiffers, true).set, source.Config)
	p.Missing = append(p.Missing, p.have.storages.Lacking(append(needed, p.storage)...)...)
	if unfinished {
		p.planFinish()
	}
	p.sayNew(p.have.nextID)
	return nil
}

// planFinish shows the values in the diff as the task gives them, since the copy's volumes and addresses are not known yet.
func (p *planner) planFinish() {
	var changes []module.Change
	for key, value := range p.wanted {
		if key != "name" {
			changes = append(changes, proxmox.Change(key, "", value))
		}
	}
	if p.template {
		changes = append(changes, p.enter(proxmox.Template))
	}
	p.Add("configure", p.finish, changes...)
}

func (p *planner) copy(ctx context.Context, id int, unfinished, detours bool) error {
	source := p.have.source
	params := proxmox.Params{"newid": strconv.Itoa(id), "full": property.Switch(strconv.FormatBool(p.full))}
	if p.full && p.defaults == "compatibility" {
		params["format"] = "qcow2"
	}
	params.Set("name", p.name).Set("pool", p.pool).Set("snapname", p.snapname).Set("storage", p.storage).Set("format", p.format)
	if detours && len(p.have.sourceStorages.Lacking(p.storage)) > 0 {
		delete(params, "storage") // the migration moves the disks to that storage
	}
	if p.guest.Node != source.Node {
		params["target"] = p.guest.Node
	}
	description, owned := proxmox.Unmarked(source.Config["description"]), proxmox.EarlyMark(p.run.Owner(), id, p.name)
	if unfinished {
		description = proxmox.CloneMark + "\n" + description
	}
	if unfinished || owned != "" {
		params["description"] = proxmox.WithMark(description, owned)
	}
	return p.client.Write(ctx, http.MethodPost, source.Path("/clone"), params, p.client.Limits.Copy)
}
