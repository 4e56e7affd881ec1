package proxmox

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/netip"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/brisk-virt/brisk.virt/pkg/argspec"
	"github.com/brisk-virt/brisk.virt/pkg/module"
	"github.com/brisk-virt/brisk.virt/pkg/poll"
	"github.com/brisk-virt/brisk.virt/pkg/proxmox/property"
)

// ipv4Grace is how long to wait for an IPv4 address once a guest that has just started has an IPv6 one.
const ipv4Grace = 15 * time.Second

// AddressWait holds the options that have a task wait for its guest's address.
type AddressWait struct {
	Wanted  bool
	timeout int
}

// Spec declares the options. source is a sentence for the docs that says where the address comes from.
func (w *AddressWait) Spec(source string) argspec.Spec {
	return argspec.Spec{Options: []argspec.Option{
		{Name: "wait_for_ip", Into: &w.Wanted, Default: false,
			Doc: "Waits until the running guest has an address on one of its network devices, and returns it as RV(ip_address). " + source},
		{Name: "ip_timeout", Into: &w.timeout, Default: 300, Doc: "Seconds to wait for O(wait_for_ip)."},
	}}
}

// AddressReturn documents the key that Report adds.
func AddressReturn() module.Return {
	return module.Return{Name: "ip_address", Type: argspec.Str, When: "with wait_for_ip", Sample: `"192.0.2.10"`,
		Doc: "The guest's first address, IPv4 before IPv6, and never a link-local one. None unless the guest runs."}
}

// Assess blocks a plan if the guest's configuration means that it can never report an address.
func (w *AddressWait) Assess(plan *module.Plan, kind string, config map[string]string) {
	switch {
	case !w.Wanted:
	case len(nicKeys(config)) == 0:
		plan.Blocked = append(plan.Blocked, errors.New("it has no network device; add one, or leave wait_for_ip out"))
	case kind == QEMU && !enablesAgent(config["agent"]):
		plan.Blocked = append(plan.Blocked, errors.New("wait_for_ip asks the guest agent, which is off; set agent, or leave wait_for_ip out"))
	}
}

func enablesAgent(value string) bool {
	format, _ := property.FormatOf("agent")
	agent, _ := format.Parse(value)
	return property.Switch(agent["enabled"]) == "1"
}

// nicKeys lists the network devices in the order of their slots.
func nicKeys(config map[string]string) (keys []string) {
	for slot := range property.Slots("net") {
		if key := "net" + strconv.Itoa(slot); config[key] != "" {
			keys = append(keys, key)
		}
	}
	return keys
}

// MACs maps a guest's network devices to their MAC addresses.
func (g *Guest) MACs() map[string]string {
	macs := map[string]string{}
	for _, key := range nicKeys(g.Config) {
		nic, _ := property.NIC().Parse(g.Config[key])
		macs[key] = cmp.Or(nic["macaddr"], nic["hwaddr"])
	}
	return macs
}

// Report waits, if the task asks for that, and adds ip_address. Before and now are nil for a guest that is missing.
func (w *AddressWait) Report(ctx context.Context, client *Client, data module.Data, before, now *Guest, simulated bool) error {
	if !w.Wanted {
		return nil
	}
	if data["ip_address"] = nil; simulated || now == nil || now.State != Running {
		return nil
	}
	// This is checked here, because the server would only say that the agent is not running, as it does while a guest boots.
	if change, waits := now.Pending["agent"]; waits && !enablesAgent(string(change.Value)) {
		return errors.New("wait_for_ip: the guest agent is still off; restart the VM, since agent only takes effect then")
	}
	ctx = module.Live(ctx)
	reason := errNoAddress
	var firstSeen time.Time
	err := poll.Until(ctx, poll.Seconds(w.timeout), 2*time.Second, func() (bool, error) {
		addresses, err := client.Addresses(ctx, now)
		if reason = cmp.Or(err, errNoAddress); agentStarting.In(err) {
			return false, nil
		} else if len(addresses) == 0 {
			return false, err
		}
		if data["ip_address"] = addresses[0].String(); firstSeen.IsZero() {
			firstSeen = time.Now()
		}
		return addresses[0].Is4() || before != nil && before.IsUp() || time.Since(firstSeen) > ipv4Grace, nil
	})
	switch {
	case err == nil, data["ip_address"] != nil:
		return nil
	case errors.Is(err, poll.ErrTimeout):
		return fmt.Errorf("timeout: it has no address after %d s (%w); check the guest, or raise ip_timeout", w.timeout, reason)
	}
	return fmt.Errorf("wait_for_ip: %w", err)
}

var errNoAddress = errors.New("it reports none on its network devices")

// guestInterface is a network interface as the guest sees it. Older servers give a container's as HWAddr, Inet and Inet6.
type guestInterface struct {
	MAC       string `json:"hardware-address"`
	Addresses []struct {
		Address string `json:"ip-address"`
	} `json:"ip-addresses"`
	HWAddr, Inet, Inet6 string
}

// Addresses lists the usable addresses on a running guest's own network devices, IPv4 first and then by slot.
func (c *Client) Addresses(ctx context.Context, guest *Guest) (addresses []netip.Addr, err error) {
	interfaces, err := c.interfaces(ctx, guest)
	macs := guest.MACs()
	for _, key := range nicKeys(guest.Config) {
		// A pending change may bring another MAC address.
		inEffect, _ := property.NIC().Parse(string(guest.Pending[key].Value))
		for _, seen := range interfaces {
			if strings.EqualFold(cmp.Or(seen.MAC, seen.HWAddr), cmp.Or(inEffect["macaddr"], inEffect["hwaddr"], macs[key])) {
				addresses = append(addresses, seen.usable()...)
			}
		}
	}
	slices.SortStableFunc(addresses, func(a, b netip.Addr) int { return a.BitLen() - b.BitLen() })
	return addresses, err
}

func (i guestInterface) usable() (addresses []netip.Addr) {
	var texts []string
	for _, entry := range i.Addresses {
		texts = append(texts, entry.Address)
	}
	for _, text := range append(texts, i.Inet, i.Inet6) {
		text, _, _ = strings.Cut(text, "/")
		if address, err := netip.ParseAddr(text); err == nil && address.IsGlobalUnicast() && !slices.Contains(addresses, address) {
			addresses = append(addresses, address)
		}
	}
	return addresses
}

func (c *Client) interfaces(ctx context.Context, guest *Guest) (interfaces []guestInterface, err error) {
	if guest.Type == LXC {
		// This avoids Get, which rejects the null that the server returns for a stopped container.
		data, err := c.call(ctx, http.MethodGet, guest.Path("/interfaces"), nil)
		if err == nil && (len(data) == 0 || string(data) == "null") {
			return nil, errors.New("the container has stopped; see its log on the node")
		} else if err == nil && json.Unmarshal(data, &interfaces) != nil {
			return nil, c.explain(errNotTheAPI)
		}
		return interfaces, err
	}
	var answer struct{ Result json.RawMessage }
	if err := c.Get(ctx, guest.Path("/agent/network-get-interfaces"), &answer); err != nil {
		return nil, err
	} else if json.Unmarshal(answer.Result, &interfaces) != nil {
		// The server passes on an agent's refusal as a result.
		return nil, fmt.Errorf("the guest agent refuses: %s; allow it the command guest-network-get-interfaces", oneLine(string(answer.Result)))
	}
	return interfaces, nil
}
