package ansible

import (
	"debug/elf"
	"debug/macho"
	"encoding/json"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/brisk-virt/brisk.virt/tests/harness"
	"github.com/brisk-virt/brisk.virt/tests/lab"
)

const installedAt = "/ansible_collections/brisk/virt"

func command(t *testing.T, dir string, args ...string) string {
	t.Helper()
	var problems strings.Builder
	cmd := exec.Command(args[0], args[1:]...)
	cmd.Dir, cmd.Stderr = dir, &problems
	output, err := cmd.Output()
	require.NoError(t, err, "%s: %s", args, &problems)
	return string(output)
}

// copySource copies the checkout, with what is not committed yet and without what was built.
func copySource(t *testing.T) string {
	t.Helper()
	dir := lab.SharedDir(t, "source")
	entries, err := os.ReadDir(lab.Root())
	require.NoError(t, err)
	for _, entry := range entries {
		if name := entry.Name(); name != "build" && name != "dist" && !strings.HasPrefix(name, ".") {
			command(t, lab.Root(), "cp", "-R", name, dir)
		}
	}
	return dir
}

func gitURL(t *testing.T) string {
	t.Helper()
	lab.Need(t, lab.Program("git") != "", "git")
	dir := copySource(t)
	command(t, dir, "sh", "-ec", `export GIT_CONFIG_GLOBAL=/dev/null; git init -q; git add .
		git -c user.name=test -c user.email=test@example.com commit -qm source`)
	return "git+file://" + dir
}

// goEnv lets Go, under another home, use this user's downloads and build cache.
func goEnv(t *testing.T) (env []string) {
	t.Helper()
	for _, name := range []string{"GOCACHE", "GOMODCACHE", "GOPATH", "GOPROXY", "GOSUMDB", "GOTOOLCHAIN"} {
		env = append(env, name+"="+strings.TrimSpace(command(t, lab.Root(), "go", "env", name)))
	}
	return env
}

// converge has play start a real container and then find nothing to do.
func converge(t *testing.T, target host, play harness.Play) harness.PlayResult {
	t.Helper()
	name := newInstanceName()
	task := fmt.Sprintf(`{brisk.virt.lxd_container: {name: %s, source: busybox, url: "{{ url }}"}}`, name)
	play.Text = playOf(task, task)
	result := target.ok(t, play)
	assert.Equal(t, 1, result.Changed, result.Output)
	assert.Equal(t, "Running", readInstance(t, name).Status)
	return result
}

func TestInstallFromRequirements(t *testing.T) {
	eachAnsible(t, func(t *testing.T, ansible lab.Ansible) {
		requirements := writeFile(t, t.TempDir()+"/requirements.yml", "collections: [{type: file, name: "+harness.Tarball(t)+"}]", 0o644)
		collections := harness.InstallFrom(t, ansible, "-r", requirements)
		assert.Contains(t, succeeds(t, ansible, collections, "", "ansible-galaxy", "collection", "verify", "--offline", "brisk.virt"), "Successfully verified")
		converge(t, localHost(t), harness.Play{Ansible: ansible, Collections: collections})
	})
}

func TestInstallFromGit(t *testing.T) {
	lab.Slow(t)
	url := gitURL(t)
	eachAnsible(t, func(t *testing.T, ansible lab.Ansible) {
		collections, target := harness.InstallFrom(t, ansible, url), localHost(t)
		assert.NoDirExists(t, collections+installedAt+"/tests")
		assert.Regexp(t, "`go` is not on the PATH.*install Go.*make dist",
			target.fails(t, harness.Play{Ansible: ansible, Collections: collections, Mounts: hiding("go")}))

		result := target.ok(t, harness.Play{Ansible: ansible, Collections: collections, Env: goEnv(t), Inventory: target.line("fork[2:4]")})
		assert.Equal(t, 1, strings.Count(result.Output, "building the binary"), result.Output)

		// The controller keeps what it built, so the next target needs no Go.
		converge(t, target, harness.Play{
			Ansible: ansible, Collections: collections, Mounts: hiding("go"), Vars: vars{"brisk_virt_cache_dir": "~/next"},
		})
		cachedBinary(t, userCache(target.home+"/next"))
	})
}

func TestRelease(t *testing.T) {
	lab.Slow(t)
	t.Parallel()
	lab.Need(t, lab.Program("xz") != "", "xz")
	dist := func(source string) string {
		return strings.TrimSpace(command(t, source, "env", "PLATFORMS=", "go", "run", "./collection", "dist", "-o", lab.SharedDir(t, "dist")))
	}
	tarball := dist(lab.Root())
	unpacked := lab.SharedDir(t, "release")
	command(t, unpacked, "tar", "-xzf", tarball)

	t.Run("is reproducible", func(t *testing.T) {
		t.Parallel()
		digest := func(path string) string { return command(t, filepath.Dir(path), "sha256sum", filepath.Base(path)) }
		assert.Equal(t, digest(tarball), digest(dist(copySource(t))))
	})
	t.Run("has each platform's binary", func(t *testing.T) {
		t.Parallel()
		checkBinaries(t, unpacked)
	})
	t.Run("has the licences", func(t *testing.T) {
		t.Parallel()
		checkLicences(t, unpacked)
	})
	t.Run("runs", func(t *testing.T) {
		eachAnsible(t, func(t *testing.T, ansible lab.Ansible) {
			collections := harness.InstallFrom(t, ansible, tarball)
			result := converge(t, sshHost(lab.SSH(t)), harness.Play{Ansible: ansible, Collections: collections, Args: []string{"-vvv"}})
			assert.Equal(t, 1, strings.Count(result.Output, "xz -dc"))

			result = launcherHost(t).ok(t, harness.Play{Ansible: ansible, Collections: collections, Mounts: hiding("xz"), Args: []string{"-vvv"}})
			assert.Equal(t, 1, strings.Count(result.Output, "gzip -dc"))
		})
	})
}

func checkBinaries(t *testing.T, release string) {
	t.Helper()
	unpack := func(platform string) string {
		packed := filepath.Join(release, "binaries", platform, "brisk-virt.xz")
		assert.LessOrEqual(t, len(readFile(t, packed)), 7_000_000, "what a cold cache is sent")
		return writeFile(t, filepath.Join(t.TempDir(), "brisk-virt"), command(t, release, "xz", "-dc", packed), 0o755)
	}
	darwin, err := macho.Open(unpack("darwin-arm64"))
	require.NoError(t, err)
	assert.Equal(t, macho.CpuArm64, darwin.Cpu)
	require.NoError(t, darwin.Close())
	amd64, err := elf.Open(unpack("linux-amd64"))
	require.NoError(t, err)
	assert.Equal(t, elf.EM_X86_64, amd64.Machine)
	assert.Nil(t, amd64.Section(".interp"), "it must be static")
	require.NoError(t, amd64.Close())

	lab.Need(t, lab.Program("qemu-aarch64") != "", "qemu-user")
	arm64, name := unpack("linux-arm64"), newInstanceName()
	task := harness.Task{Module: "lxd_container", Args: vars{"name": name, "source": "busybox", "url": lab.LXD(t).URL()}}
	args := writeFile(t, t.TempDir()+"/args", string(task.Input(t)), 0o600)
	for _, changed := range []bool{true, false} {
		var result harness.Result
		require.NoError(t, json.Unmarshal([]byte(command(t, release, "env", "HOME="+t.TempDir(), lab.Program("qemu-aarch64"), arm64, args)), &result))
		assert.Equal(t, changed, result.Changed(), result)
	}
	assert.Equal(t, "Running", readInstance(t, name).Status)
}

func checkLicences(t *testing.T, release string) {
	t.Helper()
	linked := command(t, lab.Root(), "go", "list", "-deps", "-f", "{{with .Module}}{{if not .Main}}{{.Path}}{{end}}{{end}}", "./modules/cmd/brisk-virt")
	for _, dependency := range append(strings.Fields(linked), "go") {
		assert.DirExists(t, filepath.Join(release, "licenses", dependency))
	}
	require.NoError(t, filepath.WalkDir(release+"/licenses", func(path string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			assert.Zero(t, strings.Count(readFile(t, path), "GNU AFFERO"), "%s: an AGPL package is linked", path)
		}
		return err
	}))
}
