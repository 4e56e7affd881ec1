package instance

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/canonical/lxd/shared/api"

	"github.com/brisk-virt/brisk.virt/pkg/poll"
)

func (in *Instance) currentAddresses(ctx context.Context, instance *api.Instance) (map[string][]string, error) {
	var state api.InstanceState
	if stateOf(instance) != Started {
		return ipv4Addresses(state), nil
	}
	err := in.client.Get(ctx, in.path("state"), &state)
	return ipv4Addresses(state), err
}

func (in *Instance) awaitAddresses(ctx context.Context, instance *api.Instance) (addresses map[string][]string, err error) {
	var lacking []string
	err = poll.Until(ctx, poll.Seconds(in.Timeout), 250*time.Millisecond, func() (bool, error) {
		defer in.takeTurn()()
		var state api.InstanceState
		if err := in.client.Get(ctx, in.path("state"), &state); err != nil {
			return false, err
		}
		switch now := stateOfCode(state.StatusCode); now {
		case Started, "":
		case broken:
			found, err := in.read(ctx)
			if err == nil && stateOf(found) != Started {
				err = in.notRunning(stateOf(found))
			}
			if err == nil {
				err = in.client.Get(ctx, in.path("state"), &state)
			}
			if err != nil {
				return false, err
			}
		default:
			return false, in.notRunning(now)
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

// withoutAddress lists those of the wanted interfaces or NIC devices that have no address yet.
// With none wanted, all NICs are. A NIC is matched by its MAC too, since a guest may rename
// it or put it in a bridge.
func withoutAddress(instance *api.Instance, state api.InstanceState, wanted []string) (lacking []string) {
	addresses := ipv4Addresses(state)
	served := map[string]bool{}
	for name := range addresses {
		served[name], served[strings.ToLower(state.Network[name].Hwaddr)] = true, true
	}
	var nics []string
	for _, device := range slices.Sorted(maps.Keys(instance.ExpandedDevices)) {
		if nic := instance.ExpandedDevices[device]; nic["type"] == "nic" {
			name := cmp.Or(nic["name"], instance.Config["volatile."+device+".name"], device)
			mac := strings.ToLower(cmp.Or(nic["hwaddr"], instance.Config["volatile."+device+".hwaddr"]))
			nics = append(nics, name)
			if len(addresses[name]) > 0 || mac != "" && served[mac] {
				served[name] = true
				if _, isInterface := state.Network[device]; !isInterface {
					served[device] = true
				}
			}
		}
	}
	if len(wanted) == 0 {
		wanted = nics
	}
	return slices.DeleteFunc(slices.Clone(wanted), func(name string) bool { return served[name] })
}
