package fleet_test

import (
	"fmt"
	"maps"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/brisk-virt/brisk.virt/tests/harness"
	"github.com/brisk-virt/brisk.virt/tests/lab"
)

func volumeDisk(pool, volume, format, target string) string {
	return fmt.Sprintf("<disk type='volume'><driver type='%s'/><source pool='%s' volume='%s'/><target dev='%s'/></disk>", format, pool, volume, target)
}

func fileDisk(path, target string) string {
	return fmt.Sprintf("<disk type='file'><source file='%s'/><target dev='%s'/></disk>", path, target)
}

// cheapNetwork has no bridge and no dnsmasq of its own.
const cheapNetwork = "<network><forward mode='bridge'/><bridge name='elsewhere'/></network>"

func TestWholeLibvirtHostComesAndGoes(t *testing.T) {
	t.Parallel()
	s := ownVirtSite(t)
	atFirst := s.state()
	volumes := args{
		"base.qcow2": args{"pool": "vms", "format": "qcow2", "capacity": "8M"},
		"app.qcow2":  args{"pool": "vms", "backing_volume": "base.qcow2"},
		"a-copy":     args{"pool": "vms", "clone_source": "data", "format": "raw"},
		"data":       args{"pool": "vms", "capacity": "1M"},
		"seed.iso":   args{"pool": "vms", "cloudinit_config": args{"USERDATA": args{"password": "s3cr3t-of-the-seed"}}},
	}
	task := s.fleet(args{
		"name": "lab", "defaults": args{"state": "running", "force": true},
		"networks": args{"lab": args{"spec": args{"subnets": []args{{"cidr": "10.92.0.0/24"}}}, "autostart": true}},
		"pools":    args{"vms": args{"xml": s.poolXML("vms")}},
		"volumes":  volumes,
		"guests": args{
			"app":  args{"xml": lab.IdleGuestXML("app", lab.GuestNIC("lab")+volumeDisk("vms", "app.qcow2", "qcow2", "vda")+fileDisk(s.dir+"/vms/data", "vdb"))},
			"idle": args{"xml": lab.IdleGuestXML("idle", ""), "state": "paused", "after": "app"},
		},
	})
	result := s.convergesWhole(task)
	assert.Equal(t, []any{"running", "paused"}, []any{result.At("guests", "app", "status"), result.At("guests", "idle", "status")})
	assert.NotContains(t, result.String(), "s3cr3t-of-the-seed")
	assert.NotContains(t, result.String(), "brisk:fleet")
	assert.NotContains(t, fmt.Sprint(s.export(args{"reveal": true})), "brisk:")

	// The marks outlast changes by the single modules, and a copy that takes a volume's name has none.
	s.task("net", args{"name": "lab", "spec": args{"subnets": []args{{"cidr": "10.92.0.0/24"}}, "domain": "lab.example"}}).OK(t)
	s.task("volume", args{"pool": "vms", "name": "seed.iso", "state": "present", "cloudinit_config": args{"USERDATA": "#!/bin/sh"}}).OK(t)
	copied := s.dir + "/vms/a-copy"
	require.NoError(t, exec.Command("sh", "-ec", `cp -a "$0" "$0.new"; mv "$0.new" "$0"`, copied).Run())

	result = harness.Converges(t, task.With(args{"state": "absent"}), s.state)
	assert.Contains(t, result.Warnings(), `volume "a-copy" in pool "vms": it stays, since it has no mark`)
	assert.Equal(t, []string{"vms/a-copy"}, s.files())
	assert.Equal(t, []string{"vms"}, slices.Concat(s.names("pool-list"), s.names("net-list"), s.names("list")))
	harness.Converges(t, task.With(args{"state": "absent", "delete_volumes": true}), s.state)
	assert.Equal(t, atFirst, s.state())
}

func TestLibvirtFleetPrunesOnlyWhatItCreated(t *testing.T) {
	t.Parallel()
	s := ownVirtSite(t)
	guest := func(name, devices string) args { return args{"xml": lab.IdleGuestXML(name, devices)} }
	s.VirshXML(t, "define", lab.IdleGuestXML("adopted", ""))
	task := s.fleet(args{
		"name": "lab", "prune": true, "defaults": args{"force": true},
		"networks": args{"old": args{"xml": cheapNetwork}, "kept": args{"xml": cheapNetwork}},
		"guests":   args{"kept": guest("kept", lab.GuestNIC("old")), "old": guest("old", ""), "swapped": guest("swapped", ""), "adopted": guest("adopted", "")},
	})
	s.convergesWhole(task)
	harness.Converges(t, task.With(args{"prune": false, "guests": args{"old": guest("old", "<serial type='null'/>")},
		"networks": args{"old": args{"xml": strings.Replace(cheapNetwork, "elsewhere", "other", 1)}}}), s.state)
	withoutUUID := func(dump string) string {
		return regexp.MustCompile(`<uuid>.*</uuid>`).ReplaceAllString(s.Virsh(t, dump), "")
	}
	s.VirshXML(t, "define", strings.Replace(withoutUUID("dumpxml old"), "<name>old", "<name>copied", 1))
	s.VirshXML(t, "net-define", strings.Replace(withoutUUID("net-dumpxml old"), "<name>old", "<name>copied", 1))
	swapped := withoutUUID("dumpxml swapped")
	s.Virsh(t, "undefine swapped; start old")
	s.VirshXML(t, "define", swapped)

	less := task.With(args{"networks": args{"kept": args{"xml": cheapNetwork}}})
	harness.Refuses(t, less.With(args{"guests": args{"kept": guest("kept", ""), "new": guest("new", lab.GuestNIC("old"))}}), s.state, `guest "new"`, "which this task prunes")
	harness.Converges(t, less.With(args{"guests": args{"kept": guest("kept", lab.GuestNIC("kept"))}}), s.state)
	assert.Equal(t, []string{"adopted", "copied", "kept", "swapped"}, s.names("list"))
	assert.Equal(t, []string{"copied", "kept"}, s.names("net-list"))
}

func TestLibvirtFleetWithADanglingReferenceChangesNothing(t *testing.T) {
	t.Parallel()
	s := ownVirtSite(t)
	with := func(devices string, more args) harness.Task {
		guest := args{"xml": lab.IdleGuestXML("g", devices)}
		maps.Copy(guest, more)
		return s.fleet(args{"pools": args{"vms": args{"xml": s.poolXML("vms")}}, "networks": args{"off": args{"xml": cheapNetwork, "state": "inactive"}}, "guests": args{"g": guest}})
	}
	running := args{"state": "running"}
	harness.Lacks(t, with(lab.GuestNIC("nope"), nil), s.state, `guest "g"`, `network "nope" does not exist`)
	harness.Lacks(t, with(lab.GuestNIC("off"), running), s.state, `network "off" is not running`)
	harness.Lacks(t, with(volumeDisk("vms", "nope", "raw", "vda"), nil), s.state, "vms/nope does not exist")
	harness.Lacks(t, with(fileDisk(s.dir+"/vms/nope", "vda"), running), s.state, "/vms/nope does not exist")
	harness.Lacks(t, with("", nil).With(args{"volumes": args{"v": args{"pool": "nope", "capacity": "1M"}}}), s.state, `volume "v"`, "pool does not exist")
	subnet := args{"spec": args{"subnets": []args{{"cidr": "10.93.0.0/24"}}}}
	harness.Blocked(t, s.fleet(args{"networks": args{"a": subnet, "b": subnet}}), s.state, `network "b"`, "runs on its subnet")
	harness.Converges(t, with(lab.GuestNIC("nope"), args{"allow_missing": true}), s.state)
}

func TestGuestShutsDownBeforeItsNetworkStops(t *testing.T) {
	t.Parallel()
	s := ownVirtSite(t)
	in := func(network, guest string) harness.Task {
		return s.fleet(args{
			"networks": args{"lab": args{"xml": "<network/>", "state": network}},
			"guests":   args{"g": args{"xml": lab.IdleGuestXML("g", lab.GuestNIC("lab")), "state": guest}},
		})
	}
	in("active", "running").OK(t)
	harness.Blocked(t, in("inactive", "running"), s.state, `in use by guest "g"`)
	s.convergesWhole(in("inactive", "destroyed"))
	s.convergesWhole(in("active", "running"))

	// The guest has no system that would shut down, and so must keep its definition.
	remove := harness.Task{Module: "virt", Args: s.login}.With(args{"name": "g", "state": "absent", "shutdown_timeout": 1})
	remove.Fails(t, "still runs after 1 s", "set force")
	harness.Refuses(t, remove.With(args{"shutdown_timeout": 0}), s.state, "would be removed while it runs")
	assert.Equal(t, []string{"destroy", "undefine"}, harness.Converges(t, remove.With(args{"force": true}), s.state).Actions())
}

// libvirt lists no definitions, so each object costs one call, and a running network two.
func TestIdleLibvirtFleetAsksOnlyForEachDefinition(t *testing.T) {
	t.Parallel()
	s := ownVirtSite(t)
	ofSize := func(size int) harness.Task {
		networks, volumes, guests := args{}, args{}, args{}
		for i := range size {
			name := fmt.Sprint("n", i)
			networks[name], volumes[name] = args{"xml": cheapNetwork, "autostart": true}, args{"pool": "vms", "capacity": "1M"}
			guests[name] = args{"xml": lab.IdleGuestXML(name, lab.GuestNIC(name)+volumeDisk("vms", name, "raw", "vda")), "autostart": true}
		}
		task := s.fleet(args{"name": "idle", "pools": args{"vms": args{"xml": s.poolXML("vms")}}, "networks": networks, "volumes": volumes, "guests": guests})
		task.OK(t)
		return task
	}
	assert.Equal(t, s.calls(ofSize(1))+11*4, s.calls(ofSize(12)))
}

func TestAGuestThatAFleetRemovesLeavesTheDisksOfOthers(t *testing.T) {
	t.Parallel()
	s := ownVirtSite(t)
	s.Virsh(t, "pool-define-as vms dir --target "+s.dir+"/vms; pool-start vms --build; vol-create-as vms theirs 1M")
	with := func(name string) harness.Task {
		return s.fleet(args{"name": "lab", "prune": true, "defaults": args{"flags": "delete_volumes", "force": true, "shutdown_timeout": 1, "state": "running"},
			"guests": args{name: args{"xml": lab.IdleGuestXML(name, fileDisk(s.dir+"/vms/theirs", "vda"))}}})
	}
	with("first").OK(t)
	// The second can only start once the first has let go of the disk.
	harness.Converges(t, with("second"), s.state)
	harness.Converges(t, with("second").With(args{"state": "absent"}), s.state)
	assert.Empty(t, s.names("list"))
	assert.Equal(t, []string{"vms/theirs"}, s.files())

	with("third").OK(t)
	harness.Converges(t, with("third").With(args{"state": "absent", "delete_volumes": true}), s.state)
	assert.Empty(t, s.files())
}
