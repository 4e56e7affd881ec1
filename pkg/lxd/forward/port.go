package forward

import (
	"cmp"
	"fmt"
	"maps"
	"net/netip"
	"strings"

	"github.com/brisk-virt/brisk.virt/pkg/argspec"
	"github.com/brisk-virt/brisk.virt/pkg/lxd"
	"github.com/brisk-virt/brisk.virt/pkg/lxd/object"
)

type port struct {
	protocol, targetAddress, description string
	listenPort, targetPort               []string
	snat                                 bool
}

func (p *port) Spec() argspec.Spec {
	return argspec.Spec{Options: []argspec.Option{
		{Name: "protocol", Into: &p.protocol, Default: "tcp", Choices: []any{"tcp", "udp"}, Doc: "The protocol."},
		{Name: "listen_port", Into: &p.listenPort, Required: true, Doc: "The ports and ranges, such as V(8000-8010), to listen on."},
		{Name: "target_address", Into: &p.targetAddress, Required: true, Doc: "The address on the network that gets the traffic."},
		{Name: "target_port", Into: &p.targetPort, Doc: "One port for all the traffic, or as many as are listened on. By default, the same ones."},
		{Name: "description", Into: &p.description, Doc: "Free text about the entry."},
		{Name: "snat", Into: &p.snat, Default: false, Doc: "Rewrite the source of the traffic that the target sends from these ports to the " +
			"listen address. Only newer Incus servers support this."},
	}}
}

// items converts ports to the API's form. Nil stays nil.
func items(ports []port) ([]object.Item, error) {
	if ports == nil {
		return nil, nil
	}
	all, taken := []object.Item{}, map[string]bool{}
	for i, p := range ports {
		item := object.Item{"protocol": cmp.Or(p.protocol, "tcp"), "listen_port": object.JoinedRanges(p.listenPort), targetKey: lxd.PlainAddress(p.targetAddress)}
		item.Put("target_port", object.JoinedRanges(p.targetPort)).Put("description", strings.TrimSpace(p.description)).Put("snat", p.snat)
		if err := check(item, taken); err != nil {
			return nil, fmt.Errorf("entry %d: %w", i+1, err)
		}
		all = append(all, item)
	}
	return all, nil
}

func check(item object.Item, taken map[string]bool) error {
	if _, err := netip.ParseAddr(object.Text(item, targetKey)); err != nil {
		return fmt.Errorf("%s %q is not valid; give one IP address", targetKey, item[targetKey])
	}
	listened, _, err := portsOf(item)
	for _, port := range listened {
		key := fmt.Sprint(item["protocol"], " port ", port)
		if taken[key] {
			return fmt.Errorf("%s is listed twice; keep one of them", key)
		}
		taken[key] = true
	}
	return err
}

// portsOf returns the ports that an entry listens on, and their targets. There is one target for all, or one for each.
func portsOf(item object.Item) (listened, targets []int, err error) {
	listened, listenErr := lxd.Ports(object.Text(item, "listen_port"))
	targets, targetErr := lxd.Ports(cmp.Or(object.Text(item, "target_port"), object.Text(item, "listen_port")))
	if err = cmp.Or(listenErr, targetErr); err == nil && (len(listened) == 0 || len(targets) != 1 && len(targets) != len(listened)) {
		err = fmt.Errorf("it listens on %d ports and has %d target ports; give a listen_port, and one target_port or as many", len(listened), len(targets))
	}
	return listened, targets, err
}

// meaning splits an entry into one item for each port, so that the grouping of ports does not affect a comparison.
func meaning(item object.Item) (parts []object.Item) {
	listened, targets, err := portsOf(item)
	if err != nil {
		return []object.Item{item}
	}
	for i, port := range listened {
		item["listen_port"], item["target_port"] = port, targets[i%len(targets)]
		parts = append(parts, maps.Clone(item))
	}
	return parts
}
