package guest

import (
	"cmp"
	"context"
	"fmt"
	"path"
	"slices"

	"github.com/beevik/etree"

	"github.com/brisk-virt/brisk.virt/pkg/libvirt"
	"github.com/brisk-virt/brisk.virt/pkg/libvirt/storage"
	"github.com/brisk-virt/brisk.virt/pkg/libvirt/xmldef"
	"github.com/brisk-virt/brisk.virt/pkg/module"
)

// Refs implements module.Entry.
func (g *Wish) Refs() []module.Ref { return []module.Ref{libvirt.GuestRef(g.Name)} }

// Absent implements module.Entry.
func (g *Wish) Absent() bool { return g.State == string(absent) }

// Needs implements module.Entry.
func (g *Wish) Needs() []module.Ref {
	if g.given == nil {
		return nil
	}
	refs := refsOf(needsOf(g.given, false))
	for _, source := range images(g.given) {
		if source.Path != "" {
			refs = append(refs, libvirt.FileRef(path.Base(source.Path)), libvirt.FileRef(path.Dir(source.Path)))
		}
	}
	for _, disk := range g.specDisks() {
		if source := cmp.Or(disk.Backing, disk.Clone); source != "" {
			refs = append(refs, libvirt.VolumeRef(cmp.Or(disk.SourcePool, disk.Pool), source), libvirt.PoolRef(disk.SourcePool))
		}
	}
	for _, bridge := range g.given.FindElements("devices/interface[@type='bridge']/source") {
		refs = append(refs, libvirt.BridgeRef(bridge.SelectAttrValue("bridge", "")))
	}
	return refs
}

// need is something that a guest depends on.
type need struct {
	module.Ref
	// network or source says where to look for it. With neither, it is not looked for.
	network string
	source  storage.Source
	// running asks the network, or the source's pool, to run. For a file, it means that only a start needs it.
	running bool
}

// needsOf lists what a definition, which may be nil, depends on while the guest runs or while it is stopped.
func needsOf(definition *etree.Element, runs bool) (needs []need) {
	if definition == nil {
		return nil
	}
	for _, element := range definition.FindElements("devices/interface[@type='network']/source[@network]") {
		name := element.SelectAttrValue("network", "")
		if needs = append(needs, need{Ref: libvirt.NetworkRef(name), network: name}); runs {
			needs = append(needs, need{Ref: libvirt.RunningNetworkRef(name), network: name, running: true})
		}
	}
	for _, element := range definition.FindElements("devices/disk/source") {
		source := storage.SourceOf(element)
		sought := source
		if element.SelectAttrValue("startupPolicy", "mandatory") != "mandatory" {
			sought = storage.Source{}
		}
		switch {
		case source.Volume != "":
			needs = append(needs, need{Ref: libvirt.PoolRef(source.Pool)}, need{Ref: libvirt.VolumeRef(source.Pool, source.Volume), source: sought})
			if runs {
				needs = append(needs, need{Ref: libvirt.ActivePoolRef(source.Pool), source: sought, running: true})
			}
		case element.SelectAttr("file") != nil && source.Path != "":
			if needs = append(needs, need{Ref: libvirt.FileRef(source.Path)}); runs {
				needs = append(needs, need{Ref: libvirt.FileRef(source.Path), source: sought, running: true})
			}
		}
	}
	return needs
}

func refsOf(needs []need) (refs []module.Ref) {
	for _, each := range needs {
		refs = append(refs, each.Ref)
	}
	return refs
}

// needsAround gives what the guest depends on before the task and after it.
func (g *Wish) needsAround(have snapshot) (before, after []need) {
	before = slices.Concat(needsOf(have.stored, false), needsOf(have.live, true))
	if g.Absent() {
		return before, nil
	}
	after = needsOf(cmp.Or(g.wish, have.stored), g.starts(have))
	if g.tunes(have) || g.mayRestart(have) {
		after = append(after, slices.DeleteFunc(needsOf(g.wish, true), func(each need) bool { return each.network == "" || !each.running })...)
	}
	if have.active() && !g.stops(have) {
		after = append(after, needsOf(have.live, true)...)
	}
	return before, after
}

func (g *Wish) newNeeds(have snapshot) []need {
	before, after := g.needsAround(have)
	return slices.DeleteFunc(after, func(each need) bool { return slices.Contains(before, each) })
}

// readMissing looks for missing dependencies. In a fleet it checks all the guest's new ones. A single task only checks
// networks, and only if it would otherwise make volumes or stop the guest before it fails.
func (g *Wish) readMissing(ctx context.Context, have snapshot) ([]error, error) {
	needs := slices.DeleteFunc(g.newNeeds(have), func(each need) bool { return have.holds(each.source) })
	switch {
	case g.allowMissing:
		return nil, nil
	case module.InPreview(ctx):
		return findMissing(ctx, g.client, needs, "list it in the fleet, check the name, or set allow_missing")
	case g.spec == nil && !g.mayRestart(have):
		return nil, nil
	}
	needs = slices.DeleteFunc(needs, func(each need) bool { return each.network == "" })
	return findMissing(module.WithPreview(ctx), g.client, needs, "check the name, or see to it with virt_net")
}

// findMissing returns an error for each need that the server does not meet.
func findMissing(ctx context.Context, client *libvirt.Client, needs []need, remedy string) (missing []error, err error) {
	for _, each := range needs {
		problem, err := each.problem(ctx, client)
		if err != nil {
			return nil, err
		} else if problem != "" {
			missing = append(missing, module.About(each.Ref, fmt.Errorf("%s; %s", problem, remedy)))
		}
	}
	return missing, nil
}

func (n need) problem(ctx context.Context, client *libvirt.Client) (string, error) {
	switch {
	case n.network != "":
		all, err := client.Networks(ctx)
		if listed, exists := all[n.network]; !exists && !n.running {
			return fmt.Sprintf("network %q does not exist", n.network), err
		} else if !listed.Active && n.running {
			return fmt.Sprintf("network %q is not running", n.network), err
		}
	case n.source.Volume != "" && n.running:
		if all, err := client.Pools(ctx); !all[n.source.Pool].Active {
			return fmt.Sprintf("pool %q is not active", n.source.Pool), err
		}
	case n.source != storage.Source{}:
		if lacks, err := storage.Lacks(ctx, client, n.source); lacks || err != nil {
			return fmt.Sprintf("its disk %s does not exist", n.source), err
		}
	}
	return "", nil
}

// Foresee implements module.Foreseer.
func (g *Wish) Foresee(ctx context.Context, have snapshot) error {
	if g.Absent() {
		plan, _ := g.Plan(have) // the draft already reports any refusal
		for _, ref := range plan.Ends {
			libvirt.Fates(ctx)[ref] = true
		}
	}
	for _, part := range have.parts {
		if err := part.Foresee(ctx); err != nil {
			return err
		}
	}
	return nil
}

// shareFates coordinates a guest's removal with the rest of a fleet. Snapshots that the fleet deletes first do not block it.
// Disks that stay are recorded, so that their base images stay too, even in a later run that finds no guest.
func (g *Wish) shareFates(ctx context.Context, have *snapshot) {
	fates := libvirt.Fates(ctx)
	have.snapshots = slices.DeleteFunc(have.snapshots, func(name string) bool { return fates[libvirt.SnapshotRef(g.Name, name)] })
	for _, image := range g.specImages() {
		if ref := libvirt.VolumeRef(image.Pool, image.Volume); !fates[ref] && !g.deleteVolumes {
			fates[ref] = false
		}
	}
}

// diskLocks names the locks that a running guest holds, so that no other can start on its disks.
func diskLocks(definition *etree.Element) (refs []module.Ref) {
	for _, disk := range hardDisks(definition) {
		if disk.writable() && disk.SelectElement("shareable") == nil {
			refs = append(refs, module.Ref{Kind: "disk lock", Name: storage.SourceOf(disk.SelectElement("source")).String()})
		}
	}
	return refs
}

// link tells a fleet how the plan affects other objects.
func (p *planner) link() {
	before, after := p.needsAround(p.have)
	byVolumes := p.Uses
	p.Depend(refsOf(before), refsOf(after))
	if p.Uses = append(p.Uses, byVolumes...); p.have.state == absent && p.wish != nil {
		p.Makes = append(p.Makes, libvirt.GuestRef(p.Name))
	}
	p.Is, p.Owner = p.Refs(), xmldef.OwnerIn(xmldef.OwnerMark.Text(p.have.stored), p.have.stored, p.have.host)
	if p.stops(p.have) && !p.starts(p.have) {
		p.Ends = slices.Concat(p.Ends, []module.Ref{libvirt.RunningGuestRef(p.Name)}, diskLocks(p.have.live))
	} else if p.starts(p.have) {
		p.Takes = diskLocks(cmp.Or(p.wish, p.have.stored))
	}
	for _, disk := range p.specDisks() {
		// Another guest of the fleet may have to give the disk up first.
		if place := p.have.places[disk.Image]; place.Drive == nil && p.wish != nil {
			p.Takes = append(p.Takes, libvirt.FileRef(place.Source.Path), libvirt.VolumeRef(disk.Pool, disk.Volume))
		}
	}
	if p.have.state != absent && (p.Absent() || p.state == absent) {
		p.Ends = append(p.Ends, libvirt.GuestRef(p.Name), libvirt.GuestRecordsRef(p.Name))
	}
}
