package libvirt

import (
	"context"
	"fmt"
	"slices"

	"github.com/brisk-virt/brisk.virt/pkg/argspec"
	"github.com/brisk-virt/brisk.virt/pkg/libvirt"
	"github.com/brisk-virt/brisk.virt/pkg/libvirt/pool"
	"github.com/brisk-virt/brisk.virt/pkg/module"
)

func poolModule() module.Module {
	return module.Module{Name: "virt_pool", Group: libvirt.Group, Replaces: "community.libvirt.virt_pool", Doc: poolDoc, New: func() module.Task { return &poolTask{} }}
}

type poolTask struct {
	libvirt.Connection
	wish    pool.Wish
	command string
}

func (t *poolTask) Spec() argspec.Spec {
	spec := argspec.Join(t.wish.Spec(), t.Connection.Spec(), argspec.Spec{RequiredOneOf: [][]string{{"state", "command", "autostart"}}})
	return withCommand(spec, argspec.Option{Name: "command", Into: &t.command,
		Choices: []any{"create", "status", "start", "stop", "build", "delete", "undefine", "destroy", "get_xml", "define", "refresh", "list_pools", "facts", "info"},
		Doc: "One operation, in place of O(state). V(create) and V(start) start the pool, and V(stop) and V(destroy) stop it. " +
			"V(build) and V(delete) make and remove the storage of a stopped pool. V(refresh) has libvirt look for new files.\n\n" +
			"V(status), V(get_xml), V(list_pools), V(facts) and V(info) only read. O(state) filters V(list_pools)."})
}

func (t *poolTask) Run(ctx context.Context, run *module.Run) error {
	if t.wish.State != "" && t.command != "" && t.command != "list_pools" {
		run.Warn(fmt.Sprintf("command %s is ignored beside state", t.command))
		t.command = ""
	}
	if slices.Contains([]string{"list_pools", "facts", "info"}, t.command) {
		return use(ctx, &t.Connection, t.wish.String(), func(client *libvirt.Client) error {
			return about(t.wish.String(), client.Read(ctx, func(rpc *libvirt.RPC) error { return t.answerForAll(rpc, run) }))
		})
	}
	t.translate()
	if err := t.wish.Check(run); err != nil {
		return err
	} else if t.command == "define" && !run.Given("xml") {
		return fmt.Errorf("%s: command define needs xml", &t.wish)
	}
	return use(ctx, &t.Connection, t.wish.String(), func(client *libvirt.Client) error {
		if slices.Contains([]string{"status", "get_xml", "refresh"}, t.command) {
			return module.Converge(ctx, run, poolQuestion{t, client, run})
		}
		err := t.wish.On(client).Converge(ctx)
		if err == nil {
			run.Set(t.traditionalKeys(len(run.Actions()) > 0))
		}
		return err
	})
}

// translate turns the command into a wish.
func (t *poolTask) translate() {
	switch wish := &t.wish; t.command {
	case "define":
		wish.State = "present"
	case "create", "start":
		wish.State, wish.KeepsDefinition = "active", true
	case "stop", "destroy":
		wish.State, wish.KeepsDefinition = "inactive", true
	case pool.Build, pool.Delete, pool.Undefine:
		wish.Step = t.command
	}
}

// traditionalKeys returns the result keys in which the Python module passes on libvirt's return value.
func (t *poolTask) traditionalKeys(acted bool) module.Data {
	switch {
	case t.command == "define":
	case t.command != "" && acted:
		return module.Data{t.command: 0}
	case t.command != "":
		return module.Data{t.command: nil}
	case acted && t.wish.State != "present":
		return module.Data{"msg": 0}
	}
	return nil
}
