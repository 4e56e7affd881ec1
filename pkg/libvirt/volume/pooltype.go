package volume

import (
	"fmt"
	"slices"

	"github.com/brisk-virt/brisk.virt/pkg/libvirt/storage"
)

// cannotResize and cannotUpload name the types of pool whose back ends in libvirt lack those calls.
func cannotResize(pool *storage.Pool) bool {
	return slices.Contains([]string{"logical", "disk", "gluster", "iscsi", "iscsi-direct", "scsi", "mpath"}, pool.Type())
}

func cannotUpload(pool *storage.Pool) bool {
	return slices.Contains([]string{"rbd", "gluster", "iscsi-direct"}, pool.Type())
}

// checkPoolTakesContent refuses before the marker is made.
func (v *Wish) checkPoolTakesContent(have snapshot) error {
	switch {
	case (v.isSeed || v.file() != "") && cannotUpload(have.pool):
		return fmt.Errorf("libvirt cannot upload to a pool of type %s; choose another pool, or import the file with the storage's own tools", have.pool.Type())
	case v.file() != "" && have.pool.Folder() == "" && have.file.err == nil && isImage(have.file.format) && v.capacity > have.file.capacity:
		return fmt.Errorf("libvirt cannot grow the %s image inside a volume of a %s pool; leave capacity out, or convert %s to raw first",
			have.file.format, have.pool.Type(), v.file())
	}
	return nil
}

// roomOnDevice returns the size that an image needs on a block device, which cannot grow as a file does. It allows for the
// image's own tables.
func (f uploadFile) roomOnDevice() uint64 {
	const headerRoom = 4 << 20
	return max(f.size, f.capacity+f.capacity/128+headerRoom)
}
