package snapshots

import (
	"cmp"
	"errors"
	"fmt"
	"path"
	"strings"

	"github.com/beevik/etree"
	golibvirt "github.com/digitalocean/go-libvirt"

	"github.com/brisk-virt/brisk.virt/pkg/libvirt"
	"github.com/brisk-virt/brisk.virt/pkg/libvirt/domainxml"
	"github.com/brisk-virt/brisk.virt/pkg/libvirt/xmldef"
	"github.com/brisk-virt/brisk.virt/pkg/module"
)

// isCovered is false for a drive that the guest does not write to, and for one that its definition keeps out of snapshots.
func isCovered(drive *etree.Element) bool {
	return drive.SelectAttrValue("device", "disk") == "disk" && drive.SelectElement("source") != nil && drive.SelectAttrValue("snapshot", "") != "no" &&
		drive.SelectElement("readonly") == nil && drive.SelectElement("shareable") == nil && drive.SelectElement("transient") == nil
}

func targetOf(drive *etree.Element) string { return xmldef.Attr(drive, "target", "dev") }

// againstInternal says why the snapshot cannot be internal, or is empty.
func (s *Wish) againstInternal(have observed) string {
	for _, drive := range have.definition.FindElements("devices/disk") {
		if format := cmp.Or(xmldef.Attr(drive, "driver", "type"), "raw"); isCovered(drive) && format != "qcow2" {
			return fmt.Sprintf("disk %s is %s, and only qcow2 holds internal snapshots", targetOf(drive), format)
		}
	}
	const withQcow2Variables = 10_009_000
	usesFlash := have.definition.FindElement("os/loader[@type='pflash']") != nil && xmldef.Attr(have.definition, "os/loader", "stateless") != "yes"
	switch {
	case have.power == shutdown:
		if usesFlash && have.version < withQcow2Variables {
			return "libvirt takes no internal snapshot of a guest with this UEFI firmware"
		}
	case usesFlash && (have.version < withQcow2Variables || xmldef.Attr(have.definition, "os/nvram", "format") != "qcow2"):
		return "libvirt takes no internal snapshot of a running UEFI guest whose variables are not in qcow2"
	case s.quiesce || s.memory != nil && !*s.memory:
		return "an internal snapshot of a running guest always has its memory"
	}
	return ""
}

// choose picks the snapshot's type. By default it keeps the type of the current snapshot, since libvirt cannot delete or
// revert to snapshots in a mixed history.
func (s *Wish) choose(have observed) string {
	if s.kind != "" {
		return s.kind
	}
	for _, record := range have.records {
		if record.current {
			return record.kind()
		}
	}
	if s.againstInternal(have) != "" && have.version >= revertsExternal {
		return external
	}
	return internal
}

func (s *Wish) planTaking(plan *module.Plan, have observed) error {
	kind, active := s.choose(have), have.power != shutdown
	withMemory := active && (kind == internal || s.memory != nil && *s.memory)
	if reason := s.againstInternal(have); kind == internal && reason != "" {
		remedy := "set type: external"
		if have.version < revertsExternal {
			remedy += fmt.Sprintf(", which libvirt %s can take but not revert to", xmldef.Release(have.version))
		}
		return fmt.Errorf("%s; %s", reason, remedy)
	} else if !active && s.memory != nil && *s.memory {
		plan.Blocked = append(plan.Blocked, errors.New("the guest is not running, so it has no memory to save; start it, or leave memory out"))
	}
	definition, flags := etree.NewElement("domainsnapshot"), golibvirt.DomainSnapshotCreateAtomic
	definition.CreateElement("name").SetText(s.name)
	if s.description != "" {
		definition.CreateElement("description").SetText(s.description)
	}
	overlays, err := s.listDisks(plan, have, definition, kind)
	if err != nil {
		return err
	}
	switch {
	case kind == internal:
	case withMemory:
		file := path.Join(path.Dir(overlays[0].After.(string)), s.guest+"."+s.name+".memory")
		xmldef.Add(definition, "memory", "snapshot", external, "file", file)
		s.guardFile(plan, have, file)
		overlays = append(overlays, module.Changed(nil, file, "files", "memory"))
	case active && s.quiesce:
		flags |= golibvirt.DomainSnapshotCreateDiskOnly | golibvirt.DomainSnapshotCreateQuiesce
	default:
		flags |= golibvirt.DomainSnapshotCreateDiskOnly
	}
	if kind == external && have.version < revertsExternal {
		plan.Warnings = append(plan.Warnings, fmt.Sprintf("libvirt %s cannot revert to an external snapshot, which needs 9.9", xmldef.Release(have.version)))
	} else if _, written := leftOut(definition, have.definition); kind == external && len(written) > 0 {
		plan.Warnings = append(plan.Warnings, fmt.Sprintf("it leaves out disk %s, so libvirt cannot safely revert to it", targetOf(written[0])))
	}
	plan.Add("take", s.client.Step(func(rpc *libvirt.RPC) error {
		_, err := rpc.DomainSnapshotCreateXML(*have.guest, xmldef.Format(definition), uint32(flags))
		return err
	}), append(overlays, module.Changed(absent, present, "state"))...)
	return nil
}

// listDisks says for each drive what becomes of it. An overlay is named after the guest and the target, so that names do not grow with the chain.
func (s *Wish) listDisks(plan *module.Plan, have observed, definition *etree.Element, kind string) (overlays []module.Change, err error) {
	disks, covered := definition.CreateElement("disks"), 0
	for _, drive := range have.definition.FindElements("devices/disk") {
		entry := xmldef.Add(disks, "disk", "name", targetOf(drive), "snapshot", map[bool]string{true: kind, false: "no"}[isCovered(drive)])
		if !isCovered(drive) {
			continue
		}
		if covered++; kind == internal {
			continue
		}
		file := xmldef.Attr(drive, "source", "file")
		if image := have.usage.VolumeAt(imageOf(drive)); file == "" && image != nil && image.Type == "file" {
			file = image.Path
		} else if file == "" {
			return nil, fmt.Errorf("disk %s is no file, so there is no folder for its overlay; use the storage's own snapshots", targetOf(drive))
		}
		file = path.Join(path.Dir(file), strings.Join([]string{s.guest, targetOf(drive), s.name, "qcow2"}, "."))
		xmldef.Add(entry, "driver", "type", "qcow2")
		xmldef.Add(entry, "source", "file", file)
		s.guardFile(plan, have, file)
		overlays = append(overlays, module.Changed(nil, file, "files", targetOf(drive)))
	}
	if covered == 0 {
		return nil, errors.New("the guest has no disk that it writes to, so there is nothing to keep")
	}
	if domainxml.IsEFI(have.definition) && xmldef.Attr(have.definition, "os/nvram", "format") != "qcow2" || have.definition.FindElement("devices/tpm") != nil {
		plan.Warnings = append(plan.Warnings, "it holds neither the guest's UEFI variables nor the state of a TPM")
	}
	return overlays, nil
}

// guardFile blocks the plan if a file that the snapshot would make exists. libvirt would overwrite the one for the memory.
func (s *Wish) guardFile(plan *module.Plan, have observed, file string) {
	if have.usage.Has(file) {
		plan.Blocked = append(plan.Blocked, fmt.Errorf("%s exists, as after a snapshot that was interrupted or forgotten; choose another name, or delete that file if no disk needs it", file))
	}
}
