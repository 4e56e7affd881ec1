package ansible

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/brisk-virt/brisk.virt/tests/harness"
	"github.com/brisk-virt/brisk.virt/tests/lab"
)

func TestTruncatedBinaryIsReplaced(t *testing.T) {
	t.Parallel()
	target := launcherHost(t)
	target.ok(t, harness.Play{})
	path := cachedBinary(t, target.cache())
	whole := readFile(t, path)
	for _, size := range []int{0, len(whole) - 1} {
		require.NoError(t, os.Truncate(path, int64(size)))
		target.ok(t, harness.Play{})
		assert.Equal(t, len(whole), len(readFile(t, cachedBinary(t, target.cache()))))
	}
}

func TestUpgradeKeepsTheNewestThreeBinaries(t *testing.T) {
	t.Parallel()
	target := launcherHost(t)
	hoursOld := map[string]time.Duration{
		"brisk-virt-a-Linux-x86_64.1": 3, "brisk-virt-b-Linux-x86_64.1": 2, "brisk-virt-c-Linux-x86_64.1": 1,
		".part.abandoned": 2, ".part.growing": 0, "notes": 9,
	}
	for name, hours := range hoursOld {
		then := time.Now().Add(-hours * time.Hour)
		require.NoError(t, os.Chtimes(writeFile(t, filepath.Join(target.cache(), name), "\n", 0o700), then, then))
	}
	target.ok(t, harness.Play{})
	for name := range hoursOld {
		err := os.Remove(filepath.Join(target.cache(), name))
		assert.Equal(t, name == "brisk-virt-a-Linux-x86_64.1" || name == ".part.abandoned", os.IsNotExist(err), name)
	}
	cachedBinary(t, target.cache())
}

func TestFileThatOthersCouldReplaceIsNotRun(t *testing.T) {
	t.Parallel()
	lab.Need(t, os.Geteuid() == 0, "root")
	filled := launcherHost(t)
	filled.ok(t, harness.Play{})
	name, _, _ := strings.Cut(filepath.Base(cachedBinary(t, filled.cache())), ".")
	const standIn = "#!/bin/sh\necho '{\"stand_in\": true}'\n"
	up := filepath.Dir

	// Each case is a host with a cache of its own, where a stand-in has the binary's name.
	cases := map[string]struct {
		expose  func(file string) error
		outcome string
	}{
		"private":         {func(string) error { return nil }, "run"},
		"sticky_parent":   {func(file string) error { return os.Chmod(up(up(file)), os.ModeSticky|0o777) }, "run"},
		"foreign_file":    {func(file string) error { return os.Chown(file, nobody, 0) }, "replaced"},
		"writable_file":   {func(file string) error { return os.Chmod(file, os.ModeSticky|0o707) }, "replaced"},
		"linked_file":     {func(file string) error { return replaceByLink(file, up(up(file))+"/file") }, "replaced"},
		"foreign_folder":  {func(file string) error { return os.Chown(up(file), nobody, 0) }, "refused"},
		"writable_folder": {func(file string) error { return os.Chmod(up(file), 0o770) }, "refused"},
		"linked_folder":   {func(file string) error { return replaceByLink(up(file), up(up(file))+"/other") }, "refused"},
		"foreign_parent":  {func(file string) error { return os.Chown(up(up(file)), nobody, 0) }, "refused"},
		"writable_parent": {func(file string) error { return os.Chmod(up(up(file)), 0o757) }, "refused"},
	}
	var inventory strings.Builder
	for hostName, c := range cases {
		target := launcherHost(t)
		target.vars["brisk_virt_cache_dir"] = target.home
		require.NoError(t, c.expose(writeFile(t, fmt.Sprintf("%s/%s.%d", userCache(target.home), name, len(standIn)), standIn, 0o700)))
		inventory.WriteString(target.line(hostName))
	}
	result := filled.run(t, harness.Play{Inventory: inventory.String(), Args: []string{"--limit=!target"}})
	require.Len(t, result.Tasks, len(cases), result.Output)
	for _, task := range result.Tasks {
		outcome := "replaced"
		if task.Result["stand_in"] == true {
			outcome = "run"
		} else if task.Status != "ok" {
			outcome = "refused"
			assert.Regexp(t, `brisk-virt-0 could be changed by another user; set the variable brisk_virt_cache_dir`, task.Result["msg"])
		}
		assert.Equal(t, cases[task.Host].outcome, outcome, task.Host)
	}
}

func replaceByLink(path, movedTo string) error {
	if err := os.Rename(path, movedTo); err != nil {
		return err
	}
	return os.Symlink(movedTo, path)
}

func TestUnusableHome(t *testing.T) {
	t.Parallel()
	for options, reason := range map[string]string{"noexec": "is mounted noexec", "ro": "cannot be created"} {
		t.Run(options, func(t *testing.T) {
			t.Parallel()
			target, home := launcherHost(t), lab.SharedDir(t, "unusable")
			mounts, varTmp := privateVarTmp(t)
			mounts += fmt.Sprintf("mount -t tmpfs -o mode=755,%s home %s", options, home)
			inHome := withKeyword(idleTask, "environment: {HOME: "+home+"}")

			msg := target.fails(t, harness.Play{Mounts: mounts, Text: playOf(inHome, withKeyword(inHome, "vars: {brisk_virt_cache_dir: '~'}"))})
			cachedBinary(t, userCache(varTmp))
			assert.Contains(t, msg, userCache(home)+" "+reason+"; set the variable brisk_virt_cache_dir")
		})
	}
}

func TestFullDisk(t *testing.T) {
	eachAnsible(t, func(t *testing.T, ansible lab.Ansible) {
		dir := lab.SharedDir(t, "full")
		result := launcherHost(t).ok(t, harness.Play{
			Ansible: ansible, Mounts: "mount -t tmpfs -o mode=755,size=1m full " + dir, Vars: vars{"brisk_virt_cache_dir": dir},
			Text: playOf(withKeyword(idleTask, "ignore_errors: true"), "{name: left, raw: find "+dir+" -type f}"),
		})
		assert.Regexp(t, `cannot store the binary \(\d+ MiB\) in `+dir+`.*No space left on device; free some space or set`, result.Task(t, "idle")["msg"])
		assert.Empty(t, result.Task(t, "left")["stdout"])
	})
}

// hiding returns mounts under which these programs cannot be run.
func hiding(programs ...string) (mounts string) {
	for _, program := range programs {
		mounts += fmt.Sprintf(`for dir in $(echo "$PATH" | tr : " ") /usr/bin /bin; do [ ! -f "$dir/%[1]s" ] || mount --bind /dev/null "$dir/%[1]s"; done`+"\n", program)
	}
	return mounts
}

func TestTargetWithoutADecompressor(t *testing.T) {
	t.Parallel()
	target := launcherHost(t)
	result := target.ok(t, harness.Play{Mounts: hiding("gzip", "xz"), Args: []string{"-vvv"}})
	assert.Zero(t, strings.Count(result.Output, " -dc"))
	cachedBinary(t, target.cache())
}

func TestTaskWithANarrowPath(t *testing.T) {
	t.Parallel()
	target := launcherHost(t)
	target.ok(t, harness.Play{Text: playOf(withKeyword(idleTask, "environment: {PATH: /nonexistent}"))})
	cachedBinary(t, target.cache())
}

func TestTargetWithoutProc(t *testing.T) {
	t.Parallel()
	target := launcherHost(t)
	target.ok(t, harness.Play{Vars: vars{"brisk_virt_cache_dir": target.home}})
	first, err := os.Stat(cachedBinary(t, userCache(target.home)))
	require.NoError(t, err)

	// As on macOS, the launcher must then ask id and uname, and arrive at the same file.
	shell := writeFile(t, t.TempDir()+"/sh", "#!/bin/sh\nexec unshare --mount sh -c 'mount -t tmpfs none /proc && exec sh'\n", 0o755)
	target.ok(t, harness.Play{Mounts: ":", Vars: vars{"brisk_virt_cache_dir": target.home, "ansible_sh_interpreter": shell}})
	second, err := os.Stat(cachedBinary(t, userCache(target.home)))
	require.NoError(t, err)
	assert.True(t, os.SameFile(first, second))
}

func TestUnsupportedPlatform(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	task := withKeyword(idleTask, "environment: {PATH: "+dir+"}")
	writeFile(t, dir+"/uname", "#!/bin/sh\necho FreeBSD riscv64\n", 0o755)
	msg := launcherHost(t).fails(t, harness.Play{Text: playOf(task), Mounts: "mount -t tmpfs none /proc/sys/kernel"})
	assert.Regexp(t, "no binary for freebsd-riscv64.*only for .*`make dist PLATFORMS=freebsd/riscv64`", msg)
}

func TestDamagedPackageIsNotCached(t *testing.T) {
	t.Parallel()
	collections := harness.InstallFrom(t, lab.AnyAnsible(t), harness.Tarball(t))
	index := collections + installedAt + "/binaries/index.json"
	writeFile(t, index, strings.Replace(readFile(t, index), `"sha256": "`, `"sha256": "0`, 1), 0o644)
	target := launcherHost(t)
	assert.Contains(t, target.fails(t, harness.Play{Collections: collections}), "wrong checksum")
	left, err := os.ReadDir(target.cache())
	require.NoError(t, err)
	assert.Empty(t, left)
}

func TestCacheFolderSetting(t *testing.T) {
	t.Parallel()
	target := launcherHost(t)
	awkward := target.home + `/it's "$(a)" \ é*`
	target.ok(t, harness.Play{Vars: vars{"brisk_virt_cache_dir": awkward + "/ "}})
	cachedBinary(t, userCache(awkward))
}

func TestBadSettingsAreNamed(t *testing.T) {
	t.Parallel()
	var tasks []string
	settings := []string{"brisk_virt_cache_dir: cache", `brisk_virt_cache_dir: "~/a\nb"`, "brisk_virt_pipelining: sometimes"}
	for _, setting := range settings {
		tasks = append(tasks, withKeyword(idleTask, "ignore_errors: true, vars: {"+setting+"}"))
	}
	for i, task := range launcherHost(t).ok(t, harness.Play{Text: playOf(tasks...)}).Tasks {
		name, _, _ := strings.Cut(settings[i], ":")
		assert.Regexp(t, name+" is '.*'; it must be", task.Result["msg"])
	}
}
