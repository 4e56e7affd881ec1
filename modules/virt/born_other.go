//go:build !linux

package virt

import "time"

// born leaves a file's time of birth unknown, so that only the times of writing are compared.
func born(string) time.Time { return time.Time{} }
