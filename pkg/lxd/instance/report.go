package instance

import (
	"context"
	"fmt"

	"github.com/canonical/lxd/shared/api"

	"github.com/brisk-virt/brisk.virt/pkg/argspec"
	"github.com/brisk-virt/brisk.virt/pkg/lifecycle"
	"github.com/brisk-virt/brisk.virt/pkg/lxd"
	"github.com/brisk-virt/brisk.virt/pkg/module"
)

// Returns documents the keys of Report.
func Returns() []module.Return {
	return []module.Return{
		module.ActionsReturn,
		{Name: "old_state", Type: argspec.Str, Sample: `"stopped"`, Doc: "The state before the task: C(absent), C(stopped), C(started), C(frozen) or C(error)."},
		{Name: "instance", Type: argspec.Dict,
			Doc: "The instance after the task, empty when absent; in check mode, a prediction. Sensitive configuration values are hidden, unless the task sets C(reveal).",
			Sample: `{"name": "web", "project": "default", "type": "container", "state": "started", "status": "Running", "location": "none",
				"architecture": "x86_64", "description": "", "ephemeral": false, "profiles": ["default"], "config": {"limits.cpu": "2"}, "devices": {}}`},
		{Name: "image_outdated", Type: argspec.Bool, Sample: "false",
			Doc: "Whether the instance's image, after the task, is known to differ from the one that its source names. " +
				"The task only asks an image server when it may rebuild the instance."},
		{Name: "restart_required", Type: argspec.Bool, Sample: "false",
			Doc: "Whether the instance, after the task, is running with settings that take effect only at its next start."},
		{Name: "addresses", Type: argspec.Dict, When: "after an address wait", Sample: `{"eth0": ["10.0.3.15"]}`,
			Doc: "The global IPv4 addresses by interface. Empty in check mode when the instance is not running yet."},
		{Name: "cloud_init", Type: argspec.Dict, When: "after waiting for cloud-init, on failure too", Doc: "How cloud-init ended.", Contains: []module.Return{
			{Name: "status", Type: argspec.Str, Sample: `"done"`,
				Doc: "C(done), C(degraded), C(disabled), C(not installed) or C(error); after a timeout, C(running) or C(not started)."},
			{Name: "elapsed", Type: argspec.Float, Sample: "12.4", Doc: "Seconds waited."},
			{Name: "errors", Type: argspec.List, Sample: "[]", Doc: "What cloud-init complained of."},
		}},
	}
}

// Report implements module.Resource. Waiting happens here, as it is no change.
func (in *Wish) Report(ctx context.Context, outcome module.Outcome[snapshot]) (module.Data, error) {
	now := outcome.Now.instance
	data := module.Data{"old_state": stateOf(outcome.Before.instance), "instance": in.describe(now, stateOf(now))}
	mustRun := in.State == Started || in.State == Restarted
	wantsAddresses := in.wantsAddresses()
	switch {
	case !mustRun && (in.State != Present || stateOf(now) != Started):
		return data, nil
	case outcome.Simulated:
		// Check mode has skipped the steps, so there is nothing to wait for.
		if wantsAddresses {
			addresses, err := in.currentAddresses(ctx, now)
			data["addresses"] = addresses
			return data, err
		}
		return data, nil
	case stateOf(now) != Started:
		var err error
		if now, err = in.awaitRunning(ctx); err != nil {
			return data, err
		}
		data["instance"] = in.describe(now, Started)
	}
	if in.WaitIsReady {
		if err := in.awaitReady(ctx); err != nil {
			return data, err
		}
	}
	if in.WaitForCloudInit {
		status, err := in.awaitCloudInit(ctx)
		if data["cloud_init"] = status; err != nil {
			return data, err
		}
	}
	if known := outcome.Now.fleet.addresses; known != nil {
		data["addresses"] = known
	} else if wantsAddresses {
		addresses, err := in.awaitAddresses(ctx, now)
		data["addresses"] = addresses
		return data, err
	}
	return data, nil
}

func (in *Wish) wantsAddresses() bool { return in.WaitForIPv4 || len(in.WaitForInterfaces) > 0 }

func (in *Wish) notRunning(state lifecycle.State) error {
	return fmt.Errorf("it should be running, but is %s; see `info %s --show-log` on the server", state, in.Name)
}

func (in *Wish) describe(instance *api.Instance, state lifecycle.State) module.Data {
	if instance == nil {
		return module.Data{}
	}
	if state == Restarted {
		state = Started
	}
	status := instance.Status
	if stateOf(instance) != state {
		status = map[lifecycle.State]api.StatusCode{Started: api.Running, Stopped: api.Stopped, Frozen: api.Frozen}[state].String()
	}
	return module.Data{
		"name": instance.Name, "project": instance.Project, "type": instance.Type, "state": state, "status": status,
		"location": instance.Location, "architecture": instance.Architecture, "description": instance.Description,
		"ephemeral": instance.Ephemeral, "profiles": append([]string{}, instance.Profiles...),
		"config": lxd.ShownConfig(in.run, instance.Config), "devices": lxd.ShownDevices(in.run, instance.Devices),
	}
}
