package disk

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"strconv"
	"strings"

	"github.com/brisk-virt/brisk.virt/pkg/module"
	"github.com/brisk-virt/brisk.virt/pkg/proxmox"
	"github.com/brisk-virt/brisk.virt/pkg/proxmox/property"
)

// planner builds one plan.
type planner struct {
	*Wish
	snapshot
	module.Plan
	// value is the slot's text, and drive its items.
	value string
	drive property.Items
}

func (d *Wish) Plan(have snapshot) (plan module.Plan, err error) {
	if have.guest == nil && d.state == "present" {
		return d.vm.PlanAsIfEmpty(func(guest *proxmox.Guest) (module.Plan, error) { return d.Plan(snapshot{guest: guest}) }), nil
	} else if have.guest == nil {
		return d.vm.PlanWithout(d.state == "absent" || d.state == "detached"), nil
	}
	p := &planner{Wish: d, snapshot: have, value: have.guest.Config[d.key]}
	p.Destructive = d.create == "forced" || d.state != "present"
	if err := d.vm.Admit(have.guest); err != nil {
		return p.Plan, err
	}
	if p.drive, err = property.Drive().Parse(p.value); err != nil {
		return plan, fmt.Errorf("its present value cannot be read: %w", err)
	}
	switch d.state {
	case "present":
		err = p.planPresence()
	case "resized":
		err = p.planGrowth()
	case "moved":
		err = p.planMove()
		// The pending value would go on naming the old volume.
		if _, pending := have.guest.Pending[d.key]; pending && len(p.Steps) > 0 {
			err = fmt.Errorf("it has a pending change, which would undo the move; restart the VM, or revert %s with proxmox_kvm", d.key)
		}
	default:
		err = p.planRemoval()
	}
	if err == nil && len(p.Steps) > 0 {
		err = have.guest.Unlocked()
	}
	return p.Plan, err
}

// say sets msg, whose format takes the slot and the VM's id. Playbooks match these texts.
func (p *planner) say(format string, more ...any) {
	p.Result = module.Data{"msg": fmt.Sprintf(format, append([]any{p.key, p.guest.ID}, more...)...)}
}

func (p *planner) warn(format string, values ...any) {
	p.Warnings = append(p.Warnings, fmt.Sprintf(format, values...))
}

func (p *planner) lackDisk() {
	p.Missing = append(p.Missing, fmt.Errorf("the disk is missing in VM %d; check disk, or make it with state present", p.guest.ID))
}

func (p *planner) write(action string, params proxmox.Params, changes ...module.Change) {
	p.Add(action, func(ctx context.Context) error {
		if err := p.client.Configure(ctx, p.guest, params); err != nil || p.guest.State != proxmox.Template {
			return err
		}
		return p.client.FinishImports(ctx, p.guest, params)
	}, changes...)
}

func (p *planner) set(action string, drive property.Items, more ...module.Change) {
	maps.DeleteFunc(drive, func(_, value string) bool { return value == "" })
	value := property.Drive().Print(drive)
	p.write(action, proxmox.Params{p.key: value}, append(more, proxmox.Change(p.key, p.value, value))...)
}

// holdsData tells whether the slot has a volume that the server keeps when it is detached.
func (p *planner) holdsData() bool { return p.value != "" && !p.drive.IsCD() && !p.drive.IsCloudInit() }

// leftOver returns the diff for a volume that leaves its slot. The server keeps the VM's own disk as unused, in a slot that
// it picks, and destroys a cloud-init drive.
func (p *planner) leftOver() []module.Change {
	volume := p.volume(p.guest)
	if volume == "" || (property.Items{"file": volume}).IsCloudInit() {
		return proxmox.Destroyed(volume)
	}
	return []module.Change{module.Changed(nil, volume, "unused")}
}

// guard refuses to take the volume from the snapshots, slots and guests that use it.
func (p *planner) guard() {
	volume := p.volume(p.guest)
	if volume == "" || p.drive.IsCloudInit() {
		return
	}
	p.InUse(proxmox.HeldBy(p.snapshots, volume))
	p.sharing.Guard(&p.Plan, p.force)
	var slots []module.User
	for key, value := range p.guest.Config {
		if key != p.key && property.IsDrive(key) && proxmox.VolumeIn(key, value) == volume {
			slots = append(slots, module.User{Label: "the slot " + key})
		}
	}
	p.InUse(module.Use{What: "the volume " + volume, Users: slots, Remedy: "detach it there first"})
}

func (p *planner) planPresence() error {
	switch {
	case p.value == "" && p.create == "disabled":
		p.say("Disk %s not found in VM %d and creation was disabled in parameters.")
		return nil
	case p.guest.Leaving(p.key) != "":
		return fmt.Errorf("the slot holds %s until the next restart removes it; restart the VM, or revert %s with proxmox_kvm", p.guest.Leaving(p.key), p.key)
	case p.value == "" || p.create == "forced":
		return p.planCreation()
	case p.isoImage != "" && !p.drive.IsCD():
		return fmt.Errorf("the slot holds the volume %s, not a CD; choose another slot, or detach it first", p.drive["file"])
	case p.wanted["media"] != "" && p.wanted["media"] != cmp.Or(p.drive["media"], "disk"):
		return errors.New("media cannot change on a drive that exists; choose another slot, or detach it first")
	}
	if p.storage != "" && p.holdsData() && p.storage != p.drive.Storage() {
		p.warn("it stays on the storage %s; state moved would move it", p.drive.Storage())
	}
	if size, err := property.ParseSize(p.size, property.GiB); err == nil && p.holdsData() && size > p.drive.Size() {
		p.warn("it stays at %s; state resized would grow it", p.drive.Size())
	}
	merged := property.MergeDrive(p.drive, p.wanted)
	if p.isoImage != "" && p.storedISO != merged["file"] {
		merged["file"] = p.isoImage
		delete(merged, "size")
	}
	if !property.Drive().Same(merged, p.drive) {
		p.set("configure", merged)
	}
	if p.importsUnconverted(p.guest) && p.storages.MakesBases(p.drive.Storage()) {
		p.Add("template", func(ctx context.Context) error { return p.client.ConvertDisk(ctx, p.guest, p.key) }, module.Changed(nil, "present", "base_disks", p.key))
	}
	if p.say("Disk %s is up to date in VM %d"); len(p.Steps) > 0 {
		p.say("Disk %s updated in VM %d")
	}
	return nil
}

func (p *planner) planCreation() error {
	drive := property.MergeDrive(property.Items{}, p.wanted)
	drive["format"] = p.format
	p.say("Disk %s created in VM %d")
	switch size, err := property.ParseSize(p.size, property.GiB); {
	case p.isoImage != "":
		drive["file"], drive["format"] = p.isoImage, ""
	case p.storage == "" || p.size+p.importFrom == "":
		return errors.New("the slot is empty, and a new disk needs storage with size or import_from, or else iso_image")
	case p.importFrom != "":
		drive["file"], drive["import-from"] = p.storage+":0", p.importFrom
		p.say("Disk %s imported into VM %d")
	case p.size == "cloudinit":
		drive["file"] = p.storage + ":cloudinit"
	case err != nil:
		return fmt.Errorf("size: %w", err)
	case size == 0:
		return errors.New("size must be more than 0")
	default:
		drive["file"] = p.storage + ":" + strconv.FormatFloat(float64(size)/float64(property.GiB), 'f', -1, 64)
	}
	if err := property.FitDrive(p.key, drive); err != nil {
		return err
	}
	p.Missing = p.storages.Lacking(drive.Storage())
	p.set("create", drive, p.leftOver()...)
	return nil
}

func (p *planner) planGrowth() error {
	text, relative := strings.CutPrefix(p.size, "+")
	size, err := property.ParseSize(text, 1)
	have := p.drive.Size()
	if isBare := strings.Trim(text, "0123456789.") == ""; err == nil && isBare && size < property.MiB {
		return fmt.Errorf("size %s has no unit, so it would mean bytes; give a unit, as in %[1]sG", p.size)
	}
	if relative {
		size += have
		p.warn("size %s grows the disk on every run; give the whole size for a task that settles", p.size)
	}
	switch {
	case err != nil:
		return fmt.Errorf("size: %w", err)
	case p.value == "":
		p.lackDisk()
	case !p.holdsData():
		return errors.New("you can't resize a cdrom; check disk")
	case have == 0 && relative:
		return errors.New("the configuration does not say how large the disk is; give the whole size")
	case have.Exceeds(size):
		return fmt.Errorf("shrinking disks is not supported: it has %s, and size asks for %s (without a unit, that is bytes); give %[1]s or more", have, size)
	case size <= have:
		p.say("Disk %s is already %[3]s size", have)
	case p.guest.AwaitsVolume(p.key):
		return errors.New("the disk is only attached at the next restart, and cannot grow before; restart the VM first")
	default:
		grown := maps.Clone(p.drive)
		grown["size"] = size.String()
		p.Add("resize", func(ctx context.Context) error { return p.client.Resize(ctx, p.guest, p.key, size, nil) },
			proxmox.Change(p.key, p.value, property.Drive().Print(grown)))
		p.say("Disk %s resized in VM %d")
	}
	return nil
}

func (p *planner) planRemoval() error {
	pending := p.guest.Pending[p.key]
	params := proxmox.Params{"delete": p.key}
	switch destroys := p.state == "absent"; {
	case destroys && p.value == "" && pending.Delete != "1":
		p.say("Disk %s is already absent in VM %d")
		return nil
	case destroys:
		p.guard()
		// A disk that was never attached only becomes unused, even with force. So its unused slot is deleted in the same
		// call.
		if p.guest.AwaitsVolume(p.key) && p.volume(p.guest) != "" && !p.drive.IsCloudInit() {
			params["delete"] += "," + p.nextUnusedSlot()
		}
		p.write("delete", params.Flag("force", true),
			append(proxmox.Destroyed(p.volume(p.guest)), proxmox.Change(p.key, cmp.Or(p.value, string(pending.Value)), ""))...)
		p.say("Disk %s removed from VM %d")
	case isUnused(p.key):
		p.say("Disk %s already detached in VM %d")
		return nil
	case p.value == "" && pending.Delete != "2": // A pending destruction is turned into a detachment.
		p.say("Disk %s not present in VM %d config")
		return nil
	default:
		p.write("detach", params, append(p.leftOver(), proxmox.Change(p.key, cmp.Or(p.value, string(pending.Value)), ""))...)
		p.say("Disk %s detached from VM %d")
	}
	if p.state == "absent" && p.value != "" && pending.Value != "" {
		if inEffect, _ := property.Drive().Parse(string(pending.Value)); inEffect["file"] != p.drive["file"] {
			return fmt.Errorf("the slot holds %s now and %s after a restart, so it is not clear which to destroy; restart the VM or revert the change", inEffect["file"], p.drive["file"])
		}
	}
	if p.guest.Config["protection"] == "1" && !p.drive.IsCD() {
		p.Blocked = append(p.Blocked, fmt.Errorf("can't remove drive '%s' - protection mode enabled; turn protection off first", p.key))
	}
	return nil
}

// nextUnusedSlot predicts where the server puts a volume that leaves its slot. The write's digest makes it fail if that has
// changed.
func (p *planner) nextUnusedSlot() string {
	for key, value := range p.guest.Config {
		if isUnused(key) && proxmox.VolumeIn(key, value) == p.volume(p.guest) {
			return key
		}
	}
	for index := 0; ; index++ {
		if slot := fmt.Sprint("unused", index); p.guest.Config[slot] == "" {
			return slot
		}
	}
}

func (d *Wish) Report(_ context.Context, outcome module.Outcome[snapshot]) (module.Data, error) {
	guest := outcome.Now.guest
	if guest == nil {
		return nil, nil
	}
	if guest.Pending[d.key].Delete == "2" && !outcome.Simulated {
		d.run.Warn(fmt.Sprintf("%s: the running VM cannot let go of it, so the volume will be destroyed at the next restart", d))
	}
	return module.Data{"vmid": guest.ID, "pending": guest.PendingKeys()}, nil
}
