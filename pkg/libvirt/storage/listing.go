package storage

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path"
	"slices"

	golibvirt "github.com/digitalocean/go-libvirt"

	"github.com/brisk-virt/brisk.virt/pkg/libvirt"
	"github.com/brisk-virt/brisk.virt/pkg/module"
)

// Listing is what a pool holds at this moment, which the daemon's own list of it may not show.
type Listing struct {
	Volumes []*Volume
	// Stale means that the daemon needs a Refresh before it can act on the volumes.
	Stale bool
	// Cached means that the volumes are only those that the daemon remembers.
	Cached bool
	// Unreadable is set if Cached is due to a folder that the daemon cannot read.
	Unreadable *FolderError
}

// Find returns nil if there is no such volume.
func (l Listing) Find(name string) *Volume {
	if index := slices.IndexFunc(l.Volumes, func(volume *Volume) bool { return volume.Name == name }); index >= 0 {
		return l.Volumes[index]
	}
	return nil
}

// Look reads the named volumes of a pool, or else all. In a real run it also brings the daemon's list up to date.
func Look(ctx context.Context, client *libvirt.Client, pool *Pool, names ...string) (Listing, error) {
	if err := client.Read(ctx, sweepProbes); err != nil {
		return Listing{}, err
	}
	listing, err := look(ctx, client, pool, names...)
	outdated := listing.Stale || listing.Cached && listing.Unreadable == nil
	if err != nil || !outdated || !pool.Active || !module.MayRefresh(ctx) {
		return listing, err
	}
	err = client.Job(ctx, pool.refresh)
	if IsBusy(err) || libvirt.HasCode(err, golibvirt.ErrOperationDenied, golibvirt.ErrAccessDenied) {
		return listing, nil
	} else if err != nil || !listing.Cached {
		return Listing{Volumes: listing.Volumes}, err
	}
	volumes, err := libvirt.Get(ctx, client, func(rpc *libvirt.RPC) ([]*Volume, error) {
		volumes, _, err := readVolumes(rpc, pool.StoragePool, names)
		return volumes, err
	})
	return Listing{Volumes: volumes}, err
}

func look(ctx context.Context, client *libvirt.Client, pool *Pool, names ...string) (Listing, error) {
	remembered, ghosts := Listing{Cached: true}, false
	if pool.Active {
		err := client.Read(ctx, func(rpc *libvirt.RPC) (err error) {
			remembered.Volumes, ghosts, err = readVolumes(rpc, pool.StoragePool, names)
			return err
		})
		// The pool may have been stopped since.
		if err != nil && !libvirt.HasCode(err, golibvirt.ErrNoStoragePool, golibvirt.ErrOperationInvalid) {
			return Listing{}, err
		}
	}
	found, err := scan(ctx, client, pool.Folder(), names...)
	if errors.Is(err, errNoProbe) || errors.As(err, &remembered.Unreadable) {
		return remembered, nil
	}
	listing := Listing{Volumes: found, Stale: ghosts}
	for _, volume := range found {
		volume.Pool = pool.Name
		old := remembered.Find(volume.Name)
		listing.Stale = listing.Stale || old == nil || old.Format != volume.Format
	}
	// The daemon has just opened these, so they exist even if it keeps them elsewhere than in the folder.
	for _, volume := range remembered.Volumes {
		if listing.Find(volume.Name) == nil {
			listing.Volumes = append(listing.Volumes, volume)
		}
	}
	return listing, err
}

// Download copies at most size bytes from the start of a volume, also of one that the daemon has not listed yet.
func Download(ctx context.Context, client *libvirt.Client, volume *Volume, into io.Writer, size uint64) error {
	err := client.Download(ctx, volume.StorageVol, into, size)
	if !libvirt.HasCode(err, golibvirt.ErrNoStorageVol, golibvirt.ErrNoStoragePool, golibvirt.ErrOperationInvalid) {
		return err
	}
	return withProbe(ctx, client, path.Dir(volume.Path), func(ctx context.Context, opened probe) error {
		return client.Download(ctx, golibvirt.StorageVol{Pool: opened.Name, Name: volume.Name, Key: volume.Key}, into, size)
	})
}

// Contents names what a folder holds. Only where it is on this host does that include sockets, pipes and broken links.
func Contents(ctx context.Context, client *libvirt.Client, folder string) (names []string, err error) {
	volumes, err := scan(ctx, client, folder)
	if err != nil && !errors.Is(err, errNoProbe) && !errors.As(err, new(*FolderError)) {
		return nil, err
	}
	for _, volume := range volumes {
		names = append(names, volume.Name)
	}
	if client.Local() {
		entries, _ := os.ReadDir(folder) // the daemon may see more than this user
		for _, entry := range entries {
			names = append(names, entry.Name())
		}
	}
	slices.Sort(names)
	return slices.Compact(names), nil
}

// Refresh has the daemon read an active pool again, once the pool has no jobs. The daemon stops, and even unmounts, a pool
// that it fails to read. So a pool's folder is probed first, and any other kind of pool is started again after a failure.
func Refresh(ctx context.Context, client *libvirt.Client, pool *Pool) error {
	err := withProbe(ctx, client, pool.Folder(), func(context.Context, probe) error { return nil })
	if err != nil && !errors.Is(err, errNoProbe) {
		return module.Refused(fmt.Errorf("libvirt cannot read the pool's folder: %w", err))
	}
	return WhenIdle(ctx, client, pool.refresh)
}

func (p *Pool) refresh(rpc *libvirt.RPC) error {
	err := rpc.StoragePoolRefresh(p.StoragePool, 0)
	if !errors.As(err, new(golibvirt.Error)) || IsBusy(err) || libvirt.HasCode(err, golibvirt.ErrOperationInvalid, golibvirt.ErrNoStoragePool) {
		return err
	}
	if active, _ := rpc.StoragePoolIsActive(p.StoragePool); active == 0 {
		_ = rpc.StoragePoolCreate(p.StoragePool, 0) // the refresh's error tells the cause
	}
	return err
}
