package network

import (
	"context"
	"fmt"
	"slices"

	"github.com/beevik/etree"
	golibvirt "github.com/digitalocean/go-libvirt"

	"github.com/brisk-virt/brisk.virt/pkg/libvirt"
	"github.com/brisk-virt/brisk.virt/pkg/libvirt/xmldef"
	"github.com/brisk-virt/brisk.virt/pkg/module"
)

// update adds or deletes one entry. libvirt's modify command is not used, because it changes the first entry that shares any
// field.
type update struct {
	section *section
	// subnet is the index of the <ip>, or -1.
	subnet int32
	add    bool
	entry  *node
}

// patch holds the live updates that bring a network as close to a definition as is possible without a restart.
type patch struct {
	updates []update
	changes []module.Change
	// complete means that nothing is left for a restart.
	complete bool
}

// manyUpdates is the number from which a restart is preferred. For each update of DHCP, libvirt removes and adds all of
// the network's firewall rules, and for each of DNS it restarts dnsmasq. A restart does both once.
const manyUpdates = 20

func (p patch) isSlow() bool { return len(p.updates) >= manyUpdates }

func planPatch(from *Dump, want *node) patch {
	if xmldef.Equal(from.node, want) {
		return patch{complete: true}
	}
	have := rules().Read(from.node.Source) // a copy, which follows the updates
	updates := updateDHCP(have, want)
	if servesDNS(have) {
		for _, s := range dnsSections() {
			updates = append(updates, s.update(have, want, -1)...)
		}
	}
	if modeOf(have) == modeOf(want) {
		updates = append(updates, portgroups.update(have, want, -1)...)
		if bridgeOf(have) == bridgeOf(want) && canSwapInterfaces(have.Child("forward"), want.Child("forward")) {
			updates = append(updates, forwardInterfaces.update(have, want, -1)...)
		}
	}
	return patch{updates, xmldef.Changes(from.node, have, diffKey), xmldef.Equal(have, want)}
}

func updateDHCP(have, want *node) (updates []update) {
	wanted := map[string]*node{}
	for _, ip := range want.All("ip") {
		wanted[cidr(ip)] = ip
	}
	subnets := have.All("ip")
	// A subnet can gain DHCP only once the others of its family have lost it.
	for _, serving := range []bool{false, true} {
		for i, ip := range subnets {
			target := wanted[cidr(ip)]
			if target == nil || hasDHCP(target) != serving || serving && slices.ContainsFunc(subnets, func(other *node) bool {
				return other != ip && hasDHCP(other) && isIPv6(other.Attr("address")) == isIPv6(ip.Attr("address"))
			}) {
				continue
			}
			updates = append(updates, ranges.update(ip, target, int32(i))...)
			updates = append(updates, reservations.update(ip, target, int32(i))...)
		}
	}
	return updates
}

func canSwapInterfaces(have, want *node) bool {
	for _, forward := range []*node{have, want} {
		if forward.Child("pf") != nil || forward.Child("address") != nil {
			return false
		}
	}
	return !slices.ContainsFunc(surplus(have.All("interface"), want.All("interface")), func(leaving *node) bool {
		return leaving.Source.SelectAttr("connections") != nil
	})
}

// update makes have's section equal to want's, unless libvirt could not tell the entries apart.
func (s *section) update(have, want *node, subnet int32) (updates []update) {
	before, after := s.entries(have), s.entries(want)
	found := s.findable(before)
	for _, entry := range surplus(before, after) {
		if marks := s.marks(entry); len(marks) == 0 || found[marks[0]] > 1 {
			return nil
		}
		updates = append(updates, update{s, subnet, false, entry})
	}
	found = s.findable(after)
	for _, entry := range surplus(after, before) {
		if slices.ContainsFunc(s.marks(entry), func(mark string) bool { return found[mark] > 1 }) {
			return nil
		}
		updates = append(updates, update{s, subnet, true, entry})
	}
	s.replace(have, after)
	return updates
}

// surplus returns the entries that have no equal among the others.
func surplus(entries, others []*node) (extra []*node) {
	unpaired := make(map[string]int, len(others))
	for _, other := range others {
		unpaired[other.Fingerprint()]++
	}
	for _, entry := range entries {
		fingerprint := entry.Fingerprint()
		if unpaired[fingerprint]--; unpaired[fingerprint] < 0 {
			extra = append(extra, entry)
		}
	}
	return extra
}

func (u update) send(ctx context.Context, client *libvirt.Client, handle golibvirt.Network, side golibvirt.NetworkUpdateFlags) error {
	command, verb, element := golibvirt.NetworkUpdateCommandAddLast, "add", xmldef.Detach(u.entry.Source)
	if !u.add {
		command, verb = golibvirt.NetworkUpdateCommandDelete, "delete"
		if u.section == dnsHosts {
			// The record is identified by its address alone. With its names, it would also match other records that have one
			// of them.
			element = etree.NewElement("host")
			element.CreateAttr("ip", u.entry.Attr("ip"))
		}
	}
	err := client.Job(ctx, func(rpc *libvirt.RPC) error {
		return rpc.NetworkUpdateCompat(handle, command, u.section.id, u.subnet, xmldef.Format(element), side)
	})
	if err != nil {
		return fmt.Errorf("cannot %s the %s: %w", verb, u.section.describe(u.entry), err)
	}
	return nil
}

// apply sends the updates, and takes them back if libvirt turns one down.
func (p patch) apply(ctx context.Context, client *libvirt.Client, handle golibvirt.Network, side golibvirt.NetworkUpdateFlags) error {
	for i, u := range p.updates {
		err := u.send(ctx, client, handle, side)
		if err == nil {
			continue
		} else if !turnedDown(err) {
			return module.Partial(err)
		}
		// An entry that dnsmasq cannot start with is in the live definition despite the error.
		tookEffect := side == golibvirt.NetworkUpdateAffectLive && libvirt.HasCode(err, golibvirt.ErrInternalError, golibvirt.ErrSystemError)
		if tookEffect {
			u.add = !u.add
			tookEffect = u.send(ctx, client, handle, side) == nil
		}
		for _, done := range slices.Backward(p.updates[:i]) {
			done.add = !done.add
			if undoErr := done.send(ctx, client, handle, side); undoErr != nil {
				return module.Partial(fmt.Errorf("%w; undoing the earlier updates failed too: %w", err, undoErr))
			}
		}
		if i > 0 || tookEffect {
			return module.Partial(err)
		}
		return err
	}
	return nil
}
