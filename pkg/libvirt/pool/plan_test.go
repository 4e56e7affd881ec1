package pool

import (
	"strings"
	"testing"

	golibvirt "github.com/digitalocean/go-libvirt"
	"github.com/stretchr/testify/require"

	"github.com/brisk-virt/brisk.virt/pkg/libvirt"
	"github.com/brisk-virt/brisk.virt/pkg/libvirt/storage"
	"github.com/brisk-virt/brisk.virt/pkg/libvirt/xmldef"
	"github.com/brisk-virt/brisk.virt/pkg/module/plantest"
)

type args = plantest.Args

func TestPlans(t *testing.T) {
	const xml = "<pool type='dir'><name>p</name><target><path>/srv/p</path></target></pool>"
	definition, err := xmldef.Parse(xml, "pool")
	require.NoError(t, err)
	stopped := snapshot{exists: true, persistent: true, stored: definition, usage: &storage.Usage{}}
	running := stopped
	running.active, running.live = true, definition
	used := running
	used.usage = &storage.Usage{Disks: []storage.Disk{{Guest: golibvirt.Domain{Name: "g"}, Source: storage.Source{Pool: "p", Volume: "v"}}}}
	plantest.Run(t, &libvirt.Client{}, func() plantest.Planner[*libvirt.Client, snapshot] { return new(Wish) }, args{"name": "p"}, map[string]plantest.Case[snapshot]{
		"new":                       {Args: args{"state": "active", "xml": xml, "autostart": true}, Actions: "build and start, define, set autostart"},
		"only defined":              {Args: args{"state": "present", "xml": xml}, Actions: "define"},
		"nothing to define it from": {Args: args{"state": "active"}, Missing: "does not exist"},
		"the same":                  {Args: args{"state": "active", "xml": xml}, Have: running},
		"stopped":                   {Args: args{"state": "active", "xml": xml}, Have: stopped, Actions: "start"},
		"absent":                    {Args: args{"state": "absent"}, Have: running, Actions: "stop, undefine"},
		"in use":                    {Args: args{"state": "absent"}, Have: used, Actions: "stop, undefine", Blocked: `guest "g"`},
		"another folder":            {Args: args{"state": "deleted", "xml": strings.Replace(xml, "/srv/p", "/srv/q", 1)}, Have: running, Refusal: "unclear which pool"},
	})
}
