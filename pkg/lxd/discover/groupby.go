package discover

import (
	"errors"
	"fmt"
	"maps"
	"net"
	"net/netip"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/brisk-virt/brisk.virt/pkg/lxd"
	"github.com/brisk-virt/brisk.virt/pkg/module"
)

type matcher func(g *guest, vlanIDs map[string]uint64) bool

// rule is one entry of groupby.
type rule struct {
	group   string
	matches matcher
}

func parseGroupBy(given map[string]any) (rules []rule, err error) {
	for _, group := range slices.Sorted(maps.Keys(given)) {
		entry, _ := given[group].(map[string]any)
		kind, _ := entry["type"].(string)
		attribute, _ := lxd.Text(entry["attribute"])
		if _, isBool := entry["attribute"].(bool); isBool || module.IsFraction(entry["attribute"]) {
			return nil, fmt.Errorf("groupby.%s: attribute takes text, but YAML read it as %s, and it reads 22.10 as 22.1 and no as false; quote it", group, attribute)
		}
		matches, err := newMatcher(module.Tidy(kind), module.Tidy(attribute))
		if err != nil {
			return nil, fmt.Errorf("groupby.%s: %w", group, err)
		}
		rules = append(rules, rule{group, matches})
	}
	return rules, nil
}

func newMatcher(kind, attribute string) (matcher, error) {
	if attribute == "" {
		return nil, errors.New("it needs a type and an attribute")
	}
	equals := func(value string) bool { return strings.EqualFold(value, attribute) }
	switch kind {
	case "os", "release":
		return func(g *guest, _ map[string]uint64) bool { return equals(g.Config["image."+kind]) }, nil
	case "location":
		return func(g *guest, _ map[string]uint64) bool { return equals(g.Location) }, nil
	case "project":
		return func(g *guest, _ map[string]uint64) bool { return equals(g.Project) }, nil
	case "type":
		return func(g *guest, _ map[string]uint64) bool { return equals(g.Type) }, nil
	case "profile":
		return func(g *guest, _ map[string]uint64) bool { return slices.ContainsFunc(g.Profiles, equals) }, nil
	case "vlanid":
		id, err := strconv.ParseUint(attribute, 10, 12)
		if err != nil {
			return nil, fmt.Errorf("%q is not the number of a VLAN", attribute)
		}
		return func(_ *guest, ids map[string]uint64) bool {
			return slices.Contains(slices.Collect(maps.Values(ids)), id)
		}, nil
	case "pattern":
		pattern, err := regexp.Compile(strings.NewReplacer(`\\`, `\\`, `\Z`, `\z`).Replace(attribute)) // Python writes the end as \Z
		if err != nil {
			return nil, fmt.Errorf("%w; for what only Python's regular expressions can do, use the option groups", err)
		}
		return func(g *guest, _ map[string]uint64) bool { return pattern.MatchString(g.Name) }, nil
	case "network_range":
		if _, err := parseRange(attribute); err != nil {
			return nil, fmt.Errorf("%q is not a range of addresses; write it as 10.0.0.0/24", attribute)
		}
		return func(g *guest, _ map[string]uint64) bool { return g.hasAddressIn(attribute) }, nil
	}
	return nil, fmt.Errorf("the type %q is unknown; use location, network_range, os, pattern, profile, project, release, type or vlanid", kind)
}

// parseRange also takes a single address, and a netmask in place of the length.
func parseRange(text string) (netip.Prefix, error) {
	if address, err := netip.ParseAddr(text); err == nil {
		return address.Prefix(address.BitLen())
	}
	address, mask, _ := strings.Cut(text, "/")
	if length, bits := net.IPMask(net.ParseIP(mask).To4()).Size(); bits > 0 {
		text = fmt.Sprint(address, "/", length)
	}
	return netip.ParsePrefix(text)
}

func (g *guest) hasAddressIn(text string) bool {
	prefix, _ := parseRange(text) // a range that is not valid matches nothing
	return slices.ContainsFunc(g.addresses(anyInterface), func(text string) bool {
		address, _ := netip.ParseAddr(text)
		return prefix.Contains(address)
	})
}
