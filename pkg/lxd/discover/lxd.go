package discover

import (
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/canonical/lxd/shared/api"

	"github.com/brisk-virt/brisk.virt/pkg/argspec"
	"github.com/brisk-virt/brisk.virt/pkg/inventory"
	"github.com/brisk-virt/brisk.virt/pkg/lxd"
	"github.com/brisk-virt/brisk.virt/pkg/module"
)

// lxdSource has the options, groups and variables of community.general.lxd.
type lxdSource struct {
	source
	project, state, kind, family, preferred string
	allProjects                             bool
	groupBy                                 map[string]any
}

// NewLXD returns the source of the plugin lxd.
func NewLXD() inventory.Source {
	return &lxdSource{source: source{connection: lxd.Connection{Flavour: lxd.LXD}}}
}

const preferredOption = "prefered_instance_network_interface" //nolint:misspell // the Python plugin spells it so

func (s *lxdSource) Spec() argspec.Spec {
	return argspec.Join(argspec.Spec{Options: []argspec.Option{
		lxd.ProjectOption(&s.project),
		{Name: "all_projects", Into: &s.allProjects, Default: false,
			Doc: "Lists every project. An instance outside the project C(default) is then called C(NAME.PROJECT)."},
		{Name: "state", Into: &s.state, Default: "none", Choices: []any{"STOPPED", "STARTING", "RUNNING", "none"},
			Doc: "Lists only the instances in this state. A frozen one counts as running."},
		{Name: "type_filter", Into: &s.kind, Default: "container", Choices: []any{"virtual-machine", "container", "both"}, Doc: "The type of instance to list."},
		{Name: preferredOption, Into: &s.preferred, Default: "eth", Aliases: []string{"prefered_container_network_interface"}, //nolint:misspell // the Python plugin spells it so
			Doc: "C(ansible_host) comes from an interface whose name starts like this, or else from another of the instance's NICs. " +
				"An interface that the guest made itself only counts if this option names it."},
		{Name: "prefered_instance_network_family", Into: &s.family, Default: "inet", Choices: []any{"inet", "inet6"}, //nolint:misspell // the Python plugin spells it so
			Doc: "The family of C(ansible_host), where the instance has both."},
		{Name: "groupby", Into: &s.groupBy,
			Doc: "Maps the name of a group to a C(type) and an C(attribute), which an instance must have to be in it. " +
				"The types are C(location), C(network_range), C(os), C(pattern), C(profile), C(project), C(release), C(type) and C(vlanid)."},
		{Name: "server_check_hostname", Type: argspec.Bool, Default: true,
			Doc: "Has no effect. The server's own certificate in O(server_cert) is trusted under any name."},
	}}, s.spec("With V(ssh), only the instances without an address get that plugin."))
}

func (s *lxdSource) List(ctx context.Context, run *module.Run) (*inventory.Inventory, error) {
	if s.allProjects && s.project != "" {
		return nil, errors.New("project and all_projects both say what to list; drop one of them")
	}
	rules, err := parseGroupBy(s.groupBy)
	if err != nil {
		return nil, err
	}
	at, err := connect(ctx, run, s.connection, s.project)
	if err != nil {
		return nil, err
	}
	guests, err := list(ctx, at.client, s.allProjects)
	if err != nil {
		return nil, err
	}
	guests = slices.DeleteFunc(guests, func(g *guest) bool {
		return s.kind != "both" && s.kind != g.Type || s.state != "none" && !strings.EqualFold(s.state, g.powerState())
	})
	if err := s.readLinks(ctx, run, at.client, guests); err != nil {
		return nil, err
	}

	found, known := new(inventory.Inventory), vlans{}
	for _, rule := range rules {
		found.AddGroup(rule.group, "")
	}
	for _, g := range guests {
		ids, err := known.of(ctx, at.client, g)
		if err != nil {
			return nil, err
		}
		host := s.describe(at, g, ids, run.Given(preferredOption))
		for _, rule := range rules {
			if rule.matches(g, ids) {
				host.Groups = append(host.Groups, rule.group)
			}
		}
		found.Hosts = append(found.Hosts, host)
	}
	return found, nil
}

func (g *guest) powerState() string {
	if g.isUp() {
		return "running"
	}
	return strings.ToLower(g.Status)
}

func (s *lxdSource) describe(at server, g *guest, vlanIDs map[string]uint64, anyPreferred bool) *inventory.Host {
	preferred := g.addresses(func(name string) bool { return strings.HasPrefix(name, s.preferred) && (anyPreferred || g.isOwn(name)) })
	address := inventory.Best(append(preferred, g.addresses(g.isOwn)...), s.family == "inet6")
	host := s.host(at, g, address)
	if host.LongName = g.Name + "." + g.Project; s.allProjects && g.Project != api.ProjectDefaultName {
		host.Name = host.LongName
	}
	// Over SSH, a name without an address could lead to any machine.
	if host.Vars["ansible_connection"] = s.plugin(); s.via == "ssh" && address != "" {
		host.Vars["ansible_connection"] = "ssh"
	}
	host.Vars["ansible_lxd_profile"] = append([]string{}, g.Profiles...)
	host.Vars["ansible_lxd_state"], host.Vars["ansible_lxd_type"] = g.powerState(), g.Type
	for _, key := range []string{"os", "release"} {
		if value := g.Config["image."+key]; value != "" {
			host.Vars["ansible_lxd_"+key] = strings.ToLower(value)
		}
	}
	if g.Location != "none" && g.Location != "" {
		host.Vars["ansible_lxd_location"] = g.Location
	}
	if len(vlanIDs) > 0 {
		host.Vars["ansible_lxd_vlan_ids"] = vlanIDs
	}
	return host
}

// vlans caches the VLAN of each network, by project and name. Zero means no VLAN.
type vlans map[[2]string]uint64

func (v vlans) of(ctx context.Context, client *lxd.Client, g *guest) (map[string]uint64, error) {
	ids := map[string]uint64{}
	for _, device := range g.ExpandedDevices {
		network := device["network"]
		key := [2]string{g.Project, network}
		if _, known := v[key]; !known && network != "" {
			var state api.NetworkState
			// The server answers with an error for a network that is down, so that error is ignored.
			if err := client.In(g.Project).Get(ctx, lxd.Path("networks", network, "state"), &state); err != nil && !api.StatusErrorCheck(err) {
				return nil, err
			}
			if v[key] = 0; state.VLAN != nil {
				v[key] = state.VLAN.VID
			}
		}
		if v[key] != 0 {
			ids[network] = v[key]
		}
	}
	return ids, nil
}
