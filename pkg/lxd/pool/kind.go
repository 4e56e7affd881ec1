package pool

import (
	"context"
	"maps"
	"strings"

	"github.com/brisk-virt/brisk.virt/pkg/lxd"
	"github.com/brisk-virt/brisk.virt/pkg/lxd/object"
	"github.com/brisk-virt/brisk.virt/pkg/module"
)

// Kind makes the storage pools a section of fleets and exports.
func Kind() module.Kind[*lxd.Client] {
	return module.Kind[*lxd.Client]{
		Section: "storage_pools", Module: "lxd_storage_pool", HoldsData: true, List: list,
		New: func() module.Entry[*lxd.Client] { return new(Wish) },
	}
}

func list(ctx context.Context, client *lxd.Client, run *module.Run) ([]module.Found, error) {
	return object.List(ctx, client, run, rules(), func(pool object.Listed) bool {
		pool.Entry["driver"] = pool.Field("driver")
		for i, config := range pool.Configs {
			dropDefaults(pool.Name, config, pool.Stored[i]["volatile.initial_source"])
		}
		return true
	})
}

// dropDefaults takes out what the server fills in for a new pool, and the keys that would erase the source of another.
func dropDefaults(name string, config map[string]string, initialSource string) {
	if config["source"] != "" && initialSource != "" {
		config["source"] = initialSource
	}
	if source := config["source"]; strings.HasSuffix(source, "/storage-pools/"+name) || strings.HasSuffix(source, "/disks/"+name+".img") {
		delete(config, "source")
	}
	maps.DeleteFunc(config, func(key, value string) bool {
		switch key {
		case "zfs.pool_name", "lvm.vg_name":
			return value == name
		case "lvm.thinpool_name":
			return value == "LXDThinPool" || value == "IncusThinPool"
		}
		return key == "source.wipe" || key == "source.recover"
	})
}
