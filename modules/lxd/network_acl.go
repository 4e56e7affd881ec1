package lxd

import (
	"github.com/brisk-virt/brisk.virt/pkg/lxd"
	"github.com/brisk-virt/brisk.virt/pkg/lxd/acl"
	"github.com/brisk-virt/brisk.virt/pkg/lxd/object"
	"github.com/brisk-virt/brisk.virt/pkg/module"
)

func aclModules() []module.Module {
	return singles(names{LXD: "lxd_network_acl", Incus: "incus_network_acl"}, aclDoc,
		func() module.Wish[*lxd.Client] { return new(acl.Wish) })
}

func aclDoc() module.Doc {
	return module.Doc{
		Summary: "Manage a network ACL of an LXD or Incus server",
		Description: "Creates, changes and deletes a set of firewall rules. It filters traffic once a network or a NIC names it in C(security.acls).\n\n" +
			"Rules are compared by meaning, so the order of rules, addresses and ports does not matter.",
		Notes: []string{"A project without C(features.networks) uses the default project's ACLs. " +
			"A change through such a project gives a warning, and a deletion is refused."},
		Returns: object.Returns(lxd.ACL, `{"name": "web", "description": "", "config": {}, "used_by": ["/1.0/networks/backend-net"], "egress": [],
			"ingress": [{"action": "allow", "state": "enabled", "protocol": "tcp", "destination_port": "80,443"}]}`),
		Examples: `
- name: Let in web traffic, and SSH from the office
  brisk.virt.lxd_network_acl:
    name: web
    ingress:
      - {action: allow, protocol: tcp, destination_port: [80, 443]}
      - {action: allow, protocol: tcp, destination_port: 22, source: 192.0.2.0/24}
    egress:
      - {action: allow}

- name: Apply it to a network
  brisk.virt.lxd_network:
    name: backend-net
    config:
      security.acls: web
`,
	}
}
