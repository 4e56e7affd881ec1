package acl

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"
	"unicode"

	"github.com/brisk-virt/brisk.virt/pkg/argspec"
	"github.com/brisk-virt/brisk.virt/pkg/lxd"
	"github.com/brisk-virt/brisk.virt/pkg/lxd/object"
)

type rule struct {
	action, state, description, protocol, icmpType, icmpCode string
	source, destination, sourcePort, destinationPort         []string
}

func (r *rule) Spec() argspec.Spec {
	const subjects = ": addresses, subnets and ranges, and on OVN also names of ACLs and selectors such as V(@internal). By default, anywhere."
	const ports = " ports and ranges, such as V(8000-8010), for TCP and UDP. By default, all."
	return argspec.Spec{Options: []argspec.Option{
		{Name: "action", Into: &r.action, Required: true, Choices: []any{"allow", "allow-stateless", "drop", "reject"},
			Doc: "What happens to the traffic. Only Incus has V(allow-stateless)."},
		{Name: "state", Into: &r.state, Default: "enabled", Choices: []any{"enabled", "disabled", "logged"}, Doc: "Whether the rule applies, and whether its matches are logged."},
		{Name: "description", Into: &r.description, Doc: "Free text about the rule."},
		{Name: "protocol", Into: &r.protocol, Doc: "V(tcp), V(udp), V(icmp4) or V(icmp6). By default, any."},
		{Name: "source", Into: &r.source, Restricts: true, Doc: "Where the traffic comes from" + subjects},
		{Name: "destination", Into: &r.destination, Restricts: true, Doc: "Where the traffic goes" + subjects},
		{Name: "source_port", Into: &r.sourcePort, Restricts: true, Doc: "The source" + ports},
		{Name: "destination_port", Into: &r.destinationPort, Restricts: true, Doc: "The destination" + ports},
		{Name: "icmp_type", Into: &r.icmpType, Doc: "The number of the ICMP type. By default, any."},
		{Name: "icmp_code", Into: &r.icmpCode, Doc: "The number of the ICMP code. By default, any."},
	}}
}

// items converts rules to the API's form. It drops repeated rules, because the server refuses them. Nil stays nil.
func items(rules []rule) ([]object.Item, error) {
	if rules == nil {
		return nil, nil
	}
	all := []object.Item{}
	for i, r := range rules {
		item, err := r.item()
		if err != nil {
			return nil, fmt.Errorf("rule %d: %w", i+1, err)
		}
		if !slices.ContainsFunc(all, func(other object.Item) bool { return reflect.DeepEqual(item, other) }) {
			all = append(all, item)
		}
	}
	return all, nil
}

func (r *rule) item() (object.Item, error) {
	protocol := strings.ToLower(strings.TrimSpace(r.protocol))
	item := object.Item{"action": r.action, "state": cmp.Or(r.state, "enabled")}
	item.Put("description", strings.TrimSpace(r.description)).Put("protocol", protocol)
	item.Put("icmp_type", strings.TrimSpace(r.icmpType)).Put("icmp_code", strings.TrimSpace(r.icmpCode))
	lists := map[string][]string{"source": r.source, "destination": r.destination, "source_port": r.sourcePort, "destination_port": r.destinationPort}
	for _, field := range slices.Sorted(maps.Keys(lists)) {
		if lists[field] != nil && object.JoinedRanges(lists[field]) == "" {
			return nil, fmt.Errorf("%s is blank, as from an empty variable, which the server would take for any; leave it out if you mean that, or drop the rule", field)
		}
		item.Put(field, object.JoinedRanges(lists[field]))
	}
	ports := object.JoinedRanges(slices.Concat(r.sourcePort, r.destinationPort))
	isICMP := protocol == "icmp4" || protocol == "icmp6"
	switch {
	case !slices.Contains([]string{"", "tcp", "udp"}, protocol) && !isICMP:
		return nil, fmt.Errorf("protocol %q is unknown; use tcp, udp, icmp4 or icmp6", r.protocol)
	case ports != "" && (protocol == "" || isICMP):
		return nil, errors.New("it has ports; set protocol to tcp or udp")
	case (item["icmp_type"] != nil || item["icmp_code"] != nil) && !isICMP:
		return nil, errors.New("it has an ICMP type or code; set protocol to icmp4 or icmp6")
	}
	_, err := lxd.Ports(ports)
	return item, err
}

// meaning normalises a rule, so that the order and spelling of its subjects and ports do not affect a comparison.
func meaning(item object.Item) []object.Item {
	for _, field := range []string{"source", "destination"} {
		subjects := strings.Split(object.Text(item, field), ",")
		for i, subject := range subjects {
			subjects[i] = lxd.PlainAddress(subject)
		}
		item[field] = slices.Compact(slices.Sorted(slices.Values(subjects)))
		if ports, err := lxd.Ports(object.Text(item, field+"_port")); err == nil {
			item[field+"_port"] = slices.Compact(slices.Sorted(slices.Values(ports)))
		}
	}
	return []object.Item{item}
}

// namedACLs returns the ACLs that a rule names. Those are the subjects that are not addresses, selectors or address sets.
func namedACLs(item object.Item) []string {
	subjects := strings.Split(object.Text(item, "source")+","+object.Text(item, "destination"), ",")
	return slices.DeleteFunc(subjects, func(subject string) bool {
		return subject == "" || !unicode.IsLetter(rune(subject[0])) || strings.Contains(subject, ":")
	})
}
