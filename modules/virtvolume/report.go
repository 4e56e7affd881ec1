package virtvolume

import (
	"context"
	"fmt"
	"slices"
	"strings"

	golibvirt "github.com/digitalocean/go-libvirt"

	"github.com/brisk-virt/brisk.virt/pkg/libvirt"
	"github.com/brisk-virt/brisk.virt/pkg/libvirt/storage"
	"github.com/brisk-virt/brisk.virt/pkg/module"
)

func (v *volume) Report(ctx context.Context, outcome module.Outcome[snapshot]) (module.Data, error) {
	now := outcome.Now
	notFound := fmt.Sprintf("Storage volume not found: no storage vol with matching name '%s'", v.name)
	var answer any
	var err error
	switch {
	case v.command == commandList:
		answer, err = v.list(ctx, now)
	case v.creates() && now.volume == nil:
		// Check mode cannot know more, and later tasks may still refer to the keys.
		answer = module.Data{"name": v.name, "path": module.Unknown, "key": module.Unknown, "XMLDesc": module.Unknown}
	case v.creates():
		entry := describe(now.volume)
		if now.usage != nil {
			entry["capacity"] = now.capacity()
		}
		answer = entry
	case v.command == commandGetXML && now.volume == nil:
		answer = module.Data{"Error": "libvirt.VIR_ERR_NO_STORAGE_VOL: " + notFound}
	case v.command == commandGetXML:
		answer = now.volume.XML
	case outcome.Before.volume == nil:
		answer = notFound
	case v.command == commandWipe:
		answer = "Wiped " + v.name
	default:
		answer = "Deleted " + v.name
	}
	return module.Data{v.command: answer}, err
}

func describe(v *storage.Volume) module.Data {
	return module.Data{"name": v.Name, "path": v.Path, "key": v.Key, "XMLDesc": v.XML, "capacity": v.Capacity}
}

func (v *volume) list(ctx context.Context, now snapshot) ([]module.Data, error) {
	entries := []module.Data{}
	if now.poolMissing || now.poolStopped {
		return entries, nil
	}
	err := v.client.Read(ctx, func(rpc *libvirt.RPC) error {
		volumes, err := storage.List(rpc, now.handle)
		if err != nil {
			return err
		}
		slices.SortFunc(volumes, func(a, b *storage.Volume) int { return strings.Compare(a.Name, b.Name) })
		for _, each := range volumes {
			kind, capacity, allocation, err := rpc.StorageVolGetInfo(each.StorageVol)
			if libvirt.HasCode(err, golibvirt.ErrNoStorageVol) {
				continue
			} else if err != nil {
				return err
			}
			entry := describe(each)
			entry["type"], entry["allocation"], entry["info"] = each.Type, allocation, []any{kind, capacity, allocation}
			entries = append(entries, entry)
		}
		return nil
	})
	return entries, err
}
