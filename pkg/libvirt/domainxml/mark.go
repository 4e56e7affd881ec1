package domainxml

import (
	"strings"

	"github.com/beevik/etree"
	golibvirt "github.com/digitalocean/go-libvirt"

	"github.com/brisk-virt/brisk.virt/pkg/libvirt"
)

// Mark is one kind of note in a guest's <metadata>. Each has a namespace, since libvirt keeps one element of each.
type Mark string

const markNamespace = "https://github.com/brisk-virt/brisk.virt/"

const (
	// DisksMark says which image the last definition's XML gave for each disk.
	DisksMark Mark = "disks"
	// RewritesMark lists how libvirt's spelling of the definition differs from that XML.
	RewritesMark Mark = "rewrites"
	// startedMark holds the definition that a running guest was started with, once another is stored.
	startedMark Mark = "started"
	// replacedMark lists the disks whose files were replaced while the running guest has them open.
	replacedMark Mark = "replaced"
)

// Namespace is the URI of the mark's element.
func (m Mark) Namespace() string { return markNamespace + string(m) }

// In finds the mark in a definition. Either may be nil.
func (m Mark) In(definition *etree.Element) *etree.Element {
	for _, element := range metadataOf(definition) {
		if element.NamespaceURI() == m.Namespace() {
			return element
		}
	}
	return nil
}

// Text is the content of the mark in a definition, or "".
func (m Mark) Text(definition *etree.Element) string {
	if element := m.In(definition); element != nil {
		return element.Text()
	}
	return ""
}

// ofThisRun reads a mark of the running guest. One that is stored too was copied from an earlier run's dump.
func (m Mark) ofThisRun(live, stored *etree.Element) string {
	if text := m.Text(live); text != m.Text(stored) {
		return text
	}
	return ""
}

// Set writes the mark, whose text needs no escaping, into the stored or the running definition.
func (m Mark) Set(rpc *libvirt.RPC, guest golibvirt.Domain, text string, where golibvirt.DomainModificationImpact) error {
	element := "<" + string(m) + ">" + text + "</" + string(m) + ">"
	return rpc.DomainSetMetadata(guest, int32(golibvirt.DomainMetadataElement),
		golibvirt.OptString{element}, golibvirt.OptString{"brisk"}, golibvirt.OptString{m.Namespace()}, where)
}

// Unmarked returns a copy of a definition, which may be nil, without any mark.
func Unmarked(definition *etree.Element) *etree.Element {
	if definition == nil {
		return nil
	}
	definition = definition.Copy()
	for _, element := range metadataOf(definition) {
		if metadata := element.Parent(); strings.HasPrefix(element.NamespaceURI(), markNamespace) {
			if metadata.RemoveChild(element); len(metadata.ChildElements()) == 0 {
				definition.RemoveChild(metadata)
			}
		}
	}
	return definition
}

func metadataOf(definition *etree.Element) []*etree.Element {
	if definition == nil {
		return nil
	}
	return definition.FindElements("metadata/*")
}
