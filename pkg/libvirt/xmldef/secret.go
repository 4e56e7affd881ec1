package xmldef

import (
	"encoding/xml"
	"regexp"
	"slices"
	"strings"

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
	case key != ownTextKey && key != "value":
		// Outside metadata, libvirt uses the word for references to its own store of secrets.
		return module.IsSecretName(key) && (key != "secret" || isBelow(element, "metadata"))
	case element.Tag == "arg" && isBelow(element, "commandline"):
		value := element.SelectAttrValue("value", "")
		return !strings.HasPrefix(value, "-") || strings.ContainsAny(value, "=, ")
	}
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
	}
	return isSecretLabel(element.Tag) || isSecretLabel(element.SelectAttrValue("name", "")) || isSecretLabel(element.SelectAttrValue("key", ""))
}

func isSecretLabel(label string) bool {
	plain := strings.NewReplacer("-", "", "_", "").Replace(strings.ToLower(label))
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

// Conceal masks the secrets in the text of a definition, and leaves the rest as it is written.
// Malformed XML is hidden whole, since nothing in it has a certain place.
func Conceal(text string) string {
	if !strings.Contains(text, "<") {
		return text
	}
	var shown strings.Builder
	attribute := regexp.MustCompile(`([^\s=<]+)\s*=\s*("[^"]+"|'[^']+')`)
	_, err := scan(text, func(token xml.Token, raw string, element *etree.Element) {
		switch token.(type) {
		case xml.StartElement:
			raw = attribute.ReplaceAllStringFunc(raw, func(pair string) string {
				name, _, _ := strings.Cut(pair, "=")
				name, quote := strings.TrimSpace(name), pair[len(pair)-1:]
				if strings.HasPrefix(name, "xmlns") || !isSecret(element, name[strings.LastIndex(name, ":")+1:]) {
					return pair
				}
				return name + "=" + quote + mask + quote
			})
		case xml.CharData:
			if strings.TrimSpace(raw) != "" && isSecret(element, ownTextKey) {
				raw = mask
			}
		case xml.Comment:
			// An element that is commented out may hold a secret too.
			if strings.Contains(raw[1:], "<") {
				raw = "<!-- " + mask + " -->"
			}
		}
		shown.WriteString(raw)
	})
	if err != nil || len(text) > MaxBytes {
		return module.Hidden
	}
	return shown.String()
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
