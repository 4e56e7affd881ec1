package instance

import (
	"testing"

	"github.com/canonical/lxd/shared/api"

	"github.com/brisk-virt/brisk.virt/pkg/lxd"
	"github.com/brisk-virt/brisk.virt/pkg/module/plantest"
)

type args = plantest.Args

func TestPlans(t *testing.T) {
	in := func(status api.StatusCode, config map[string]string) snapshot {
		return snapshot{instance: &api.Instance{Name: "web", Type: "container", StatusCode: status, Config: config, ExpandedConfig: config}}
	}
	ephemeral := in(api.Running, nil)
	ephemeral.instance.Ephemeral = true
	plantest.Run(t, &lxd.Client{Project: "default"}, func() plantest.Planner[*lxd.Client, snapshot] { return new(Wish) }, args{"name": "web"}, map[string]plantest.Case[snapshot]{
		"new":                          {Args: args{"config": args{"limits.cpu": 2}}, Actions: "create, start", After: args{"instance/config/limits.cpu": "2", "state": Started}},
		"new in a missing project":     {Have: snapshot{projectMissing: true}, Actions: "create, start", Missing: "project"},
		"running":                      {Have: in(api.Running, nil)},
		"settings come before a start": {Args: args{"config": args{"user.a": "x"}}, Have: in(api.Stopped, nil), Actions: "apply_instance_configs, start"},
		"settings come after a thaw":   {Args: args{"config": args{"user.a": "x"}}, Have: in(api.Frozen, nil), Actions: "unfreeze, apply_instance_configs"},
		"present leaves the power":     {Args: args{"state": "present"}, Have: in(api.Frozen, nil)},
		"restarted only starts":        {Args: args{"state": "restarted"}, Have: in(api.Stopped, nil), Actions: "start"},
		"absent":                       {Args: args{"state": "absent"}, Have: in(api.Frozen, nil), Actions: "unfreeze, stop, delete"},
		"protected":                    {Args: args{"state": "absent"}, Have: in(api.Stopped, map[string]string{protectionKey: "true"}), Actions: "delete", Blocked: "protected"},
		"ephemeral":                    {Args: args{"state": "stopped"}, Have: ephemeral, Actions: "stop", Warning: "stopping deletes it", After: args{"state": Absent}},
		"another type":                 {Args: args{"state": "absent", "type": "virtual-machine"}, Have: in(api.Stopped, nil), Refusal: "this is a container"},
		"a fleet's mark is no setting": {Args: args{"config": args{lxd.OwnerKey: "other 1"}}, Have: in(api.Running, map[string]string{lxd.OwnerKey: "shop 2"})},
	})
}
