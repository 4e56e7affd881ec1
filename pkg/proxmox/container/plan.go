package container

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"strconv"

	"github.com/brisk-virt/brisk.virt/pkg/lifecycle"
	"github.com/brisk-virt/brisk.virt/pkg/module"
	"github.com/brisk-virt/brisk.virt/pkg/proxmox"
)

// planner builds one plan.
type planner struct {
	*Wish
	module.Plan
	have snapshot
	// guest is the container for the steps, which keep its place and digest up to date.
	guest *proxmox.Guest
	// reached, config and pending are its state, its configuration and what awaits a restart, after the steps so far.
	// The configuration is nil while it cannot be known.
	reached lifecycle.State
	config  map[string]string
	pending []string
}

func (c *Wish) Plan(have snapshot) (module.Plan, error) {
	p, err := c.plan(have)
	return p.Plan, err
}

func (c *Wish) plan(have snapshot) (p *planner, err error) {
	p = &planner{Wish: c, have: have, guest: &proxmox.Guest{State: proxmox.Absent}}
	if have.guest != nil {
		*p.guest = *have.guest
	}
	p.Result, p.Destructive = module.Data{}, c.Absent() || c.overwrites() || len(c.remove) > 0
	p.reached, p.config, p.pending = p.guest.State, p.guest.Config, p.guest.PendingKeys()
	if have.guest == nil {
		err = p.planMissing()
	} else {
		err = p.planExisting()
	}
	if p.reached == proxmox.Running && p.config != nil && !c.Absent() {
		c.address.Assess(&p.Plan, proxmox.LXC, p.config)
	}
	if p.reached != proxmox.Absent {
		p.Predicted = module.Data{"vmid": p.guest.ID, "node": p.guest.Node, "status": p.reached, "pending": p.pending}
	}
	p.link()
	return p, err
}

func (p *planner) planMissing() error {
	switch {
	case p.Absent():
		p.say("VM %s is already absent.")
	case p.creates():
		if err := p.planNew(); err != nil {
			return err
		}
		return p.planPower()
	default:
		p.Missing = append(p.Missing, fmt.Errorf("%w; give ostemplate or clone to have it created", p.selector.Missing()))
	}
	return nil
}

func (p *planner) planExisting() error {
	if err := p.checkIdentity(); err != nil {
		return err
	} else if p.Absent() {
		return p.planRemoval()
	} else if p.replaces() {
		return p.planOverwrite()
	}
	if p.node != "" && p.node != p.guest.Node && p.mayConfigure(p.guest) {
		p.warn("it is on node '%s' and stays there; move it to '%s' with pct migrate", p.guest.Node, p.node)
	}
	if err := p.planSettings(); err != nil {
		return err
	}
	return p.planPower()
}

// checkIdentity refuses a container that is unfinished, or may not be the one that the task means.
func (p *planner) checkIdentity() error {
	mismatch := p.selector.Confirm(p.guest)
	if p.guest.IsShell() && p.guest.Name() == "" {
		mismatch = nil
	}
	switch {
	case p.clone == p.guest.ID:
		return errSelfClone
	case p.Absent():
		return mismatch
	case p.guest.Finished() != nil:
		return p.guest.Finished()
	case p.guest.LacksSettings() && !p.finishes(p.guest) && p.state != "stopped":
		return errors.New("it is a clone that still lacks its settings; run its task again, or take that note out of its description")
	case mismatch == nil:
		return nil
	case !p.renames(p.guest) || p.state != "present" && p.state != "started":
		return fmt.Errorf("%w; to rename it, set update: true in a task that does not also clone, stop or convert it", mismatch)
	case len(p.have.namesakes) > 0:
		p.Blocked = append(p.Blocked, fmt.Errorf("%w; %q is the name of container %s, so rename that first if you do mean to pass the name on",
			mismatch, p.hostname, module.Abridge(p.have.namesakes)))
	}
	p.Destructive = true
	return nil
}

// planRemoval refuses all that it can foresee before it stops the container.
func (p *planner) planRemoval() error {
	if p.guest.IsUp() && !p.force && !p.whole {
		p.say("VM %s is running. Stop it before deletion.")
		p.warn("it runs, so it was not removed; stop it first, or set force")
		return nil
	}
	losses := p.have.removal.Assess(&p.Plan, p.guest, p.force, p.purge)
	p.planStop()
	params := proxmox.Params{}.Flag("purge", p.purge).Flag("destroy-unreferenced-disks", p.destroyUnreferenced)
	p.Destroy("destroy", func(ctx context.Context) error {
		return p.client.Write(ctx, http.MethodDelete, p.guest.Path(""), params, p.client.Limits.Copy)
	}, append(losses, p.enter(proxmox.Absent))...)
	p.say("VM %s removed.")
	return p.guest.Unlocked()
}

// say sets msg, with the container's name and id for the first verb. Playbooks match these texts, so they are the Python module's.
func (p *planner) say(format string, values ...any) {
	id, name := cmp.Or(p.guest.ID, p.vmid), cmp.Or(p.hostname, p.guest.Name())
	label := fmt.Sprintf("%s (%d)", name, id)
	if id == 0 {
		label = name
	} else if name == "" {
		label = strconv.Itoa(id)
	}
	p.Result["msg"] = fmt.Sprintf(format, append([]any{label}, values...)...)
}

func (p *planner) warn(format string, values ...any) {
	p.Warnings = append(p.Warnings, fmt.Sprintf(format, values...))
}

// enter records the state that a step leads to. Any change of state applies the pending changes.
func (p *planner) enter(state lifecycle.State) module.Change {
	change := module.Changed(p.reached, state, "state")
	p.reached, p.pending = state, []string{}
	return change
}

func (c *Wish) Report(ctx context.Context, outcome module.Outcome[snapshot]) (module.Data, error) {
	data, guest := module.Data{}.Put("vmid", c.vmid), outcome.Now.guest
	if before := outcome.Before.guest; before != nil {
		data["vmid"] = before.ID
	}
	if outcome.Simulated && c.Absent() {
		guest = nil
	}
	if guest != nil {
		maps.Copy(data, module.Data{"vmid": guest.ID, "node": guest.Node, "status": guest.State, "pending": guest.PendingKeys(), "mac": guest.MACs()})
	}
	return data, c.address.Report(ctx, c.client, data, outcome.Before.guest, guest, outcome.Simulated || c.Absent())
}
