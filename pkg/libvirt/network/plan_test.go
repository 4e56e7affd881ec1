package network

import (
	"strings"
	"testing"

	golibvirt "github.com/digitalocean/go-libvirt"
	"github.com/stretchr/testify/require"

	"github.com/brisk-virt/brisk.virt/pkg/libvirt"
	"github.com/brisk-virt/brisk.virt/pkg/libvirt/xmldef"
	"github.com/brisk-virt/brisk.virt/pkg/module/plantest"
)

type args = plantest.Args

func TestPlans(t *testing.T) {
	const xml = "<network><name>n</name><forward mode='bridge'/><bridge name='br0'/></network>"
	dump, err := parseDump(xml)
	require.NoError(t, err)
	marked, err := parseDump(strings.Replace(xml, "</name>", "</name><metadata><b:fleet xmlns:b='"+xmldef.OwnerMark.Namespace()+"'>lab 1</b:fleet></metadata>", 1))
	require.NoError(t, err)
	handle := golibvirt.Network{Name: "n"}
	stopped, running := snapshot{Network: &Network{handle: handle, Stored: marked}}, snapshot{Network: &Network{handle: handle, Stored: dump, Live: dump}}
	used := running
	used.users.interfaces = []Interface{{Guest: "g", network: "n"}}
	plantest.Run(t, &libvirt.Client{}, func() plantest.Planner[*libvirt.Client, snapshot] { return new(Wish) }, args{"name": "n"}, map[string]plantest.Case[snapshot]{
		"new":                         {Args: args{"xml": xml, "autostart": true}, Actions: "define, start, autostart"},
		"nothing to define it from":   {Missing: "not found"},
		"the same, whatever its mark": {Args: args{"xml": xml, "state": "inactive"}, Have: stopped},
		"changed":                     {Args: args{"xml": strings.Replace(xml, "br0", "br1", 1)}, Have: stopped, Actions: "define, start"},
		"transient":                   {Have: snapshot{Network: &Network{handle: handle, Live: dump}}, Actions: "define", After: args{"persistent": true}},
		"absent":                      {Args: args{"state": "absent"}, Have: running, Actions: "stop, undefine"},
		"in use":                      {Args: args{"state": "inactive"}, Have: used, Actions: "stop", Blocked: `guest "g"`},
		"forced":                      {Args: args{"state": "inactive", "force": true}, Have: used, Actions: "stop", Warning: "force is set"},
	})
}
