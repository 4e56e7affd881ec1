package libvirt

import (
	"context"
	"fmt"
	"slices"

	"github.com/brisk-virt/brisk.virt/pkg/argspec"
	"github.com/brisk-virt/brisk.virt/pkg/libvirt"
	"github.com/brisk-virt/brisk.virt/pkg/libvirt/network"
	"github.com/brisk-virt/brisk.virt/pkg/module"
)

func networkModule() module.Module {
	return module.Module{Name: "virt_net", Group: libvirt.Group, Replaces: "community.libvirt.virt_net", Doc: networkDoc, New: func() module.Task { return &networkTask{} }}
}

type networkTask struct {
	libvirt.Connection
	wish    network.Wish
	command string
}

func (t *networkTask) Spec() argspec.Spec {
	return withCommand(argspec.Join(t.wish.Spec(), t.Connection.Spec()), argspec.Option{Name: "command", Into: &t.command,
		Choices: []any{"define", "create", "start", "stop", "destroy", "undefine", "get_xml", "list_nets", "facts", "info", "status", "modify"},
		Doc: "One operation, instead of a state. V(define) stores a definition and touches nothing that runs. V(modify) adds or replaces one entry. " +
			"These two and V(create), V(start), V(stop), V(destroy) and V(undefine) are deprecated.\n\n" +
			"The others only read; M(brisk.virt.virt_net_info) gives all their answers at once."})
}

func (t *networkTask) Run(ctx context.Context, run *module.Run) error {
	if t.wish.State != "" && t.command != "" && t.command != "list_nets" {
		run.Warn(fmt.Sprintf("command=%s is ignored beside state=%s; remove one of them", t.command, t.wish.State))
		t.command = ""
	}
	if form, deprecated := declarativeForms[t.command]; deprecated {
		run.Deprecate(fmt.Sprintf("command=%s of virt_net is deprecated; use %s", t.command, form), "3.0.0")
	}
	hasDefinition := run.Given("xml") || run.Given("spec")
	t.wish.Intent = new(t.intent(hasDefinition))
	if err := t.wish.Check(run); err != nil {
		return err
	} else if (t.command == "define" || t.command == "modify") && !hasDefinition {
		return fmt.Errorf("%s: command=%s needs xml or spec", &t.wish, t.command)
	}
	question := &networkReading{run: run, command: t.command, name: t.wish.Name, filter: t.wish.State}
	return use(ctx, &t.Connection, question.String(), func(client *libvirt.Client) error {
		if !t.reads() || t.wish.Autostart != nil {
			if err := t.wish.On(client).Converge(ctx); err != nil {
				return err
			}
		}
		if question.client = client; t.reads() {
			return module.Converge(ctx, run, question)
		}
		run.Set(t.traditionalKeys(t.wish.Name, run.Summary()))
		return nil
	})
}

// intent translates the command or the state. A task with autostart and neither of those leaves the power state alone.
func (t *networkTask) intent(hasDefinition bool) network.Intent {
	switch t.command {
	case "":
		if t.wish.State == "" && t.wish.Autostart != nil {
			return network.Intent{Defines: hasDefinition}
		}
		return network.IntentOf(t.wish.State)
	case "create", "start":
		return network.Intent{Power: network.Running, NeverRestarts: true}
	case "stop", "destroy":
		return network.Intent{Power: network.Stopped}
	case "undefine":
		return network.Intent{Persistent: new(false)}
	case "define", "modify":
		return network.Intent{Defines: true, TakesEntry: t.command == "modify"}
	}
	return network.Intent{NeedsNoName: t.command != "status" && t.command != "get_xml" && t.wish.Autostart == nil}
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

func (t *networkTask) reads() bool {
	return slices.Contains([]string{"status", "get_xml", "list_nets", "facts", "info"}, t.command)
}

// traditionalKeys returns the result keys in which the Python module passes on libvirt's return value.
func (t *networkTask) traditionalKeys(name string, summary module.Data) module.Data {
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
