package disk

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	"github.com/brisk-virt/brisk.virt/pkg/proxmox"
	"github.com/brisk-virt/brisk.virt/pkg/proxmox/property"
)

// snapshot is the VM and the one that is to get the disk. Each is nil if it is missing.
type snapshot struct {
	guest, target *proxmox.Guest
	storages      proxmox.Storages
	// storedISO is iso_image as the slot would name it.
	storedISO string
	// snapshots and sharing are only read for a volume that is to be destroyed or handed over.
	snapshots []*proxmox.Snapshot
	sharing   proxmox.Sharing
}

func (d *Wish) String() string { return fmt.Sprintf("%s of %s", d.key, d.vm) }

func (d *Wish) Locks() []string {
	return append(d.client.Locks(d.vm), d.client.Locks(proxmox.Selector{ID: d.targetVMID})...)
}

// volume is the VM's own volume in the slot, also while its removal awaits a restart.
func (d *Wish) volume(guest *proxmox.Guest) string {
	return guest.OwnVolume(d.key, cmp.Or(guest.Config[d.key], string(guest.Pending[d.key].Value)))
}

// importsUnconverted detects an import into a template that was cut short before it became a base volume.
func (d *Wish) importsUnconverted(guest *proxmox.Guest) bool {
	return d.importFrom != "" && guest.State == proxmox.Template && guest.PlainDisks()[d.key] != ""
}

func (d *Wish) Observe(ctx context.Context) (have snapshot, err error) {
	if have.guest, err = d.client.Inspect(ctx, d.vm); have.guest == nil {
		return have, err
	}
	value := have.guest.Config[d.key]
	present, _ := property.Drive().Parse(value)
	takesVolume := d.state == "absent"
	switch {
	case d.state == "moved" && d.targetVMID != 0:
		takesVolume = true
		have.target, err = d.client.Inspect(ctx, proxmox.Selector{ID: d.targetVMID})
	case d.state == "moved" && !d.isOnTarget(present):
		takesVolume = d.deleteMoved
		have.storages, err = d.client.Storages(ctx, have.guest.Node)
	case d.state == "present" && (value == "" || d.create == "forced" || d.importsUnconverted(have.guest)):
		have.storages, err = d.client.Storages(ctx, have.guest.Node, proxmox.Params{d.key: d.isoImage})
	case d.state == "present":
		have.storedISO, err = d.client.AsStored(ctx, have.guest, d.key, d.isoImage)
	case d.state == "resized":
		if size, _ := property.ParseSize(d.size, 1); size > present.Size() || strings.HasPrefix(d.size, "+") {
			err = d.client.RefreshSize(ctx, have.guest, d.key)
		}
	}
	volume := d.volume(have.guest)
	if err != nil || !takesVolume || volume == "" {
		return have, err
	}
	if have.snapshots, err = d.client.SnapshotsInFull(ctx, have.guest.Place); err == nil {
		have.sharing, err = d.client.Sharing(ctx, have.guest.Place, volume)
	}
	return have, err
}
