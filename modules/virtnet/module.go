// Package virtnet is virt_net.
package virtnet

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/brisk-virt/brisk.virt/pkg/argspec"
	"github.com/brisk-virt/brisk.virt/pkg/libvirt"
	"github.com/brisk-virt/brisk.virt/pkg/libvirt/network"
	"github.com/brisk-virt/brisk.virt/pkg/libvirt/xmldef"
	"github.com/brisk-virt/brisk.virt/pkg/module"
)

// Module returns the module.
func Module() module.Module {
	return module.Module{Name: "virt_net", Group: libvirt.Group, Replaces: "community.libvirt.virt_net", Doc: doc,
		New: func() module.Task { return &task{} }}
}

type task struct {
	libvirt.Connection
	name, state, command, restart string
	xml                           *string
	spec                          *network.Spec
	autostart                     *bool
	purge, force                  bool
}

func (t *task) Spec() argspec.Spec {
	return argspec.Join(argspec.Spec{MutuallyExclusive: [][]string{{"xml", "spec"}}, Options: []argspec.Option{
		{Name: "name", Into: &t.name, Aliases: []string{"network"}, Selects: "give the network's name, or leave name out to use the XML's",
			Doc: "The network's name. It overrides the name in O(xml), and can be left out if that has one. " +
				"A task that removes the network is refused if they differ."},
		{Name: "state", Into: &t.state, Choices: []any{"active", "inactive", "present", "absent"},
			Doc: "V(present) and V(active) mean defined as given, persistent and running. V(inactive) is the same, but stopped. " +
				"V(absent) stops and undefines the network.\n\n" +
				"A task with none of O(state), O(command) and O(autostart) means V(present). Beside O(command=list_nets), O(state) is a filter."},
		{Name: "xml", Into: &t.xml, TakesMasks: true,
			Doc: "The whole definition, as the text of a C(<network>) element. What it leaves out is removed, " +
				"except the UUID, the bridge's name and MAC address, and what O(purge) covers. A masked value from a result keeps the stored one.\n\n" +
				"For O(command=modify), one DHCP C(<host>) or C(<range>), DNS C(<host>), C(<txt>) or C(<srv>), C(<portgroup>) or C(<interface>)."},
		{Name: "spec", Into: &t.spec, Doc: "The whole definition in YAML, instead of O(xml)."},
		{Name: "autostart", Into: &t.autostart, Doc: "Whether the network starts with the host. It works alone, and beside any state or command."},
		{Name: "purge", Into: &t.purge, Default: false,
			Doc: "Remove the DHCP reservations and DNS records that the definition does not list. Otherwise they are kept, and named in a warning."},
		{Name: "force", Into: &t.force, Default: false,
			Doc: "Stop or remove the network, or remove a portgroup, although guests use it. Running guests are then cut off, and the others cannot start. " +
				"It has no bearing on restarts; see O(restart)."},
		{Name: "restart", Into: &t.restart, Default: network.IfUnused, Choices: []any{network.IfUnused, network.Always, network.Never},
			Doc: "When to restart a running network for a change that needs it. Without a restart, the change is stored and RV(restart_required) is true.\n\n" +
				"V(if_unused) restarts unless a running guest names the network or its bridge, or the bridge has any port " +
				"(where ports cannot be read, any lease). V(always) restarts and reconnects the guests; " +
				"in a task without a definition, it applies a change that was stored earlier."},
		{Name: "command", Into: &t.command,
			Choices: []any{"define", "create", "start", "stop", "destroy", "undefine", "get_xml", "list_nets", "facts", "info", "status", "modify"},
			Doc: "One operation, instead of a state. V(define) stores a definition and touches nothing that runs. V(modify) adds or replaces one entry. " +
				"These two and V(create), V(start), V(stop), V(destroy) and V(undefine) are deprecated.\n\n" +
				"The others only read; M(brisk.virt.virt_net_info) gives all their answers at once."},
	}}, t.Connection.Spec())
}

func (t *task) Run(ctx context.Context, run *module.Run) error {
	if t.state != "" && t.command != "" && t.command != "list_nets" {
		run.Warn(fmt.Sprintf("command=%s is ignored beside state=%s; remove one of them", t.command, t.state))
		t.command = ""
	}
	if form, deprecated := declarativeForms[t.command]; deprecated {
		run.Deprecate(fmt.Sprintf("command=%s of virt_net is deprecated; use %s", t.command, form), "3.0.0")
	}
	wish, err := t.wish()
	if err != nil {
		return about(t.name, err)
	}
	client, err := t.Connect(ctx)
	if err != nil {
		return about(wish.Name, err)
	}
	defer client.Close()

	if !t.reads() || t.autostart != nil {
		resource := network.New(wish, client, run)
		if err := module.Converge(ctx, run, resource); err != nil {
			return resource.Scrub(err)
		}
	}
	if t.reads() {
		return module.Converge(ctx, run, &reading{client: client, run: run, command: t.command, name: wish.Name, filter: t.state})
	}
	run.Set(t.traditionalKeys(wish.Name, run.Summary()))
	return nil
}

func about(name string, err error) error {
	if name == "" {
		return err
	}
	return fmt.Errorf("%s: %w", network.Title(name), err)
}

var declarativeForms = map[string]string{
	"define":   "state=present, or state=inactive to keep the network stopped, with the same xml",
	"create":   "state=present",
	"start":    "state=present",
	"stop":     "state=inactive",
	"destroy":  "state=inactive",
	"undefine": "state=absent",
	"modify":   "state=present with the whole definition, which keeps the reservations and DNS records of other tasks",
}

func (t *task) reads() bool {
	return slices.Contains([]string{"status", "get_xml", "list_nets", "facts", "info"}, t.command)
}

// operation is the command or state in force. It is empty for autostart alone.
func (t *task) operation() string {
	switch {
	case t.command != "":
		return t.command
	case t.state != "":
		return t.state
	case t.autostart == nil:
		return "present"
	case t.xml != nil || t.spec != nil:
		return "define"
	}
	return ""
}

func (t *task) wish() (network.Wish, error) {
	wish := network.Wish{Name: t.name, Autostart: t.autostart, Purge: t.purge, Force: t.force, Restart: t.restart}
	operation := t.operation()
	defines := slices.Contains([]string{"present", "active", "inactive", "define", "modify"}, operation)
	// Other tasks need the XML only to check that it names no other network.
	if err := t.readDefinition(&wish); err != nil && (defines || t.name == "") {
		return wish, err
	}
	if !defines {
		wish.Definition = nil
	}
	switch operation {
	case "present", "active":
		wish.Persistent, wish.Power = new(true), network.Running
	case "inactive":
		wish.Persistent, wish.Power, wish.MayBeMissing = new(true), network.Stopped, true
	case "absent":
		wish.Persistent, wish.Power = new(false), network.Stopped
	case "create", "start":
		wish.Power, wish.Restart = network.Running, network.Never
	case "stop", "destroy":
		wish.Power = network.Stopped
	case "undefine":
		wish.Persistent = new(false)
	case "define", "modify":
		if wish.Definition != nil {
			wish.Persistent = new(true)
		} else if wish.Entry == nil {
			return wish, fmt.Errorf("command=%s needs xml or spec", operation)
		}
	}
	if lists := operation == "list_nets" || operation == "facts" || operation == "info"; wish.Name == "" && (!lists || t.autostart != nil) {
		return wish, errors.New("the network has no name; give name, or a <name> in xml")
	}
	return wish, nil
}

func (t *task) readDefinition(wish *network.Wish) (err error) {
	if t.spec != nil {
		wish.Definition, err = t.spec.Definition()
		return err
	} else if t.xml == nil {
		return nil
	}
	roots := []string{"network"}
	if t.command == "modify" {
		roots = append(network.EntryTags(), roots...)
	}
	root, err := xmldef.Parse(*t.xml, roots...)
	switch {
	case err != nil:
		return err
	case root.Tag != "network":
		wish.Entry = root
		return nil
	}
	wish.Definition, wish.InXML = root, network.IdentityIn(root)
	wish.Name = cmp.Or(wish.Name, wish.InXML.Name)
	return nil
}

// traditionalKeys are those in which the Python module passes on libvirt's return value.
func (t *task) traditionalKeys(name string, summary module.Data) module.Data {
	actions, _ := summary["actions"].([]string)
	var status any
	if len(actions) > 0 {
		status = 0
	}
	switch t.command {
	case "define":
	case "modify":
		if summary["created"] == nil {
			return module.Data{"modified": name}
		}
	case "":
		if status != nil {
			return module.Data{"msg": status}
		}
	default:
		return module.Data{t.command: status}
	}
	return nil
}
