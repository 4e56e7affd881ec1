package proxmox

import (
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/brisk-virt/brisk.virt/pkg/module"
)

// These marks begin the description of a guest while its creation needs further calls. The description is used because it is
// the only free text that the clone call can set.
const (
	CloneMark  = "brisk.virt: this clone is not finished. Run its task again."
	ImportMark = "brisk.virt: this import is not finished. Run its task again."
)

// Bears tells whether the guest has one of those marks.
func (g *Guest) Bears(mark string) bool { return strings.HasPrefix(g.Config["description"], mark) }

// LacksSettings tells whether the guest has CloneMark or ImportMark.
func (g *Guest) LacksSettings() bool { return g.Bears(CloneMark) || g.Bears(ImportMark) }

// Unmarked returns a description without CloneMark or ImportMark.
func Unmarked(description string) string {
	for _, mark := range []string{CloneMark, ImportMark} {
		if rest, found := strings.CutPrefix(description, mark); found {
			return strings.TrimPrefix(rest, "\n")
		}
	}
	return description
}

// InTurn makes several writes to a guest, each guarded by a fresh digest.
func (c *Client) InTurn(ctx context.Context, guest *Guest, writes []func() error) error {
	if err := writes[0](); err != nil {
		return err
	}
	for _, write := range writes[1:] {
		err := c.ReadConfig(ctx, guest)
		if err == nil {
			err = write()
		}
		if err != nil {
			return module.Partial(err)
		}
	}
	return nil
}

// Deleting turns the empty values among some settings into deletions, in a new map.
func (p Params) Deleting() Params {
	params := Params{}
	var unset []string
	for _, key := range slices.Sorted(maps.Keys(p)) {
		if params.Set(key, p[key]); p[key] == "" {
			unset = append(unset, key)
		}
	}
	return params.Set("delete", strings.Join(unset, ","))
}
