package lxd

import (
	"archive/tar"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"os"
	"path"
	"path/filepath"
	"time"

	"github.com/brisk-virt/brisk.virt/pkg/poll"
)

// ErrNoFile is wrapped by the error for a missing file, which an earlier task may still create.
var ErrNoFile = errors.New("does not exist on the host that runs the module; copy it there first, or check the path")

// OpenArchive opens a file that is to be sent to the server.
func OpenArchive(path string) (*os.File, error) {
	if info, err := os.Stat(path); errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("file %q %w", path, ErrNoFile)
	} else if err == nil && (!info.Mode().IsRegular() || info.Size() == 0) {
		return nil, fmt.Errorf("%q is empty or not a regular file; give the tarball", path)
	}
	return os.Open(path)
}

// ReadFromArchive returns a small file if it is among the first entries of a tarball, and otherwise nil. The tarball may be
// compressed.
func ReadFromArchive(ctx context.Context, archive io.Reader, name string) (content []byte, err error) {
	const first, largest = 8, 16 << 20
	err = unpack(ctx, archive, func(tarball io.Reader) error {
		limited := &io.LimitedReader{R: tarball, N: largest}
		files := tar.NewReader(limited)
		for range first {
			header, err := files.Next()
			if err == nil && path.Clean("/"+header.Name) == "/"+name {
				content, err = io.ReadAll(files)
				return err
			} else if errors.Is(err, io.EOF) || limited.N == 0 {
				break
			} else if err != nil {
				return err
			}
		}
		return nil
	})
	return content, err
}

// PartialFile returns the temporary path that WriteWhole writes to until the file is complete.
func PartialFile(path string) string {
	return filepath.Join(filepath.Dir(path), "."+filepath.Base(path)+".brisk-partial")
}

// WriteWhole makes a private file that appears only once all of it is on the disk. The caller holds a lock on the path.
func WriteWhole(path string, fill func(*os.File) error) error {
	partial := PartialFile(path)
	_ = os.Remove(partial) // a killed task may have left one
	file, err := os.OpenFile(partial, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	if err = fill(file); err == nil {
		err = file.Sync()
	}
	if err = cmp.Or(err, file.Close()); err == nil {
		err = os.Rename(partial, path)
	}
	if err != nil {
		_ = os.Remove(partial) // the first error is the one to report
	}
	return err
}

// Patience is how long a server has to answer one request.
func (c *Client) Patience() time.Duration { return poll.Seconds(c.options.APITimeout) }

// ReadExport passes a reply of any size to read as it arrives. It only times out if the server stops sending.
func (c *Client) ReadExport(ctx context.Context, path string, read func(body io.Reader, contentType string) error) error {
	patience := c.Patience()
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	watchdog := time.AfterFunc(patience, func() { cancel(fmt.Errorf("no data for %s; check the server, or raise api_timeout", patience)) })
	defer watchdog.Stop()
	explain := func(err error) error {
		return fmt.Errorf("%s: the download broke off: %w", c.endpoint, cmp.Or(context.Cause(ctx), err))
	}

	base := c.endpoint.base()
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, base.String()+c.scoped(path), nil)
	if err != nil {
		return err
	}
	// This bypasses the usual request path, which keeps a reply in memory and limits its size and duration.
	reply, err := c.transport.RoundTrip(request)
	if err != nil {
		return explain(err)
	}
	defer func() { _ = reply.Body.Close() }()
	if reply.StatusCode != http.StatusOK {
		text, _ := io.ReadAll(io.LimitReader(reply.Body, 1<<16)) // the status says enough
		_, err := c.parse(reply, text)
		return cmp.Or(err, explain(errNotAServer))
	}
	return read(readerFunc(func(buffer []byte) (int, error) {
		// The watchdog only runs during a read, so that a slow disk on this side does not count against the server.
		watchdog.Reset(patience)
		n, err := reply.Body.Read(buffer)
		if watchdog.Stop(); err != nil && err != io.EOF { //nolint:errorlint // only the bare value ends a stream
			err = explain(err)
		}
		return n, err
	}), reply.Header.Get("Content-Type"))
}

type readerFunc func([]byte) (int, error)

func (f readerFunc) Read(buffer []byte) (int, error) { return f(buffer) }
