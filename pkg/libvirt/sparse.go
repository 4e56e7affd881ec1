package libvirt

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"io"
	"os"

	golibvirt "github.com/digitalocean/go-libvirt"
	"golang.org/x/sys/unix"
)

const (
	// streamHole is the kind of packet that skips bytes, which go-libvirt has no name for.
	streamHole = 6
	// holeGrain is the smallest run of zeros that becomes a hole.
	holeGrain = 64 << 10
)

// UploadSparse is like Upload, but leaves holes for the file's holes and runs of zeros, and from its end up to room. The
// volume must be a new file, since the daemon truncates it at each hole.
func (c *Client) UploadSparse(ctx context.Context, volume golibvirt.StorageVol, file *os.File, size, room uint64) error {
	return c.transfer(ctx, procVolumeUpload, transferArguments(volume, room, golibvirt.StorageVolUploadSparseStream), func(s *stream) error {
		if _, err := s.receive(); err != nil {
			return err
		}
		var sent uint64
		block, zeros := make([]byte, holeGrain), make([]byte, holeGrain)
		for at := nextData(file, 0, size); at < size; at = nextData(file, at+holeGrain, size) {
			data := block[:min(holeGrain, size-at)]
			if _, err := file.ReadAt(data, int64(at)); err != nil {
				return err
			}
			if s.wire.touch(); bytes.Equal(data, zeros[:len(data)]) {
				continue
			}
			if err := s.skip(at - sent); err != nil {
				return err
			}
			if err := s.write(data); err != nil {
				return err
			}
			sent = at + uint64(len(data))
		}
		return s.skip(room - sent)
	})
}

// nextData returns the offset of the next data, so that holes are not read. If the file system cannot tell, it returns from.
func nextData(file io.Seeker, from, size uint64) uint64 {
	at, err := file.Seek(int64(from), unix.SEEK_DATA)
	if errors.Is(err, unix.ENXIO) {
		return size
	} else if err != nil {
		return from
	}
	return uint64(at)
}

func (s *stream) skip(length uint64) error {
	if length == 0 {
		return nil
	}
	const flags = 0
	return s.push(streamHole, binary.BigEndian.AppendUint32(binary.BigEndian.AppendUint64(nil, length), flags))
}
