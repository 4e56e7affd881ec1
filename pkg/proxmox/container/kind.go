package container

import (
	"context"
	"slices"
	"strconv"
	"strings"

	"github.com/brisk-virt/brisk.virt/pkg/argspec"
	"github.com/brisk-virt/brisk.virt/pkg/module"
	"github.com/brisk-virt/brisk.virt/pkg/proxmox"
)

// Kind makes the containers a section of fleets and exports.
func Kind() module.Kind[*proxmox.Client] {
	return module.Kind[*proxmox.Client]{
		Section: "containers", Module: "proxmox", Machine: true, Defaults: "container_defaults",
		Removal: []string{"force", "timeout", "purge"}, List: listAll, Named: named,
		Doc: "A key that is a number is the container's id. Settings are applied with every state that keeps the container, and also to an " +
			"existing clone. " +
			"A container is only renamed if its entry sets C(update). One that is to be removed is shut down first. " +
			"An entry may not combine C(force) with the state C(present).\n\n" +
			"C(config) takes the API's keys that have no option, such as C(protection) and C(dev0).",
		New: func() module.Entry[*proxmox.Client] { return &entry{Wish{whole: true}} },
	}
}

type entry struct{ Wish }

func (e *entry) Spec() argspec.Spec {
	return argspec.Join(e.Wish.Spec(), argspec.Spec{Options: []argspec.Option{{Name: "config", Into: &e.config}}})
}

// named also accepts the option name. An export sets that when it cannot use the object's name as the key.
func named(key string, args map[string]any) {
	if name := args["name"]; name != nil && args["hostname"] == nil {
		args["hostname"] = name
		delete(args, "name")
	}
	isNumber := key != "" && strings.Trim(key, "0123456789") == ""
	if _, given := args["vmid"]; isNumber && !given {
		args["vmid"] = key
	} else if !isNumber && args["hostname"] == nil {
		args["hostname"] = key
	}
}

// Refs implements module.Entry.
func (c *Wish) Refs() []module.Ref { return c.selector.Refs() }

// Needs implements module.Entry.
func (c *Wish) Needs() []module.Ref {
	return slices.Concat(c.source().Refs(), proxmox.PoolRefs(c.pool), []module.Ref{c.imageRef()})
}

// Absent implements module.Entry.
func (c *Wish) Absent() bool { return c.state == "absent" }

func (c *Wish) imageRef() module.Ref { return proxmox.FileRef(c.ostemplate) }

// link tells a fleet how the plan affects other objects.
func (p *planner) link() {
	switch found, source := p.have.guest, p.have.source; {
	case found != nil:
		if p.Is, p.Owner = []module.Ref{proxmox.IDRef(found.ID)}, found.Owner(); p.Absent() {
			p.Ends = p.Is
		}
	case p.creates():
		p.Makes, p.Uses = proxmox.ContainerSelector(p.have.nextID, p.hostname).Refs(), proxmox.PoolRefs(p.pool)
		if source != nil && !p.clonesFully(&p.have) {
			p.Uses = append(p.Uses, proxmox.IDRef(source.ID))
		} else {
			p.Reads = append(p.source().Refs(), p.imageRef())
		}
	}
}

// Foresee implements module.Foreseer.
func (c *Wish) Foresee(ctx context.Context, have snapshot) error {
	p, err := c.plan(have)
	if err == nil && p.reached != proxmox.Absent && p.config != nil {
		future := *p.guest
		future.State, future.Config = p.reached, p.config
		proxmox.Expect(ctx, &future)
	}
	return err
}

func listAll(ctx context.Context, client *proxmox.Client, run *module.Run) (all []module.Found, err error) {
	guests, err := client.Guests(ctx, proxmox.LXC)
	for _, guest := range guests {
		all = append(all, module.Found{
			Ref: proxmox.IDRef(guest.ID), Name: guest.Name(), Qualifier: strconv.Itoa(guest.ID), Owner: guest.Owner(),
			Identity: module.Data{"vmid": guest.ID}.Put("hostname", guest.Name()),
			Export:   func(ctx context.Context) (module.Data, error) { return export(ctx, client, run, guest) },
		})
	}
	return all, err
}
