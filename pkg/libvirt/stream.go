package libvirt

import (
	"cmp"
	"context"
	"encoding/binary"
	"errors"
	"io"

	golibvirt "github.com/digitalocean/go-libvirt"
	"github.com/digitalocean/go-libvirt/socket"
)

const (
	procVolumeUpload   = 208
	procVolumeDownload = 209
	// chunkSize is the most that every version of the daemon takes in one packet.
	chunkSize = 262120
	// firstStreamSerial is far beyond the serials of go-libvirt's own calls.
	firstStreamSerial = 1 << 30
)

// stream is one upload or download. The daemon can send a download's first data before its reply
// to the call. go-libvirt then takes the data for the reply and the reply for the end, and the
// next packet blocks the whole connection. So its streams are not used.
type stream struct {
	wire              *wire
	procedure, serial uint32
	packets           chan packet
	ended             chan struct{}
}

// Upload writes content to the start of a volume. No other call may be under way on c.
func (c *Client) Upload(ctx context.Context, volume golibvirt.StorageVol, content io.Reader, size uint64) error {
	return c.transfer(ctx, procVolumeUpload, transferArguments(volume, size, 0), func(s *stream) error {
		if _, err := s.receive(); err != nil {
			return err
		}
		chunk := make([]byte, chunkSize)
		for size > 0 {
			n, err := io.ReadFull(content, chunk[:min(size, chunkSize)])
			if err != nil {
				return err
			}
			if err := s.write(chunk[:n]); err != nil {
				return err
			}
			size -= uint64(n) //nolint:gosec // never negative
		}
		return nil
	})
}

// Download copies at most size bytes from the start of a volume. No other call may be under way on c.
func (c *Client) Download(ctx context.Context, volume golibvirt.StorageVol, into io.Writer, size uint64) error {
	return c.transfer(ctx, procVolumeDownload, transferArguments(volume, size, 0), func(s *stream) error {
		for replied, ended := false, false; !replied || !ended; {
			p, err := s.receive()
			switch {
			case err != nil:
			case p.kind() == socket.Reply:
				replied = true
			case len(p.payload()) == 0:
				ended = true
			default:
				_, err = into.Write(p.payload())
			}
			if err != nil {
				return err
			}
		}
		return nil
	})
}

func (c *Client) transfer(ctx context.Context, procedure uint32, arguments []byte, move func(*stream) error) error {
	c.streams++
	s := &stream{c.wire, procedure, firstStreamSerial + c.streams, make(chan packet, 1), make(chan struct{})}
	c.wire.stream.Store(s)
	defer close(s.ended)
	return c.Read(ctx, func(*RPC) error {
		if err := s.send(socket.Call, socket.StatusOK, arguments); err != nil {
			return err
		}
		if err := move(s); err != nil {
			if !answered(err) {
				_ = s.send(socket.Stream, socket.StatusError, nil) // so that the daemon lets go of the volume
			}
			return err
		}
		return s.finish()
	})
}

func transferArguments(volume golibvirt.StorageVol, size uint64, flags golibvirt.StorageVolUploadFlags) (arguments []byte) {
	for _, text := range []string{volume.Pool, volume.Name, volume.Key} {
		arguments = binary.BigEndian.AppendUint32(arguments, uint32(len(text))) //nolint:gosec // it came in a packet
		arguments = append(arguments, text...)
		arguments = append(arguments, make([]byte, -len(text)&3)...)
	}
	const offset = 0
	arguments = binary.BigEndian.AppendUint64(arguments, offset)
	arguments = binary.BigEndian.AppendUint64(arguments, size)
	return binary.BigEndian.AppendUint32(arguments, uint32(flags))
}

func (s *stream) write(data []byte) error { return s.push(socket.Stream, data) }

// push sends a part of an upload. Any packet from the daemon during an upload means that it has ended it.
func (s *stream) push(kind uint32, payload []byte) error {
	if err := s.send(kind, socket.StatusContinue, payload); err != nil {
		return err
	}
	if s.wire.touch(); len(s.packets) > 0 {
		_, err := s.receive()
		return cmp.Or(err, errors.New("the daemon ended the upload"))
	}
	return nil
}

// finish waits for the daemon to confirm that all data has arrived and the volume is closed.
func (s *stream) finish() error {
	if err := s.send(socket.Stream, socket.StatusOK, nil); err != nil {
		return err
	}
	for {
		if p, err := s.receive(); err != nil || p.status() == socket.StatusOK {
			return err
		}
	}
}

func (s *stream) send(kind, status uint32, payload []byte) error {
	p := make(packet, 0, headerSize+len(payload))
	for _, word := range []uint32{uint32(cap(p)), remoteProgram, 1, s.procedure, kind, s.serial, status} { //nolint:gosec // at most a chunk
		p = binary.BigEndian.AppendUint32(p, word)
	}
	_, err := s.wire.Write(append(p, payload...))
	return err
}

func (s *stream) receive() (packet, error) {
	select {
	case p := <-s.packets:
		if p.status() == socket.StatusError {
			return nil, decodeError(p.payload())
		}
		return p, nil
	case <-s.wire.broken:
		return nil, s.wire.cause
	}
}

// deliver drops what arrives after the end.
func (s *stream) deliver(p packet) {
	select {
	case s.packets <- p:
	case <-s.ended:
	}
}

// decodeError reads the start of an error: code, domain, whether there is a message, its length, and the message.
func decodeError(payload []byte) error {
	const messageStart = 16
	if len(payload) < messageStart {
		return errNotLibvirt
	}
	message := payload[messageStart:]
	length := min(uint64(binary.BigEndian.Uint32(payload[12:])), uint64(len(message)))
	return golibvirt.Error{Code: binary.BigEndian.Uint32(payload), Message: string(message[:length])}
}
