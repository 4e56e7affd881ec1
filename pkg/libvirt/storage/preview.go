package storage

import (
	"cmp"
	"context"
	"errors"
	"os"
	"path"

	golibvirt "github.com/digitalocean/go-libvirt"

	"github.com/brisk-virt/brisk.virt/pkg/libvirt"
	"github.com/brisk-virt/brisk.virt/pkg/module"
)

// ComingPools holds, by name, the pools that earlier plans of a preview start. None of them is Active yet.
func ComingPools(ctx context.Context) map[string]*Pool {
	return module.Notes[string, *Pool](ctx, "coming")
}

// ComingVolumes holds the volumes that earlier plans of a preview make.
func ComingVolumes(ctx context.Context) map[module.Ref]*Volume {
	return module.Notes[module.Ref, *Volume](ctx, "coming")
}

// Handles gives the volumes that the daemon lists in an active pool, by name. Within a preview it asks once.
func Handles(ctx context.Context, client *libvirt.Client, pool golibvirt.StoragePool) (map[string]golibvirt.StorageVol, error) {
	return module.Remember(ctx, pool.Name, func() (map[string]golibvirt.StorageVol, error) {
		handles := map[string]golibvirt.StorageVol{}
		return handles, client.Read(ctx, func(rpc *libvirt.RPC) error {
			all, _, err := rpc.StoragePoolListAllVolumes(pool, 1, 0)
			for _, volume := range all {
				handles[volume.Name] = volume
			}
			return err
		})
	})
}

// Lacks tells whether a volume or a file is known not to exist.
func Lacks(ctx context.Context, client *libvirt.Client, source Source) (bool, error) {
	if source.Volume == "" {
		return lacksFile(ctx, client, source.Path)
	}
	pool, err := FindPool(ctx, client, source.Pool)
	if pool = cmp.Or(ComingPools(ctx)[source.Pool], pool); err != nil || pool == nil {
		return err == nil, err
	}
	if pool.Active {
		handles, err := Handles(ctx, client, pool.StoragePool)
		if _, listed := handles[source.Volume]; err != nil || listed || pool.Folder() == "" {
			return !listed, err
		}
	} else if pool.Type() != "dir" {
		return false, nil // Its files only show once it is mounted.
	}
	return lacksFile(ctx, client, path.Join(pool.Folder(), source.Volume))
}

func lacksFile(ctx context.Context, client *libvirt.Client, file string) (bool, error) {
	folder := path.Dir(file)
	if _, err := os.Stat(file); err == nil && client.Local() {
		return false, nil
	}
	for _, pool := range ComingPools(ctx) {
		if pool.Type() != "dir" && path.Clean(pool.Folder()) == folder {
			return false, nil
		}
	}
	// It is nil if the folder cannot be read.
	names, err := module.Remember(ctx, folder, func() (names map[string]bool, err error) {
		err = withProbe(ctx, client, folder, func(ctx context.Context, opened probe) error {
			handles, err := Handles(module.Live(ctx), client, opened.StoragePool)
			names = map[string]bool{}
			for name := range handles {
				names[name] = true
			}
			return err
		})
		if unreadable, ok := errors.AsType[*FolderError](err); ok && unreadable.Missing() {
			return map[string]bool{}, nil
		} else if ok || errors.Is(err, errNoProbe) {
			return nil, nil
		}
		return names, err
	})
	return names != nil && !names[path.Base(file)], err
}
