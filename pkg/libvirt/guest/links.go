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
	if have.active() && !g.stops(have) {
		after = append(after, needsOf(have.live, true)...)
	}
	return before, after
}

func (g *Wish) newNeeds(have snapshot) []need {
	before, after := g.needsAround(have)
	return slices.DeleteFunc(after, func(each need) bool { return slices.Contains(before, each) })
}

// findMissing has an error for each need that the server does not meet.
func findMissing(ctx context.Context, client *libvirt.Client, needs []need) (missing []error, err error) {
	const remedy = "list it in the fleet, check the name, or set allow_missing"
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

// diskLocks names the locks that a running guest holds, so that no other can start on its disks.
func diskLocks(definition *etree.Element) (refs []module.Ref) {
	for _, disk := range hardDisks(definition) {
		if disk.writable() && disk.SelectElement("shareable") == nil {
			refs = append(refs, module.Ref{Kind: "disk lock", Name: storage.SourceOf(disk.SelectElement("source")).String()})
		}
	}
	return refs
}

// link tells a fleet how the plan bears on other objects.
func (p *planner) link() {
	before, after := p.needsAround(p.have)
	p.Depend(refsOf(before), refsOf(after))
	p.Is, p.Owner = p.Refs(), xmldef.OwnerIn(xmldef.OwnerMark.Text(p.have.stored), p.have.stored, p.have.host)
	if p.stops(p.have) && !p.starts(p.have) {
		p.Ends = slices.Concat(p.Ends, []module.Ref{libvirt.RunningGuestRef(p.Name)}, diskLocks(p.have.live))
	} else if p.starts(p.have) {
		p.Takes = diskLocks(cmp.Or(p.wish, p.have.stored))
	}
	if p.have.state != absent && (p.Absent() || p.state == absent) {
		p.Ends = append(p.Ends, libvirt.GuestRef(p.Name), libvirt.GuestRecordsRef(p.Name))
	}
}
