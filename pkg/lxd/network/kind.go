package network

import (
	"cmp"
	"context"

	"github.com/brisk-virt/brisk.virt/pkg/lxd"
	"github.com/brisk-virt/brisk.virt/pkg/lxd/object"
	"github.com/brisk-virt/brisk.virt/pkg/module"
)

// Kind makes the networks a section of fleets and exports.
func Kind() module.Kind[*lxd.Client] {
	return module.Kind[*lxd.Client]{
		Section: "networks", Module: "lxd_network",
		Doc:  "The task's O(project) only applies to them if that project has networks of its own.",
		List: list,
		New:  func() module.Entry[*lxd.Client] { return new(Wish) },
	}
}

func list(ctx context.Context, client *lxd.Client, run *module.Run) ([]module.Found, error) {
	return object.List(ctx, client, run, rules(), func(network object.Listed) bool {
		config := network.Configs[0]
		if network.Field("type") != "bridge" {
			network.Entry["type"] = network.Field("type")
		} else if config["bridge.mode"] != "fan" && config["ipv4.address"]+config["ipv6.address"] == "" {
			// Unset keys are exported as empty, so that the server does not fill them in when the network is created again.
			for _, key := range []string{"ipv4.address", "ipv4.nat", "ipv6.address", "ipv6.nat"} {
				config[key] = network.Stored[0][key]
			}
		} else if config["bridge.mode"] != "fan" {
			// The server would choose a subnet for a new bridge that names none.
			config["ipv4.address"], config["ipv6.address"] = cmp.Or(config["ipv4.address"], "none"), cmp.Or(config["ipv6.address"], "none")
		}
		return true
	})
}
