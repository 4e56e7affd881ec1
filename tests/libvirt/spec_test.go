package libvirt_test

import (
	"maps"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/brisk-virt/brisk.virt/pkg/libvirt/seed"
	"github.com/brisk-virt/brisk.virt/tests/harness"
	"github.com/brisk-virt/brisk.virt/tests/lab"
)

// specified asks for a state of a small guest.
func (g guest) specified(state string, spec args) harness.Task {
	whole := args{"memory": "16MiB", "hypervisor": "qemu"}
	maps.Copy(whole, spec)
	return g.want(args{"state": state, "spec": whole})
}

func (p pool) disk(volume string, more args) args {
	disk := args{"pool": p.name, "volume": volume}
	maps.Copy(disk, more)
	return disk
}

func (p pool) fileNames() []string { return slices.Sorted(maps.Keys(p.files())) }

// with returns the state of a guest and of a pool's files. For a qcow2 image it takes only the size, since a running guest
// keeps changing the content.
func (g guest) with(p pool) harness.State {
	return func() any {
		sizes := map[string]any{}
		for name, digest := range p.files() {
			if sizes[name] = digest; strings.HasSuffix(name, ".qcow2") {
				sizes[name] = imageAt(g.t, p.path(name)).Size
			}
		}
		return []any{g.state(), sizes}
	}
}

func (g guest) info(options args) harness.Result {
	guests := g.task("virt_info", args{"name": g.name}).With(options).OK(g.t)["guests"].([]any)
	require.Len(g.t, guests, 1)
	return guests[0].(map[string]any)
}

// column maps one key of each item in a list of the guest's facts to another.
func (g guest) column(list, key, value string) map[string]any {
	found := map[string]any{}
	for _, item := range g.info(nil)[list].([]any) {
		name, _ := item.(map[string]any)[key].(string)
		found[name] = item.(map[string]any)[value]
	}
	return found
}

func seedAt(t *testing.T, path string) seed.Files {
	files, err := seed.Read(read(t, path))
	require.NoError(t, err)
	return files
}

func TestSpecMakesAndKeepsAGuestsDisks(t *testing.T) {
	s := shared(t)
	p, images, g := s.pool().started(), s.pool().started(), s.guest()
	base := images.guestImage("base.qcow2")
	inBase := s.writeAsGuest(base)
	root, data := p.disk("root.qcow2", args{"backing_volume": "base.qcow2", "source_pool": images.name, "size": "4MiB"}), p.disk("data", args{"size": "2MiB"})
	task := func(userData string, disks ...args) harness.Task {
		return g.specified("present", args{"disks": disks, "cloud_init": args{"user_data": args{"password": userData}}})
	}
	seedFile := g.name + "-seed.iso"
	result := harness.Converges(t, task("s3cr3t-one", root, data), g.with(p))
	assert.Equal(t, []string{"create root.qcow2", "create data", "write seed " + seedFile, "define"}, result.Actions())
	assert.NotContains(t, result.String(), "s3cr3t")
	assert.Empty(t, ownWarnings(result))
	assert.Equal(t, image{"qcow2", 4 << 20, base}, imageAt(t, p.path("root.qcow2")))
	assert.Equal(t, image{"qcow2", 2 << 20, ""}, imageAt(t, p.path("data")))
	for _, modern := range []string{"machine='pc-q35", "bus='virtio'", "<console type='pty'", "org.qemu.guest_agent.0", "<rng model='virtio'"} {
		assert.Contains(t, g.stored(), modern)
	}
	harness.Unchanged(t, task("s3cr3t-one", data, root), g.with(p))

	identity := seedAt(t, p.path(seedFile))["meta-data"]
	harness.Converges(t, task("s3cr3t-two", p.disk("logs", args{"size": "1MiB", "format": "raw"}), root), g.with(p))
	assert.Equal(t, map[string]any{"root.qcow2": "vda", "logs": "vdc", seedFile: "sda"}, g.column("disks", "volume", "target"))
	assert.Equal(t, identity, seedAt(t, p.path(seedFile))["meta-data"])
	assert.Contains(t, seedAt(t, p.path(seedFile))["user-data"], "s3cr3t-two")

	harness.Converges(t, g.want(args{"state": "absent", "delete_volumes": true}), g.with(p))
	assert.Equal(t, []string{"data"}, p.fileNames(), "a dropped disk is no longer the guest's")
	inBase.Intact(t)
}

func TestSpecTakesKVMWhereTheHostHasIt(t *testing.T) {
	g := shared(t).guest()
	harness.Converges(t, g.want(args{"command": "define", "spec": args{}}), g.state)
	assert.Equal(t, strings.Contains(g.Virsh(t, "capabilities"), "<domain type='kvm'"), g.info(nil)["hypervisor"] == "kvm")
}

func TestSpecGrowsTheTopOfTheChain(t *testing.T) {
	for _, maker := range []string{"spec", "virsh"} {
		t.Run(maker, func(t *testing.T) {
			s := shared(t)
			p, g := s.pool().started(), s.guest()
			task := func(size string) harness.Task {
				return g.specified("present", args{"disks": []args{p.disk("a.qcow2", args{"size": size})}})
			}
			if maker == "spec" {
				task("1MiB").OK(t)
			} else {
				g.defined(disk(p.guestImage("a.qcow2"), "vdd", ""))
			}
			planted := g.snapshot("s1.qcow2").plantInDisk()
			assert.Empty(t, ownWarnings(harness.Converges(t, task("8MiB"), g.with(p))))
			assert.Equal(t, []int{1 << 20, 8 << 20}, []int{imageAt(t, p.path("a.qcow2")).Size, imageAt(t, g.topImage()).Size})
			planted.Intact(t)

			other := s.guest()
			harness.Blocked(t, other.specified("present", args{"disks": []args{p.disk("a.qcow2", nil)}}), other.state, "corrupts its overlays")
			harness.Converges(t, g.want(args{"state": "absent", "delete_volumes": true}), g.with(p))
			assert.Empty(t, p.fileNames())
		})
	}
}

func TestSpecKeepsTheInstanceIDOfAnotherToolsSeed(t *testing.T) {
	s := shared(t)
	p, g := s.pool().started(), s.guest()
	p.present("old.iso", args{"cloudinit_config": args{"METADATA": "instance-id: 0815\nlocal-hostname: old\n"}}).OK(t)
	task := func(meta args) harness.Task {
		return g.specified("present", args{"cloud_init": args{"pool": p.name, "volume": "old.iso", "meta_data": meta}})
	}
	harness.Converges(t, task(nil), g.with(p))
	assert.Equal(t, "instance-id: 0815\nlocal-hostname: "+g.name+"\n", seedAt(t, p.path("old.iso"))["meta-data"])
	harness.Converges(t, task(args{"instance-id": "anew"}), g.with(p))
	assert.Contains(t, seedAt(t, p.path("old.iso"))["meta-data"], "instance-id: anew")
}

func TestSpecMatchesInterfacesByMACOrNetwork(t *testing.T) {
	g := shared(t).guest()
	task := func(nics ...args) harness.Task { return g.specified("present", args{"interfaces": nics}) }
	a, b, c := args{"bridge": "a"}, args{"bridge": "b"}, args{"bridge": "c"}
	task(a, b).OK(t)
	macs := g.column("interfaces", "bridge", "mac")
	harness.Unchanged(t, task(b, a), g.state)
	harness.Converges(t, task(c, b), g.state)
	now := g.column("interfaces", "bridge", "mac")
	assert.Equal(t, macs["b"], now["b"])
	assert.NotEqual(t, macs["a"], now["c"], "the first interface is not the old first one")
	harness.Converges(t, task(b, args{"bridge": "d", "mac": strings.ToUpper(now["c"].(string))}), g.state)
	assert.Equal(t, map[string]any{"b": macs["b"], "d": now["c"]}, g.column("interfaces", "bridge", "mac"))
}

func TestEveryPartOfASpecSettles(t *testing.T) {
	s := shared(t)
	p, g := s.pool().started(), s.guest()
	t.Cleanup(func() { g.try("undefine --nvram " + g.name) })
	spec := args{
		"memory": "64MiB", "max_memory": "128MiB", "vcpus": 2, "max_vcpus": 4, "cpu": args{"model": "Nehalem", "cores": 2}, "secure_boot": true, "tpm": true,
		"disks": []args{
			{"path": p.guestImage("loose.qcow2"), "cache": "writeback", "serial": "one"}, p.disk("s", args{"size": "1M", "bus": "sata"}),
			p.disk("common", args{"size": "1M", "bus": "scsi", "shareable": true}), {"path": p.put("ro"), "readonly": true},
		},
		"cdroms": []args{p.disk("ro.iso", nil), {}}, "boot_order": []string{"cdrom", "hd", "network"},
		"interfaces":     []args{{"bridge": "br0", "model": "e1000e", "mac": "52-54-00-AA-00-01", "link": "down", "mtu": 9000}},
		"graphics":       args{"password": "hunter2", "port": 5999},
		"shared_folders": []args{{"path": p.dir, "tag": "one"}, {"path": p.dir + "/", "tag": "two", "driver": "9p", "readonly": true}},
		"host_devices":   []args{{"usb": "046d:C52B"}}, "clock": "localtime", "description": "a <b> & c", "video": "virtio",
	}
	p.copyIn("ro.iso")
	task := g.specified("present", spec).With(args{"xml": "<domain><memory unit='GiB'>9</memory><on_reboot>destroy</on_reboot><devices><sound model='ac97'/></devices></domain>"})
	result := harness.Converges(t, task, g.state)
	assert.Empty(t, ownWarnings(result))
	assert.NotContains(t, result.String()+g.info(nil).String(), "hunter2")
	stored := g.stored()
	for _, part := range []string{
		">131072</memory>", "current='2'>4<", "sockets='2'", "Nehalem", "enabled='yes' name='secure-boot'", "<tpm ", "type='qcow2' cache='writeback'", "virtio-scsi",
		"52:54:00:aa:00:01", "passwd='hunter2'", "virtiofs", "<access mode='shared'", "0xc52b", "<on_reboot>destroy", "ac97", "a &lt;b&gt; &amp; c",
	} {
		assert.Contains(t, stored, part)
	}
	assert.NotContains(t, stored, "rewrites", "the spec is written as libvirt spells it")

	harness.Unchanged(t, g.want(args{"state": "present", "spec": args{}}), g.state)
	harness.Unchanged(t, g.specified("present", spec), g.state)

	// The settings that make up the guest's identity are kept even when the task gives XML.
	harness.Converges(t, g.want(args{"state": "present", "xml": "<domain/>", "spec": args{"disks": []args{}, "cdroms": []args{}, "host_devices": []args{}}}), g.state)
	assert.NotRegexp(t, "<disk|<hostdev|ac97", g.stored())
	for _, part := range []string{">131072</memory>", "52:54:00:aa:00:01", "Nehalem", "enabled='yes' name='secure-boot'", "<tpm "} {
		assert.Contains(t, g.stored(), part)
	}
	harness.Converges(t, g.want(args{"state": "present", "spec": args{"secure_boot": false, "tpm": false}}), g.state)
	assert.Regexp(t, "enabled='no' name='secure-boot'", g.stored())
	harness.Converges(t, g.want(args{"state": "present", "spec": args{"firmware": "bios", "machine": "pc"}}), g.state)
	assert.NotRegexp(t, "efi|<tpm|q35", g.stored())
}

func TestSpecIsRefusedBeforeAnythingIsMade(t *testing.T) {
	s := shared(t)
	p, g := s.pool().started(), s.guest()
	good := p.disk("good.qcow2", args{"size": "1M"})
	for cause, spec := range map[string]args{
		`network "nope" does not exist`: {"disks": []args{good}, "interfaces": []args{{"network": "nope"}}},
		"give it a size":                {"disks": []args{good, p.disk("typo", nil)}},
		`volume "nope"`:                 {"disks": []args{good, p.disk("b.qcow2", args{"backing_volume": "nope"})}},
		"pool does not exist":           {"disks": []args{good, {"pool": "nope", "volume": "b.qcow2", "size": "1M"}}},
		"check the path":                {"disks": []args{good, {"path": p.path("nope")}}},
	} {
		harness.Lacks(t, g.specified("running", spec), g.with(p), cause)
	}
	harness.Refuses(t, g.specified("running", args{"disks": []args{good}, "arch": "vax"}), g.with(p), "cannot run vax")
	harness.Refuses(t, g.specified("running", args{"memory": 2048}), g.with(p), "unit")
	harness.Refuses(t, g.specified("running", args{"disks": []args{p.disk("a.qcow2", args{"size": 20})}}), g.with(p), "unit")
	s.guest().defined(disk(p.guestImage("taken.qcow2"), "vda", ""))
	harness.Blocked(t, g.specified("running", args{"disks": []args{good, p.disk("taken.qcow2", args{"size": "1G"})}}), g.with(p), "is in use by guest")
	result := harness.Refuses(t, g.specified("running", args{"cloudinit": args{"user_data": "s3cr3t"}}), g.with(p), "cloudinit")
	assert.NotContains(t, result.String(), "s3cr3t")
}

func TestSpecGuestBootsFromItsSeedAndChangesLive(t *testing.T) {
	s := shared(t)
	network := s.network("<ip address='10.85.0.1' prefix='24'><dhcp><range start='10.85.0.10' end='10.85.0.99'/></dhcp></ip>")
	bridge := regexp.MustCompile(`bridge name='([^']*)'`).FindStringSubmatch(s.Virsh(t, "net-dumpxml", network))[1]
	p, g := s.pool().started(), s.guest()
	p.guestImage("base.qcow2")
	root, data := p.disk("root.qcow2", args{"backing_volume": "base.qcow2"}), p.disk("data.qcow2", args{"size": "1M"})
	spec := args{
		"memory": "224MiB", "max_memory": "256MiB", "vcpus": 1, "max_vcpus": 2, "cpu": args{"model": "qemu64"}, "disks": []args{root},
		"interfaces": []args{{"bridge": bridge}}, "cloud_init": args{"user_data": args{"timezone": "UTC"}},
	}
	task := func(edits args) harness.Task {
		maps.Copy(spec, edits)
		return g.specified("running", spec).With(args{"xml": lab.GuestBootXML(t), "wait_for_ip": true, "live_timeout": 300})
	}
	state := func() any { return []any{g.state(), g.try("domblklist "+g.name, "domiflist "+g.name)} }
	address := harness.Predicts(t, task(nil), state)["ip_address"].(string)
	assert.Regexp(t, address+`/24 +`+g.name, s.Virsh(t, "net-dhcp-leases", network), "the guest has not read its seed")
	assert.Equal(t, address, g.want(args{"state": "running", "wait_for_ip": true, "ip_source": "agent"}).OK(t)["ip_address"])
	s.Namespace.Run(t, "bash", "-c", `echo >"/dev/udp/$0/9"`, address) // This makes the host look up the guest's address.
	assert.Equal(t, address, s.inside(g.want(args{"state": "running", "wait_for_ip": true, "ip_source": "arp", "ip_timeout": 60}))["ip_address"])
	g.want(args{"state": "running", "wait_for_ip": true, "ip_source": "lease"}).Fails(t, "gives out leases")
	assert.Equal(t, map[string]any{"agent": []any{address}}, g.column("interfaces", "ip_source", "addresses"))
	g.awaitMemory(224 << 20)
	id := g.Virsh(t, "domid", g.name)

	g.Virsh(t, "setmem", "--live", g.name, "216M")
	g.awaitMemory(216 << 20)
	assert.Equal(t, true, g.info(nil)["restart_required"], "virsh has taken memory")
	g.changesLive(task(nil), "set memory", false)
	g.Virsh(t, "setmem", "--live", g.name, "256M")
	g.awaitMemory(256 << 20)
	assert.Equal(t, true, task(nil).OK(t)["restart_required"], "virsh has given memory")
	assert.Equal(t, true, g.info(nil)["restart_required"])
	assert.Equal(t, false, task(nil).With(args{"live": "all"}).OK(t)["restart_required"])
	result := harness.Converges(t, task(args{"memory": "240MiB", "vcpus": 2, "disks": []args{data, root}, "interfaces": []args{{"bridge": bridge}, {"network": network}}}), state)
	assert.Regexp(t, `^create data.qcow2, define, attach disk vdb, attach interface \S+, set memory, set vcpus$`, strings.Join(result.Actions(), ", "))
	assert.Equal(t, false, result["restart_required"], result.Warnings())
	facts := g.info(nil)
	assert.Equal(t, []any{float64(240 << 20), 2.0, false}, []any{facts["memory"], facts["vcpus"], facts["restart_required"]})

	less := task(args{"memory": "208MiB", "disks": []args{root}, "interfaces": []args{{"bridge": bridge}}})
	result = harness.Converges(t, less, state)
	assert.Equal(t, []any{[]string{"define"}, true}, []any{result.Actions(), result["restart_required"]})
	result = harness.Converges(t, less.With(args{"live": "all"}), state)
	assert.Regexp(t, `^detach disk vdb, detach interface \S+, set memory$`, strings.Join(result.Actions(), ", "))
	assert.Equal(t, false, result["restart_required"], result.Warnings())
	assert.Equal(t, float64(208<<20), g.info(nil)["memory"])
	assert.FileExists(t, p.path("data.qcow2"))
	assert.Equal(t, id, g.Virsh(t, "domid", g.name))
	if testing.Short() {
		return
	}

	reseeded := task(args{"cloud_init": args{"meta_data": args{"local-hostname": "renamed"}}}).With(args{"restart": "on_change", "ip_source": "agent"})
	result = harness.Converges(t, reseeded, state)
	assert.Equal(t, []string{"write seed " + g.name + "-seed.iso", "shutdown", "start"}, result.Actions())
	assert.Contains(t, s.Virsh(t, "net-dhcp-leases", network), "renamed")

	assert.Equal(t, []string{"shutdown", "undefine"}, harness.Converges(t, g.want(args{"state": "absent"}), g.state).Actions())
	assert.FileExists(t, p.path("root.qcow2"))
}
