package guest

import (
	"context"
	"fmt"
	"slices"
	"strconv"

	"github.com/beevik/etree"

	"github.com/brisk-virt/brisk.virt/pkg/libvirt/domainxml"
	"github.com/brisk-virt/brisk.virt/pkg/libvirt/storage"
	"github.com/brisk-virt/brisk.virt/pkg/libvirt/xmldef"
	"github.com/brisk-virt/brisk.virt/pkg/module"
)

// The choices of the option live.
const (
	liveNone = "none"
	liveAdd  = "add"
	liveAll  = "all"
)

// tuner plans what a running guest can be given without a restart. It edits a copy of the live XML as the steps will.
type tuner struct {
	*planner
	steps module.Plan
	now   domainxml.Running
	// takes allows changes that take something away from the guest.
	takes bool
}

// tunes tells whether the task changes the running guest too. It does so only for QEMU, whose abilities are known, and not
// for a guest that stays paused, which would not answer.
func (g *Wish) tunes(have snapshot) bool {
	return g.wish != nil && slices.Contains([]string{"kvm", "qemu", "hvf"}, g.wish.SelectAttrValue("type", "")) &&
		g.live != liveNone && !g.OnlyStores && have.active() && !g.stops(have) && (have.state == running || g.goal() == running)
}

// planTuning returns the steps, and the guest as they leave it.
func (p *planner) planTuning() ([]module.Step, domainxml.Running) {
	t := &tuner{planner: p, now: p.have.running(), takes: p.live == liveAll}
	if !p.tunes(p.have) {
		return nil, t.now
	}
	t.now.Live = t.now.Live.Copy()
	if t.takes {
		t.unplug()
	}
	t.plug()
	t.media()
	t.links()
	t.memory()
	t.processors()
	return t.steps.Steps, t.now
}

// device is a disk or an interface, under the name that the diff gives it.
type device struct {
	*etree.Element
	label string
}

func devicesOf(definition *etree.Element) (devices []device) {
	for _, drive := range drives(definition) {
		devices = append(devices, device{drive.Element, "disk " + drive.target})
	}
	for _, nic := range definition.FindElements("devices/interface") {
		devices = append(devices, device{nic, "interface " + domainxml.MACOf(nic)})
	}
	return devices
}

// in finds the device's counterpart, or nil.
func (d device) in(definition *etree.Element) *etree.Element {
	all := devicesOf(definition)
	if at := slices.IndexFunc(all, func(other device) bool { return other.label == d.label }); at >= 0 {
		return all[at].Element
	}
	return nil
}

// imageIsIn tells whether a definition has the disk's image, under whatever target.
func (d device) imageIsIn(definition *etree.Element) bool {
	own := driveOf(d.Element)
	return d.Tag == "disk" && slices.ContainsFunc(hardDisks(definition), func(other drive) bool { return other.source == own.source })
}

// unplug detaches the devices that the new definition lacks. It keeps a disk that only moves to another target.
func (t *tuner) unplug() {
	for _, old := range devicesOf(t.now.Live) {
		if old.in(t.definition) == nil && !old.imageIsIn(t.definition) && domainxml.CanUnplug(t.now.Live, old.Element) {
			t.Destructive = true
			t.steps.Add("detach "+old.label, func(ctx context.Context) error { return t.detach(ctx, old) }, module.Changed("attached", nil, "live", old.label))
			old.Parent().RemoveChild(old.Element)
		}
	}
}

func (t *tuner) plug() {
	for _, added := range devicesOf(t.definition) {
		if added.in(t.now.Live) == nil && !added.imageIsIn(t.now.Live) && domainxml.CanPlug(t.now.Live, added.Element) {
			t.steps.Add("attach "+added.label, func(ctx context.Context) error { return t.attach(ctx, added) }, module.Changed(nil, "attached", "live", added.label))
			xmldef.Ensure(t.now.Live, "devices").AddChild(domainxml.ForPlugging(t.now.Live, added.Element))
		}
	}
}

func (t *tuner) media() {
	for _, wished := range drives(t.definition) {
		element := domainxml.Drives(t.now.Live)[wished.target]
		if element == nil || element.SelectAttrValue("device", "") != "cdrom" || wished.SelectAttrValue("device", "") != "cdrom" {
			continue
		}
		drive, none := driveOf(element), storage.Source{}
		if drive.source == wished.source || drive.source != none && !t.takes {
			continue
		}
		action, change := "insert into ", module.Changed(drive.source.String(), wished.source.String(), "live", "disk "+drive.target, "medium")
		if wished.source == none {
			action = "eject "
		}
		drive.adopt(wished)
		t.steps.Add(action+drive.target, t.update(element), change)
	}
}

func (t *tuner) links() {
	state := func(nic *etree.Element) string {
		return map[bool]string{true: "down", false: "up"}[xmldef.Attr(nic, "link", "state") == "down"]
	}
	for _, wished := range t.definition.FindElements("devices/interface") {
		mac := domainxml.MACOf(wished)
		nic := domainxml.NICs(t.now.Live)[mac]
		if nic == nil || state(nic) == state(wished) || state(wished) == "down" && !t.takes {
			continue
		}
		t.steps.Add("set link "+state(wished)+" on "+mac, func(ctx context.Context) error { return t.setLink(ctx, mac, state(wished)) },
			module.Changed(state(nic), state(wished), "live", "interface "+mac, "link"))
		xmldef.Ensure(nic, "link").CreateAttr("state", state(wished))
	}
}

// memory plans a change of the balloon. It does not shrink a guest without a balloon driver, which would never comply.
func (t *tuner) memory() {
	wanted, _ := domainxml.Memory(t.definition)
	actual, most := domainxml.Memory(t.now.Live)
	target, obeys := t.now.BalloonTarget(), t.now.ObeysBalloon || actual < most
	raises := actual < wanted || target < wanted && !obeys
	if wanted == 0 || wanted > most || !domainxml.HasBalloon(t.now.Live) || !raises && (actual == wanted || !t.takes || !obeys) {
		return
	}
	mib := func(kib uint64) string { return fmt.Sprint(kib/1024, " MiB") }
	from := map[bool]uint64{true: actual, false: target}[obeys]
	t.steps.Add("set memory", func(ctx context.Context) error { return t.setMemory(ctx, wanted, raises) }, module.Changed(mib(from), mib(wanted), "live", "memory"))
	if obeys {
		xmldef.Remove(t.now.Live, "currentMemory")
		t.now.Live.CreateElement("currentMemory").SetText(strconv.FormatUint(wanted, 10))
	}
	domainxml.BalloonMark.Take(t.now.Live)
	domainxml.BalloonMark.Put(t.now.Live, strconv.FormatUint(wanted, 10))
}

// processors plans a change in the number of processors. It only removes hot-plugged ones, since QEMU cannot remove the
// others. It removes none under emulation, where libvirt never learns of the removal.
func (t *tuner) processors() {
	wanted, _ := domainxml.VCPUs(t.definition)
	actual, most := domainxml.VCPUs(t.now.Live)
	removable := len(t.now.Live.FindElements("vcpus/vcpu[@enabled='yes'][@hotpluggable='yes']"))
	if t.now.Live.SelectAttrValue("type", "") != "kvm" {
		removable = 0
	}
	isARM := xmldef.Attr(t.now.Live, "os/type", "arch") == "aarch64"
	if wanted == actual || wanted > most || isARM || wanted < actual && (!t.takes || actual-wanted > removable) {
		return
	}
	t.steps.Add("set vcpus", func(ctx context.Context) error { return t.setVCPUs(ctx, wanted) }, module.Changed(actual, wanted, "live", "vcpus"))
	xmldef.Ensure(t.now.Live, "vcpu").CreateAttr("current", strconv.Itoa(wanted))
}

// planRunning plans the power state. If the guest stays up, it also applies the definition: live where that is enough, and
// otherwise by a restart if the task allows one.
func (p *planner) planRunning() error {
	if p.wish == nil || !p.have.active() || p.stops(p.have) {
		return p.planPower()
	}
	steps, after := p.planTuning()
	pending := p.have.replacesOpenSeed || slices.ContainsFunc(partsOf(after.Pending(p.definition)), func(part string) bool { return !slices.Contains(p.rewritten, part) })
	if pending && p.mayRestart(p.have) {
		return p.planRestart()
	}
	// This is only a prediction. In a real run, Report decides from the definition as the daemon has stored it.
	p.Predicted["restart_required"] = pending
	if len(steps) > 0 {
		p.guardUnfinished()
	}
	if p.have.state == running {
		p.Steps, steps = append(p.Steps, steps...), nil
	}
	err := p.planPower()
	p.Steps = append(p.Steps, steps...)
	return err
}

func (g *Wish) mayRestart(have snapshot) bool {
	return g.restart == "on_change" && g.wish != nil && !g.OnlyStores && have.active() && (g.goal() == running || g.goal() == "" && have.state == running)
}

func (p *planner) planRestart() error {
	p.guardUnfinished()
	route, err := p.machine().Route(p.have.state, shutdown)
	for _, leg := range route {
		do := p.action(leg.Action)
		if leg.To == shutdown {
			do = p.shutDownIfPending
		}
		p.Destroy(leg.Action, do, module.Changed(leg.From, leg.To, "state"))
	}
	p.Add("start", p.action("start"), module.Changed(shutdown, running, "state"), module.Changed(false, true, "restarted"))
	p.Predicted["status"] = running
	return err
}

// shutDownIfPending checks again that a restart is needed, since libvirt may have dropped the changes from the definition.
func (p *planner) shutDownIfPending(ctx context.Context) error {
	now, err := p.readGuest(ctx)
	if err != nil {
		return module.Refused(err)
	} else if now.live == nil || len(now.running().Pending(now.stored)) == 0 {
		return module.Replan("it keeps seeming to need a restart")
	}
	return p.shutDown(ctx)
}
