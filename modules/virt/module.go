// Package virt is the module virt, for libvirt's guests.
package virt

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/beevik/etree"

	"github.com/brisk-virt/brisk.virt/pkg/argspec"
	"github.com/brisk-virt/brisk.virt/pkg/libvirt"
	"github.com/brisk-virt/brisk.virt/pkg/libvirt/domainxml"
	"github.com/brisk-virt/brisk.virt/pkg/libvirt/storage"
	"github.com/brisk-virt/brisk.virt/pkg/libvirt/xmldef"
	"github.com/brisk-virt/brisk.virt/pkg/module"
)

// Module returns the module.
func Module() module.Module {
	return module.Module{
		Name: "virt", Group: libvirt.Group, Replaces: "community.libvirt.virt",
		Doc: doc, New: func() module.Task { return &guest{} },
	}
}

const knownFlags = "managed_save, snapshots_metadata, nvram, keep_nvram, checkpoints_metadata, tpm, keep_tpm, delete_volumes, repoint_disks"

// guest is the task, and what it wants of one guest.
type guest struct {
	libvirt.Connection
	name, state, command       string
	xml                        *string
	autostart                  *bool
	flags, mutateFlags         []string
	force, waitForIP           bool
	shutdownTimeout, ipTimeout int

	client *libvirt.Client
	run    *module.Run
	// wish is nil unless the task defines the guest.
	wish *etree.Element
	// uuid is the one in the XML, if the task would not ignore it.
	uuid string
	// seen holds the definitions that were read last, whose secrets an error may quote.
	seen []*etree.Element
	// rewrites are those that this task has seen libvirt make. They are nil before it has defined the guest.
	rewrites domainxml.Rewrites
	// booted means that this task started the guest, and oldLeases are those from before that.
	booted    bool
	oldLeases []lease
}

func (g *guest) Spec() argspec.Spec {
	return argspec.Join(argspec.Spec{
		Options: []argspec.Option{
			{Name: "name", Into: &g.name, Aliases: []string{"guest"}, Selects: "give the guest's name, or leave name out to use the XML's",
				Doc: "The guest's name. If O(xml) has one too, they must agree."},
			{Name: "state", Into: &g.state, Choices: []any{"destroyed", "paused", "running", "shutdown"},
				Doc: "The power state, reached after O(xml) is applied. V(shutdown) asks the guest and waits for it. " +
					"V(destroyed) cuts the power. V(paused) does not start a stopped guest.\n\n" +
					"A transient guest is gone once it stops, unless O(xml) defines it first."},
			{Name: "command", Into: &g.command,
				Choices: []any{"create", "define", "destroy", "get_xml", "get_interfaces", "pause", "shutdown", "status", "start", "stop",
					"undefine", "unpause", "uuid", "freemem", "info", "list_vms", "nodeinfo", "virttype"},
				Doc: "One operation, in place of O(state). V(define) applies O(xml), and V(undefine) removes the definition. " +
					"V(create) and V(start) are the state V(running), V(stop) is V(shutdown), and V(destroy) is V(destroyed).\n\n" +
					"V(status), V(uuid), V(get_xml) and V(get_interfaces) read one guest. " +
					"V(list_vms), V(info), V(nodeinfo), V(freemem) and V(virttype) read the host. O(state) filters V(list_vms)."},
			{Name: "xml", Into: &g.xml, TakesMasks: true,
				Doc: "The text of a C(<domain>) definition. It is compared by meaning, and stored if it differs. A running guest is never restarted for it.\n\n" +
					"A masked value from V(get_xml), and a console password that is left out, keep the stored value. " +
					"A disk that a snapshot or a block copy has moved stays on its newest image."},
			{Name: "autostart", Into: &g.autostart, Doc: "Whether the guest starts with the host. It works alone, or beside a state or a command."},
			{Name: "flags", Into: &g.flags,
				Doc: "What the task may remove, or must keep: V(" + strings.ReplaceAll(knownFlags, ", ", "), V(") + "). " +
					"All but the last are for O(command=undefine), which keeps the UEFI variables and an emulated TPM's state by default.\n\n" +
					"V(delete_volumes) deletes the stopped guest's own hard disks. It spares CDs, read-only, shareable and transient disks, backing images, " +
					"whatever another guest or volume uses, and files outside an active pool.\n\n" +
					"V(tpm) also allows stopping a transient guest whose TPM state goes with it. " +
					"V(repoint_disks) gives each disk the image and format in O(xml), even if that holds older data."},
			{Name: "force", Into: &g.force,
				Doc: "Has O(command=undefine) remove the saved state, the NVRAM and the records of snapshots and checkpoints. " +
					"It never deletes a disk or a TPM's state, and is ignored beside O(flags)."},
			{Name: "mutate_flags", Into: &g.mutateFlags, Default: []any{"ADD_UUID"}, Choices: []any{"ADD_UUID", "ADD_MAC_ADDRESSES", "ADD_MAC_ADDRESSES_FUZZY"},
				Doc: "Has no effect, since the UUID and the MACs are always kept."},
			{Name: "shutdown_timeout", Into: &g.shutdownTimeout, Default: 300,
				Doc: "Seconds to wait for a shutdown. After them the task fails and leaves the guest running. With V(0) it only asks."},
			{Name: "wait_for_ip", Into: &g.waitForIP, Default: false,
				Doc: "Waits until the running guest has a DHCP lease on a libvirt network, and returns it as RV(ip_address). " +
					"A lease from before the task started the guest does not count, nor does one on another address than the network reserves."},
			{Name: "ip_timeout", Into: &g.ipTimeout, Default: 300, Doc: "Seconds to wait for O(wait_for_ip)."},
		},
		RequiredOneOf: [][]string{{"state", "command", "autostart"}},
	}, g.Connection.Spec())
}

func (g *guest) String() string {
	if g.concernsHost() {
		return g.command
	}
	return fmt.Sprintf("guest %q", g.name)
}

func (g *guest) concernsHost() bool {
	return slices.Contains([]string{"list_vms", "info", "nodeinfo", "freemem", "virttype"}, g.command)
}

func (g *guest) asks() bool {
	return slices.Contains([]string{"status", "uuid", "get_xml", "get_interfaces"}, g.command)
}

func (g *guest) Locks() []string {
	if g.asks() && g.autostart == nil {
		return nil
	}
	return []string{libvirt.LockName("guest", g.name)}
}

func (g *guest) Run(ctx context.Context, run *module.Run) (err error) {
	g.run = run
	if err := g.readWish(run); err != nil {
		return err
	}
	if g.client, err = g.Connect(ctx); err != nil {
		return fmt.Errorf("%s: %w", g, err)
	}
	defer g.client.Close()
	if !g.concernsHost() {
		err := module.Converge(ctx, run, g)
		return xmldef.Scrub(err, append(g.seen, g.wish)...)
	}
	if err := g.client.Read(ctx, func(rpc *libvirt.RPC) error { return g.answerForHost(rpc, run) }); err != nil {
		return fmt.Errorf("%s: %w", g, err)
	}
	return nil
}

func (g *guest) readWish(run *module.Run) error {
	if g.state != "" && !slices.Contains([]string{"", "list_vms", "define"}, g.command) {
		run.Warn(fmt.Sprintf("command %s is ignored beside state", g.command))
		g.command = ""
	}
	if g.concernsHost() {
		return nil
	}
	if err := g.readXML(); err != nil {
		return err
	}
	switch {
	case g.name == "":
		return errors.New("the guest has no name; give name, or xml with a <name>")
	case g.command == "define" && g.wish == nil:
		return fmt.Errorf("%s: command define needs xml", g)
	case g.shutdownTimeout < 0 || g.ipTimeout < 0:
		return fmt.Errorf("%s: shutdown_timeout and ip_timeout cannot be negative", g)
	}
	return g.readFlags()
}

// readXML takes the wish from xml. A task that removes or stops the guest takes only its name and UUID, as a check.
func (g *guest) readXML() error {
	defines := g.state != "" || g.command == "define"
	needed := defines || g.name == ""
	if g.xml == nil || !needed && !g.ends() {
		return nil
	}
	root, err := xmldef.Parse(*g.xml, "domain")
	if err != nil && needed {
		return err
	} else if err != nil {
		return nil //nolint:nilerr // XML that cannot be read names no other guest
	}
	inXML := storage.Text(root, "name")
	if g.name = cmp.Or(g.name, inXML); inXML != "" && inXML != g.name {
		return fmt.Errorf("%s: the XML names the guest %q; make the names agree, or leave one out", g, inXML)
	}
	xmldef.Ensure(root, "name").SetText(g.name)
	if g.uuid = xmldef.UUID(storage.Text(root, "uuid")); defines {
		g.wish = domainxml.Unmarked(root)
	}
	return nil
}

// ends tells whether the task removes or stops the guest.
func (g *guest) ends() bool { return g.command == "undefine" || g.goal() == shutdown }

// readFlags stands in for the option's choices, which would reject the spaces in "nvram, managed_save".
func (g *guest) readFlags() error {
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

func (g *guest) flagged(flag string) bool { return slices.Contains(g.flags, flag) }
