package xmldef

import (
	"strings"
	"uuid"

	"github.com/beevik/etree"

	"github.com/brisk-virt/brisk.virt/pkg/module"
)

// Mark is one kind of note in the <metadata> of a guest or a network. Each has its own namespace, since libvirt keeps only
// one element for each namespace.
type Mark string

const markNamespace = "https://github.com/brisk-virt/brisk.virt/"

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

func metadataOf(definition *etree.Element) []*etree.Element {
	if definition == nil {
		return nil
	}
	return definition.FindElements("metadata/*")
}

// OwnerMark says which fleet created the guest or the network.
const OwnerMark Mark = "fleet"

// Put adds the mark to a definition that lacks it, unless the text is empty.
func (m Mark) Put(definition *etree.Element, text string) {
	if text != "" {
		element := Ensure(definition, "metadata").CreateElement("brisk:" + string(m))
		element.CreateAttr("xmlns:brisk", m.Namespace())
		element.SetText(text)
	}
}

// Take removes the mark from a definition, and returns its text.
func (m Mark) Take(definition *etree.Element) string {
	element := m.In(definition)
	if element == nil {
		return ""
	}
	removeMetadata(element)
	return element.Text()
}

// Unmarked returns a copy of a definition, which may be nil, without any mark.
func Unmarked(definition *etree.Element) *etree.Element {
	if definition == nil {
		return nil
	}
	definition = definition.Copy()
	for _, element := range metadataOf(definition) {
		if strings.HasPrefix(element.NamespaceURI(), markNamespace) {
			removeMetadata(element)
		}
	}
	return definition
}

func removeMetadata(element *etree.Element) {
	metadata := element.Parent()
	if metadata.RemoveChild(element); len(metadata.ChildElements()) == 0 {
		metadata.Parent().RemoveChild(metadata)
	}
}

// Claim marks the definition of a new object with its owner, if there is one. The mark depends on the UUID, so Claim adds
// one if needed.
func Claim(definition *etree.Element, owner, host string) {
	if owner == "" {
		return
	}
	if strings.TrimSpace(Text(definition, "uuid")) == "" {
		Ensure(definition, "uuid").SetText(uuid.New().String())
	}
	OwnerMark.Put(definition, module.OwnerMark(owner, identity(definition, host)...))
}

// OwnerIn gives the fleet that a mark names, if it was made for this definition's object on this host.
func OwnerIn(mark string, definition *etree.Element, host string) string {
	if mark == "" {
		return ""
	}
	return module.OwnerIn(mark, identity(definition, host)...)
}

func identity(definition *etree.Element, host string) []string {
	return []string{host, definition.Tag, Text(definition, "name"), UUID(strings.TrimSpace(Text(definition, "uuid")))}
}
