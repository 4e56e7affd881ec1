package object_test

import (
	"testing"

	"github.com/brisk-virt/brisk.virt/pkg/lxd"
	"github.com/brisk-virt/brisk.virt/pkg/lxd/network"
	"github.com/brisk-virt/brisk.virt/pkg/lxd/object"
	"github.com/brisk-virt/brisk.virt/pkg/lxd/pool"
	"github.com/brisk-virt/brisk.virt/pkg/lxd/profile"
	"github.com/brisk-virt/brisk.virt/pkg/lxd/project"
	"github.com/brisk-virt/brisk.virt/pkg/lxd/volume"
	"github.com/brisk-virt/brisk.virt/pkg/module/plantest"
)

type (
	args    = plantest.Args
	cases   = map[string]plantest.Case[object.Snapshot]
	planner = plantest.Planner[*lxd.Client, object.Snapshot]
)

func run(t *testing.T, newWish func() planner, common args, table cases) {
	common["name"] = "x"
	plantest.Run(t, &lxd.Client{Project: "default"}, newWish, common, table)
}

func TestProfilePlans(t *testing.T) {
	have := object.Having(`{"name": "x", "config": {"limits.cpu": "1", "user.brisk.fleet": "shop 1"}, "used_by": ["/1.0/instances/web"]}`)
	run(t, func() planner { return new(profile.Wish) }, args{}, cases{
		"new":                         {Actions: "create"},
		"the same, whatever its mark": {Args: args{"config": args{"limits.cpu": 1}}, Have: have},
		"replaced":                    {Args: args{"config": args{"user.a": 1}}, Have: have, Actions: "apply_profile_configs", After: args{"config/limits.cpu": nil}},
		"merged":                      {Args: args{"config": args{}, "merge_profile": true}, Have: have},
		"renamed":                     {Args: args{"new_name": "y"}, Have: have, Actions: "rename"},
		"in use":                      {Args: args{"state": "absent"}, Have: have, Actions: "delete", Blocked: `instance "web"`},
		"built in":                    {Args: args{"state": "absent", "name": "default"}, Have: object.Having(`{"name": "default"}`), Refusal: "the server needs it"},
	})
}

func TestProjectPlans(t *testing.T) {
	have := object.Having(`{"name": "x", "config": {"features.images": "true"}, "used_by": ["/1.0/instances/web?project=x"]}`)
	run(t, func() planner { return new(project.Wish) }, args{}, cases{
		"features outlast a new configuration": {Args: args{"config": args{"features.profiles": false}}, Have: have},
		"a feature of a project in use":        {Args: args{"config": args{"features.images": false}}, Have: have, Actions: "apply_projects_configs", Blocked: "cannot change"},
		"its own profile does not hold it": {
			Args: args{"state": "absent"}, Have: object.Having(`{"name": "x", "used_by": ["/1.0/profiles/default?project=x"]}`), Actions: "delete",
		},
	})
}

func TestNetworkPlans(t *testing.T) {
	have := object.Having(`{"name": "x", "type": "bridge", "config": {"ipv4.address": "10.0.0.1/24"}}`)
	run(t, func() planner { return new(network.Wish) }, args{}, cases{
		"auto and none":  {Args: args{"config": args{"ipv4.address": "auto", "ipv6.address": "none"}}, Have: have},
		"a first subnet": {Args: args{"config": args{"ipv6.address": "auto"}}, Have: have, Actions: "update"},
		"another type":   {Args: args{"type": "macvlan"}, Have: have, Refusal: "cannot be changed to macvlan"},
		"pending":        {Have: object.Having(`{"name": "x", "status": "Pending"}`), Actions: "create"},
	})
}

func TestPoolPlans(t *testing.T) {
	have := object.Having(`{"name": "x", "driver": "zfs", "config": {"source": "/a", "size": "2GiB"}}`)
	run(t, func() planner { return new(pool.Wish) }, args{}, cases{
		"new":            {Args: args{"driver": "dir"}, Actions: "create", After: args{"driver": "dir"}},
		"no driver":      {Refusal: "without driver"},
		"grown":          {Args: args{"config": args{"size": "3GiB"}}, Have: have, Actions: "update"},
		"another source": {Args: args{"config": args{"source": "/b"}}, Have: have, Refusal: "cannot be changed"},
	})
}

func TestVolumePlans(t *testing.T) {
	have := object.Having(`{"name": "x", "content_type": "filesystem", "config": {"size": "1GiB"}}`)
	run(t, func() planner { return new(volume.Wish) }, args{"pool": "p"}, cases{
		"new":           {Actions: "create", After: args{"content_type": "filesystem"}},
		"the same size": {Args: args{"config": args{"size": "1024MiB"}}, Have: have},
		"shrunk":        {Args: args{"config": args{"size": "1GB"}}, Have: have, Refusal: "could lose data"},
		"absent":        {Args: args{"state": "absent"}, Have: have, Actions: "delete"},
	})
}
