package xmldef

import (
	"fmt"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/beevik/etree"
)

// isOpaque tells whether an element's content is not libvirt's to define, so that it may mix text and elements.
func isOpaque(element *etree.Element) bool {
	return element.Tag == "metadata" || isBelow(element, "metadata") || element.NamespaceURI() != ""
}

// isValue tells whether an element's text is a name, a path, a number or the like. Spaces around it are no part of it.
// Any other text is free text, which is sent as written.
func isValue(element *etree.Element) bool {
	free := []string{"description", "cmdline", "bootloader_args", "initarg", "initenv"}
	return !hasElements(element) && !slices.Contains(free, element.Tag) && !isBelow(element, "sysinfo") && !isOpaque(element)
}

func hasElements(element *etree.Element) bool {
	for range element.ChildElementsSeq() {
		return true
	}
	return false
}

// isBlank also accepts the invisible characters that text from a web page or from joined files is indented with.
func isBlank(text string) bool {
	return strings.TrimFunc(text, func(r rune) bool { return unicode.IsSpace(r) || unicode.Is(unicode.Cf, r) }) == ""
}

func eachText(root *etree.Element, visit func(element *etree.Element, text string)) {
	eachValue(root, func(element *etree.Element, key, text string) {
		if key == ownTextKey {
			visit(element, text)
		}
	})
}

// trimValues removes the spaces around each value, which libvirt would take for a part of it.
func trimValues(root *etree.Element) {
	eachText(root, func(element *etree.Element, text string) {
		if trimmed := strings.TrimSpace(text); trimmed != text && isValue(element) {
			element.SetText(trimmed)
		}
	})
}

// place identifies a value whatever the spaces around it.
type place struct{ path, value string }

// valuesOf groups the elements that hold a value, in the order of the document.
func valuesOf(root *etree.Element) map[place][]*etree.Element {
	values := map[place][]*etree.Element{}
	eachText(root, func(element *etree.Element, text string) {
		if isValue(element) {
			at := place{pathOf(element), strings.TrimSpace(text)}
			values[at] = append(values[at], element)
		}
	})
	return values
}

// pathOf gives the path from the root, which is "" for the root itself.
func pathOf(element *etree.Element) string {
	if element.Parent() == nil {
		return ""
	}
	return join(pathOf(element.Parent()), element.FullTag())
}

// KeepSpaces puts back into the wish the spaces that Parse took from around a value, if the stored definition has that
// value exactly as the user's text does. So a dump of an object always describes that object. It returns the paths of
// those values. Stored may be nil.
func KeepSpaces(wish, stored *etree.Element, text string) (paths []string) {
	if stored == nil {
		return nil
	}
	padded := map[place]bool{}
	eachText(stored, func(element *etree.Element, value string) {
		if value != strings.TrimSpace(value) && isValue(element) {
			padded[place{pathOf(element), value}] = true
		}
	})
	if len(padded) == 0 {
		return nil
	}
	written, err := asWritten(text)
	if err != nil {
		return nil
	}
	wished := valuesOf(wish)
	for at, elements := range valuesOf(written) {
		for i, element := range elements[:min(len(elements), len(wished[at]))] {
			if padded[place{at.path, element.Text()}] {
				wished[at][i].SetText(element.Text())
				paths = append(paths, at.path)
			}
		}
	}
	slices.Sort(paths)
	return slices.Compact(paths)
}

// OnlySpacesDiffer tells whether the stored value at path is the wish's with spaces around it. Stored may be nil.
func OnlySpacesDiffer(wish, stored *etree.Element, path string) bool {
	if stored == nil {
		return false
	}
	want, have := Text(wish, path), Text(stored, path)
	return want != "" && want != have && want == strings.TrimSpace(have)
}

// Padded returns the value at path as the user's text has it, if it has spaces around it and no line break. An existing
// object or file may have such a name. Otherwise it returns "".
func Padded(text, path string) string {
	root, err := asWritten(text)
	if err != nil {
		return ""
	}
	if value := Text(root, path); value != strings.TrimSpace(value) && !isBlank(value) && !strings.Contains(value, "\n") {
		return value
	}
	return ""
}

// Naming is how a task names its object.
type Naming struct {
	// Name is the one that the task has so far, and Padded is what Padded gave for the XML's.
	Name, Padded string
	// ByOption means that the option name decides, and Destroys that the task removes, stops or overwrites the object.
	ByOption, Destroys bool
}

// Resolve gives the name of the object that is meant. Spaces around the XML's name only count if an object has them too.
// A task that destroys never guesses, or its second run could hit the object without the spaces.
func (n Naming) Resolve(exists func(name string) (bool, error)) (string, error) {
	if n.Padded == "" || n.Name != strings.TrimSpace(n.Padded) || n.ByOption && !n.Destroys {
		return n.Name, nil
	}
	found, err := exists(n.Padded)
	switch {
	case err != nil:
		return n.Name, err
	case found && !n.ByOption:
		return n.Padded, nil
	case !found && !n.ByOption && n.Destroys:
		found, err = exists(n.Name)
	}
	if found && err == nil {
		err = fmt.Errorf("the XML's name %q has spaces around it, so it is unclear which is meant; remove the spaces, or give name and leave xml out", n.Padded)
	}
	return n.Name, err
}

const notUTF8 = "it seems to be Latin-1 or another old encoding; save it as UTF-8"

// CheckEncoding refuses a wish with U+FFFD, which is what arrives in the place of a byte that is not UTF-8. A value that
// one of the dumps, which may be nil, has already is accepted.
func CheckEncoding(wish *etree.Element, dumps ...*etree.Element) (err error) {
	var known map[string]bool
	eachValue(wish, func(element *etree.Element, key, value string) {
		if err != nil || !strings.ContainsRune(value, utf8.RuneError) {
			return
		}
		if known == nil {
			known = map[string]bool{}
			for _, dump := range dumps {
				if dump != nil {
					eachValue(dump, func(_ *etree.Element, _, value string) { known[strings.TrimSpace(value)] = true })
				}
			}
		}
		if !known[strings.TrimSpace(value)] {
			path := pathOf(element)
			if key != ownTextKey {
				path = join(path, "@"+key)
			}
			err = fmt.Errorf("the XML has an unreadable character (U+FFFD) in %s: %s, or type that character again", describe(path), notUTF8)
		}
	})
	return err
}
