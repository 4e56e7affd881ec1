package container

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

// newborn is the container as the server would make it without any of the task's settings.
func (c *Wish) newborn(have *snapshot) *proxmox.Guest {
	guest := &proxmox.Guest{Config: proxmox.Params{}.Flag("unprivileged", c.unprivileged)}
	if have.source == nil {
		return guest
	}
	guest.Config = maps.Clone(have.source.Config)
	for key, value := range guest.Config {
		if items := mount(value); isUnused(key) || key == "template" {
			delete(guest.Config, key)
		} else if property.IsMount(key) && !isBind(items) {
			items["file"] = cmp.Or(c.cloneStorage(have), items.Storage()) + ":" + module.Unknown
			guest.Config[key] = printMount(items)
		}
	}
	return guest
}

// rootStorage is the storage of a root disk that the task does not describe, if it gets one.
func (c *Wish) rootStorage(d *difference) string {
	if d.set["rootfs"] == "" && c.clone == 0 {
		return c.storage
	}
	return ""
}

func (p *planner) planNew() error {
	home := p.home(&p.have)
	if home == "" && p.clone == 0 {
		return fmt.Errorf("%w; give node to have it created", p.selector.Missing())
	} else if err := p.have.nodes.Usable(home); home != "" && err != nil {
		return err
	}
	p.guest.Place = proxmox.Place{ID: p.have.nextID, Node: home, Type: proxmox.LXC}
	birth := []module.Change{p.enter(proxmox.Stopped), module.Changed(nil, home, "node")}
	if p.pool != "" {
		birth = append(birth, module.Changed(nil, p.pool, "pool"))
	}
	if p.have.lacksPool {
		p.Missing = append(p.Missing, proxmox.MissingPool(p.pool))
	}
	if p.clone != 0 {
		return p.planClone(birth)
	}
	return p.planCreation(birth)
}

func (p *planner) planCreation(changes []module.Change) error {
	d, err := p.compare(p.newborn(&p.have))
	if err != nil {
		return err
	} else if err := cmp.Or(d.check(p.client.IsRoot()), property.CheckKeys("pubkey", p.keys)); err != nil {
		return err
	} else if p.password != "" && len([]rune(p.password)) < 5 {
		return errors.New("password must have 5 characters or more")
	}
	// A new container is sent every given value, even one that equals the server's default.
	config := maps.Clone(p.given)
	delete(config, "features")
	maps.Copy(config, d.set)
	maps.DeleteFunc(config, func(_, value string) bool { return value == "" })
	config["unprivileged"] = property.Switch(strconv.FormatBool(p.unprivileged))
	// The root disk is named here, because the server only adds its default one to a container without mount points.
	config["rootfs"] = cmp.Or(config["rootfs"], p.storage+":4")
	p.Missing = append(p.Missing, p.have.storages.Lacking(append(d.storages(), p.rootStorage(d))...)...)
	if p.have.image == "" {
		p.Missing = append(p.Missing, module.About(p.imageRef(), fmt.Errorf(
			"ostemplate %s does not exist on node %s, or the user lacks Datastore.Audit on its storage; put it there with proxmox_template", p.ostemplate, p.node)))
	}
	for key, value := range config {
		changes = append(changes, proxmox.Change(key, "", value))
	}
	p.config = config
	p.Add("create", func(ctx context.Context) error {
		return p.withID(ctx, func(id int) error { return p.create(ctx, id) })
	}, append(changes, module.Changed(nil, p.ostemplate, "source"))...)
	p.say("Created VM %s from template %s", p.ostemplate)
	return nil
}

func (p *planner) create(ctx context.Context, id int) error {
	params := proxmox.Params(maps.Clone(p.config)).Set("ostemplate", p.have.image).Set("pool", p.pool)
	params.Set("password", p.password).Set("ssh-public-keys", p.keys).Set("description", p.marked(p.config["description"], id))
	return p.client.Create(ctx, proxmox.Place{ID: id, Node: p.node, Type: proxmox.LXC}, params)
}

// marked adds the mark of the fleet, if one makes the container.
func (p *planner) marked(description string, id int) string {
	name := cmp.Or(p.hostname, fmt.Sprint("CT", id))
	if p.hostname == "" && p.have.source != nil {
		name = p.have.source.Name()
	}
	return proxmox.WithMark(description, proxmox.EarlyMark(p.run.Owner(), id, name))
}

// withID makes the container, and records its id for the later steps. A container that replaces another keeps that one's id.
func (p *planner) withID(ctx context.Context, build func(id int) error) error {
	wanted := p.selector
	if p.have.guest != nil {
		wanted.ID = p.have.guest.ID
	}
	id, err := p.client.Make(ctx, wanted, p.reserved, build)
	if err != nil {
		return err
	}
	p.made, p.guest.ID = id, id
	p.run.Set(module.Data{"vmid": id})
	if msg, said := p.Result["msg"].(string); said {
		p.Result["msg"] = strings.Replace(msg, fmt.Sprintf("(%d)", p.have.nextID), fmt.Sprintf("(%d)", id), 1)
	}
	return nil
}
