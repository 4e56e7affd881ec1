// Package discover makes inventories of the instances of LXD and Incus servers.
package discover

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/canonical/lxd/shared/api"

	"github.com/brisk-virt/brisk.virt/pkg/argspec"
	"github.com/brisk-virt/brisk.virt/pkg/inventory"
	"github.com/brisk-virt/brisk.virt/pkg/lxd"
	"github.com/brisk-virt/brisk.virt/pkg/module"
)

const readsAtOnce = 16

// source is what the two plugins share.
type source struct {
	connection lxd.Connection
	addressing inventory.Addressing
	via        string
}

func (s *source) spec(viaDoc string) argspec.Spec {
	via := argspec.Option{Name: "connection", Into: &s.via, Default: "ssh", Choices: []any{"ssh", "api"},
		Doc: fmt.Sprintf("V(api) has Ansible work in the instances through the connection plugin C(%s.%s). %s", module.Collection, s.connection.Flavour, viaDoc)}
	return argspec.Join(argspec.Spec{Options: []argspec.Option{via}}, s.addressing.Spec(), s.connection.Spec())
}

// guest is an instance with the state of its network interfaces.
type guest struct {
	api.Instance
	links map[string]api.InstanceStateNetwork
}

// list reads the instances of a project, or of all projects.
func list(ctx context.Context, client *lxd.Client, allProjects bool) ([]*guest, error) {
	path := lxd.Path("instances") + "?recursion=1"
	if allProjects {
		path += "&all-projects=true"
	} else if err := client.Get(ctx, lxd.Path("projects", client.Project), new(api.Project)); lxd.IsNotFound(err) {
		// Listing a missing project would give an empty inventory, and hide the mistake.
		return nil, lxd.Missing("project", client.Project)
	}
	texts, err := client.List(ctx, path)
	guests := make([]*guest, len(texts))
	for i := 0; i < len(texts) && err == nil; i++ {
		guests[i] = new(guest)
		err = json.Unmarshal(texts[i], &guests[i].Instance)
		guests[i].Project = cmp.Or(guests[i].Project, client.Project)
	}
	if err != nil {
		return nil, err
	}
	slices.SortFunc(guests, func(a, b *guest) int { return cmp.Or(cmp.Compare(a.Project, b.Project), cmp.Compare(a.Name, b.Name)) })
	return guests, nil
}

func (g *guest) isUp() bool {
	return slices.Contains([]api.StatusCode{api.Running, api.Ready, api.Frozen}, g.StatusCode)
}

// readLinks reads the state of each running instance separately. One listing of all states would wait for the slowest agent,
// and measure every disk.
func (s *source) readLinks(ctx context.Context, run *module.Run, client *lxd.Client, guests []*guest) error {
	var gaps inventory.Gaps
	defer gaps.Warn(run, "the inventory lacks the addresses")
	return inventory.Each(guests, readsAtOnce, func(g *guest) error {
		if g.StatusCode == api.Error {
			gaps.Note(g.Name, errors.New("the status is Error, as when a cluster member is down"))
		}
		if !g.isUp() {
			return nil
		}
		ctx, isVM := ctx, g.Type == string(api.InstanceTypeVM)
		if isVM {
			var cancel context.CancelFunc
			ctx, cancel = s.addressing.ForAgent(ctx)
			defer cancel()
		}
		var state api.InstanceState
		if err := client.In(g.Project).Get(ctx, lxd.Path("instances", g.Name, "state"), &state); err != nil && !lxd.IsNotFound(err) {
			gaps.Note(g.Name, err)
		}
		g.links = state.Network
		return nil
	})
}

// addresses lists the addresses of the interfaces that keep accepts, in the order of the interfaces' names.
func (g *guest) addresses(keep func(name string) bool) (addresses []string) {
	for _, name := range slices.Sorted(maps.Keys(g.links)) {
		for _, address := range g.links[name].Addresses {
			if name != "lo" && address.Scope != "link" && keep(name) {
				addresses = append(addresses, address.Address)
			}
		}
	}
	return addresses
}

func anyInterface(string) bool { return true }

// isOwn tells whether the server gave the instance an interface, unlike one that the guest made, such as docker0. It also
// compares the MAC, since a guest may rename an interface or put it in a bridge.
func (g *guest) isOwn(name string) bool {
	for device, nic := range g.ExpandedDevices {
		mac := cmp.Or(nic["hwaddr"], g.Config["volatile."+device+".hwaddr"])
		if nic["type"] == "nic" && (name == cmp.Or(nic["name"], g.Config["volatile."+device+".name"], device) || mac != "" && strings.EqualFold(mac, g.links[name].Hwaddr)) {
			return true
		}
	}
	return false
}

// server is one connection, with the variables that the connection plugin needs to reach the same server.
type server struct {
	client *lxd.Client
	vars   map[string]string
}

func connect(ctx context.Context, run *module.Run, options lxd.Connection, project string) (server, error) {
	client, err := options.Connect(ctx, run, project)
	if err != nil {
		return server{}, err
	}
	vars := map[string]string{"remote": options.Remote, "client_cert": options.ClientCert, "client_key": options.ClientKey, "server_cert": options.ServerCert}
	if options.Remote == "" {
		vars["url"] = client.Endpoint()
	}
	// The token identified the server, but it is a secret and must not go into a variable. The certificate takes its place.
	if options.TrustToken != "" && options.ServerCert == "" && strings.HasPrefix(client.Endpoint(), "https:") {
		info, err := client.Info(ctx)
		if err != nil {
			return server{}, err
		}
		vars["server_cert"] = info.Environment.Certificate
	}
	maps.DeleteFunc(vars, func(_, value string) bool { return value == "" })
	return server{client, vars}, nil
}

// host always sets the variables that name the instance and its server. Otherwise a play that picks the connection plugin
// itself could reach an instance of the same name on another server.
func (s *source) host(at server, g *guest, address string) *inventory.Host {
	prefix := "ansible_" + string(s.connection.Flavour) + "_"
	vars := module.Data{prefix + "host": g.Name, prefix + "project": g.Project}
	for name, value := range at.vars {
		vars[prefix+name] = value
	}
	if address != "" && s.addressing.SetHost {
		vars["ansible_host"] = address
	}
	if s.via == "api" {
		vars["ansible_connection"] = s.plugin()
	}
	return &inventory.Host{Name: g.Name, ID: at.client.Endpoint() + " " + g.Project + "/" + g.Name, Vars: vars}
}

func (s *source) plugin() string { return module.Collection + "." + string(s.connection.Flavour) }
