package instance

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/canonical/lxd/shared/api"
	"github.com/canonical/lxd/shared/units"

	"github.com/brisk-virt/brisk.virt/pkg/lxd"
)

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

// StorageHarm describes the data that an instance would lose through new devices. An earlier task may resolve what is in
// Blocked.
type StorageHarm struct {
	Blocked []error
	Refusal error
}

// CheckStorage checks whether an instance's future devices, including those from profiles, would lose data. given holds the
// devices that the task names.
func CheckStorage(ctx context.Context, catalog *lxd.Catalog, client *lxd.Client, found *api.Instance, after, given lxd.Devices) (harm StorageHarm, err error) {
	before := found.ExpandedDevices
	for _, name := range slices.Sorted(maps.Keys(before)) {
		own, named := given[name]
		asked := named && (own == nil || own["type"] == "none")
		if before[name]["type"] == "tpm" && !maps.Equal(before[name], after[name]) && !asked {
			harm.Blocked = append(harm.Blocked, fmt.Errorf("the server would erase the keys in the TPM %q, as it does when that device is removed or altered; "+
				"keep the device as it is, or to lose the keys, give it as null in devices", name))
		}
	}
	oldRoot, newRoot := rootDisk(before), rootDisk(after)
	switch {
	case oldRoot == nil:
	case newRoot == nil:
		harm.Blocked = append(harm.Blocked, errors.New("it would have no root disk; keep that device, or give the instance one of its own first"))
	case oldRoot["pool"] != newRoot["pool"] && newRoot["pool"] != "":
		harm.Refusal = fmt.Errorf("its root disk is in the pool %q and would be in %q, which a task cannot do; keep the pool, or use `move %s --storage %s` on the server",
			oldRoot["pool"], newRoot["pool"], found.Name, newRoot["pool"])
	case oldRoot["size"] != newRoot["size"] && newRoot["size"] != "":
		harm.Refusal, err = checkRootSize(ctx, catalog, client, found, newRoot["size"])
	}
	return harm, err
}

// Expand merges an instance's own devices with those of its profiles. If edited is set, it replaces the profile of its name.
func Expand(ctx context.Context, catalog *lxd.Catalog, client *lxd.Client, settings api.InstancePut, edited *api.Profile) (expanded lxd.Devices, missing []error, err error) {
	sum, missing, err := fromProfiles(ctx, catalog, client, settings.Profiles, edited)
	if err != nil {
		return nil, nil, err
	}
	maps.Copy(sum.Devices, settings.Devices)
	return sum.Devices, missing, nil
}

// checkRootSize refuses to shrink a block device. A container on a plain file system only has a quota, which may be lowered.
func checkRootSize(ctx context.Context, catalog *lxd.Catalog, client *lxd.Client, found *api.Instance, newSize string) (refusal, err error) {
	pool, volume, err := RootVolume(ctx, catalog, client, found)
	if err != nil {
		return nil, err
	}
	pool, volume = cmp.Or(pool, &api.StoragePool{}), cmp.Or(volume, &api.StorageVolume{})
	if found.Type != string(api.InstanceTypeVM) && volume.Config["block.filesystem"] == "" {
		return nil, nil
	}
	oldSize := cmp.Or(rootDisk(found.ExpandedDevices)["size"], volume.Config["size"], volume.Config["volatile.rootfs.size"], pool.Config["volume.size"], lxd.DefaultBlockSize)
	oldBytes, _ := units.ParseByteSizeString(oldSize) // the server has accepted it
	if newBytes, err := units.ParseByteSizeString(newSize); err == nil && newBytes > 0 && newBytes < oldBytes {
		refusal = fmt.Errorf("its root disk is a block device of %s, and a task never shrinks one to %s; give it at least its present size", oldSize, newSize)
	}
	return refusal, nil
}
