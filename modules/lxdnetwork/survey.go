package lxdnetwork

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/canonical/lxd/shared/api"

	"github.com/brisk-virt/brisk.virt/pkg/lxd"
	"github.com/brisk-virt/brisk.virt/pkg/lxd/object"
)

func surveyDeletion(ctx context.Context, network object.Subject, found *object.Findings) error {
	if err := network.ListLost(ctx, found, "forwards", "load-balancers", "peers"); err != nil {
		return err
	}
	// The ports of instances cannot be told from others, and those instances refuse the deletion anyway.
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
				found.Users = append(found.Users, fmt.Sprintf("host interface %q", port))
			}
		}
	}
	return nil
}

// isOwnPort knows the ports that the server adds: tunnels and helpers, which it names after the bridge, and the configured interfaces.
func isOwnPort(bridge string, config map[string]string, port string) bool {
	return strings.HasPrefix(port, bridge+"-") || slices.ContainsFunc(strings.Split(config["bridge.external_interfaces"], ","), func(entry string) bool {
		name, _, _ := strings.Cut(strings.TrimSpace(entry), "/")
		return name == port
	})
}
