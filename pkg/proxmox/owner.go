package proxmox

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/brisk-virt/brisk.virt/pkg/module"
	"github.com/brisk-virt/brisk.virt/pkg/proxmox/property"
)

// markPrefix begins the line of a description that says which fleet created the guest.
const markPrefix = "brisk.virt: created by the fleet "

// SplitMark takes the owner's mark out of a description.
func SplitMark(description string) (rest, mark string) {
	if !strings.Contains(description, markPrefix) {
		return description, ""
	}
	for line := range strings.Lines(description) {
		if text, isMark := strings.CutPrefix(line, markPrefix); isMark {
			mark = strings.TrimSpace(text)
		} else {
			rest += line
		}
	}
	return strings.TrimRight(rest, "\n"), mark
}

// WithMark puts a mark, which may be empty, at the end of a description.
func WithMark(description, mark string) string {
	if mark == "" {
		return description
	} else if description = strings.TrimRight(description, "\n"); description != "" {
		description += "\n\n"
	}
	return description + markPrefix + mark
}

func (g *Guest) takeMark() {
	var rest string
	if rest, g.Mark = SplitMark(g.Config["description"]); g.Mark == "" {
		return
	} else if g.Config["description"] = rest + "\n"; rest == "" {
		delete(g.Config, "description")
	}
}

// keepMark copies the settings, changed so that setting or deleting the description keeps the owner's mark.
func (g *Guest) keepMark(settings Params) Params {
	kept, unset := maps.Clone(settings), property.List(settings["delete"])
	if _, describes := settings["description"]; g.Mark != "" && (describes || slices.Contains(unset, "description")) {
		kept["description"] = WithMark(settings["description"], g.Mark)
		delete(kept, "delete")
		kept.Set("delete", strings.Join(slices.DeleteFunc(unset, func(key string) bool { return key == "description" }), ","))
	}
	return kept
}

// EarlyMark is the mark that is sent with the call that creates a guest, before its UUID is known. MarkAsOwned completes it.
func EarlyMark(owner string, id int, name string) string {
	return module.OwnerMark(owner, strconv.Itoa(id), name)
}

func (g *Guest) identity() []string {
	format, _ := property.FormatOf("smbios1")
	smbios, _ := format.Parse(g.Config["smbios1"])
	return []string{strconv.Itoa(g.ID), g.Name(), smbios["uuid"]}
}

// Owner gives the fleet that created the guest, if any.
func (g *Guest) Owner() string {
	return cmp.Or(module.OwnerIn(g.Mark, g.identity()...), module.OwnerIn(g.Mark, g.identity()[:2]...))
}

// MarkAsOwned marks a guest that was just made, and reads its configuration again.
func (c *Client) MarkAsOwned(ctx context.Context, guest *Guest, owner string) error {
	// A locked guest keeps its early mark.
	if err := c.ReadConfig(ctx, guest); err != nil || guest.Config["lock"] != "" {
		return err
	}
	guest.Mark = module.OwnerMark(owner, guest.identity()...)
	if err := c.Configure(ctx, guest, Params{"description": guest.Config["description"]}); err != nil {
		return err
	}
	return c.ReadConfig(ctx, guest)
}
