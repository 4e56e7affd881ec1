package libvirt

import (
	"context"
	"errors"
	"net/netip"
	"os"
	"slices"
	"strings"

	golibvirt "github.com/digitalocean/go-libvirt"

	"github.com/brisk-virt/brisk.virt/pkg/libvirt/xmldef"
)

// GuestLinks asks one source for a running guest's interfaces and their addresses. A golibvirt.Error means that the source cannot answer.
func (c *Client) GuestLinks(ctx context.Context, guest golibvirt.Domain, source golibvirt.DomainInterfaceAddressesSource) (links []golibvirt.DomainInterface, err error) {
	// This runs as a Job, since the daemon may wait a long time for a silent agent.
	err = c.Job(ctx, func(rpc *RPC) (err error) {
		links, err = rpc.DomainInterfaceAddresses(guest, uint32(source), 0)
		return err
	})
	// libvirt before 10.8 cannot read the ARP table of a newer kernel.
	if errors.As(err, new(golibvirt.Error)) && source == golibvirt.DomainInterfaceAddressesSrcArp && c.Local() {
		if table, readErr := os.ReadFile("/proc/net/arp"); readErr == nil {
			return parseARP(string(table)), nil
		}
	}
	return links, err
}

// parseARP reads the kernel's table, without the entries that have gone unanswered.
func parseARP(table string) (links []golibvirt.DomainInterface) {
	for line := range strings.Lines(table) {
		const ip, flags, mac = 0, 2, 3
		if words := strings.Fields(line); len(words) > mac && words[flags] != "0x0" {
			links = append(links, golibvirt.DomainInterface{Hwaddr: words[mac : mac+1], Addrs: []golibvirt.DomainIPAddr{{Addr: words[ip]}}})
		}
	}
	return links
}

// Address is an IP address of a guest, with the MAC of the interface that has it.
type Address struct {
	netip.Addr

	MAC string
}

// OwnAddresses lists IPv4 before IPv6, and otherwise goes by the order of the MACs, which are those of the guest's definition.
// It leaves out link-local addresses, and those of the guest's own bridges and tunnels.
func OwnAddresses(links []golibvirt.DomainInterface, macs []string) (addresses []Address) {
	for _, mac := range macs {
		for _, link := range links {
			for _, held := range link.Addrs {
				if ip, _ := netip.ParseAddr(held.Addr); ip.IsGlobalUnicast() && len(link.Hwaddr) > 0 && xmldef.MAC(link.Hwaddr[0]) == xmldef.MAC(mac) {
					addresses = append(addresses, Address{ip, xmldef.MAC(mac)})
				}
			}
		}
	}
	slices.SortStableFunc(addresses, func(a, b Address) int { return a.BitLen() - b.BitLen() })
	return addresses
}
