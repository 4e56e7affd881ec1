package libvirt

import (
	"context"
	"strings"

	golibvirt "github.com/digitalocean/go-libvirt"

	"github.com/brisk-virt/brisk.virt/pkg/module"
)

// Listed is what the daemon's lists tell of one object. H is its handle.
type Listed[H any] struct {
	Handle H
	// Active is false for a paused guest.
	Active, Persistent, Autostart bool
}

// Guests reads all guests by name. It takes four calls, and a preview caches the result.
func (c *Client) Guests(ctx context.Context) (map[string]Listed[golibvirt.Domain], error) {
	return list(ctx, c, (*RPC).ConnectListAllDomains, func(guest golibvirt.Domain) string { return guest.Name },
		golibvirt.ConnectListDomainsRunning, golibvirt.ConnectListDomainsPersistent, golibvirt.ConnectListDomainsAutostart)
}

// Networks is Guests for networks.
func (c *Client) Networks(ctx context.Context) (map[string]Listed[golibvirt.Network], error) {
	return list(ctx, c, (*RPC).ConnectListAllNetworks, func(network golibvirt.Network) string { return network.Name },
		golibvirt.ConnectListNetworksActive, golibvirt.ConnectListNetworksPersistent, golibvirt.ConnectListNetworksAutostart)
}

// Pools is Guests for storage pools.
func (c *Client) Pools(ctx context.Context) (map[string]Listed[golibvirt.StoragePool], error) {
	return list(ctx, c, (*RPC).ConnectListAllStoragePools, func(pool golibvirt.StoragePool) string { return pool.Name },
		golibvirt.ConnectListStoragePoolsActive, golibvirt.ConnectListStoragePoolsPersistent, golibvirt.ConnectListStoragePoolsAutostart)
}

func list[H any, F ~int32 | ~uint32](ctx context.Context, c *Client, all func(*RPC, int32, F) ([]H, uint32, error), name func(H) string,
	active, persistent, autostart F,
) (map[string]Listed[H], error) {
	return module.Remember(ctx, "listing", func() (map[string]Listed[H], error) {
		listed := map[string]Listed[H]{}
		err := c.Read(ctx, func(rpc *RPC) error {
			for _, filter := range []F{0, active, persistent, autostart} {
				handles, _, err := all(rpc, 1, filter)
				if err != nil {
					return err
				}
				for _, handle := range handles {
					was := listed[name(handle)]
					listed[name(handle)] = Listed[H]{handle, was.Active || filter == active, was.Persistent || filter == persistent, was.Autostart || filter == autostart}
				}
			}
			return nil
		})
		if IsUnsupported(err) {
			err = nil // a daemon without that driver
		}
		return listed, err
	})
}

// Fates holds what earlier drafts of a preview do to other objects: true if they delete one, and false if they keep it on
// purpose.
func Fates(ctx context.Context) map[module.Ref]bool {
	return module.Notes[module.Ref, bool](ctx, "fates")
}

// Host gives the host's short name if the task is a fleet with a name. An owner's mark is bound to it,
// so that the mark does not count on a definition that was copied to another host.
func (c *Client) Host(ctx context.Context, run *module.Run) (string, error) {
	if run.Owner() == "" {
		return "", nil
	}
	name, err := module.Remember(ctx, "host", func() (string, error) { return Get(ctx, c, (*RPC).ConnectGetHostname) })
	name, _, _ = strings.Cut(name, ".")
	return name, err
}
