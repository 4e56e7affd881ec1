package network

import (
	"context"
	"net/netip"
	"strconv"
	"strings"

	golibvirt "github.com/digitalocean/go-libvirt"

	"github.com/brisk-virt/brisk.virt/pkg/libvirt"
	"github.com/brisk-virt/brisk.virt/pkg/libvirt/xmldef"
	"github.com/brisk-virt/brisk.virt/pkg/module"
)

// Lease is a DHCP lease, under the names that libvirt's own bindings use.
type Lease struct {
	Bridge   string  `json:"iface"`
	Expiry   int64   `json:"expirytime"`
	Type     int32   `json:"type"`
	MAC      *string `json:"mac"`
	Address  string  `json:"ipaddr"`
	Prefix   uint32  `json:"prefix"`
	Hostname *string `json:"hostname"`
	ClientID *string `json:"clientid"`
	IAID     *string `json:"iaid"`
}

// Leases lists the leases that have not expired.
func (n *Network) Leases(ctx context.Context, client *libvirt.Client) ([]Lease, error) {
	leases := []Lease{}
	if !ownsBridge(n.Current().node) {
		return leases, nil
	}
	err := client.Read(ctx, func(rpc *libvirt.RPC) error {
		found, _, err := rpc.NetworkGetDhcpLeases(n.handle, nil, 1, 0)
		for _, l := range found {
			leases = append(leases, Lease{l.Iface, l.Expirytime, l.Type, optional(l.Mac), l.Ipaddr, l.Prefix,
				optional(l.Hostname), optional(l.Clientid), optional(l.Iaid)})
		}
		return err
	})
	if libvirt.IsUnsupported(err) || libvirt.IsNotFound(err) {
		err = nil
	}
	return leases, err
}

// ReservedInstead returns the address that the network reserves for the holder of an IPv4 lease, if it differs from the
// leased one.
func (n *Network) ReservedInstead(lease Lease) (reserved string) {
	is := func(value string, held *string) bool { return held != nil && strings.EqualFold(value, *held) }
	for _, subnet := range n.Current().node.All("ip") {
		for _, host := range subnet.Child("dhcp").All("host") {
			mac, address := host.Attr("mac"), host.Attr("ip")
			switch {
			case lease.Type != 0 || strings.Contains(address, ":"):
			case is(xmldef.MAC(mac), lease.MAC) || mac == "" && is(host.Attr("name"), lease.Hostname):
				if reserved = address; address == lease.Address {
					return ""
				}
			}
		}
	}
	return reserved
}

func optional(text golibvirt.OptString) *string {
	if len(text) == 0 {
		return nil
	}
	return &text[0]
}

func orNull(text string) any {
	if text == "" {
		return nil
	}
	return text
}

func numberOrNull(text string) any {
	if number, err := strconv.ParseUint(text, 10, 32); err == nil {
		return number
	}
	return nil
}

// Summary is the network without its lists.
func (n *Network) Summary() module.Data {
	current := n.Current().node
	return module.Data{
		"name": n.Name(), "uuid": current.Child("uuid").Content(), "state": n.State(),
		"persistent": n.Stored != nil, "autostart": n.Autostart, "mode": modeOf(current),
		"bridge": orNull(bridgeOf(current)), "mac": orNull(current.Child("mac").Attr("address")),
		"domain": orNull(current.Child("domain").Attr("name")), "mtu": numberOrNull(current.Child("mtu").Attr("size")),
	}
}

// Details is the Summary and all the rest. Where Spec has an option, the key has its name.
func (n *Network) Details(run *module.Run, leases []Lease, interfaces []Interface) module.Data {
	current, details := n.Current().node, n.Summary()
	details["restart_required"], details["leases"] = n.RestartPending(), leases
	details["guests"] = plugged(interfaces, n.Name(), bridgeOf(current))
	details["xml"], details["stored_xml"] = xmldef.Shown(run, n.Current().XML), nil
	if n.Stored != nil {
		details["stored_xml"] = xmldef.Shown(run, n.Stored.XML)
	}
	details["subnets"] = each(current.All("ip"), describeSubnet)
	details["interfaces"] = each(forwardInterfaces.entries(current), func(i *node) any { return i.Attr("dev") })
	details["routes"] = each(current.All("route"), func(route *node) any {
		return module.Data{"cidr": cidr(route), "gateway": route.Attr("gateway"), "metric": numberOrNull(route.Attr("metric"))}
	})
	details["dns"] = module.Data{
		"hosts": each(dnsHosts.entries(current), func(host *node) any {
			return module.Data{"ip": host.Attr("ip"), "names": each(host.All("hostname"), func(name *node) any { return name.Text })}
		}),
		"forwarders": each(current.Child("dns").All("forwarder"), func(forwarder *node) any {
			return module.Data{"ip": orNull(forwarder.Attr("addr")), "domain": orNull(forwarder.Attr("domain"))}
		}),
	}
	return details
}

func describeSubnet(ip *node) any {
	subnet, _ := netip.ParsePrefix(cidr(ip))
	fields := func(names ...string) func(*node) any {
		return func(entry *node) any {
			data := module.Data{}
			for _, name := range names {
				data[name] = orNull(entry.Attr(name))
			}
			return data
		}
	}
	return module.Data{
		"cidr": cidr(ip), "address": ip.Attr("address"), "prefix": subnet.Bits(), "network": subnet.Masked().String(),
		"family":       familyOf(ip.Attr("address")),
		"dhcp_ranges":  each(ranges.entries(ip), fields("start", "end")),
		"reservations": each(reservations.entries(ip), fields("ip", "mac", "id", "name")),
	}
}

func each(nodes []*node, describe func(*node) any) []any {
	described := make([]any, len(nodes))
	for i, n := range nodes {
		described[i] = describe(n)
	}
	return described
}

// Facts is the network as the facts and info commands give it.
func (n *Network) Facts(leases []Lease) module.Data {
	current := n.Current().node
	yesNo := map[bool]string{true: "yes", false: "no"}
	facts := module.Data{
		"autostart": yesNo[n.Autostart], "persistent": yesNo[n.Stored != nil], "state": n.State(),
		"bridge": orNull(bridgeOf(current)), "uuid": current.Child("uuid").Content(), "dhcp_leases": leases,
	}
	for key, text := range map[string]string{
		"forward_mode": current.Child("forward").Attr("mode"),
		"domain":       current.Child("domain").Attr("name"),
		"macaddress":   current.Child("mac").Attr("address"),
	} {
		if text != "" {
			facts[key] = text
		}
	}
	return facts
}
