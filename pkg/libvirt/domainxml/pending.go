package domainxml

import (
	"bytes"
	"cmp"
	"compress/gzip"
	"encoding/base64"
	"io"
	"slices"
	"strings"

	"github.com/beevik/etree"
	golibvirt "github.com/digitalocean/go-libvirt"

	"github.com/brisk-virt/brisk.virt/pkg/libvirt"
	"github.com/brisk-virt/brisk.virt/pkg/libvirt/xmldef"
	"github.com/brisk-virt/brisk.virt/pkg/module"
)

// Running is an active guest.
type Running struct {
	Live, Stored *etree.Element
	// HostModel is the model that a stored host-model processor would get at a start, if known.
	HostModel string
	// ObeysBalloon means that the guest is known to have a driver for the balloon.
	ObeysBalloon bool
	// KeepsSurplus means that the guest has been seen to stay above the memory that it was last asked to keep to.
	KeepsSurplus bool
}

// Pending lists where the running guest differs from a definition that is stored or about to be. Starting a guest adds many
// details to the live XML and resolves others. So that XML alone shows neither what has been removed since, nor what a
// resolved value came from. Pending also compares with the definition that the guest was started with, which shows both.
func (r Running) Pending(definition *etree.Element) []module.Change {
	definition = xmldef.Unmarked(definition)
	rule := liveRules(definition)
	have, want := rule.Read(r.Live), rule.Read(definition)
	r.forgetResolved(have, want)
	changes := slices.Concat(xmldef.Changes(have, want), r.sinceStart(definition), r.pendingMemory(definition), r.replacedDisks())
	seen := map[string]bool{}
	return slices.DeleteFunc(changes, func(change module.Change) bool {
		repeated := seen[change.Path[0]]
		seen[change.Path[0]] = true
		return repeated
	})
}

// forgetResolved drops what starting a guest replaces with something more exact.
func (r Running) forgetResolved(live, want *xmldef.Node) {
	if cpu := want.Child("cpu"); cpu.Attr("mode") == "host-model" && live.Child("cpu").Attr("mode") == "" &&
		(r.HostModel == "" || r.HostModel == live.Child("cpu", "model").Content()) {
		cpu.Set("mode", "")
		remove(cpu, func(child *node) bool { return child.Name == "model" })
	}
	// libvirt 9.0 picks the firmware at each start.
	if os := want.Child("os"); os.Attr("firmware") != "" && live.Child("os").Attr("firmware") == "" &&
		(os.Attr("firmware") == "efi") == (live.Child("os", "loader").Attr("type") == "pflash") {
		os.Set("firmware", "")
		remove(os, func(child *node) bool { return child.Name == "firmware" || child.Name == "loader" })
	}
	onNetwork := map[string]bool{}
	for _, nic := range want.Child("devices").All("interface") {
		onNetwork[nicKey(nic)] = nic.Attr("type") == "network"
	}
	for _, nic := range live.Child("devices").All("interface") {
		if onNetwork[nicKey(nic)] && nic.Child("source").Attr("network") != "" {
			nic.Set("type", "network")
		}
	}
}

// sinceStart lists what the definition has changed since the start, unless the running guest has been changed to match.
func (r Running) sinceStart(definition *etree.Element) []module.Change {
	started := r.started()
	if xmldef.Format(xmldef.Unmarked(started)) == xmldef.Format(definition) {
		return nil // This is the usual case, and the comparison is slow.
	}
	rule := storedRules(definition)
	before, want, live := rule.Read(withoutSecrets(started)), rule.Read(withoutSecrets(definition)), rule.Read(withoutSecrets(r.Live))
	unapplied := xmldef.Changes(live, want)
	return slices.DeleteFunc(xmldef.Changes(before, want), func(change module.Change) bool {
		path := change.Path[0]
		switch top, _, _ := strings.Cut(path, "/"); top {
		case "title", "description", "metadata", "currentMemory":
			return true
		case "cpu", "os":
			return false
		}
		return !slices.ContainsFunc(unapplied, func(other module.Change) bool { return other.Path[0] == path })
	})
}

// started is the definition that the guest was started with, as far as that is known.
func (r Running) started() *etree.Element {
	return cmp.Or(unpack(ofThisRun(startedMark, r.Live, r.Stored)), r.Stored)
}

// NoteStart saves the stored definition in the running guest's metadata, before another is stored. The note disappears when
// the guest stops.
func (r Running) NoteStart(rpc *libvirt.RPC, guest golibvirt.Domain) error {
	if ofThisRun(startedMark, r.Live, r.Stored) != "" {
		return nil
	}
	// The note is compressed, so that tools which search the live XML find no devices in it.
	var packed bytes.Buffer
	writer := gzip.NewWriter(&packed)
	_, _ = io.WriteString(writer, xmldef.Format(withoutSecrets(r.Stored))) // a buffer takes everything
	_ = writer.Close()
	return SetMark(startedMark, rpc, guest, base64.StdEncoding.EncodeToString(packed.Bytes()), golibvirt.DomainAffectLive)
}

// unpack decodes a note. It returns nil if the text is not a valid one.
func unpack(note string) *etree.Element {
	reader, err := gzip.NewReader(base64.NewDecoder(base64.StdEncoding, strings.NewReader(note)))
	if err != nil {
		return nil
	}
	text, _ := io.ReadAll(io.LimitReader(reader, xmldef.MaxBytes))
	definition, _ := xmldef.ParseDump(string(text), "domain")
	return definition
}

func withoutSecrets(definition *etree.Element) *etree.Element {
	return xmldef.Masked(xmldef.Unmarked(definition))
}

// openDisks names each disk of a running guest by its target and libvirt's number for its open image.
func openDisks(live *etree.Element) map[string]string {
	disks := map[string]string{}
	for _, disk := range live.FindElements("devices/disk") {
		target := xmldef.Attr(disk, "target", "dev")
		disks[target] = target + ":" + xmldef.Attr(disk, "source", "index")
	}
	return disks
}

// NoteReplaced records that a running guest's disk is about to get a new file, while the guest keeps the old one open.
func NoteReplaced(rpc *libvirt.RPC, guest golibvirt.Domain, target string) error {
	dump, err := rpc.DomainGetXMLDesc(guest, 0)
	if err != nil {
		return err
	}
	live, err := xmldef.ParseDump(dump, "domain")
	if err != nil {
		return err
	}
	noted := append(strings.Fields(replacedMark.Text(live)), openDisks(live)[target])
	return SetMark(replacedMark, rpc, guest, strings.Join(slices.Compact(slices.Sorted(slices.Values(noted))), " "), golibvirt.DomainAffectLive)
}

func (r Running) replacedDisks() (changes []module.Change) {
	open := openDisks(r.Live)
	for disk := range strings.FieldsSeq(ofThisRun(replacedMark, r.Live, r.Stored)) {
		if target, _, _ := strings.Cut(disk, ":"); open[target] == disk {
			changes = append(changes, module.Changed("old", "new", "the new content of disk "+target))
		}
	}
	return changes
}
