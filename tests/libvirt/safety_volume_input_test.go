package libvirt_test

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/brisk-virt/brisk.virt/tests/faults"
	"github.com/brisk-virt/brisk.virt/tests/harness"
)

func TestSafetyASmallSizeNeedsAUnit(t *testing.T) {
	p := shared(t).pool().started()
	for _, options := range []args{{"capacity": 20}, {"capacity": "20"}, {"capacity": 1.5}, {"xml": "<volume><capacity>20</capacity></volume>"}} {
		harness.Refuses(t, p.present("disk", options), p.content, "without a unit means bytes")
	}
	p.present("disk", args{"capacity": mib}).OK(t)
	p.present("tiny", args{"capacity": "512B"}).OK(t)
	assert.Equal(t, []int{mib, 512}, []int{imageAt(t, p.path("disk")).Size, imageAt(t, p.path("tiny")).Size})
}

func TestSafetyNoVolumeTurnsOutRawUnasked(t *testing.T) {
	p, dir := shared(t).pool().started(), t.TempDir()
	raw, cloud := p.put("raw"), filepath.Join(dir, "cloud.qcow2")
	run(t, "qemu-img", "convert", "-O", "qcow2", write(t, filepath.Join(dir, "noise"), noise(mib)), cloud)
	run(t, "gzip", "-k", cloud)
	run(t, "tar", "-C", dir, "-cf", cloud+".ova", "cloud.qcow2")
	upload := func(name string, content []byte) args {
		return args{"upload": write(t, filepath.Join(dir, name), content)}
	}
	page := upload("page.img", []byte("\n<!DOCTYPE html>\n<title>404 Not Found</title>"))
	for _, c := range []struct {
		name    string
		options args
		cause   string
	}{
		{"x.qcow2", args{"capacity": "1M"}, "set format: qcow2"},
		{"x.VMDK", args{"xml": "<volume><capacity unit='M'>1</capacity></volume>"}, "set format: vmdk"},
		{"x.qcow2", args{"clone_source": "raw"}, "would be raw"},
		{"x.qcow2", args{"upload": raw}, "is raw"},
		{"x", args{"upload": cloud + ".gz"}, "compressed with gzip"},
		{"x", args{"upload": cloud + ".ova"}, "tar archive"},
		{"x", page, "HTML page"},
		{"x", upload("denied.img", []byte(`<?xml version="1.0"?><Error><Code>AccessDenied</Code></Error>`)), "error message"},
		{"x", upload("plain.img", []byte("404: Not Found")), "error message"},
		{"x", upload("noise.qcow2", noise(4096)), "no qcow2 image"},
		{"x", upload("half.qcow2", read(t, cloud)[:mib/2]), "end is missing"},
	} {
		harness.Refuses(t, p.present(c.name, c.options), p.content, c.cause)
	}
	p.present("x.qcow2", args{"upload": cloud + ".gz"}).InCheckMode().Fails(t, "gzip")

	p.present("x.qcow2", args{"capacity": "1M", "format": "raw"}).OK(t)
	harness.Unchanged(t, p.present("x.qcow2", args{"capacity": "1M"}), p.content)
	p.present("page", page).With(args{"format": "raw"}).OK(t)
	assert.Equal(t, read(t, page["upload"].(string)), read(t, p.path("page")))
	// Fedora CoreOS and Flatcar take their settings from such a volume.
	p.present("web.ign", upload("config", []byte(`{"ignition": {"version": "3.4.0"}}`))).OK(t)
}

func TestSafetyOnlyTheVolumeThatWasMeantGoes(t *testing.T) {
	p := shared(t).pool().started()
	p.put("disk")
	p.put("other")
	for cause, options := range map[string]args{
		"unclear which": {"xml": "<volume><name>other</name></volume>"}, "the key": {"xml": "<volume><key>/srv/elsewhere/disk</key></volume>"},
		"name is blank": {"name": "", "xml": "<volume><name>disk</name></volume>"}, "pool is blank": {"pool": ""},
	} {
		harness.Refuses(t, p.absent("disk").With(options), p.content, cause)
	}
}

func TestSafetyNoResultShowsWhatASeedHolds(t *testing.T) {
	p, secret := shared(t).pool().started(), faults.KnownBytes()
	seed := func(config any) harness.Task {
		task := p.present("seed", args{"cloudinit_config": config})
		task.Verbosity = 4
		return task
	}
	for _, task := range []harness.Task{
		seed(args{"USERDATA": args{"runcmd": []string{"join " + secret}}, "METADATA": "a: " + secret, "NETWORK_CONFIG": args{"wifi": secret}}),
		seed(args{"USERDATA": "#!/bin/sh\njoin " + secret}), seed("USERDATA " + secret), seed([]string{secret}), seed(`{"USERDATA": "` + secret),
		seed(args{"USERDATA": secret}).With(args{"no_such_option": 1}), seed(args{"USERDATA": secret}).With(args{"pool": "none"}),
	} {
		assert.NotContains(t, task.InCheckMode().Run(t).String()+task.Run(t).String(), secret)
	}
	require.Contains(t, seedFile(t, p.path("seed"), "user-data"), secret)
	info, err := os.Stat(p.path("seed"))
	require.NoError(t, err)
	assert.Equal(t, os.FileMode(0o600), info.Mode().Perm())

	assert.NotContains(t, p.seedTask("other").InCheckMode().OK(t).String(), secret)
	assert.Contains(t, p.seedTask("other").With(args{"reveal": true}).InCheckMode().OK(t).String(), secret)
	harness.Unchanged(t, seed(args{"USERDATA": "(hidden)"}), p.content)
	for _, placeholder := range []any{"(hidden)", args{"password": "********"}} {
		harness.Refuses(t, p.present("fresh", args{"cloudinit_config": args{"USERDATA": placeholder}}), p.content, "placeholder")
	}
	harness.Refuses(t, seed(args{"USERDATA": args{"password": "********"}}), p.content, "placeholder")
}

func TestSafetyASeedWithFilesThatTheTaskCannotMakeIsKept(t *testing.T) {
	p, dir := shared(t).pool().started(), t.TempDir()
	for _, name := range []string{"user-data", "meta-data", "vendor-data"} {
		write(t, filepath.Join(dir, name), []byte("# "+name))
	}
	run(t, "genisoimage", "-quiet", "-V", "cidata", "-J", "-r", "-o", p.path("seed"), dir)
	harness.Blocked(t, p.seedTask("new"), p.content, "vendor-data")
}

func TestSafetyNoResultShowsTheCredentialsOfABackingImage(t *testing.T) {
	t.Parallel()
	p, secret := private(t).pool().started(), faults.KnownBytes()
	// Nothing opens these images, so nothing connects to their servers.
	p.overlay("web.qcow2", "https://admin:"+secret+"@images.invalid/base.img")
	p.overlay("ceph.qcow2", "rbd:images/base:id=admin:key="+secret+":mon_host=ceph.invalid")
	listed := p.volume("", args{"command": "list_volumes"}).OK(t).String()
	assert.Regexp(t, "ceph.invalid.*images.invalid", listed)
	assert.NotContains(t, listed, secret)
}
