package network

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/beevik/etree"
	golibvirt "github.com/digitalocean/go-libvirt"

	"github.com/brisk-virt/brisk.virt/pkg/libvirt"
	"github.com/brisk-virt/brisk.virt/pkg/libvirt/xmldef"
	"github.com/brisk-virt/brisk.virt/pkg/module"
)

// Interface is a network interface of a running guest.
type Interface struct {
	Guest string `json:"name"`
	MAC   string `json:"mac"`
	// Device is its name on the host.
	Device string `json:"device"`

	// network is empty for an interface that names only a bridge.
	network, bridge string
	domain          golibvirt.Domain
	element         *etree.Element
}

func (i Interface) String() string { return "guest " + i.Guest + " (" + i.MAC + ")" }

// Interfaces reads the guests' XML, since libvirt's own list of ports misses those that name
// a bridge. It is empty on a connection that has no hypervisor.
func Interfaces(ctx context.Context, client *libvirt.Client) ([]Interface, error) {
	return module.Remember(ctx, "running", func() ([]Interface, error) { return readInterfaces(ctx, client, golibvirt.ConnectListDomainsActive, 0) })
}

func readInterfaces(ctx context.Context, client *libvirt.Client,
	which golibvirt.ConnectListAllDomainsFlags, view golibvirt.DomainXMLFlags,
) ([]Interface, error) {
	var all []Interface
	err := client.Read(ctx, func(rpc *libvirt.RPC) error {
		domains, _, err := rpc.ConnectListAllDomains(1, which)
		if err != nil {
			return err
		}
		slices.SortFunc(domains, func(a, b golibvirt.Domain) int { return strings.Compare(a.Name, b.Name) })
		for _, domain := range domains {
			text, err := rpc.DomainGetXMLDesc(domain, view)
			if libvirt.IsNotFound(err) {
				continue
			} else if err != nil {
				return err
			}
			root, err := xmldef.ParseDump(text, "domain")
			if err != nil {
				return err
			}
			for _, element := range root.FindElements("devices/interface") {
				all = append(all, Interface{
					Guest: domain.Name, MAC: xmldef.Attr(element, "mac", "address"), Device: xmldef.Attr(element, "target", "dev"),
					network: xmldef.Attr(element, "source", "network"), bridge: xmldef.Attr(element, "source", "bridge"),
					domain: domain, element: element,
				})
			}
		}
		return nil
	})
	if libvirt.IsUnsupported(err) {
		return nil, nil
	}
	return all, err
}

// plugged picks the interfaces that name the network, or the bridge.
func plugged(all []Interface, network, bridge string) []Interface {
	found := []Interface{}
	for _, i := range all {
		// An interface of the type network is not matched by its bridge. It keeps showing its network's last bridge, and
		// another network may have that name by now.
		if i.network == network || bridge != "" && i.bridge == bridge && i.element.SelectAttrValue("type", "") != "network" {
			found = append(found, i)
		}
	}
	return found
}

// users is whatever would notice that a network stops.
type users struct {
	interfaces []Interface
	// parked are the guests that an interrupted restart has left on the parking network.
	parked []Interface
	// others describes what is not known to be one of the interfaces.
	others []string
	// leaseholders is used in place of the bridge's ports if those cannot be read. portsUnread is set in that case.
	leaseholders []string
	portsUnread  bool
	// defined are the interfaces that guests are defined with, transient ones too. They are read only if the network or a portgroup is to go.
	defined []Interface
}

func (u users) any() bool { return len(u.interfaces)+len(u.others)+len(u.leaseholders) > 0 }

func (u users) String() string {
	names := slices.Concat(u.others, u.leaseholders)
	for _, i := range u.interfaces {
		names = append(names, "guest "+i.Guest)
	}
	return some(names)
}

// certain lists the users that would definitely lose their link, or could no longer start, without the network.
func (u users) certain(n *Network, deleted bool) (all []module.User) {
	for _, other := range u.others {
		all = append(all, module.User{Label: other})
	}
	add := func(interfaces []Interface, onlyRunning bool) {
		for _, i := range interfaces {
			// A bridge of the host outlasts the network.
			if i.network == n.Name() || ownsBridge(n.Current().node) || i.network == parkingFor(n.Name()).name {
				all = append(all, libvirt.GuestUser(i.Guest, onlyRunning))
			}
		}
	}
	if add(slices.Concat(u.interfaces, u.parked), true); deleted {
		add(u.defined, false)
	}
	return all
}

// droppedPortgroups names those of the stored definition that the task's lacks.
func (r *Wish) droppedPortgroups(n *Network) (names []string) {
	if r.goal.Definition == nil {
		return nil
	}
	for _, group := range cmp.Or(n.Stored, n.Live).node.All("portgroup") {
		listed := func(given *etree.Element) bool { return given.SelectAttrValue("name", "") == group.Attr("name") }
		if !slices.ContainsFunc(r.goal.Definition.SelectElements("portgroup"), listed) {
			names = append(names, group.Attr("name"))
		}
	}
	return names
}

// ofPortgroup names the guests that could no longer start without a portgroup.
func (u users) ofPortgroup(name string) (all []module.User) {
	for _, i := range u.defined {
		if xmldef.Attr(i.element, "source", "portgroup") == name {
			all = append(all, libvirt.GuestUser(i.Guest, false))
		}
	}
	return all
}

func definedUsers(ctx context.Context, client *libvirt.Client, n *Network) ([]Interface, error) {
	all, err := module.Remember(ctx, "defined", func() ([]Interface, error) { return readInterfaces(ctx, client, 0, golibvirt.DomainXMLInactive) })
	return plugged(all, n.Name(), bridgeOf(n.Current().node)), err
}

func findUsers(ctx context.Context, client *libvirt.Client, n *Network) (users, error) {
	all, err := Interfaces(ctx, client)
	lot := parkingFor(n.Name())
	found := users{interfaces: plugged(all, n.Name(), bridgeOf(n.Current().node)), parked: plugged(all, lot.name, lot.bridge)}
	if err != nil || n.Live == nil {
		return found, err
	}
	if ownsBridge(n.Live.node) {
		if err := found.addStrangers(ctx, client, n); err != nil {
			return found, err
		}
	}
	connections := n.Live.node.Source.SelectAttrValue("connections", "0")
	if connections != "0" && len(found.interfaces)+len(found.others) == 0 {
		found.others = []string{connections + " connections of another hypervisor"}
	}
	return found, nil
}

// addStrangers finds what is on the network's bridge and is not a guest's interface.
func (u *users) addStrangers(ctx context.Context, client *libvirt.Client, n *Network) error {
	known := slices.Concat(u.interfaces, u.parked)
	if ports, readable := bridgePorts(client, n.Live.node); readable {
		for _, port := range ports {
			if !slices.ContainsFunc(known, func(i Interface) bool { return i.Device == port }) {
				u.others = append(u.others, "bridge port "+port)
			}
		}
		return nil
	}
	u.portsUnread = true
	leases, err := n.Leases(ctx, client)
	for _, lease := range leases {
		if lease.MAC == nil || !slices.ContainsFunc(known, func(i Interface) bool { return strings.EqualFold(i.MAC, *lease.MAC) }) {
			u.leaseholders = append(u.leaseholders, "the holder of the lease on "+lease.Address)
		}
	}
	return err
}

// bridgePorts reads the bridge's ports from sysfs. It checks the MAC address, because the daemon may be in a container or
// behind a forwarded socket, and this host may have another bridge of that name.
func bridgePorts(client *libvirt.Client, live *node) (ports []string, readable bool) {
	bridge := bridgeOf(live)
	dir := filepath.Join("/sys/class/net", bridge)
	mac, err := os.ReadFile(filepath.Join(dir, "address"))
	if err != nil || !client.Local() || strings.TrimSpace(string(mac)) != live.Child("mac").Attr("address") {
		return nil, false
	}
	entries, err := os.ReadDir(filepath.Join(dir, "brif"))
	for _, entry := range entries {
		// Older daemons plug in a dummy of their own, whose name may be shortened.
		if name := entry.Name(); !strings.HasSuffix(name, "-nic") || !strings.HasPrefix(name, bridge[:min(len(bridge), 8)]) {
			ports = append(ports, name)
		}
	}
	return ports, err == nil
}

// findUnplugged picks the guests that name the running network, but that it has no port for. They were running when it was stopped.
func (n *Network) findUnplugged(ctx context.Context, client *libvirt.Client, interfaces []Interface) ([]Interface, error) {
	if !ownsBridge(n.Live.node) {
		return nil, nil
	}
	ports, err := libvirt.Get(ctx, client, func(rpc *libvirt.RPC) ([]golibvirt.NetworkPort, error) {
		ports, _, err := rpc.NetworkListAllPorts(n.handle, 1, 0)
		return ports, err
	})
	if libvirt.IsUnsupported(err) {
		return nil, nil
	}
	onBridge, readable := bridgePorts(client, n.Live.node)
	return slices.DeleteFunc(slices.Clone(interfaces), func(i Interface) bool {
		id := xmldef.Attr(i.element, "source", "portid")
		if readable || id == "" {
			return !readable || i.Device == "" || slices.Contains(onBridge, i.Device)
		}
		return slices.ContainsFunc(ports, func(port golibvirt.NetworkPort) bool { return xmldef.UUID(fmt.Sprintf("%x", port.UUID[:])) == id })
	}), err
}
