// Package backup makes and removes the backups of a cluster's guests.
package backup

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/brisk-virt/brisk.virt/pkg/argspec"
	"github.com/brisk-virt/brisk.virt/pkg/module"
	"github.com/brisk-virt/brisk.virt/pkg/poll"
	"github.com/brisk-virt/brisk.virt/pkg/proxmox"
	"github.com/brisk-virt/brisk.virt/pkg/proxmox/property"
)

// defaultWait is the Python module's wait_timeout, which is too short for any backup.
const defaultWait = 10

// Wish is what a task wants of the backups of some guests on one storage.
type Wish struct {
	mode, pool, node, storage, state    string
	ids                                 []int
	backupMode, compress, notes         string
	retention, fleecing, tweaks         string
	notification, changeDetection       string
	bandwidth, threads, maxAge, timeout int
	protected, wait                     bool

	client *proxmox.Client
	run    *module.Run
	// jobs holds what the nodes answered, once the backups have been asked for.
	jobs []*job
}

func (w *Wish) Spec() argspec.Spec {
	return argspec.Spec{
		Options: append([]argspec.Option{
			{Name: "mode", Into: &w.mode, Required: true, Choices: []any{"include", "all", "pool"},
				Doc: "Which guests to back up: those in O(vmids), all on which the user has C(VM.Backup), or those in O(pool)."},
			{Name: "vmids", Into: &w.ids, Doc: "The ids of the VMs and containers, for O(mode=include)."},
			{Name: "pool", Into: &w.pool, Doc: "The resource pool, for O(mode=pool)."},
			{Name: "node", Into: &w.node, Selects: proxmox.BlankRemedy, Doc: "Only the guests on this node. With O(state=absent), only the backups that this node has."},
			{Name: "storage", Into: &w.storage, Required: true, Selects: "give the storage's name", Doc: "The storage for the backups."},
			{Name: "state", Into: &w.state, Default: "present", Choices: []any{"present", "absent"},
				Doc: "V(absent) destroys all backups of O(vmids) on O(storage), also of guests that are gone. It needs O(mode=include), and refuses protected backups."},
			{Name: "max_age", Into: &w.maxAge,
				Doc: "Skips a guest that has a backup on O(storage) that is younger than this many seconds. Without it, every run makes backups."},
			{Name: "wait", Into: &w.wait, Default: false, Doc: "Waits until the backups are made, and fails if one is not."},
			{Name: "wait_timeout", Into: &w.timeout, Default: defaultWait, Doc: "Seconds to wait. " +
				"With the default, the backups may take an hour. Any other value is taken as it is."},
		}, w.dumpOptions()...),
		RequiredIf: []argspec.RequiredIf{{Option: "mode", Value: "include", Requires: []string{"vmids"}}, {Option: "mode", Value: "pool", Requires: []string{"pool"}}},
	}
}

func (w *Wish) dumpOptions() []argspec.Option {
	return []argspec.Option{
		{Name: "backup_mode", Into: &w.backupMode, Default: "snapshot", Choices: []any{"snapshot", "suspend", "stop"},
			Doc: "Whether a guest goes on running, is suspended, or is shut down for its backup."},
		{Name: "compress", Into: &w.compress, Choices: []any{"0", "1", "gzip", "lzo", "zstd"}, Doc: "The compression. V(0) is none, and V(1) is V(lzo)."},
		{Name: "compression_threads", Into: &w.threads, Doc: "How many threads V(zstd) uses."},
		{Name: "description", Into: &w.notes, Default: "{{guestname}}",
			Doc: "The note on each backup. The server fills in C(cluster), C(guestname), C(node) and C(vmid) in double braces, which need YAML's tag C(!unsafe)."},
		{Name: "protected", Into: &w.protected, Doc: "Keeps the new backups from being pruned or removed."},
		{Name: "retention", Into: &w.retention,
			Doc: "Which of a guest's backups stay after a new one, as in C(keep-last=3,keep-weekly=4). The server destroys the others. " +
				"By default the storage's own rule applies."},
		{Name: "bandwidth", Into: &w.bandwidth, Doc: "The most KiB/s that a backup may read."},
		{Name: "performance_tweaks", Into: &w.tweaks, Doc: "The server's C(performance) options, as in C(max-workers=2)."},
		{Name: "fleecing", Into: &w.fleecing, Doc: "Buffers a VM's writes during its backup, as in C(enabled=1,storage=local-lvm)."},
		{Name: "change_detection_mode", Into: &w.changeDetection, Choices: []any{"legacy", "data", "metadata"},
			Doc: "How a Proxmox Backup Server finds a container's changed files."},
		{Name: "notification_mode", Into: &w.notification, Default: "auto", Choices: []any{"auto", "legacy-sendmail", "notification-system"},
			Doc: "How the server reports the backup."},
	}
}

func (w *Wish) Check(run *module.Run) error {
	w.run, w.node, w.storage, w.pool = run, strings.TrimSpace(w.node), strings.TrimSpace(w.storage), strings.TrimSpace(w.pool)
	w.ids = slices.Compact(slices.Sorted(slices.Values(w.ids)))
	switch {
	case w.storage == "", w.mode == "pool" && w.pool == "":
		return errors.New("backup: storage or pool is blank; give its name")
	case w.maxAge < 0 || w.timeout < 0:
		return errors.New("backup: max_age and wait_timeout must be 0 or more")
	case w.removes() && w.mode != "include":
		return errors.New("backup: state: absent only destroys the backups of guests that the task lists; set mode: include, and give vmids")
	}
	for _, id := range w.ids {
		if err := (proxmox.Selector{ID: id}).Check(); err != nil {
			return fmt.Errorf("backup: vmids: %w", err)
		}
	}
	return nil
}

func (w *Wish) On(client *proxmox.Client) module.Job {
	w.client = client
	return module.NewJob(w.run, w)
}

func (w *Wish) String() string { return fmt.Sprintf("backups on storage %q", w.storage) }

// Locks makes tasks take turns if they decide by the backups that already exist.
func (w *Wish) Locks() []string {
	if w.maxAge == 0 && !w.removes() {
		return nil
	}
	return w.client.LocksOn("backups", w.storage)
}

func (w *Wish) removes() bool { return w.state == "absent" }

func (w *Wish) limit() time.Duration {
	if w.timeout == defaultWait {
		return time.Hour
	}
	return poll.Seconds(w.timeout)
}

// params are those of every node's call, without the choice of guests.
func (w *Wish) params() proxmox.Params {
	params := proxmox.Params{"storage": w.storage, "mode": w.backupMode, "notification-mode": w.notification}.Flag("protected", w.protected)
	// The server takes a note's line breaks in this form only.
	params.Set("notes-template", strings.NewReplacer("\r\n", `\n`, "\n", `\n`).Replace(strings.TrimSpace(w.notes)))
	params.Set("compress", w.compress).Set("pbs-change-detection-mode", w.changeDetection)
	params.Set("prune-backups", property.Tidy(w.retention)).Set("performance", property.Tidy(w.tweaks)).Set("fleecing", property.Tidy(w.fleecing))
	for key, number := range map[string]int{"bwlimit": w.bandwidth, "zstd": w.threads} {
		if number != 0 {
			params[key] = strconv.Itoa(number)
		}
	}
	return params
}
