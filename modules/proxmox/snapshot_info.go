package proxmox

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/brisk-virt/brisk.virt/pkg/argspec"
	"github.com/brisk-virt/brisk.virt/pkg/module"
	"github.com/brisk-virt/brisk.virt/pkg/proxmox"
	"github.com/brisk-virt/brisk.virt/pkg/pyvalue"
)

func snapshotInfoModule() module.Module {
	return module.Module{
		Name: "proxmox_snap_info", Group: proxmox.Group, Replaces: "community.proxmox.proxmox_snap_info", ReadOnly: true,
		Doc: snapshotInfoDoc, New: func() module.Task { return &snapshotQuery{} },
	}
}

type snapshotQuery struct {
	proxmox.Connection
	vmid, hostname, name string
}

func (q *snapshotQuery) Spec() argspec.Spec {
	return argspec.Join(argspec.Spec{Options: []argspec.Option{
		{Name: "vmid", Into: &q.vmid, Doc: "The id of the VM or container."},
		{Name: "hostname", Into: &q.hostname, Doc: "The name of the VM or container, by which it is found without O(vmid)."},
		{Name: "snapname", Into: &q.name, Doc: "Return only the snapshot of this name, under the key RV(snapshot)."},
	}}, q.Connection.Spec())
}

func (q *snapshotQuery) Run(ctx context.Context, run *module.Run) error {
	wanted, err := proxmox.ParseSelector(q.vmid, strings.TrimSpace(q.hostname))
	if err != nil {
		return err
	}
	snapshots, err := q.list(ctx, run, wanted)
	if err != nil {
		return fmt.Errorf("%s: %w", wanted, err)
	}
	name := strings.TrimSpace(q.name)
	if at := slices.IndexFunc(snapshots, func(snapshot row) bool { return snapshot["name"] == name }); name == "" {
		run.Set(module.Data{"snapshots": snapshots})
	} else if at >= 0 {
		run.Set(module.Data{"snapshot": snapshots[at]})
	} else {
		run.Set(module.Data{"snapshots": []row{}, "msg": fmt.Sprintf("Snapshot '%s' not found", name)})
	}
	return nil
}

// list returns the snapshots, oldest first. The server's entry for the current state comes last.
func (q *snapshotQuery) list(ctx context.Context, run *module.Run, wanted proxmox.Selector) (snapshots []row, err error) {
	client, err := q.Connect(ctx, run, proxmox.DefaultTimeout)
	if err != nil {
		return nil, err
	}
	guest, err := client.Locate(ctx, wanted)
	if guest == nil {
		return nil, cmp.Or(err, wanted.Missing())
	}
	err = client.Get(ctx, guest.Path("/snapshot"), &snapshots)
	taken := func(snapshot row) int {
		return cmp.Or(proxmox.Text(pyvalue.Str(snapshot["snaptime"])).Int(), math.MaxInt)
	}
	snapshots = sortedBy(snapshots, "name")
	slices.SortStableFunc(snapshots, func(a, b row) int { return cmp.Compare(taken(a), taken(b)) })
	return snapshots, err
}

func snapshotInfoDoc() module.Doc {
	return module.Doc{
		Summary:     "List the snapshots of a Proxmox VE virtual machine or container",
		Description: "Returns all snapshots of a guest, or one of them.",
		Notes:       []string{proxmox.SimulatorNote},
		Returns: []module.Return{
			{Name: "snapshots", Type: argspec.List, When: "unless O(snapname) is found",
				Doc:    "The snapshots with the server's own keys, oldest first, and then its entry C(current). Empty if O(snapname) is not found.",
				Sample: `[{"name": "before-upgrade", "snaptime": 1769824800, "description": ""}, {"name": "current", "parent": "before-upgrade"}]`},
			{Name: "snapshot", Type: argspec.Dict, When: "when O(snapname) is found", Doc: "The snapshot that O(snapname) names.", Sample: `{"name": "before-upgrade", "snaptime": 1769824800}`},
			{Name: "msg", Type: argspec.Str, When: "when O(snapname) is not found", Doc: "A message that the snapshot was not found.", Sample: `"Snapshot 'before-upgrade' not found"`},
		},
		Examples: `
- name: List a VM's snapshots
  brisk.virt.proxmox_snap_info:
    api_host: pve1.example.org
    api_user: ansible@pve
    api_token_id: ci
    api_token_secret: "{{ pve_token }}"
    hostname: web
  register: web
`,
	}
}
