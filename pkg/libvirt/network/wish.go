package network

import (
	"cmp"
	"errors"
	"fmt"

	"github.com/beevik/etree"
	golibvirt "github.com/digitalocean/go-libvirt"

	"github.com/brisk-virt/brisk.virt/pkg/argspec"
	"github.com/brisk-virt/brisk.virt/pkg/libvirt"
	"github.com/brisk-virt/brisk.virt/pkg/libvirt/xmldef"
	"github.com/brisk-virt/brisk.virt/pkg/module"
)

// Intent is what a state or an old command asks of a network.
type Intent struct {
	Power Power
	// Persistent asks for a stored definition, or for none. Nil leaves that alone, unless the task applies a definition.
	Persistent *bool
	// Defines means that xml or spec is applied. Otherwise they only name the network. TakesEntry lets xml be one of
	// EntryTags.
	Defines, TakesEntry bool
	// MayBeMissing means that it is no error if the network does not exist and the task gives no definition.
	MayBeMissing  bool
	NeverRestarts bool
	// NeedsNoName is for a command that reads all networks.
	NeedsNoName bool
}

// IntentOf translates a state. None means present.
func IntentOf(state string) Intent {
	switch state {
	case "inactive":
		return Intent{Power: Stopped, Persistent: new(true), Defines: true, MayBeMissing: true}
	case "absent":
		return Intent{Power: Stopped, Persistent: new(false)}
	}
	return Intent{Power: Running, Persistent: new(true), Defines: true}
}

// Wish is what a task wants of one network.
type Wish struct {
	Name, State string
	Autostart   *bool
	// Intent, if set, stands in for the state.
	Intent *Intent

	xml          *string
	spec         *Spec
	restart      string
	purge, force bool

	goal   goal
	client *libvirt.Client
	run    *module.Run
	// given is the task's definition, with any masks still in it. seen also holds the daemon's definitions, for Scrub.
	given        *etree.Element
	seen         []*etree.Element
	version      uint64
	handle       golibvirt.Network
	disconnected []Interface
}

// Spec implements module.Wish.
func (r *Wish) Spec() argspec.Spec {
	return argspec.Spec{MutuallyExclusive: [][]string{{"xml", "spec"}}, Options: []argspec.Option{
		{Name: "name", Into: &r.Name, Aliases: []string{"network"}, Selects: "give the network's name, or leave name out to use the XML's",
			Doc: "The network's name. It overrides the name in O(xml), and can be left out if that has one. " +
				"A task that removes the network is refused if they differ."},
		{Name: "state", Into: &r.State, Choices: []any{"active", "inactive", "present", "absent"},
			Doc: "V(present) and V(active) mean defined as given, persistent and running. V(inactive) is the same, but stopped. " +
				"V(absent) stops and undefines the network.\n\n" +
				"A task with none of O(state), O(command) and O(autostart) means V(present). Beside O(command=list_nets), O(state) is a filter."},
		{Name: "xml", Into: &r.xml, TakesMasks: true,
			Doc: "The whole definition, as the text of a C(<network>) element. What it leaves out is removed, " +
				"except the UUID, the bridge's name and MAC address, and what O(purge) covers. A masked value from a result keeps the stored one.\n\n" +
				"For O(command=modify), one DHCP C(<host>) or C(<range>), DNS C(<host>), C(<txt>) or C(<srv>), C(<portgroup>) or C(<interface>)."},
		{Name: "spec", Into: &r.spec, Doc: "The whole definition in YAML, instead of O(xml)."},
		{Name: "autostart", Into: &r.Autostart, Doc: "Whether the network starts with the host. It works alone, and beside any state or command."},
		{Name: "purge", Into: &r.purge, Default: false,
			Doc: "Remove the DHCP reservations and DNS records that the definition does not list. Otherwise they are kept, and named in a warning."},
		{Name: "force", Into: &r.force, Default: false,
			Doc: "Stop or remove the network, or remove a portgroup, although guests use it. Running guests are then cut off, and the others cannot start. " +
				"It has no bearing on restarts; see O(restart)."},
		{Name: "restart", Into: &r.restart, Default: IfUnused, Choices: []any{IfUnused, Always, Never},
			Doc: "When to restart a running network for a change that needs it. Without a restart, the change is stored and RV(restart_required) is true.\n\n" +
				"V(if_unused) restarts unless a running guest names the network or its bridge, or an interface is attached to the bridge. " +
				"Over a remote connection, where the bridge cannot be read, any DHCP lease prevents the restart instead. " +
				"V(always) restarts and reconnects the guests; " +
				"in a task without a definition, it applies a change that was stored earlier.\n\n" +
				"A network that may be restarted is also restarted in place of 20 or more live updates, which take much longer."},
	}}
}

// Check implements module.Wish.
func (r *Wish) Check(run *module.Run) error {
	intent := *cmp.Or(r.Intent, new(IntentOf(r.State)))
	r.run, r.goal = run, goal{
		Name: r.Name, Power: intent.Power, Persistent: intent.Persistent, Autostart: r.Autostart,
		Purge: r.purge, Force: r.force, Restart: r.restart, MayBeMissing: intent.MayBeMissing,
	}
	if intent.NeverRestarts {
		r.goal.Restart = Never
	}
	// Other tasks need the XML only to check that it names no other network.
	err := r.readDefinition(intent.TakesEntry)
	switch {
	case err != nil && r.Name == "":
		return err
	case err != nil && intent.Defines:
		return fmt.Errorf("%s: %w", r, err)
	case r.goal.Name == "" && !intent.NeedsNoName:
		return errors.New("the network has no name; give name, or a <name> in xml")
	case !intent.Defines:
		r.goal.Definition = nil
	case r.goal.Definition != nil:
		r.goal.Persistent = new(true)
		xmldef.Ensure(r.goal.Definition, "name").SetText(r.goal.Name)
	}
	r.Name, r.given = r.goal.Name, r.goal.Definition
	return nil
}

func (r *Wish) readDefinition(takesEntry bool) (err error) {
	if r.spec != nil {
		r.goal.Definition, err = r.spec.Definition()
		return err
	} else if r.xml == nil {
		return nil
	}
	roots := []string{"network"}
	if takesEntry {
		roots = append(EntryTags(), roots...)
	}
	root, err := xmldef.Parse(*r.xml, roots...)
	switch {
	case err != nil:
		if root != nil && root.Tag == "network" {
			r.goal.InXML = IdentityIn(root)
		}
		return err
	case root.Tag != "network":
		r.goal.Entry = root
		return nil
	}
	xmldef.OwnerMark.Take(root)
	r.goal.Definition, r.goal.InXML = root, IdentityIn(root)
	r.goal.Name = cmp.Or(r.goal.Name, r.goal.InXML.Name)
	return nil
}

// On implements module.Wish.
func (r *Wish) On(client *libvirt.Client) module.Job {
	r.client = client
	return module.NewJob(r.run, r)
}
