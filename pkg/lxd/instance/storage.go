package instance

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/canonical/lxd/shared/api"
	"github.com/canonical/lxd/shared/units"

	"github.com/brisk-virt/brisk.virt/pkg/lxd"
)

// leastDefaultSize is the smaller of the sizes that servers have given to a block volume by default.
const leastDefaultSize = "10GB"

func rootDisk(devices lxd.Devices) map[string]string {
	for _, device := range devices {
		if device["type"] == "disk" && device["path"] == "/" && device["source"] == "" {
			return device
		}
	}
	return nil
}

// RootVolume reads the volume that holds an instance's files, and its pool. Each is nil if the server does not have it.
func RootVolume(ctx context.Context, catalog *lxd.Catalog, client *lxd.Client, instance *api.Instance) (*api.StoragePool, *api.StorageVolume, error) {
	name := rootDisk(instance.ExpandedDevices)["pool"]
	pool, err := lxd.Lookup[api.StoragePool](ctx, catalog, client, lxd.Path("storage-pools", name))
	if pool == nil {
		return nil, nil, err
	}
	path := lxd.Path("storage-pools", name, "volumes", instance.Type, instance.Name)
	if instance.Location != "none" {
		path = lxd.Query(path, "target", instance.Location)
	}
	volume, err := lxd.Lookup[api.StorageVolume](ctx, catalog, client, path)
	return pool, volume, err
}

// checkStorage refuses the devices, own or from profiles, that would cost an instance what it has stored.
func (in *Instance) checkStorage(ctx context.Context, catalog *lxd.Catalog, have *Snapshot, after lxd.Devices) error {
	before := have.instance.ExpandedDevices
	for _, name := range slices.Sorted(maps.Keys(before)) {
		own, named := in.devices[name]
		asked := named && (own == nil || own["type"] == "none")
		if before[name]["type"] == "tpm" && !maps.Equal(before[name], after[name]) && !asked {
			have.blocked = append(have.blocked, fmt.Errorf("the server would erase the keys in the TPM %q, as it does when that device is removed or altered; "+
				"keep the device as it is, or to lose the keys, give it as null in devices", name))
		}
	}
	oldRoot, newRoot := rootDisk(before), rootDisk(after)
	switch {
	case oldRoot == nil:
	case oldRoot["pool"] != newRoot["pool"] && newRoot["pool"] != "":
		have.refusal = fmt.Errorf("its root disk is in the pool %q and would be in %q, which a task cannot do; keep the pool, or use `move %s --storage %s` on the server",
			oldRoot["pool"], newRoot["pool"], in.Name, newRoot["pool"])
	case oldRoot["size"] != newRoot["size"] && newRoot["size"] != "":
		return in.checkRootSize(ctx, catalog, have, oldRoot["size"], newRoot["size"])
	}
	return nil
}

// checkRootSize refuses to shrink a block device. A container on a plain file system only has a quota, which may be lowered.
func (in *Instance) checkRootSize(ctx context.Context, catalog *lxd.Catalog, have *Snapshot, oldSize, newSize string) error {
	pool, volume, err := RootVolume(ctx, catalog, in.client, have.instance)
	if err != nil {
		return err
	}
	pool, volume = cmp.Or(pool, &api.StoragePool{}), cmp.Or(volume, &api.StorageVolume{})
	if have.instance.Type != string(api.InstanceTypeVM) && volume.Config["block.filesystem"] == "" {
		return nil
	}
	oldSize = cmp.Or(oldSize, volume.Config["size"], volume.Config["volatile.rootfs.size"], pool.Config["volume.size"], leastDefaultSize)
	oldBytes, _ := units.ParseByteSizeString(oldSize) // the server has accepted it
	if newBytes, err := units.ParseByteSizeString(newSize); err == nil && newBytes > 0 && newBytes < oldBytes {
		have.refusal = fmt.Errorf("its root disk is a block device of %s, and a task never shrinks one to %s; give it at least its present size", oldSize, newSize)
	}
	return nil
}
