package backup

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/brisk-virt/brisk.virt/pkg/module/plantest"
	"github.com/brisk-virt/brisk.virt/pkg/proxmox"
)

type args = plantest.Args

func TestPlans(t *testing.T) {
	have := snapshot{
		nodes: proxmox.Nodes{"n1": true}, now: time.Unix(5000, 0), guests: []*proxmox.Guest{{Place: proxmox.Place{ID: 100, Node: "n1"}}},
		files: map[string][]proxmox.File{"n1": {{VolID: "own", VMID: "100", CTime: "4000"}, {VolID: "another's", VMID: "101", CTime: "4999"}}},
	}
	down := have
	down.nodes = proxmox.Nodes{"n1": false}
	common := args{"storage": "nfs", "mode": "include", "vmids": "100"}
	plantest.Run(t, &proxmox.Client{}, func() plantest.Planner[*proxmox.Client, snapshot] { return new(Wish) }, common, map[string]plantest.Case[snapshot]{
		"on every run":             {Have: have, Actions: "backup"},
		"fresh":                    {Args: args{"max_age": 1001}, Have: have},
		"stale":                    {Args: args{"max_age": 1000}, Have: have, Actions: "backup"},
		"a pool's guest is down":   {Args: args{"mode": "pool", "pool": "shop"}, Have: down, Warning: "is offline"},
		"only its own are removed": {Args: args{"state": "absent"}, Have: have, Actions: "delete", After: args{"volumes/own": nil}},
	})
}

func TestABackupServersSnapshotsArePrunedInTheNodesZone(t *testing.T) {
	file := func(kind, taken string) proxmox.File {
		at, err := time.Parse(time.RFC3339, taken)
		require.NoError(t, err)
		return proxmox.File{VolID: "pbs:backup/" + kind + "/100/" + taken, VMID: "100", CTime: proxmox.Text(fmt.Sprint(at.Unix()))}
	}
	early, late := file("vm", "2024-03-03T23:00:00Z"), file("vm", "2024-03-04T01:00:00Z")
	have := snapshot{now: time.Now(), files: map[string][]proxmox.File{"n1": {early, late, file("ct", "2024-03-04T00:30:00Z")}}}
	for zone, lost := range map[*time.Location][]string{nil: nil, time.FixedZone("", 2*60*60): {early.VolID}} {
		have.retention = map[string]retention{"n1": {counts: parseCounts("keep-daily=7"), zone: zone}}
		assert.Equal(t, lost, new(Wish).prunedBy(&proxmox.Guest{Place: proxmox.Place{ID: 100, Node: "n1", Type: proxmox.QEMU}}, have))
	}
}
