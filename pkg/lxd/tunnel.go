package lxd

import (
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"net"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"github.com/kballard/go-shellquote"

	"github.com/brisk-virt/brisk.virt/pkg/hostlock"
	"github.com/brisk-virt/brisk.virt/pkg/poll"
)

// tunnelLinger is how long an unused tunnel stays, so that the tasks of a play share one login.
const tunnelLinger = "60s"

// tunnel forwards a local socket to the daemon's socket on another host, through the user's own ssh.
type tunnel struct {
	user, host, port string
	// path is the daemon's socket. Empty means that it is looked for.
	path string

	options *Connection
	// stem is the common prefix of the local sockets' paths.
	stem string
}

func overSSH(address *url.URL) (endpoint, error) {
	if _, given := address.User.Password(); given {
		return endpoint{}, errors.New("an ssh:// url cannot hold a password; log in with a key or an agent")
	}
	t := &tunnel{user: address.User.Username(), host: address.Hostname(), port: address.Port(), path: strings.TrimRight(address.Path, "/")}
	return endpoint{socket: t.String(), tunnel: t}, nil
}

func (t *tunnel) String() string {
	address := url.URL{Scheme: "ssh", Host: strings.TrimSuffix(net.JoinHostPort(t.host, t.port), ":"), Path: t.path}
	if t.user != "" {
		address.User = url.User(t.user)
	}
	return address.String()
}

// prepare names the local sockets.
func (t *tunnel) prepare(options *Connection) error {
	// TMPDIR is not used, because it can be too long for a socket's path.
	dir := fmt.Sprint("/tmp/.brisk-virt-ssh-", os.Geteuid())
	_ = os.Mkdir(dir, 0o700) // it usually exists
	var stat syscall.Stat_t
	if syscall.Lstat(dir, &stat) != nil || int(stat.Uid) != os.Geteuid() || stat.Mode != syscall.S_IFDIR|0o700 {
		return fmt.Errorf("the tunnel's sockets need %s as a folder that only this user can enter; remove what is there", dir)
	}
	// HOME and PATH are part of the key, because with another ssh or configuration the same name may lead to another host.
	key := sha256.Sum256(fmt.Appendf(nil, "%q", []string{t.String(), t.search(options), os.Getenv("HOME"), os.Getenv("PATH")}))
	t.options, t.stem = options, filepath.Join(dir, fmt.Sprintf("%x", key[:10]))
	return nil
}

// dial opens the tunnel, unless an earlier request or task has left it open.
func (t *tunnel) dial(ctx context.Context) (net.Conn, error) {
	connect := func() (net.Conn, error) { return new(net.Dialer).DialContext(ctx, "unix", t.stem+".api") }
	if conn, err := connect(); err == nil {
		return conn, nil
	}
	release, err := hostlock.Acquire(ctx, t.stem)
	if err != nil {
		return nil, err
	}
	defer release()
	if conn, err := connect(); err == nil {
		return conn, nil
	}
	if err := t.open(ctx); err != nil {
		t.close(ctx)
		return nil, err
	}
	return connect()
}

// open leaves an ssh process in the background, which ends by itself once it is idle.
func (t *tunnel) open(ctx context.Context) error {
	// This timeout is shorter than the request's, so that the error names ssh and no ssh process is left waiting.
	patience := poll.Seconds(t.options.APITimeout) * 9 / 10
	ctx, cancel := context.WithTimeoutCause(ctx, patience, fmt.Errorf("ssh did not connect within %s; check the host, or raise api_timeout", patience))
	defer cancel()
	t.close(ctx)
	login := []string{"-T", "-n"}
	// Nobody is there to answer a prompt. The user's own forwardings are for other sessions.
	for _, option := range []string{"BatchMode=yes", "ControlMaster=yes", "ControlPersist=" + tunnelLinger, "ClearAllForwardings=yes",
		"RemoteCommand=none", "ServerAliveInterval=10", "StreamLocalBindMask=0177"} {
		login = append(login, "-o", option)
	}
	for _, option := range [][2]string{{"-p", t.port}, {"-l", t.user}} {
		if option[1] != "" {
			login = append(login, option[:]...)
		}
	}
	said, err := t.ssh(ctx, login, shellquote.Join("sh", "-c", t.search(t.options)))
	if err != nil {
		return err
	}
	// A login script may have printed something first.
	_, answer, _ := strings.Cut(said, "brisk-virt: ")
	verdict, socket, _ := strings.Cut(strings.TrimSpace(answer), " ")
	switch verdict {
	case "found":
	case "denied":
		return fmt.Errorf("permission denied on %s; add the user to the daemon's group on that host, or log in as root", socket)
	default:
		return fmt.Errorf("that host has no %s; start the daemon, or put its socket's path after the host in url", cmp.Or(t.path, "LXD or Incus socket"))
	}
	if _, err := t.ssh(ctx, []string{"-F", os.DevNull, "-O", "forward", "-L", t.stem + ".api:" + socket}); err != nil {
		return err
	}
	return t.try(ctx, socket)
}

// try makes one request, since sshd only refuses a forwarding when it is used.
func (t *tunnel) try(ctx context.Context, socket string) error {
	conn, err := new(net.Dialer).DialContext(ctx, "unix", t.stem+".api")
	if err != nil {
		return err
	}
	defer func() { _ = conn.Close() }()
	defer context.AfterFunc(ctx, func() { _ = conn.Close() })()
	_, _ = conn.Write([]byte("GET / HTTP/1.0\r\n\r\n")) // the read fails too
	if _, err := conn.Read(make([]byte, 1)); err != nil {
		return fmt.Errorf("%s does not answer through ssh; check that the daemon runs, and that sshd and the key allow forwarding (AllowStreamLocalForwarding)", socket)
	}
	return nil
}

// close ends what is left of an earlier tunnel.
func (t *tunnel) close(ctx context.Context) {
	if _, err := os.Lstat(t.stem + ".ssh"); err == nil {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), time.Second)
		defer cancel()
		_, _ = t.ssh(ctx, []string{"-F", os.DevNull, "-O", "exit"}) // it may be dead already
	}
	_ = os.Remove(t.stem + ".ssh")
	_ = os.Remove(t.stem + ".api")
}

func (t *tunnel) ssh(ctx context.Context, options []string, command ...string) (string, error) {
	var stdout, stderr bytes.Buffer
	ssh := exec.CommandContext(ctx, "ssh", append(append(options, "-S", t.stem+".ssh", "--", t.host), command...)...)
	// The process in the background may keep standard error open.
	ssh.Stdout, ssh.Stderr, ssh.WaitDelay = &stdout, &stderr, 200*time.Millisecond
	switch err := ssh.Run(); {
	case err == nil, errors.Is(err, exec.ErrWaitDelay):
		return stdout.String(), nil
	case ctx.Err() != nil:
		return "", context.Cause(ctx)
	case errors.Is(err, exec.ErrNotFound):
		return "", errors.New("there is no ssh program; install the OpenSSH client")
	default:
		said := cmp.Or(strings.Join(strings.Fields(stderr.String()), " "), err.Error())
		return "", fmt.Errorf("ssh failed: %s; check that this user can log in there without a prompt", strings.ToValidUTF8(said[max(0, len(said)-400):], ""))
	}
}

// search is a script that looks for the socket on the other host, by the rules of findSocket.
func (t *tunnel) search(options *Connection) string {
	script := `try() { [ -d "${1%/*}/database" ] && ran=1; [ -S "$1" ] || return; v=denied; [ -w "$1" ] && v=found; echo "brisk-virt: $v $1"; exit 0; }; `
	if t.path != "" {
		return script + shellquote.Join("try", t.path) + "; exit 0"
	}
	for _, flavour := range options.Flavour.inOrder() {
		script += strings.ReplaceAll(`if [ "$X_SOCKET$X_DIR" ]; then try "${X_SOCKET:-$X_DIR/unix.socket}"; exit 0; fi; `, "X_", strings.ToUpper(string(flavour))+"_")
		for _, path := range options.usualSockets(flavour) {
			script += shellquote.Join("try", path) + "; "
		}
		script += `[ "$ran" ] && exit 0; `
	}
	return script + "exit 0"
}
