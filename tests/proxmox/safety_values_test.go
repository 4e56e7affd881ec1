package proxmox_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/brisk-virt/brisk.virt/tests/faults"
	"github.com/brisk-virt/brisk.virt/tests/harness"
	"github.com/brisk-virt/brisk.virt/tests/pvesim"
)

func TestSafetySecretsAreHiddenAndTheirMasksKeepThem(t *testing.T) {
	c := start(t, pvesim.Stopped)
	secret := faults.KnownBytes()
	settings := args{"cipassword": "pw" + secret[:20], "args": "-fw_cfg name=opt/key,string=" + secret, "description": "see https://ops:" + secret + "@wiki.example.org/"}
	update := c.asRoot(c.web("kvm", args{"update": true}))
	assert.NotContains(t, c.converges(update.With(settings)).String(), secret[:20])

	read := func(options args) args {
		return c.web("vm_info", args{"config": "current"}).With(options).OK(t)["proxmox_vms"].([]any)[0].(args)["config"].(args)
	}
	shown := read(nil)
	assert.NotContains(t, harness.Result(shown).String(), secret[:20])
	assert.Equal(t, settings["args"], read(args{"reveal": true})["args"])
	masks := args{"cipassword": shown["cipassword"], "args": shown["args"], "description": shown["description"]}
	c.unchanged(update.With(masks))

	assert.NotContains(t, c.converges(c.asRoot(c.kvm(masks)).With(args{"clone": "web", "name": "copy"})).String(), secret[:20])
	for key, mask := range masks {
		assert.Equal(t, c.Guest(100).Config[key], c.only("copy").Config[key])
		c.alwaysRefuses(c.asRoot(c.kvm(args{"name": "db", key: mask})), key, "placeholder")
	}
	c.alwaysRefuses(update.With(args{"description": "edited: " + shown["description"].(string)}), "placeholder")

	removal := c.web("kvm", args{"state": "absent"})
	assert.Equal(t, settings["args"], removal.With(args{"reveal": true}).InCheckMode().OK(t).At("diff", "before", "config", "args"))
	assert.NotContains(t, c.converges(removal).String(), secret[:20])
}

func TestSafetyATasksLogDoesNotShowQEMUsArguments(t *testing.T) {
	c := start(t, pvesim.Stopped)
	option := "name=opt/key,string=" + faults.KnownBytes()
	c.Update(100, config{"args": `-no-hpet -fw_cfg "` + option + `"`})
	c.AddSnapshot(100, "ansible_snap", time.Unix(1000, 0))
	c.InjectTask(pvesim.TaskFault{Times: pvesim.Always, Log: []string{"kvm: -fw_cfg " + option + ": invalid"},
		Error: "start failed: command '/usr/bin/kvm -id 100 -no-hpet -fw_cfg '" + option + "'' failed: got timeout"})
	begin := c.web("kvm", args{"state": "started"})
	assert.NotContains(t, begin.Fails(t, "-fw_cfg (hidden): invalid", "got timeout").String(), "planted")
	begin.With(args{"reveal": true}).Fails(t, option)
	assert.NotContains(t, c.web("snap", args{"state": "rollback"}).Fails(t, "start failed").String(), "planted")
}

func TestSafetyAContainersEnvironmentIsHidden(t *testing.T) {
	c := start(t, pvesim.Stopped)
	c.AddContainer(pvesim.Seed{ID: 200})
	c.AddSnapshot(200, "ansible_snap", time.Unix(1000, 0))
	secret := faults.KnownBytes()
	c.Edit(200, config{"env": "DB_PASSWORD=" + secret})
	for _, task := range []harness.Task{c.task("vm_info", args{"config": "current"}), c.task("snap", args{"vmid": 200, "state": "rollback"}).InCheckMode()} {
		assert.NotContains(t, task.OK(t).String(), secret)
		assert.Contains(t, task.With(args{"reveal": true}).OK(t).String(), secret)
	}
}

func TestSafetySettingsThatWereReadCanBeGivenBack(t *testing.T) {
	c := start(t, pvesim.Stopped)
	update := c.web("kvm", args{"update": true, "update_unsafe": true})
	update.With(args{"sshkeys": publicKey, "tags": []any{"a", "b"}, "memory": 1024, "agent": true, "nameservers": []any{"192.0.2.1", "192.0.2.2"}}).OK(t)
	read := c.web("vm_info", args{"config": "current"}).OK(t)["proxmox_vms"].([]any)[0].(args)["config"].(args)
	assert.Empty(t, c.unchanged(update.With(args{
		"sshkeys": read["sshkeys"], "tags": read["tags"], "memory": read["memory"], "agent": read["agent"], "nameservers": read["nameserver"],
		"boot": read["boot"], "smbios": read["smbios1"], "scsi": args{"scsi0": read["scsi0"]}, "net": args{"net0": read["net0"]},
	})).Warnings())
}

func TestSafetyValuesThatYAMLRetypedAreRefusedUnlessTheyMeanTheSame(t *testing.T) {
	c := start(t, pvesim.Stopped)
	update, disk := c.web("kvm", args{"update": true}), c.web("disk", args{"disk": "scsi0"})
	for _, task := range []harness.Task{
		update.With(args{"description": 1.5}), update.With(args{"keyboard": false}), update.With(args{"tags": []any{22.1}}),
		update.With(args{"ide": args{"ide2": false}}), update.With(args{"net": args{"description": 1.5}}),
		disk.With(args{"wwn": 5764824127550653396}), c.web("nic", args{"interface": "net0", "mac": 41135085296}),
	} {
		c.refuses(task, "quote")
	}
	c.refuses(disk.With(args{"state": "resized", "size": "+10"}), "+10G")
	c.converges(update.With(args{"agent": true, "hotplug": false, "tpmstate0": args{"storage": "lvm", "version": 1.2}}))
	c.converges(disk.With(args{"disk": "scsi2", "storage": "lvm", "size": 1.5, "discard": true}))
	assert.Subset(t, c.Guest(100).Config, config{"agent": "1", "hotplug": "0", "scsi2": "lvm:vm-100-disk-3,discard=on,size=1536M"})
}
