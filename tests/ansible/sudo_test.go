package ansible

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/GehirnInc/crypt/sha512_crypt"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/brisk-virt/brisk.virt/tests/harness"
	"github.com/brisk-virt/brisk.virt/tests/lab"
)

const (
	password = "open sesame"
	// coldCommands counts the commands with an empty cache: the cache miss, the upload and the first task.
	coldCommands = 3
)

func (a accounts) file(name string) string { return filepath.Join(filepath.Dir(a.rootHome), name) }

func (a accounts) setSudoers(t *testing.T, text string) {
	writeFile(t, a.file("sudoers"), "Defaults !fqdn, !lecture, timestamp_timeout=0\n"+text, 0o440)
}

func (a accounts) setPasswords(t *testing.T) {
	hash, err := sha512_crypt.New().Generate([]byte(password), nil)
	require.NoError(t, err)
	writeFile(t, a.file("passwd"), strings.Replace(readFile(t, a.file("passwd")), ":*:", ":"+hash+":", 2), 0o644)
}

func commands(result harness.PlayResult) int { return strings.Count(result.Output, "SSH: EXEC") }

func TestSudoTakesOneCommandAndRunsAFailingTaskOnce(t *testing.T) {
	upToTheNewest(t, func(t *testing.T, ansible lab.Ansible) {
		machine := newAccounts(t)
		failing := `{brisk.virt.lxd_container: {name: x, state: sideways}}`
		result := machine.login(t, "nobody").run(t, harness.Play{
			Ansible: ansible, Mounts: machine.mounts, Text: playOf(idleTask, idleTask, failing), Args: []string{"--become", "-vvv"},
		})
		require.Len(t, result.Tasks, 3, result.Output)
		assert.Contains(t, result.Tasks[2].Result["msg"], "sideways")
		assert.Equal(t, coldCommands+2, commands(result), result.Output)
		assert.Equal(t, 3, withoutClient(result))
	})
}

func TestSudoWithAPassword(t *testing.T) {
	lab.Slow(t)
	upToTheNewest(t, func(t *testing.T, ansible lab.Ansible) {
		machine := newAccounts(t)
		machine.setPasswords(t)
		machine.setSudoers(t, "Defaults use_pty\nroot,nobody ALL=(ALL) ALL\n")
		target := machine.login(t, "nobody")
		play := harness.Play{
			Ansible: ansible, Mounts: machine.mounts, Text: playOf(idleTask, idleTask), Args: []string{"--become", "-vvv"},
			Vars: vars{"ansible_become_password": password},
		}
		assert.Equal(t, coldCommands+1, commands(target.ok(t, play)))
		assertPrivateTo(t, 0, machine.rootHome+"/.cache/brisk-virt")

		play.Vars["ansible_become_user"] = "nobody"
		localHost(t).ok(t, play)

		play.Vars = vars{"ansible_become_password": "wrong"}
		refused := target.run(t, play)
		assert.Contains(t, refused.Output, "Incorrect sudo password")
		assert.Equal(t, 1, commands(refused), "a second try could lock the account")
	})
}

func TestSudoThatNeedsATerminalIsTriedWithoutOneOnce(t *testing.T) {
	lab.Slow(t)
	upToTheNewest(t, func(t *testing.T, ansible lab.Ansible) {
		machine := newAccounts(t)
		machine.setPasswords(t)
		log := machine.file("sudo.log")
		machine.setSudoers(t, "Defaults requiretty, loglinelen=0, logfile="+log+"\nnobody ALL=(ALL) ALL\n")
		machine.login(t, "nobody").ok(t, harness.Play{
			Ansible: ansible, Mounts: machine.mounts, Text: playOf(idleTask, idleTask), Args: []string{"--become", "-vvv"},
			Vars: vars{"ansible_become_password": password},
		})
		assertPrivateTo(t, 0, machine.rootHome+"/.cache/brisk-virt")
		assert.Equal(t, 1, strings.Count(readFile(t, log), "no tty"))
	})
}

func TestSudoThatRefusesForAnotherReasonLeavesPipeliningOn(t *testing.T) {
	lab.Slow(t)
	upToTheNewest(t, func(t *testing.T, ansible lab.Ansible) {
		machine := newAccounts(t)
		const idle = `brisk.virt.lxd_container: {name: never-made, state: absent, url: "{{ url }}"}`
		result := machine.login(t, "nobody").run(t, harness.Play{
			Ansible: ansible, Mounts: machine.mounts, Args: []string{"--become", "-vvv"}, Vars: vars{"secret": "marker-of-a-secret"},
			Text: playOf(
				`{name: unknown user, `+idle+`, become_user: nosuch, ignore_errors: true}`,
				`{name: unknown group, `+idle+`, become_flags: -n -g nosuch, ignore_errors: true}`,
				`{name: fine, `+idle+`, environment: {PROXMOX_PASSWORD: "{{ secret }}"}}`),
		})
		require.Zero(t, result.Status, result.Output)
		assert.Contains(t, result.Task(t, "unknown group")["module_stdout"], "unknown group nosuch")
		assert.NotContains(t, result.Output, "marker-of-a-secret")
	})
}

func TestSudoThroughAShellFillsTheCache(t *testing.T) {
	lab.Slow(t)
	upToTheNewest(t, func(t *testing.T, ansible lab.Ansible) {
		for flags, pipelining := range map[string]bool{"-i": true, "-H -n -s": false} {
			machine := newAccounts(t)
			machine.login(t, "nobody").ok(t, harness.Play{
				Ansible: ansible, Mounts: machine.mounts,
				Vars: vars{"ansible_become": true, "ansible_become_flags": flags, "brisk_virt_pipelining": pipelining},
			})
			assertPrivateTo(t, 0, machine.rootHome+"/.cache/brisk-virt")
		}
	})
}

// The wrapper imitates a sudo that fails after the task has run, as happens when its log has filled the disk.
func TestSudoThatFailsAfterTheLaunchIsNotTriedAgain(t *testing.T) {
	lab.Slow(t)
	t.Parallel()
	machine := newAccounts(t)
	target := machine.login(t, "nobody")
	play := harness.Play{Mounts: machine.mounts, Args: []string{"--become", "-vvv"}}
	target.ok(t, play)
	for _, script := range []string{`sudo "$@" | sed -u '/^{/d'; exit 1`, `sudo "$@" | sed -un 1p; exit 137`} {
		play.Vars = vars{"ansible_become_exe": writeFile(t, machine.file("sudo"), "#!/bin/sh\n"+script+"\n", 0o755)}
		result := target.run(t, play)
		assert.Equal(t, 1, result.Failed, result.Output)
		assert.Equal(t, 1, commands(result), result.Output)
	}
}

func TestSuAndDoasKeepTheirTerminal(t *testing.T) {
	lab.Slow(t)
	t.Parallel()
	lab.Need(t, lab.Program("doas") != "", "doas")
	for _, method := range []string{"su", "community.general.doas"} {
		machine := newAccounts(t)
		machine.setPasswords(t)
		etc := machine.file("etc")
		require.NoError(t, os.Mkdir(etc, 0o755))
		writeFile(t, etc+"/doas.conf", "permit nobody\n", 0o600)
		machine.login(t, "nobody").ok(t, harness.Play{
			Ansible: lab.CurrentAnsible(t), Mounts: machine.mounts + "cp -an /etc/. " + etc + "; mount --bind " + etc + " /etc\n",
			Vars: vars{"ansible_become": true, "ansible_become_method": method, "ansible_become_password": password},
		})
		assertPrivateTo(t, 0, machine.rootHome+"/.cache/brisk-virt")
	}
}
