package network

import "github.com/brisk-virt/brisk.virt/pkg/argspec"

// Spec is a common network in plain YAML.
type Spec struct {
	Mode, Bridge, Domain string
	MTU                  *int
	Interfaces           []string
	NATIPv6              bool
	Subnets              []subnetSpec
	DNS                  *dnsSpec
	Routes               []routeSpec
}

// Spec declares the sub-options.
func (s *Spec) Spec() argspec.Spec {
	return argspec.Spec{Options: []argspec.Option{
		{Name: "mode", Into: &s.Mode, Default: "nat", Choices: []any{"nat", "route", "open", isolated, "bridge", "private", "vepa", "passthrough"},
			Doc: "How guests reach other networks. With the first four, libvirt makes a bridge and can serve DHCP and DNS on it. " +
				"V(bridge) uses an existing bridge of the host, or macvtap on O(spec.interfaces), as the last three do."},
		{Name: "bridge", Into: &s.Bridge, Doc: "The bridge's name. Where libvirt makes the bridge, it can choose one, which then stays."},
		{Name: "domain", Into: &s.Domain, Doc: "The guests' DNS domain."},
		{Name: "mtu", Into: &s.MTU, Doc: "The bridge's MTU."},
		{Name: "interfaces", Into: &s.Interfaces, Doc: "The host's interfaces to forward through: one for V(nat) and V(route), a pool for macvtap."},
		{Name: "nat_ipv6", Into: &s.NATIPv6, Default: false, Doc: "With V(nat), translate IPv6 too. Otherwise it is routed."},
		{Name: "subnets", Into: &s.Subnets, Doc: "The IPv4 and IPv6 subnets. One of each family can have DHCP."},
		{Name: "dns", Into: &s.DNS, Doc: "What the network's DNS server answers."},
		{Name: "routes", Into: &s.Routes, Doc: "Routes that the host gets to networks behind guests."},
	}}
}

type subnetSpec struct {
	cidr         string
	ranges       []rangeSpec
	reservations []reservationSpec
}

func (s *subnetSpec) Spec() argspec.Spec {
	return argspec.Spec{Options: []argspec.Option{
		{Name: "cidr", Into: &s.cidr, Required: true,
			Doc: "The host's address and the prefix, as in V(10.0.0.254/24). If this is the subnet's own address, as in V(10.0.0.0/24), the " +
				"host gets the first address in the subnet."},
		{Name: "dhcp_ranges", Into: &s.ranges, Doc: "The addresses that DHCP hands out."},
		{Name: "reservations", Into: &s.reservations, Doc: "Fixed DHCP addresses."},
	}}
}

type rangeSpec struct{ start, end string }

func (s *rangeSpec) Spec() argspec.Spec {
	return argspec.Spec{Options: []argspec.Option{
		{Name: "start", Into: &s.start, Required: true, Doc: "The first address."},
		{Name: "end", Into: &s.end, Required: true, Doc: "The last address."},
	}}
}

type reservationSpec struct{ ip, mac, id, name string }

func (s *reservationSpec) Spec() argspec.Spec {
	return argspec.Spec{RequiredOneOf: [][]string{{"mac", "id", "name"}}, Options: []argspec.Option{
		{Name: "ip", Into: &s.ip, Required: true, Doc: "The address."},
		{Name: "mac", Into: &s.mac, Doc: "The guest's MAC address, for IPv4. Quote it, since YAML reads some as numbers."},
		{Name: "id", Into: &s.id, Doc: "The guest's DUID, for IPv6."},
		{Name: "name", Into: &s.name, Doc: "The host name that the guest is given, or is recognised by."},
	}}
}

type dnsSpec struct {
	hosts      []dnsHostSpec
	forwarders []forwarderSpec
}

func (s *dnsSpec) Spec() argspec.Spec {
	return argspec.Spec{Options: []argspec.Option{
		{Name: "hosts", Into: &s.hosts, Doc: "Address records."},
		{Name: "forwarders", Into: &s.forwarders, Doc: "The servers to ask, in order, instead of the host's."},
	}}
}

type dnsHostSpec struct {
	ip    string
	names []string
}

func (s *dnsHostSpec) Spec() argspec.Spec {
	return argspec.Spec{Options: []argspec.Option{
		{Name: "ip", Into: &s.ip, Required: true, Doc: "The address."},
		{Name: "names", Into: &s.names, Required: true, Doc: "Its names."},
	}}
}

type forwarderSpec struct{ ip, domain string }

func (s *forwarderSpec) Spec() argspec.Spec {
	return argspec.Spec{RequiredOneOf: [][]string{{"ip", "domain"}}, Options: []argspec.Option{
		{Name: "ip", Into: &s.ip, Doc: "The server. Without one, the domain is answered locally and never forwarded."},
		{Name: "domain", Into: &s.domain, Doc: "If given, the server is asked only about this domain."},
	}}
}

type routeSpec struct {
	cidr, gateway string
	metric        *int
}

func (s *routeSpec) Spec() argspec.Spec {
	return argspec.Spec{Options: []argspec.Option{
		{Name: "cidr", Into: &s.cidr, Required: true, Doc: "The destination."},
		{Name: "gateway", Into: &s.gateway, Required: true, Doc: "The router, an address in one of the subnets."},
		{Name: "metric", Into: &s.metric, Doc: "The route's cost."},
	}}
}
