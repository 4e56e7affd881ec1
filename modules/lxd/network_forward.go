package lxd

import (
	"github.com/brisk-virt/brisk.virt/pkg/lxd"
	"github.com/brisk-virt/brisk.virt/pkg/lxd/forward"
	"github.com/brisk-virt/brisk.virt/pkg/lxd/object"
	"github.com/brisk-virt/brisk.virt/pkg/module"
)

func forwardModules() []module.Module {
	return singles(names{LXD: "lxd_network_forward", Incus: "incus_network_forward"}, forwardDoc,
		func() module.Wish[*lxd.Client] { return new(forward.Wish) })
}

func forwardDoc() module.Doc {
	return module.Doc{
		Summary: "Manage a network forward of an LXD or Incus server",
		Description: "Sends the traffic for an outside address, or for some of its ports, to addresses on a managed network.\n\n" +
			"Ports are compared by meaning, so their order and their grouping into entries do not matter.",
		Notes: []string{"A project without C(features.networks) uses the default project's forwards. " +
			"A change through such a project gives a warning, and a deletion is refused."},
		Returns: object.Returns(lxd.Forward, `{"listen_address": "192.0.2.10", "description": "", "config": {}, "location": "none", "used_by": [],
			"ports": [{"protocol": "tcp", "listen_port": "80,443", "target_address": "10.0.3.15"}]}`),
		Examples: `
- name: Publish a web server, and its SSH on another port
  brisk.virt.lxd_network_forward:
    network: lxdbr0
    listen_address: 192.0.2.10
    ports:
      - {listen_port: [80, 443], target_address: 10.0.3.15}
      - {listen_port: 2222, target_address: 10.0.3.15, target_port: 22}

- name: Give an instance a whole address
  brisk.virt.lxd_network_forward:
    network: lxdbr0
    listen_address: 192.0.2.11
    config:
      target_address: 10.0.3.16
`,
	}
}
