// Package forward manages the network forwards of an LXD or Incus server.
package forward

import (
	"fmt"
	"net/netip"
	"strings"

	"github.com/brisk-virt/brisk.virt/pkg/argspec"
	"github.com/brisk-virt/brisk.virt/pkg/lxd"
	"github.com/brisk-virt/brisk.virt/pkg/lxd/object"
	"github.com/brisk-virt/brisk.virt/pkg/module"
)

const (
	nameField = "listen_address"
	targetKey = "target_address"
)

// Wish is what a task wants of one forward.
type Wish struct {
	object.Wish
	network string
	ports   []port
}

func (t *Wish) Spec() argspec.Spec {
	spec := t.Declare(lxd.Forward, object.MergedConfigDoc+" C(target_address) takes the traffic that no entry of O(ports) matches.",
		argspec.Option{Name: "network", Into: &t.network, Required: true, Doc: "The bridge or OVN network that the targets are on."},
		argspec.Option{Name: "ports", Into: &t.ports,
			Doc: "All forwarded ports, in any order. An empty list removes them all, and without the option they stay as they are."},
		argspec.Option{Name: "target", Into: &t.Target, Selects: "name the cluster member, or leave target out",
			Doc: "The cluster member that has the forward of a bridge. By default, the one that the task talks to."},
		lxd.ProjectOption(&t.Project))
	spec.Options[0] = argspec.Option{Name: nameField, Aliases: []string{"name"}, Into: &t.Name, Required: true, Doc: "The IP address whose traffic is forwarded."}
	return spec
}

func (t *Wish) Check(run *module.Run) (err error) {
	t.Name = lxd.PlainAddress(t.Name)
	if t.Description != nil {
		t.Description = new(strings.TrimSpace(*t.Description)) // the server trims it too
	}
	if err := t.Settle(run, rules(t.network)); err != nil {
		return err
	}
	if address, err := netip.ParseAddr(t.Name); err != nil || address.IsUnspecified() {
		return fmt.Errorf("%s: %s is not valid; give one IP address, such as 192.0.2.10", t, nameField)
	}
	t.Lists = object.Lists{}
	if t.Lists["ports"], err = items(t.ports); err != nil {
		return fmt.Errorf("%s: ports: %w", t, err)
	}
	return nil
}

func rules(network string) object.Kind {
	return object.Kind{
		Noun: lxd.Forward, Collection: []string{"networks", network, "forwards"}, NameField: nameField, SharedAsARule: true,
		Parent: &object.Parent{Noun: lxd.Network, Name: network, Path: lxd.Path("networks", network)},
		Lists:  []string{"ports"}, Means: meaning,
		Satisfied: func(have map[string]string, key, want string) bool {
			return key == targetKey && lxd.PlainAddress(want) == have[key]
		},
	}
}
