package proxmox_test

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/brisk-virt/brisk.virt/tests/faults"
	"github.com/brisk-virt/brisk.virt/tests/harness"
	"github.com/brisk-virt/brisk.virt/tests/pvesim"
)

// alwaysRefuses proves that check mode refuses too.
func (c cluster) alwaysRefuses(task harness.Task, phrases ...string) {
	c.t.Helper()
	c.refuses(task, phrases...)
	c.refuses(task.InCheckMode(), phrases...)
}

func (c cluster) blocked(task harness.Task, phrases ...string) {
	c.t.Helper()
	harness.Blocked(c.t, task, c.State, phrases...)
}

// confineToPool leaves the token only the pool dev, which has the template golden, and the right to make disks.
func (c cluster) confineToPool() {
	c.AddVM(pvesim.Seed{ID: 9001, Pool: "dev", Config: config{"name": "golden", "template": "1", "scsi0": "nfs:1"}})
	c.AddAccount(pvesim.Account{Name: "root@pam!ci", Secret: pvesim.Secret, Privileges: map[string][]string{
		"/pool/dev": strings.Fields("VM.Audit VM.Allocate VM.Clone VM.Config.Options VM.Config.Disk VM.PowerMgmt VM.Snapshot VM.Migrate"),
		"/storage":  {"Datastore.AllocateSpace"},
	}})
}

// plant covers the disks of the guests with the ids, or of all guests. Each disk of the simulator starts with unique data.
func (c cluster) plant(ids ...int) faults.Planted {
	planted := faults.Planted{}
	for _, volume := range c.Cluster().Volumes {
		if volume.Data == "" || len(ids) > 0 && !slices.Contains(ids, volume.Owner) {
			continue
		}
		planted[volume.ID] = faults.Plant{Bytes: volume.Data, Read: func() string { return c.volumes()[volume.Serial].Data }}
	}
	return planted
}

// plantSecret puts a secret among a VM's settings.
func (c cluster) plantSecret(id int) faults.Planted {
	secret := fmt.Sprint("-fw_cfg name=opt/key,string=planted", id)
	c.Edit(id, config{"args": secret})
	read := func() string { return c.Guest(id).Config["args"] }
	return faults.Planted{fmt.Sprint("the arguments of ", id): {Bytes: secret, Secret: true, Read: read}}
}

// volumes maps each volume's identity to it.
func (c cluster) volumes() map[int]pvesim.Volume {
	volumes := map[int]pvesim.Volume{}
	for _, volume := range c.Cluster().Volumes {
		volumes[volume.Serial] = volume
	}
	return volumes
}

// listsLosses proves that a task destroys so many volumes, and that its diff lists exactly those, in check mode too.
func (c cluster) listsLosses(task harness.Task, count int) harness.Result {
	c.t.Helper()
	before := c.volumes()
	result := harness.Predicts(c.t, task, c.State)
	var lost []string
	for serial, volume := range before {
		if _, kept := c.volumes()[serial]; !kept {
			lost = append(lost, volume.ID)
		}
	}
	require.Len(c.t, lost, count)
	listed, _ := result.At("diff", "before", "volumes").(args)
	assert.ElementsMatch(c.t, lost, slices.Collect(maps.Keys(listed)))
	return result
}
