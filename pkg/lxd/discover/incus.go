package discover

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"strings"

	"github.com/brisk-virt/brisk.virt/pkg/argspec"
	"github.com/brisk-virt/brisk.virt/pkg/inventory"
	"github.com/brisk-virt/brisk.virt/pkg/lxd"
	"github.com/brisk-virt/brisk.virt/pkg/module"
)

// incusSource has the options, groups and variables of community.general.incus.
type incusSource struct {
	source
	remotes, filters    []string
	project, domain     string
	defaultGroups, fqdn bool
}

// NewIncus returns the source of the plugin incus.
func NewIncus() inventory.Source {
	return &incusSource{source: source{connection: lxd.Connection{Flavour: lxd.Incus}}}
}

const localRemote = "local"

func (s *incusSource) Spec() argspec.Spec {
	return argspec.Join(argspec.Spec{
		Options: []argspec.Option{
			{Name: "remotes", Into: &s.remotes, Default: []any{localRemote},
				Doc: "The remotes of the C(incus) client to list. C(REMOTE:PROJECT) lists one project. A server that is named by O(url) is called C(local)."},
			{Name: "project", Into: &s.project, Doc: "The project to list where O(remotes) names none. By default, all are."},
			{Name: "filters", Into: &s.filters, Default: []any{},
				Doc: "Conditions as C(incus list) takes them, which must all hold: the beginning of a name or a regular expression for it, or C(KEY=VALUE). " +
					"A key is C(name), C(description), C(type), C(status), C(architecture), C(location), C(ipv4), C(ipv6), C(devices.NAME.KEY) or a configuration key."},
			{Name: "default_groups", Into: &s.defaultGroups, Default: true, Doc: "Makes the groups C(incus), C(incus_REMOTE) and C(incus_REMOTE_PROJECT)."},
			{Name: "host_fqdn", Into: &s.fqdn, Default: true, Doc: "Calls each host C(NAME.PROJECT.REMOTE). " +
				"If this is false, only instances that share a name get that long name."},
			{Name: "host_domain", Into: &s.domain, Doc: "A domain to append to the long names that O(host_fqdn) describes."},
		},
		MutuallyExclusive: [][]string{{"remotes", "url"}, {"remotes", "remote"}},
	}, s.spec("V(ssh) leaves C(ansible_connection) alone."))
}

// remote is one entry of remotes, with what was found there.
type remote struct {
	name, project string
	server
	projects []string
	guests   []*guest
	err      error
}

func (s *incusSource) List(ctx context.Context, run *module.Run) (*inventory.Inventory, error) {
	filters, err := parseFilters(s.filters)
	if err != nil {
		return nil, err
	}
	var remotes []*remote
	for _, entry := range s.remotes {
		name, project, _ := strings.Cut(cmp.Or(s.connection.Remote, entry), ":")
		if name == "" {
			return nil, errors.New("remotes has an entry without a name, as from an empty variable; write local for this machine's server")
		}
		remotes = append(remotes, &remote{name: name, project: cmp.Or(project, s.project)})
	}
	if err := inventory.Each(remotes, readsAtOnce, func(r *remote) error {
		if r.err = s.read(ctx, run, r); r.err != nil {
			r.err = fmt.Errorf("remote %q: %w", r.name, r.err)
		}
		return nil
	}); err != nil {
		return nil, err
	}

	found, seen := new(inventory.Inventory), map[string]bool{}
	var failures []error
	for _, r := range remotes {
		if r.err != nil {
			failures = append(failures, r.err)
			continue
		}
		s.addGroups(found, r)
		for _, g := range r.guests {
			// Entries may overlap, as local and local:shop do.
			if host := s.describe(run, r, g); !seen[host.LongName] && filters.pass(g) {
				found.Hosts, seen[host.LongName] = append(found.Hosts, host), true
			}
		}
	}
	if len(failures) == len(remotes) {
		return found, errors.Join(failures...)
	}
	for _, failure := range failures {
		run.Warn(fmt.Sprintf("the inventory lacks the instances of %v", failure))
	}
	return found, nil
}

func (s *incusSource) read(ctx context.Context, run *module.Run, r *remote) (err error) {
	options := s.connection
	if !run.Given("url") {
		options.Remote = r.name
	}
	if r.server, err = connect(ctx, run, options, r.project); err != nil {
		return err
	}
	if r.projects = []string{r.project}; r.project == "" {
		if r.projects, err = r.client.Names(ctx, lxd.Path("projects")); err != nil {
			return err
		}
	}
	if r.guests, err = list(ctx, r.client, r.project == ""); err != nil {
		return err
	}
	return s.readLinks(ctx, run, r.client, r.guests)
}

func (s *incusSource) addGroups(found *inventory.Inventory, r *remote) {
	if !s.defaultGroups {
		return
	}
	found.AddGroup("incus", "")
	found.AddGroup("incus_"+r.name, "incus")
	for _, project := range r.projects {
		found.AddGroup("incus_"+r.name+"_"+project, "incus_"+r.name)
	}
}

func (s *incusSource) describe(run *module.Run, r *remote, g *guest) *inventory.Host {
	host := s.host(r.server, g, inventory.Best(g.addresses(g.isOwn), false))
	host.LongName = strings.TrimSuffix(strings.Join([]string{g.Name, g.Project, r.name, s.domain}, "."), ".")
	if s.fqdn {
		host.Name = host.LongName
	}
	if s.defaultGroups {
		host.Groups = []string{"incus_" + r.name + "_" + g.Project}
	}
	maps.Copy(host.Vars, module.Data{
		"ansible_incus_remote": r.name, "ansible_incus_architecture": g.Architecture, "ansible_incus_description": g.Description,
		"ansible_incus_ephemeral": g.Ephemeral, "ansible_incus_location": g.Location, "ansible_incus_status": g.Status, "ansible_incus_type": g.Type,
		"ansible_incus_profiles": append([]string{}, g.Profiles...),
		"ansible_incus_config":   lxd.ShownConfig(run, g.Config), "ansible_incus_expanded_config": lxd.ShownConfig(run, g.ExpandedConfig),
		"ansible_incus_devices": lxd.ShownDevices(run, g.Devices), "ansible_incus_expanded_devices": lxd.ShownDevices(run, g.ExpandedDevices),
	})
	return host
}
