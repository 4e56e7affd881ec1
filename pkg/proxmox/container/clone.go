package container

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

func (c *Wish) clonesFully(have *snapshot) bool {
	return c.cloneType == "full" || c.cloneType == "opportunistic" && (have.source.State != proxmox.Template || have.unlinkable)
}

// cloneStorage returns the storage for the copy's volumes, or "" if they stay on the storages of their sources.
func (c *Wish) cloneStorage(have *snapshot) string {
	if !c.clonesFully(have) || !c.run.Given("storage") {
		return ""
	}
	return c.storage
}

func (p *planner) planClone(birth []module.Change) error {
	source := p.have.source
	birth = append(birth, module.Changed(nil, p.clone, "source"), proxmox.Change("hostname", "", p.hostname))
	// The diff shows the values as the task gives them, since the copy's volumes and addresses are not known yet.
	var settings []module.Change
	for key, value := range p.given {
		if key != "hostname" {
			settings = append(settings, proxmox.Change(key, "", value))
		}
	}
	p.Add("clone", func(ctx context.Context) error {
		return p.withID(ctx, func(id int) error { return p.copy(ctx, id, len(settings) > 0) })
	}, birth...)
	if len(settings) > 0 {
		p.Add("configure", p.finish, settings...)
	}
	if p.password+p.keys != "" {
		p.warn("password and pubkey are ignored, since a clone keeps the accounts of its source")
	}
	p.say("Cloned VM %s from %d", p.clone)
	if p.config = nil; source == nil {
		p.Missing = append(p.Missing, module.About(proxmox.IDRef(p.clone), fmt.Errorf("source of the clone: %w", p.source().Missing())))
		return nil
	}
	d, err := p.compare(p.newborn(&p.have))
	if err != nil {
		return err
	}
	p.config, p.Warnings = d.after(), append(p.Warnings, d.kept...)
	p.Missing = append(p.Missing, p.have.storages.Lacking(append(d.storages(), p.cloneStorage(&p.have))...)...)
	if err := p.checkSource(source); err != nil {
		return fmt.Errorf("source of the clone, container %d: %w", source.ID, err)
	}
	return d.check(p.client.IsRoot())
}

func (p *planner) checkSource(source *proxmox.Guest) error {
	if err := cmp.Or(source.Unlocked(), source.Finished()); err != nil {
		return err
	} else if source.LacksSettings() {
		return errors.New("it is a clone that is not finished; run its task again first")
	}
	for _, key := range slices.Sorted(maps.Keys(source.Config)) {
		if !property.IsMount(key) {
			continue
		}
		items := mount(source.Config[key])
		storage := cmp.Or(p.cloneStorage(&p.have), items.Storage())
		if isBind(items) {
			return fmt.Errorf("its %s is a path of the node, which the server cannot clone; remove that mount point first", key)
		} else if p.guest.Node != source.Node && (p.have.storages.IsLocal(storage) || len(p.have.storages.Lacking(storage)) > 0) {
			return fmt.Errorf("it is on node '%s', and the server only clones to another node on shared storage; make a full clone with such a storage, or give that node", source.Node)
		}
	}
	switch full := p.clonesFully(&p.have); {
	case !full && source.State != proxmox.Template:
		p.Missing = append(p.Missing, fmt.Errorf("a linked clone needs a template, and container %d is none; convert it, or set clone_type to full", source.ID))
	case !full && p.have.unlinkable:
		return errors.New("its storage cannot make linked clones of containers; set clone_type to full")
	case full && source.IsUp():
		p.Blocked = append(p.Blocked, fmt.Errorf("the server cannot copy container %d while it runs; stop it first", source.ID))
	case !full && p.run.Given("storage") && p.storage != mount(source.Config["rootfs"]).Storage():
		p.warn("storage is ignored, since a linked clone stays on its template's; set clone_type to full")
	}
	return nil
}

func (p *planner) copy(ctx context.Context, id int, unfinished bool) error {
	source := p.have.source
	params := proxmox.Params{"newid": strconv.Itoa(id), "full": property.Switch(strconv.FormatBool(p.clonesFully(&p.have)))}
	params.Set("hostname", p.hostname).Set("pool", p.pool).Set("storage", p.cloneStorage(&p.have))
	if p.guest.Node != source.Node {
		params["target"] = p.guest.Node
	}
	description := source.Config["description"]
	if unfinished {
		description = proxmox.CloneMark + "\n" + description
	}
	err := p.client.Write(ctx, http.MethodPost, source.Path("/clone"), params.Set("description", p.marked(description, id)), p.client.Limits.Copy)
	// Another host is copying the source. The next observation waits for that.
	if proxmox.SourceBusy.In(err) {
		return module.Conflict(err)
	}
	return err
}

// finish gives a copy its settings, and takes the mark away.
func (p *planner) finish(ctx context.Context) error {
	if err := p.client.ReadConfig(ctx, p.guest); err != nil {
		return module.Refused(err)
	}
	d, err := p.compare(p.guest)
	if err != nil || len(d.keys()) == 0 {
		return module.Refused(err)
	}
	return p.configure(ctx, d)
}
