package main

import (
	"bytes"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/brisk-virt/brisk.virt/pkg/argspec"
	"github.com/brisk-virt/brisk.virt/pkg/inventory"
	"github.com/brisk-virt/brisk.virt/pkg/lxd"
	"github.com/brisk-virt/brisk.virt/pkg/module"
)

// pluginPage is the documentation of an inventory or connection plugin. Ansible also reads the plugin's options from it.
type pluginPage struct {
	Name             string   `yaml:"name"`
	ShortDescription string   `yaml:"short_description"`
	Description      []string `yaml:"description"`
	Author           []string `yaml:"author"`
	Fragments        []string `yaml:"extends_documentation_fragment,omitempty"`
	Options          fields   `yaml:"options"`

	kind, examples string
	// class is the plugin's code, which only names it. The base class has the rest.
	class string
}

const pluginFile = pythonHeader + `"""The %[1]s plugin %[2]s."""

from __future__ import annotations

DOCUMENTATION = %[3]s

EXAMPLES = %[4]s

%[5]s`

func (t tree) addPlugins(inventories []inventory.Plugin) error {
	pages := []pluginPage{describeConnection(lxd.LXD), describeConnection(lxd.Incus)}
	for _, plugin := range inventories {
		pages = append(pages, describeInventory(plugin))
	}
	for _, p := range pages {
		documentation, err := toYAML(p)
		if err != nil {
			return fmt.Errorf("%s plugin %s: %w", p.kind, p.Name, err)
		}
		t["plugins/"+p.kind+"/"+p.Name+".py"] = fmt.Appendf(nil, pluginFile, p.kind, p.Name, pythonString(documentation), pythonString(p.examples), p.class)
		t["docs/plugins/"+p.Name+"_"+p.kind+".md"] = p.markdown()
	}
	return nil
}

func (p pluginPage) markdown() []byte {
	out := bytes.NewBufferString(markdownHeader)
	fmt.Fprintf(out, "# The %s plugin %s.%s\n\n%s.\n", p.kind, module.Collection, p.Name, p.ShortDescription)
	for _, paragraph := range p.Description {
		fmt.Fprintf(out, "\n%s\n", toMarkdown(paragraph))
	}
	out.WriteString("\n## Options\n\n| Option | Type | Description |\n|---|---|---|\n")
	writeRows(out, "", p.Options)
	fmt.Fprintf(out, "\n## Examples\n\n```yaml\n%s```\n", p.examples)
	return out.Bytes()
}

const inventoryClass = `from ansible_collections.brisk.virt.plugins.plugin_utils.inventory import BinaryInventory


class InventoryModule(BinaryInventory):
    """Lists the hosts that the collection's binary finds."""

    NAME = %q
    file_endings = %s
    filter_option = %q
    binary_options = %s
    secret_options = %s
    host_templates = %s
`

func describeInventory(plugin inventory.Plugin) pluginPage {
	doc, spec, name := plugin.Doc(), plugin.New().Spec(), module.Collection+"."+plugin.Name
	var options, secrets []string
	for _, option := range spec.Options {
		names := append([]string{option.Name}, option.Aliases...)
		if options = append(options, names...); option.Secret {
			secrets = append(secrets, names...)
		}
	}
	own := describeOptions(spec)
	for i := range own {
		// Ansible is not told that it is required. The binary checks that, since the value may also come from the
		// environment.
		if own[i].Required {
			own[i].Required, own[i].Description = false, append(own[i].Description, "It is required.")
		}
		// Ansible would compare the choices with a template's own text. The binary checks its value.
		if own[i].Choices != nil {
			var choices []string
			for _, choice := range own[i].Choices {
				choices = append(choices, fmt.Sprint(choice))
			}
			own[i].Choices, own[i].Description = nil, append(own[i].Description, "Choices: "+codeList(choices, ", "))
		}
	}
	endings := []string{".yml", ".yaml"}
	if !plugin.AnyFileName {
		endings = []string{plugin.Name + ".yml", plugin.Name + ".yaml"}
	}
	return pluginPage{
		Name: plugin.Name, ShortDescription: doc.Summary, Author: []string{author}, Fragments: []string{"constructed", "inventory_cache"},
		Description: append(paragraphs(doc.Description),
			fmt.Sprintf("This plugin takes the options of C(%s) and can replace it. The name of its file must end in %s.", plugin.Replaces, codeList(endings, " or ")),
			"It also has Ansible's options for constructed inventories, such as C(compose), C(groups) and C(keyed_groups), and for caching. "+
				"Options that take text may be templates, or encrypted with Ansible Vault."),
		Options: slices.Concat(fields{
			{name: "plugin", Type: argspec.Str, Required: true, Choices: []any{name}, Description: []string{"Marks the file as a source for this plugin."}},
			{name: plugin.FilterOption, Type: argspec.List, Elements: argspec.Str, Default: []any{},
				Description: []string{"Jinja conditions on a host's variables, which must all hold for it to be listed."}},
		}, own),
		kind: "inventory", examples: strings.Trim(doc.Examples, "\n") + "\n",
		class: fmt.Sprintf(inventoryClass, name, pythonTuple(endings), plugin.FilterOption, pythonTuple(options), pythonTuple(secrets), pythonTuple(plugin.HostTemplates)),
	}
}

func pythonTuple(names []string) string {
	if len(names) == 0 {
		return "()"
	}
	return "(\n        \"" + strings.Join(names, "\",\n        \"") + "\",\n    )"
}

const connectionClass = `from ansible_collections.brisk.virt.plugins.plugin_utils.bytecode import preload

preload("binaries", "call", "become", "connection")

from ansible_collections.brisk.virt.plugins.plugin_utils.connection import InstanceConnection


class Connection(InstanceConnection):
    """Works in an instance through the collection's binary."""

    transport = "brisk.virt.%[1]s"
    flavour = "%[1]s"
    option_definitions = %[2]s
`

// definitions gives a connection's options as JSON in a Python string. With a static inventory, Ansible loads the
// plugin again for every task, and parsing the documentation would take 2 ms each time.
func definitions(options fields) string {
	lines := make([]string, len(options))
	for i, option := range options {
		// Marshalling cannot fail for strings, numbers and lists of them.
		text, _ := json.Marshal(struct {
			Type    argspec.Type `json:"type"`
			Default any          `json:"default,omitempty"`
			Vars    []source     `json:"vars"`
			Env     []source     `json:"env,omitempty"`
			Ini     []source     `json:"ini,omitempty"`
			Keyword []source     `json:"keyword,omitempty"`
		}{option.Type, option.Default, option.Vars, option.Env, option.Ini, option.Keyword})
		lines[i] = fmt.Sprintf("%q: %s", option.name, strings.ReplaceAll(string(text), `],"`, "],\n  \""))
	}
	return pythonString("{" + strings.Join(lines, ",\n") + "}\n")
}

const connectionExamples = `- name: Configure an instance on another host
  hosts: web
  connection: brisk.virt.%[1]s
  vars:
    ansible_%[1]s_url: ssh://admin@host1.example.org
  tasks:
    - name: Write a file
      ansible.builtin.copy:
        dest: /etc/motd
        content: "Managed by Ansible.\n"
        mode: "0644"
`

func describeConnection(flavour lxd.Flavour) pluginPage {
	name := string(flavour)
	option := func(option string, kind argspec.Type, fallback any, doc string, variables ...string) field {
		f := field{name: option, Type: kind, Default: fallback, Description: []string{doc}}
		if variables == nil {
			variables = []string{"ansible_" + name + "_" + option}
		}
		for _, variable := range variables {
			f.Vars = append(f.Vars, source{Name: variable})
		}
		return f
	}
	user := option("remote_user", argspec.Str, "root", "The user to work as.", "ansible_user")
	user.Env, user.Ini, user.Keyword = []source{{Name: "ANSIBLE_REMOTE_USER"}}, []source{{Section: "defaults", Key: "remote_user"}}, []source{{Name: "remote_user"}}
	pipelining := option("pipelining", argspec.Bool, true, "Sends modules as input, which saves several commands for each task.", "ansible_pipelining")
	pipelining.Env, pipelining.Ini = []source{{Name: "ANSIBLE_PIPELINING"}}, []source{{Section: "defaults", Key: "pipelining"}, {Section: "connection", Key: "pipelining"}}
	server, project := "LXD", any(nil)
	if flavour == lxd.Incus {
		server, project = "Incus", "default"
	}
	page := pluginPage{
		Name: name, ShortDescription: "Run tasks in " + server + " instances through the server's API", Author: []string{author},
		Description: []string{"This plugin takes the variables of C(community.general." + name + ") and can replace it. It needs no client program. The instance needs a POSIX shell."},
		Options: fields{
			option("remote_addr", argspec.Str, nil, "The instance. Only the part before the first dot counts.", "inventory_hostname", "ansible_host", "ansible_"+name+"_host"),
			option("project", argspec.Str, project, "The instance's project."),
			option("remote", argspec.Str, "local", "The server, as a remote of the client's configuration."),
			option("url", argspec.Str, nil, "The server as C(unix:PATH), C(https://HOST:PORT) or C(ssh://USER@HOST), in place of O(remote)."),
			option("client_cert", argspec.Str, nil, "File with the certificate to present over HTTPS."),
			option("client_key", argspec.Str, nil, "File with the key of O(client_cert)."),
			option("server_cert", argspec.Str, nil, "The server's certificate, as a file or as PEM text."),
			option("api_timeout", argspec.Int, 20, "Seconds that the server has to answer one request. "+
				"Privilege escalation with become must succeed within the same time."),
			option("executable", argspec.Str, "/bin/sh", "The shell in the instance.", "ansible_executable", "ansible_"+name+"_executable"),
			user,
			option(name+"_become_method", argspec.Str, "/bin/su", "The program that switches to a O(remote_user) other than root, called like C(su).", name+"_become_method"),
			pipelining,
		},
		kind: "connection", examples: fmt.Sprintf(connectionExamples, name),
	}
	page.class = fmt.Sprintf(connectionClass, name, definitions(page.Options))
	return page
}
