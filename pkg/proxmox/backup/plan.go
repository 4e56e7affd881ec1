package backup

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strconv"

	"github.com/brisk-virt/brisk.virt/pkg/module"
	"github.com/brisk-virt/brisk.virt/pkg/proxmox"
	"github.com/brisk-virt/brisk.virt/pkg/proxmox/property"
)

func (w *Wish) Plan(have snapshot) (plan module.Plan, err error) {
	plan.Missing, plan.Blocked = have.missing, have.denials
	if w.removes() {
		w.planRemoval(&plan, have)
		return plan, nil
	}
	if len(have.guests)+len(have.missing) == 0 && w.mode != "all" {
		plan.Warnings = append(plan.Warnings, "nothing is backed up, since vmids or the pool holds no guest")
	}
	due := map[string][]string{}
	var changes, losses []module.Change
	for _, guest := range have.guests {
		if w.isDue(&plan, guest, have) {
			id := strconv.Itoa(guest.ID)
			due[guest.Node], changes = append(due[guest.Node], id), append(changes, module.Changed(nil, "new backup", "guests", id))
			losses = append(losses, proxmox.Destroyed(w.prunedBy(guest, have)...)...)
		}
	}
	plan.Result = module.Data{"msg": "No guest needs a backup"}
	// With all, the server also backs up the guests on which the user lacks VM.Audit.
	if len(due) == 0 && (w.mode != "all" || w.maxAge > 0) {
		return plan, nil
	}
	plan.Destructive, changes = w.retention != "" || len(losses) > 0, append(changes, losses...)
	if w.retention != "" {
		changes = append(changes, module.Changed(nil, property.Tidy(w.retention), "retention"))
	}
	plan.Add("backup", func(ctx context.Context) error { return w.dump(ctx, w.asked(have.nodes), due) }, changes...)
	plan.Predicted = module.Data{"msg": "Backups would be created"}
	if plan.Result["msg"] = "Backup tasks created"; w.wait {
		plan.Result["msg"] = "Backups succeeded"
	}
	return plan, nil
}

// isDue tells whether a selected guest gets a backup. If it cannot, the plan says why, since the server would skip it
// silently.
func (w *Wish) isDue(plan *module.Plan, guest *proxmox.Guest, have snapshot) bool {
	switch elsewhere := w.node != "" && guest.Node != w.node; {
	case guest.Node == "":
		return !w.hasFresh(guest, have)
	case elsewhere && w.mode == "include":
		plan.Warnings = append(plan.Warnings, fmt.Sprintf("%s gets no backup, since it is on node '%s'; leave node out", guest.Label(), guest.Node))
	case elsewhere:
	case !have.nodes[guest.Node] && w.mode == "include":
		plan.Blocked = append(plan.Blocked, fmt.Errorf("%s is on node '%s', which is offline; bring it back, or take the guest out of vmids", guest.Label(), guest.Node))
	case !have.nodes[guest.Node]:
		plan.Warnings = append(plan.Warnings, fmt.Sprintf("%s gets no backup, since its node '%s' is offline", guest.Label(), guest.Node))
	default:
		return !w.hasFresh(guest, have)
	}
	return false
}

func (w *Wish) hasFresh(guest *proxmox.Guest, have snapshot) bool {
	_, found := w.youngest(guest, have)
	return found && !have.heirs[guest.ID]
}

func (w *Wish) planRemoval(plan *module.Plan, have snapshot) {
	plan.Destructive = true
	for _, node := range slices.Sorted(maps.Keys(have.files)) {
		for _, file := range have.files[node] {
			if !slices.Contains(w.ids, file.VMID.Int()) {
				continue
			} else if file.Protected == "1" {
				plan.Blocked = append(plan.Blocked, fmt.Errorf("%s is protected; take its protection away first", file.VolID))
			}
			plan.Destroy("delete", func(ctx context.Context) error { return w.client.DeleteFile(ctx, node, file.VolID) }, proxmox.Destroyed(file.VolID)...)
		}
	}
	plan.Result = module.Data{"msg": fmt.Sprintf("%d backups removed", len(plan.Steps))}
}

func (w *Wish) Report(context.Context, module.Outcome[snapshot]) (module.Data, error) {
	return module.Data{"backups": append([]*job{}, w.jobs...)}, nil
}
