package proxmox

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/brisk-virt/brisk.virt/pkg/argspec"
	"github.com/brisk-virt/brisk.virt/pkg/module"
	"github.com/brisk-virt/brisk.virt/pkg/proxmox"
	"github.com/brisk-virt/brisk.virt/pkg/pyvalue"
)

func nodeInfoModule() module.Module {
	return module.Module{
		Name: "proxmox_node_info", Group: proxmox.Group, Replaces: "community.proxmox.proxmox_node_info", ReadOnly: true,
		Doc: nodeInfoDoc, New: func() module.Task { return &nodeQuery{} },
	}
}

type nodeQuery struct{ proxmox.Connection }

func (q *nodeQuery) Run(ctx context.Context, run *module.Run) error {
	client, err := q.Connect(ctx, run, proxmox.DefaultTimeout)
	var nodes []row
	if err == nil {
		err = client.Get(ctx, "/nodes", &nodes)
	}
	if err != nil {
		return fmt.Errorf("nodes: %w", err)
	}
	nodes = sortedBy(nodes, "node")
	failures := proxmox.Each(len(nodes), func(i int) (err error) {
		name, network, version := pyvalue.Str(nodes[i]["node"]), []row{}, row{}
		if nodes[i]["status"] != "offline" {
			if err = client.Get(ctx, proxmox.NodePath(name, "/network"), &network); err == nil {
				err = client.Get(ctx, proxmox.NodePath(name, "/version"), &version)
			}
		}
		nodes[i]["network"], nodes[i]["version"] = sortedBy(network, "iface"), version
		if nodes[i]["status"] == "offline" || proxmox.IsUnreachable(err) {
			run.Warn(fmt.Sprintf("node '%s' does not answer, so its network and version are empty", name))
		} else if err != nil {
			return fmt.Errorf("node '%s': %w", name, err)
		}
		return nil
	})
	if err := cmp.Or(failures...); err != nil {
		return err
	}
	run.Set(module.Data{"proxmox_nodes": nodes})
	return nil
}

// sortedBy sorts rows by a key, since the server returns them in no fixed order.
func sortedBy(rows []row, key string) []row {
	rows = slices.DeleteFunc(rows, func(entry row) bool { return entry == nil })
	slices.SortStableFunc(rows, func(a, b row) int { return cmp.Compare(pyvalue.Str(a[key]), pyvalue.Str(b[key])) })
	return rows
}

func nodeInfoDoc() module.Doc {
	return module.Doc{
		Summary:     "List the nodes of a Proxmox VE cluster",
		Description: "Returns each node with its load, network interfaces and version. A dead node is listed without the last two, with a warning.",
		Notes:       []string{proxmox.SimulatorNote},
		Returns: []module.Return{{Name: "proxmox_nodes", Type: argspec.List, Doc: "The nodes in order of their names, each with the server's own keys, C(network) and C(version).",
			Sample: `[{"node": "pve1", "status": "online", "maxcpu": 16, "network": [{"iface": "vmbr0", "type": "bridge"}], "version": {"version": "9.1.1"}}]`}},
		Examples: `
- name: List the nodes
  brisk.virt.proxmox_node_info:
    api_host: pve1.example.org
    api_user: ansible@pve
    api_token_id: ci
    api_token_secret: "{{ pve_token }}"
  register: cluster
`,
	}
}
