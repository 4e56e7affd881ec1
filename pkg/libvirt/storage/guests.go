package storage

import (
	"fmt"
	"slices"
	"strings"

	"github.com/beevik/etree"
	golibvirt "github.com/digitalocean/go-libvirt"

	"github.com/brisk-virt/brisk.virt/pkg/libvirt"
	"github.com/brisk-virt/brisk.virt/pkg/libvirt/xmldef"
	"github.com/brisk-virt/brisk.virt/pkg/module"
)

// Disk is one use that a guest makes of a file, a volume or a folder.
type Disk struct {
	Guest golibvirt.Domain
	// Target is the guest's name for the device, such as vda. It is empty for what is no disk of its present definition.
	Target string
	Source
	// Format is the one in which the guest opens it, if its definition tells.
	Format string
	// Live means that the guest is running with it now, and Saved that it is suspended to disk with it.
	Live, Saved bool
	// Snapshot names the snapshot that needs it.
	Snapshot string
	// Written means that the guest writes to it, unlike a CD, a kernel or a backing image. Private means Written and not
	// shareable.
	Written, Private bool
	// Made means an overlay or a memory file that the Snapshot itself made.
	Made bool
	// Share means a folder that the guest mounts.
	Share bool
}

// User names the guest in a message.
func (d Disk) User() string {
	if d.Snapshot != "" {
		return fmt.Sprintf("snapshot %q of guest %q", d.Snapshot, d.Guest.Name)
	}
	return fmt.Sprintf("guest %q", d.Guest.Name)
}

// GuestUsers names the guests behind the disks.
func GuestUsers(disks []Disk) (users []module.User) {
	for _, disk := range disks {
		user := libvirt.GuestUser(disk.Guest.Name, disk.Live)
		if user.Label = disk.User(); disk.Snapshot != "" || disk.Saved {
			user.Ref = libvirt.GuestRecordsRef(disk.Guest.Name)
		}
		users = append(users, user)
	}
	return users
}

func (u *Usage) readGuests(rpc *libvirt.RPC) error {
	for _, kind := range []struct {
		filter golibvirt.ConnectListAllDomainsFlags
		read   func(*libvirt.RPC, golibvirt.Domain) error
	}{
		{0, u.readDefinitions},
		{golibvirt.ConnectListDomainsManagedsave, u.readSavedState},
		{golibvirt.ConnectListDomainsHasSnapshot, u.readSnapshots},
	} {
		guests, _, err := rpc.ConnectListAllDomains(1, kind.filter)
		if u.blind = libvirt.IsUnsupported(err); u.blind {
			return nil // a connection to the storage driver alone
		} else if err != nil {
			return err
		}
		for _, guest := range guests {
			if err := kind.read(rpc, guest); err != nil && !libvirt.IsNotFound(err) && !libvirt.IsUnsupported(err) {
				return err
			}
		}
	}
	return nil
}

func (u *Usage) readDefinitions(rpc *libvirt.RPC, guest golibvirt.Domain) error {
	views := []golibvirt.DomainXMLFlags{golibvirt.DomainXMLInactive}
	if guest.ID >= 0 {
		views = append(views, 0)
	}
	for _, view := range views {
		text, err := rpc.DomainGetXMLDesc(guest, view)
		if err != nil {
			return err
		}
		root, err := xmldef.ParseDump(text, "domain")
		if err != nil {
			return err
		}
		u.addGuest(root, Disk{Guest: guest, Live: view == 0})
	}
	return nil
}

func (u *Usage) readSavedState(rpc *libvirt.RPC, guest golibvirt.Domain) error {
	text, err := rpc.DomainManagedSaveGetXMLDesc(guest, 0)
	// The guest may have been resumed since. A saved state that the daemon cannot read can never be resumed, so it is
	// skipped too.
	if libvirt.HasCode(err, golibvirt.ErrOperationInvalid, golibvirt.ErrOperationFailed, golibvirt.ErrSystemError) {
		return nil
	} else if err != nil {
		return err
	}
	root, err := xmldef.ParseDump(text, "domain")
	if err == nil {
		u.addGuest(root, Disk{Guest: guest, Saved: true})
	}
	return err
}

func (u *Usage) readSnapshots(rpc *libvirt.RPC, guest golibvirt.Domain) error {
	snapshots, _, err := rpc.DomainListAllSnapshots(guest, 1, 0)
	if err != nil {
		return err
	}
	for _, snapshot := range snapshots {
		text, err := rpc.DomainSnapshotGetXMLDesc(snapshot, 0)
		if libvirt.HasCode(err, golibvirt.ErrNoDomainSnapshot) {
			continue
		} else if err != nil {
			return err
		}
		root, err := xmldef.ParseDump(text, "domainsnapshot")
		if err != nil {
			return err
		}
		template := Disk{Guest: guest, Snapshot: snapshot.Name}
		for _, definition := range slices.Concat(root.SelectElements("domain"), root.SelectElements("inactiveDomain")) {
			u.addGuest(definition, template)
		}
		template.Made = true
		for _, element := range slices.Concat(root.FindElements("disks/disk"), root.FindElements("revertDisks/disk")) {
			u.addDisk(element, template)
		}
		u.add(template, Source{Path: xmldef.Attr(root, "memory", "file")})
	}
	return nil
}

func (u *Usage) add(disk Disk, source Source) {
	if disk.Source = source; source != (Source{}) {
		u.Disks = append(u.Disks, disk)
	}
}

func (u *Usage) addGuest(root *etree.Element, template Disk) {
	for _, element := range root.FindElements("devices/disk") {
		u.addDisk(element, template)
	}
	for _, element := range root.FindElements("devices/filesystem/source") {
		share := template
		share.Share = element.SelectAttr("dir") != nil
		u.add(share, SourceOf(element))
	}
	for path := range strings.FieldsSeq("os/kernel os/initrd os/dtb os/loader os/nvram os/acpi/table devices/memory/source/path") {
		for _, element := range root.FindElements(path) {
			u.add(template, Source{Path: strings.TrimSpace(element.Text())})
			u.add(template, SourceOf(element.SelectElement("source")))
		}
	}
	// QEMU's own arguments can name any file, as in file=/srv/a.img,format=raw or in JSON.
	for _, argument := range root.FindElements("commandline/arg") {
		for word := range strings.FieldsFuncSeq(xmldef.Attr(argument, ".", "value"), func(r rune) bool { return strings.ContainsRune(`,="`, r) }) {
			if strings.HasPrefix(word, "/") {
				u.add(template, Source{Path: word})
			}
		}
	}
}

// addDisk also adds the backing images, data file and mirror that the element spells out.
func (u *Usage) addDisk(element *etree.Element, template Disk) {
	if template.Snapshot == "" && !template.Saved {
		template.Target = xmldef.Attr(element, "target", "dev")
	}
	for _, source := range element.FindElements(".//source") {
		disk, parent := template, source.Parent()
		if disk.Format = xmldef.Attr(parent, "format", "type"); parent == element {
			disk.Format = xmldef.Attr(element, "driver", "type")
		}
		disk.Written = (parent == element || parent.Tag == "mirror") && element.SelectElement("readonly") == nil
		disk.Private = disk.Written && parent == element && element.SelectAttrValue("device", "disk") == "disk" &&
			element.SelectElement("shareable") == nil
		disk.Share = source.SelectAttr("dir") != nil
		u.add(disk, SourceOf(source))
	}
}
