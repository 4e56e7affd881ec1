package discover

import (
	"cmp"
	"context"
	"errors"

	"github.com/beevik/etree"
	golibvirt "github.com/digitalocean/go-libvirt"

	"github.com/brisk-virt/brisk.virt/pkg/inventory"
	"github.com/brisk-virt/brisk.virt/pkg/libvirt"
	"github.com/brisk-virt/brisk.virt/pkg/libvirt/domainxml"
	"github.com/brisk-virt/brisk.virt/pkg/libvirt/xmldef"
	"github.com/brisk-virt/brisk.virt/pkg/module"
)

// agentsAtOnce stays below sshd's limit of ten simultaneous logins, since each agent is asked over its own connection.
const agentsAtOnce = 8

// readNetworks reads the addresses that the host knows before it asks the agents, because a silent agent holds its guest's
// lock.
func (s *source) readNetworks(ctx context.Context, run *module.Run, client *libvirt.Client, guests []*guest) error {
	var withAgent []*guest
	macs := map[*guest][]string{}
	for _, g := range guests {
		g.setAgentError(errNotRunning)
		document := etree.NewDocument()
		if g.state == golibvirt.DomainShutoff || document.ReadFromString(g.xml) != nil {
			continue
		}
		for _, nic := range document.FindElements("domain/devices/interface") {
			macs[g] = append(macs[g], xmldef.Attr(nic, "mac", "address"))
		}
		if err := g.readHostsView(ctx, client, macs[g]); err != nil {
			return err
		}
		switch channel := document.FindElement("domain/devices/channel/target[@name='" + domainxml.AgentChannel + "']"); {
		case channel == nil:
			g.setAgentError(errNoAgent)
		case g.state == golibvirt.DomainRunning:
			withAgent = append(withAgent, g)
		}
	}

	var silent inventory.Gaps
	defer silent.Warn(run, "the inventory lacks what the guest agent would report")
	return inventory.Each(withAgent, agentsAtOnce, func(g *guest) error {
		if err := s.askAgent(ctx, client, g); err != nil {
			g.setAgentError(err)
			silent.Note(g.handle.Name, err)
		}
		g.address = cmp.Or(ownAddress(g.reported, macs[g]), g.address)
		return nil
	})
}

// These repeat the daemon's own errors, which saves two calls for each guest that has no agent to ask.
var (
	errNotRunning = errors.New("Requested operation is not valid: domain is not running") //nolint:staticcheck,revive // see above
	errNoAgent    = errors.New("argument unsupported: QEMU guest agent is not configured")
)

func (g *guest) setAgentError(err error) {
	g.vars["guest_info"], g.vars["interface_addresses"] = module.Data{"error": err.Error()}, module.Data{"error": err.Error()}
}

// readHostsView takes the address from a DHCP lease, or else from the host's table of neighbours.
func (g *guest) readHostsView(ctx context.Context, client *libvirt.Client, macs []string) error {
	for _, from := range []golibvirt.DomainInterfaceAddressesSource{golibvirt.DomainInterfaceAddressesSrcLease, golibvirt.DomainInterfaceAddressesSrcArp} {
		links, err := client.GuestLinks(ctx, g.handle, from)
		// The daemon refuses for a guest that has just stopped, and for a driver without this source.
		if _, refused := errors.AsType[golibvirt.Error](err); err != nil && !refused {
			return err
		}
		if g.address = ownAddress(links, macs); g.address != "" {
			break
		}
	}
	return nil
}

// askAgent uses a connection of its own, because a timeout closes the connection.
func (s *source) askAgent(ctx context.Context, client *libvirt.Client, g *guest) error {
	own, giveBack := client.Lend()
	defer giveBack()
	// The login does not count as the agent's time.
	if _, err := libvirt.Get(ctx, own, (*libvirt.RPC).ConnectGetLibVersion); err != nil {
		return err
	}
	ctx, cancel := s.addressing.ForAgent(ctx)
	defer cancel()
	var err error
	if g.reported, err = own.GuestLinks(ctx, g.handle, golibvirt.DomainInterfaceAddressesSrcAgent); err != nil {
		return err
	}
	g.vars["interface_addresses"] = showLinks(g.reported)

	info := module.Data{}
	params, err := libvirt.Get(ctx, own, func(rpc *libvirt.RPC) ([]golibvirt.TypedParam, error) { return rpc.DomainGetGuestInfo(g.handle, 0, 0) })
	for _, param := range params {
		info[param.Field] = param.Value.I
	}
	if g.vars["guest_info"] = info; err != nil {
		info["error"] = err.Error()
	}
	return nil
}

func showLinks(links []golibvirt.DomainInterface) module.Data {
	shown := module.Data{}
	for _, link := range links {
		var addresses []module.Data
		for _, address := range link.Addrs {
			addresses = append(addresses, module.Data{"addr": address.Addr, "prefix": address.Prefix, "type": address.Type})
		}
		entry := module.Data{"addrs": addresses, "hwaddr": nil}
		if len(link.Hwaddr) > 0 {
			entry["hwaddr"] = link.Hwaddr[0]
		}
		shown[link.Name] = entry
	}
	return shown
}

func ownAddress(links []golibvirt.DomainInterface, macs []string) string {
	if addresses := libvirt.OwnAddresses(links, macs); len(addresses) > 0 {
		return addresses[0].String()
	}
	return ""
}
