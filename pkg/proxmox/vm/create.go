package vm

import (
	"context"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"uuid"

	"github.com/brisk-virt/brisk.virt/pkg/module"
	"github.com/brisk-virt/brisk.virt/pkg/proxmox"
	"github.com/brisk-virt/brisk.virt/pkg/proxmox/property"
)

func (p *planner) planNew() error {
	home := p.home(p.have.source)
	if home == "" && p.clone == "" {
		return fmt.Errorf("%w; give node to have it created", p.selector.Missing())
	}
	for _, node := range []string{p.node, home} {
		if err := p.have.nodes.Has(node); node != "" && err != nil {
			return err
		}
	}
	if err := p.have.nodes.Usable(home); home != "" && err != nil {
		return err
	}
	inherited := map[string]string{}
	if p.have.source != nil {
		inherited = p.have.source.Config
	}
	if err := p.checkWritten(compare(p.wanted, inherited, passwordDiffers, true).set); err != nil {
		return err
	}
	p.guest.Place = proxmox.Place{ID: p.have.nextID, Node: home, Type: proxmox.QEMU}
	p.Predicted["vmid"], p.Predicted["node"], p.Predicted["pending"] = p.have.nextID, home, []string{}
	if p.clone != "" {
		return p.planClone()
	}
	return p.planCreation()
}

// birth is the part of the diff that all new VMs have.
func (p *planner) birth() []module.Change {
	changes := []module.Change{p.enter(proxmox.Stopped), module.Changed(nil, p.guest.Node, "node")}
	if p.pool != "" {
		changes = append(changes, module.Changed(nil, p.pool, "pool"))
	}
	return changes
}

func (p *planner) planCreation() error {
	config := proxmox.Params{}
	if p.defaults == "compatibility" && p.archive == "" {
		for _, s := range p.settings {
			config.Set(s.apiKey(), s.old)
		}
	}
	maps.Copy(config, p.wanted)
	maps.DeleteFunc(config, func(_, value string) bool { return value == "" })
	changes := p.birth()
	for _, key := range slices.Sorted(maps.Keys(config)) {
		if property.IsDrive(key) && p.archive != "" {
			return fmt.Errorf("%s cannot be given with archive, which brings its own disks; add it in a second task with update", key)
		} else if _, allocates := drive(config[key]).Allocation(); property.IsDrive(key) && allocates && drive(config[key]).Storage()+p.storage == "" {
			return fmt.Errorf("%s names no storage; say where to make the disk", key)
		}
		if property.IsDrive(key) {
			config[key] = newDrive(config[key])
		}
		changes = append(changes, proxmox.Change(key, "", config[key]))
	}
	if p.template {
		changes = append(changes, p.enter(proxmox.Template))
	}
	if p.archive != "" {
		changes = append(changes, module.Changed(nil, p.archive, "source"))
	}
	p.Missing = p.have.storages.Lacking(append(storages(config, nil), p.storage)...)
	// An import must grow before it becomes a base volume, and that takes calls of its own.
	unfinished := p.growsImports()
	if unfinished {
		config["description"] = proxmox.ImportMark + "\n" + config["description"]
		delete(config, "lock")
	} else {
		config.Flag("template", p.template)
	}
	p.Add("create", func(ctx context.Context) error {
		if err := p.withID(ctx, func(id int) error { return p.create(ctx, id, config) }); err != nil {
			return err
		} else if unfinished {
			return module.Partial(p.finish(ctx))
		} else if p.template {
			return p.client.FinishImports(ctx, p.guest, config)
		}
		return nil
	}, changes...)
	p.sayNew(p.have.nextID)
	return nil
}

func (p *planner) create(ctx context.Context, id int, config proxmox.Params) error {
	params := maps.Clone(config).Set("pool", p.pool).Set("storage", p.storage).Set("archive", p.archive)
	if _, given := p.wanted["args"]; p.defaults == "compatibility" && p.archive == "" && p.client.IsRoot() && !given {
		params["args"] = fmt.Sprintf("-serial unix:/var/run/qemu-server/%d.serial,server,nowait", id)
	}
	// A restore gets no mark here, because a description would replace that of the backup.
	if p.archive == "" {
		params.Set("description", proxmox.WithMark(params["description"], proxmox.EarlyMark(p.run.Owner(), id, p.name)))
	}
	// The server only generates a UUID for a VM without any SMBIOS field.
	if fields := params["smbios1"]; fields != "" && !strings.Contains(fields, "uuid=") && p.archive == "" {
		params["smbios1"] = fields + ",uuid=" + uuid.New().String()
	}
	err := p.client.Create(ctx, proxmox.Place{ID: id, Node: p.guest.Node, Type: proxmox.QEMU}, params)
	if p.archive != "" && proxmox.TaskFailed(err) {
		return p.removeShell(ctx, id, err)
	}
	return err
}

// removeShell takes away the empty VM that the server leaves when a restore fails. A VM that got its data stays.
func (p *planner) removeShell(ctx context.Context, id int, failure error) error {
	shell := &proxmox.Guest{Place: proxmox.Place{ID: id, Node: p.guest.Node, Type: proxmox.QEMU}}
	err := p.client.ReadConfig(ctx, shell)
	if err == nil && !shell.IsShell() {
		return module.Partial(fmt.Errorf("%w; VM %d has its disks and stays, so check it", failure, id))
	} else if err == nil {
		err = p.client.Write(ctx, http.MethodDelete, shell.Path(""), nil, p.client.Limits.Copy)
	}
	if err != nil && !proxmox.IsGone(err) {
		return module.Partial(fmt.Errorf("%w; remove the empty VM %d that it left, which this task could not: %s", failure, id, err.Error()))
	}
	if proxmox.IsStorageBusy(failure) {
		return module.Conflict(failure)
	}
	return module.Refused(failure)
}

func (p *planner) sayNew(id int) {
	switch {
	case p.state != "present":
	case p.have.source != nil:
		p.say("VM %s with newid %d cloned from vm with vmid %d", p.shownName(), id, p.have.source.ID)
	default:
		p.say("VM %s with vmid %d deployed", p.shownName(), id)
	}
}

// withID makes the VM, and tells the later steps its id.
func (p *planner) withID(ctx context.Context, build func(id int) error) error {
	id, err := p.client.Make(ctx, p.selector, p.reserved, build)
	if err != nil {
		return err
	}
	p.made, p.guest.ID = id, id
	p.run.Set(module.Data{"vmid": id})
	if p.selector.ID == 0 {
		p.renumber(id)
	}
	if owner := p.run.Owner(); owner != "" {
		return module.Partial(p.client.MarkAsOwned(ctx, p.guest, owner))
	}
	return nil
}

// renumber puts the id that the VM really got into msg.
func (p *planner) renumber(id int) {
	if p.state == "present" {
		p.sayNew(id)
	} else if msg, ok := p.Result["msg"].(string); ok {
		p.Result["msg"] = strings.Replace(msg, strconv.Itoa(p.have.nextID), strconv.Itoa(id), 1)
	}
}
