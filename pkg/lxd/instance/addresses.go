package instance

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"net"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/canonical/lxd/shared/api"

	"github.com/brisk-virt/brisk.virt/pkg/poll"
)

func (in *Wish) currentAddresses(ctx context.Context, instance *api.Instance) (map[string][]string, error) {
	var state api.InstanceState
	if stateOf(instance) != Started {
		return ipv4Addresses(state), nil
	}
	err := in.client.Get(ctx, in.path("state"), &state)
	return ipv4Addresses(state), err
}

func (in *Wish) awaitAddresses(ctx context.Context, instance *api.Instance) (addresses map[string][]string, err error) {
	var lacking []string
	err = poll.Until(ctx, poll.Seconds(in.Timeout), 250*time.Millisecond, func() (bool, error) {
		var state api.InstanceState
		endTurn := in.client.TakeTurn()
		err := in.client.Get(ctx, in.path("state"), &state)
		endTurn()
		// While the guest reboots, the server may fail to read its state.
		if api.StatusErrorCheck(err, http.StatusInternalServerError) || err == nil && stateOfCode(state.StatusCode) != Started {
			lacking = []string{fmt.Sprintf("it (%v)", cmp.Or[any](err, state.Status))}
			_, err = in.awaitRunning(ctx)
			return false, err
		} else if err != nil {
			return false, err
		}
		addresses = ipv4Addresses(state)
		lacking = withoutAddress(instance, state, in.WaitForInterfaces)
		return len(lacking) == 0, nil
	})
	if errors.Is(err, poll.ErrTimeout) {
		err = fmt.Errorf("no IPv4 address on %s after %d s; raise timeout, or list the interfaces that get one in wait_for_interfaces",
			strings.Join(lacking, ", "), in.Timeout)
	}
	return addresses, err
}

func ipv4Addresses(state api.InstanceState) map[string][]string {
	addresses := map[string][]string{}
	for name, link := range state.Network {
		for _, address := range link.Addresses {
			if address.Family == "inet" && address.Scope == "global" {
				addresses[name] = append(addresses[name], address.Address)
			}
		}
	}
	return addresses
}

// withoutAddress lists the wanted interfaces or NIC devices that have no address yet, or lack their static one. If wanted is
// empty, it checks all NICs. A NIC is matched by its MAC too, since a guest may rename it or put it in a bridge.
func withoutAddress(instance *api.Instance, state api.InstanceState, wanted []string) (lacking []string) {
	addresses := ipv4Addresses(state)
	held, pins := maps.Clone(addresses), map[string]string{}
	var nics []string
	for _, device := range slices.Sorted(maps.Keys(instance.ExpandedDevices)) {
		nic := instance.ExpandedDevices[device]
		if nic["type"] != "nic" {
			continue
		}
		name := cmp.Or(nic["name"], instance.Config["volatile."+device+".name"], device)
		mac := cmp.Or(nic["hwaddr"], instance.Config["volatile."+device+".hwaddr"])
		names, all := []string{name}, slices.Clone(addresses[name])
		for link := range addresses {
			if mac != "" && strings.EqualFold(state.Network[link].Hwaddr, mac) {
				names, all = append(names, link), append(all, addresses[link]...)
			}
		}
		if _, isInterface := state.Network[device]; !isInterface {
			names = append(names, device)
		}
		pin, _, _ := strings.Cut(nic["ipv4.address"], ",")
		for _, alias := range names {
			if held[alias] = all; net.ParseIP(strings.TrimSpace(pin)) != nil {
				pins[alias] = strings.TrimSpace(pin)
			}
		}
		nics = append(nics, name)
	}
	if len(wanted) == 0 {
		wanted = nics
	}
	for _, name := range wanted {
		if len(held[name]) == 0 {
			lacking = append(lacking, name)
		} else if pins[name] != "" && !slices.Contains(held[name], pins[name]) {
			lacking = append(lacking, fmt.Sprintf("%s but %s, which the guest keeps in place of %s until it renews its lease or gets state: restarted,",
				name, held[name][0], pins[name]))
		}
	}
	return lacking
}
