package ansible

import (
	"fmt"
	"io/fs"
	"net"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/brisk-virt/brisk.virt/tests/harness"
	"github.com/brisk-virt/brisk.virt/tests/lab"
)

// shells returns the programs that are /bin/sh on common systems.
func shells(t *testing.T) []string {
	t.Helper()
	var found []string
	for _, name := range []string{"dash", "bash", "busybox"} {
		if lab.Program(name) == "" {
			lab.LeaveOut(t, name)
			continue
		}
		sh := filepath.Join(t.TempDir(), "sh")
		require.NoError(t, os.Symlink(lab.Program(name), sh))
		found = append(found, sh)
	}
	return found
}

func TestTextStaysText(t *testing.T) {
	lab.BeyondQuickTier(t)
	eachAnsible(t, func(t *testing.T, ansible lab.Ansible) {
		target := sshHost(lab.SSH(t))
		text := fmt.Sprintf("' \" \\ \\n $(touch %[1]s/ran) `touch %[1]s/ran` $HOME ! é 日本 🙂\n\nEOF\n\t\r\n", target.home) +
			`<<INCLUDE_ANSIBLE_MODULE_JSON_ARGS>> "<<ANSIBLE_VERSION>>" syslog.LOG_USER WANT_JSON from ansible.module_utils.basic ` +
			strings.Repeat("long ", 30_000) + "end"

		var inventory strings.Builder
		var names []string
		for _, shell := range shells(t) {
			for _, pipelining := range []string{"true", "false"} {
				if testing.Short() && pipelining == "false" {
					continue
				}
				name := newInstanceName()
				names = append(names, name)
				target.vars["ansible_sh_interpreter"], target.vars["brisk_virt_pipelining"] = shell, pipelining
				target.vars["brisk_virt_cache_dir"] = "~/" + name
				inventory.WriteString(target.line(name))
			}
		}
		target.ok(t, harness.Play{
			Ansible: ansible, Inventory: inventory.String(), Vars: vars{"text": text},
			Args: []string{"--limit=!target"}, Env: []string{"ANSIBLE_SYSLOG_FACILITY=LOG_LOCAL0"},
			Text: playOf(`{brisk.virt.lxd_container: {name: "{{ inventory_hostname }}", url: "{{ url }}",
 state: present, source: {type: none}, config: {user.text: "{{ text }}"}}}`),
		})
		for _, name := range names {
			got := readInstance(t, name).Config["user.text"]
			assert.Equal(t, text[:300], got[:min(300, len(got))])
			assert.Equal(t, len(text), len(got))
		}
		assert.NoFileExists(t, target.home+"/ran")
	})
}

func TestThroughAnsibleLeavesArgumentsAlone(t *testing.T) {
	t.Parallel()
	config := vars{"user.template": "{{ a }} {% b %}", "user.word": "yes", "user.digits": "010", "user.number": 7.0}
	args := vars{"name": "never-made", "url": lab.LXD(t).URL(), "source": "busybox", "config": config}
	result := harness.Result(harness.ThroughAnsible(t, "lxd_container", args, true, nil))
	assert.True(t, result.Changed())
	assert.Equal(t, config, result.At("invocation", "module_args", "config"))
	assert.Equal(t, "started", result.At("diff", "after", "state"))

	args["project"] = "missing"
	assert.Contains(t, harness.Result(harness.ThroughAnsible(t, "lxd_container", args, true, nil)).Warnings(), "missing")
	assert.True(t, harness.Result(harness.ThroughAnsible(t, "lxd_container", args, false, nil)).Failed())
}

// sighting is what the process table shows of a module while it runs.
type sighting struct {
	stdin string
	// arguments and environment are those of the module and of every process above it.
	arguments, environment string
}

var parentLine = regexp.MustCompile(`PPid:\s*(\d+)`)

// watchCallers returns a socket that looks at each caller and then hangs up.
func watchCallers(t *testing.T) (url string, sightings chan sighting) {
	t.Helper()
	socket := filepath.Join(lab.SharedDir(t, "socket"), "unix.socket")
	listener, err := net.ListenUnix("unix", &net.UnixAddr{Name: socket})
	require.NoError(t, err)
	t.Cleanup(func() { _ = listener.Close() })
	sightings = make(chan sighting, 1000)
	go func() {
		for conn, err := listener.AcceptUnix(); err == nil; conn, err = listener.AcceptUnix() {
			raw, _ := conn.SyscallConn()
			_ = raw.Control(func(fd uintptr) {
				if peer, err := syscall.GetsockoptUcred(int(fd), syscall.SOL_SOCKET, syscall.SO_PEERCRED); err == nil {
					sightings <- lookAt(strconv.Itoa(int(peer.Pid)))
				}
			})
			_ = conn.Close()
		}
	}()
	return "unix:" + socket, sightings
}

func lookAt(pid string) (seen sighting) {
	seen.stdin, _ = os.Readlink("/proc/" + pid + "/fd/0")
	for pid != strconv.Itoa(os.Getpid()) && pid != "1" {
		status, err := os.ReadFile("/proc/" + pid + "/status")
		if err != nil {
			break
		}
		arguments, _ := os.ReadFile("/proc/" + pid + "/cmdline")
		environment, _ := os.ReadFile("/proc/" + pid + "/environ")
		seen.arguments += string(arguments)
		seen.environment += string(environment)
		pid = string(parentLine.FindSubmatch(status)[1])
	}
	return seen
}

func TestSecretsStayOutOfSight(t *testing.T) {
	eachAnsible(t, func(t *testing.T, ansible lab.Ansible) {
		const marker = "marker-of-a-secret"
		target := sshHost(lab.SSH(t))
		watched, sightings := watchCallers(t)
		task := func(url, settings string) string {
			// The arguments are larger than a pipe holds, so that even a new bash would write a here-document to disk.
			return fmt.Sprintf(`{brisk.virt.lxd_container: {name: never-made, state: absent, url: %q, trust_password: "{{ secret }}",
 description: "{{ 'x' * 100000 }}"}, vars: {%s}, ignore_errors: true}`, url, settings)
		}
		tasks := []string{task(lab.LXD(t).URL(), "brisk_virt_pipelining: false"), task("unix:/nonexistent", "brisk_virt_pipelining: false")}
		for _, shell := range shells(t) {
			tasks = append(tasks, task(watched, "ansible_sh_interpreter: "+shell))
		}
		result := target.ok(t, harness.Play{Ansible: ansible, Text: playOf(tasks...), Vars: vars{"secret": marker}, Args: []string{"-vvvv"}})

		assert.Equal(t, "ok", result.Tasks[0].Status)
		assert.Equal(t, "ignored", result.Tasks[1].Status)
		assert.Zero(t, strings.Count(result.Output, marker))
		require.GreaterOrEqual(t, len(sightings), len(tasks)-2)
		for range len(sightings) {
			seen := <-sightings
			assert.Regexp(t, `^(pipe|socket):`, seen.stdin)
			assert.Positive(t, strings.Count(seen.environment, "BRISK_VIRT_BUILD"))
			assert.Zero(t, strings.Count(seen.arguments+seen.environment, marker))
		}
		require.NoError(t, filepath.WalkDir(target.home, func(path string, entry fs.DirEntry, err error) error {
			if err == nil && !entry.IsDir() {
				assert.Equal(t, cachedBinary(t, target.cache()), path, "nothing but the binary is left")
			}
			return err
		}))
	})
}

func TestEnvironmentArrivesWholeAndStaysOffCommandLines(t *testing.T) {
	const marker = "marker-of-a-secret"
	const value = marker + " ' \" \\ $HOME `id` é\nline two"
	check := func(t *testing.T, ansible lab.Ansible) {
		watched, sightings := watchCallers(t)
		task := fmt.Sprintf(`{brisk.virt.lxd_info: {url: %q}, environment: {PROXMOX_PASSWORD: "{{ secret }}"}, ignore_errors: true}`, watched)
		sshHost(lab.SSH(t)).ok(t, harness.Play{Ansible: ansible, Text: playOf(task), Vars: vars{"secret": value}})
		require.NotEmpty(t, sightings)
		seen := <-sightings
		assert.Contains(t, seen.environment, "PROXMOX_PASSWORD="+value+"\x00")
		assert.Contains(t, seen.arguments, "brisk-virt-")
		assert.NotContains(t, seen.arguments, marker)
		assert.NotContains(t, seen.arguments, "launcher", "the launcher and the arguments are in no file")
	}
	t.Parallel()
	t.Run("ssh", func(t *testing.T) { eachAnsible(t, check) })
	t.Run("mitogen", func(t *testing.T) { eachMitogen(t, check) })
}
