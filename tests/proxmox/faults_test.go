package proxmox_test

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"regexp"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/brisk-virt/brisk.virt/tests/faults"
	"github.com/brisk-virt/brisk.virt/tests/harness"
	"github.com/brisk-virt/brisk.virt/tests/pvesim"
)

func TestFaults(t *testing.T) {
	t.Parallel()
	var scenarios []faults.Scenario
	// Unless a case says otherwise, all disks of the cluster and a secret of the template must survive.
	add := func(scenario faults.Scenario, status string, build func(c cluster) faults.Case) {
		scenario.Setup = func(t *testing.T) faults.Case {
			c := newCluster(t, status)
			built := build(c)
			if built.Planted == nil {
				built.Planted = c.plant()
			}
			if built.State == nil {
				built.State = c.outline
			}
			built.Planted, built.Idle, built.Server = built.Planted.With(c.plantSecret(9000)), c.Idle, faults.Proxmox(c.Server)
			return built
		}
		scenarios = append(scenarios, scenario)
	}
	const stopped, locked = pvesim.Stopped, `is locked \(.*qm unlock`
	add(faults.Scenario{Module: "proxmox_kvm", Name: "create", Race: true}, stopped, func(c cluster) faults.Case {
		return faults.Case{Task: c.kvm(args{"name": "db", "scsi": args{"scsi0": "lvm:1"}})}
	})
	add(faults.Scenario{Module: "proxmox_kvm", Name: "clone and start", Quick: true, Race: true, Crash: true, RefusalAfterCrash: locked}, stopped,
		func(c cluster) faults.Case {
			return faults.Case{Task: c.kvm(args{"name": "db", "clone": "tpl", "state": "started", "cores": 2, "scsi": args{"scsi0": "nfs:6", "scsi1": "lvm:1"}})}
		})
	add(faults.Scenario{Module: "proxmox_kvm", Name: "stop and remove", Crash: true}, pvesim.Running, func(c cluster) faults.Case {
		return faults.Case{Task: c.web("kvm", args{"name": "web", "state": "absent", "force": true}), Planted: c.plant(9000), Meddlings: c.meddlings(false)}
	})
	add(faults.Scenario{Module: "proxmox_kvm", Name: "migrate", Crash: true, RefusalAfterCrash: locked}, stopped, func(c cluster) faults.Case {
		return faults.Case{Task: c.web("kvm", args{"node": "n2", "migrate": true})}
	})
	add(faults.Scenario{Module: "proxmox_disk", Name: "create", Race: true, Crash: true}, stopped, func(c cluster) faults.Case {
		return faults.Case{Task: c.web("disk", args{"disk": "scsi2", "storage": "lvm", "size": 1})}
	})
	add(faults.Scenario{Module: "proxmox_disk", Name: "move", Crash: true}, stopped, func(c cluster) faults.Case {
		planted := c.plant()
		planted["lvm:vm-100-disk-1"] = faults.Plant{Bytes: c.Disk(100, "scsi1").Data, Read: func() string { return c.Disk(100, "scsi1").Data }}
		return faults.Case{
			Task:    c.web("disk", args{"name": "web", "disk": "scsi1", "state": "moved", "target_storage": "nfs", "delete_moved": true}),
			Planted: planted, Meddlings: c.meddlings(true), State: c.outlineOfContents,
		}
	})
	add(faults.Scenario{Module: "proxmox_nic", Name: "add", Race: true, Crash: true}, stopped, func(c cluster) faults.Case {
		return faults.Case{Task: c.web("nic", args{"name": "web", "interface": "net1", "bridge": "vmbr1"}), Meddlings: c.meddlings(false)}
	})
	add(faults.Scenario{Module: "proxmox_snap", Name: "create and prune", Race: true, Crash: true, RefusalAfterCrash: locked}, stopped,
		func(c cluster) faults.Case {
			c.AddSnapshot(100, "first", time.Unix(1000, 0))
			c.AddSnapshot(100, "second", time.Unix(2000, 0))
			return faults.Case{Task: c.web("snap", args{"hostname": "web", "retention": 2}), Meddlings: c.meddlings(false)}
		})
	add(faults.Scenario{Module: "proxmox_snap", Name: "unbind"}, stopped, func(c cluster) faults.Case { return faults.Case{Task: c.boundContainer()} })
	add(faults.Scenario{Module: "proxmox_vm_info", Name: "read"}, stopped, func(c cluster) faults.Case {
		return faults.Case{Task: c.task("vm_info", args{"config": "current"}), Meddlings: c.meddlings(false)[1:]}
	})
	containerScenarios(add)
	fileScenarios(add)
	poolScenarios(add)
	infoScenarios(add)
	faults.Run(t, scenarios)
}

// outlineOfContents leaves out the names of volumes, and the half-made copy that the server leaves when a move dies.
func (c cluster) outlineOfContents() any {
	var lines []string
	for _, v := range c.Cluster().Volumes {
		if storage, _, _ := strings.Cut(v.ID, ":"); v.Data != pvesim.HalfCopied {
			lines = append(lines, fmt.Sprintln(storage, v.Node, v.Owner, v.Size, v.Data))
		}
	}
	slices.Sort(lines)
	return append(lines, fmt.Sprint(slices.Sorted(maps.Keys(c.Guest(100).Config))))
}

var chosenByServer = regexp.MustCompile(`BC:24:11(:\w\w){3}|\w{8}(-\w{4}){3}-\w{12}|ctime=\d+`)

// outline is the cluster without what differs from one run to the next.
func (c cluster) outline() any {
	var lines []string
	state := c.Cluster()
	for _, g := range state.Guests {
		lines = append(lines, chosenByServer.ReplaceAllString(fmt.Sprintln(g.ID, g.Node, g.Status, g.Config, g.Pending), "*"))
		for name, snapshot := range g.Snapshots {
			lines = append(lines, fmt.Sprintln(g.ID, name, snapshot.State, snapshot.Description))
		}
	}
	for _, v := range state.Volumes {
		lines = append(lines, fmt.Sprintln(v.ID, v.Node, v.Size, v.Data))
	}
	slices.Sort(lines)
	return lines
}

func TestRandomHistories(t *testing.T) {
	c := start(t, pvesim.Stopped)
	disk, gibibytes := c.Disk(100, "scsi0"), int64(8)
	planted := c.plant().With(c.plantSecret(100))
	merged := func() config {
		guest := c.Guest(100)
		maps.Copy(guest.Config, guest.Pending)
		return guest.Config
	}
	next := func(random *rand.Rand) (harness.Task, func()) {
		n := 2 + random.IntN(4)
		switch gibibytes += random.Int64N(2); random.IntN(6) {
		case 3:
			// The scratch VM may have been given the other's disks, which must outlive it.
			state := faults.Pick(random, "present", "absent")
			return c.kvm(args{"vmid": 150, "state": state, "destroy_unreferenced_disks": true, "scsi": args{"scsi0": "lvm:1"}}),
				func() { assert.Equal(t, state == "present", slices.Contains(c.IDs(), 150)) }
		case 0:
			return c.web("nic", args{"interface": "net0", "tag": n}), func() { assert.Regexp(t, fmt.Sprint(mac, ".*tag=", n), merged()["net0"]) }
		case 1:
			return c.web("disk", args{"disk": "scsi0", "state": "resized", "size": fmt.Sprint(gibibytes, "G")}),
				func() { assert.EqualValues(t, gibibytes*pvesim.GiB, c.Disk(100, "scsi0").Size) }
		case 2:
			name, state := fmt.Sprint("s", n), faults.Pick(random, "present", "absent")
			return c.web("snap", args{"snapname": name, "state": state}), func() {
				_, exists := c.Guest(100).Snapshots[name]
				assert.Equal(t, state == "present", exists)
			}
		}
		state, cache := faults.Pick(random, "started", "stopped"), faults.Pick(random, "none", "writeback")
		return c.kvm(args{"name": "web", "state": state, "update": true, "update_unsafe": true, "cores": n, "scsi": args{"scsi0": fmt.Sprint("lvm:", gibibytes, ",cache=", cache)}}), func() {
			assert.Equal(t, state == "started", c.Guest(100).Status == pvesim.Running)
			assert.Equal(t, fmt.Sprint(n), merged()["cores"])
			assert.Contains(t, merged()["scsi0"], "cache="+cache)
			assert.EqualValues(t, gibibytes*pvesim.GiB, c.Disk(100, "scsi0").Size)
			assert.Equal(t, disk.Serial, c.Disk(100, "scsi0").Serial)
		}
	}
	faults.History{State: c.State, Next: next, Planted: func() faults.Planted { return planted }, Disturb: func(random *rand.Rand) {
		c.SetStatus(100, faults.Pick(random, pvesim.Running, pvesim.Stopped, pvesim.Paused))
		c.Update(100, config{"cores": faults.Pick(random, "1", "7")})
		if !slices.Contains(c.IDs(), 150) {
			c.AddVM(pvesim.Seed{ID: 150, Config: config{"scsi0": "lvm:1"}})
		}
		c.Update(150, config{"scsi1": c.Disk(100, "scsi1").ID})
	}}.Play(t)
}

func TestGrowthOutlastsAPendingChange(t *testing.T) {
	c := start(t, pvesim.Running)
	task := c.kvm(args{"name": "web", "update": true, "update_unsafe": true, "scsi": args{"scsi0": "lvm:8,cache=writeback"}})
	assert.Equal(t, []string{"scsi0"}, task.OK(t).Strings("pending"))
	harness.Converges(t, task.With(args{"state": "stopped", "scsi": args{"scsi0": "lvm:9,cache=writeback"}}), c.State)
	assert.Contains(t, c.Guest(100).Config["scsi0"], "size=9G")
}

// The removal that a killed task began may end between any two reads of the next task.
func TestRemovalOfAVMThatVanishesWhileItIsRead(t *testing.T) {
	t.Parallel()
	for module, options := range map[string]args{
		"kvm":   {"vmid": 100, "state": "absent"},
		"fleet": {"vms": args{"web": args{"state": "absent"}}},
	} {
		for skip, struck := 0, true; struck; skip++ {
			c := newCluster(t, pvesim.Stopped)
			var removed atomic.Bool
			c.Inject(pvesim.Fault{Match: "^GET ", Skip: skip, Before: func() {
				c.Remove(100)
				removed.Store(true)
			}})
			c.task(module, options).InCheckMode().OK(t)
			struck = removed.Load()
			assert.True(t, struck || skip > 2, "the task has made too few reads for this test")
		}
	}
}
