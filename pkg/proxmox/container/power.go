package container

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"slices"

	"github.com/brisk-virt/brisk.virt/pkg/lifecycle"
	"github.com/brisk-virt/brisk.virt/pkg/module"
	"github.com/brisk-virt/brisk.virt/pkg/proxmox"
	"github.com/brisk-virt/brisk.virt/pkg/proxmox/property"
)

func (p *planner) power() proxmox.Power {
	return proxmox.Power{Client: p.client, Guest: p.guest, Force: p.force, AtOnce: p.Timeout == 0, StartLimit: p.client.Limits.Start(nil)}
}

func (p *planner) travel(action string, to lifecycle.State) {
	leg := lifecycle.Transition{From: p.reached, Action: action, To: to}
	p.Add(action, func(ctx context.Context) error { return p.power().Travel(ctx, leg) }, p.enter(to))
}

func (p *planner) planStop() {
	if p.reached == proxmox.Running {
		p.Destructive = true
		p.travel("stop", proxmox.Stopped)
	}
}

func (p *planner) planPower() error {
	steps, runs := len(p.Steps), p.reached == proxmox.Running
	switch {
	case p.state == "present":
	case p.state == "template":
		return p.planTemplate()
	case p.state == "started" && p.reached == proxmox.Template:
		return errors.New("you can't start a CT if it's a template; start a clone of it")
	case p.state == "started" && runs:
		p.say("VM %s is already running.")
	case p.state == "started":
		p.travel("start", proxmox.Running)
		p.say("VM %s started.")
	case p.state == "stopped" && runs:
		p.planStop()
		p.say("VM %s stopped.")
	case p.state == "stopped":
		p.say("VM %s is already stopped.")
	case runs:
		restart := p.power().Reboot
		if p.pending = []string{}; p.force {
			restart = p.power().Cycle
		}
		p.Destroy("restart", restart)
		p.say("VM %s is restarted.")
	default:
		p.say("VM %s is not running.")
	}
	// The lock "mounted" is no obstacle, since the server starts a container that pct has mounted.
	if len(p.Steps) == steps || p.state == "started" && p.guest.Config["lock"] == "mounted" {
		return nil
	}
	return p.guest.Unlocked()
}

func (p *planner) planTemplate() error {
	if p.reached == proxmox.Template {
		p.say("VM %s is already a template.")
		return nil
	} else if p.reached == proxmox.Running && !p.force {
		return errors.New("you can't convert a CT to template if the CT is running; stop it first, or set force")
	}
	for _, key := range slices.Sorted(maps.Keys(p.config)) {
		if property.IsMount(key) && isBind(mount(p.config[key])) {
			p.Blocked = append(p.Blocked, fmt.Errorf("its %s is a path of the node, which a template cannot have; remove that mount point first", key))
		}
	}
	var names []string
	for _, snapshot := range p.have.snapshots {
		names = append(names, snapshot.Name)
	}
	if len(names) > 0 {
		p.Blocked = append(p.Blocked, fmt.Errorf("unable to create template, because CT contains snapshots: %s; remove them, or convert a clone", module.Abridge(names)))
	}
	// The conversion renames the volumes and makes them read-only.
	p.have.sharing.Guard(&p.Plan, p.force)
	p.planStop()
	p.Destroy("template", p.convert, p.enter(proxmox.Template))
	p.say("VM %s converted to template.")
	return p.guest.Unlocked()
}

// convert has to look up the conversion's task, since the server starts one but does not return its id.
func (p *planner) convert(ctx context.Context) error {
	limit := p.client.Limits.Copy
	if err := p.client.Write(ctx, http.MethodPost, p.guest.Path("/template"), nil, limit); proxmox.AlreadyTemplate.In(err) {
		return module.Conflict(err)
	} else if err != nil {
		return err
	}
	tasks, err := p.client.Tasks(ctx, p.guest.Node, fmt.Sprint("source=all&typefilter=vztemplate&limit=1&vmid=", p.guest.ID))
	if len(tasks) > 0 {
		err = p.client.Await(ctx, tasks[0].UPID, limit)
	}
	if err != nil {
		return err
	}
	return p.client.Reach(ctx, p.guest, "a template", limit, func(now *proxmox.Guest) bool { return now.State == proxmox.Template })
}
