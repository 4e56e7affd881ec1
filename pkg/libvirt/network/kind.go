package network

import (
	"context"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"

	"github.com/brisk-virt/brisk.virt/pkg/libvirt"
	"github.com/brisk-virt/brisk.virt/pkg/libvirt/xmldef"
	"github.com/brisk-virt/brisk.virt/pkg/module"
)

// Kind makes the networks a section of fleets and exports.
func Kind() module.Kind[*libvirt.Client] {
	return module.Kind[*libvirt.Client]{
		Section: "networks", Module: "virt_net", List: listAll,
		Doc: "An entry without C(state) is V(present), and so running.",
		New: func() module.Entry[*libvirt.Client] { return new(Wish) },
	}
}

func listAll(ctx context.Context, client *libvirt.Client, run *module.Run) (all []module.Found, err error) {
	listed, err := client.Networks(ctx)
	if err != nil {
		return nil, err
	}
	host, err := client.Host(ctx, run)
	if err != nil {
		return nil, err
	}
	for _, name := range slices.Sorted(maps.Keys(listed)) {
		found, err := Lookup(ctx, client, name)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", Title(name), err)
		} else if found == nil || strings.HasPrefix(name, "brisk-parking-") || strings.HasPrefix(name, "brisk-previous-") {
			continue
		}
		all = append(all, module.Found{
			Ref: libvirt.NetworkRef(name), Name: name, Qualifier: "network", Identity: module.Data{"name": name}, Owner: found.owner(host),
			Export: func(context.Context) (module.Data, error) { return found.export(run), nil },
		})
	}
	return all, nil
}

// export keeps the bridge's name, by which guests and firewalls may know the network.
func (n *Network) export(run *module.Run) module.Data {
	if n.Stored == nil {
		run.Warn(Title(n.Name()) + " is left out, since it is transient")
		return nil
	}
	definition := n.Stored.node.Source.Copy()
	definition.RemoveAttr("connections")
	xmldef.Remove(definition, "name", "uuid", "mac")
	for _, usual := range []struct{ path, name string }{{"bridge[@stp='on']", "stp"}, {"bridge[@delay='0']", "delay"}} {
		if bridge := definition.FindElement(usual.path); bridge != nil {
			bridge.RemoveAttr(usual.name)
		}
	}
	entry := module.Data{"xml": xmldef.Shown(run, xmldef.Pretty(definition))}
	if n.Live == nil {
		entry["state"] = "inactive"
	} else if n.RestartPending() {
		entry["restart"] = Never
	} else if len(planPatch(n.Live, makeTarget(n.Stored.node.Source, math.MaxUint64, []*Dump{n.Live}, n.Live).node).updates) > 0 {
		run.Warn(Title(n.Name()) + " has stored entries that it does not run with, which the fleet would put into effect")
	}
	return entry.Put("autostart", n.Autostart)
}
