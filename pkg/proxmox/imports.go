package proxmox

import (
	"context"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"

	"github.com/brisk-virt/brisk.virt/pkg/module"
	"github.com/brisk-virt/brisk.virt/pkg/proxmox/property"
)

// Imports maps each slot that the settings import a disk into to the requested size, which may be 0.
func Imports(settings Params) map[string]property.Size {
	imports := map[string]property.Size{}
	for key, value := range settings {
		if drive, _ := property.Drive().Parse(value); property.IsDrive(key) && drive["import-from"] != "" {
			imports[key] = drive.Size()
		}
	}
	return imports
}

// FinishImports completes the imports after the settings are written. The server gives an imported disk the image's size
// whatever was asked for, and does not make it a base volume in a template.
func (c *Client) FinishImports(ctx context.Context, guest *Guest, written Params) error {
	imports := Imports(written)
	for _, key := range slices.Sorted(maps.Keys(imports)) {
		now, err := c.Read(ctx, guest.Place)
		if err == nil {
			err = c.finishImport(ctx, now, key, imports[key])
		}
		if err != nil {
			return module.Partial(err)
		}
	}
	return nil
}

func (c *Client) finishImport(ctx context.Context, guest *Guest, key string, size property.Size) error {
	drive, _ := property.Drive().Parse(guest.Config[key])
	if grows := size > drive.Size(); grows && guest.AwaitsVolume(key) {
		c.run.Warn(fmt.Sprintf("VM %d: %s cannot grow until a restart has attached it; run the task again then", guest.ID, key))
	} else if grows {
		if err := c.Resize(ctx, guest, key, size, nil); err != nil {
			return err
		}
	}
	if guest.State != Template || guest.PlainDisks()[key] == "" {
		return nil
	}
	return c.ConvertDisk(ctx, guest, key)
}

// PlainDisks maps slots to the volumes that a conversion to a template would rename.
func (g *Guest) PlainDisks() map[string]string {
	disks := map[string]string{}
	for key, value := range g.Config {
		volume := g.OwnVolume(key, value)
		if drive, _ := property.Drive().Parse(value); property.IsDrive(key) && !drive.IsCloudInit() && strings.HasPrefix(property.VolumeName(volume), "vm-") {
			disks[key] = volume
		}
	}
	return disks
}

// ConvertDisk makes a base volume of one disk of a template.
func (c *Client) ConvertDisk(ctx context.Context, guest *Guest, key string) error {
	return c.Write(ctx, http.MethodPost, guest.Path("/template"), Params{"disk": key}, c.Limits.Copy)
}
