package lxd

import (
	"fmt"
	"maps"
	"net/netip"
	"slices"

	"github.com/canonical/lxd/shared"
)

// CheckDevices refuses an incomplete device, such as one from a task that tries to override a single property.
func CheckDevices(devices Devices) error {
	const whole = "give the whole device, or to change one property of a profile's for an instance, use override_devices"
	for _, name := range slices.Sorted(maps.Keys(devices)) {
		switch device := devices[name]; {
		case device == nil:
		case device["type"] == "":
			return fmt.Errorf("device %q has no type, such as nic or disk; %s", name, whole)
		case device["type"] == "disk" && device["source"] == "" && (device["path"] != "/" || device["pool"] == ""):
			return fmt.Errorf("device %q is a disk without a source, so it needs path: / and a pool; %s", name, whole)
		}
	}
	return nil
}

// StrayAddresses describes the addresses that a NIC is pinned to, and that a network with this configuration cannot give out.
func StrayAddresses(nic, network map[string]string) (strays []string) {
	for _, family := range []string{"ipv4", "ipv6"} {
		key := family + ".address"
		pinned, notPinned := netip.ParseAddr(nic[key])
		subnet, noSubnet := netip.ParsePrefix(network[key])
		switch {
		case notPinned != nil || shared.IsFalse(network[family+".dhcp"]):
		case noSubnet == nil && !subnet.Contains(pinned):
			strays = append(strays, fmt.Sprintf("%s is outside the subnet %s", pinned, subnet.Masked()))
		}
	}
	return strays
}
