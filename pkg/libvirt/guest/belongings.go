package guest

import (
	"cmp"
	"slices"

	"github.com/beevik/etree"
	golibvirt "github.com/digitalocean/go-libvirt"

	"github.com/brisk-virt/brisk.virt/pkg/libvirt"
	"github.com/brisk-virt/brisk.virt/pkg/libvirt/domainxml"
	"github.com/brisk-virt/brisk.virt/pkg/libvirt/storage"
	"github.com/brisk-virt/brisk.virt/pkg/libvirt/xmldef"
	"github.com/brisk-virt/brisk.virt/pkg/module"
)

// belongings is what the daemon keeps for a guest beside its definition, and may delete with it.
type belongings struct {
	saved                  bool
	snapshots, checkpoints []string
	// version is the daemon's. It is read only for a guest with an emulated TPM.
	version uint64
}

func readBelongings(rpc *libvirt.RPC, have *snapshot) (err error) {
	saved, savedErr := rpc.DomainHasManagedSaveImage(have.handle, 0)
	snapshots, _, snapshotsErr := rpc.DomainListAllSnapshots(have.handle, 1, uint32(golibvirt.DomainSnapshotListMetadata))
	checkpoints, _, checkpointsErr := rpc.DomainListAllCheckpoints(have.handle, 1, 0)
	for _, err := range []error{savedErr, snapshotsErr, checkpointsErr} {
		if err != nil && !libvirt.IsUnsupported(err) {
			return err
		}
	}
	have.saved = saved != 0
	for _, record := range snapshots {
		have.snapshots = append(have.snapshots, record.Name)
	}
	for _, record := range checkpoints {
		have.checkpoints = append(have.checkpoints, record.Name)
	}
	slices.Sort(have.snapshots)
	slices.Sort(have.checkpoints)
	if have.tpm() != nil {
		have.version, err = rpc.ConnectGetLibVersion()
	}
	return err
}

// find looks in the stored definition, and then in the running one.
func (s snapshot) find(path string) *etree.Element {
	for _, definition := range []*etree.Element{s.stored, s.live} {
		if definition != nil && definition.FindElement(path) != nil {
			return definition.FindElement(path)
		}
	}
	return nil
}

func (s snapshot) tpm() *etree.Element { return s.find("devices/tpm/backend[@type='emulator']") }

// tpmGoesWithGuest tells whether the daemon deletes a TPM's state along with the guest, unless a flag stops it.
func (s snapshot) tpmGoesWithGuest() bool {
	return s.tpm() != nil && s.tpm().SelectAttrValue("persistent_state", "no") != "yes"
}

// nvram names the file of UEFI variables, or is empty. If the daemon picks the firmware, the XML may give only part of the path.
func (s snapshot) nvram() string {
	unlisted := "nvram/" + s.handle.Name + "_VARS.fd"
	if element := s.find("os/nvram"); element != nil {
		return cmp.Or(element.Text(), storage.SourceOf(element.SelectElement("source")).String(), unlisted)
	} else if s.find("os[@firmware='efi']") != nil {
		return unlisted
	}
	return ""
}

func (s snapshot) tpmLoss() module.Change {
	return module.Changed("state of "+s.uuid(), nil, "tpm")
}

// recordLosses lists the snapshots and checkpoints that the daemon forgets with the guest.
func (s snapshot) recordLosses() (changes []module.Change) {
	if len(s.snapshots) > 0 {
		changes = append(changes, module.Changed(s.snapshots, nil, "snapshots"))
	}
	if len(s.checkpoints) > 0 {
		changes = append(changes, module.Changed(s.checkpoints, nil, "checkpoints"))
	}
	return changes
}

func (s snapshot) definitionLoss() []module.Change {
	definition := xmldef.Unmarked(s.stored)
	return domainxml.Removal(definition)
}
