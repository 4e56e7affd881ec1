package volume

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"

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

// creator returns a write that creates a volume and stores its handle in made.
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
	return v.store(ctx, have, file)
}

// createFromURL writes nothing until the image is whole, and has passed the checks that an upload gets in the plan.
func (v *Wish) createFromURL(ctx context.Context, have snapshot) error {
	file, err := v.download.fetch(ctx, v.client.Patience())
	if err != nil {
		return module.Refused(err)
	}
	defer func() { _ = file.Close() }()
	have.file = inspectOpen(file, v.file())
	if err := cmp.Or(v.checkUpload(have.file), v.checkName(have), v.checkPoolTakesContent(have)); err != nil {
		return module.Refused(err)
	}
	return v.store(ctx, have, file)
}

// store uploads a file as a sparse volume. It writes the zeros if the volume is a device, which would keep old data in the
// holes, or if the XML asks for space to be allocated.
func (v *Wish) store(ctx context.Context, have snapshot, file *os.File) error {
	size, room, isFile := have.file.size, have.file.size, have.pool.Folder() != ""
	if have.file.format == "raw" {
		room = max(size, v.capacity)
	} else if !isFile {
		room = have.file.roomOnDevice()
	}
	definition := v.definition.Copy()
	send := func(ctx context.Context, to golibvirt.StorageVol) error {
		return v.client.Upload(ctx, to, io.NewSectionReader(file, 0, int64(size)), size)
	}
	if allocation := strings.TrimSpace(xmldef.Text(definition, "allocation")); isFile && (allocation == "" || allocation == "0") {
		xmldef.Ensure(definition, "allocation").SetText("0")
		send = func(ctx context.Context, to golibvirt.StorageVol) error {
			return v.client.UploadSparse(ctx, to, file, size, room)
		}
	}
	return v.fill(ctx, have, definition, room, isFile && have.file.format != "raw", send)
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
	size := uint64(len(image))
	return v.fill(ctx, have, v.definition.Copy(), size, false, func(ctx context.Context, to golibvirt.StorageVol) error {
		return v.client.Upload(ctx, to, bytes.NewReader(image), size)
	})
}

// tellRunningGuests marks the running guests as needing a restart, since they keep the old file open. The virt module reads
// that.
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
func (v *Wish) fill(ctx context.Context, have snapshot, definition *etree.Element, room uint64, hasHeader bool,
	send func(context.Context, golibvirt.StorageVol) error,
) error {
	setCapacity(definition, room)
	for _, path := range []string{"target/format", "target/compat", "target/features", "backingStore"} {
		if element := definition.FindElement(path); element != nil {
			element.Parent().RemoveChild(element)
		}
	}
	var made golibvirt.StorageVol
	finish := []write{func(ctx context.Context) error { return send(ctx, made) }}
	if hasHeader {
		finish = append(finish, func(ctx context.Context) error { return storage.Refresh(ctx, v.client, have.pool) }, v.enlarger(&made))
	}
	return v.marked(ctx, have, v.creator(have.handle, definition, &made), finish...)
}

// marked replaces any existing volume with one that create makes and finish completes. A marker volume exists from before
// the first write until after the last.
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
