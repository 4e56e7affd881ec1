package lab

import (
	"fmt"
	"net"
	"os"
	"os/exec"
	"os/user"
	"path/filepath"
	"strconv"
	"sync"
)

// SSHHost is this machine and this user, reached through a real sshd on loopback.
type SSHHost struct {
	Port    int
	KeyFile string
	Config  string // for ssh -F; any host name then leads here
	Home    string // HOME in every session: new, and empty at first
	LogPath string // has a line with "Starting session" for each remote command

	dir string
}

const sshdConfig = `HostKey %[1]s/host
AuthorizedKeysFile %[1]s/user.pub
SetEnv HOME=%[2]s
AcceptEnv LAB_*
StrictModes no
UsePAM no
PasswordAuthentication no
KbdInteractiveAuthentication no
PermitUserRC no
LoginGraceTime 0
MaxSessions 100
LogLevel VERBOSE
Subsystem sftp internal-sftp
`

// The default key exchange costs far more processor time than this one.
const sshConfig = `HostName 127.0.0.1
Port %[2]d
IdentityFile %[1]s/user
IdentitiesOnly yes
IdentityAgent none
HostKeyAlias lab
UserKnownHostsFile %[1]s/known_hosts
KexAlgorithms curve25519-sha256
BatchMode yes
`

// SSH returns a new host, with a port and a home of its own, that lasts as long as t.
// An idle host costs no process, so a test may have many.
func SSH(t T) *SSHHost {
	t.Helper()
	Need(t, Program("sshd") != "" && Program("ssh") != "", "sshd and ssh")
	keys := sshKeyDir(t)
	if os.Geteuid() == 0 {
		_, err := user.Lookup("sshd")
		Need(t, err == nil, "the system user sshd")
		check(t, os.MkdirAll("/run/sshd", 0o755)) // sshd's chroot, whose path is compiled in
	}
	listener, err := net.Listen("tcp4", "127.0.0.1:0")
	check(t, err)
	dir := SharedDir(t, "ssh")
	host := &SSHHost{
		Port: listener.Addr().(*net.TCPAddr).Port, KeyFile: filepath.Join(keys, "user"), dir: dir,
		Config: filepath.Join(dir, "ssh_config"), Home: filepath.Join(dir, "home"), LogPath: filepath.Join(dir, "sshd.log"),
	}
	check(t, os.Mkdir(host.Home, 0o755))
	check(t, os.WriteFile(host.Config, fmt.Appendf(nil, sshConfig, keys, host.Port), 0o600))
	check(t, os.WriteFile(filepath.Join(dir, "sshd_config"), fmt.Appendf(nil, sshdConfig, keys, host.Home), 0o600))
	serve(t, listener, host.session)
	return host
}

// session runs sshd as inetd would, so no port can be lost to another process and no daemon left over.
func (h *SSHHost) session(conn *net.TCPConn) {
	socket, err := conn.File()
	if err != nil {
		report(err)
		return
	}
	defer func() { _ = socket.Close() }()
	sshd := exec.Command(Program("sshd"), "-i", "-f", filepath.Join(h.dir, "sshd_config"), "-E", h.LogPath)
	sshd.Stdin, sshd.Stdout = socket, socket
	_ = sshd.Run() // it fails whenever a client hangs up
}

// Vars returns the host's inventory variables. They name no user, since Ansible would then use that user's real home.
func (h *SSHHost) Vars() map[string]string {
	return map[string]string{
		"ansible_connection":       "ssh",
		"ansible_host":             "127.0.0.1",
		"ansible_port":             strconv.Itoa(h.Port),
		"ansible_ssh_common_args":  "-F " + h.Config,
		"ansible_control_path_dir": h.dir,
	}
}

var sshKeys struct {
	sync.Mutex
	dir string
}

func sshKeyDir(t T) string {
	t.Helper()
	sshKeys.Lock()
	defer sshKeys.Unlock()
	if sshKeys.dir == "" {
		dir := SharedDir(t, "keys")
		for _, name := range []string{"host", "user"} {
			output(t, exec.Command("ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-C", "lab", "-f", filepath.Join(dir, name)))
		}
		public, err := os.ReadFile(filepath.Join(dir, "host.pub"))
		check(t, err)
		check(t, os.WriteFile(filepath.Join(dir, "known_hosts"), fmt.Appendf(nil, "lab %s", public), 0o600))
		sshKeys.dir = dir
	}
	return sshKeys.dir
}
