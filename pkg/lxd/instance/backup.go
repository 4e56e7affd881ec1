package instance

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/canonical/lxd/shared/api"

	"github.com/brisk-virt/brisk.virt/pkg/lxd"
	"github.com/brisk-virt/brisk.virt/pkg/module"
)

// findBackup reads from a backup file what the restored instance inherits.
func (in *Wish) findBackup(ctx context.Context, catalog *lxd.Catalog, from *origin) error {
	file, err := lxd.ParseBackupSource(from.source, "pool")
	if err != nil {
		return err
	}
	index, err := file.Index(ctx)
	from.backup, from.original = &file, cmp.Or(index.Config.Container, index.Config.Instance)
	switch from.unseen = from.original == nil; {
	case errors.Is(err, lxd.ErrNoFile):
		from.missing = append(from.missing, err)
	case err != nil:
		return err
	case index.Type == "custom":
		return fmt.Errorf("%q is the backup of a volume; restore it with the storage volume module", file.Path)
	}
	if file.Pool == "" {
		return nil
	}
	if from.original != nil && rootDisk(from.original.Devices) != nil {
		rootDisk(from.original.Devices)["pool"] = file.Pool
	}
	exists, err := catalog.Has(ctx, in.client, lxd.Path("storage-pools", file.Pool))
	if !exists {
		from.missing = append(from.missing, lxd.Missing(lxd.Pool, file.Pool))
	}
	return err
}

// isMACOf tells a MAC address that a restored copy has from its original, and that the task does not ask for.
func (in *Wish) isMACOf(original *api.Instance, key, value string) bool {
	return original != nil && original.Name != in.Name && original.Config[key] == value &&
		strings.HasPrefix(key, "volatile.") && strings.HasSuffix(key, ".hwaddr") && in.config[key] == ""
}

// findTwin returns the instance in the task's backup, if the one that was found is still just as the server restored it.
// A restore cannot be marked, but it keeps the times of creation and of last use. A rename gives a new cloud-init id.
func (in *Wish) findTwin(ctx context.Context, found *api.Instance) *api.Instance {
	if found.StatusCode != api.Stopped || in.Source == nil {
		return nil
	}
	// An instance that exists needs neither a valid source nor its file.
	source, _ := parseSource(in.Source)
	file, err := lxd.ParseBackupSource(source, "pool")
	if err != nil {
		return nil
	}
	index, _ := file.Index(ctx)
	const id = "volatile.cloud-init.instance-id"
	twin := cmp.Or(index.Config.Container, index.Config.Instance)
	if twin == nil || !twin.CreatedAt.Equal(found.CreatedAt) || !twin.LastUsedAt.Equal(found.LastUsedAt) || twin.Config[id] != found.Config[id] {
		return nil
	}
	return twin
}

// restore needs no mark, since the server lists the instance only once its files are whole.
func (in *Wish) restore(ctx context.Context, from origin, collection string) (err error) {
	// Restored under another name, it is a copy and must not keep the original's MAC addresses. If the file cannot be read,
	// any instance could be the original.
	originals := []*api.Instance{from.original}
	if from.original == nil {
		if originals, err = lxd.ListAs[api.Instance](ctx, in.client, "instances"); err != nil {
			return module.Refused(err)
		}
	}
	if err := from.backup.Restore(ctx, in.client, collection, in.Name); err != nil {
		return in.explainCreation(ctx, err)
	}
	return module.Partial(lxd.Edit(ctx, in.client, in.path(), true, func(now *api.Instance) (any, error) {
		missing, err := in.readOverridden(ctx, new(lxd.Catalog), func() api.InstancePut { return in.wanted(now) })
		if err = errors.Join(append(missing, err)...); err != nil {
			return nil, err
		}
		want := in.wanted(now)
		maps.DeleteFunc(want.Config, func(key, value string) bool {
			return slices.ContainsFunc(originals, func(original *api.Instance) bool { return in.isMACOf(original, key, value) })
		})
		owner, err := in.client.OwnerMark(ctx, in.run.Owner(), refOf(in.Project, in.Name), birthTime(now))
		want.Config = lxd.MergeConfig(want.Config, map[string]string{lxd.OwnerKey: owner})
		if err != nil || len(settingChanges(now.Writable(), want)) == 0 && owner == now.Config[lxd.OwnerKey] {
			return nil, err
		}
		return want, nil
	}, in.write))
}
