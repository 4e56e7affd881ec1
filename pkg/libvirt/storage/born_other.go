//go:build !linux

package storage

import "time"

// Born leaves a file's time of birth unknown, so that only the times of writing are compared.
func Born(string) time.Time { return time.Time{} }
