package snapshot

import (
	"testing"
	"time"

	"github.com/canonical/lxd/shared/api"

	"github.com/brisk-virt/brisk.virt/pkg/lxd"
	"github.com/brisk-virt/brisk.virt/pkg/module/plantest"
)

type args = plantest.Args

func TestPlans(t *testing.T) {
	stopped, sound := &api.Instance{StatusCode: api.Stopped}, &api.InstanceSnapshot{CreatedAt: time.Now()}
	halfTaken := &api.InstanceSnapshot{CreatedAt: time.Now(), ExpiresAt: lxd.SnapshotBeingTaken}
	restore := args{"state": "restored"}
	plantest.Run(t, &lxd.Client{Project: "default"}, func() plantest.Planner[*lxd.Client, observation] { return new(Wish) }, args{"instance": "web", "name": "s"}, map[string]plantest.Case[observation]{
		"new":                      {Have: observation{instance: stopped}, Actions: "create"},
		"there":                    {Have: observation{snapshot: sound}},
		"a new expiry":             {Args: args{"expiry": "2w"}, Have: observation{snapshot: sound}, Actions: "update"},
		"an expiry in the past":    {Args: args{"expiry": "2001-01-01"}, Have: observation{instance: stopped}, Refusal: "has passed"},
		"half taken":               {Have: observation{snapshot: halfTaken, instance: stopped}, Actions: "delete, create", Warning: "cut short"},
		"absent":                   {Args: args{"state": "absent"}, Have: observation{snapshot: sound}, Actions: "delete"},
		"restored":                 {Args: restore, Have: observation{snapshot: sound, instance: stopped}, Actions: "restore"},
		"nothing to restore":       {Args: restore, Have: observation{instance: stopped}, Missing: `snapshot "s"`},
		"restored past later ones": {Args: restore, Have: observation{snapshot: sound, instance: stopped, inTheWay: []string{"t"}}, Actions: "restore", Blocked: "t came later"},
	})
}
