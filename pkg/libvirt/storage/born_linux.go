package storage

import (
	"time"

	"golang.org/x/sys/unix"
)

// Born gives the time at which a file was made, or zero if its file system does not keep that.
func Born(path string) time.Time {
	var stat unix.Statx_t
	if unix.Statx(unix.AT_FDCWD, path, 0, unix.STATX_BTIME, &stat) != nil || stat.Mask&unix.STATX_BTIME == 0 {
		return time.Time{}
	}
	return time.Unix(stat.Btime.Sec, int64(stat.Btime.Nsec))
}
