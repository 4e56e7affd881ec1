package discover

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
)

// filters are conditions in the language of `incus list`.
type filters []func(*guest) bool

func (f filters) pass(g *guest) bool {
	return !slices.ContainsFunc(f, func(holds func(*guest) bool) bool { return !holds(g) })
}

func parseFilters(texts []string) (all filters, err error) {
	var single []string
	for _, text := range texts {
		single = append(single, splitPairs(text)...)
	}
	for _, text := range single {
		key, value, isPair := strings.Cut(text, "=")
		switch {
		case strings.HasPrefix(text, "-") || strings.ContainsAny(key, " \t"):
			return nil, fmt.Errorf("filters: %q is not a name or KEY=VALUE; a Jinja condition goes under host_filters", text)
		case isPair:
			all = append(all, pairFilter(key, value))
		default:
			fits := wholeMatch(text)
			all = append(all, func(g *guest) bool { return strings.HasPrefix(g.Name, text) || fits(g.Name) })
		}
	}
	return all, nil
}

// splitPairs separates filters that stand on one line, as they would after `incus list`. Other spaces belong to a value.
func splitPairs(text string) []string {
	if key, _, _ := strings.Cut(text, "="); strings.ContainsAny(key, " \t") {
		return []string{text}
	}
	return strings.Split(regexp.MustCompile(`\s+([\w.-]+=)`).ReplaceAllString(text, "\x00$1"), "\x00")
}

// wholeMatch returns a test for values that equal text or match it as a regular expression. Unless the expression has
// anchors, it must match the whole value.
func wholeMatch(text string) func(string) bool {
	expression := text
	if !strings.ContainsAny(text, "^$") {
		expression = "^(?:" + text + ")$"
	}
	pattern, err := regexp.Compile(expression)
	return func(value string) bool { return value == text || err == nil && pattern.MatchString(value) }
}

func pairFilter(key, value string) func(*guest) bool {
	choices, fits := strings.Split(value, ","), wholeMatch(value)
	for i, choice := range choices {
		choices[i] = strings.TrimSpace(choice)
	}
	isOneOf := func(have string) bool {
		return slices.ContainsFunc(choices, func(choice string) bool { return strings.EqualFold(choice, have) })
	}
	return func(g *guest) bool {
		switch strings.ToLower(key) {
		case "type":
			return isOneOf(g.Type)
		case "status", "state":
			return isOneOf(g.Status)
		case "architecture":
			return isOneOf(g.Architecture)
		case "location":
			return isOneOf(g.Location)
		case "ipv4", "ipv6":
			return slices.ContainsFunc(choices, g.hasAddressIn)
		case "name":
			return isOneOf(g.Name) || fits(g.Name)
		case "description":
			return fits(g.Description)
		}
		short := strings.TrimPrefix(key, "expanded_")
		if rest, isDevice := strings.CutPrefix(short, "devices."); isDevice {
			device, property, _ := strings.Cut(rest, ".")
			return fits(g.ExpandedDevices[device][property])
		}
		short = strings.TrimPrefix(short, "config.")
		for full, have := range g.ExpandedConfig {
			if abbreviates(short, full) && fits(have) {
				return true
			}
		}
		return value == "" && g.ExpandedConfig[short] == ""
	}
}

// abbreviates tells whether each part of a key begins the same part of another, as in u.role for user.role.
func abbreviates(short, full string) bool {
	return slices.EqualFunc(strings.Split(full, "."), strings.Split(short, "."), strings.HasPrefix)
}
