// Package guest manages libvirt's guests.
package guest

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/beevik/etree"

	"github.com/brisk-virt/brisk.virt/pkg/argspec"
	"github.com/brisk-virt/brisk.virt/pkg/libvirt"
	"github.com/brisk-virt/brisk.virt/pkg/libvirt/domainxml"
	"github.com/brisk-virt/brisk.virt/pkg/libvirt/guestspec"
	"github.com/brisk-virt/brisk.virt/pkg/libvirt/xmldef"
	"github.com/brisk-virt/brisk.virt/pkg/module"
)

const knownFlags = "managed_save, snapshots_metadata, nvram, keep_nvram, checkpoints_metadata, tpm, keep_tpm, delete_volumes, repoint_disks"

// The states that a task can ask for, beside the power states.
const (
	Present   = "present"
	Destroyed = "destroyed"
)

// Narrowing makes a wish do less than its state implies, as the old commands need. The zero value changes nothing.
type Narrowing struct {
	// KeepsDefinition means that xml only names the guest, and is not applied.
	KeepsDefinition bool
	// MustRun refuses a stopped guest, in place of starting it or leaving it off.
	MustRun bool
	// KeepsRunning means that the state absent only removes the definition, and does not stop the guest.
	KeepsRunning bool
	// OnlyStores leaves a running guest as it is.
	OnlyStores bool
	// Question means that the caller only wants to read the guest. That is never a change, even if the guest is missing.
	Question bool
}

// Wish is what a task wants of one guest.
type Wish struct {
	Name, State string
	Narrowing

	xml                        *string
	spec                       *guestspec.Spec
	autostart                  *bool
	live, restart, ipSource    string
	deleteVolumes              bool
	liveTimeout                int
	flags, mutateFlags         []string
	force, waitForIP           bool
	shutdownTimeout, ipTimeout int

	client *libvirt.Client
	run    *module.Run
	// given is the task's XML. wish is the same, but nil unless the task defines the guest. With a spec, each observation
	// builds wish anew from the spec and from beside, which is the XML alone.
	given, wish, beside *etree.Element
	naming              xmldef.Naming
	// uuid is the one in the XML, if the task would not ignore it.
	uuid string
	// seen holds the definitions that were read last, whose secrets an error may quote.
	seen []*etree.Element
	// rewrites are those that this task has seen libvirt make. They are nil before it has defined the guest.
	rewrites domainxml.Rewrites
	// booted means that this task started the guest, and oldLeases are those from before that.
	booted    bool
	oldLeases []lease
	// steadyMemory is an amount in KiB at which this task has seen the guest's memory stand still.
	steadyMemory uint64
	// unanswered is the daemon's last refusal to tell addresses.
	unanswered error
	// startsNew allows starting a new guest so that it can be paused. allowMissing lets the guest refer to things that do
	// not exist.
	startsNew, allowMissing bool
}

func (g *Wish) Spec() argspec.Spec {
	return argspec.Spec{
		Options: []argspec.Option{
			{Name: "name", Into: &g.Name, Aliases: []string{"guest"}, Selects: "give the guest's name, or leave name out to use the XML's",
				Doc: "The guest's name. If O(xml) has one too, they must agree."},
			{Name: "state", Into: &g.State, Choices: []any{"absent", Destroyed, "paused", Present, "running", "shutdown"},
				Doc: "The power state, reached after O(spec) or O(xml) is applied. V(shutdown) asks the guest and waits for it. " +
					"V(destroyed) cuts the power. V(paused) does not start a stopped guest.\n\n" +
					"V(present) leaves the power alone. V(absent) shuts the guest down and removes its definition; its disks stay, unless O(delete_volumes) is set.\n\n" +
					"A transient guest is gone once it stops, unless the task defines it first."},
			{Name: "spec", Into: &g.spec,
				Doc: "The guest in plain YAML. It becomes XML, which is compared and stored as O(xml) is. The volumes and the seed disk that it names are made and grown.\n\n" +
					"An existing guest keeps what is left out. A list that the task gives replaces the stored one, so a device that is not " +
					"in it is removed from the definition.\n\n" +
					"Give O(xml) as well for settings that have no option here. An existing guest then loses the settings and the minor " +
					"devices, such as a sound card, that neither of the two gives."},
			{Name: "xml", Into: &g.xml, TakesMasks: true,
				Doc: "The text of a C(<domain>) definition. It is compared by meaning, and stored if it differs.\n\n" +
					"A masked value from V(get_xml), and a console password that is left out, keep the stored value. " +
					"A disk that a snapshot or a block copy has moved stays on its newest image."},
			{Name: "live", Into: &g.live, Default: liveAdd, Choices: []any{liveNone, liveAdd, liveAll},
				Doc: "Which changes are applied to a running guest without a restart. " +
					"V(add) attaches new disks and interfaces, fills an empty CD drive, sets links up, " +
					"and raises memory and processors within their maximum. V(all) also detaches devices, ejects CDs, sets links down, and " +
					"lowers memory and processors. It waits for the guest to comply.\n\n" +
					"Anything else is stored, and sets RV(restart_required). O(command=define) only stores."},
			{Name: "live_timeout", Into: &g.liveTimeout, Default: 60, Doc: "Seconds that the guest has to comply with a live change."},
			{Name: "restart", Into: &g.restart, Default: "never", Choices: []any{"never", "on_change"},
				Doc: "V(on_change) shuts a running guest down and starts it again whenever RV(restart_required) would be true."},
			{Name: "autostart", Into: &g.autostart, Doc: "Whether the guest starts with the host. It works alone, or beside a state or a command."},
			{Name: "delete_volumes", Into: &g.deleteVolumes, Default: false,
				Doc: "When the guest is removed, also deletes its own hard disks with their snapshots, the seed disk that O(spec) made, its " +
					"saved memory and its UEFI variables. It spares the same disks as the flag V(delete_volumes) does, except that it " +
					"deletes the seed and the older layers of external snapshots."},
			{Name: "flags", Into: &g.flags,
				Doc: "What the task may remove, or must keep: V(" + strings.ReplaceAll(knownFlags, ", ", "), V(") + "). " +
					"All but the last are for a removal, which keeps the UEFI variables and an emulated TPM's state by default.\n\n" +
					"V(delete_volumes) deletes the stopped guest's own hard disks. It spares CDs, read-only, shareable and transient disks, backing images, " +
					"whatever another guest or volume uses, and files outside an active pool.\n\n" +
					"V(tpm) also allows stopping a transient guest whose TPM state goes with it. " +
					"V(repoint_disks) gives each disk the image and format in O(xml), even if that holds older data."},
			{Name: "force", Into: &g.force,
				Doc: "When the guest is removed, also deletes the saved state, the NVRAM and the records of snapshots and checkpoints, " +
					"unless O(flags) is given. " +
					"It never deletes a disk or a TPM's state.\n\nWith O(state=absent), it also cuts the power in place of a shutdown."},
			{Name: "mutate_flags", Into: &g.mutateFlags, Default: []any{"ADD_UUID"}, Choices: []any{"ADD_UUID", "ADD_MAC_ADDRESSES", "ADD_MAC_ADDRESSES_FUZZY"},
				Doc: "Has no effect, since the UUID and the MACs are always kept."},
			{Name: "shutdown_timeout", Into: &g.shutdownTimeout, Default: 300,
				Doc: "Seconds to wait for a shutdown. After them the task fails and leaves the guest running. " +
					"With V(0) the task asks for the shutdown, and does not wait."},
			{Name: "wait_for_ip", Into: &g.waitForIP, Default: false,
				Doc: "Waits until the running guest has an address, and returns it as RV(ip_address). " +
					"The task ignores a lease from before it started the guest. If the network reserves an address for the guest, it also " +
					"ignores leases for other addresses."},
			SourceOption(&g.ipSource),
			{Name: "ip_timeout", Into: &g.ipTimeout, Default: 300, Doc: "Seconds to wait for O(wait_for_ip)."},
		},
	}
}

func (g *Wish) String() string {
	return fmt.Sprintf("guest %q", g.Name)
}

func (g *Wish) Locks() []string {
	if g.Question && g.autostart == nil {
		return nil
	}
	locks := []string{libvirt.LockName("guest", g.Name)}
	for _, image := range g.specImages() {
		// A CD is not locked, since many guests may share one and none writes to it.
		if image.Volume != "" && !slices.ContainsFunc(g.spec.CDROMs, func(cd guestspec.CDROM) bool { return cd.Image == image }) {
			locks = append(locks, libvirt.LockName("volume", image.Pool+"/"+image.Volume))
		}
	}
	return locks
}

func (g *Wish) On(client *libvirt.Client) module.Job {
	g.client = client
	return module.NewJob(g.run, g)
}

// Scrub implements module.Scrubber.
func (g *Wish) Scrub(err error) error { return xmldef.Scrub(err, append(g.seen, g.wish)...) }

func (g *Wish) Check(run *module.Run) error {
	g.run = run
	if err := g.readXML(); err != nil {
		return err
	}
	switch {
	case g.Name == "":
		return errors.New("the guest has no name; give name, or xml with a <name>")
	case g.Absent() && !g.KeepsRunning && !g.force && g.shutdownTimeout == 0:
		return fmt.Errorf("%s: with a shutdown_timeout of 0 it would be removed while it runs; give the shutdown some seconds, or set force", g)
	case g.restart == "on_change" && !g.Absent() && g.shutdownTimeout == 0:
		return fmt.Errorf("%s: a restart must wait for the shutdown; give shutdown_timeout some seconds", g)
	case g.shutdownTimeout < 0 || g.ipTimeout < 0 || g.liveTimeout < 0:
		return fmt.Errorf("%s: shutdown_timeout, live_timeout and ip_timeout cannot be negative", g)
	}
	if err := g.checkSpec(); err != nil {
		return fmt.Errorf("%s: %w", g, err)
	}
	return g.readFlags()
}

func (g *Wish) defines() bool { return g.State != "" && !g.Absent() && !g.KeepsDefinition }

// checkSpec validates the spec by building a first definition from it, without any facts about the host.
func (g *Wish) checkSpec() (err error) {
	if g.spec == nil {
		return nil
	}
	g.beside = cmp.Or(g.wish, etree.NewElement("domain"))
	xmldef.Ensure(g.beside, "name").SetText(g.Name)
	if g.given, err = g.spec.Definition(guestspec.Facts{XML: g.beside}); g.defines() {
		g.wish = g.given
	}
	if err == nil && g.spec.CloudInit != nil {
		_, _, err = g.spec.CloudInit.Files(g.Name)
	}
	return err
}

// readXML takes the wish from xml. A task that removes or stops the guest takes only its name and UUID, as a check.
func (g *Wish) readXML() error {
	defines := g.defines()
	needed := defines || g.Name == ""
	if g.xml == nil || !needed && !g.ends() {
		return nil
	}
	root, err := xmldef.Parse(*g.xml, "domain")
	switch {
	case err != nil && g.Name == "":
		return err
	case err != nil && needed:
		return fmt.Errorf("%s: %w", g, err)
	case root == nil:
		return nil // XML that cannot be read names no other guest.
	}
	inXML := xmldef.Text(root, "name")
	if g.naming = (xmldef.Naming{Padded: xmldef.Padded(*g.xml, "name"), ByOption: g.Name != ""}); g.Name != "" && g.Name == g.naming.Padded {
		inXML = g.Name
	}
	if g.Name = cmp.Or(g.Name, inXML); inXML != "" && inXML != g.Name {
		return fmt.Errorf("%s: the XML names the guest %q; make the names agree, or leave one out", g, inXML)
	}
	xmldef.Ensure(root, "name").SetText(g.Name)
	if g.uuid, g.given = xmldef.UUID(xmldef.Text(root, "uuid")), root; defines {
		g.wish = xmldef.Unmarked(root)
	}
	return nil
}

// ends tells whether the task removes or stops the guest.
func (g *Wish) ends() bool { return g.Absent() || g.goal() == shutdown }

// readFlags validates the flags itself, because the option's choices would reject the spaces in "nvram, managed_save".
func (g *Wish) readFlags() error {
	for i, flag := range g.flags {
		if g.flags[i] = strings.TrimSpace(flag); !slices.Contains(strings.Split(knownFlags, ", "), g.flags[i]) {
			return fmt.Errorf("%s: there is no flag %q; choose from %s", g, flag, knownFlags)
		}
	}
	for _, flag := range []string{"nvram", "tpm"} {
		if g.flagged(flag) && g.flagged("keep_"+flag) {
			return fmt.Errorf("%s: the flags %s and keep_%[2]s contradict each other; give one", g, flag)
		}
	}
	return nil
}

func (g *Wish) flagged(flag string) bool {
	return slices.Contains(g.flags, flag) || flag == "delete_volumes" && g.deleteVolumes
}
