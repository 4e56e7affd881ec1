package profile

import (
	"fmt"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/canonical/lxd/shared/api"

	"github.com/brisk-virt/brisk.virt/pkg/lxd"
	"github.com/brisk-virt/brisk.virt/pkg/lxd/object"
	"github.com/brisk-virt/brisk.virt/pkg/module"
)

// mark records that an edit may not have reached the running instances. The server saves a profile first and then updates
// them one by one. It does not resume that after a failure, a disconnect or a crash.
type mark struct {
	// items are the devices and keys of the edit.
	items []string
	// lastStart is the latest start time among those instances. An instance that started later has the whole profile.
	lastStart time.Time
}

func parseMark(text string) mark {
	fields, _ := url.ParseQuery(text) // What cannot be read is no mark.
	lastStart, _ := time.Parse(time.RFC3339Nano, fields.Get("started"))
	return mark{items: fields["item"], lastStart: lastStart}
}

func (m mark) String() string {
	if len(m.items) == 0 {
		return ""
	}
	return url.Values{"job": {"edit"}, "item": m.items, "started": {m.lastStart.UTC().Format(time.RFC3339Nano)}}.Encode()
}

// liveItems names the devices and limits that the edit changes, which the server has to apply to each running instance.
func liveItems(profile object.Subject) (items []string) {
	for _, change := range lxd.DeviceChanges(profile.Devices.Before, profile.Devices.After) {
		items = append(items, change.Path[0])
	}
	for _, change := range lxd.ConfigChanges(profile.Parts[0].Before, profile.Parts[0].After) {
		if strings.HasPrefix(change.Path[0], "limits.") {
			items = append(items, change.Path[0])
		}
	}
	return slices.Compact(items)
}

// markEdit sets the mark that the profile carries during this edit, and checks any mark that an earlier edit left.
func markEdit(profile object.Subject, items []string, users []api.Instance, found *object.Findings) {
	earlier := parseMark(profile.Mark)
	var now mark
	var behind []string
	for _, user := range users {
		if user.StatusCode == api.Stopped {
			continue
		}
		if now.items = items; user.LastUsedAt.After(now.lastStart) {
			now.lastStart = user.LastUsedAt
		}
		if !user.LastUsedAt.After(earlier.lastStart) {
			behind = append(behind, lxd.Describe("instance", user.Name, user.Project))
		}
	}
	// Items that this edit changes too are no longer in doubt, since the server applies them again.
	left := slices.DeleteFunc(slices.Clone(earlier.items), func(item string) bool { return slices.Contains(items, item) })
	if len(left) > 0 && len(behind) > 0 {
		problem := fmt.Errorf("an edit of %s was saved but not confirmed, and may not have reached %s; restart those, or if they are sound, "+
			"run `profile unset %s %s` on the server", module.Abridge(left), module.Abridge(behind), profile.Name, lxd.MarkKey)
		// A task that corrects the earlier edit only gets a warning, since the instances may be unable to start until it has
		// run.
		if len(left) < len(earlier.items) {
			found.Warnings = append(found.Warnings, problem.Error())
		} else {
			found.Obstacles = append(found.Obstacles, problem)
		}
		now.items, found.LastingMark = slices.Concat(left, items), mark{left, earlier.lastStart}.String()
	}
	found.Mark = now.String()
}
