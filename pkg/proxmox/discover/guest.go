package discover

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sync/errgroup"

	"github.com/brisk-virt/brisk.virt/pkg/httpguard"
	"github.com/brisk-virt/brisk.virt/pkg/inventory"
	"github.com/brisk-virt/brisk.virt/pkg/module"
	"github.com/brisk-virt/brisk.virt/pkg/proxmox"
	"github.com/brisk-virt/brisk.virt/pkg/proxmox/property"
)

// agentsAtOnce is the number of workers of a node's daemon. A silent agent holds one, and more calls would only queue.
const agentsAtOnce = 3

// guest is an entry of a node's list, with what else was read of it.
type guest struct {
	VMID, Name, Template, Tags proxmox.Text
	Status, QMPStatus          string

	node *node
	kind string
	// lost means that its facts could not be read. Filters and groups would misjudge it, so it is left out.
	lost bool
	// configRead is closed once lost and config are final.
	configRead chan struct{}
	config     map[string]any
	facts      module.Data
	links      []link
}

// link is an interface as the guest sees it. An older server gives a container's as HWAddr, Inet and Inet6 alone.
type link struct {
	Name      string
	MAC       string `json:"hardware-address"`
	Addresses []struct {
		Address string `json:"ip-address"`
		Prefix  proxmox.Text
	} `json:"ip-addresses"`
	HWAddr, Inet, Inet6 string
}

func (g *guest) name() string {
	// The server makes up "VM 100" for a guest without a name.
	return strings.ReplaceAll(cmp.Or(string(g.Name), string(g.VMID)), " ", "")
}

func (g *guest) path(suffix string) string {
	return proxmox.NodePath(g.node.name, "/"+g.kind+"/"+string(g.VMID)+suffix)
}

func (g *guest) setting(key string) string {
	if value, isSet := g.config[key]; isSet {
		return fmt.Sprint(value)
	}
	return ""
}

// readFacts asks each guest for its interfaces as soon as its configuration is known, since agents are the slower part.
func (s *survey) readFacts(ctx context.Context, nodes []*node) error {
	var guests []*guest
	for _, n := range nodes {
		guests = append(guests, n.guests...)
	}
	for _, g := range guests {
		g.configRead = make(chan struct{})
	}
	var both errgroup.Group
	both.Go(func() error { return s.readConfigs(ctx, guests) })
	both.Go(func() error {
		return inventory.Each(nodes, nodesAtOnce, func(n *node) error { return s.readAllLinks(ctx, n) })
	})
	return both.Wait()
}

func (s *survey) readConfigs(ctx context.Context, guests []*guest) error {
	return inventory.Each(guests, max(s.readsAtOnce, 1), func(g *guest) error {
		defer close(g.configRead)
		if g.node.down.Load() {
			return nil
		}
		err := s.readConfig(ctx, g)
		_, broken := errors.AsType[*httpguard.Error](err)
		if g.lost = err != nil; broken || proxmox.IsUnreachable(err) {
			s.giveUp(g.node, err)
		} else if err != nil {
			s.missing.Note(g.name(), err)
		}
		return nil
	})
}

func (s *survey) readAllLinks(ctx context.Context, n *node) error {
	return inventory.Each(n.guests, min(agentsAtOnce, max(s.readsAtOnce, 1)), func(g *guest) error {
		<-g.configRead
		if g.lost || n.down.Load() || g.Status != "running" {
			return nil
		}
		if err := s.readLinks(ctx, g); err != nil {
			s.silent.Note(g.name(), err)
		}
		return nil
	})
}

func (s *survey) readConfig(ctx context.Context, g *guest) error {
	var snapshots []struct{ Name string }
	if err := s.client.Get(ctx, g.path("/config"), &g.config); err != nil {
		return err
	} else if err := s.client.Get(ctx, g.path("/snapshot"), &snapshots); err != nil {
		return err
	}
	names := []string{}
	for _, snapshot := range snapshots {
		if snapshot.Name != "current" {
			names = append(names, snapshot.Name)
		}
	}
	g.facts = module.Data{"snapshots": names}
	if g.kind == proxmox.QEMU {
		g.facts["qmpstatus"] = cmp.Or(g.QMPStatus, g.Status)
	}
	for key, value := range g.config {
		if g.facts[key] = asFact(key, value); s.client.Hides(key) {
			g.facts[key] = module.Hidden
		}
	}
	if tags := strings.FieldsFunc(g.setting("tags"), func(r rune) bool { return strings.ContainsRune(";, ", r) }); len(tags) > 0 {
		g.facts["tags_parsed"] = tags
	}
	return nil
}

// asFact turns a list of KEY=VALUE into a map. A drive's volume gets the key disk_image.
func asFact(key string, value any) any {
	if pairs, isList := value.([]any); isList && key == "lxc" {
		raw := map[string]any{}
		for _, item := range pairs {
			if pair, _ := item.([]any); len(pair) == 2 {
				raw[strings.TrimPrefix(fmt.Sprint(pair[0]), "lxc.")] = pair[1]
			}
		}
		return raw
	}
	text, isText := value.(string)
	if !isText || key == "description" {
		return value
	}
	// The prefix scsi also matches scsihw, as it does in the Python plugin.
	if slices.ContainsFunc([]string{"rootfs", "virtio", "sata", "ide", "scsi"}, func(bus string) bool { return strings.HasPrefix(key, bus) }) {
		text = "disk_image=" + text
	}
	items := map[string]string{}
	for item := range strings.SplitSeq(text, ",") {
		name, setting, isPair := strings.Cut(item, "=")
		if !isPair {
			return text
		}
		items[name] = setting
	}
	return items
}

func (s *survey) readLinks(ctx context.Context, g *guest) error {
	if g.kind == proxmox.LXC {
		return s.readContainerLinks(ctx, g)
	}
	format, _ := property.FormatOf("agent")
	if agent, _ := format.Parse(g.setting("agent")); property.Switch(agent["enabled"]) != "1" || cmp.Or(g.QMPStatus, g.Status) != "running" {
		return nil
	}
	ctx, cancel := s.addressing.ForAgent(ctx)
	defer cancel()
	var answer struct{ Result json.RawMessage }
	if err := s.client.Get(ctx, g.path("/agent/network-get-interfaces"), &answer); err != nil {
		return err
	} else if json.Unmarshal(answer.Result, &g.links) != nil {
		return errors.New("the agent refuses the command guest-network-get-interfaces")
	}
	var shown []module.Data
	for _, each := range g.links {
		addresses := []string{}
		for _, address := range each.Addresses {
			addresses = append(addresses, address.Address+"/"+string(address.Prefix))
		}
		shown = append(shown, module.Data{"name": each.Name, "mac-address": each.MAC, "ip-addresses": addresses})
	}
	if shown != nil {
		g.facts["agent_interfaces"] = shown
	}
	return nil
}

func (s *survey) readContainerLinks(ctx context.Context, g *guest) error {
	if err := s.client.Get(ctx, g.path("/interfaces"), &g.links); err != nil || len(g.links) == 0 {
		return err
	}
	var shown []map[string]string
	for _, each := range g.links {
		entry := map[string]string{"name": each.Name, "hwaddr": cmp.Or(each.HWAddr, each.MAC), "inet": each.Inet, "inet6": each.Inet6}
		maps.DeleteFunc(entry, func(_, value string) bool { return value == "" })
		shown = append(shown, entry)
	}
	g.facts["lxc_interfaces"] = shown
	return nil
}

// address is what the guest reports on its own network devices, or else what its configuration gives them.
func (g *guest) address() string {
	var reported, configured []string
	for slot := range property.Slots("net") {
		text := g.setting("net" + strconv.Itoa(slot))
		if text == "" {
			continue
		}
		nic, _ := property.NIC().Parse(text)
		for _, each := range g.links {
			if strings.EqualFold(cmp.Or(each.MAC, each.HWAddr), cmp.Or(nic["macaddr"], nic["hwaddr"])) {
				for _, address := range each.Addresses {
					reported = append(reported, address.Address)
				}
				reported = append(reported, each.Inet, each.Inet6)
			}
		}
		for item := range strings.SplitSeq(text+","+g.setting("ipconfig"+strconv.Itoa(slot)), ",") {
			if key, value, _ := strings.Cut(item, "="); key == "ip" || key == "ip6" {
				configured = append(configured, value)
			}
		}
	}
	// A template gets no address, since its configured one really belongs to its clones.
	if g.Template == "1" {
		return ""
	}
	return cmp.Or(inventory.Best(reported, false), inventory.Best(configured, false))
}
