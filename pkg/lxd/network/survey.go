package network

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/canonical/lxd/shared/api"

	"github.com/brisk-virt/brisk.virt/pkg/lxd"
	"github.com/brisk-virt/brisk.virt/pkg/lxd/object"
	"github.com/brisk-virt/brisk.virt/pkg/module"
)

func surveyDeletion(ctx context.Context, network object.Subject, found *object.Findings) error {
	if err := network.ListLost(ctx, found, "forwards", "load-balancers", "peers"); err != nil {
		return err
	}
	// A bridge with users is skipped. Their ports cannot be told from foreign ones, and the users block the deletion anyway.
	if network.Field("type") != "bridge" || network.Held {
		return nil
	}
	for _, part := range network.Parts {
		if !part.Built {
			continue
		}
		var state api.NetworkState
		err := network.Client.Get(ctx, lxd.Query(lxd.Path("networks", network.Name, "state"), "target", part.Member), &state)
		// The server gives an error for a bridge that is not up, which has no ports.
		if err != nil && !api.StatusErrorCheck(err) {
			return err
		} else if state.Bridge == nil {
			continue
		}
		for _, port := range state.Bridge.UpperDevices {
			if !isOwnPort(network.Name, part.Before, port) {
				found.Users = append(found.Users, module.User{Label: fmt.Sprintf("host interface %q", port)})
			}
		}
	}
	return nil
}

// surveySubnets warns of the instances that a new subnet leaves with an address outside it. A later task may give them another.
func surveySubnets(ctx context.Context, network object.Subject, found *object.Findings) error {
	before, after := network.Parts[0].Before, network.Parts[0].After
	if !network.Held || before["ipv4.address"] == after["ipv4.address"] && before["ipv6.address"] == after["ipv6.address"] {
		return nil
	}
	users, err := network.Instances(ctx)
	for _, user := range users {
		for _, name := range slices.Sorted(maps.Keys(user.ExpandedDevices)) {
			nic := user.ExpandedDevices[name]
			if nic["type"] != "nic" || cmp.Or(nic["network"], nic["parent"]) != network.Name {
				continue
			}
			strays := lxd.StrayAddresses(nic, after)
			for _, key := range []string{"ipv4.address", "ipv6.address"} {
				if after[key] == "none" && nic[key] != "" && nic[key] != "none" {
					strays = append(strays, nic[key]+" is left without a subnet")
				}
			}
			if len(strays) > 0 {
				found.Warnings = append(found.Warnings, fmt.Sprintf("%s will not start until its device %q is changed, since %s",
					lxd.Describe("instance", user.Name, user.Project), name, module.Abridge(strays)))
			}
		}
	}
	return err
}

// isOwnPort tells whether the server itself added a port. It adds the configured interfaces, and tunnels and helpers that it
// names after the bridge.
func isOwnPort(bridge string, config map[string]string, port string) bool {
	return strings.HasPrefix(port, bridge+"-") || slices.ContainsFunc(strings.Split(config["bridge.external_interfaces"], ","), func(entry string) bool {
		name, _, _ := strings.Cut(strings.TrimSpace(entry), "/")
		return name == port
	})
}
