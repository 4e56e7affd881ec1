package xmldef

import (
	"fmt"
	"slices"
	"strings"

	"github.com/beevik/etree"

	"github.com/brisk-virt/brisk.virt/pkg/module"
)

// Unmask returns a copy of the wish in which each placeholder from one of our results is the stored
// value that it stands for. It refuses a placeholder that matches none. Stored may be nil.
// Every option that holds XML and is marked TakesMasks must pass through it.
func Unmask(wish, stored *etree.Element) (resolved *etree.Element, err error) {
	resolved = wish.Copy()
	eachValue(resolved, func(element *etree.Element, key, value string) {
		if value = strings.TrimSpace(value); err != nil || !module.IsPlaceholder(value) {
			return
		}
		original := valueOf(counterpart(element, stored), key)
		switch _, refusal := module.Keep(value, strings.TrimSpace(original)); {
		case refusal != nil:
			path := strings.TrimPrefix(element.GetPath(), "/")
			if key != ownTextKey {
				path += "/@" + key
			}
			err = fmt.Errorf("%s in the XML: %w", describe(path), refusal)
		case key == ownTextKey:
			element.Child = slices.DeleteFunc(element.Child, func(token etree.Token) bool {
				_, isText := token.(*etree.CharData)
				return isText
			})
			element.ReindexChildren()
			element.SetText(original)
		default:
			element.CreateAttr(key, original)
		}
	})
	return resolved, err
}

func valueOf(element *etree.Element, key string) string {
	switch {
	case element == nil:
		return ""
	case key == ownTextKey:
		return ownText(element)
	}
	return element.SelectAttrValue(key, "")
}

// counterpart finds the matching element in the stored definition. For siblings that differ only by position, it returns nil
// once one was removed or inserted, since a mask could then get another element's value.
func counterpart(element, stored *etree.Element) *etree.Element {
	if element.Parent() == nil {
		return stored
	}
	parent := counterpart(element.Parent(), stored)
	if parent == nil {
		return nil
	}
	wished, had := lookalikes(element.Parent(), element), lookalikes(parent, element)
	position := slices.Index(wished, element)
	if position >= len(had) || len(wished) < len(had) {
		return nil
	}
	for i, earlier := range wished[:position] {
		if ownText(earlier) != ownText(had[i]) || valueOf(earlier, "value") != valueOf(had[i], "value") {
			return nil
		}
	}
	return had[position]
}

func lookalikes(parent, element *etree.Element) []*etree.Element {
	identity := func(e *etree.Element) [6]string {
		// A mount option's name can be password=VALUE.
		return [6]string{e.NamespaceURI(), e.Tag, valueOf(e, "type"), module.Redact(valueOf(e, "name")), valueOf(e, "key"), valueOf(e.SelectElement("target"), "dev")}
	}
	wanted := identity(element)
	return slices.DeleteFunc(parent.ChildElements(), func(sibling *etree.Element) bool { return identity(sibling) != wanted })
}
