package vm

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/brisk-virt/brisk.virt/pkg/module"
	"github.com/brisk-virt/brisk.virt/pkg/proxmox"
	"github.com/brisk-virt/brisk.virt/pkg/proxmox/property"
)

// The server only clones to another node from shared storage to shared storage.
// Any other copy takes a detour: it is made on its source's node, and then migrated.

// planDetour tells whether the copy needs the detour, and refuses one that cannot work.
func (p *planner) planDetour() (needed bool, err error) {
	source, there := p.have.source, p.have.sourceStorages
	if there == nil {
		return false, nil
	}
	var local, shared []string
	for _, key := range slices.Sorted(maps.Keys(p.have.origin.Config)) {
		disk := drive(p.have.origin.Config[key])
		switch {
		case !property.IsDrive(key) || disk.Storage() == "":
		case !there.IsLocal(disk.Storage()):
			if !disk.IsCD() {
				shared = append(shared, key)
			}
		case disk.IsCD():
			p.Blocked = append(p.Blocked, fmt.Errorf("source of the clone: its %s holds %s, which only node '%s' has; take that CD out, or leave target and node out",
				key, disk["file"], source.Node))
		default:
			local = append(local, disk.Storage())
		}
	}
	switch {
	case len(p.have.storages.Lacking(p.storage)) > 0:
		return false, nil // the caller reports this
	case len(local) == 0 && !p.have.storages.IsLocal(p.storage) && len(there.Lacking(p.storage)) == 0:
		return false, nil
	case !p.full:
		return false, fmt.Errorf("a linked clone stays on node '%s', which has its template's disks; set full, or move the template to shared storage", source.Node)
	case p.storage == "":
		p.Missing = append(p.Missing, p.have.storages.Lacking(local...)...)
	case len(shared) > 0 && len(there.Lacking(p.storage)) > 0:
		return false, fmt.Errorf("the storage '%s' is not on node '%s', where the copy is made, and a migration leaves %s on shared storage; "+
			"leave storage out, and move the disks with proxmox_disk", p.storage, source.Node, module.Abridge(shared))
	}
	return true, nil
}

// detourGoal is the node that a copy was on its way to when its task was cut short, or is empty.
func (p *planner) detourGoal() string {
	if home := cmp.Or(p.target, p.node); p.clone != "" && p.finishes(p.guest) && home != p.guest.Node {
		return home
	}
	return ""
}

// planArrival compares the settings only after the migration, which may rename the volumes.
func (p *planner) planArrival() error {
	home := p.detourGoal()
	p.Add("migrate", p.arriveAt(home), module.Changed(p.guest.Node, home, "node"))
	p.planFinish()
	p.Predicted["node"] = home
	p.say("VM %s with vmid %d updated", p.shownName(), p.guest.ID)
	return cmp.Or(p.have.nodes.Usable(home), p.guest.Unlocked())
}

func (p *planner) arriveAt(home string) func(context.Context) error {
	return func(ctx context.Context) error {
		if err := p.client.ReadConfig(ctx, p.guest); err != nil {
			return module.Refused(err)
		}
		params := proxmox.Params{"target": home}.Flag("online", p.guest.IsUp())
		if slices.ContainsFunc(p.guest.OwnVolumes(), func(volume string) bool { return drive(volume).Storage() != p.storage }) {
			params.Set("targetstorage", p.storage)
		}
		if err := p.post(ctx, "/migrate", params, p.client.Limits.Copy); err != nil {
			return fmt.Errorf("%w; the copy waits on node '%s' for the next run", err, p.guest.Node)
		}
		p.guest.Node = home
		return module.Partial(p.client.ReadConfig(ctx, p.guest))
	}
}
