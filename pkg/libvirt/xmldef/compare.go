package xmldef

import (
	"maps"
	"slices"
	"strings"

	"github.com/beevik/etree"

	"github.com/brisk-virt/brisk.virt/pkg/module"
)

// Changes lists what differs in meaning. Each change's path is under, followed by one label
// such as "ip[10.0.0.1]/dhcp/host[52:54:00:00:00:01]/@name". Either node may be nil.
func Changes(have, want *Node, under ...string) []module.Change {
	c := comparison{under: under}
	switch {
	case have == nil && want == nil:
	case have == nil:
		c.compare(want.blank(), want, "")
	case want == nil:
		for _, change := range Changes(nil, have, under...) {
			change.Before, change.After = change.After, nil
			c.changes = append(c.changes, change)
		}
	default:
		c.compare(have, want, "")
	}
	return c.changes
}

// Equal says whether have is what want asks for.
func Equal(have, want *Node) bool { return len(Changes(have, want)) == 0 }

type comparison struct {
	under   []string
	changes []module.Change
}

func (c *comparison) add(path, before, after string, secret bool) {
	// The path is redacted here, because a label can hold a secret value and the runtime does not mask keys.
	change := module.Change{Path: append(slices.Clone(c.under), module.Redact(path))}
	if before != "" {
		change.Before = before
	}
	if after != "" {
		change.After = after
	}
	if secret {
		change = change.Hide()
	}
	c.changes = append(c.changes, change)
}

func (c *comparison) compare(have, want *Node, path string) {
	if !maps.Equal(have.Attrs, want.Attrs) {
		names := slices.AppendSeq(slices.Collect(maps.Keys(have.Attrs)), maps.Keys(want.Attrs))
		slices.Sort(names)
		for _, name := range slices.Compact(names) {
			value, _ := want.rule.attr(name)
			if slices.Contains(want.defaulted, name) {
				value.Omitted = Removed
			}
			if differs(value, have.Attrs[name], want.Attrs[name]) {
				c.add(join(path, "@"+name), have.Attrs[name], want.Attrs[name], have.isSecret(name) || want.isSecret(name))
			}
		}
	}
	if differs(want.textValue(), have.Text, want.Text) {
		c.add(path, have.Text, want.Text, have.isSecret(ownTextKey) || want.isSecret(ownTextKey))
	}

	for _, p := range pairs(have, want) {
		childPath := join(path, shownLabel(p.label))
		switch {
		case p.have != nil && p.want != nil:
			c.compare(p.have, p.want, childPath)
		case p.have == nil && p.want.rule.Container:
			c.compare(p.want.blank(), p.want, childPath)
		case p.have == nil:
			c.whole(p.want, childPath, func(path, line string, secret bool) { c.add(path, "", line, secret) })
		case p.have.omission() != Removed:
		case p.have.rule.Container:
			c.compare(p.have, p.have.blank(), childPath)
		default:
			c.whole(p.have, childPath, func(path, line string, secret bool) { c.add(path, line, "", secret) })
		}
	}
	c.compareOrder(have, want, path)
}

func differs(value Value, have, want string) bool {
	return have != want && (want != "" || value.Omitted == Removed)
}

// whole shows an element that one side lacks, a line for each element in it and for each secret.
func (c *comparison) whole(node *Node, path string, show func(path, line string, secret bool)) {
	if len(node.Attrs) == 0 && len(node.Children) == 0 && node.Text != "" {
		show(path, node.Text, node.isSecret(ownTextKey))
	} else if len(node.Attrs)+len(node.Text) > 0 || len(node.Children) == 0 {
		var line strings.Builder
		node.write(&line, false)
		show(path, line.String(), false)
		for _, name := range slices.Sorted(maps.Keys(node.Attrs)) {
			if node.isSecret(name) {
				show(join(path, "@"+name), node.Attrs[name], true)
			}
		}
		if node.Text != "" && node.isSecret(ownTextKey) {
			show(join(path, "text()"), node.Text, true)
		}
	}
	for i, label := range node.labels() {
		c.whole(node.Children[i], join(path, shownLabel(label)), show)
	}
}

// compareOrder looks only at the siblings that both sides have.
func (c *comparison) compareOrder(have, want *Node, path string) {
	if !slices.ContainsFunc(want.Children, func(child *Node) bool { return child.rule.Ordered }) {
		return
	}
	before, after := sharedOrder(have, want), sharedOrder(want, have)
	for _, name := range slices.Sorted(maps.Keys(after)) {
		if !slices.Equal(before[name], after[name]) {
			c.add(join(path, localName(name)+" (order)"), strings.Join(before[name], ", "), strings.Join(after[name], ", "), false)
		}
	}
}

func sharedOrder(node, other *Node) map[string][]string {
	shared := map[string]bool{}
	for _, label := range other.labels() {
		shared[label] = true
	}
	order := map[string][]string{}
	for i, label := range node.labels() {
		if child := node.Children[i]; child.rule.Ordered && shared[label] {
			order[child.Name] = append(order[child.Name], strings.TrimPrefix(label, child.Name))
		}
	}
	return order
}

// shownLabel shortens libvirt's own namespaces to their usual prefix, such as dnsmasq.
func shownLabel(label string) string {
	rest, own := strings.CutPrefix(label, "{http://libvirt.org/schemas/")
	uri, name, _ := strings.Cut(rest, "}")
	if parts := strings.Split(uri, "/"); own && len(parts) == 3 {
		return parts[1] + ":" + name
	}
	return label
}

// Keep copies into the document that want was read from whatever have has, want leaves out, and
// the rules mark as Kept. It does not update want.
func Keep(have, want *Node) {
	if have != nil && want.Source != nil {
		keep(have, want, func() *etree.Element { return want.Source })
	}
}

// keep calls target only when it has something to copy, so that no empty element is created.
func keep(have, want *Node, target func() *etree.Element) {
	if have.Source == nil {
		return
	}
	for _, attr := range have.Source.Attr {
		value, _ := have.rule.attr(attr.Key)
		if value.Omitted == Kept && attr.Space == "" && !isDeclaration(attr) &&
			want.Attr(attr.Key) == "" && !slices.Contains(want.defaulted, attr.Key) && have.Attr(attr.Key) != "" {
			target().CreateAttr(attr.Key, attr.Value)
		}
	}
	if have.textValue().Omitted == Kept && want.Text == "" && have.Text != "" {
		target().SetText(ownText(have.Source))
	}
	for _, p := range pairs(have, want) {
		switch {
		case p.have == nil || p.have.Source == nil:
		case p.want != nil:
			if p.want.Source != nil {
				keep(p.have, p.want, func() *etree.Element { return p.want.Source })
			}
		case p.have.omission() == Kept:
			if empty := target().SelectElement(p.have.Source.Tag); p.have.rule.Container && empty != nil {
				target().RemoveChild(empty)
			}
			target().AddChild(Detach(p.have.Source))
		case p.have.rule.Container:
			keep(p.have, p.have.blank(), func() *etree.Element { return Ensure(target(), p.have.Source.FullTag()) })
		}
	}
}
