package lxd

import (
	"context"
	"maps"

	"github.com/brisk-virt/brisk.virt/pkg/argspec"
	"github.com/brisk-virt/brisk.virt/pkg/fleet"
	"github.com/brisk-virt/brisk.virt/pkg/lxd"
	"github.com/brisk-virt/brisk.virt/pkg/lxd/instance"
	"github.com/brisk-virt/brisk.virt/pkg/module"
)

func fleetModules() []module.Module {
	return twins(names{LXD: "lxd_fleet", Incus: "incus_fleet"}, fleetDoc, func(connection lxd.Connection) module.Task {
		return &fleetTask{Connection: connection, fleet: fleet.Fleet[*lxd.Client]{Backend: Backend()}}
	})
}

type fleetTask struct {
	lxd.Connection
	fleet   fleet.Fleet[*lxd.Client]
	project string
}

func (t *fleetTask) Spec() argspec.Spec {
	return argspec.Join(t.fleet.Spec(), argspec.Spec{Options: []argspec.Option{lxd.ProjectOption(&t.project)}}, t.Connection.Spec())
}

func (t *fleetTask) Conceal(args map[string]any) map[string]any {
	return t.Connection.Conceal(t.fleet.ConcealEntries(args, maps.Clone))
}

func (t *fleetTask) Run(ctx context.Context, run *module.Run) error {
	if t.project != "" {
		t.fleet.Inherited = []string{"project"}
	}
	return t.fleet.Run(ctx, run, func(use func(*lxd.Client) error) error { return t.Use(ctx, run, "fleet", t.project, use) })
}

func fleetDoc() module.Doc {
	return module.Doc{
		Summary:     "Manage a whole LXD or Incus server in one task",
		Description: fleet.Description,
		Returns:     Backend().Returns(instance.Returns()...),
		Examples: `
- name: Run a database, and two web servers once it has an address
  brisk.virt.lxd_fleet:
    name: shop
    prune: true
    networks:
      shop-net:
        config: {ipv4.address: auto, ipv4.nat: true}
    images:
      debian: {source: "images:debian/12"}
    defaults:
      source: debian
      devices:
        eth0: {type: nic, network: shop-net}
      wait_for_ipv4_addresses: true
    instances:
      db:
        config: {limits.memory: 4GiB}
      web1: {after: [db]}
      web2: {after: [db]}
  register: shop

- name: Restart the web servers one by one
  brisk.virt.lxd_fleet:
    serial: 1
    defaults: {state: restarted, wait_for_ipv4_addresses: true}
    instances: {web1: {}, web2: {}}

- name: Delete them all
  brisk.virt.lxd_fleet:
    name: shop
    state: absent
    networks: {shop-net: {}}
    images: {debian: {}}
    instances: {db: {}, web1: {}, web2: {}}
`,
	}
}
