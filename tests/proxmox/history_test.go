package proxmox_test

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/brisk-virt/brisk.virt/tests/faults"
	"github.com/brisk-virt/brisk.virt/tests/harness"
	"github.com/brisk-virt/brisk.virt/tests/pvesim"
)

// nextConfig is what a guest will have after its next start.
func (c cluster) nextConfig(id int) config {
	guest := c.Guest(id)
	maps.Copy(guest.Config, guest.Pending)
	for _, key := range guest.PendingDeletes {
		delete(guest.Config, key)
	}
	return guest.Config
}

func TestRandomHistoryOfContainers(t *testing.T) {
	c := start(t, pvesim.Stopped).withContainer(pvesim.Stopped)
	c.AddContainer(pvesim.Seed{ID: 300, Config: config{"hostname": "base", "template": "1", "rootfs": "lvm:1"}})
	planted, gibibytes := c.plant(), int64(4)
	faults.History{
		State: c.State, Share: 2, Planted: func() faults.Planted { return planted },
		Disturb: func(random *rand.Rand) {
			c.SetStatus(200, pvesim.Stopped)
			c.Edit(200, faults.Pick(random, config{"memory": "128"}, config{"nameserver": "192.0.2.9"}, config{"features": "fuse=1"},
				config{"net1": "name=eth1,bridge=vmbr0,hwaddr=BC:24:11:00:00:02,type=veth"}))
			c.SetStatus(200, faults.Pick(random, pvesim.Running, pvesim.Stopped))
			if slices.Contains(c.IDs(), 250) {
				c.SetStatus(250, pvesim.Stopped)
				c.Edit(250, config{"mp1": c.Disk(200, "mp0").ID + ",mp=/borrowed"})
			}
		},
		Next: func(random *rand.Rand) (harness.Task, func()) {
			switch random.IntN(5) {
			case 0:
				return c.randomScratchContainer(random)
			case 1:
				name, state := faults.Pick(random, "s1", "s2"), faults.Pick(random, "present", "absent")
				return c.task("snap", args{"vmid": 200, "snapname": name, "state": state}), func() {
					_, exists := c.Guest(200).Snapshots[name]
					assert.Equal(t, state == "present", exists)
				}
			}
			gibibytes += random.Int64N(2)
			return c.randomContainerSettings(random, gibibytes)
		},
	}.Play(t)
}

// randomScratchContainer makes or removes the container 250, which may have been given another's volume.
func (c cluster) randomScratchContainer(random *rand.Rand) (harness.Task, func()) {
	options := faults.Pick(random, args{"ostemplate": debian, "storage": "lvm"}, args{"clone": 300}, args{"state": "absent", "force": true})
	return c.container(args{"vmid": 250, "hostname": "scratch", "state": faults.Pick(random, "present", "started")}).With(options),
		func() { assert.Equal(c.t, options["state"] == nil, slices.Contains(c.IDs(), 250)) }
}

// randomContainerSettings keeps a model of its own, so that it also notices a lost setting.
func (c cluster) randomContainerSettings(random *rand.Rand, gibibytes int64) (harness.Task, func()) {
	model, status := c.nextConfig(200), c.Guest(200).Status
	state, folder, bridge := faults.Pick(random, "present", "started", "stopped"), faults.Pick(random, "/data", "/srv"), faults.Pick(random, "vmbr0", "vmbr1")
	options := args{
		"state": state, "update": true, "disk": fmt.Sprint("lvm:", gibibytes),
		"mounts": args{"mp0": "lvm:2,mp=" + folder}, "netif": args{"net0": "name=eth0,bridge=" + bridge},
	}
	for _, choices := range [][]string{
		{"memory", "256", "512"}, {"nameserver", "192.0.2.1", "192.0.2.2"}, {"features", "nesting=1", "keyctl=1"}, {"tags", "a", "b"},
	} {
		if key := choices[0]; random.IntN(2) == 0 {
			model[key] = faults.Pick(random, choices[1:]...)
			options[key] = model[key]
		}
	}
	if key := faults.Pick(random, "net1", "nameserver", "features"); options[key] == nil && random.IntN(2) == 0 {
		options["delete"], model[key] = key, ""
	}
	return c.asRoot(c.container(options)), func() {
		now := c.nextConfig(200)
		assert.Equal(c.t, map[string]string{"present": status, "started": pvesim.Running, "stopped": pvesim.Stopped}[state], c.Guest(200).Status)
		for _, key := range []string{"memory", "nameserver", "features", "tags", "net1"} {
			assert.Equal(c.t, model[key], now[key], key)
		}
		assert.Contains(c.t, now["mp0"], "mp="+folder+",backup=1")
		assert.Contains(c.t, now["net0"], "bridge="+bridge+",hwaddr="+mac)
		assert.Contains(c.t, now["rootfs"], fmt.Sprintf("size=%dG", gibibytes))
		assert.EqualValues(c.t, gibibytes*pvesim.GiB, c.Disk(200, "rootfs").Size)
	}
}

func TestRandomHistoryOfPoolsFilesAndBackups(t *testing.T) {
	c := start(t, pvesim.Stopped).withContainer(pvesim.Running)
	c.AddPool("shop")
	c.AddPool("edge")
	planted := c.plant()
	faults.History{
		State: c.State, Share: 2, Planted: func() faults.Planted { return planted },
		Disturb: func(random *rand.Rand) {
			id := faults.Pick(random, 100, 200)
			c.SetStatus(id, faults.Pick(random, pvesim.Running, pvesim.Stopped))
			c.AddVolume(faults.Pick(random,
				pvesim.Volume{ID: "nfs:import/cloud.qcow2", Size: 7, Data: "outside"},
				pvesim.Volume{ID: "nfs:backup/vzdump-qemu-100-2020_01_01-00_00_00.vma", Of: 100, Time: 1577836800}))
		},
		Next: func(random *rand.Rand) (harness.Task, func()) {
			return faults.Pick(random, c.randomPool, c.randomMembers, c.randomFile, c.randomBackup)(random)
		},
	}.Play(t)
}

func (c cluster) randomPool(random *rand.Rand) (harness.Task, func()) {
	state, comment := faults.Pick(random, "present", "present", "absent"), faults.Pick(random, "", "Front", "Größe 5% & more")
	return c.task("pool", args{"poolid": "shop/spare", "state": state, "comment": comment}), func() {
		pool, exists := c.Cluster().Pools["shop/spare"]
		if assert.Equal(c.t, state == "present", exists) && exists {
			assert.Equal(c.t, comment, pool.Comment)
		}
	}
}

func (c cluster) randomMembers(random *rand.Rand) (harness.Task, func()) {
	pool, state := faults.Pick(random, "shop", "edge"), faults.Pick(random, "present", "present", "absent")
	exclusive := state == "present" && random.IntN(2) == 0
	members, model := []args{{"storage": "nfs"}}, map[int]string{}
	for _, id := range []int{100, 200, 9000} {
		listed, now := random.IntN(2) == 0, c.Guest(id).Pool
		if listed {
			members = append(members, args{"vm": id})
		}
		switch {
		case listed && state == "present":
			model[id] = pool
		case now == pool && (listed || exclusive):
			model[id] = ""
		default:
			model[id] = now
		}
	}
	return c.task("pool_member", args{"poolid": pool, "state": state, "members": members, "exclusive": exclusive, "allow_move": true}), func() {
		for id, pool := range model {
			assert.Equal(c.t, pool, c.Guest(id).Pool, id)
		}
		assert.Equal(c.t, state == "present", slices.Contains(c.Cluster().Pools[pool].Storages, "nfs"))
	}
}

func (c cluster) randomFile(random *rand.Rand) (harness.Task, func()) {
	const stored = "nfs:import/cloud.qcow2"
	data, model := faults.Pick(random, "one", "two", "three"), c.files()
	c.AddURL(imageURL, data)
	task := c.image(faults.Pick(random, args{"url": imageURL}, args{"src": localFile(c.t, "cloud.qcow2", data)}))
	switch choice := random.IntN(3); {
	case choice == 0:
		task = task.With(args{"state": "absent"})
		delete(model, stored)
	case choice == 1:
		task, model[stored] = task.With(sha256Of(data)).With(args{"force": true}), data
	case model[stored] == "":
		model[stored] = data
	}
	return task, func() { assert.Equal(c.t, model, c.files()) }
}

func (c cluster) randomBackup(random *rand.Rand) (harness.Task, func()) {
	ids, state := faults.Pick(random, []int{100}, []int{200}, []int{100, 200}), faults.Pick(random, "present", "present", "absent")
	ofOthers := func() []int {
		return append([]int{}, slices.DeleteFunc(c.backedUp(), func(id int) bool { return slices.Contains(ids, id) })...)
	}
	before := ofOthers()
	return c.backup(args{"vmids": ids, "state": state, "max_age": 3600}), func() {
		for _, id := range ids {
			assert.Equal(c.t, state == "present", slices.Contains(c.backedUp(), id), id)
		}
		assert.Equal(c.t, before, ofOthers())
	}
}
