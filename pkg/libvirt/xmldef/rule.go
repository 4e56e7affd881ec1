// Package xmldef reads libvirt's XML definitions and compares them by meaning.
//
// A kind of object (network, pool, domain) describes its XML once, as a tree of [Rule]s.
// A task then goes:
//
//	doc, err := xmldef.Parse(text, "pool")           // before connecting
//	dump, err := xmldef.ParseDump(reply, "pool")
//	doc, err = xmldef.Unmask(doc, dump)              // puts stored secrets in the place of masks
//	err = xmldef.CheckEncoding(doc, dump)
//	xmldef.KeepSpaces(doc, dump, text)               // undoes Parse's trimming where the daemon has the spaces too
//	have := rule.Read(dump)
//	want, dropped := rule.ReadWish(doc, version, have) // warn of each of dropped
//	changes := xmldef.Changes(have, want, "xml")     // none: nothing to do
//	xmldef.Keep(have, want)                          // carries UUID, MACs and so on into doc
//	define(xmldef.Format(doc))
//
// The user's document is sent as Parse gives it, plus what Keep adds. Only the comparison uses
// the normal form, [Node]. All of it takes time linear in the size of the documents.
package xmldef

// Omission says what it means when the daemon has a value and the wish leaves it out.
type Omission int

const (
	// Removed is a difference.
	Removed Omission = iota
	// Tolerated is no difference: the daemon adds the value by itself.
	Tolerated
	// Kept is no difference, and Keep copies the value into the wish.
	Kept
	// Ignored is never compared, whichever side has it: counters, sizes in use, aliases.
	Ignored
)

// Value describes an attribute or an element's text. An empty value is an absent one.
type Value struct {
	// Spell returns the canonical form of a value. It returns bad input as it is.
	Spell func(string) string
	// Default is the value, in that spelling, that means the same as none.
	Default string
	Omitted Omission
	// Since is the first libvirt that knows the attribute; see Version.
	Since uint64
	// Secret hides the value in changes, even if its place does not show it to be a secret.
	Secret bool
}

// Attrs describes attributes by name.
type Attrs map[string]Value

// Children describes elements by name. A name in a namespace is "{URI}name".
type Children map[string]*Rule

// Rule describes an element.
type Rule struct {
	Attrs    Attrs
	Children Children
	// OtherAttrs and OtherChildren describe whatever is not named above. Where they are nil,
	// the daemon is taken to drop the rest.
	OtherAttrs    *Value
	OtherChildren *Rule
	// Text is nil if text is dropped. Free text is compared without surrounding space, unless Verbatim.
	Text     *Value
	Verbatim bool

	// Many allows siblings of the same name; otherwise the first wins. Siblings are paired by
	// Key, and by position among those with the same key or none. Key also labels them in changes.
	Many bool
	Key  func(*Node) string
	// Ordered makes the order of keyed siblings count.
	Ordered bool

	// Container means that an empty element and none are the same. Its attributes and
	// children are then judged one by one, by their own Omitted, even when the wish lacks it.
	Container bool
	Omitted   Omission
	// OmittedIf replaces Omitted where that depends on the daemon's element, such as a
	// controller's type. Only Changes and Keep ask it, so Ignored is the same as Tolerated.
	OmittedIf func(*Node) Omission
	// Since is the first libvirt that knows the element; see Version.
	Since uint64

	// Normalize edits the node once its attributes and children are in normal form, for
	// meanings that span several values: a number and its unit, a netmask or a prefix.
	Normalize func(*Node)

	onePerNamespace bool
}

// Version gives a release as the daemon reports it.
func Version(major, minor, patch uint64) uint64 { return major*1_000_000 + minor*1_000 + patch }

// Anything describes an element with any content, compared as written, siblings by position.
// With Tolerated, only what the wish spells out is compared.
func Anything(omitted Omission) *Rule {
	value := &Value{Omitted: omitted}
	rule := &Rule{OtherAttrs: value, Text: value, Many: true, Omitted: omitted}
	rule.OtherChildren = rule
	return rule
}

// Metadata describes <metadata>, of which libvirt keeps the first child of each namespace.
func Metadata() *Rule {
	content := Anything(Removed)
	content.Verbatim = true
	return &Rule{Container: true, OtherChildren: content, onePerNamespace: true}
}

// By builds a Key from the first of the attributes that is present.
func By(attrs ...string) func(*Node) string {
	return func(n *Node) string {
		for _, attr := range attrs {
			if value := n.Attr(attr); value != "" {
				return value
			}
		}
		return ""
	}
}

func (r *Rule) attr(name string) (Value, bool) {
	if value, ok := r.Attrs[name]; ok {
		return value, true
	}
	if r.OtherAttrs != nil {
		return *r.OtherAttrs, true
	}
	return Value{}, false
}

func (r *Rule) child(name string) *Rule {
	if child, ok := r.Children[name]; ok {
		return child
	}
	return r.OtherChildren
}

func (v Value) normal(text string) string {
	if v.Spell != nil && text != "" {
		text = v.Spell(text)
	}
	if text == v.Default || v.Omitted == Ignored {
		return ""
	}
	return text
}
