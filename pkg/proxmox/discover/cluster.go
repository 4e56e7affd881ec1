package discover

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"sync/atomic"

	"github.com/brisk-virt/brisk.virt/pkg/inventory"
	"github.com/brisk-virt/brisk.virt/pkg/module"
	"github.com/brisk-virt/brisk.virt/pkg/proxmox"
)

const nodesAtOnce = 32

type node struct {
	name, address string
	guests        []*guest
	// down is set once the node has failed to answer, so that it is waited for only once.
	down atomic.Bool
}

// survey is one reading of a cluster.
type survey struct {
	*source
	client *proxmox.Client
	run    *module.Run
	// missing holds the nodes and guests that are left out, and silent the guests whose addresses could not be read.
	missing, silent inventory.Gaps
}

func (s *source) List(ctx context.Context, run *module.Run) (*inventory.Inventory, error) {
	s.readURL()
	client, err := s.connection.Connect(ctx, run, 0)
	if err != nil {
		return nil, err
	}
	cluster := &survey{source: s, client: client, run: run}
	nodes, err := cluster.readNodes(ctx)
	if err != nil {
		return nil, err
	}
	pools, poolOf, err := cluster.readPools(ctx)
	if err == nil && (s.facts || s.lateFacts) {
		err = cluster.readFacts(ctx, nodes)
	}
	if err != nil {
		return nil, err
	}
	cluster.missing.Warn(run, "guests are missing from the inventory")
	cluster.silent.Warn(run, "the inventory lacks the addresses that these guests would report")

	found := new(inventory.Inventory)
	for _, group := range s.fixedGroups(pools) {
		found.AddGroup(s.group(group), "")
	}
	for _, n := range nodes {
		cluster.add(found, n, poolOf)
	}
	return found, nil
}

func (s *source) fixedGroups(pools []string) []string {
	groups := []string{"all_lxc", "all_qemu", "all_running", "all_stopped", "all_templates"}
	if s.extendedStatuses {
		groups = append(groups, "all_prelaunch", "all_paused")
	}
	if !s.skipNodes {
		groups = append(groups, "nodes")
	}
	for _, pool := range pools {
		groups = append(groups, "pool_"+pool)
	}
	return groups
}

func (s *survey) readNodes(ctx context.Context) (nodes []*node, err error) {
	mayBeUp, err := s.client.Nodes(ctx)
	if err != nil {
		return nil, err
	}
	for _, name := range slices.Sorted(maps.Keys(mayBeUp)) {
		nodes = append(nodes, &node{name: name})
	}
	if s.nodeAddresses && !s.skipNodes {
		var members []struct{ Type, Name, IP string }
		if err := s.client.Get(ctx, "/cluster/status", &members); err != nil && !proxmox.IsDeclined(err) {
			return nil, err
		}
		for _, member := range members {
			if at := slices.IndexFunc(nodes, func(n *node) bool { return n.name == member.Name }); at >= 0 && member.Type == "node" {
				nodes[at].address = member.IP
			}
		}
	}
	return nodes, inventory.Each(nodes, nodesAtOnce, func(n *node) error {
		err := errors.New("the node is offline")
		if mayBeUp[n.name] {
			err = s.readNode(ctx, n)
		}
		if err != nil {
			s.giveUp(n, err)
		}
		return nil
	})
}

func (s *survey) giveUp(n *node, cause error) {
	if !n.down.Swap(true) && !s.skipGuests {
		s.missing.Note("node "+n.name, cause)
	}
}

// readNode asks the node itself for its guests, since the cluster's list lags, and knows no names of new ones.
func (s *survey) readNode(ctx context.Context, n *node) error {
	if s.nodeAddresses && !s.skipNodes {
		if err := s.readNodeAddress(ctx, n); err != nil && !proxmox.IsDeclined(err) {
			return err
		}
	}
	if s.skipGuests {
		return nil
	}
	for _, kind := range []string{proxmox.LXC, proxmox.QEMU} {
		path := proxmox.NodePath(n.name, "/"+kind)
		// This gives the exact status of all VMs in one request.
		if kind == proxmox.QEMU && (s.facts || s.lateFacts || s.extendedStatuses) {
			path += "?full=1"
		}
		var guests []*guest
		if err := s.client.Get(ctx, path, &guests); err != nil {
			return err
		}
		for _, g := range guests {
			g.node, g.kind = n, kind
		}
		n.guests = append(n.guests, guests...)
	}
	slices.SortFunc(n.guests, func(a, b *guest) int { return a.VMID.Int() - b.VMID.Int() })
	return nil
}

// readNodeAddress prefers the interface with a gateway to the address in the cluster, which may be on a private link.
func (s *survey) readNodeAddress(ctx context.Context, n *node) error {
	type nodeLink struct{ Iface, Address, Gateway, Active proxmox.Text }
	var links []nodeLink
	err := s.client.Get(ctx, proxmox.NodePath(n.name, "/network"), &links)
	slices.SortFunc(links, func(a, b nodeLink) int { return cmp.Compare(a.Iface, b.Iface) })
	for _, link := range links {
		if link.Active != "1" || link.Address == "" {
			continue
		} else if link.Gateway != "" {
			n.address = string(link.Address)
			break
		}
		n.address = cmp.Or(n.address, string(link.Address))
	}
	return err
}

func (s *survey) readPools(ctx context.Context) (names []string, poolOf map[proxmox.Text]string, err error) {
	if s.skipGuests {
		return nil, nil, nil
	}
	var pools []struct{ PoolID proxmox.Text }
	if err := s.client.Get(ctx, "/pools", &pools); err != nil || len(pools) == 0 {
		return nil, nil, err
	}
	for _, pool := range pools {
		names = append(names, string(pool.PoolID))
	}
	var guests []struct{ VMID, Pool proxmox.Text }
	err = s.client.Get(ctx, "/cluster/resources?type=vm", &guests)
	poolOf = map[proxmox.Text]string{}
	for _, g := range guests {
		poolOf[g.VMID] = string(g.Pool)
	}
	return names, poolOf, err
}

func (s *survey) add(found *inventory.Inventory, n *node, poolOf map[proxmox.Text]string) {
	if !s.skipNodes {
		host := &inventory.Host{Name: n.name, ID: *s.url + " node " + n.name, Vars: module.Data{}, Groups: []string{s.group("nodes")}, Bare: true}
		if n.address != "" {
			host.Vars["ansible_host"] = n.address
		}
		s.nameByTemplate(host, module.Data{"name": n.name, "type": "node", "ip": n.address}, "hostname")
		found.Hosts = append(found.Hosts, host)
	}
	if n.down.Load() || s.skipGuests {
		return
	}
	found.AddGroup(s.group(n.name+"_lxc"), "")
	found.AddGroup(s.group(n.name+"_qemu"), "")
	for _, g := range n.guests {
		if !g.lost {
			found.Hosts = append(found.Hosts, s.describe(g, poolOf[g.VMID]))
		}
	}
}

func (s *survey) describe(g *guest, pool string) *inventory.Host {
	summary := module.Data{"node": g.node.name, "vmid": g.VMID.Int(), "name": g.name(), "status": g.Status, "template": g.Template == "1"}
	if g.Tags != "" {
		summary["tags"] = g.Tags
	}
	host := &inventory.Host{
		Name: g.name(), LongName: g.name() + "_" + string(g.VMID), ID: *s.url + " guest " + string(g.VMID),
		Vars: module.Data{s.fact("vmtype"): g.kind},
	}
	for _, facts := range []module.Data{summary, g.facts} {
		for key, value := range facts {
			host.Vars[s.fact(key)] = value
		}
	}
	if address := g.address(); address != "" && s.addressing.SetHost {
		host.Vars["ansible_host"] = address
	}
	summary["type"] = g.kind
	s.nameByTemplate(host, summary, g.kind+"_hostname", "hostname")

	status := g.Status
	if s.extendedStatuses && status == "running" {
		status = cmp.Or(g.QMPStatus, status)
	}
	groups := []string{"all_" + g.kind, g.node.name + "_" + g.kind, "all_" + status}
	if g.Template == "1" {
		groups = []string{"all_templates"}
	}
	if pool != "" {
		groups = append(groups, "pool_"+pool)
	}
	for _, group := range groups {
		host.Groups = append(host.Groups, s.group(group))
	}
	return host
}

// nameByTemplate has the host named by the first of the options that is given.
func (s *survey) nameByTemplate(host *inventory.Host, vars module.Data, options ...string) {
	if at := slices.IndexFunc(options, s.run.Given); at >= 0 {
		host.Naming = &inventory.Naming{Option: options[at], Vars: vars}
	}
}
