package pool

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/beevik/etree"
	golibvirt "github.com/digitalocean/go-libvirt"

	"github.com/brisk-virt/brisk.virt/pkg/libvirt"
	"github.com/brisk-virt/brisk.virt/pkg/libvirt/storage"
	"github.com/brisk-virt/brisk.virt/pkg/libvirt/xmldef"
	"github.com/brisk-virt/brisk.virt/pkg/module"
)

// Kind makes the pools a section of fleets and exports.
func Kind() module.Kind[*libvirt.Client] {
	return module.Kind[*libvirt.Client]{
		Section: "pools", Module: "virt_pool", HoldsData: true, List: list,
		Doc: "An entry without C(state) is V(active). O(state=absent) only undefines a pool, so its folder stays.",
		New: func() module.Entry[*libvirt.Client] { return &Wish{State: active} },
	}
}

func list(ctx context.Context, client *libvirt.Client, run *module.Run) (all []module.Found, err error) {
	pools, err := client.Pools(ctx)
	for _, name := range slices.Sorted(maps.Keys(pools)) {
		if listed := pools[name]; !storage.IsProbe(listed.Handle) {
			all = append(all, module.Found{
				Ref: libvirt.PoolRef(name), Name: name, Qualifier: "pool",
				Export: func(ctx context.Context) (module.Data, error) { return export(ctx, client, run, listed) },
			})
		}
	}
	return all, err
}

func export(ctx context.Context, client *libvirt.Client, run *module.Run, listed libvirt.Listed[golibvirt.StoragePool]) (module.Data, error) {
	if !listed.Persistent {
		run.Warn(fmt.Sprintf("pool %q and its volumes are left out, since it is transient", listed.Handle.Name))
		return nil, nil
	}
	stored, err := libvirt.Get(ctx, client, func(rpc *libvirt.RPC) (*etree.Element, error) {
		return readXML(rpc, listed.Handle, golibvirt.StorageXMLInactive)
	})
	if err != nil {
		return nil, err
	}
	entry := module.Data{"xml": xmldef.Shown(run, xmldef.Pretty(plain(stored)))}
	if !listed.Active {
		entry["state"] = inactive
	}
	return entry.Put("autostart", listed.Autostart), nil
}

// plain takes out of a definition what libvirt fills in, or finds on a folder that root has made.
func plain(stored *etree.Element) *etree.Element {
	const permissions = "target/permissions/"
	xmldef.Remove(stored, "name", "uuid", "capacity", "allocation", "available", "source/device/freeExtent",
		permissions+"mode[text()='0711']", permissions+"mode[text()='0755']", permissions+"owner[text()='0']", permissions+"group[text()='0']", permissions+"label")
	for _, path := range []string{"source", "target/permissions"} {
		if element := stored.FindElement(path); element != nil && len(element.ChildElements()) == 0 {
			xmldef.Remove(stored, path)
		}
	}
	return stored
}
