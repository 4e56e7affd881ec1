package libvirt

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/beevik/etree"
	golibvirt "github.com/digitalocean/go-libvirt"

	"github.com/brisk-virt/brisk.virt/pkg/argspec"
	"github.com/brisk-virt/brisk.virt/pkg/libvirt"
	"github.com/brisk-virt/brisk.virt/pkg/libvirt/guest"
	"github.com/brisk-virt/brisk.virt/pkg/libvirt/xmldef"
	"github.com/brisk-virt/brisk.virt/pkg/module"
)

func guestModule() module.Module {
	return module.Module{Name: "virt", Group: libvirt.Group, Replaces: "community.libvirt.virt", Doc: guestDoc, New: func() module.Task { return &guestTask{} }}
}

type guestTask struct {
	libvirt.Connection
	wish    guest.Wish
	command string
}

func (t *guestTask) Spec() argspec.Spec {
	spec := argspec.Join(t.wish.Spec(), t.Connection.Spec(), argspec.Spec{RequiredOneOf: [][]string{{"state", "command", "autostart"}}})
	return withCommand(spec, argspec.Option{Name: "command", Into: &t.command,
		Choices: []any{"create", "define", "destroy", "get_xml", "get_interfaces", "pause", "shutdown", "status", "start", "stop",
			"undefine", "unpause", "uuid", "freemem", "info", "list_vms", "nodeinfo", "virttype"},
		Doc: "One operation, in place of O(state). V(define) stores O(spec) or O(xml), and leaves a running guest as it is. V(undefine) removes the definition. " +
			"V(create) and V(start) are the state V(running), V(stop) is V(shutdown), and V(destroy) is V(destroyed).\n\n" +
			"V(status), V(uuid), V(get_xml) and V(get_interfaces) read one guest. " +
			"V(list_vms), V(info), V(nodeinfo), V(freemem) and V(virttype) read the host. O(state) filters V(list_vms)."})
}

// powerCommands maps each old power command to the state that it means.
var powerCommands = map[string]string{
	"create": "running", "start": "running", "unpause": "running", "pause": "paused", "shutdown": "shutdown", "stop": "shutdown", "destroy": guest.Destroyed,
}

func (t *guestTask) Run(ctx context.Context, run *module.Run) error {
	givesState := t.wish.State != ""
	if givesState && !slices.Contains([]string{"", "list_vms", "define"}, t.command) {
		run.Warn(fmt.Sprintf("command %s is ignored beside state", t.command))
		t.command = ""
	}
	if slices.Contains([]string{"list_vms", "info", "nodeinfo", "freemem", "virttype"}, t.command) {
		return use(ctx, &t.Connection, t.command, func(client *libvirt.Client) error {
			return about(t.command, client.Read(ctx, func(rpc *libvirt.RPC) error { return t.answerForHost(rpc, run) }))
		})
	}
	t.translate()
	if err := t.wish.Check(run); err != nil {
		return err
	} else if t.command == "define" && !run.Given("xml") && !run.Given("spec") {
		return fmt.Errorf("%s: command define needs xml or spec", &t.wish)
	}
	return use(ctx, &t.Connection, t.wish.String(), func(client *libvirt.Client) error {
		if err := t.wish.On(client).Converge(ctx); err != nil {
			return err
		}
		exists := fmt.Sprint(run.Summary()["status"]) != "absent"
		run.Set(t.traditionalKeys(givesState, exists, run.Actions()))
		if !t.wish.Question || !exists {
			return nil
		}
		return about(t.wish.String(), client.Read(ctx, func(rpc *libvirt.RPC) error { return t.answer(rpc, run) }))
	})
}

// translate turns the command into a wish.
func (t *guestTask) translate() {
	switch wish := &t.wish; t.command {
	case "":
	case "define":
		wish.State, wish.OnlyStores = cmp.Or(wish.State, guest.Present), true
	case "undefine":
		wish.State, wish.KeepsRunning = "absent", true
	case "status", "uuid", "get_xml", "get_interfaces":
		wish.Question = true
	default:
		wish.State, wish.KeepsDefinition, wish.MustRun = powerCommands[t.command], true, t.command == "pause" || t.command == "unpause"
	}
}

// traditionalKeys returns the result keys in which the Python module passes on libvirt's return value.
func (t *guestTask) traditionalKeys(givesState, exists bool, actions []string) module.Data {
	keys := module.Data{}
	switch {
	case t.command == "undefine":
		keys["command"] = 0
	case t.command == "define" && slices.Contains(actions, "set autostart"):
		keys["change_reason"] = "autostart"
	case powerCommands[t.command] != "" && (exists || len(actions) > 0):
		keys[t.command] = 0
	}
	if givesState && slices.ContainsFunc(actions, func(action string) bool { return powerCommands[action] != "" || action == "wake" }) {
		keys["msg"] = 0
	}
	return keys
}

func (t *guestTask) answer(rpc *libvirt.RPC, run *module.Run) error {
	if t.command == "status" {
		return nil
	}
	handle, err := rpc.DomainLookupByName(t.wish.Name)
	if err != nil {
		return err
	} else if t.command == "uuid" {
		run.Set(module.Data{"uuid": xmldef.UUID(fmt.Sprintf("%x", handle.UUID[:]))})
		return nil
	}
	var flags golibvirt.DomainXMLFlags
	if run.Reveals() && t.command == "get_xml" {
		flags = golibvirt.DomainXMLSecure
	}
	text, err := rpc.DomainGetXMLDesc(handle, flags)
	if err != nil {
		return err
	} else if t.command == "get_xml" {
		run.Set(module.Data{"get_xml": xmldef.Shown(run, text)})
		return nil
	}
	live, err := xmldef.ParseDump(text, "domain")
	if err == nil {
		run.Set(module.Data{"network_interfaces": interfaces(live)})
	}
	return err
}

func interfaces(live *etree.Element) module.Data {
	all := module.Data{}
	for i, nic := range live.FindElements("devices/interface") {
		kind := xmldef.Attr(nic, ".", "type")
		entry := module.Data{"type": cmp.Or(map[string]string{"network": "NAT", "direct": "macvtap"}[kind], kind)}
		for key, value := range map[string]string{
			"mac": xmldef.Attr(nic, "mac", "address"), "pci_bus": xmldef.Attr(nic, "address", "bus"),
			"source": xmldef.Attr(nic, "source", cmp.Or(map[string]string{"direct": "dev"}[kind], kind)),
		} {
			if entry[key] = nil; value != "" {
				entry[key] = value
			}
		}
		all[fmt.Sprint("interface_", i+1)] = entry
	}
	return all
}
