package guest

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/beevik/etree"
	golibvirt "github.com/digitalocean/go-libvirt"

	"github.com/brisk-virt/brisk.virt/pkg/argspec"
	"github.com/brisk-virt/brisk.virt/pkg/libvirt"
	"github.com/brisk-virt/brisk.virt/pkg/libvirt/domainxml"
	"github.com/brisk-virt/brisk.virt/pkg/poll"
)

// The choices of the option ip_source.
const (
	fromAny   = "auto"
	fromLease = "lease"
	fromAgent = "agent"
	fromARP   = "arp"
)

// SourceOption declares ip_source.
func SourceOption(into *string) argspec.Option {
	return argspec.Option{Name: "ip_source", Into: into, Default: fromAny, Choices: []any{fromAny, fromLease, fromAgent, fromARP},
		Doc: "Where addresses come from: the DHCP leases of libvirt's networks, the QEMU guest agent, or the host's ARP table. " +
			"V(auto) takes the first of these that has one. ARP only knows a guest that has exchanged packets with the host."}
}

// address is an address of one of the guest's interfaces, with the source that reported it.
type address struct {
	libvirt.Address

	source string
}

func (g *Wish) asks(source string) bool { return g.ipSource == fromAny || g.ipSource == source }

// readAddresses returns the guest's own addresses from one source. A source that cannot answer gives none.
func (g *Wish) readAddresses(ctx context.Context, handle golibvirt.Domain, live *etree.Element, source string) (addresses []address, err error) {
	if !g.asks(source) || source == fromAgent && live.FindElement("devices/channel/target[@name='"+domainxml.AgentChannel+"'][@state='connected']") == nil {
		return nil, nil
	}
	code := map[string]golibvirt.DomainInterfaceAddressesSource{
		fromLease: golibvirt.DomainInterfaceAddressesSrcLease, fromAgent: golibvirt.DomainInterfaceAddressesSrcAgent, fromARP: golibvirt.DomainInterfaceAddressesSrcArp,
	}[source]
	links, err := g.client.GuestLinks(ctx, handle, code)
	if errors.As(err, new(golibvirt.Error)) {
		g.unanswered, err = fmt.Errorf("%s: %w", source, err), nil
	}
	var macs []string
	for _, nic := range live.FindElements("devices/interface") {
		macs = append(macs, domainxml.MACOf(nic))
	}
	for _, own := range libvirt.OwnAddresses(links, macs) {
		addresses = append(addresses, address{own, source})
	}
	return addresses, err
}

// isFromLastBoot tells whether an ARP entry is left over from before this task started the guest.
func (g *Wish) isFromLastBoot(ctx context.Context, handle golibvirt.Domain, found address) bool {
	if !g.booted || found.source != fromARP {
		return false
	} else if slices.ContainsFunc(g.oldLeases, func(old lease) bool { return old.address == found.String() }) {
		return true
	}
	sent, err := libvirt.Get(ctx, g.client, func(rpc *libvirt.RPC) (sent int64, err error) {
		_, _, _, _, _, sent, _, _, err = rpc.DomainInterfaceStats(handle, found.MAC) //nolint:dogsled // the call gives eight counters
		return sent, err
	})
	// Some kinds of interface have no counters, and a lost connection shows at the next call.
	return err == nil && sent == 0
}

// findAddress asks each source once. It returns a lease without an address if none has one yet.
func (g *Wish) findAddress(ctx context.Context, handle golibvirt.Domain, nics []nic) (lease, error) {
	leases, err := g.readLeases(ctx, nics)
	// Leases from before the start are ignored. One that never expires is kept, since it looks the same after a renewal.
	if leases = slices.DeleteFunc(leases, func(l lease) bool { return l.expiry != 0 && slices.Contains(g.oldLeases, l) }); len(leases) > 0 {
		return leases[0], err
	} else if err != nil || g.ipSource == fromLease {
		return lease{}, err
	}
	live, err := g.readLive(ctx, handle)
	if err != nil {
		return lease{}, err
	}
	for _, source := range []string{fromAgent, fromARP} {
		addresses, err := g.readAddresses(ctx, handle, live, source)
		addresses = slices.DeleteFunc(addresses, func(a address) bool { return g.isFromLastBoot(ctx, handle, a) })
		if len(addresses) > 0 {
			return lease{address: addresses[0].String()}, err
		} else if err != nil {
			return lease{}, err
		}
	}
	return lease{}, nil
}

// restartTime is how long a guest may be down during the wait, as when another program starts it again.
const restartTime = 10 * time.Second

func (g *Wish) awaitAddress(ctx context.Context, handle golibvirt.Domain) (any, error) {
	live, err := g.readLive(ctx, handle)
	if err != nil {
		return nil, err
	}
	nics, err := g.readNICs(ctx, live)
	switch {
	case err != nil:
		return nil, err
	case len(domainxml.NICs(live)) == 0:
		return nil, errors.New("it has no interface on a libvirt network or elsewhere; add one, or leave wait_for_ip out")
	case len(nics) == 0 && g.ipSource == fromLease:
		return nil, errors.New("it has no interface on a libvirt network that gives out leases; add one, or choose another ip_source")
	case g.ipSource == fromAgent && live.FindElement("devices/channel/target[@name='"+domainxml.AgentChannel+"']") == nil:
		return nil, errors.New("it has no channel for the guest agent; add one and restart it, or choose another ip_source")
	}
	var best lease
	lastUp := time.Now()
	err = poll.Until(ctx, poll.Seconds(g.ipTimeout), time.Second, func() (bool, error) {
		active, err := libvirt.Get(ctx, g.client, func(rpc *libvirt.RPC) (int32, error) { return rpc.DomainIsActive(handle) })
		if err != nil {
			return false, fmt.Errorf("while waiting for its address: %w", err)
		} else if active == 0 && time.Since(lastUp) > restartTime {
			return false, errors.New("it stopped before it had an address; see its log on the host")
		} else if active == 0 {
			return false, nil
		}
		lastUp = time.Now()
		found, err := g.findAddress(ctx, handle, nics)
		if found.address != "" {
			best = found
		}
		return best.address != "" && best.reserved == "", err
	})
	switch {
	case err == nil:
		return best.address, nil
	case !errors.Is(err, poll.ErrTimeout):
		return nil, err
	case best.address == "":
		return nil, g.noAddress()
	case g.booted:
		return nil, fmt.Errorf("its lease is on %s after %d s, and not on the reserved %s; check that no other lease holds that, or raise ip_timeout",
			best.address, g.ipTimeout, best.reserved)
	}
	g.run.Warn(fmt.Sprintf("%s: it keeps %s until it is restarted or renews its lease, although its network reserves %s", g, best.address, best.reserved))
	return best.address, nil
}

func (g *Wish) noAddress() error {
	said := map[string][2]string{
		fromAny:   {"it has no DHCP lease, and neither an agent nor ARP knows an address,", "its network has a DHCP range or it runs qemu-guest-agent"},
		fromLease: {"it has no DHCP lease", "its network has a DHCP range"},
		fromAgent: {"no agent has given an address", "it runs qemu-guest-agent"},
		fromARP:   {"it is not in the host's ARP table", "it exchanges packets with the host"},
	}[g.ipSource]
	err := fmt.Errorf("%s after %d s; check that it boots and that %s, or raise ip_timeout", said[0], g.ipTimeout, said[1])
	if g.unanswered != nil {
		return fmt.Errorf("%w (libvirt said of the source %w)", err, g.unanswered)
	}
	return err
}
