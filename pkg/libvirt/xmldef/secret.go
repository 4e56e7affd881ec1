package xmldef

import (
	"encoding/xml"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/beevik/etree"

	"github.com/brisk-virt/brisk.virt/pkg/module"
)

// mask is what module.Keep takes for any stored value.
const mask = "********"

// ownTextKey stands for an element's text where an attribute's name is expected.
const ownTextKey = ""

// isSecret tells from its place in a definition whether an attribute, or the element's text, is a secret.
func isSecret(element *etree.Element, key string) bool {
	switch {
	case element == nil:
		return false
	case key == "query" && element.Tag == "source":
		return true // a signed URL has its credentials there
	case key != ownTextKey && key != "value":
		// Outside metadata, libvirt uses the word for references to its own store of secrets.
		return isSecretLabel(key) && (key != "secret" || isBelow(element, "metadata")) || !isLabel(key) && inSecretMetadata(element)
	case element.Tag == "arg" && isBelow(element, "commandline"):
		value := element.SelectAttrValue("value", "")
		return !strings.HasPrefix(value, "-") || strings.ContainsAny(value, "=, ")
	}
	return inSecret(element)
}

// isLabel tells whether an attribute only names what an element holds.
func isLabel(key string) bool { return key == "name" || key == "key" || key == "type" }

func inSecretMetadata(element *etree.Element) bool {
	return isBelow(element, "metadata") && inSecret(element)
}

func inSecret(element *etree.Element) bool {
	for ; element != nil; element = element.Parent() {
		if holdsSecrets(element) {
			return true
		}
	}
	return false
}

// holdsSecrets tells whether the values in and below an element are secrets. Firmware strings and
// environments are how guests are given credentials.
func holdsSecrets(element *etree.Element) bool {
	switch element.Tag {
	case "cookie", "oemStrings", "initenv":
		return true
	case "env":
		return isBelow(element, "commandline")
	case "option":
		if element.SelectAttrValue("name", "") == "key" { // Ceph's
			return true
		}
	case "sysinfo":
		return element.SelectAttrValue("type", "") == "fwcfg"
	case "value":
		if hasSecretLabel(element.Parent()) {
			return true
		}
	}
	return isSecretLabel(element.Tag) || isSecretLabel(element.SelectAttrValue("name", "")) || isSecretLabel(element.SelectAttrValue("key", ""))
}

// hasSecretLabel detects a secret in a pair such as <var><name>API_TOKEN</name><value>…</value></var>. An element with many
// children does not count as a pair.
func hasSecretLabel(pair *etree.Element) bool {
	const mostParts = 20
	return pair != nil && len(pair.Child) <= mostParts && slices.ContainsFunc(pair.ChildElements(), func(label *etree.Element) bool {
		return isLabel(label.Tag) && isSecretLabel(ownText(label))
	})
}

func isSecretLabel(label string) bool {
	plain := strings.ReplaceAll(strings.ReplaceAll(strings.ToLower(label), "-", ""), "_", "")
	return module.IsSecretName(label) || slices.Contains([]string{"userdata", "vendordata", "cloudinit", "ignition"}, plain)
}

func isBelow(element *etree.Element, tag string) bool {
	for element = element.Parent(); element != nil; element = element.Parent() {
		if element.Tag == tag {
			return true
		}
	}
	return false
}

// Conceal masks the secrets in the text of a definition, and leaves the rest as it is written. Malformed XML is hidden
// whole, since its secrets cannot be located.
func Conceal(text string) string {
	if strings.TrimSpace(text) == "" || isFileName(text) {
		return text
	} else if len(text) > MaxBytes {
		return module.Hidden
	}
	// What follows a value can make it a secret, so the tree must be whole before any is judged.
	var pieces []piece
	if _, err := scan(text, func(token xml.Token, raw string, element *etree.Element) {
		pieces = append(pieces, piece{token, raw, element})
	}); err != nil {
		return module.Hidden
	}
	var shown strings.Builder
	for _, each := range pieces {
		shown.WriteString(each.concealed())
	}
	return shown.String()
}

// piece is a token as it is written, with the innermost open element. Only the token's type is valid.
type piece struct {
	token   xml.Token
	raw     string
	element *etree.Element
}

var attributePattern = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`([^\s=<]+)\s*=\s*("[^"]*"|'[^']*')`) })

func (p piece) concealed() string {
	switch p.token.(type) {
	case xml.StartElement:
		return attributePattern().ReplaceAllStringFunc(p.raw, p.concealAttribute)
	case xml.CharData:
		if strings.TrimSpace(p.raw) != "" && isSecret(p.element, ownTextKey) {
			return mask
		}
	case xml.Comment:
		// People keep old passwords and whole elements in comments.
		return "<!-- " + mask + " -->"
	}
	return p.raw
}

func (p piece) concealAttribute(pair string) string {
	name, value, _ := strings.Cut(pair, "=")
	name, value = strings.TrimSpace(name), strings.TrimSpace(value)
	if len(value) == len(`""`) || strings.HasPrefix(name, "xmlns") || !isSecret(p.element, name[strings.LastIndex(name, ":")+1:]) {
		return pair
	}
	return name + "=" + value[:1] + mask + value[:1]
}

// Shown gives a dump as a result may hold it.
func Shown(run *module.Run, text string) string {
	if run.Reveals() {
		return text
	}
	return Conceal(text)
}

// eachValue visits the attributes and the text of an element and of all below it, in the order of the document.
func eachValue(element *etree.Element, visit func(element *etree.Element, key, value string)) {
	for _, attr := range element.Attr {
		if !isDeclaration(attr) {
			visit(element, attr.FullKey(), attr.Value)
		}
	}
	if text := ownText(element); text != "" {
		visit(element, ownTextKey, text)
	}
	for child := range element.ChildElementsSeq() {
		eachValue(child, visit)
	}
}

// Masked returns a copy of a definition with masks for its secrets.
func Masked(definition *etree.Element) *etree.Element {
	definition = definition.Copy()
	eachValue(definition, func(element *etree.Element, key, value string) {
		masked := module.Redact(value)
		if strings.TrimSpace(value) != "" && isSecret(element, key[strings.LastIndex(key, ":")+1:]) {
			masked = mask
		}
		switch {
		case masked == value:
		case key == ownTextKey:
			element.Child = slices.DeleteFunc(element.Child, func(token etree.Token) bool { _, isText := token.(*etree.CharData); return isText })
			element.ReindexChildren()
			element.SetText(masked)
		default:
			element.CreateAttr(key, masked)
		}
	})
	return definition
}

// Scrub masks the secrets of some definitions, which may be nil, in an error. libvirt and QEMU quote what they reject.
func Scrub(err error, definitions ...*etree.Element) error {
	if err == nil {
		return nil
	}
	var secrets []string
	for _, definition := range definitions {
		if definition == nil {
			continue
		}
		eachValue(definition, func(element *etree.Element, key, value string) {
			// Masking a value as short as "on" would deface the message and give the value away.
			if value = strings.Join(strings.Fields(value), " "); len(value) > 3 && isSecret(element, key) {
				// QEMU's command line has each comma twice.
				secrets = append(secrets, value, strings.ReplaceAll(value, ",", ",,"))
			}
		})
	}
	slices.SortFunc(secrets, func(a, b string) int { return len(b) - len(a) })
	text := err.Error()
	for _, secret := range secrets {
		text = strings.ReplaceAll(text, secret, mask)
	}
	return scrubbed{err, text}
}

type scrubbed struct {
	cause error
	text  string
}

func (s scrubbed) Error() string { return s.text }
func (s scrubbed) Unwrap() error { return s.cause }
