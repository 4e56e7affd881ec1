package proxmox_test

import (
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/brisk-virt/brisk.virt/tests/harness"
	"github.com/brisk-virt/brisk.virt/tests/pvesim"
)

const imageURL = "https://images.example.org/daily/cloud.qcow2?token=1"

func sha256Of(data string) args {
	return args{"checksum_algorithm": "sha256", "checksum": fmt.Sprintf("%X  cloud.qcow2\n", sha256.Sum256([]byte(data)))}
}

func localFile(t *testing.T, name, data string) string {
	path := filepath.Join(t.TempDir(), name)
	require.NoError(t, os.WriteFile(path, []byte(data), 0o600))
	return path
}

func (c cluster) image(options args) harness.Task {
	return c.task("template", args{"node": "n2", "storage": "nfs", "content_type": "import"}).With(options)
}

// files maps the ids of the volumes that are no guest's disks to their data.
func (c cluster) files() map[string]string {
	files := map[string]string{}
	for _, v := range c.Cluster().Volumes {
		if v.Owner == 0 {
			files[v.ID] = v.Data
		}
	}
	return files
}

func TestUploadAndRemoval(t *testing.T) {
	c := start(t, pvesim.Stopped)
	const stored = "nfs:import/my_cloud_1__.qcow2"
	task := c.image(args{"src": localFile(t, "my cloud+1é.qcow2", "first")})
	assert.Equal(t, stored, c.converges(task)["volid"])
	c.unchanged(task.With(args{"src": "/gone/my cloud+1é.qcow2"}))

	task = task.With(args{"src": localFile(t, "my cloud+1é.qcow2", "second")})
	assert.Contains(t, c.unchanged(task).Warnings(), "set force")
	harness.Blocked(t, task.With(sha256Of("second")), c.State, "does not have the checksum")
	c.refuses(task.With(sha256Of("third")).With(args{"force": true}), "checksum mismatch")
	c.InjectTask(pvesim.TaskFault{Type: "imgcopy", Error: "no space left"})
	task.With(args{"force": true}).Fails(t, "no space left")
	assert.Equal(t, map[string]string{stored: "first"}, c.files())
	c.converges(task.With(sha256Of("second")).With(args{"force": true}))
	assert.Equal(t, map[string]string{stored: "second"}, c.files())

	c.converges(task.With(args{"state": "absent"}))
	assert.Empty(t, c.files())
}

func TestDownloadKeepsTheOldFileUntilTheNewIsWhole(t *testing.T) {
	c := start(t, pvesim.Stopped)
	c.AddURL(imageURL, "first")
	task := c.image(args{"url": imageURL})
	c.converges(task.With(sha256Of("first")))
	assert.Contains(t, c.lacking(task.With(sha256Of("other")), "Sys.AccessNetwork", "Sys.Modify").OK(t).Warnings(), "Sys.AccessNetwork on /nodes/n2")

	task = task.With(args{"force": true})
	c.refuses(task.With(args{"url": "https://images.example.org/cloud.qcow2"}), "download failed")
	c.refuses(task.With(sha256Of("second")), "checksum mismatch")
	c.AddURL(imageURL, "second")
	c.Inject(pvesim.Fault{Match: "download-url", Skip: 1, Status: 500, Message: "no space left"})
	assert.True(t, task.Fails(t, "whole as nfs:import/brisk-new-cloud.qcow2").Changed())
	assert.Equal(t, map[string]string{"nfs:import/brisk-new-cloud.qcow2": "second"}, c.files())
	c.converges(task.With(sha256Of("second")))
	c.AddURL(imageURL, "third")
	assert.Equal(t, []string{"replace"}, c.converges(task.With(sha256Of("third"))).Actions())
	assert.Equal(t, map[string]string{"nfs:import/cloud.qcow2": "third"}, c.files())
}

func TestFileThatWasCopiedInUnderItsOwnName(t *testing.T) {
	c := start(t, pvesim.Stopped)
	const address = "https://images.example.org/a+b.qcow2"
	c.AddVolume(pvesim.Volume{ID: "nfs:import/a+b.qcow2", Size: 3, Data: "old"})
	c.AddURL(address, "new")
	task := c.image(args{"url": address})
	assert.Equal(t, "nfs:import/a+b.qcow2", c.unchanged(task)["volid"])
	assert.Equal(t, "nfs:import/a_b.qcow2", c.converges(task.With(sha256Of("new")).With(args{"force": true}))["volid"])
	assert.Equal(t, map[string]string{"nfs:import/a+b.qcow2": "old", "nfs:import/a_b.qcow2": "new"}, c.files())
}

func TestAppliance(t *testing.T) {
	c := start(t, pvesim.Stopped)
	c.AddAppliance("alpine-3.tar.xz")
	task := c.task("template", args{"storage": "nfs", "template": "alpine-3.tar.xz", "force": true})
	c.refuses(task.With(sha256Of("another file")), "checksum mismatch")
	c.refuses(task.With(args{"checksum_algorithm": "sha512", "checksum": strings.Repeat("0", 128)}), "lists another checksum")
	c.converges(task)
	harness.Lacks(t, task.With(args{"template": "alpine-2.tar.xz"}), c.State, "no such appliance")
}

func TestTemplateRefusals(t *testing.T) {
	c := start(t, pvesim.Stopped)
	c.AddStorage(pvesim.Storage{Name: "local", File: true})
	c.AddImage("nfs:iso/setup.iso", pvesim.MiB)
	c.Update(100, config{"ide2": "nfs:iso/setup.iso,media=cdrom"})
	upload, eject := c.image(args{"src": localFile(t, "a.qcow2", "data")}), c.image(args{"content_type": "iso", "template": "setup.iso", "state": "absent"})
	for phrase, task := range map[string]harness.Task{
		"must end in one of .qcow2": c.image(args{"src": localFile(t, "noble.img", "data")}),
		"no such file":              c.image(args{"src": "/gone/a.qcow2"}),
		"is empty":                  c.image(args{"src": localFile(t, "a.qcow2", "")}),
		"is not for such content":   upload.With(args{"storage": "lvm"}),
		"give node":                 upload.With(args{"storage": "local", "node": nil}),
		"64 hexadecimal digits":     upload.With(args{"checksum": "abc", "checksum_algorithm": "sha256"}),
		"in use by VM 100 (web)":    eject,
		"Datastore.AllocateTemplate on /storage/nfs": c.lacking(upload, "Datastore.AllocateTemplate"),
		"(/nodes/n2, Sys.AccessNetwork)":             c.lacking(c.image(args{"url": imageURL}), "Sys.AccessNetwork", "Sys.Modify"),
	} {
		c.refuses(task, phrase)
	}
	c.converges(eject.With(args{"force": true}))
}

func TestTheFirstCopyOfAReplacementStaysInADrive(t *testing.T) {
	c := start(t, pvesim.Stopped)
	const staged = "nfs:iso/brisk-new-setup.iso"
	c.AddImage(staged, pvesim.MiB)
	c.Update(100, config{"ide2": staged + ",media=cdrom"})
	task := c.image(args{"content_type": "iso", "src": localFile(t, "setup.iso", "new")})
	harness.Blocked(t, task, c.State, staged, "VM 100 (web)")
	c.Update(100, nil, "ide2")
	c.converges(task)
	assert.Equal(t, map[string]string{"nfs:iso/setup.iso": "new"}, c.files())
}

func TestAnotherNodesCopyOfAnISOIsNotInUse(t *testing.T) {
	c := start(t, pvesim.Stopped)
	c.AddStorage(pvesim.Storage{Name: "local", File: true, Content: "iso"})
	for _, node := range []string{"n1", "n2"} {
		c.AddVolume(pvesim.Volume{ID: "local:iso/setup.iso", Node: node})
	}
	c.Update(100, config{"ide2": "local:iso/setup.iso,media=cdrom"})
	task := c.image(args{"storage": "local", "content_type": "iso", "template": "setup.iso", "state": "absent"})
	c.converges(task)
	harness.Blocked(t, task.With(args{"node": "n1"}), c.State, "VM 100")
}

func TestUploadStreams(t *testing.T) {
	c := start(t, pvesim.Stopped)
	size := 4 * pvesim.GiB
	if testing.Short() {
		size = 128 * pvesim.MiB
	}
	file := localFile(t, "large.raw", "sparse")
	require.NoError(t, os.Truncate(file, size))
	process := c.image(args{"src": file}).Start(t)
	// The figure that wait(2) gives would count the memory of this process too.
	peak := 0
	for ended := false; !ended; {
		status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", process.Process.Pid))
		if _, rest, found := strings.Cut(string(status), "VmHWM:"); found {
			_, _ = fmt.Sscan(rest, &peak)
		}
		select {
		case <-process.Done:
			ended = true
		case <-time.After(10 * time.Millisecond):
		}
	}
	require.True(t, process.Result(t).Changed(), process.Result(t).Msg())
	t.Logf("%d MiB took %d kB of memory", size/pvesim.MiB, peak)
	assert.Positive(t, peak)
	assert.Less(t, peak*1024, 50_000_000)
	assert.True(t, slices.ContainsFunc(c.Cluster().Volumes, func(v pvesim.Volume) bool { return v.ID == "nfs:import/large.raw" && v.Size == size }))
}
