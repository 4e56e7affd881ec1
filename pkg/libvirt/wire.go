package libvirt

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"github.com/digitalocean/go-libvirt/socket"
)

const (
	remoteProgram = 0x20008086
	// headerSize covers the length and the header that start every packet.
	headerSize    = 28
	largestPacket = 32<<20 + 4
)

// packet is one message of libvirt's protocol, as it is on the wire.
type packet []byte

func (p packet) word(index int) uint32 { return binary.BigEndian.Uint32(p[4*index:]) }
func (p packet) kind() uint32          { return p.word(4) }
func (p packet) serial() uint32        { return p.word(5) }
func (p packet) status() uint32        { return p.word(6) }
func (p packet) payload() []byte       { return p[headerSize:] }

var errNotLibvirt = errors.New("the answer is not libvirt's protocol; check the port and the transport, and with ssh that the login scripts print nothing")

func readPacket(from io.Reader) (packet, error) {
	p := make(packet, headerSize)
	if _, err := io.ReadFull(from, p[:4]); err != nil {
		return nil, err
	}
	size := p.word(0)
	if size < headerSize || size > largestPacket {
		return nil, errNotLibvirt
	}
	p = append(p, make([]byte, size-headerSize)...)
	_, err := io.ReadFull(from, p[4:])
	return p, err
}

// wire sits between go-libvirt and the connection. The library has no timeouts, trusts any length that it reads, and blocks
// for ever on a packet that it does not expect. So wire passes it only whole replies, and turns any failure into an end of
// file.
type wire struct {
	net.Conn
	unread bytes.Reader
	// moved is when the daemon last showed activity, as a duration since opened.
	opened time.Time
	moved  atomic.Int64
	// stream gets the packets of the transfer that is under way.
	stream atomic.Pointer[stream]

	once   sync.Once
	cause  error
	broken chan struct{}
}

func newWire(conn net.Conn) *wire {
	return &wire{Conn: conn, opened: time.Now(), broken: make(chan struct{})}
}

// Dial makes the wire its own socket.Dialer.
func (w *wire) Dial() (net.Conn, error) { return w, nil }

func (w *wire) Read(into []byte) (int, error) {
	for w.unread.Len() == 0 {
		p, err := readPacket(w.Conn)
		if err != nil {
			w.lose(err)
			return 0, io.EOF
		}
		w.touch()
		if s := w.stream.Load(); s != nil && s.serial == p.serial() {
			s.deliver(p)
		} else if p.kind() == socket.Reply {
			w.unread.Reset(p)
		}
	}
	return w.unread.Read(into)
}

func (w *wire) Write(data []byte) (int, error) {
	n, err := w.Conn.Write(data)
	if err != nil {
		w.lose(err)
	}
	return n, err
}

func (w *wire) Close() error {
	w.fail(net.ErrClosed)
	return nil
}

func (w *wire) touch() { w.moved.Store(int64(time.Since(w.opened))) }

func (w *wire) silence() time.Duration { return time.Since(w.opened) - time.Duration(w.moved.Load()) }

func (w *wire) lose(err error) {
	if w.failure() != nil {
		return
	}
	if !errors.Is(err, errNotLibvirt) {
		if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
			err = errors.New("the other end closed it")
		}
		if t, ok := w.Conn.(*tunnel); ok {
			if said := t.lastWords(); said != "" {
				err = errors.New(said)
			}
		}
		err = fmt.Errorf("the connection was lost: %w", err)
	}
	w.fail(err)
}

// fail closes the connection, which ends every call that waits. The first cause is kept.
func (w *wire) fail(cause error) {
	w.once.Do(func() {
		w.cause = cause
		close(w.broken)
		_ = w.Conn.Close()
	})
}

func (w *wire) failure() error {
	select {
	case <-w.broken:
		return w.cause
	default:
		return nil
	}
}
