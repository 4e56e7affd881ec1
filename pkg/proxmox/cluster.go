package proxmox

import (
	"context"
	"fmt"
	"maps"
	"net/url"
	"slices"
	"strings"
)

// NodePath is the API path of something on a node.
func NodePath(node, suffix string) string { return "/nodes/" + url.PathEscape(node) + suffix }

// Nodes says of each node of the cluster whether it may be up.
type Nodes map[string]bool

// Nodes lists the cluster's nodes.
func (c *Client) Nodes(ctx context.Context) (Nodes, error) {
	var entries []struct{ Node, Status string }
	err := c.Get(ctx, "/nodes", &entries)
	nodes := Nodes{}
	for _, entry := range entries {
		nodes[entry.Node] = entry.Status != "offline"
	}
	return nodes, err
}

// Has refuses a name that is no node's.
func (n Nodes) Has(node string) error {
	if _, ok := n[node]; !ok {
		return fmt.Errorf("node '%s' does not exist in cluster; its nodes are %s", node, names(n))
	}
	return nil
}

// Usable also refuses a node that is down.
func (n Nodes) Usable(node string) error {
	if up, ok := n[node]; ok && !up {
		return fmt.Errorf("node '%s' is offline; bring it back, or choose another", node)
	}
	return n.Has(node)
}

func names(set map[string]bool) string {
	if len(set) == 0 {
		return "none"
	}
	return strings.Join(slices.Sorted(maps.Keys(set)), ", ")
}

// Storages are the storages that the user may use on one node.
type Storages struct {
	node   string
	usable map[string]bool
	traits map[string]storageTraits
}

type storageTraits struct {
	Storage, Type, Content string
	Enabled, Shared        Text
}

// Storages lists a node's storages.
func (c *Client) Storages(ctx context.Context, node string) (Storages, error) {
	var entries []storageTraits
	err := c.Get(ctx, NodePath(node, "/storage"), &entries)
	storages := Storages{node: node, usable: map[string]bool{}, traits: map[string]storageTraits{}}
	for _, entry := range entries {
		if entry.Enabled != "0" {
			storages.usable[entry.Storage], storages.traits[entry.Storage] = true, entry
		}
	}
	return storages, err
}

// Lacking has an error for each storage that is not there. Empty names are skipped.
func (s Storages) Lacking(wanted ...string) (missing []error) {
	for _, name := range slices.Compact(slices.Sorted(slices.Values(wanted))) {
		if !s.usable[name] && name != "" {
			missing = append(missing, fmt.Errorf("storage '%s' does not exist on node '%s', or the user lacks Datastore.AllocateSpace on it; usable there: %s",
				name, s.node, names(s.usable)))
		}
	}
	return missing
}

// LocalOf picks the volumes that are known to be on storage of the node's own.
func (s Storages) LocalOf(volumes []string) []string {
	return slices.DeleteFunc(slices.Clone(volumes), func(volume string) bool {
		name, _, _ := strings.Cut(volume, ":")
		return !s.usable[name] || s.traits[name].Shared == "1"
	})
}

// MakesBases tells that a storage is known to turn a template's disks into base volumes. Plain LVM and iSCSI do not.
func (s Storages) MakesBases(name string) bool {
	return slices.Contains(strings.Fields("btrfs cifs dir glusterfs lvmthin nfs rbd zfs zfspool"), s.traits[name].Type)
}

func (s Storages) forImages() []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(s.traits)), func(name string) bool {
		return !strings.Contains(s.traits[name].Content, "images")
	})
}

// Pools lists the pools that the user may see.
func (c *Client) Pools(ctx context.Context) (pools []string, err error) {
	var entries []struct{ PoolID string }
	err = c.Get(ctx, "/pools", &entries)
	for _, entry := range entries {
		pools = append(pools, entry.PoolID)
	}
	return pools, err
}
