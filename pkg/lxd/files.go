package lxd

import (
	"bufio"
	"cmp"
	"context"
	"crypto/tls"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net"
	"net/http"
	"os"
	"sync/atomic"
	"time"

	"github.com/canonical/lxd/shared/api"
	"github.com/pkg/sftp"
	"golang.org/x/crypto/ssh"

	"github.com/brisk-virt/brisk.virt/pkg/module"
	"github.com/brisk-virt/brisk.virt/pkg/poll"
)

// Files calls do with an SFTP client for an instance's files, as the instance's root user. The daemon serves the files, so a
// container need not be running.
func (c *Client) Files(ctx context.Context, instance string, do func(*sftp.Client) error) error {
	return c.overSFTP(ctx, instance, func(replies io.Reader, requests io.WriteCloser) error {
		files, err := sftp.NewClientPipe(replies, requests)
		if err != nil {
			return module.Refused(err)
		}
		return do(files)
	})
}

// SetSpecialMode sets a mode with the set-ID or sticky bits. LXD 5.0 and Incus 6.0 expect those bits at their positions in
// Go's fs.FileMode, and the SFTP library cannot send that. So the packet is built here, with the bits in both positions.
// Newer servers ignore the extra ones.
func (c *Client) SetSpecialMode(ctx context.Context, instance, path string, mode uint32) error {
	for bit, inGo := range map[uint32]fs.FileMode{0o4000: fs.ModeSetuid, 0o2000: fs.ModeSetgid, 0o1000: fs.ModeSticky} {
		if mode&bit != 0 {
			mode |= uint32(inGo)
		}
	}
	const initPacket, setStatPacket, version, permissionsFlag = 1, 9, 3, 4
	return c.overSFTP(ctx, instance, func(replies io.Reader, requests io.WriteCloser) error {
		exchange := func(kind byte, fields any) (reply []byte, err error) {
			packet := append([]byte{kind}, ssh.Marshal(fields)...)
			var length uint32
			if _, err = requests.Write(ssh.Marshal(struct{ Packet []byte }{packet})); err == nil {
				err = binary.Read(replies, binary.BigEndian, &length)
			}
			if err != nil {
				return nil, err
			}
			return io.ReadAll(io.LimitReader(replies, int64(min(length, 1<<16))))
		}
		if _, err := exchange(initPacket, struct{ Version uint32 }{version}); err != nil {
			return err
		}
		reply, err := exchange(setStatPacket, struct {
			ID          uint32
			Path        string
			Flags, Mode uint32
		}{1, path, permissionsFlag, mode})
		var status struct {
			ID      uint32 `sshtype:"101"`
			Code    uint32
			Message string
			Rest    []byte `ssh:"rest"`
		}
		if err = cmp.Or(err, ssh.Unmarshal(reply, &status)); err == nil && status.Code != 0 {
			err = errors.New(status.Message)
		}
		return err
	})
}

// overSFTP connects again if the other side hangs up before its greeting, when nothing has been asked of it yet. The daemon's
// helper for files exits when it has been idle, even if a connection is just arriving.
func (c *Client) overSFTP(ctx context.Context, instance string, do func(replies io.Reader, requests io.WriteCloser) error) error {
	const tries = 3
	for try := 1; ; try++ {
		if hungUp, err := c.trySFTP(ctx, instance, do); !hungUp || try == tries || ctx.Err() != nil {
			return err
		}
	}
}

func (c *Client) trySFTP(ctx context.Context, instance string, do func(replies io.Reader, requests io.WriteCloser) error) (hungUp bool, err error) {
	raw, err := c.endpoint.dial(ctx, "tcp", c.endpoint.host)
	if err != nil {
		return false, module.Refused(fmt.Errorf("%s: %w", c.endpoint, err))
	}
	defer func() { _ = raw.Close() }()
	defer context.AfterFunc(ctx, func() { _ = raw.Close() })()
	watched := &watchedConn{Conn: raw, patience: poll.Seconds(c.options.APITimeout)}
	var conn net.Conn = watched
	if c.endpoint.host != "" {
		conn = tls.Client(conn, c.transport.TLSClientConfig)
	}
	replies, err := c.switchToSFTP(ctx, conn, instance)
	if err != nil {
		if !api.StatusErrorCheck(err) {
			err = fmt.Errorf("%s: %w", c.endpoint, watched.explain(err))
		}
		return false, module.Refused(err)
	}
	noted := &notedReader{Reader: replies}
	err = do(noted, conn)
	if cause := watched.broken.Load(); err != nil && cause != nil {
		return !noted.heard.Load() && !errors.Is(*cause, os.ErrDeadlineExceeded), fmt.Errorf("%s: %w", c.endpoint, watched.explain(err))
	}
	return false, err
}

// notedReader remembers whether it has given any data.
type notedReader struct {
	io.Reader
	heard atomic.Bool
}

func (r *notedReader) Read(buffer []byte) (int, error) {
	n, err := r.Reader.Read(buffer)
	if n > 0 {
		r.heard.Store(true)
	}
	return n, err
}

func (c *Client) switchToSFTP(ctx context.Context, conn net.Conn, instance string) (io.Reader, error) {
	base := c.endpoint.base()
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, base.String()+c.scoped(Path("instances", instance, "sftp")), nil)
	if err != nil {
		return nil, err
	}
	request.Header = http.Header{"Upgrade": {"sftp"}, "Connection": {"Upgrade"}, "User-Agent": {module.Collection}}
	// The request is written directly, because net/http does not recognise the reply with which LXD 5.0 switches to SFTP.
	if err := request.Write(conn); err != nil {
		return nil, err
	}
	reader := bufio.NewReader(conn)
	reply, err := http.ReadResponse(reader, request)
	if err != nil {
		return nil, err
	}
	if reply.StatusCode == http.StatusSwitchingProtocols {
		return reader, nil
	}
	var refusal api.Response
	if json.NewDecoder(io.LimitReader(reply.Body, 1<<16)).Decode(&refusal) != nil || refusal.Type != api.ErrorResponse {
		return nil, fmt.Errorf("HTTP %s: %w", reply.Status, errNotAServer)
	}
	return nil, api.NewStatusError(reply.StatusCode, refusal.Error)
}

// watchedConn fails when nothing has gone either way for too long, and remembers why it failed.
type watchedConn struct {
	net.Conn
	patience time.Duration
	broken   atomic.Pointer[error]
}

func (w *watchedConn) Read(buffer []byte) (int, error)  { return w.watch(w.Conn.Read, buffer) }
func (w *watchedConn) Write(buffer []byte) (int, error) { return w.watch(w.Conn.Write, buffer) }

func (w *watchedConn) watch(transfer func([]byte) (int, error), buffer []byte) (int, error) {
	_ = w.SetDeadline(time.Now().Add(w.patience)) // on a closed connection the transfer fails too
	n, err := transfer(buffer)
	if err != nil {
		w.broken.CompareAndSwap(nil, &err)
	}
	return n, err
}

func (w *watchedConn) explain(err error) error {
	switch cause := w.broken.Load(); {
	case cause == nil:
		return err
	case errors.Is(*cause, os.ErrDeadlineExceeded):
		return fmt.Errorf("no answer within %s; check the server, or raise api_timeout", w.patience)
	}
	return errors.New("the connection to the instance's files closed; check the server, and run the task again")
}
