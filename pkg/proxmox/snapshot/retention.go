package snapshot

import (
	"context"
	"net/http"
	"slices"
	"strings"

	"github.com/brisk-virt/brisk.virt/pkg/module"
	"github.com/brisk-virt/brisk.virt/pkg/proxmox"
)

// pruningMark heads the description of a new snapshot until the older ones are pruned.
// Without it, a task whose snapshot exists prunes nothing.
const pruningMark = "brisk.virt: older snapshots are not pruned yet. Run its task again."

func awaitsPruning(snapshot *proxmox.Snapshot) bool {
	return strings.HasPrefix(snapshot.Description, pruningMark)
}

// excess picks the older snapshots that retention does not keep. An incomplete snapshot does not count towards the number
// kept. The snapshot "vzdump" is left alone, because a running backup of a container reads it.
func excess(older []*proxmox.Snapshot, retention int) []*proxmox.Snapshot {
	if retention == 0 {
		return nil
	}
	older = slices.DeleteFunc(slices.Clone(older), func(snapshot *proxmox.Snapshot) bool { return snapshot.Name == "vzdump" })
	end := len(older)
	for kept := 1; kept < retention && end > 0; end-- {
		if older[end-1].Complete() == nil {
			kept++
		}
	}
	return older[:end]
}

// planPruning ends by giving the task's snapshot its description without the mark.
func (s *Wish) planPruning(plan *module.Plan, have history, description string) {
	unmark := func(ctx context.Context) error {
		params := proxmox.Params{"description": description}
		return s.client.Write(ctx, http.MethodPut, have.guest.SnapshotPath(s.name, "/config"), params, s.client.Limits.Task)
	}
	doomed := s.doomed(have)
	if len(doomed) == 0 {
		plan.Add("describe", unmark, module.Changed("unfinished", nil, "pruning"))
	}
	for i, snapshot := range doomed {
		plan.Destroy("delete", func(ctx context.Context) error {
			if err := s.remove(ctx, have.guest, snapshot, false); err != nil || i < len(doomed)-1 {
				return err
			}
			return module.Partial(unmark(ctx))
		}, snapshot.Loss()...)
	}
}
