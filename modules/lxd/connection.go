package lxd

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"

	"github.com/canonical/lxd/shared/api"

	"github.com/brisk-virt/brisk.virt/pkg/argspec"
	"github.com/brisk-virt/brisk.virt/pkg/lxd"
	"github.com/brisk-virt/brisk.virt/pkg/lxd/inside"
	"github.com/brisk-virt/brisk.virt/pkg/module"
	"github.com/brisk-virt/brisk.virt/pkg/poll"
)

// Connections lists the tasks behind the connection plugins.
func Connections() (tasks []module.Module) {
	streams := lxd.Streams{Stdin: os.Stdin, Stdout: os.Stdout, Stderr: os.Stderr}
	for _, flavour := range []lxd.Flavour{lxd.LXD, lxd.Incus} {
		tasks = append(tasks, module.Module{Name: string(flavour) + "_connection", ReadOnly: true, New: func() module.Task {
			return &connectionTask{Connection: lxd.Connection{Flavour: flavour}, streams: streams}
		}})
	}
	return tasks
}

// connectionTask joins a command in an instance to the program's streams. Its failure makes the host unreachable.
type connectionTask struct {
	lxd.Connection
	target  inside.Target
	argv    []string
	streams lxd.Streams
}

func (t *connectionTask) Spec() argspec.Spec {
	command := argspec.Spec{Options: []argspec.Option{{Name: "argv", Into: &t.argv, Verbatim: true, Required: true, TakesMasks: true}}}
	return argspec.Join(t.target.Spec(), command, t.Connection.Spec())
}

func (t *connectionTask) Run(ctx context.Context, run *module.Run) error {
	return t.Use(ctx, run, t.target.String(), "", func(client *lxd.Client) error {
		t.target.Use(client)
		code, err := t.target.Client.Stream(ctx, t.target.Instance, api.InstanceExecPost{Command: t.argv}, t.streams)
		if err == nil && t.wentDown(ctx, code) {
			err = errors.New("it stopped while the command ran")
		}
		if err != nil {
			return fmt.Errorf("%s: %w", &t.target, t.explain(ctx, err))
		}
		run.Set(module.Data{"rc": code})
		return nil
	})
}

// wentDown tells whether a killed command died because its instance went down. The instance's status lags behind, so it
// tries another command, which a dying instance cannot start.
func (t *connectionTask) wentDown(ctx context.Context, code int) bool {
	const hungUp, killed, terminated = 129, 137, 143
	if !slices.Contains([]int{hungUp, killed, terminated}, code) {
		return false
	}
	exit, err := t.target.Client.Exec(ctx, t.target.Instance, poll.Seconds(t.APITimeout), "/bin/sh", "-c", ":")
	return err != nil || exit.Code != 0
}

// explain adds the remedy to the server's refusal.
func (t *connectionTask) explain(ctx context.Context, err error) error {
	if !lxd.IsServersWord(err) {
		return err
	}
	switch access, _ := t.target.Reach(ctx, true); {
	case access.Missing != nil:
		return fmt.Errorf("it does not exist on %s; check ansible_%s_host and ansible_%[2]s_project", t.target.Client.Endpoint(), t.Flavour)
	case access.Blocked != nil:
		return access.Blocked
	}
	return err
}
