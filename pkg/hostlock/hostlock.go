// Package hostlock makes one user's tasks on one host take turns on an object.
//
// Each name is a byte of one empty file, locked with fcntl, so nothing piles
// up on disk and the kernel releases the locks of a killed task.
package hostlock

import (
	"context"
	"errors"
	"fmt"
	"hash/fnv"
	"math"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"syscall"
	"time"

	"github.com/brisk-virt/brisk.virt/pkg/poll"
)

// ErrUnavailable means that no lock file can be had. The caller may go on without one.
var ErrUnavailable = errors.New("no lock file can be made in /tmp or the home folder, so parallel tasks on one object may overwrite each other")

// The file stays open, because closing any descriptor of it drops all of the process's locks.
var lockFile = sync.OnceValue(func() *os.File {
	name := fmt.Sprintf(".brisk-virt-%d.lock", os.Geteuid())
	for _, dir := range []string{"/tmp", os.Getenv("HOME")} {
		if file := openOwn(filepath.Join(dir, name)); file != nil {
			return file
		}
	}
	return nil
})

// openOwn refuses a file that another user owns or can open, because that user could hold its locks for ever.
func openOwn(path string) *os.File {
	if !filepath.IsAbs(path) {
		return nil
	}
	file, err := os.OpenFile(path, os.O_RDWR|os.O_CREATE|syscall.O_NOFOLLOW|syscall.O_NONBLOCK, 0o600) //nolint:gosec // checked below
	if err != nil {
		return nil
	}
	var stat syscall.Stat_t
	if syscall.Fstat(int(file.Fd()), &stat) != nil || int(stat.Uid) != os.Geteuid() || stat.Mode&0o077 != 0 {
		_ = file.Close()
		return nil
	}
	return file
}

// held locks the names between goroutines. fcntl cannot do that, because its locks belong to the whole process.
var held sync.Map

// Acquire waits for all the names. The function that it returns is never nil.
func Acquire(ctx context.Context, names ...string) (release func(), err error) {
	var offsets, taken []int64
	release = func() {
		for _, offset := range taken {
			_ = set(offset, syscall.F_UNLCK)
			held.Delete(offset)
		}
		taken = nil
	}
	if len(names) > 0 && lockFile() == nil {
		return release, ErrUnavailable
	}
	for _, name := range names {
		hash := fnv.New64a()
		_, _ = hash.Write([]byte(name))
		offsets = append(offsets, int64(hash.Sum64()>>2))
	}
	// Every task takes its locks in the same order, which prevents deadlock.
	slices.Sort(offsets)
	for _, offset := range slices.Compact(offsets) {
		if err := poll.Until(ctx, math.MaxInt64, 50*time.Millisecond, func() (bool, error) { return try(offset) }); err != nil {
			release()
			return release, err
		}
		taken = append(taken, offset)
	}
	return release, nil
}

func try(offset int64) (bool, error) {
	if _, busy := held.LoadOrStore(offset, true); busy {
		return false, nil
	}
	err := set(offset, syscall.F_WRLCK)
	if err == nil {
		return true, nil
	}
	held.Delete(offset)
	if errors.Is(err, syscall.EAGAIN) || errors.Is(err, syscall.EACCES) || errors.Is(err, syscall.EINTR) {
		return false, nil
	}
	return false, fmt.Errorf("%w: %w", ErrUnavailable, err)
}

func set(offset int64, kind int16) error {
	return syscall.FcntlFlock(lockFile().Fd(), syscall.F_SETLK, &syscall.Flock_t{Type: kind, Start: offset, Len: 1})
}
