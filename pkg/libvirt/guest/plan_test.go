package guest

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/brisk-virt/brisk.virt/pkg/libvirt"
	"github.com/brisk-virt/brisk.virt/pkg/libvirt/xmldef"
	"github.com/brisk-virt/brisk.virt/pkg/lifecycle"
	"github.com/brisk-virt/brisk.virt/pkg/module/plantest"
)

type args = plantest.Args

func TestPlans(t *testing.T) {
	const xml = "<domain type='qemu'><name>g</name><memory unit='MiB'>16</memory><os><type arch='x86_64'>hvm</type></os></domain>"
	definition, err := xmldef.Parse(xml, "domain")
	require.NoError(t, err)
	in := func(state lifecycle.State) snapshot {
		have := snapshot{state: state, persistent: true, stored: definition}
		if have.active() {
			have.live = definition
		}
		return have
	}
	missing, transient, saved := snapshot{state: absent}, in(running), in(shutdown)
	transient.persistent, saved.saved = false, true
	plantest.Run(t, &libvirt.Client{}, func() plantest.Planner[*libvirt.Client, snapshot] { return new(Wish) }, args{"name": "g"}, map[string]plantest.Case[snapshot]{
		"new":                       {Args: args{"state": "running", "xml": xml, "autostart": true}, Have: missing, Actions: "define, set autostart, start"},
		"nothing to define it from": {Args: args{"state": "running"}, Have: missing, Missing: "does not exist"},
		"the same":                  {Args: args{"state": "running", "xml": xml}, Have: in(running)},
		"more memory":               {Args: args{"state": "present", "xml": strings.Replace(xml, "16", "32", 1)}, Have: in(shutdown), Actions: "define"},
		"paused before a shutdown":  {Args: args{"state": "shutdown"}, Have: in(paused), Actions: "unpause, shutdown"},
		"not started to be paused":  {Args: args{"state": "paused"}, Have: in(shutdown), Warning: "is not started"},
		"crashed":                   {Args: args{"state": "running"}, Have: in(crashed), Actions: "destroy, start"},
		"absent":                    {Args: args{"state": "absent"}, Have: in(running), Actions: "shutdown, undefine", After: args{"state": absent}},
		"absent by force":           {Args: args{"state": "absent", "force": true}, Have: in(paused), Actions: "destroy, undefine"},
		"transient":                 {Args: args{"state": "absent"}, Have: transient, Actions: "shutdown", After: args{"state": absent}},
		"saved memory":              {Args: args{"state": "absent"}, Have: saved, Refusal: "managed_save"},
	})
}
