package volume

import (
	"context"
	"fmt"
	"strings"

	"github.com/canonical/lxd/shared/api"

	"github.com/brisk-virt/brisk.virt/pkg/lxd"
	"github.com/brisk-virt/brisk.virt/pkg/lxd/object"
	"github.com/brisk-virt/brisk.virt/pkg/module"
)

// Kind makes the storage volumes a section of fleets and exports.
func Kind() module.Kind[*lxd.Client] {
	return module.Kind[*lxd.Client]{
		Section: "storage_volumes", Module: "lxd_storage_volume", HoldsData: true, List: list,
		New: func() module.Entry[*lxd.Client] { return new(Wish) },
	}
}

func list(ctx context.Context, client *lxd.Client, run *module.Run) (all []module.Found, err error) {
	pools, err := lxd.ListAs[api.StoragePool](ctx, client, "storage-pools")
	if err != nil {
		return nil, err
	}
	for _, pool := range pools {
		if pool.Status != api.StoragePoolStatusCreated {
			run.Warn(fmt.Sprintf("the volumes of storage pool %q are left out, since its status is %s", pool.Name, pool.Status))
			continue
		}
		found, err := object.List(ctx, client, run, (&Wish{pool: pool.Name}).rules(), func(volume object.Listed) bool {
			for key := range pool.Config {
				// The pool got this default after the volume was made. An empty value keeps a recreated volume from
				// inheriting it.
				if own, isDefault := strings.CutPrefix(key, "volume."); isDefault && volume.Stored[0][own] == "" {
					volume.Configs[0][own] = ""
				}
			}
			return tidy(run, pool.Name, volume)
		})
		if err != nil {
			return nil, fmt.Errorf("storage pool %q: %w", pool.Name, err)
		}
		all = append(all, found...)
	}
	return all, nil
}

func tidy(run *module.Run, pool string, volume object.Listed) bool {
	volume.Entry["pool"] = pool
	if location := volume.Field("location"); location != "none" {
		volume.Entry.Put("target", location)
	}
	switch content := volume.Field("content_type"); {
	case strings.Contains(volume.Name, "/"): // LXD 5.0 lists the snapshots too.
		return false
	case content == "block":
		volume.Entry["content_type"] = content
	case content != "filesystem":
		run.Warn(fmt.Sprintf("storage volume %q in pool %q is left out, since no task can make one of the type %s", volume.Name, pool, content))
		return false
	}
	return true
}
