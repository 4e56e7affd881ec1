//go:build !linux

package storage

import "time"

// Born returns zero, since a file's creation time is unknown here. Only the modification times are compared then.
func Born(string) time.Time { return time.Time{} }
