package lxd

import (
	"fmt"
	"net/netip"
	"strconv"
	"strings"

	"github.com/canonical/lxd/shared/api"
)

// Ports lists, in their order, the ports that a text such as 80,8000-8010 names.
func Ports(text string) (ports []int, err error) {
	if text == "" {
		return nil, nil
	}
	for span := range strings.SplitSeq(text, ",") {
		from, to, isRange := strings.Cut(span, "-")
		if !isRange {
			to = from
		}
		first, firstErr := strconv.ParseUint(strings.TrimSpace(from), 10, 16)
		last, lastErr := strconv.ParseUint(strings.TrimSpace(to), 10, 16)
		if firstErr != nil || lastErr != nil || first > last {
			return nil, fmt.Errorf("%q is not a port; write a number up to 65535, or a range such as 8000-8010", span)
		}
		for port := first; port <= last; port++ {
			ports = append(ports, int(port))
		}
	}
	return ports, nil
}

// PlainAddress returns the canonical form of an IP address or a subnet, and leaves any other text as it is.
func PlainAddress(text string) string {
	text = strings.TrimSpace(text)
	if address, err := netip.ParseAddr(text); err == nil {
		return address.String()
	}
	subnet, err := netip.ParsePrefix(text)
	switch {
	case err != nil:
		return text
	case subnet.IsSingleIP():
		return subnet.Addr().String()
	}
	return subnet.Masked().String()
}

// ACLsOf names the ACLs in the configuration of a network or a NIC.
func ACLsOf(config map[string]string) []string {
	return strings.Fields(strings.ReplaceAll(config["security.acls"], ",", " "))
}

// HasForwards tells whether a network is one of those that can have forwards.
func HasForwards(network *api.Network) bool {
	return network.Managed && network.Status == api.NetworkStatusCreated && (network.Type == "bridge" || network.Type == "ovn")
}
