package storage

import (
	"context"
	"path"
	"slices"

	"github.com/beevik/etree"
	golibvirt "github.com/digitalocean/go-libvirt"

	"github.com/brisk-virt/brisk.virt/pkg/libvirt"
	"github.com/brisk-virt/brisk.virt/pkg/libvirt/xmldef"
	"github.com/brisk-virt/brisk.virt/pkg/module"
)

// Pool is a pool with the definition that is in effect.
type Pool struct {
	golibvirt.StoragePool
	Active     bool
	Definition *etree.Element
}

// ReadPool reads the definition of a pool whose state is known.
func ReadPool(rpc *libvirt.RPC, handle golibvirt.StoragePool, active bool) (*Pool, error) {
	text, err := rpc.StoragePoolGetXMLDesc(handle, 0)
	if err != nil {
		return nil, err
	}
	definition, err := xmldef.ParseDump(text, "pool")
	return &Pool{StoragePool: handle, Active: active, Definition: definition}, err
}

func readPools(rpc *libvirt.RPC) (pools []*Pool, err error) {
	for _, filter := range []golibvirt.ConnectListAllStoragePoolsFlags{
		golibvirt.ConnectListStoragePoolsActive, golibvirt.ConnectListStoragePoolsInactive,
	} {
		handles, _, err := rpc.ConnectListAllStoragePools(1, filter)
		if libvirt.IsUnsupported(err) {
			return nil, nil // a daemon without the storage driver
		} else if err != nil {
			return nil, err
		}
		for _, handle := range slices.DeleteFunc(handles, IsProbe) {
			pool, err := ReadPool(rpc, handle, filter == golibvirt.ConnectListStoragePoolsActive)
			if err == nil {
				pools = append(pools, pool)
			} else if !libvirt.IsNotFound(err) {
				return nil, err
			}
		}
	}
	return pools, nil
}

// Type is dir, logical and so on.
func (p *Pool) Type() string { return xmldef.Attr(p.Definition, ".", "type") }

// Folder returns the folder whose files are the pool's volumes, or "" for a pool of another kind.
func (p *Pool) Folder() string {
	if !slices.Contains([]string{"dir", "fs", "netfs", "vstorage"}, p.Type()) {
		return ""
	}
	return xmldef.Text(p.Definition, "target/path")
}

// Home returns the folder in which nothing but this pool's volumes appear, or "". Pools of partitions and LUNs share theirs.
func (p *Pool) Home() string {
	name := xmldef.Text(p.Definition, "source/name")
	if name == "" {
		name = p.Name
	}
	switch p.Type() {
	case "logical":
		return path.Join("/dev", name)
	case "zfs":
		return path.Join("/dev/zvol", name)
	}
	return p.Folder()
}

// export returns the prefix that the pool's volume names have on its storage server.
func (p *Pool) export() string {
	return path.Join(xmldef.Text(p.Definition, "source/name"), xmldef.Attr(p.Definition, "source/dir", "path"))
}

// PoolHolding returns the active pool in whose folder a file lies, or nil.
func PoolHolding(ctx context.Context, client *libvirt.Client, file string) (*Pool, error) {
	pools, err := module.Remember(ctx, "pools", func() ([]*Pool, error) { return libvirt.Get(ctx, client, readPools) })
	if at := slices.IndexFunc(pools, func(pool *Pool) bool { return pool.Active && path.Clean(pool.Home()) == path.Dir(file) }); at >= 0 {
		return pools[at], nil
	}
	return nil, err
}

// FindPool returns nil if there is no such pool.
func FindPool(ctx context.Context, client *libvirt.Client, name string) (*Pool, error) {
	pool, err := module.Remember(ctx, name, func() (*Pool, error) {
		return libvirt.Get(ctx, client, func(rpc *libvirt.RPC) (*Pool, error) {
			handle, err := rpc.StoragePoolLookupByName(name)
			if err != nil {
				return nil, err
			}
			active, err := rpc.StoragePoolIsActive(handle)
			if err != nil {
				return nil, err
			}
			return ReadPool(rpc, handle, active != 0)
		})
	})
	if libvirt.IsNotFound(err) {
		return nil, nil
	}
	return pool, err
}
