package vm

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/brisk-virt/brisk.virt/pkg/module"
	"github.com/brisk-virt/brisk.virt/pkg/proxmox"
	"github.com/brisk-virt/brisk.virt/pkg/proxmox/property"
)

// These head the description of a VM that takes more than one call to make.
// The description is the only free text that the clone call itself can set.
const (
	cloneMark  = "brisk.virt: this clone is not finished. Run its task again."
	importMark = "brisk.virt: this import is not finished. Run its task again."
)

func bears(guest *proxmox.Guest, mark string) bool {
	return strings.HasPrefix(guest.Config["description"], mark)
}

func isUnfinished(guest *proxmox.Guest) bool {
	return bears(guest, cloneMark) || bears(guest, importMark)
}

func unmarked(description string) string {
	for _, mark := range []string{cloneMark, importMark} {
		if rest, found := strings.CutPrefix(description, mark); found {
			return strings.TrimPrefix(rest, "\n")
		}
	}
	return description
}

// growsImports tells whether the task gives an imported disk a size of its own.
func (v *Wish) growsImports() bool {
	return slices.ContainsFunc(slices.Collect(maps.Values(proxmox.Imports(v.wanted))), func(size property.Size) bool { return size > 0 })
}

// finishes tells whether the task is of the kind that left the VM unfinished.
func (v *Wish) finishes(guest *proxmox.Guest) bool {
	return v.clone != "" && bears(guest, cloneMark) || v.growsImports() && bears(guest, importMark)
}

// checkSettled refuses a VM that another task has left without its settings. A clone would boot with those of its source.
func (p *planner) checkSettled() error {
	_, describes := p.wanted["description"]
	if isUnfinished(p.guest) && !p.finishes(p.guest) && p.state != "stopped" && (!describes || !p.update) {
		return errors.New("it is a clone or an import that still lacks its settings; run its task again, or take that note out of its description")
	}
	return nil
}

// finish gives a VM that was just made its settings, and takes the mark away.
func (p *planner) finish(ctx context.Context) error {
	if err := p.client.ReadConfig(ctx, p.guest); err != nil {
		return module.Refused(err)
	}
	d := p.difference(p.guest, passwordDiffers)
	for _, why := range d.kept {
		p.run.Warn(fmt.Sprintf("%s: %s", p.Wish, why))
	}
	return p.configure(ctx, d, p.template)
}
