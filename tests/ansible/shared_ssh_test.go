package ansible

import (
	"fmt"
	"net"
	"os"
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/brisk-virt/brisk.virt/tests/harness"
	"github.com/brisk-virt/brisk.virt/tests/lab"
)

// withoutClient counts the commands for which no ssh client was started. The play must have run with -vvv.
func withoutClient(result harness.PlayResult) int {
	return strings.Count(result.Output, "sent straight to the control socket")
}

// sharedConnection is a connection that another program has opened, and a host that uses it.
type sharedConnection struct {
	host
	server *lab.SSHHost
	master *exec.Cmd
}

func openConnection(t *testing.T, options ...string) sharedConnection {
	t.Helper()
	server, socket := lab.SSH(t), lab.SharedDir(t, "mux")+"/control"
	master := exec.Command("ssh", append(options, "-F", server.Config, "-N", "-o", "ControlMaster=yes", "-S", socket, "target")...)
	master.Env = []string{"SSH_ASKPASS=/bin/false"}
	require.NoError(t, master.Start())
	t.Cleanup(func() {
		_ = master.Process.Kill()
		_ = master.Wait()
	})
	require.Eventually(t, func() bool {
		_, err := os.Stat(socket)
		return err == nil
	}, time.Minute, 10*time.Millisecond)
	target := sshHost(server)
	target.vars["ansible_control_path"] = socket
	return sharedConnection{target, server, master}
}

func TestOpenConnectionNeedsNoSSHClient(t *testing.T) {
	upToTheNewest(t, func(t *testing.T, ansible lab.Ansible) {
		server := lab.SSH(t)
		// Both the arguments and the error are more than a pipe holds.
		large := `{name: large, ignore_errors: true, brisk.virt.lxd_container: {name: x, config: {user.text: "{{ 'x' * 300000 }}"}, state: sideways}}`
		result := sshHost(server).ok(t, harness.Play{
			Ansible: ansible, Text: playOf(idleTask, large), Args: []string{"-vvv"}, Vars: vars{"ansible_inject_invocation": true},
		})
		assert.Equal(t, "absent", result.Task(t, "idle")["old_state"])
		assert.Contains(t, fmt.Sprint(result.Task(t, "large")["invocation"]), strings.Repeat("x", 300000))
		assert.Equal(t, coldCommands+1, sessions(t, server))
		assert.Equal(t, 2, withoutClient(result), "only the miss, which connects, and the upload start a client")
	})
}

func TestTaskGetsWhatTheSSHClientWouldSend(t *testing.T) {
	t.Parallel()
	target := openConnection(t, "-o", "ForwardAgent=/dev/null", "-o", "SendEnv=LAB_*")
	environmentWith := func(options string) string {
		watched, sightings := watchCallers(t)
		result := target.ok(t, harness.Play{
			Text: playOf(fmt.Sprintf(`{brisk.virt.lxd_info: {url: %q}, ignore_errors: true}`, watched)), Args: []string{"-vvv"},
			Vars: vars{"ansible_ssh_extra_args": options}, Env: []string{"LAB_SENT=é x", "LAB_KEPT=1"},
		})
		assert.Positive(t, withoutClient(result))
		require.NotEmpty(t, sightings, result.Output)
		// A sighting includes the environment of sshd, which is this test's own.
		return strings.ReplaceAll((<-sightings).environment, "SSH_AUTH_SOCK="+os.Getenv("SSH_AUTH_SOCK")+"\x00", "")
	}
	// This comes first, because sshd offers an agent to all later sessions once one has forwarded it.
	assert.NotRegexp(t, "SSH_AUTH_SOCK=|LAB_(SENT|KEPT)", environmentWith(""))
	environment := environmentWith("-o ForwardAgent=/dev/null -o SendEnv=LAB_S?NT -o SetEnv=LAB_SET=a=b")
	for _, variable := range []string{"SSH_AUTH_SOCK=", "LAB_SENT=é x\x00", "LAB_SET=a=b\x00"} {
		assert.Contains(t, environment, variable)
	}
	assert.NotContains(t, environment, "LAB_KEPT")
}

func TestSSHClientIsKeptWhereItDoesMore(t *testing.T) {
	lab.Slow(t)
	t.Parallel()
	target, dir := openConnection(t), t.TempDir()
	wrapper := writeFile(t, dir+"/ssh", fmt.Sprintf("#!/bin/sh\necho >>%s/log\nexec %s \"$@\"\n", dir, lab.Program("ssh")), 0o755)
	require.Positive(t, withoutClient(target.ok(t, harness.Play{Args: []string{"-vvv"}})))
	for name, play := range map[string]harness.Play{
		"another program":   {Vars: vars{"ansible_ssh_executable": wrapper}},
		"a script in PATH":  {Env: []string{"PATH=" + dir + ":" + os.Getenv("PATH")}},
		"a forwarding":      {Vars: vars{"ansible_ssh_extra_args": "-L " + dir + "/here:" + dir + "/there"}},
		"a verbose client":  {Vars: vars{"ansible_ssh_extra_args": "-v"}},
		"no shared session": {Vars: vars{"ansible_ssh_extra_args": "-S none"}},
		"the setting":       {Vars: vars{"brisk_virt_pipelining": false, "ansible_pipelining": true}},
	} {
		play.Args = []string{"-vvv"}
		assert.Zero(t, withoutClient(target.ok(t, play)), name)
	}
	assert.Equal(t, "\n\n", readFile(t, dir+"/log"))
}

func TestTaskRunsOnceIfTheOpenConnectionIsOfNoUse(t *testing.T) {
	lab.Slow(t)
	t.Parallel()
	refusing := openConnection(t, "-o", "ControlMaster=ask")
	result := refusing.ok(t, harness.Play{Args: []string{"-vvv"}})
	assert.Zero(t, withoutClient(result))
	assert.Equal(t, coldCommands, sessions(t, refusing.server))

	dead := openConnection(t)
	require.NoError(t, dead.master.Process.Kill())
	_ = dead.master.Wait()
	dead.ok(t, harness.Play{})
	assert.Equal(t, coldCommands, sessions(t, dead.server))
}

func TestHostIsUnreachableIfTheConnectionBreaksDuringATask(t *testing.T) {
	t.Parallel()
	target, socket := openConnection(t), lab.SharedDir(t, "server")+"/socket"
	listener, err := net.Listen("unix", socket)
	require.NoError(t, err)
	defer func() { _ = listener.Close() }()
	go func() {
		if caller, err := listener.Accept(); err == nil {
			_ = target.master.Process.Kill()
			<-t.Context().Done()
			_ = caller.Close()
		}
	}()
	result := target.run(t, harness.Play{Vars: vars{"url": "unix:" + socket}, Args: []string{"-vvv"}})
	require.Len(t, result.Tasks, 1, result.Output)
	assert.Equal(t, "unreachable", result.Tasks[0].Status)
	assert.Equal(t, 2, withoutClient(result))
	assert.Equal(t, coldCommands, sessions(t, target.server))
}

func TestTerminalThatSSHConfigForcesIsDeclined(t *testing.T) {
	lab.Slow(t)
	upToTheNewest(t, func(t *testing.T, ansible lab.Ansible) {
		server := lab.SSH(t)
		writeFile(t, server.Config, readFile(t, server.Config)+"RequestTTY force\n", 0o600)
		sshHost(server).ok(t, harness.Play{Ansible: ansible, Text: playOf(idleTask, idleTask)})
	})
}
