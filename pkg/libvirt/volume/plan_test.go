package volume

import (
	"testing"

	"github.com/beevik/etree"
	golibvirt "github.com/digitalocean/go-libvirt"

	"github.com/brisk-virt/brisk.virt/pkg/libvirt"
	"github.com/brisk-virt/brisk.virt/pkg/libvirt/seed"
	"github.com/brisk-virt/brisk.virt/pkg/libvirt/storage"
	"github.com/brisk-virt/brisk.virt/pkg/module"
	"github.com/brisk-virt/brisk.virt/pkg/module/plantest"
)

type args = plantest.Args

func TestPlans(t *testing.T) {
	vacant := snapshot{pool: &storage.Pool{Definition: etree.NewElement("pool")}, usage: &storage.Usage{}}
	there, withoutPool := vacant, vacant
	there.volume, withoutPool.poolMissing = &storage.Volume{Type: "file", Path: "/p/v", Format: "raw", Capacity: 4 << 20}, true
	used, unfinished, aSeed := there, there, there
	used.usage = &storage.Usage{Disks: []storage.Disk{{Guest: golibvirt.Domain{Name: "g"}, Source: storage.Source{Path: "/p/v"}}}}
	unfinished.marker, aSeed.seed = &storage.Volume{}, seed.Files{"user-data": "old"}
	plantest.Run(t, &libvirt.Client{}, func() plantest.Planner[*libvirt.Client, snapshot] { return new(Wish) }, args{"name": "v", "pool": "p"}, map[string]plantest.Case[snapshot]{
		"new":                       {Args: args{"capacity": "4M"}, Have: vacant, Actions: "create", After: args{"capacity": 4 << 20}},
		"new in a missing pool":     {Args: args{"capacity": "4M"}, Have: withoutPool, Actions: "create", Missing: "pool does not exist"},
		"a missing base":            {Args: args{"backing_volume": "base"}, Have: vacant, Actions: "create", Missing: `volume "base"`},
		"grown":                     {Args: args{"capacity": "8M"}, Have: there, Actions: "grow"},
		"not shrunk":                {Args: args{"capacity": "1M"}, Have: there, Warning: "never shrunk"},
		"unfinished":                {Args: args{"capacity": "4M"}, Have: unfinished, Blocked: "left it unfinished"},
		"in use":                    {Args: args{"state": "absent"}, Have: used, Actions: "delete", Blocked: `guest "g"`},
		"wiped":                     {Args: args{"state": "absent", "wipe": true}, Have: there, Actions: "wipe, delete"},
		"a new seed":                {Args: args{"cloudinit_config": args{"USERDATA": "new"}}, Have: aSeed, Actions: "write seed"},
		"a seed over a disk":        {Args: args{"cloudinit_config": args{"USERDATA": "new"}}, Have: there, Refusal: "not a cloud-init seed"},
		"a placeholder for no file": {Args: args{"cloudinit_config": args{"USERDATA": module.Hidden}}, Have: vacant, Refusal: "placeholder"},
	})
}
