package backup

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/brisk-virt/brisk.virt/pkg/poll"
	"github.com/brisk-virt/brisk.virt/pkg/proxmox"
	"github.com/brisk-virt/brisk.virt/pkg/proxmox/property"
)

// stored is a backup, and a node that can read it.
type stored struct {
	proxmox.File
	node string
}

func (s stored) taken() time.Time { return time.Unix(int64(s.CTime.Int()), 0) }

// youngest finds the last backup of a guest's id, and tells whether that is younger than max_age.
func (w *Wish) youngest(guest *proxmox.Guest, have snapshot) (last stored, found bool) {
	for _, node := range slices.Sorted(maps.Keys(have.files)) {
		for _, file := range have.files[node] {
			if cmp.Or(guest.Node, node) == node && file.VMID.Int() == guest.ID && file.CTime.Int() > last.CTime.Int() {
				last = stored{file, node}
			}
		}
	}
	return last, last.node != "" && w.maxAge > 0 && have.now.Sub(last.taken()) < poll.Seconds(w.maxAge)
}

// observeHeirs finds the guests whose young backup is that of an earlier guest with their id.
// In doubt a guest counts as new, which only costs one more backup.
func (w *Wish) observeHeirs(ctx context.Context, have *snapshot) error {
	skipped := slices.DeleteFunc(slices.Clone(have.guests), func(guest *proxmox.Guest) bool {
		_, found := w.youngest(guest, *have)
		return !found
	})
	if len(skipped) == 0 {
		return nil
	}
	reborn, err := w.readRebirths(ctx, *have)
	if err != nil {
		return err
	}
	isHeir := make([]bool, len(skipped))
	failures := proxmox.Each(len(skipped), func(i int) (err error) {
		last, _ := w.youngest(skipped[i], *have)
		// Without VM.Audit, the guest's node and its configuration cannot be read.
		if isHeir[i] = reborn[fmt.Sprint(skipped[i].ID)].After(last.taken()); !isHeir[i] && skipped[i].Node != "" {
			isHeir[i], err = w.isOfAnother(ctx, last, skipped[i].Place)
		}
		return err
	})
	have.heirs = map[int]bool{}
	for i, guest := range skipped {
		have.heirs[guest.ID] = isHeir[i]
	}
	return cmp.Or(failures...)
}

// readRebirths tells by id when a guest was last created or destroyed, as far as the user may see the nodes' tasks.
// Nothing else tells a container from an earlier one with the same MAC address. A clone's task only names its source.
func (w *Wish) readRebirths(ctx context.Context, have snapshot) (map[string]time.Time, error) {
	reborn, nodes := map[string]time.Time{}, have.nodes.Up()
	query := fmt.Sprint("limit=1000000&since=", max(0, have.now.Add(-poll.Seconds(w.maxAge)).Unix()))
	for _, node := range nodes {
		tasks, err := w.client.Tasks(ctx, node, query)
		if err != nil && !proxmox.IsUnreachable(err) {
			return nil, err
		}
		for _, task := range tasks {
			if slices.Contains([]string{"qmcreate", "qmdestroy", "vzcreate", "vzdestroy"}, task.Kind) && task.Succeeded() && task.Began.After(reborn[task.Guest]) {
				reborn[task.Guest] = task.Began
			}
		}
	}
	return reborn, nil
}

// isOfAnother compares the configuration in a backup with the guest's. A backup holds no pending changes.
func (w *Wish) isOfAnother(ctx context.Context, backup stored, guest proxmox.Place) (bool, error) {
	var text string
	err := w.client.Get(ctx, proxmox.NodePath(backup.node, "/vzdump/extractconfig?volume="+url.QueryEscape(backup.VolID)), &text)
	if proxmox.IsDeclined(err) {
		w.run.Warn(fmt.Sprintf("%s does not count for max_age, since the server cannot read it: %v", backup.VolID, err))
		return true, nil
	} else if err != nil {
		return false, err
	}
	var current map[string]proxmox.Text
	if err := w.client.Get(ctx, guest.Path("/config?current=1"), &current); err != nil {
		return false, err
	}
	now := map[string]string{}
	for key, value := range current {
		now[key] = string(value)
	}
	return !isSameGuest(parseConfig(text), now), nil
}

// parseConfig reads a guest's configuration file. The description's lines begin with #, so they match no key.
func parseConfig(text string) map[string]string {
	config := map[string]string{}
	for line := range strings.Lines(text) {
		if key, value, found := strings.Cut(line, ":"); found {
			config[key] = strings.TrimSpace(value)
		}
	}
	return config
}

// isSameGuest goes by a VM's UUID and time of creation: a clone has its source's time, and a task may give the UUID.
// A container has neither, so it goes by its MAC addresses, or else by its name.
func isSameGuest(before, now map[string]string) bool {
	if before["rootfs"] == "" || now["rootfs"] == "" {
		return before["rootfs"] == now["rootfs"] && birthmarks(before) == birthmarks(now)
	}
	macs := func(config map[string]string) []string {
		return slices.Collect(maps.Values((&proxmox.Guest{Config: config}).MACs()))
	}
	had, has := macs(before), macs(now)
	if len(had)+len(has) == 0 {
		return before["hostname"] == now["hostname"]
	}
	return slices.ContainsFunc(had, func(mac string) bool { return slices.Contains(has, mac) })
}

func birthmarks(vm map[string]string) [2]string {
	smbios, _ := property.Format{}.Parse(vm["smbios1"])
	meta, _ := property.Format{}.Parse(vm["meta"])
	return [2]string{smbios["uuid"], meta["ctime"]}
}
