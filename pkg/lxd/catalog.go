package lxd

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/canonical/lxd/shared/api"
)

// Catalog caches the lookups of what objects depend on. It serves one observation, and is not safe for concurrent use.
type Catalog struct {
	seen map[string]*json.RawMessage
}

// Lookup is Find through a catalog.
func Lookup[T any](ctx context.Context, catalog *Catalog, client *Client, path string) (*T, error) {
	key := client.Endpoint() + client.scoped(path)
	text, known := catalog.seen[key]
	if !known {
		var err error
		if text, err = Find[json.RawMessage](ctx, client, path); err != nil {
			return nil, err
		}
		if catalog.seen == nil {
			catalog.seen = map[string]*json.RawMessage{}
		}
		catalog.seen[key] = text
	}
	if text == nil {
		return nil, nil
	}
	found := new(T)
	return found, client.decode(&api.Response{Metadata: *text}, found)
}

// Has tells whether a path exists.
func (c *Catalog) Has(ctx context.Context, client *Client, path string) (bool, error) {
	found, err := Lookup[struct{}](ctx, c, client, path)
	return found != nil, err
}

// HasProject is needed because the server gives the same answer for a missing object and a missing project.
func (c *Catalog) HasProject(ctx context.Context, client *Client) (bool, error) {
	if client.Project == api.ProjectDefaultName {
		return true, nil
	}
	return c.Has(ctx, client.In(api.ProjectDefaultName), Path("projects", client.Project))
}

// Missing describes a dependency that does not exist, for a plan.
func Missing(kind, name string) error {
	return fmt.Errorf("%s %q does not exist; create it first, or check the name", kind, name)
}

// MissingForDevices lists the networks, subnets, ACLs, pools and volumes that devices name but the server lacks.
func (c *Catalog) MissingForDevices(ctx context.Context, client *Client, devices Devices) (missing []error, err error) {
	need := func(device, kind, name string, path ...string) bool {
		if err != nil {
			return false
		}
		var found bool
		if found, err = c.Has(ctx, client, Path(path...)); err == nil && !found {
			missing = append(missing, fmt.Errorf("device %q: %w", device, Missing(kind, name)))
		}
		return found
	}
	for _, name := range slices.Sorted(maps.Keys(devices)) {
		device := devices[name]
		if network := device["network"]; device["type"] == "nic" && network != "" && need(name, "network", network, "networks", network) {
			found, _ := Lookup[api.Network](ctx, c, client, Path("networks", network)) // it has just been read
			for _, stray := range StrayAddresses(device, found.Config) {
				missing = append(missing, fmt.Errorf("device %q: %s of network %q; choose an address in it", name, stray, network))
			}
		}
		for _, acl := range ACLsOf(device) {
			need(name, ACL, acl, "network-acls", acl)
		}
		if pool := device["pool"]; device["type"] == "disk" && pool != "" && need(name, "storage pool", pool, "storage-pools", pool) {
			// Other forms of source name a volume's type or sub-folder, or a volume on one cluster member.
			if volume := device["source"]; volume != "" && !strings.Contains(volume, "/") {
				if info, infoErr := client.Info(ctx); infoErr != nil {
					return nil, infoErr
				} else if !info.Environment.ServerClustered {
					need(name, "volume", volume, "storage-pools", pool, "volumes", cmp.Or(device["source.type"], "custom"), volume)
				}
			}
		}
	}
	return missing, err
}
