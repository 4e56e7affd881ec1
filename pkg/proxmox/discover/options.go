// Package discover makes an inventory of a Proxmox VE cluster, with the options, groups and variables of community.proxmox.proxmox.
package discover

import (
	"net/url"
	"slices"
	"strings"

	"github.com/brisk-virt/brisk.virt/pkg/argspec"
	"github.com/brisk-virt/brisk.virt/pkg/inventory"
	"github.com/brisk-virt/brisk.virt/pkg/proxmox"
)

type source struct {
	connection proxmox.Connection
	// url and port point into the connection.
	url        *string
	port       *int
	addressing inventory.Addressing

	groupPrefix, factsPrefix             string
	facts, lateFacts, extendedStatuses   bool
	nodeAddresses, skipNodes, skipGuests bool
	readsAtOnce                          int
}

// New returns the source of the plugin proxmox.
func New() inventory.Source { return new(source) }

// HostTemplates lists the options that name hosts, and so are evaluated for each one.
func HostTemplates() []string { return []string{"hostname", "qemu_hostname", "lxc_hostname"} }

func (s *source) Spec() argspec.Spec {
	return argspec.Join(s.connectionSpec(), argspec.Spec{Options: []argspec.Option{
		{Name: "want_facts", Into: &s.facts, Default: false,
			Doc: "Adds each guest's configuration, snapshots and interfaces as variables, and its address as C(ansible_host)."},
		{Name: "want_post_filter_facts", Into: &s.lateFacts, Default: false, Doc: "Does the same as O(want_facts)."},
		{Name: "facts_concurrency", Into: &s.readsAtOnce, Default: 8, Doc: "How many guests are read at a time."},
		{Name: "qemu_extended_statuses", Into: &s.extendedStatuses, Default: false,
			Doc: "Puts VMs that are paused, or not yet launched, into C(all_paused) and C(all_prelaunch) in place of C(all_running)."},
		{Name: "want_proxmox_nodes_ansible_host", Into: &s.nodeAddresses, Default: false,
			Doc: "Sets C(ansible_host) of each node to the address of its interface with a gateway, or else to its address in the cluster."},
		{Name: "exclude_nodes", Into: &s.skipNodes, Default: false, Doc: "Leaves out the nodes and their group."},
		{Name: "exclude_vms", Into: &s.skipGuests, Default: false, Doc: "Leaves out the VMs and containers."},
		{Name: "group_prefix", Into: &s.groupPrefix, Default: "proxmox_", Doc: "The prefix of each group's name."},
		{Name: "facts_prefix", Into: &s.factsPrefix, Default: "proxmox_", Doc: "The prefix of each variable's name."},
		{Name: "hostname", Type: argspec.Str,
			Doc: "A template for the names of nodes and guests. It can use C(name) and C(type), and for a guest C(vmid), C(node), C(status), C(tags) and C(template)."},
		{Name: "qemu_hostname", Type: argspec.Str, Doc: "Takes the place of O(hostname) for VMs."},
		{Name: "lxc_hostname", Type: argspec.Str, Doc: "Takes the place of O(hostname) for containers."},
	}}, s.addressing.Spec())
}

// connectionSpec gives the modules' options the names of the Python plugin. Their own names stay as aliases.
func (s *source) connectionSpec() argspec.Spec {
	rename := strings.NewReplacer("api_host", "url", "api_user", "user", "api_password", "password", "api_token_", "token_").Replace
	spec := s.connection.Spec()
	for i := range spec.Options {
		option := &spec.Options[i]
		switch option.Name {
		case "api_host":
			s.url, option.Required, option.Default = option.Into.(*string), false, "https://localhost:8006"
			option.Env, option.Doc = append([]string{"PROXMOX_URL"}, option.Env...), "Any node of the cluster, as a URL or a host. HTTPS is always used."
		case "api_port":
			s.port = option.Into.(*int)
		}
		if option.Doc = rename(option.Doc); rename(option.Name) != option.Name {
			option.Name, option.Aliases = rename(option.Name), append(option.Aliases, option.Name)
		}
	}
	for _, names := range slices.Concat(spec.RequiredTogether, spec.RequiredOneOf) {
		for i := range names {
			names[i] = rename(names[i])
		}
	}
	return spec
}

// readURL gives a URL the meaning that it has for the Python plugin: the server redirects HTTP to HTTPS, and a
// URL without a port is that of a proxy on 443.
func (s *source) readURL() {
	text := strings.TrimSpace(*s.url)
	if rest, isPlain := strings.CutPrefix(text, "http://"); isPlain {
		text = "https://" + rest
	}
	if parsed, err := url.Parse(text); err == nil && parsed.Scheme == "https" && parsed.Port() == "" && *s.port == 0 {
		*s.port = 443
	}
	*s.url = text
}

// safe turns a name into one that is valid for groups and variables.
func safe(prefix, name string) string {
	return strings.Map(func(r rune) rune {
		switch {
		case r == ' ':
			return -1
		case r >= 'a' && r <= 'z', r >= 'A' && r <= 'Z', r >= '0' && r <= '9':
			return r
		}
		return '_'
	}, prefix+strings.ToLower(name))
}

func (s *source) group(name string) string { return safe(s.groupPrefix, name) }
func (s *source) fact(name string) string  { return safe(s.factsPrefix, name) }
