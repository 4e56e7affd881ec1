package volume

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"

	"github.com/beevik/etree"
	golibvirt "github.com/digitalocean/go-libvirt"

	"github.com/brisk-virt/brisk.virt/pkg/libvirt"
	"github.com/brisk-virt/brisk.virt/pkg/libvirt/domainxml"
	"github.com/brisk-virt/brisk.virt/pkg/libvirt/storage"
	"github.com/brisk-virt/brisk.virt/pkg/libvirt/xmldef"
	"github.com/brisk-virt/brisk.virt/pkg/module"
)

type write func(context.Context) error

// inTurn runs the writes that are not nil. Once one is done, a refusal no longer means that nothing changed.
func inTurn(ctx context.Context, writes ...write) error {
	for i, next := range slices.DeleteFunc(writes, func(w write) bool { return w == nil }) {
		if err := next(ctx); err != nil && i > 0 {
			return module.Partial(err)
		} else if err != nil {
			return err
		}
	}
	return nil
}

func (v *Wish) deleter(doomed *storage.Volume) write {
	if doomed == nil {
		return nil
	}
	return func(ctx context.Context) error { return storage.Delete(ctx, v.client, doomed.StorageVol) }
}

// creator keeps the new volume in made.
func (v *Wish) creator(pool golibvirt.StoragePool, definition *etree.Element, made *golibvirt.StorageVol) write {
	return v.client.Step(func(rpc *libvirt.RPC) (err error) {
		*made, err = rpc.StorageVolCreateXML(pool, xmldef.Format(definition), 0)
		return err
	})
}

func (v *Wish) createEmpty(ctx context.Context, have snapshot) error {
	definition := v.definition.Copy()
	if have.source != nil {
		xmldef.Ensure(definition, "backingStore", "path").SetText(have.source.Path)
		format, capacity := have.shapeOf(have.source)
		if !isImage(format) {
			format = "raw"
		}
		setFormat(definition, "backingStore", format)
		// An overlay that is smaller than its base would cut off the file system.
		setCapacity(definition, max(v.capacity, capacity))
	}
	return inTurn(ctx, v.deleter(have.volume), v.deleter(have.marker), v.creator(have.handle, definition, new(golibvirt.StorageVol)))
}

func (v *Wish) createClone(ctx context.Context, have snapshot) error {
	definition := v.definition.Copy()
	if v.xml == nil && v.format == "" && have.source.Format != "" {
		setFormat(definition, "target", have.source.Format)
	}
	var made golibvirt.StorageVol
	return v.marked(ctx, have, func(ctx context.Context) error {
		return storage.WhenIdle(ctx, v.client, func(rpc *libvirt.RPC) (err error) {
			made, err = rpc.StorageVolCreateXMLFrom(have.handle, xmldef.Format(definition), have.source.StorageVol, 0)
			return err
		})
	}, v.enlarger(&made))
}

func (v *Wish) createFromFile(ctx context.Context, have snapshot) error {
	file, err := os.Open(v.upload)
	if err != nil {
		return module.Refused(err)
	}
	defer func() { _ = file.Close() }()
	if have.file.format == "raw" {
		return v.fill(ctx, have, file, have.file.size, max(have.file.size, v.capacity), false)
	} else if have.pool.Folder() == "" {
		return v.fill(ctx, have, file, have.file.size, have.file.roomOnDevice(), false)
	}
	return v.fill(ctx, have, file, have.file.size, have.file.size, true)
}

func (v *Wish) writeSeed(ctx context.Context, have snapshot) error {
	image, err := v.seed.Image()
	if err != nil {
		return module.Refused(err)
	}
	if have.volume != nil {
		if err := v.tellRunningGuests(ctx, have); err != nil {
			return err
		}
	}
	return v.fill(ctx, have, bytes.NewReader(image), uint64(len(image)), uint64(len(image)), false)
}

// tellRunningGuests lets virt know that they need a restart, since they keep the old file open.
func (v *Wish) tellRunningGuests(ctx context.Context, have snapshot) error {
	for _, disk := range have.usage.Users(have.volume) {
		if disk.Live && disk.Target != "" {
			// A guest that has stopped since, or that this user may not edit, is no reason to fail.
			err := v.client.Job(ctx, func(rpc *libvirt.RPC) error { return domainxml.NoteReplaced(rpc, disk.Guest, disk.Target) })
			if err != nil && !errors.As(err, new(golibvirt.Error)) {
				return err
			}
		}
	}
	return nil
}

// fill uploads into a new raw volume. An image has a format and a capacity of its own, which the daemon must then read.
func (v *Wish) fill(ctx context.Context, have snapshot, content io.Reader, size, room uint64, hasHeader bool) error {
	definition := v.definition.Copy()
	setCapacity(definition, room)
	for _, path := range []string{"target/format", "target/compat", "target/features", "backingStore"} {
		if element := definition.FindElement(path); element != nil {
			element.Parent().RemoveChild(element)
		}
	}
	var made golibvirt.StorageVol
	finish := []write{func(ctx context.Context) error { return v.client.Upload(ctx, made, content, size) }}
	if hasHeader {
		finish = append(finish, func(ctx context.Context) error { return storage.Refresh(ctx, v.client, have.pool) }, v.enlarger(&made))
	}
	return v.marked(ctx, have, v.creator(have.handle, definition, &made), finish...)
}

// marked replaces whatever is there with a volume that create makes and finish completes.
// The marker stands from before the first write until after the last.
func (v *Wish) marked(ctx context.Context, have snapshot, create write, finish ...write) error {
	marker := have.marker
	if marker == nil {
		var err error
		if marker, err = v.mark(ctx, have.handle); err != nil {
			return err
		}
	}
	if err := inTurn(ctx, v.deleter(have.volume)); err != nil {
		// A whole volume that the daemon would not delete must not stay marked.
		if errors.As(err, new(golibvirt.Error)) && have.marker == nil && inTurn(ctx, v.deleter(marker)) == nil {
			return err
		}
		return module.Partial(err)
	}
	if err := create(ctx); err != nil {
		// If the daemon refused, whatever has the name is not ours, and must not stay marked.
		if errors.As(err, new(golibvirt.Error)) && inTurn(ctx, v.deleter(marker)) == nil && have.state() == "absent" {
			return err
		}
		return module.Partial(err)
	}
	return module.Partial(inTurn(ctx, append(finish, v.deleter(marker))...))
}

func (v *Wish) mark(ctx context.Context, pool golibvirt.StoragePool) (*storage.Volume, error) {
	definition := etree.NewElement("volume")
	xmldef.Ensure(definition, "name").SetText(v.Name + storage.MarkerSuffix)
	setCapacity(definition, 128<<10) // a whole number of blocks in any pool
	marker := &storage.Volume{}
	if err := v.creator(pool, definition, &marker.StorageVol)(ctx); err != nil {
		return nil, fmt.Errorf("mark it as unfinished: %w", err)
	}
	return marker, nil
}
