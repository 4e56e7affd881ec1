package backup

import (
	"cmp"
	"context"
	"fmt"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/brisk-virt/brisk.virt/pkg/proxmox"
	"github.com/brisk-virt/brisk.virt/pkg/proxmox/property"
)

// retention is the rule by which a node destroys a guest's older backups once it has made a new one.
type retention struct {
	// counts says how many backups stay for each period. It is empty if all stay.
	counts map[string]int
	// zone is nil if the user may not read the node's clock.
	zone *time.Location
}

// periods stand in the order in which the server applies them. Backups in the same period get the same label.
var periods = []struct {
	key   string
	label func(time.Time) string
}{
	{"keep-last", func(at time.Time) string { return at.Format(time.DateTime) }},
	{"keep-hourly", func(at time.Time) string { return at.Format("2006-01-02 15") }},
	{"keep-daily", func(at time.Time) string { return at.Format(time.DateOnly) }},
	{"keep-weekly", func(at time.Time) string { return fmt.Sprint(at.ISOWeek()) }},
	{"keep-monthly", func(at time.Time) string { return at.Format("2006-01") }},
	{"keep-yearly", func(at time.Time) string { return at.Format("2006") }},
}

func parseCounts(rule string) map[string]int {
	items, _ := property.Format{}.Parse(rule) // the server refuses a bad rule, and then destroys nothing
	counts := map[string]int{}
	for _, period := range periods {
		if count, _ := strconv.Atoi(items[period.key]); count > 0 {
			counts[period.key] = count
		}
	}
	return counts
}

// observeRetention reads what decides which backups a node will destroy. A backup matters more than its diff, so a failed
// read only gives a warning.
func (w *Wish) observeRetention(ctx context.Context, node string, have *snapshot) error {
	err := w.readRetention(ctx, node, have)
	if proxmox.IsDeclined(err) || proxmox.IsUnreachable(err) {
		w.run.Warn(fmt.Sprintf("the diff lacks the older backups that node '%s' may destroy: %v", node, err))
		return nil
	}
	return err
}

func (w *Wish) readRetention(ctx context.Context, node string, have *snapshot) (err error) {
	// These are the storage's rule, or else that of the node's vzdump.conf.
	var defaults struct {
		Rule   string `json:"prune-backups"`
		Remove proxmox.Text
	}
	if err := w.client.Get(ctx, proxmox.NodePath(node, "/vzdump/defaults?storage="+url.QueryEscape(w.storage)), &defaults); err != nil {
		return err
	}
	rule := retention{counts: parseCounts(cmp.Or(property.Tidy(w.retention), defaults.Rule))}
	if len(rule.counts) == 0 || defaults.Remove == "0" {
		return nil
	}
	if _, listed := have.files[node]; !listed {
		if have.files[node], err = w.client.Files(ctx, node, w.storage, "backup"); err != nil {
			return err
		}
	}
	var clock struct{ Time, LocalTime proxmox.Text }
	if err := w.client.Get(ctx, proxmox.NodePath(node, "/time"), &clock); err == nil {
		rule.zone = time.FixedZone("", clock.LocalTime.Int()-clock.Time.Int())
	} else if !proxmox.IsDeclined(err) {
		return err
	}
	have.retention[node] = rule
	return nil
}

// prunedBy lists the backups that a new one of the guest makes the server destroy.
func (w *Wish) prunedBy(guest *proxmox.Guest, have snapshot) []string {
	// Without VM.Audit, only the last backup tells the guest's node and type.
	last, _ := w.youngest(guest, have)
	lastKind, _, _ := readName(last.VolID)
	rule, kind := have.retention[last.node], cmp.Or(guest.Type, lastKind)
	series := slices.DeleteFunc(slices.Clone(have.files[last.node]), func(file proxmox.File) bool {
		if file.VMID.Int() != guest.ID || file.Protected == "1" {
			return true
		}
		itsKind, _, _ := readName(file.VolID)
		return itsKind == "" || itsKind != kind
	})
	if len(rule.counts) == 0 || len(series) == 0 {
		return nil
	}
	slices.SortFunc(series, func(a, b proxmox.File) int { return b.CTime.Int() - a.CTime.Int() })
	zone := cmp.Or(rule.zone, takenAt(series[0], time.UTC).Location())
	var dated []datedBackup
	if !w.protected {
		// The new one is the newest, even if this host's clock is behind the node's.
		dated = append(dated, datedBackup{at: time.Unix(max(have.now.Unix(), int64(series[0].CTime.Int())+1), 0).In(zone)})
	}
	for _, file := range series {
		dated = append(dated, datedBackup{file.VolID, takenAt(file, zone)})
	}
	return rule.surplus(dated)
}

// datedBackup has no volume if it is yet to be made.
type datedBackup struct {
	volume string
	at     time.Time
}

// surplus returns the volumes that the rule does not keep, of backups that stand newest first. Each count keeps the newest
// backup of that many periods, and passes over the periods in which an earlier count has kept one.
func (r retention) surplus(open []datedBackup) (volumes []string) {
	var kept []datedBackup
	for _, period := range periods {
		served, filled := map[string]bool{}, map[string]bool{}
		for _, backup := range kept {
			served[period.label(backup.at)] = true
		}
		open = slices.DeleteFunc(open, func(backup datedBackup) (decided bool) {
			switch label := period.label(backup.at); {
			case filled[label]:
				volumes = append(volumes, backup.volume)
			case !served[label] && len(filled) < r.counts[period.key]:
				kept, filled[label] = append(kept, backup), true
			default:
				return false
			}
			return true
		})
	}
	for _, backup := range open {
		volumes = append(volumes, backup.volume)
	}
	return volumes
}

var archiveName = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`:backup/vzdump-(qemu|lxc)-\d+-(\d{4}_\d\d_\d\d-\d\d_\d\d_\d\d)\.(tgz|(tar|vma)(\.(gz|lzo|zst|bz2))?)$`)
})

// readName finds the type of guest in a backup's name, and the node's time of day if it is a file. A file that somebody has
// renamed has no type, and is never pruned.
func readName(volume string) (kind string, wallClock time.Time, isFile bool) {
	switch parts := archiveName().FindStringSubmatch(volume); {
	case parts != nil:
		wallClock, err := time.Parse("2006_01_02-15_04_05", parts[2])
		return parts[1], wallClock, err == nil
	case strings.Contains(volume, ":backup/vm/"):
		kind = proxmox.QEMU
	case strings.Contains(volume, ":backup/ct/"):
		kind = proxmox.LXC
	}
	return kind, wallClock, false
}

// takenAt prefers the zone that a file's name implies, since that knows about summer time.
func takenAt(file proxmox.File, zone *time.Location) time.Time {
	if _, wallClock, isFile := readName(file.VolID); isFile {
		zone = time.FixedZone("", int(wallClock.Unix())-file.CTime.Int())
	}
	return time.Unix(int64(file.CTime.Int()), 0).In(zone)
}
