package storage

import (
	"errors"
	"fmt"
	"path"

	"golang.org/x/sys/unix"

	"github.com/brisk-virt/brisk.virt/pkg/libvirt"
	"github.com/brisk-virt/brisk.virt/pkg/module"
)

// ownerAttribute is the extended attribute that says which fleet created a volume. libvirt cannot label a
// volume, nor tell one from a copy that has taken its name. So only a file on this host can have the mark.
const ownerAttribute = "user.brisk.fleet"

func fileIdentity(file string) ([]string, error) {
	var stat unix.Stat_t
	err := unix.Lstat(file, &stat)
	return []string{file, fmt.Sprint(stat.Ino), fmt.Sprint(Born(file).Unix(), Born(file).Nanosecond())}, err
}

// OwnerOf gives the fleet that created a volume, which may be nil, if that can be told.
func OwnerOf(client *libvirt.Client, volume *Volume) string {
	if volume == nil || volume.Type != "file" || !client.Local() {
		return ""
	}
	mark := make([]byte, 256)
	length, readErr := unix.Lgetxattr(volume.Path, ownerAttribute, mark)
	identity, err := fileIdentity(volume.Path)
	if readErr != nil || err != nil {
		return ""
	}
	return module.OwnerIn(string(mark[:length]), identity...)
}

// Claim marks a volume as the owner's.
func Claim(client *libvirt.Client, pool *Pool, name, owner string) error {
	if !client.Local() || pool.Folder() == "" {
		return errors.New("it is no file on the host that runs the module")
	}
	file := path.Join(pool.Folder(), name)
	identity, err := fileIdentity(file)
	if err != nil {
		return err
	}
	return unix.Lsetxattr(file, ownerAttribute, []byte(module.OwnerMark(owner, identity...)), 0)
}
