package storage

import (
	"errors"
	"strings"

	golibvirt "github.com/digitalocean/go-libvirt"
)

// This file holds all the daemon's error texts that the modules depend on, for errors that have no code of their own.

// IsBusy tells whether the daemon refused because a volume is being created, copied or wiped.
func IsBusy(err error) bool {
	var answer golibvirt.Error
	if !errors.As(err, &answer) {
		return false
	}
	return strings.Contains(answer.Message, "asynchronous jobs") || strings.Contains(answer.Message, "still being allocated") ||
		strings.Contains(answer.Message, "still in use")
}

// Missing tells whether the folder does not exist.
func (e *FolderError) Missing() bool {
	return strings.Contains(e.Error(), "cannot open directory") && strings.Contains(e.Error(), "No such file")
}
