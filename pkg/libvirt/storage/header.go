package storage

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"path"
	"strings"

	golibvirt "github.com/digitalocean/go-libvirt"

	"github.com/brisk-virt/brisk.virt/pkg/libvirt"
)

// Where a qcow2 header keeps what libvirt does not report.
const (
	qcow2Magic        = "QFI\xfb"
	versionAt         = 4
	backingOffsetAt   = 8
	backingLengthAt   = 16
	snapshotCountAt   = 60
	headerLengthAt    = 100
	oldHeaderLength   = 72
	formatExtension   = 0xE2792ACA
	dataFileExtension = 0x44415441
	headerRoom        = 4096
)

// readHeader adds the facts that only the image's header has. A volume that cannot be downloaded stays as it is.
func (v *Volume) readHeader(ctx context.Context, client *libvirt.Client) error {
	var start bytes.Buffer
	err := client.Download(ctx, v.StorageVol, &start, headerRoom)
	if errors.As(err, new(golibvirt.Error)) {
		return nil
	} else if err == nil {
		v.parseHeader(start.Bytes())
	}
	return err
}

func (v *Volume) parseHeader(header []byte) {
	if len(header) < headerLengthAt+4 || !bytes.HasPrefix(header, []byte(qcow2Magic)) {
		return
	}
	size := uint64(len(header))
	word := func(at uint64) uint64 { return uint64(binary.BigEndian.Uint32(header[at:])) }
	textAt := func(at, length uint64) string {
		if at > size || length > size-at {
			return ""
		}
		return string(header[at : at+length])
	}
	fileAt := func(at, length uint64) string {
		name := textAt(at, length)
		if name == "" || path.IsAbs(name) || strings.Contains(name, ":") {
			return name
		}
		folder, _ := path.Split(v.Path)
		return folder + name
	}
	v.Snapshots = word(snapshotCountAt)
	if v.Backing == "" {
		v.Backing = fileAt(binary.BigEndian.Uint64(header[backingOffsetAt:]), word(backingLengthAt))
	}
	if v.Backing != "" && !path.IsAbs(v.Backing) {
		v.BackingFormat = "" // libvirt calls it raw whenever its name is no plain path
	}
	at := uint64(oldHeaderLength)
	if word(versionAt) >= 3 {
		at = word(headerLengthAt)
	}
	// Each extension is a type, a length, and data that is padded to eight bytes.
	for ; at+8 <= size && word(at) != 0; at += 8 + (word(at+4)+7)&^7 {
		switch word(at) {
		case formatExtension:
			v.BackingFormat = textAt(at+8, word(at+4))
		case dataFileExtension:
			v.DataFile = fileAt(at+8, word(at+4))
		}
	}
}
