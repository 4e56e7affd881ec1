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

// Up lists in order the nodes that may be up.
func (n Nodes) Up() []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(n)), func(node string) bool { return !n[node] })
}

// Has returns an error if the cluster has no node of that name.
func (n Nodes) Has(node string) error {
	if _, ok := n[node]; !ok {
		return fmt.Errorf("node '%s' does not exist in cluster; its nodes are %s", node, names(n))
	}
	return nil
}

// Usable returns an error if the node does not exist or is down.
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

// Storages lists a node's storages for disks, and those for ISOs if one of the configurations has a CD. It asks for no
// others, because the server probes each storage that it lists, and a backup share that is down would hang it.
func (c *Client) Storages(ctx context.Context, node string, configs ...map[string]string) (Storages, error) {
	content := "images,rootdir"
	for _, config := range configs {
		if slices.ContainsFunc(slices.Collect(maps.Values(config)), func(value string) bool { return strings.Contains(value, ":iso/") }) {
			content = "images,rootdir,iso"
		}
	}
	return c.StoragesFor(ctx, node, content)
}

// StoragesFor lists a node's storages for some types of content, which commas separate.
func (c *Client) StoragesFor(ctx context.Context, node, content string) (Storages, error) {
	var entries []storageTraits
	err := c.Get(ctx, NodePath(node, "/storage?content="+url.QueryEscape(content)), &entries)
	storages := Storages{node: node, usable: map[string]bool{}, traits: map[string]storageTraits{}}
	for _, entry := range entries {
		if entry.Enabled != "0" {
			storages.usable[entry.Storage], storages.traits[entry.Storage] = true, entry
		}
	}
	return storages, err
}

// Lacking returns an error for each wanted storage that is not usable. Empty names are skipped.
func (s Storages) Lacking(wanted ...string) (missing []error) {
	for _, name := range slices.Compact(slices.Sorted(slices.Values(wanted))) {
		if !s.usable[name] && name != "" {
			missing = append(missing, fmt.Errorf("storage '%s' does not exist on node '%s', is not for such content, or the user lacks Datastore.AllocateSpace on /storage/%[1]s; usable there: %[3]s",
				name, s.node, names(s.usable)))
		}
	}
	return missing
}

// LocalOf picks the volumes that are known to be on the node's local storage.
func (s Storages) LocalOf(volumes []string) []string {
	return slices.DeleteFunc(slices.Clone(volumes), func(volume string) bool {
		name, _, _ := strings.Cut(volume, ":")
		return !s.IsLocal(name)
	})
}

// IsLocal tells whether a storage is known to be local to the node.
func (s Storages) IsLocal(name string) bool { return s.usable[name] && s.traits[name].Shared != "1" }

// MakesBases tells whether a storage is known to turn a template's disks into base volumes. Plain LVM and iSCSI do not.
func (s Storages) MakesBases(name string) bool {
	return slices.Contains(strings.Fields("btrfs cifs dir glusterfs lvmthin nfs rbd zfs zfspool"), s.traits[name].Type)
}

// For lists in order the storages that take a type of content.
func (s Storages) For(content string) []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(s.traits)), func(name string) bool {
		return !strings.Contains(s.traits[name].Content, content)
	})
}
