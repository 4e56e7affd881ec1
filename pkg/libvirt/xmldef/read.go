package xmldef

import (
	"fmt"
	"strings"

	"github.com/beevik/etree"
)

// Read gives the meaning of the daemon's own XML. What the rules do not know is taken as written.
func (r *Rule) Read(root *etree.Element) *Node {
	return (&reader{trusting: true}).read(r, root, root.Tag, "")
}

// ReadWish gives the meaning that a user's XML has to a daemon of that version, and a sentence
// for each thing that the daemon would drop. Whatever occurs in one of the daemon's own dumps,
// which may be nil, is not dropped, since a daemon can know more than the rules say.
func (r *Rule) ReadWish(root *etree.Element, version uint64, dumps ...*Node) (wish *Node, dropped []string) {
	reading := reader{version: version, dumps: dumps, noted: map[string]bool{}}
	wish = reading.read(r, root, root.Tag, "")
	if extra := len(reading.dropped) - maxDropped; extra > 0 {
		return wish, append(reading.dropped[:maxDropped], fmt.Sprintf("libvirt ignores %d more parts of the XML", extra))
	}
	return wish, reading.dropped
}

const maxDropped = 20

type reader struct {
	trusting bool
	version  uint64
	dumps    []*Node
	// dumped holds the paths that occur in dumps; it is filled on first use.
	dumped  map[string]bool
	noted   map[string]bool
	dropped []string
}

func (r *reader) read(rule *Rule, element *etree.Element, name, path string) *Node {
	node := &Node{Name: name, Source: element, rule: rule}
	r.readAttrs(node, path)
	if text := ownText(element); rule.Text != nil && strings.TrimSpace(text) != "" {
		// Spaces around a value count, since libvirt stores them and uses them.
		if trimmed := strings.TrimSpace(text); trimmed != text && !rule.Verbatim && !isValue(element) {
			text = trimmed
		}
		node.Text = rule.Text.normal(text)
	} else if rule.Text == nil && !isBlank(text) && path != "" {
		r.drop(join(path, ownTextStep), "that element takes no text; check whether the value belongs in an attribute")
	}
	r.readChildren(node, path)
	if rule.Normalize != nil {
		rule.Normalize(node)
	}
	return node
}

func (r *reader) readAttrs(node *Node, path string) {
	for _, attr := range node.Source.Attr {
		if isDeclaration(attr) {
			continue
		}
		name := attrName(attr)
		value, known := node.rule.attr(name)
		if (!known || value.Since > r.version) && !r.survives(join(path, "@"+name), known, value.Since) {
			continue
		}
		if normal := value.normal(attr.Value); normal != "" {
			node.Set(name, normal)
		} else if attr.Value != "" && value.Omitted != Ignored {
			node.defaulted = append(node.defaulted, name)
		}
	}
}

func (r *reader) readChildren(node *Node, path string) {
	seen := map[string]bool{}
	for element := range node.Source.ChildElementsSeq() {
		uri := element.NamespaceURI()
		name := qualified(uri, element.Tag)
		childPath, rule, known := join(path, name), node.rule.child(name), true
		if rule == nil {
			rule, known = Anything(Removed), false
		}
		if rule.Omitted == Ignored || (!known || rule.Since > r.version) && !r.survives(childPath, known, rule.Since) {
			continue
		}
		switch {
		case node.rule.onePerNamespace && (uri == "" || seen[uri]):
			r.drop(childPath, "it keeps only the first element of each XML namespace there, and none without one")
		case !rule.Many && seen[name]:
			r.drop(childPath, "it is repeated, and only the first counts")
		default:
			seen[name], seen[uri] = true, node.rule.onePerNamespace
			if child := r.read(rule, element, name, childPath); !rule.Container || !child.empty() || child.defaulted != nil && hasTolerance(rule) {
				node.Children = append(node.Children, child)
			}
		}
	}
}

// hasTolerance says whether spelling out a default can differ from leaving it out.
func hasTolerance(rule *Rule) bool {
	for _, value := range rule.Attrs {
		if value.Default != "" && value.Omitted != Removed {
			return true
		}
	}
	return false
}

// survives tells whether the daemon keeps a part of the XML that the rules do not guarantee for its version.
func (r *reader) survives(path string, known bool, since uint64) bool {
	if r.trusting {
		return true
	}
	if r.dumped == nil {
		r.dumped = map[string]bool{}
		for _, dump := range r.dumps {
			if dump != nil {
				collectPaths(dump.Source, "", r.dumped)
			}
		}
	}
	switch {
	case r.dumped[path]:
		return true
	case known:
		r.drop(path, fmt.Sprintf("it needs libvirt %s, and this is %s", Release(since), Release(r.version)))
	default:
		r.drop(path, "it is not known there; check its spelling and its place")
	}
	return false
}

func (r *reader) drop(path, reason string) {
	if !r.trusting && !r.noted[path] {
		r.noted[path] = true
		r.dropped = append(r.dropped, fmt.Sprintf("libvirt ignores %s in the XML: %s", describe(path), reason))
	}
}

// ownTextStep ends a path that leads to an element's text.
const ownTextStep = "text()"

func describe(path string) string {
	if parent, ok := strings.CutSuffix(path, "/"+ownTextStep); ok {
		return "the text of <" + parent + ">"
	}
	if parent, attr, ok := strings.Cut(path, "@"); ok {
		return strings.TrimSuffix(fmt.Sprintf("the attribute %s of <%s>", attr, strings.TrimSuffix(parent, "/")), " of <>")
	}
	return "<" + path + ">"
}

func collectPaths(element *etree.Element, path string, paths map[string]bool) {
	for _, attr := range element.Attr {
		paths[join(path, "@"+attrName(attr))] = true
	}
	for child := range element.ChildElementsSeq() {
		childPath := join(path, qualified(child.NamespaceURI(), child.Tag))
		paths[childPath] = true
		collectPaths(child, childPath, paths)
	}
}

// Release spells a version as people know it.
func Release(version uint64) string {
	return fmt.Sprintf("%d.%d.%d", version/1_000_000, version/1_000%1_000, version%1_000)
}

func isDeclaration(attr etree.Attr) bool {
	return attr.Space == "xmlns" || attr.Space == "" && attr.Key == "xmlns"
}

func attrName(attr etree.Attr) string {
	if attr.Space == "xml" {
		return attr.FullKey()
	}
	return qualified(attr.NamespaceURI(), attr.Key)
}

func ownText(element *etree.Element) string {
	var text strings.Builder
	for _, token := range element.Child {
		if data, ok := token.(*etree.CharData); ok {
			text.WriteString(data.Data)
		}
	}
	return text.String()
}
