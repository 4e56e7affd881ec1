package lab

import (
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"sync"
)

// The kinds of Server.
const (
	KindLXD   = "lxd"
	KindIncus = "incus"
)

// Options vary a new Server.
type Options struct {
	// Empty leaves out the pool, the network, the image and the default profile's devices.
	Empty bool
}

// Server is a real LXD or Incus daemon. Unless it is empty, it has the dir pool "default", the bridge
// "lxdbr0" (10.77.0.1/24 with DHCP, no IPv6), a default profile with "root" and "eth0", and the image "busybox".
type Server struct {
	Kind      string
	Dir       string // LXD_DIR or INCUS_DIR
	Socket    string
	LogPath   string
	Namespace *Namespace

	owner  T // what the server's life is tied to
	daemon *Process
	client *http.Client

	mu           sync.Mutex
	address      string
	hasCloudInit bool
}

// LXD returns the LXD server that all tests of this process share; see OwnServers.
func LXD(t T) *Server {
	t.Helper()
	return pooled(t, KindLXD, func(t T) *Server { return NewServer(t, KindLXD, Options{}) })
}

// Incus returns the Incus server that all tests of this process share; see OwnServers.
func Incus(t T) *Server {
	t.Helper()
	return pooled(t, KindIncus, func(t T) *Server { return NewServer(t, KindIncus, Options{}) })
}

// NewServer starts a server that lasts as long as t.
func NewServer(t T, kind string, options Options) *Server {
	t.Helper()
	s := &Server{Kind: kind, owner: t}
	Need(t, s.daemonPath() != "" && s.clientPath() != "", kind+" and its client")
	Need(t, Program("dnsmasq") != "", "dnsmasq")
	root := ""
	if kind == KindIncus {
		root = rootFor(t)
	}
	s.Namespace = newNamespace(t, kind, root, []string{"/var/lib/lxcfs", "/var/lib/lxc"})
	s.Dir = filepath.Join(s.Namespace.Dir, "state")
	s.Socket = filepath.Join(s.Dir, "unix.socket")
	s.LogPath = filepath.Join(s.Namespace.Dir, "daemon.log")
	s.client = unixClient(s.Socket)
	check(t, os.Mkdir(s.Dir, 0o711))
	check(t, os.Mkdir(s.clientDir(), 0o700))
	// Naming a remote keeps the client from adding the public image servers.
	remotes := "default-remote: local\nremotes:\n  local:\n    addr: unix://\n"
	check(t, os.WriteFile(filepath.Join(s.clientDir(), "config.yml"), []byte(remotes), 0o600))
	s.start(t)
	if !options.Empty {
		s.furnish(t)
		s.importBusybox(t)
	}
	return s
}

func (s *Server) daemonPath() string {
	candidates := []string{"lxd"}
	if s.Kind == KindIncus {
		candidates = []string{"/usr/libexec/incus/incusd", "/opt/incus/bin/incusd", "incusd"}
	}
	for _, candidate := range candidates {
		// The snap's command ignores LXD_DIR and would reach the machine's own server.
		if path := Program(candidate); path != "" && !isSnap(path) {
			return path
		}
	}
	return ""
}

// isSnap tells whether a program is the snap's, or Ubuntu's wrapper script that installs the snap.
func isSnap(path string) bool {
	target, _ := filepath.EvalSymlinks(path)
	return filepath.Base(target) == "snap" || (path == "/usr/sbin/lxd" && exists("/usr/share/lxd-installer"))
}

func (s *Server) clientPath() string {
	if s.Kind == KindIncus {
		return Program("incus")
	}
	return Program("lxc")
}

func (s *Server) clientDir() string { return filepath.Join(s.Namespace.Dir, "client") }

func (s *Server) start(t T) {
	t.Helper()
	// AppArmor profiles belong to the whole machine, and would outlive the namespace.
	env := append(s.Env(), "LXD_SECURITY_APPARMOR=false", "INCUS_SECURITY_APPARMOR=false")
	s.daemon = s.Namespace.Start(t, s.LogPath, env, s.daemonPath(), "--group", "root")
	s.daemon.Await(t, func() error { return s.TryQuery("GET", "/internal/ready", nil, nil) })
}

type object = map[string]any

func (s *Server) furnish(t T) {
	t.Helper()
	s.Query(t, "POST", "/1.0/storage-pools", object{"name": "default", "driver": "dir"}, nil)
	s.Query(t, "POST", "/1.0/networks", object{
		"name": "lxdbr0", "type": "bridge", "config": object{"ipv4.address": "10.77.0.1/24", "ipv6.address": "none"},
	}, nil)
	s.Query(t, "PATCH", "/1.0/profiles/default", object{"devices": object{
		"root": object{"type": "disk", "path": "/", "pool": "default"},
		"eth0": object{"type": "nic", "name": "eth0", "network": "lxdbr0"},
	}}, nil)
}

// URL returns the socket as the modules' url option takes it.
func (s *Server) URL() string { return "unix:" + s.Socket }

// Env returns the variables to add to an environment so that any LXD or Incus client defaults to this server.
func (s *Server) Env() []string {
	var env []string
	for _, prefix := range []string{"LXD", "INCUS"} {
		env = append(env, prefix+"_DIR="+s.Dir, prefix+"_SOCKET="+s.Socket, prefix+"_CONF="+s.clientDir())
	}
	return env
}

// Command returns a call of the lxc or incus client, for a test that gives it input or expects it to fail.
func (s *Server) Command(args ...string) *exec.Cmd {
	cmd := exec.Command(s.clientPath(), args...)
	cmd.Env = append(s.Env(), systemPath, "HOME="+s.clientDir())
	return cmd
}

// CLI runs the lxc or incus client and returns its standard output.
func (s *Server) CLI(t T, args ...string) string {
	t.Helper()
	text, err := tryOutput(s.Command(args...))
	for try := 1; try < disturbedTries && err != nil && isDisturbed(err.Error()); try++ {
		text, err = tryOutput(s.Command(args...))
	}
	check(t, err)
	return text
}

// Restart restarts the daemon. Its instances keep running.
func (s *Server) Restart(t T) {
	t.Helper()
	s.daemon.Stop(t)
	s.start(t)
}

// Interrupt sends each of the daemon's threads the signal that it gets when a child process of its own ends.
func (s *Server) Interrupt(t T) {
	t.Helper()
	s.Namespace.Run(t, "/bin/sh", "-ec", `read -r pid <"$0"; for thread in /proc/"$pid"/task/*; do kill -CHLD "${thread##*/}" || true; done`, s.daemon.pidPath)
}

// Crash kills the daemon with the helpers that it runs, such as rsync, and starts it again. Its instances keep running.
func (s *Server) Crash(t T) {
	t.Helper()
	s.daemon.Kill(t, "rsync", "tar", "unsquashfs")
	s.start(t)
}

// HTTPS has the server listen on 127.0.0.1, and returns its URL and its certificate. It trusts no client yet.
func (s *Server) HTTPS(t T) (url, serverCertPEM string) {
	t.Helper()
	address := s.listen(t)
	var info struct{ Environment struct{ Certificate string } }
	s.Query(t, "GET", "/1.0", nil, &info)
	return "https://" + address, info.Environment.Certificate
}

func (s *Server) listen(t T) string {
	t.Helper()
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.address == "" {
		address := s.Namespace.Expose(ownedT{t, s.owner})
		s.Query(t, "PATCH", "/1.0", object{"config": object{"core.https_address": address}}, nil)
		s.address = address
	}
	return s.address
}

// ownedT reports to the current test, but registers its clean-ups with the owner, which may outlive that test.
type ownedT struct {
	T
	owner T
}

func (t ownedT) Cleanup(f func()) { t.owner.Cleanup(f) }
