package proxmox

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/brisk-virt/brisk.virt/pkg/module"
	"github.com/brisk-virt/brisk.virt/pkg/proxmox"
	"github.com/brisk-virt/brisk.virt/pkg/pyvalue"
)

type row = map[string]any

type guest struct {
	proxmox.Place
	facts row
	// live is false if the guest's node did not list it.
	live bool
}

func id(facts row) int { return proxmox.Text(pyvalue.Str(facts["vmid"])).Int() }

func (q *query) Run(ctx context.Context, run *module.Run) (err error) {
	q.run = run
	if q.client, err = q.Connect(ctx, run, proxmox.DefaultTimeout); err != nil {
		return err
	}
	guests, err := q.list(ctx)
	if err != nil {
		return err
	}
	// The name is only compared now, because the cluster's list may have had stale names.
	guests = slices.DeleteFunc(guests, func(g *guest) bool { return q.name != nil && g.facts["name"] != *q.name })
	slices.SortFunc(guests, func(a, b *guest) int { return a.ID - b.ID })
	rows := make([]row, len(guests))
	failures := proxmox.Each(len(guests), func(i int) error {
		rows[i] = guests[i].facts
		return q.detail(ctx, guests[i])
	})
	if err := cmp.Or(failures...); err != nil {
		return err
	}
	run.Set(module.Data{"proxmox_vms": rows})
	return nil
}

func (q *query) list(ctx context.Context) (guests []*guest, err error) {
	nodes, err := q.client.Nodes(ctx)
	if err == nil && q.node != "" {
		err = nodes.Has(q.node)
	}
	var rows []row
	if err == nil {
		err = q.client.Get(ctx, "/cluster/resources?type=vm", &rows)
	}
	if err != nil {
		return nil, err
	}
	byList := map[proxmox.Place]map[int]*guest{}
	for _, facts := range rows {
		g := &guest{facts: facts, Place: proxmox.Place{ID: id(facts), Node: pyvalue.Str(facts["node"]), Type: pyvalue.Str(facts["type"])}}
		if (q.kind != "all" && q.kind != g.Type) || cmp.Or(q.node, g.Node) != g.Node || cmp.Or(q.vmid, g.ID) != g.ID || g.ID == 0 {
			continue
		}
		list := proxmox.Place{Node: g.Node, Type: g.Type}
		if byList[list] == nil {
			byList[list] = map[int]*guest{}
		}
		byList[list][g.ID], guests = g, append(guests, g)
	}
	lists := slices.Collect(maps.Keys(byList))
	failures := proxmox.Each(len(lists), func(i int) error { return q.refresh(ctx, lists[i], byList[lists[i]], nodes[lists[i].Node]) })
	return guests, cmp.Or(failures...)
}

// refresh updates the guests from a node's own list, since the cluster's list lags.
func (q *query) refresh(ctx context.Context, list proxmox.Place, guests map[int]*guest, up bool) (err error) {
	var rows []row
	if up {
		err = q.client.Get(ctx, proxmox.NodePath(list.Node, "/"+list.Type), &rows)
	}
	if !up || proxmox.IsUnreachable(err) {
		q.run.Warn(fmt.Sprintf("node '%s' does not answer, so its guests are as the cluster last knew them, and may lack their names", list.Node))
		return nil
	}
	for _, facts := range rows {
		if g := guests[id(facts)]; g != nil {
			delete(g.facts, "template")
			maps.Copy(g.facts, facts)
			g.live = true
		}
	}
	return err
}

func (q *query) detail(ctx context.Context, g *guest) error {
	g.facts["vmid"], g.facts["template"] = g.ID, pyvalue.Str(g.facts["template"]) == "1"
	if q.config != "none" && g.live {
		var config row
		err := q.client.Get(ctx, g.Path("/config?current="+map[string]string{"current": "1", "pending": "0"}[q.config]), &config)
		if proxmox.IsGone(err) {
			q.run.Warn(fmt.Sprintf("guest %d left node '%s' while it was read, and lacks its config", g.ID, g.Node))
		} else if err != nil {
			return fmt.Errorf("guest %d: %w", g.ID, err)
		}
		if !q.run.Reveals() {
			hideSecrets(config)
		}
		g.facts["config"] = config
	}
	if !q.network {
		return nil
	}
	interfaces := []any{}
	var err error
	switch {
	case !g.live || g.facts["status"] != "running":
	case g.Type == proxmox.LXC:
		err = q.client.Get(ctx, g.Path("/interfaces"), &interfaces)
	default:
		var answer struct{ Result any }
		err = q.client.Get(ctx, g.Path("/agent/network-get-interfaces"), &answer)
		// The server passes on an agent's refusal as a result.
		if listed, isList := answer.Result.([]any); isList {
			interfaces = listed
		} else if err == nil {
			result, _ := answer.Result.(row)
			refusal, _ := result["error"].(row)
			q.run.Warn(fmt.Sprintf("guest %d has no network to show, since its agent refuses: %.200s", g.ID, pyvalue.Str(cmp.Or(refusal["desc"], refusal["class"]))))
		}
	}
	g.facts["network"] = interfaces
	if proxmox.IsGone(err) || proxmox.AgentSilent.In(err) && !proxmox.Denied.In(err) {
		q.run.Warn(fmt.Sprintf("guest %d has no network to show: %v", g.ID, err))
	} else if err != nil {
		return fmt.Errorf("guest %d: %w", g.ID, err)
	}
	return nil
}

// hideSecrets hides the values that can hold secrets. It keeps the server's own mask of cipassword, and the structure of the
// raw LXC keys.
func hideSecrets(config row) {
	for _, key := range []string{"args", "env"} {
		if config[key] != nil {
			config[key] = module.Hidden
		}
	}
	raw, _ := config["lxc"].([]any)
	for _, entry := range raw {
		if pair, _ := entry.([]any); len(pair) == 2 && strings.HasPrefix(pyvalue.Str(pair[0]), "lxc.environment") {
			pair[1] = module.Hidden
		}
	}
}
