// Package disk manages one drive of a VM.
package disk

import (
	"errors"
	"fmt"
	"strings"

	"github.com/brisk-virt/brisk.virt/pkg/argspec"
	"github.com/brisk-virt/brisk.virt/pkg/module"
	"github.com/brisk-virt/brisk.virt/pkg/proxmox"
	"github.com/brisk-virt/brisk.virt/pkg/proxmox/property"
)

// Wish is what a task wants of one drive of a VM.
type Wish struct {
	vm                                          proxmox.Selector
	key, state, create                          string
	storage, size, format, importFrom, isoImage string
	targetStorage, targetDisk                   string
	targetVMID                                  int
	// Timeout is the option timeout.
	Timeout            int
	bwlimit            *int
	deleteMoved, force bool
	options            []driveOption

	client *proxmox.Client
	run    *module.Run
	// wanted holds the drive options that the task sets.
	wanted property.Items
}

func (d *Wish) Spec() argspec.Spec {
	if d.options == nil {
		d.options = driveOptions()
	}
	spec := argspec.Spec{
		Options: []argspec.Option{
			{Name: "disk", Into: &d.key, Required: true, Doc: "The slot, as in C(scsi0), C(virtio1), C(sata2), C(ide3), C(efidisk0) or C(unused0)."},
			{Name: "state", Into: &d.state, Default: "present", Choices: []any{"present", "resized", "detached", "moved", "absent"},
				Doc: "V(present) makes the drive or sets its options. V(resized) grows it to O(size). V(moved) takes it to O(target_storage) or O(target_vmid).\n\n" +
					"V(detached) keeps the volume as C(unusedN). V(absent) destroys it."},
			{Name: "create", Into: &d.create, Default: "regular", Choices: []any{"disabled", "regular", "forced"},
				Doc: "When V(present) makes a disk. V(disabled) never makes one, and V(regular) makes one if the slot is empty. " +
					"V(forced) makes one on every run, and keeps the old disk as C(unusedN)."},
			{Name: "storage", Into: &d.storage, Doc: "The storage for a new disk."},
			{Name: "size", Into: &d.size, AnyScalar: true, Doc: "For a new disk, GiB as in C(32), or with a unit as in C(512M); C(cloudinit) makes the cloud-init drive.\n\n" +
				"For V(resized), the size with a unit, as in C(40G); a bare number is bytes, and is refused under 1 MiB. C(+8G) adds that much on every run."},
			{Name: "format", Into: &d.format, Choices: []any{"raw", "cow", "qcow", "qed", "qcow2", "vmdk", "cloop"}, Doc: "The format of a disk that is made, imported or moved."},
			{Name: "import_from", Into: &d.importFrom, Doc: "An image of which the new disk is a copy, as in C(local:import/debian.qcow2). A path needs C(root@pam) with a password."},
			{Name: "iso_image", Into: &d.isoImage, Doc: "With O(media=cdrom), what is in the drive: an image as in C(local:iso/a.iso), C(none), or C(cdrom) for the node's own drive."},
			{Name: "target_storage", Into: &d.targetStorage, Doc: "The storage to which V(moved) copies the disk."},
			{Name: "delete_moved", Into: &d.deleteMoved, Doc: "Destroys the original after a move to O(target_storage), instead of keeping it as C(unusedN)."},
			{Name: "bwlimit", Into: &d.bwlimit, Doc: "The most KiB/s that a move may use."},
			{Name: "target_vmid", Into: &d.targetVMID, Doc: "The VM, on the same node, to which V(moved) hands the disk."},
			{Name: "target_disk", Into: &d.targetDisk, Doc: "The slot of O(target_vmid), which must be empty. By default the same as O(disk)."},
			{Name: "force", Into: &d.force, Default: false, Doc: "Lets a volume be destroyed or handed over although another guest has attached it."},
			{Name: "timeout", Into: &d.Timeout, Default: 600, Doc: "Seconds to wait for an import, a move or any other operation."},
		},
		RequiredIf: []argspec.RequiredIf{{Option: "create", Value: "forced", Requires: []string{"storage"}}, {Option: "state", Value: "resized", Requires: []string{"size"}}},
		RequiredBy: map[string][]string{"target_disk": {"target_vmid"}, "iso_image": {"media"}},
		MutuallyExclusive: [][]string{{"target_vmid", "target_storage"}, {"import_from", "size"},
			{"mbps", "mbps_rd"}, {"mbps", "mbps_wr"}, {"iops", "iops_rd"}, {"iops", "iops_wr"}},
	}
	for i := range d.options {
		option := &d.options[i]
		spec.Options = append(spec.Options, argspec.Option{Name: option.name, Into: &option.value, Type: option.kind, Choices: option.choices, Doc: option.doc})
		if option.needs != "" {
			spec.RequiredBy[option.name] = []string{option.needs}
		}
	}
	return argspec.Join(d.vm.Spec(), spec)
}

func (d *Wish) Check(run *module.Run) (err error) {
	if err := d.vm.Check(); err != nil {
		return err
	}
	if err := d.checkOptions(); err != nil {
		return fmt.Errorf("%s: %w", d.vm, err)
	}
	d.run = run
	if d.wanted, err = d.driveItems(); err != nil {
		return fmt.Errorf("%s: %w", d, err)
	}
	return nil
}

func (d *Wish) On(client *proxmox.Client) module.Job {
	d.client = client.WithTimeout(d.Timeout)
	return module.NewJob(d.run, d)
}

func isSlot(key string) bool { return property.IsDrive(key) || isUnused(key) }

func isUnused(key string) bool { return property.Family(key) == "unused" }

func (d *Wish) checkOptions() error {
	for name, word := range map[string]*string{"disk": &d.key, "storage": &d.storage, "size": &d.size, "import_from": &d.importFrom,
		"iso_image": &d.isoImage, "target_storage": &d.targetStorage, "target_disk": &d.targetDisk} {
		*word = strings.TrimSpace(*word)
		if err := property.CheckItem(*word); err != nil {
			return fmt.Errorf("%s: %w", name, err)
		}
	}
	if d.targetDisk == "" {
		d.targetDisk = d.key
	}
	for _, key := range []string{d.key, d.targetDisk} {
		if !isSlot(key) {
			return fmt.Errorf("%q is not a disk slot; they are ide0-3, sata0-5, scsi0-30, virtio0-15, efidisk0, tpmstate0 and unused0-255", key)
		}
	}
	switch {
	case isUnused(d.key) && (d.state == "present" || d.state == "resized"):
		return fmt.Errorf("%s is not attached, so it can only be moved or removed; attach its volume with proxmox_kvm first", d.key)
	case d.state == "moved" && d.targetStorage == "" && d.targetVMID == 0:
		return errors.New("state moved needs target_storage or target_vmid")
	case d.isoImage != "" && d.options[0].value != "cdrom":
		return errors.New("iso_image needs media: cdrom")
	}
	return nil
}
