package volume

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"maps"
	"path/filepath"
	"slices"

	"github.com/beevik/etree"
	golibvirt "github.com/digitalocean/go-libvirt"

	"github.com/brisk-virt/brisk.virt/pkg/libvirt"
	"github.com/brisk-virt/brisk.virt/pkg/libvirt/seed"
	"github.com/brisk-virt/brisk.virt/pkg/libvirt/storage"
	"github.com/brisk-virt/brisk.virt/pkg/libvirt/xmldef"
	"github.com/brisk-virt/brisk.virt/pkg/module"
)

type snapshot struct {
	handle                   golibvirt.StoragePool
	poolMissing, poolStopped bool
	volume, marker           *storage.Volume
	// seed is nil unless the volume is a seed disk. partOfSeed means that it holds nothing but the start of one.
	seed       seed.Files
	partOfSeed bool

	// The rest is read only if there may be something to do.
	pool    *storage.Pool
	listing storage.Listing
	usage   *storage.Usage
	// contents is what a volume that is a folder holds.
	contents []string
	// liveCapacity is the size that a running guest sees.
	liveCapacity uint64
	// source is the volume to clone or to overlay, and file the upload. origin is where a new volume's data comes from.
	source           *storage.Volume
	file             uploadFile
	origin           storage.Source
	originUnfinished bool
	// owner is the fleet that created the volume.
	owner string
	// leftBehind lists the overlays that stay although the fleet removes their guests.
	leftBehind []*storage.Volume
	// snapshotsGoneFirst counts the volume's internal snapshots that the fleet deletes before the volume.
	snapshotsGoneFirst int
}

func (s snapshot) finished() bool { return s.volume != nil && s.marker == nil }

func (v *Wish) Observe(ctx context.Context) (have snapshot, err error) {
	if err := v.keepSpaces(ctx); err != nil {
		return have, err
	}
	if v.Absent() && libvirt.Fates(ctx)[v.Refs()[0]] {
		return have, nil // It goes with its guest.
	}
	if err := v.readListed(ctx, &have); err != nil || v.onlyReads() {
		return have, err
	}
	if have.poolMissing || have.poolStopped {
		// If an earlier plan starts the pool, its folder is read. Any other pool that is not running counts as empty.
		if have.pool = storage.ComingPools(ctx)[v.pool]; have.pool == nil || v.removes() {
			have.pool, have.usage = &storage.Pool{Definition: etree.NewElement("pool")}, &storage.Usage{}
			if v.upload != "" {
				have.file = inspect(v.upload)
			}
			return have, nil
		}
		have.poolMissing, have.poolStopped = false, false
	}
	if err := v.readContent(ctx, &have); err != nil || v.settled(have) && !v.looksAfresh {
		return have, err
	}
	if err := v.readFiles(ctx, &have); err != nil {
		return have, err
	}
	have.owner = storage.OwnerOf(v.client, have.volume)
	if v.Operation == Create && !v.isSeed && v.needsMaking(have) {
		if err := v.readOrigin(ctx, &have); err != nil {
			return have, err
		}
	}
	if err := v.readUsers(ctx, &have); err != nil || !v.Absent() || have.volume == nil {
		return have, err
	}
	have.leftBehind = slices.DeleteFunc(have.usage.Overlays(have.volume), func(overlay *storage.Volume) bool {
		goes, known := libvirt.Fates(ctx)[libvirt.VolumeRef(overlay.Pool, overlay.Name)]
		return goes || !known
	})
	gone := map[module.Ref]bool{}
	for _, disk := range have.usage.Users(have.volume) {
		if ref := libvirt.SnapshotRef(disk.Guest.Name, disk.Snapshot); libvirt.Fates(ctx)[ref] && have.usage.Is(disk, have.volume) {
			gone[ref] = true
		}
	}
	have.snapshotsGoneFirst = len(gone)
	return have, nil
}

// readListed reads what the daemon remembers, which is enough to see that there is nothing to do.
func (v *Wish) readListed(ctx context.Context, have *snapshot) error {
	if module.InPreview(ctx) {
		return v.readPreview(ctx, have)
	}
	err := v.client.Read(ctx, func(rpc *libvirt.RPC) (err error) {
		if have.handle, err = rpc.StoragePoolLookupByName(v.pool); err != nil {
			return err
		}
		active, err := rpc.StoragePoolIsActive(have.handle)
		if have.poolStopped = active == 0; err != nil || have.poolStopped || !v.creates() && v.Operation != Look {
			return err
		}
		if have.marker, err = storage.Find(rpc, have.handle, v.Name+storage.MarkerSuffix); err == nil {
			have.volume, err = storage.Find(rpc, have.handle, v.Name)
		}
		return err
	})
	if have.poolMissing = libvirt.HasCode(err, golibvirt.ErrNoStoragePool); have.poolMissing {
		return nil
	}
	return v.unlessUnreadable(err)
}

// readPreview is readListed with one call for each volume.
func (v *Wish) readPreview(ctx context.Context, have *snapshot) error {
	pools, err := v.client.Pools(ctx)
	listed, exists := pools[v.pool]
	if have.handle, have.poolMissing, have.poolStopped = listed.Handle, !exists, exists && !listed.Active; err != nil || !listed.Active || !v.creates() {
		return err
	}
	handles, err := storage.Handles(ctx, v.client, have.handle)
	for name, into := range map[string]**storage.Volume{v.Name: &have.volume, v.Name + storage.MarkerSuffix: &have.marker} {
		if handle, exists := handles[name]; exists && err == nil {
			*into, err = libvirt.Get(ctx, v.client, func(rpc *libvirt.RPC) (*storage.Volume, error) { return storage.Read(rpc, handle) })
		}
	}
	return v.unlessUnreadable(err)
}

// unlessUnreadable passes over a file that the daemon lists but cannot open.
func (v *Wish) unlessUnreadable(err error) error {
	if v.creates() && libvirt.HasCode(err, golibvirt.ErrSystemError) {
		return nil
	}
	return err
}

// settled tells whether there is nothing to do. It is false if there would be a warning, since that may come from the
// daemon's stale list.
func (v *Wish) settled(have snapshot) bool {
	switch {
	case !v.creates() || v.needsMaking(have):
		return false
	case v.isSeed:
		return have.seed != nil && len(v.seedChanges(have.seed)) == 0
	}
	return v.capacity <= have.volume.Capacity && len(v.mismatches(have.volume, have.volume.Format, have.volume.Capacity)) == 0
}

// readFiles replaces what the daemon remembers with what is there.
func (v *Wish) readFiles(ctx context.Context, have *snapshot) (err error) {
	coming := have.pool != nil
	if !coming {
		if have.pool, err = libvirt.Get(ctx, v.client, func(rpc *libvirt.RPC) (*storage.Pool, error) { return storage.ReadPool(rpc, have.handle, true) }); err != nil {
			return err
		}
	}
	names, source := []string{v.Name, v.Name + storage.MarkerSuffix}, v.source()
	if source.Name != "" && source.Scope == v.pool {
		names = append(names, source.Name)
	}
	if have.listing, err = storage.Look(ctx, v.client, have.pool, names...); err != nil {
		return err
	}
	if coming {
		have.listing.Unreadable = nil // The pool's start makes the folder.
	}
	listed := have.volume != nil
	have.volume, have.marker = have.listing.Find(names[0]), have.listing.Find(names[1])
	if have.source, err = v.readSource(ctx, *have); err != nil {
		return err
	}
	switch {
	case have.volume == nil:
	case have.volume.Type == "dir" && v.Operation == Delete:
		have.contents, err = storage.Contents(ctx, v.client, have.volume.Path)
	case !listed:
		err = v.readContent(ctx, have)
	}
	return err
}

// readSource returns nil if there is no source, or if one in another pool is not needed.
func (v *Wish) readSource(ctx context.Context, have snapshot) (*storage.Volume, error) {
	source, listing := v.source(), have.listing
	if source.Scope != v.pool {
		if listing = (storage.Listing{}); !v.creates() || !v.needsMaking(have) {
			return nil, nil
		}
		pool, err := storage.FindPool(ctx, v.client, source.Scope)
		if coming := storage.ComingPools(ctx)[source.Scope]; err == nil && (coming != nil || pool != nil && pool.Active) {
			listing, err = storage.Look(ctx, v.client, cmp.Or(coming, pool), source.Name)
		}
		if err != nil {
			return nil, err
		}
	}
	return cmp.Or(listing.Find(source.Name), storage.ComingVolumes(ctx)[source]), nil
}

// readContent downloads what may be a seed disk.
func (v *Wish) readContent(ctx context.Context, have *snapshot) (err error) {
	if !v.isSeed || have.volume == nil || have.volume.Capacity > seed.MaxSize || have.volume.Type == "dir" {
		return nil
	}
	var image bytes.Buffer
	if err := storage.Download(ctx, v.client, have.volume, &image, seed.MaxSize); err != nil {
		return err
	}
	have.partOfSeed = seed.Begins(image.Bytes())
	if have.seed, err = seed.Read(image.Bytes()); errors.Is(err, seed.ErrNotSeed) {
		return nil
	}
	v.seed = maps.Clone(v.givenSeed)
	for name, content := range v.givenSeed {
		// Plan refuses a placeholder that is left.
		if kept, refusal := module.Keep(content, have.seed[name]); refusal == nil {
			v.seed[name] = kept
		}
	}
	if v.keepsInstanceID {
		v.seed.KeepInstanceID(have.seed)
	}
	return err
}

func (v *Wish) readOrigin(ctx context.Context, have *snapshot) error {
	have.origin.Path = xmldef.Text(v.definition, "backingStore/path")
	if v.upload != "" {
		if have.file, have.origin.Path = inspect(v.upload), ""; v.client.Local() {
			have.origin.Path, _ = filepath.Abs(v.upload)
		}
	} else if have.source != nil {
		have.origin = storage.Source{Pool: v.source().Scope, Volume: have.source.Name}
	}
	unfinished, err := storage.Unfinished(ctx, v.client, have.origin)
	have.originUnfinished = len(unfinished) > 0
	return err
}

// readUsers follows backing chains only where an existing volume is about to be altered.
func (v *Wish) readUsers(ctx context.Context, have *snapshot) (err error) {
	switch {
	case have.volume == nil && have.origin == (storage.Source{}):
		return nil
	case have.volume == nil:
		if have.usage, err = storage.SurveyGuests(ctx, v.client); err != nil || have.source == nil {
			return err
		}
		return have.usage.AddAliases(ctx, v.client, have.source)
	case v.isSeed && (v.settled(*have) || have.finished() && have.seed == nil):
		return nil
	case !v.creates() || v.isSeed || v.needsMaking(*have):
		have.usage, err = storage.Survey(ctx, v.client)
		return err
	case v.capacity == 0:
		have.usage = &storage.Usage{}
		return nil
	}
	for _, survey := range []func(context.Context, *libvirt.Client) (*storage.Usage, error){storage.SurveyGuests, storage.Survey} {
		if have.usage, err = survey(ctx, v.client); err != nil {
			return err
		}
		if have.liveCapacity, err = v.readLiveCapacity(ctx, *have); err != nil || v.capacity <= have.capacity() {
			return err
		}
	}
	return nil
}
