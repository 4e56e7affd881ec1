package virtvolume

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"path/filepath"

	golibvirt "github.com/digitalocean/go-libvirt"

	"github.com/brisk-virt/brisk.virt/pkg/libvirt"
	"github.com/brisk-virt/brisk.virt/pkg/libvirt/seed"
	"github.com/brisk-virt/brisk.virt/pkg/libvirt/storage"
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
}

func (s snapshot) finished() bool { return s.volume != nil && s.marker == nil }

func (v *volume) Observe(ctx context.Context) (have snapshot, err error) {
	err = v.client.Read(ctx, func(rpc *libvirt.RPC) error { return v.readListed(rpc, &have) })
	if have.poolMissing = libvirt.HasCode(err, golibvirt.ErrNoStoragePool); have.poolMissing {
		err = nil
	}
	if err != nil || have.poolMissing || have.poolStopped || v.onlyReads() {
		return have, err
	}
	if err := v.readContent(ctx, &have); err != nil || v.settled(have) {
		return have, err
	}
	if err := v.readFiles(ctx, &have); err != nil {
		return have, err
	}
	if v.command == commandCreate && !v.isSeed && v.needsMaking(have) {
		if err := v.readOrigin(ctx, &have); err != nil {
			return have, err
		}
	}
	return have, v.readUsers(ctx, &have)
}

// readListed reads what the daemon remembers, which is enough to see that there is nothing to do.
func (v *volume) readListed(rpc *libvirt.RPC, have *snapshot) (err error) {
	if have.handle, err = rpc.StoragePoolLookupByName(v.pool); err != nil {
		return err
	}
	active, err := rpc.StoragePoolIsActive(have.handle)
	if have.poolStopped = active == 0; err != nil || have.poolStopped || !v.creates() && v.command != commandGetXML {
		return err
	}
	if have.marker, err = storage.Find(rpc, have.handle, v.name+storage.MarkerSuffix); err == nil {
		have.volume, err = storage.Find(rpc, have.handle, v.name)
	}
	if v.creates() && libvirt.HasCode(err, golibvirt.ErrSystemError) {
		return nil // the daemon lists a file that it cannot open
	}
	return err
}

// settled also wants no cause for a warning, since that may lie in what the daemon remembers.
func (v *volume) settled(have snapshot) bool {
	switch {
	case !v.creates() || v.needsMaking(have):
		return false
	case v.isSeed:
		return have.seed != nil && len(v.seedChanges(have.seed)) == 0
	}
	return v.capacity <= have.volume.Capacity && len(v.mismatches(have.volume, have.volume.Format, have.volume.Capacity)) == 0
}

// readFiles replaces what the daemon remembers with what is there.
func (v *volume) readFiles(ctx context.Context, have *snapshot) (err error) {
	have.pool, err = libvirt.Get(ctx, v.client, func(rpc *libvirt.RPC) (*storage.Pool, error) {
		return storage.ReadPool(rpc, have.handle, true)
	})
	if err != nil {
		return err
	}
	names, source := []string{v.name, v.name + storage.MarkerSuffix}, cmp.Or(v.cloneSource, v.backingVolume)
	if source != "" {
		names = append(names, source)
	}
	if have.listing, err = storage.Look(ctx, v.client, have.pool, names...); err != nil {
		return err
	}
	listed := have.volume != nil
	have.volume, have.marker, have.source = have.listing.Find(names[0]), have.listing.Find(names[1]), have.listing.Find(source)
	switch {
	case have.volume == nil:
	case have.volume.Type == "dir" && v.command == commandDelete:
		have.contents, err = storage.Contents(ctx, v.client, have.volume.Path)
	case !listed:
		err = v.readContent(ctx, have)
	}
	return err
}

// readContent downloads what may be a seed disk.
func (v *volume) readContent(ctx context.Context, have *snapshot) (err error) {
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
	return err
}

func (v *volume) readOrigin(ctx context.Context, have *snapshot) error {
	have.origin.Path = storage.Text(v.definition, "backingStore/path")
	if v.upload != "" {
		if have.file, have.origin.Path = inspect(v.upload), ""; v.client.Local() {
			have.origin.Path, _ = filepath.Abs(v.upload)
		}
	} else if have.source != nil {
		have.origin = storage.Source{Pool: v.pool, Volume: have.source.Name}
	}
	unfinished, err := storage.Unfinished(ctx, v.client, have.origin)
	have.originUnfinished = len(unfinished) > 0
	return err
}

// readUsers follows backing chains only where an existing volume is about to be altered.
func (v *volume) readUsers(ctx context.Context, have *snapshot) (err error) {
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
