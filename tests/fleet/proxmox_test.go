package fleet_test

import (
	"fmt"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/brisk-virt/brisk.virt/tests/harness"
	"github.com/brisk-virt/brisk.virt/tests/pvesim"
)

func (s proxmoxSite) only(name string) pvesim.Guest {
	s.t.Helper()
	guests := s.Named(name)
	require.Len(s.t, guests, 1)
	return guests[0]
}

func TestWholeClusterComesAndGoes(t *testing.T) {
	t.Parallel()
	s := newProxmoxSite(t)
	atFirst := s.state()
	web := args{"clone": "template", "full": false, "state": "started", "cipassword": "s3cr3t-of-web", "net": args{"net1": "virtio,bridge=vmbr0"}}
	vms := args{
		"template": args{"template": true, "scsi": args{"scsi0": "nfs:1"}, "ide": args{"ide2": "nfs:cloudinit"}},
		"app":      web, "blog": web, "100": args{"name": "fixed", "state": "paused"},
	}
	task := s.fleet(args{"name": "shop", "defaults": args{"node": "n1", "cores": 2, "net": args{"net0": "virtio,bridge=vmbr0"}}, "vms": vms})
	predicted := task.InCheckMode().OK(t)
	result := s.convergesWhole(task)
	for key := range vms {
		assert.Equal(t, predicted.At("vms", key, "vmid"), result.At("vms", key, "vmid"), key)
	}
	assert.Equal(t, pvesim.Paused, s.Guest(100).Status)
	assert.NotContains(t, result.String()+task.With(args{"no_such": 1}).Fails(t).String(), "s3cr3t-of-web")
	assert.NotContains(t, result.String()+fmt.Sprint(s.export(args{"reveal": true})), "created by the fleet")

	before := s.only("app")
	web["net"], web["scsi"], web["description"] = args{"net0": "virtio,bridge=vmbr0,tag=7"}, args{"scsi0": "nfs:2"}, "notes"
	harness.Converges(t, task, s.state)
	after := s.only("app")
	assert.Equal(t, before.Config["net0"]+",tag=7", after.Config["net0"])
	assert.Equal(t, strings.Replace(before.Config["scsi0"], "size=1G", "size=2G", 1), after.Config["scsi0"])
	assert.Regexp(t, `^notes\n\nbrisk.virt: created by the fleet shop \w+\n?$`, after.Config["description"])

	vms["100"] = args{"name": "fixed", "migrate": true}
	s.convergesWhole(task.With(args{"state": "absent"}))
	assert.Equal(t, atFirst, s.state())
}

func TestProxmoxFleetPrunesOnlyWhatItCreated(t *testing.T) {
	t.Parallel()
	s := newProxmoxSite(t)
	s.AddVM(pvesim.Seed{ID: 200, Config: pvesim.Config{"name": "adopted"}})
	task := s.fleet(args{"name": "shop", "prune": true, "defaults": args{"node": "n1", "state": "started"},
		"vms": args{"kept": nil, "old": args{"description": "notes"}, "swapped": nil, "renamed": nil, "adopted": nil}})
	s.convergesWhole(task)
	harness.Converges(t, s.task("kvm", args{"name": "old", "node": "n1", "delete": "description"}), s.state)
	s.task("kvm", args{"name": "copied", "node": "n1", "clone": "old"}).OK(t)
	s.Update(s.only("renamed").ID, pvesim.Config{"name": "saved"})
	swapped := s.only("swapped")
	s.SetStatus(swapped.ID, pvesim.Stopped)
	s.Remove(swapped.ID)
	s.AddVM(pvesim.Seed{ID: swapped.ID, Config: pvesim.Config{"name": "swapped", "description": swapped.Config["description"]}})

	// With clone, vmid means the source. A pruned VM is picked by its vmid, so it must not inherit clone from the defaults.
	less := task.With(args{"vms": args{strconv.Itoa(s.only("kept").ID): nil}, "defaults": args{"clone": "adopted", "state": "started"}})
	assert.Equal(t, []string{"old: stop", "old: destroy"}, harness.Converges(t, less, s.state).Actions())
	assert.Len(t, s.IDs(), 5)
}

func TestProxmoxFleetWithAMistakeChangesNothing(t *testing.T) {
	t.Parallel()
	s := newProxmoxSite(t)
	s.AddVM(pvesim.Seed{ID: 200, Config: pvesim.Config{"name": "theirs"}})
	with := func(entries args) harness.Task {
		entries["good"] = nil
		return s.fleet(args{"defaults": args{"node": "n1"}, "vms": entries})
	}
	harness.Lacks(t, with(args{"web": args{"clone": "nope"}}), s.state, `VM "web"`, "source of the clone")
	harness.Refuses(t, with(args{"web": args{"vmid": 200, "cores": 4}}), s.state, "the id and the name disagree")
	harness.Refuses(t, with(args{"a": args{"clone": "b"}, "b": args{"clone": "a"}}), s.state, "cycle")
	harness.Refuses(t, with(args{"200": args{"state": "absent"}, "theirs": nil}), s.state, "only one removes it")
	result := harness.Refuses(t, with(args{"web": args{"cipassword": "s3cr3t-of-web", "args": "-key s3cr3t-arg", "coers": 2}}), s.state, `entry "web" of vms`, "cores")
	assert.NotContains(t, result.String(), "s3cr3t")
}

// The server lists no configurations, so each stopped VM costs one request.
func TestIdleProxmoxFleetAsksOnlyForEachConfiguration(t *testing.T) {
	t.Parallel()
	s := newProxmoxSite(t)
	ofSize := func(size int) harness.Task {
		vms := args{}
		for i := range size {
			vms[fmt.Sprint("n", i)] = nil
		}
		task := s.fleet(args{"name": "idle", "prune": true, "defaults": args{"node": "n1", "memory": 64}, "vms": vms})
		task.OK(t)
		return task
	}
	assert.Equal(t, s.calls(ofSize(1))+11, s.calls(ofSize(12)))
}

func TestProxmoxFleetOfEveryKind(t *testing.T) {
	t.Parallel()
	s := newProxmoxSite(t)
	s.AddPool("theirs")
	s.AddAppliance("debian-13.tar.zst")
	s.AddURL("https://example.org/daily.img", "an image")
	atFirst := s.state()
	containers := args{
		"base": args{"state": "template"}, "300": args{"hostname": "dns", "memory": 128, "password": "s3cr3t-of-dns"},
		"web": args{"clone": 301, "pool": "shop/edge"},
	}
	containers["base"].(args)["vmid"] = 301
	task := s.fleet(args{
		"name": "shop", "prune": true, "pools": args{"shop": args{"comment": "Shop"}, "shop/edge": nil, "theirs": nil},
		"templates": args{
			"debian-13.tar.zst": args{"storage": "nfs"},
			"cloud.qcow2":       args{"storage": "nfs", "content_type": "import", "url": "https://example.org/daily.img"},
		},
		"defaults": args{"node": "n1", "ciuser": "ops"},
		"vms":      args{"web": args{"pool": "shop", "scsi": args{"scsi0": "lvm:0,import-from=nfs:import/cloud.qcow2"}}},
		"container_defaults": args{"node": "n1", "ostemplate": "nfs:vztmpl/debian-13.tar.zst", "disk": "lvm:2", "pool": "shop", "state": "started",
			"wait_for_ip": true, "netif": args{"net0": "name=eth0,bridge=vmbr0,ip=dhcp"}},
		"containers": containers,
	})
	result := s.convergesWhole(task)
	assert.Equal(t, "192.0.2.47", result.At("containers", "300", "ip_address"))
	assert.NotContains(t, result.String()+task.With(args{"container_defaults": args{"password": "s3cr3t-of-all", "no_such": 1}}).Fails(t).String(), "s3cr3t")
	assert.Len(t, s.Named("web"), 2)

	containers["300"] = args{"hostname": "dns", "state": "present", "force": true}
	harness.Refuses(t, task, s.state, "would destroy the container on every run")
	delete(containers, "300")
	assert.Equal(t, []string{"containers/dns: stop", "containers/dns: destroy"}, harness.Converges(t, task, s.state).Actions())

	assert.Contains(t, harness.Converges(t, task.With(args{"state": "absent"}), s.state).Warnings(), "set delete_volumes")
	assert.Len(t, s.Cluster().Pools, 1)
	harness.Converges(t, task.With(args{"state": "absent", "delete_volumes": true, "pools": nil}), s.state)
	assert.Equal(t, atFirst, s.state())
}
