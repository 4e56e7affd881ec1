package lab

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
)

// LibvirtOptions vary a new Libvirtd.
type LibvirtOptions struct {
	// Config is added to libvirtd.conf. With Listen, it can open TCP and TLS ports; see Namespace.Expose.
	Config string
	Listen bool
	// Prepare runs before the daemon starts, and returns more configuration.
	Prepare func(*Namespace) string
}

// Libvirtd is a real libvirt daemon with no network, pool or guest. Its guests run as root under TCG.
// Inside its Namespace, it is also the one that qemu:///system leads to.
type Libvirtd struct {
	Socket    string
	LogPath   string
	Namespace *Namespace

	args   []string
	daemon *Process
}

const libvirtdConfig = `unix_sock_dir = %q
unix_sock_rw_perms = "0700"
auth_unix_ro = "none"
auth_unix_rw = "none"
log_outputs = "3:stderr"
`

const qemuConfig = `user = "root"
group = "root"
swtpm_user = "root"
swtpm_group = "root"
security_driver = "none"
dynamic_ownership = 0
remember_owner = 0
namespaces = []
cgroup_controllers = []
`

// Libvirt returns the daemon that all tests of this process share; see OwnServers.
func Libvirt(t T) *Libvirtd {
	t.Helper()
	return pooled(t, "libvirt", func(t T) *Libvirtd { return NewLibvirt(t, LibvirtOptions{}) })
}

// NewLibvirt starts a daemon that lasts as long as t.
func NewLibvirt(t T, options LibvirtOptions) *Libvirtd {
	t.Helper()
	for _, program := range []string{"libvirtd", "virtlogd", "virsh", "dnsmasq", "qemu-system-x86_64", "qemu-img"} {
		Need(t, Program(program) != "", program)
	}
	n := newNamespace(t, "libvirt", rootFor(t), []string{
		"/etc/libvirt", "/var/lib/libvirt", "/var/log/libvirt", "/var/cache/libvirt", "/var/lib/swtpm-localca", "/var/log/swtpm",
	})
	l := &Libvirtd{Namespace: n, Socket: filepath.Join(n.Dir, "libvirt-sock"), LogPath: filepath.Join(n.Dir, "daemon.log")}
	config := fmt.Sprintf(libvirtdConfig, n.Dir) + options.Config + "\n"
	if options.Prepare != nil {
		config += options.Prepare(n) + "\n"
	}
	n.Run(t, "/bin/sh", "-ec", `printf %s "$1" >/etc/libvirt/libvirtd.conf; printf %s "$2" >/etc/libvirt/qemu.conf
		mkdir /run/libvirt; ln -s "$3" /run/libvirt/libvirt-sock`, "sh", config, qemuConfig, l.Socket)
	shareCapabilities(t, n)
	logd := n.Start(t, l.LogPath, nil, Program("virtlogd"))
	l.args = []string{Program("libvirtd")}
	if options.Listen {
		l.args = append(l.args, "--listen")
	}
	l.start(t)
	logd.Await(t, func() error { return n.Command("test", "-S", "/run/libvirt/virtlogd-sock").Run() })
	return l
}

// shareCapabilities copies the QEMU capabilities that another daemon of this process has probed, which saves seconds.
func shareCapabilities(t T, n *Namespace) {
	t.Helper()
	cache := filepath.Join(n.Dir, "capabilities-"+string(VersionsOf(t)))
	check(t, os.Mkdir(cache, 0o700))
	probed, _ := filepath.Glob(filepath.Join(filepath.Dir(n.Dir), "libvirt-*", filepath.Base(cache), "*.xml"))
	for _, path := range probed {
		if content, err := os.ReadFile(path); err == nil {
			check(t, os.WriteFile(filepath.Join(cache, filepath.Base(path)), content, 0o600))
		}
	}
	n.Run(t, "/bin/sh", "-ec", `mkdir -p /var/cache/libvirt/qemu; ln -s "$0" /var/cache/libvirt/qemu/capabilities`, cache)
}

func (l *Libvirtd) start(t T) {
	t.Helper()
	l.daemon = l.Namespace.Start(t, l.LogPath, nil, l.args...)
	l.daemon.Await(t, func() error {
		if _, err := os.Stat(l.Socket); err != nil {
			return err
		}
		return l.Command("uri").Run()
	})
}

// Restart restarts the daemon. Its networks and guests keep running.
func (l *Libvirtd) Restart(t T) {
	t.Helper()
	l.daemon.Stop(t)
	l.start(t)
}

// Crash kills the daemon with any qemu-img that it runs and any guest that it is starting, and starts it again.
// Its networks and other guests keep running.
func (l *Libvirtd) Crash(t T) {
	t.Helper()
	l.daemon.Kill(t, "qemu-img")
	// libvirt 9.0 can hang for good on a guest whose process had not become QEMU yet. Not even virsh destroy gets through then.
	l.Namespace.Run(t, "/bin/sh", "-c", `for status in $(grep -ls "reason='starting up'" /run/libvirt/qemu/*.xml); do
			kill -KILL "$(cat "${status%.xml}.pid")"
			rm -f "$status" "${status%.xml}.pid"
		done`)
	l.start(t)
}

// URI returns the daemon as the modules' uri option takes it.
func (l *Libvirtd) URI() string { return SocketURI(l.Socket) }

// SocketURI returns the URI of the system daemon behind a socket.
func SocketURI(socket string) string { return "qemu+unix:///system?socket=" + socket }

// Env returns the variables to add to an environment so that virsh and the modules default to this daemon.
func (l *Libvirtd) Env() []string { return []string{"LIBVIRT_DEFAULT_URI=" + l.URI()} }

// Command returns a call of virsh, for a test that gives it input or expects it to fail.
func (l *Libvirtd) Command(args ...string) *exec.Cmd {
	cmd := exec.Command(Program("virsh"), append([]string{"--quiet", "--connect", l.URI()}, args...)...)
	cmd.Env = []string{systemPath, "HOME=" + l.Namespace.Dir, "LC_ALL=C.UTF-8"}
	return cmd
}

// Virsh runs virsh and returns its standard output.
func (l *Libvirtd) Virsh(t T, args ...string) string {
	t.Helper()
	return output(t, l.Command(args...))
}

// VirshXML runs a virsh command that takes a file, such as net-define, on xml.
func (l *Libvirtd) VirshXML(t T, command, xml string, args ...string) string {
	t.Helper()
	file := filepath.Join(t.TempDir(), "definition.xml")
	check(t, os.WriteFile(file, []byte(xml), 0o600))
	return l.Virsh(t, append(append([]string{command}, args...), "--file", file)...)
}
