package vm

import (
	"context"
	"errors"
	"maps"
	"net/http"
	"slices"
	"time"

	"github.com/brisk-virt/brisk.virt/pkg/lifecycle"
	"github.com/brisk-virt/brisk.virt/pkg/module"
	"github.com/brisk-virt/brisk.virt/pkg/proxmox"
	"github.com/brisk-virt/brisk.virt/pkg/proxmox/property"
)

// machine returns the table of power states. A paused VM can only be resumed, unless force allows cutting its power.
func (v *Wish) machine() lifecycle.Machine {
	machine := lifecycle.Machine{
		{From: proxmox.Stopped, Action: "start", To: proxmox.Running},
		{From: proxmox.Hibernated, Action: "start", To: proxmox.Running},
		{From: proxmox.Paused, Action: "resume", To: proxmox.Running},
		{From: proxmox.Running, Action: "stop", To: proxmox.Stopped},
		{From: proxmox.Running, Action: "pause", To: proxmox.Paused},
		{From: proxmox.Running, Action: "hibernate", To: proxmox.Hibernated},
	}
	if v.force {
		machine = append(machine, lifecycle.Transition{From: proxmox.Paused, Action: "stop", To: proxmox.Stopped})
	}
	return machine
}

func (p *planner) isUp() bool { return p.reached == proxmox.Running || p.reached == proxmox.Paused }

func (p *planner) planPower() error {
	id := p.guest.ID
	switch {
	case p.state == "present":
	case p.state == "template":
		return p.planTemplate()
	case p.state == "started" && p.reached == proxmox.Template:
		return errors.New("you can't start a vm if it's a template; start a clone of it")
	case p.state == "started" && p.reached == proxmox.Running:
		p.say("VM %d is already running", id)
	case p.state == "started":
		p.say("VM %d started", id)
		return p.route(proxmox.Running)
	case p.state == "stopped" && !p.isUp():
		p.say("VM %d is already stopped", id)
	case p.state == "stopped":
		p.say("VM %d is shutting down", id)
		return p.route(proxmox.Stopped)
	case !p.isUp() && (!p.whole || p.have.guest != nil || p.state == "restarted"):
		p.say("VM %d is not running", id)
	case p.state == "restarted":
		p.say("VM %d is restarted", id)
		err := p.route(proxmox.Running)
		p.Destroy("restart", p.restart, p.pendingLosses()...)
		return errors.Join(err, p.unlocked())
	case p.state == "paused" && p.reached == proxmox.Paused:
		p.say("VM %d is already paused", id)
	default:
		p.say("VM %d is suspending", id)
		return p.route(lifecycle.State(p.state))
	}
	return nil
}

func (p *planner) route(goal lifecycle.State) error {
	route, err := p.machine().Route(p.reached, goal)
	for _, leg := range route {
		// Waking up ends the lock of hibernation, and the server lets a backup's VM pause and resume.
		exempt := leg.From == proxmox.Hibernated || (p.guest.Config["lock"] == "backup" && (leg.Action == "pause" || leg.Action == "resume"))
		if err := p.unlocked(); err != nil && !exempt {
			return err
		}
		if leg.To == proxmox.Hibernated && (p.guest.HA || hasPassthrough(p.guest.Config)) {
			p.Blocked = append(p.Blocked, errors.New("a VM under HA or with a PCI device of the host cannot hibernate; use state: paused or stopped"))
		}
		changes := []module.Change{p.enter(leg.To)}
		if leg.Action == "stop" {
			p.Destructive, changes = true, append(changes, p.pendingLosses()...)
		}
		p.Add(leg.Action, func(ctx context.Context) error { return p.power().Travel(ctx, leg) }, changes...)
	}
	return err
}

func hasPassthrough(config map[string]string) bool {
	return slices.ContainsFunc(slices.Collect(maps.Keys(config)), func(key string) bool { return property.Family(key) == "hostpci" })
}

// pendingLosses is the diff of the volumes that the server destroys as soon as the VM is down.
func (p *planner) pendingLosses() (changes []module.Change) {
	for key, change := range p.guest.Pending {
		if change.Delete == "2" {
			changes = append(changes, proxmox.Destroyed(p.guest.OwnVolume(key, string(change.Value)))...)
		}
	}
	return changes
}

func (p *planner) post(ctx context.Context, path string, params proxmox.Params, limit time.Duration) error {
	return p.client.Write(ctx, http.MethodPost, p.guest.Path(path), params, limit)
}

// startLimit returns how long to wait for a start, counting every device that the VM may have by now.
func (p *planner) startLimit() time.Duration {
	config := map[string]string{}
	if p.have.origin != nil {
		maps.Copy(config, p.have.origin.Config)
	}
	maps.Copy(config, p.wanted)
	maps.Copy(config, p.guest.Config)
	return p.client.Limits.Start(config)
}

func (p *planner) power() proxmox.Power {
	return proxmox.Power{Client: p.client, Guest: p.guest, Force: p.force, AtOnce: p.Timeout == 0, SkipLock: p.skiplock, StartLimit: p.startLimit()}
}

// restart reboots the VM, or with force resets it. A reset applies no pending change, so if there is one it stops and starts
// the VM instead. It always does so with cloud-init, since the server does not list all of those changes.
func (p *planner) restart(ctx context.Context) error {
	power := p.power()
	if !p.force {
		return power.Reboot(ctx)
	}
	now, err := p.client.Read(ctx, p.guest.Place)
	if err != nil {
		return module.Refused(err)
	} else if len(now.Pending) == 0 && !now.HasCloudInit() {
		return power.Reset(ctx)
	}
	power.AtOnce = true
	return power.Cycle(ctx)
}
