package xmldef

import (
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/beevik/etree"

	"github.com/brisk-virt/brisk.virt/pkg/module"
)

// Node is an element in normal form. Attr, Child, All and Content work on a nil Node.
type Node struct {
	Name     string
	Attrs    map[string]string
	Text     string
	Children []*Node
	// Source is the element that was read; nil for a node that a Normalize made.
	Source *etree.Element

	rule *Rule
	// defaulted names the attributes that were given with their default value.
	defaulted []string
}

// Attr returns an attribute, or "".
func (n *Node) Attr(name string) string {
	if n == nil {
		return ""
	}
	return n.Attrs[name]
}

// Set sets an attribute; "" removes it.
func (n *Node) Set(name, value string) {
	switch {
	case value == "":
		delete(n.Attrs, name)
	case n.Attrs == nil:
		n.Attrs = map[string]string{name: value}
	default:
		n.Attrs[name] = value
	}
}

// Content returns the text, or "".
func (n *Node) Content() string {
	if n == nil {
		return ""
	}
	return n.Text
}

// Child follows a path of names, taking the first child of each. It returns nil if there is none.
func (n *Node) Child(path ...string) *Node {
	for _, name := range path {
		if n == nil {
			break
		}
		index := slices.IndexFunc(n.Children, func(child *Node) bool { return child.Name == name })
		if index < 0 {
			return nil
		}
		n = n.Children[index]
	}
	return n
}

// All returns the children of one name.
func (n *Node) All(name string) []*Node {
	if n == nil {
		return nil
	}
	var all []*Node
	for _, child := range n.Children {
		if child.Name == name {
			all = append(all, child)
		}
	}
	return all
}

// Add appends an empty child, which the rule for its name describes.
func (n *Node) Add(name string) *Node {
	child := &Node{Name: name, rule: n.rule.child(name)}
	if child.rule == nil {
		child.rule = Anything(Removed)
	}
	n.Children = append(n.Children, child)
	return child
}

// String is the node as one line of XML, without secrets.
func (n *Node) String() string {
	var line strings.Builder
	n.write(&line, true)
	return line.String()
}

// Fingerprint is equal for nodes that mean the same, leaving Omitted aside.
func (n *Node) Fingerprint() string {
	parts := make([]string, 0, len(n.Attrs)+len(n.Children))
	for name, value := range n.Attrs {
		parts = append(parts, "@"+name+"\x00"+value)
	}
	position := map[string]int{}
	for i, label := range n.labels() {
		child := n.Children[i]
		if child.rule.Ordered {
			position[child.Name]++
			label = child.Name + strconv.Itoa(position[child.Name])
		}
		parts = append(parts, label+"\x00"+child.Fingerprint())
	}
	slices.Sort(parts)
	return "\x01" + n.Text + "\x00" + strings.Join(parts, "\x00") + "\x02"
}

func (n *Node) write(line *strings.Builder, deep bool) {
	line.WriteString("<" + localName(n.Name))
	for _, name := range slices.Sorted(maps.Keys(n.Attrs)) {
		line.WriteString(" " + localName(name) + "='" + n.shown(name, n.Attrs[name]) + "'")
	}
	if n.Text == "" && (!deep || len(n.Children) == 0) {
		line.WriteString("/>")
		return
	}
	line.WriteString(">" + n.shown(ownTextKey, n.Text))
	if deep {
		for _, child := range n.Children {
			child.write(line, true)
		}
	}
	line.WriteString("</" + localName(n.Name) + ">")
}

func (n *Node) shown(key, value string) string {
	if value != "" && n.isSecret(key) {
		return module.Hidden
	}
	return value
}

// isSecret takes an attribute's name, or ownTextKey.
func (n *Node) isSecret(key string) bool {
	value := n.textValue()
	if key != ownTextKey {
		value, _ = n.rule.attr(key)
	}
	return value.Secret || isSecret(n.Source, localName(key))
}

func (n *Node) textValue() Value {
	if n.rule.Text == nil {
		return Value{}
	}
	return *n.rule.Text
}

func (n *Node) empty() bool { return len(n.Attrs)+len(n.Children)+len(n.Text) == 0 }

func (n *Node) omission() Omission {
	if n.rule.OmittedIf != nil {
		return n.rule.OmittedIf(n)
	}
	return n.rule.Omitted
}

// blank is the node that an absent container stands for.
func (n *Node) blank() *Node { return &Node{Name: n.Name, rule: n.rule} }

// labels gives each child a name that no sibling has, and that its counterpart has too.
func (n *Node) labels() []string {
	labels := make([]string, len(n.Children))
	seen := make(map[string]int, len(labels))
	for i, child := range n.Children {
		label := child.Name
		if child.rule.Key != nil {
			if key := child.rule.Key(child); key != "" {
				label += "[" + key + "]"
			}
		}
		if seen[label]++; seen[label] > 1 {
			label += "#" + strconv.Itoa(seen[label])
		}
		labels[i] = label
	}
	return labels
}

// pair is an element on both sides, or on one.
type pair struct {
	label      string
	have, want *Node
}

// pairs lists the wish's children in its order, and then those that only the daemon has.
func pairs(have, want *Node) []pair {
	all := make([]pair, len(want.Children))
	index := make(map[string]int, len(all))
	for i, label := range want.labels() {
		all[i], index[label] = pair{label: label, want: want.Children[i]}, i
	}
	for i, label := range have.labels() {
		if at, ok := index[label]; ok {
			all[at].have = have.Children[i]
		} else {
			all = append(all, pair{label: label, have: have.Children[i]})
		}
	}
	return all
}

// EachPair visits the children of two nodes that stand for each other. One that has no counterpart comes with nil.
func EachPair(have, want *Node, visit func(have, want *Node)) {
	if have == nil {
		have = want.blank()
	}
	for _, p := range pairs(have, want) {
		visit(p.have, p.want)
	}
}

// IsImplied tells whether the daemon adds such an element to a wish that lacks it.
func (n *Node) IsImplied() bool { return n.omission() == Tolerated }

func qualified(uri, name string) string {
	if uri == "" {
		return name
	}
	return "{" + uri + "}" + name
}

func localName(name string) string { return name[strings.LastIndex(name, "}")+1:] }

func join(path, name string) string {
	if path == "" {
		return name
	}
	return path + "/" + name
}
