package pool

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/beevik/etree"
	golibvirt "github.com/digitalocean/go-libvirt"

	"github.com/brisk-virt/brisk.virt/pkg/libvirt"
	"github.com/brisk-virt/brisk.virt/pkg/libvirt/storage"
	"github.com/brisk-virt/brisk.virt/pkg/libvirt/xmldef"
	"github.com/brisk-virt/brisk.virt/pkg/module"
)

// planner builds one plan. Its steps share the handle, which a new pool gets from the first of them.
type planner struct {
	*Wish
	module.Plan
	have   snapshot
	handle golibvirt.StoragePool
}

func (p *Wish) Plan(have snapshot) (module.Plan, error) {
	plan := &planner{Wish: p, have: have, handle: have.handle}
	err := plan.build()
	if len(plan.Steps) > 0 && p.definition != nil && !have.exists {
		plan.Result["created"] = p.Name
	}
	plan.link()
	return plan.Plan, err
}

func (p *planner) build() error {
	p.Destructive = p.removes() || p.mode == "overwrite" && (p.goal == Build || p.goal == active && p.definition != nil)
	if p.removes() || p.formatted(p.have) != nil && p.mode == "overwrite" {
		if err := p.refuseOtherPool(); err != nil {
			return err
		}
	}
	switch {
	case p.removes() && p.goal != Delete:
		return p.planRemoval()
	case p.definition != nil:
		if err := p.planDefinition(); err != nil {
			return err
		}
	case !p.have.exists:
		if p.goal != inactive && p.goal != Delete {
			p.Missing = append(p.Missing, errors.New("it does not exist; give a state and xml to define it"))
		}
		return nil
	case p.goal == Delete:
		return p.planDeleteCommand()
	case p.goal == Build && !p.have.active:
		p.planBuild()
	default:
		p.planPower()
	}
	return p.planAutostart()
}

func (p *planner) planPower() {
	if p.goal == active && !p.have.active {
		if p.have.noFolder {
			p.Missing = append(p.Missing, fmt.Errorf("its folder %s does not exist; mount it, or run command: build first", p.have.current().Folder()))
		}
		p.Add("start", p.start, module.Changed(inactive, active, "state"))
	} else if p.goal == inactive && p.have.active {
		p.guardUsers(false, "shut those down first")
		p.stop()
	}
}

// start starts the pool. If the definition has permissions, it starts it from a copy of the XML, because libvirt overwrites
// those with what it finds on the folder.
func (p *planner) start(ctx context.Context) error {
	err := p.client.Job(ctx, func(rpc *libvirt.RPC) error {
		if p.definition == nil || p.definition.FindElement("target/permissions") == nil {
			return rpc.StoragePoolCreate(p.handle, 0)
		}
		_, err := rpc.StoragePoolCreateXML(xmldef.Format(p.have.stored), 0)
		return err
	})
	if libvirt.HasCode(err, golibvirt.ErrSystemError) {
		return fmt.Errorf("%w; if its storage does not exist yet, run command: build first", err)
	}
	return err
}

func (p *planner) stop() {
	p.Add("stop", func(ctx context.Context) error {
		return storage.WhenIdle(ctx, p.client, func(rpc *libvirt.RPC) error { return rpc.StoragePoolDestroy(p.handle) })
	}, module.Changed(active, inactive, "state"))
}

func (p *planner) planBuild() {
	flags := map[string]golibvirt.StoragePoolBuildFlags{
		"repair": golibvirt.StoragePoolBuildRepair, "resize": golibvirt.StoragePoolBuildResize,
		"no_overwrite": golibvirt.StoragePoolBuildNoOverwrite, "overwrite": golibvirt.StoragePoolBuildOverwrite,
	}[p.mode]
	changes := []module.Change{module.Changed(nil, "built", "storage")}
	if definition := p.formatted(p.have); definition != nil {
		p.guardDevices(definition)
		changes = append(changes, p.formatChanges(definition)...)
	}
	p.Add("build", p.client.Step(func(rpc *libvirt.RPC) error { return rpc.StoragePoolBuild(p.handle, flags) }), changes...)
}

func (p *planner) planAutostart() error {
	if p.autostart == nil || *p.autostart == p.have.autostart {
		return nil
	}
	if !p.have.persistent && p.definition == nil {
		return errors.New("a transient pool cannot start with the daemon; give a state and xml to define it")
	}
	var value int32
	if *p.autostart {
		value = 1
	}
	p.Add("set autostart", p.client.Step(func(rpc *libvirt.RPC) error { return rpc.StoragePoolSetAutostart(p.handle, value) }),
		module.Changed(p.have.autostart, *p.autostart, "autostart"))
	return nil
}

func kindOf(definition *etree.Element) string { return definition.SelectAttrValue("type", "") }

func (p *planner) planDefinition() error {
	definition := p.definition.Copy()
	rule := rules(kindOf(definition))
	var stored *xmldef.Node
	if p.have.exists {
		stored = rule.Read(p.have.stored)
	}
	want, dropped := rule.ReadWish(definition, math.MaxUint64, stored)
	p.Warnings = append(p.Warnings, dropped...)
	if given, has := want.Child("uuid").Content(), stored.Child("uuid").Content(); given != "" && has != "" && given != has {
		return fmt.Errorf("it has the UUID %s, and the XML gives %s; leave <uuid> out, or remove the pool first", has, given)
	}
	changes := xmldef.Changes(stored, want, "xml")
	xmldef.Keep(stored, want)
	if !p.have.exists && p.run.Owner() != "" && want.Child("uuid") == nil {
		xmldef.Ensure(definition, "uuid").SetText(p.ownerUUID(p.have.host))
	}
	if p.have.exists && !p.have.persistent {
		changes = append(changes, module.Changed(false, true, "persistent"))
	} else if !p.have.exists && p.goal != active {
		changes = append(changes, module.Changed(absent, inactive, "state"))
	}

	var stale []module.Change
	if p.have.active && p.goal != inactive {
		stale = staleParts(rule.Read(p.have.live), want)
	} else if p.have.upcoming != nil && len(changes) == 0 {
		stale = staleParts(rule.Read(p.have.upcoming), want)
	}
	if p.moves(p.have) {
		p.Destructive = true
		p.guardUsers(true, "other storage would give them other disks, so change or remove those first")
	}
	restarts := len(stale) > 0 && p.have.active && p.have.persistent && p.have.usage != nil && len(p.have.listing.Volumes) == 0 &&
		(p.force || len(p.users(true)) == 0)
	launches := p.goal == active && (!p.have.active && len(changes)+len(stale) > 0 || restarts)
	p.Result = module.Data{"restart_required": len(stale) > 0 && !launches}
	if launches {
		p.planLaunch(definition, stale)
	} else if len(stale) > 0 {
		p.Warnings = append(p.Warnings, "it keeps running with its old definition until it is stopped, built and started")
	}
	if len(changes) > 0 {
		p.define(definition, changes...)
	}
	if !launches {
		p.planPower()
	}
	return nil
}

// staleParts lists where the running pool differs. Only a plain directory takes its permissions from the definition.
func staleParts(live, want *xmldef.Node) []module.Change {
	return slices.DeleteFunc(xmldef.Changes(live, want, "live"), func(change module.Change) bool {
		return want.Attr("type") != "dir" && strings.HasPrefix(change.Path[1], "target/permissions")
	})
}

func (p *planner) define(definition *etree.Element, changes ...module.Change) {
	p.Add("define", p.client.Step(func(rpc *libvirt.RPC) (err error) {
		if p.handle.Name != "" {
			xmldef.Ensure(definition, "uuid").SetText(fmt.Sprintf("%x", p.handle.UUID[:]))
		}
		p.handle, err = rpc.StoragePoolDefineXML(xmldef.Format(definition), 0)
		return err
	}), changes...)
}

// planLaunch builds and starts the pool before its definition is stored. Otherwise an interruption could leave a definition
// without storage, and a later run must not build an existing pool.
func (p *planner) planLaunch(definition *etree.Element, stale []module.Change) {
	if !p.have.active {
		changes := append(stale, module.Changed(p.have.state(), active, "state"))
		if p.mayFormat() {
			p.guardDevices(definition)
			changes = append(changes, p.formatChanges(definition)...)
		}
		p.Add("build and start", func(ctx context.Context) error { return p.launch(ctx, definition) }, changes...)
		return
	}
	p.Add("restart", func(ctx context.Context) error {
		if err := p.client.Job(ctx, func(rpc *libvirt.RPC) error { return rpc.StoragePoolDestroy(p.handle) }); err != nil {
			return err
		}
		err := p.launch(ctx, definition)
		if err != nil && p.client.Job(ctx, func(rpc *libvirt.RPC) error { return rpc.StoragePoolCreate(p.have.handle, 0) }) == nil {
			err = fmt.Errorf("%w; the pool runs again as it was defined", err)
		}
		return module.Partial(err)
	}, stale...)
}

func (p *planner) launch(ctx context.Context, definition *etree.Element) (err error) {
	var causes []string
	for _, flags := range p.launchFlags(kindOf(definition)) {
		err = p.client.Job(ctx, func(rpc *libvirt.RPC) error {
			handle, err := rpc.StoragePoolCreateXML(xmldef.Format(definition), flags)
			if err == nil {
				p.handle = handle
			}
			return err
		})
		if !errors.As(err, new(golibvirt.Error)) {
			return err
		}
		causes = append(causes, err.Error())
	}
	if causes[0] != err.Error() {
		return fmt.Errorf("%s; and building it failed: %w", causes[0], err)
	} else if p.formatted(p.have) != nil && !p.mayFormat() {
		return fmt.Errorf("%w; its device may hold data and was not formatted, which mode: no_overwrite would allow", err)
	}
	return err
}

// launchFlags lists the ways to try, gentlest first.
func (p *planner) launchFlags(kind string) []golibvirt.StoragePoolCreateFlags {
	var gentle golibvirt.StoragePoolCreateFlags
	if slices.Contains([]string{"dir", "fs", "netfs", "vstorage"}, kind) {
		gentle = golibvirt.StoragePoolCreateWithBuild // which only makes the directory
	}
	switch {
	case !p.mayFormat():
		return []golibvirt.StoragePoolCreateFlags{gentle}
	case p.mode == "overwrite":
		return []golibvirt.StoragePoolCreateFlags{golibvirt.StoragePoolCreateWithBuildOverwrite}
	}
	return []golibvirt.StoragePoolCreateFlags{gentle, golibvirt.StoragePoolCreateWithBuildNoOverwrite}
}

func (p *Wish) Report(context.Context, module.Outcome[snapshot]) (module.Data, error) {
	return nil, nil
}
