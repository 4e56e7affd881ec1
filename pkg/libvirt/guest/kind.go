package guest

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/beevik/etree"
	golibvirt "github.com/digitalocean/go-libvirt"

	"github.com/brisk-virt/brisk.virt/pkg/argspec"
	"github.com/brisk-virt/brisk.virt/pkg/libvirt"
	"github.com/brisk-virt/brisk.virt/pkg/libvirt/domainxml"
	"github.com/brisk-virt/brisk.virt/pkg/libvirt/xmldef"
	"github.com/brisk-virt/brisk.virt/pkg/lifecycle"
	"github.com/brisk-virt/brisk.virt/pkg/module"
)

// Kind makes the guests a section of fleets and exports.
func Kind() module.Kind[*libvirt.Client] {
	return module.Kind[*libvirt.Client]{
		Section: "guests", Module: "virt", Machine: true, Removal: []string{"force", "flags", "shutdown_timeout"}, List: list, Sweep: sweep,
		Doc: "An entry without C(state) is V(present), and a new guest with the state V(paused) is started and then paused. " +
			"The task is refused if a guest's new definition names a network or a volume that neither exists nor is listed, or if a guest " +
			"would start with a file that is missing. Set C(allow_missing) in the entry to allow that.\n\n" +
			"The C(spec) of an entry is merged with that of O(defaults) by key. With O(state=absent), the volumes that it names stay, unless the task sets O(delete_volumes).",
		New: func() module.Entry[*libvirt.Client] { return &entry{Wish: Wish{startsNew: true}} },
	}
}

// sweep lets only the task's delete_volumes decide whether disks are deleted with their guest. A spec's disks count as
// listed volumes.
func sweep(args map[string]any, mayDeleteData bool) {
	if !mayDeleteData {
		delete(args, "delete_volumes")
	} else if args["spec"] != nil && args["delete_volumes"] == nil {
		args["delete_volumes"] = true
	}
	var flags []string
	spec := argspec.Spec{Options: []argspec.Option{{Name: "flags", Into: &flags}}}
	// The entry's own parsing says what is wrong with them.
	if _, err := argspec.Parse(spec, "", map[string]any{"flags": args["flags"]}); err != nil || mayDeleteData {
		return
	}
	var kept []any
	for _, flag := range flags {
		if strings.TrimSpace(flag) != "delete_volumes" {
			kept = append(kept, flag)
		}
	}
	if len(kept) < len(flags) {
		args["flags"] = append([]any{}, kept...)
	}
}

// entry is a Wish with the options that only a fleet's entry has.
type entry struct {
	Wish
	// givenSpec is free-form, so that the fleet merges it with the default.
	givenSpec map[string]any
}

func (e *entry) Spec() argspec.Spec {
	spec := e.Wish.Spec()
	spec.Options = append(slices.DeleteFunc(spec.Options, func(option argspec.Option) bool { return option.Name == "spec" }),
		argspec.Option{Name: "spec", Into: &e.givenSpec, TakesMasks: true},
		argspec.Option{Name: "allow_missing", Into: &e.allowMissing})
	return spec
}

func (e *entry) Check(run *module.Run) error {
	e.State = cmp.Or(e.State, Present)
	if e.givenSpec != nil {
		if _, err := run.Parse(argspec.Spec{Options: []argspec.Option{{Name: "spec", Into: &e.spec}}}, "fleet entry", map[string]any{"spec": e.givenSpec}); err != nil {
			return err
		}
	}
	return e.Wish.Check(run)
}

func list(ctx context.Context, client *libvirt.Client, run *module.Run) (all []module.Found, err error) {
	guests, err := client.Guests(ctx)
	if err != nil {
		return nil, err
	}
	host, err := client.Host(ctx, run)
	if err != nil {
		return nil, err
	}
	for _, name := range slices.Sorted(maps.Keys(guests)) {
		listed := guests[name]
		stored, err := libvirt.Get(ctx, client, func(rpc *libvirt.RPC) (*etree.Element, error) {
			return readXML(rpc, listed.Handle, golibvirt.DomainXMLInactive|golibvirt.DomainXMLSecure)
		})
		if libvirt.IsNotFound(err) {
			continue
		} else if err != nil {
			return nil, fmt.Errorf("guest %q: %w", name, err)
		}
		all = append(all, module.Found{
			Ref: libvirt.GuestRef(name), Name: name, Qualifier: "guest", Identity: module.Data{"name": name},
			Owner: xmldef.OwnerIn(xmldef.OwnerMark.Text(stored), stored, host),
			Export: func(ctx context.Context) (module.Data, error) {
				return (&Wish{Name: name, client: client, run: run}).export(ctx, stored)
			},
		})
	}
	return all, nil
}

func (g *Wish) export(ctx context.Context, stored *etree.Element) (module.Data, error) {
	have, err := g.readState(ctx)
	if err != nil {
		return nil, err
	} else if !have.persistent {
		g.run.Warn(fmt.Sprintf("%s is left out, since it is transient", g))
		return nil, nil
	}
	entry := module.Data{"xml": xmldef.Shown(g.run, xmldef.Pretty(domainxml.Plain(stored)))}
	if slices.Contains([]lifecycle.State{running, paused, shutdown}, have.state) {
		entry["state"] = have.state
	}
	missing, err := findMissing(ctx, g.client, needsOf(stored, false), "")
	return entry.Put("autostart", have.autostart).Put("allow_missing", len(missing) > 0), err
}
