package proxmox_test

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/brisk-virt/brisk.virt/tests/harness"
	"github.com/brisk-virt/brisk.virt/tests/pvesim"
)

const debian = "nfs:vztmpl/debian-13.tar.zst"

// withContainer adds a template file and the container dns (200).
func (c cluster) withContainer(status string) cluster {
	c.AddImage(debian, pvesim.MiB)
	c.AddContainer(pvesim.Seed{ID: 200, Status: status, Config: config{
		"hostname": "dns", "unprivileged": "1", "ostype": "debian", "rootfs": "lvm:4,acl=1", "mp0": "lvm:2,mp=/data,backup=1",
		"net0": "name=eth0,bridge=vmbr0,ip=dhcp,hwaddr=" + mac, "features": "nesting=true,keyctl=1",
	}})
	return c
}

func (c cluster) container(options args) harness.Task {
	return harness.Task{Module: "proxmox", Args: c.Login()}.With(args{"node": "n1", "hostname": "dns"}).With(options)
}

func TestContainerFromCreationToRemoval(t *testing.T) {
	c := start(t, pvesim.Stopped).withContainer(pvesim.Stopped)
	before := c.State()
	// A VM named web does not conflict with a container of that name.
	task := c.container(args{
		"hostname": "web", "ostemplate": debian, "password": "s3cr3t-of-root", "pubkey": "\ufeff" + publicKey + "\r\n", "storage": "lvm", "disk": 8,
		"cores": 1, "cpus": 2, "swap": 0, "onboot": false, "tags": []string{"Web", "a"}, "nameserver": "192.0.2.1,192.0.2.2", "description": "Notes\n",
		"features": []string{"nesting=1", "keyctl=0"}, "startup": []string{"order=2", "up=30"}, "netif": args{"net0": "ip=192.0.2.7/24, name=eth0,bridge=vmbr0"},
		"mount_volumes": []args{{"id": "mp1", "storage": "nfs", "size": 2, "mountpoint": "/srv", "options": args{"backup": true}}},
		"state":         "started", "wait_for_ip": true,
	})
	result := c.converges(task)
	assert.Equal(t, []string{"create", "start"}, result.Actions())
	assert.Equal(t, "192.0.2.7", result["ip_address"])
	assert.NotContains(t, result.String(), "s3cr3t")
	made := c.Guest(101)
	assert.Equal(t, pvesim.Login{Password: "s3cr3t-of-root", Keys: publicKey}, made.Login)
	assert.Subset(t, made.Config, config{
		"rootfs": "lvm:vm-101-disk-0,size=8G", "mp1": "nfs:101/vm-101-disk-0.raw,mp=/srv,backup=1,size=2G",
		"cores": "1", "cpulimit": "2", "swap": "0", "unprivileged": "1", "features": "nesting=1",
	})
	assert.Contains(t, c.unchanged(task.With(args{"state": "absent"})).Warnings(), "it runs")
	removed := c.converges(task.With(args{"state": "absent", "force": true}))
	assert.Len(t, removed.At("diff", "before", "volumes"), 2)
	assert.Equal(t, before, c.State())
}

func TestContainerUpdateKeepsVolumesAndAddresses(t *testing.T) {
	c := start(t, pvesim.Stopped).withContainer(pvesim.Running)
	root, data := c.Disk(200, "rootfs"), c.Disk(200, "mp0")
	task := c.container(args{"disk": "lvm:4", "mounts": args{"mp0": "lvm:2,mp=/data"}, "features": []string{"keyctl=1", "nesting=1"},
		"netif": args{"net0": "name=eth0,ip=dhcp,bridge=vmbr0"}})
	c.unchanged(task)
	task = task.With(args{"memory": 1024})
	c.converges(task)
	c.ForgetRequests()
	task.With(args{"memory": 2048}).OK(t)
	assert.ElementsMatch(t, []string{"memory", "digest"}, slices.Collect(maps.Keys(c.Writes()[0].Params)))

	task = task.With(args{"disk": "lvm:6,ro=0,acl=0", "mounts": args{"mp0": "lvm:3,mp=/data2", "mp1": "lvm:1,mp=/new"}, "features": []string{"keyctl=1"},
		"nameserver": "192.0.2.1", "netif": args{"net0": "name=eth0,bridge=vmbr1"}})
	predicted, waiting := task.InCheckMode().OK(t), []string{"features", "mp0", "nameserver", "rootfs"}
	assert.Equal(t, waiting, predicted.Strings("pending"))
	assert.Equal(t, waiting, c.converges(task).Strings("pending"))
	assert.Empty(t, harness.Predicts(t, c.container(args{"state": "restarted"}), c.State).Strings("pending"))
	c.unchanged(task)
	assert.Subset(t, c.Guest(200).Config, config{
		"rootfs": root.ID + ",acl=0,ro=0,size=6G", "mp0": data.ID + ",mp=/data2,backup=1,size=3G",
		"net0": "name=eth0,bridge=vmbr1,hwaddr=" + mac + ",type=veth", "features": "keyctl=1",
	})
	root.Size, data.Size = 6*pvesim.GiB, 3*pvesim.GiB
	assert.Equal(t, []pvesim.Volume{root, data}, []pvesim.Volume{c.Disk(200, "rootfs"), c.Disk(200, "mp0")})
}

func TestContainerDiskThatOtherToolsGrew(t *testing.T) {
	c := start(t, pvesim.Stopped).withContainer(pvesim.Stopped)
	c.GrowVolume(200, "rootfs", 8*pvesim.GiB)
	c.unchanged(c.container(args{"disk": "lvm:8"}))
	assert.Contains(t, c.unchanged(c.container(args{"disk": "lvm:6"})).Warnings(), "never shrunk")
}

func TestContainerMountGoesInTwoSteps(t *testing.T) {
	c := start(t, pvesim.Stopped).withContainer(pvesim.Stopped)
	data := c.Disk(200, "mp0")
	c.refuses(c.container(args{"delete": []string{"mp0", "unused0"}}), "separate tasks")
	c.converges(c.container(args{"delete": []string{"mp0"}}))
	assert.Equal(t, data, c.Disk(200, "unused0"))
	c.AddContainer(pvesim.Seed{ID: 201, Config: config{"hostname": "peer", "mp0": data.ID + ",mp=/shared"}})
	destroy := c.container(args{"delete": "unused0"})
	harness.Blocked(t, destroy, c.State, "container 201 (peer)")
	c.Remove(201)
	assert.Equal(t, "present", c.converges(destroy).At("diff", "before", "volumes", data.ID))
	assert.NotContains(t, c.Cluster().Volumes, data)
}

func TestContainerTemplateAndClones(t *testing.T) {
	c := start(t, pvesim.Stopped).withContainer(pvesim.Running)
	clone := c.container(args{"hostname": "copy", "clone": 200, "memory": 256, "disk": "6", "netif": args{"net0": "name=eth0,bridge=vmbr1"}, "state": "started"})
	harness.Blocked(t, clone, c.State, "while it runs")
	convert := c.container(args{"state": "template", "force": true})
	c.InjectTask(pvesim.TaskFault{Type: "vztemplate", Error: "no space left"})
	convert.Fails(t, "no space left")
	c.converges(convert)

	assert.Equal(t, []string{"clone", "configure", "start"}, c.converges(clone).Actions())
	copied := c.only("copy")
	assert.Subset(t, copied.Config, config{"memory": "256", "rootfs": "lvm:vm-101-disk-1,acl=1,size=6G"})
	assert.NotContains(t, fmt.Sprint(copied.Config), mac)
	assert.NotContains(t, copied.Config, "description")
	assert.NotZero(t, c.Disk(101, "rootfs").Base)
	assert.Contains(t, c.unchanged(clone.With(args{"memory": 512})).Warnings(), "set update")
	c.converges(clone.With(args{"memory": 512, "update": true}))

	far := c.container(args{"hostname": "far", "clone": 200, "clone_type": "full", "node": "n2"})
	c.refuses(far, "shared storage")
	c.converges(far.With(args{"storage": "nfs"}))
	assert.Equal(t, "n2", c.only("far").Node)
	assert.Equal(t, c.Disk(200, "mp0").Data, c.Disk(c.only("far").ID, "mp0").Data)
}

func TestTemplateOnAStorageWithoutLinkedClones(t *testing.T) {
	c := start(t, pvesim.Stopped)
	c.AddContainer(pvesim.Seed{ID: 200, Config: config{"hostname": "dns", "rootfs": "nfs:1"}})
	c.converges(c.container(args{"state": "template"}))
	clone := c.container(args{"hostname": "copy", "clone": 200})
	clone.With(args{"clone_type": "linked"}).InCheckMode().Fails(t, "set clone_type to full")
	c.converges(clone)
	assert.Zero(t, c.Disk(101, "rootfs").Base)
	assert.Equal(t, c.Disk(200, "rootfs").Data, c.Disk(101, "rootfs").Data)
}

func TestClonesOfOneContainerTakeTurns(t *testing.T) {
	c := start(t, pvesim.Stopped).withContainer(pvesim.Stopped)
	var processes []*harness.Process
	for i := range 4 {
		processes = append(processes, c.container(args{"hostname": fmt.Sprint("copy", i), "clone": 200}).Start(t))
	}
	for i, process := range processes {
		require.False(t, process.Result(t).Failed(), process.Result(t).Msg())
		c.only(fmt.Sprint("copy", i))
	}
}

func TestForceOverwritesOnlyWhatCanBeMadeAgain(t *testing.T) {
	c := start(t, pvesim.Stopped).withContainer(pvesim.Running)
	task := c.container(args{"ostemplate": debian, "storage": "lvm", "force": true, "memory": 256})
	harness.Blocked(t, task, c.State, "running container")
	c.SetStatus(200, pvesim.Stopped)
	harness.Lacks(t, task.With(args{"ostemplate": "nfs:vztmpl/none.tar"}), c.State, "does not exist")
	c.refuses(task.With(args{"vmid": 200, "hostname": "other"}), "disagree")
	c.Tolerate("memory is out of range")
	c.refuses(task.With(args{"memory": 2}), "minimum value of 16")
	harness.Blocked(t, c.lacking(task, "VM.Config.Memory"), c.State, "VM.Config.Memory on /vms")
	harness.Blocked(t, c.lacking(task.With(args{"swap": 512, "memory": nil}), "VM.Config.Memory", "VM.Config.Disk"), c.State, "VM.Config.Memory on /vms", "VM.Config.Disk on /vms")
	c.refuses(task.With(args{"mounts": args{"mp0": c.Disk(200, "mp0").ID + ",mp=/data"}}), "which force would destroy")
	c.AddContainer(pvesim.Seed{ID: 300, Config: config{"hostname": "base", "rootfs": "nfs:1", "net0": "name=eth0,bridge=vmbr0,tag=5"}})
	harness.Blocked(t, c.lacking(c.container(args{"clone": 300, "force": true}), "SDN.Use", "Datastore.AllocateSpace"), c.State,
		"SDN.Use on /sdn/zones/localnetwork/vmbr0/5", "Datastore.AllocateSpace on /storage/nfs")
	assert.Len(t, harness.Predicts(t, task, c.State).At("diff", "before", "volumes"), 2)
	assert.Equal(t, debian, c.Disk(200, "rootfs").Data)
}

// lacking runs a task with a token that has all privileges but some.
func (c cluster) lacking(task harness.Task, privileges ...string) harness.Task {
	name := strings.ToLower(strings.Join(privileges, "-"))
	c.AddAccount(pvesim.Account{Name: "ops@pve!" + name, Secret: pvesim.Secret, Lacks: privileges})
	return task.With(args{"api_user": "ops@pve", "api_token_id": name})
}

func TestContainerRefusals(t *testing.T) {
	c := start(t, pvesim.Stopped).withContainer(pvesim.Stopped)
	fresh := c.container(args{"hostname": "new", "ostemplate": debian, "storage": "lvm"})
	for phrase, task := range map[string]harness.Task{
		"belongs to a VM":                                 c.container(args{"vmid": 100}),
		"set update: true":                                c.container(args{"vmid": 200, "hostname": "other"}),
		"without a unit":                                  c.container(args{"disk": "lvm:8G"}),
		"give the address in netif":                       c.container(args{"ip_address": "192.0.2.1"}),
		"cannot be removed":                               c.container(args{"delete": "rootfs"}),
		"is blank":                                        c.container(args{"vmid": 200, "hostname": "", "state": "absent"}),
		"mp0 is blank":                                    c.container(args{"mounts": args{"mp0": " "}}),
		"5 characters":                                    fresh.With(args{"password": "abc"}),
		"pool 'none' does not exist":                      fresh.With(args{"pool": "none"}),
		"(/vms/101, VM.Allocate)":                         c.lacking(fresh, "VM.Allocate"),
		"(/, Sys.Modify)":                                 c.lacking(fresh.With(args{"unprivileged": false}), "Sys.Modify"),
		"(/vms/200, VM.Config.Memory)":                    c.lacking(c.container(args{"memory": 64}), "VM.Config.Memory"),
		"(/sdn/zones/localnetwork/vmbr0, SDN.Use)":        c.lacking(fresh.With(args{"netif": args{"net0": "name=eth0,bridge=vmbr0"}}), "SDN.Use"),
		"(/vms/200, VM.Config.Options)":                   c.lacking(c.container(args{"disk": 9}), "VM.Config.Options"),
		"lacks VM.Allocate on /vms/200, which a removal ": c.lacking(c.container(args{"state": "absent"}), "VM.Allocate"),
	} {
		c.refuses(task, phrase)
	}
	c.converges(c.container(args{"vmid": 200, "hostname": "other", "update": true}))
	c.converges(c.asRoot(fresh).With(args{"mounts": args{"mp0": "/srv,mp=/srv"}, "features": []string{"mount=cifs,nfs"}}))
	assert.Equal(t, "mount=cifs;nfs", c.only("new").Config["features"])
}

func TestContainerThatIgnoresAShutdown(t *testing.T) {
	c := start(t, pvesim.Stopped).withContainer(pvesim.Running)
	c.SetQuirks(200, pvesim.Quirks{IgnoresACPI: true})
	c.container(args{"state": "stopped", "timeout": 1}).Fails(t, "set force")
	harness.Predicts(t, c.container(args{"state": "restarted", "timeout": 0, "force": true}), c.State)
	assert.Equal(t, 1, c.Guest(200).Boots)
	c.converges(c.container(args{"state": "stopped", "timeout": 0, "force": true}))
}

func TestForcedRestartGoesOnIfTheReplyToTheShutdownIsLost(t *testing.T) {
	c := start(t, pvesim.Stopped).withContainer(pvesim.Running)
	task := c.container(args{"state": "restarted", "force": true})
	c.Inject(pvesim.Fault{Match: "POST .*/shutdown$", Drop: true})
	task.Fails(t, "may have carried it out")
	assert.Zero(t, c.Guest(200).Boots)

	c.InjectTask(pvesim.TaskFault{Type: "vzshutdown", Duration: time.Second})
	c.Inject(pvesim.Fault{Match: "POST .*/shutdown$", Drop: true, After: true})
	assert.True(t, task.OK(t).Changed())
	assert.Equal(t, pvesim.Running, c.Guest(200).Status)
	assert.Equal(t, 1, c.Guest(200).Boots)
}

func TestForcedRestartLetsAnotherToolStartTheContainer(t *testing.T) {
	t.Parallel()
	for _, replyIsLost := range []bool{false, true} {
		c := newCluster(t, pvesim.Stopped).withContainer(pvesim.Running)
		c.Inject(pvesim.Fault{Match: "POST .*/shutdown$", Drop: replyIsLost, After: true})
		c.Inject(pvesim.Fault{Match: "POST .*/start$", Before: func() { c.SetStatus(200, pvesim.Running) }})
		result := c.container(args{"state": "restarted", "force": true}).OK(t)
		assert.True(t, result.Changed())
		assert.Equal(t, pvesim.Running, c.Guest(200).Status)
		shutdowns := slices.DeleteFunc(c.Tasks(), func(task pvesim.Task) bool { return task.Type != "vzshutdown" })
		assert.Len(t, shutdowns, 1, "the container was restarted twice")
	}
}

func TestLateNetworkDeviceOnlyGoesAtARestart(t *testing.T) {
	c := start(t, pvesim.Stopped)
	c.AddContainer(pvesim.Seed{ID: 200, Status: pvesim.Running, Config: config{"hostname": "dns", "net9": "name=eth9,bridge=vmbr0", "net10": "name=eth10,bridge=vmbr0"}})
	task := c.container(args{"delete": []string{"net9", "net10"}})
	assert.Equal(t, []string{"net10"}, task.InCheckMode().OK(t).Strings("pending"))
	assert.Equal(t, []string{"net10"}, c.converges(task).Strings("pending"))
}
