// Package storage reads pools and volumes, and tells who depends on them.
package storage

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"regexp"
	"strings"
	"time"

	golibvirt "github.com/digitalocean/go-libvirt"

	"github.com/brisk-virt/brisk.virt/pkg/libvirt"
	"github.com/brisk-virt/brisk.virt/pkg/libvirt/xmldef"
	"github.com/brisk-virt/brisk.virt/pkg/module"
	"github.com/brisk-virt/brisk.virt/pkg/poll"
)

// Volume is what the daemon says of a volume.
type Volume struct {
	golibvirt.StorageVol
	XML string
	// Type is file, block, dir and so on.
	Type, Path, Format string
	// Backing is the path of the image that the volume is an overlay of.
	Backing, BackingFormat string
	// Capacity is the size that Format gives it, and Physical that of its file.
	Capacity, Physical uint64
	// DataFile and Snapshots come from a qcow2 header, which only Look and Survey read.
	DataFile  string
	Snapshots uint64
	// stamp is equal for all names of one file, and sorts by the time of its last change.
	stamp string
}

func (v *Volume) needs() (sources []Source) {
	for _, name := range []string{v.Backing, v.DataFile} {
		if name != "" {
			sources = append(sources, backingSource(name))
		}
	}
	return sources
}

// VolumeUsers names volumes that depend on something.
func VolumeUsers(volumes []*Volume) (users []module.User) {
	for _, volume := range volumes {
		users = append(users, module.User{Ref: libvirt.VolumeRef(volume.Pool, volume.Name), Label: fmt.Sprintf("volume %q in pool %q", volume.Name, volume.Pool)})
	}
	return users
}

// Find returns nil if the pool has no such volume.
func Find(rpc *libvirt.RPC, pool golibvirt.StoragePool, name string) (*Volume, error) {
	handle, err := rpc.StorageVolLookupByName(pool, name)
	if libvirt.HasCode(err, golibvirt.ErrNoStorageVol) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	return Read(rpc, handle)
}

// Read returns nil if the volume has gone.
func Read(rpc *libvirt.RPC, handle golibvirt.StorageVol) (*Volume, error) {
	text, err := rpc.StorageVolGetXMLDesc(handle, 0)
	if libvirt.IsNotFound(err) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	// A file's name can be in any encoding, and one such file must not hide all others.
	text = strings.ToValidUTF8(text, "\uFFFD")
	root, err := xmldef.ParseDump(text, "volume")
	if err != nil {
		return nil, err
	}
	volume := &Volume{
		StorageVol: handle, XML: maskCephKey(text), Type: xmldef.Attr(root, ".", "type"), Path: xmldef.Text(root, "target/path"),
		Format:  xmldef.Attr(root, "target/format", "type"),
		Backing: xmldef.Text(root, "backingStore/path"), BackingFormat: xmldef.Attr(root, "backingStore/format", "type"),
	}
	volume.Capacity, _ = xmldef.Bytes(xmldef.Text(root, "capacity"), xmldef.Attr(root, "capacity", "unit"))
	volume.Physical, _ = xmldef.Bytes(xmldef.Text(root, "physical"), xmldef.Attr(root, "physical", "unit"))
	if changed := xmldef.Text(root, "target/timestamps/ctime"); changed != "" && volume.Type == "file" {
		volume.stamp = fmt.Sprint(changed, " ", xmldef.Text(root, "target/timestamps/mtime"), " ", volume.Physical, " ", xmldef.Text(root, "allocation"))
	}
	return volume, nil
}

// maskCephKey hides the key that the name of a backing image on RBD can hold.
func maskCephKey(text string) string {
	if !strings.Contains(text, "<path>rbd:") {
		return text
	}
	return regexp.MustCompile(`(<path>rbd:[^<]*:key=)[^:<]+`).ReplaceAllString(text, "${1}********")
}

// List returns a pool's volumes, without those whose files were removed behind the daemon's back.
func List(rpc *libvirt.RPC, pool golibvirt.StoragePool) ([]*Volume, error) {
	volumes, _, err := readVolumes(rpc, pool, nil)
	return volumes, err
}

// readVolumes reads the named volumes, or else all. ghosts means that the daemon lists some that have no file.
func readVolumes(rpc *libvirt.RPC, pool golibvirt.StoragePool, names []string) (volumes []*Volume, ghosts bool, err error) {
	var handles []golibvirt.StorageVol
	if len(names) == 0 {
		if handles, _, err = rpc.StoragePoolListAllVolumes(pool, 1, 0); err != nil {
			return nil, false, err
		}
	}
	for _, name := range names {
		handle, err := rpc.StorageVolLookupByName(pool, name)
		if err == nil {
			handles = append(handles, handle)
		} else if !libvirt.HasCode(err, golibvirt.ErrNoStorageVol) {
			return nil, false, err
		}
	}
	for _, handle := range handles {
		volume, err := Read(rpc, handle)
		if err != nil && !errors.As(err, new(golibvirt.Error)) {
			return nil, false, err
		}
		if ghosts = ghosts || volume == nil; volume != nil {
			volumes = append(volumes, volume)
		}
	}
	return volumes, ghosts, nil
}

// WhenIdle is a Job that waits its turn behind the pool's other jobs, such as the copy of an interrupted run.
func WhenIdle(ctx context.Context, client *libvirt.Client, call func(*libvirt.RPC) error) (err error) {
	waited := poll.Until(ctx, time.Hour, time.Second, func() (bool, error) {
		err = client.Job(ctx, call)
		return !IsBusy(err), nil
	})
	if waited != nil && !errors.Is(waited, poll.ErrTimeout) {
		return waited
	}
	return err
}

// Delete removes a volume, if it is still there, also one that the daemon has not listed yet.
func Delete(ctx context.Context, client *libvirt.Client, volume golibvirt.StorageVol) error {
	remove := func(rpc *libvirt.RPC) error { return rpc.StorageVolDelete(volume, 0) }
	err := WhenIdle(ctx, client, remove)
	if !libvirt.HasCode(err, golibvirt.ErrNoStorageVol) {
		return err
	}
	pool, err := FindPool(ctx, client, volume.Pool)
	if pool == nil {
		return module.Refused(cmp.Or(err, fmt.Errorf("somebody has removed the pool %q meanwhile; run the task again", volume.Pool)))
	}
	if err := Refresh(ctx, client, pool); err != nil {
		return err
	}
	if err = WhenIdle(ctx, client, remove); libvirt.HasCode(err, golibvirt.ErrNoStorageVol) {
		return nil
	}
	return err
}
