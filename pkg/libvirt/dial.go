package libvirt

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"time"

	"github.com/brisk-virt/brisk.virt/pkg/poll"
)

const (
	systemSocketDir  = "/var/run/libvirt"
	monolithicSocket = "libvirt-sock"
	accessRemedy     = "use become, or join the group libvirt"
)

// dial returns once ctx ends, but the connection outlives ctx.
func (a *address) dial(ctx context.Context) (net.Conn, error) {
	switch a.transport {
	case "ssh":
		return a.dialSSH()
	case "tcp":
		return a.dialTCP(ctx, "16509")
	case "tls":
		return a.dialTLS(ctx)
	}
	if socket := a.params["socket"]; socket != "" {
		return dialSocket(ctx, socket)
	}
	// For root, the session URI means the system daemon.
	if a.path == "/session" && os.Geteuid() != 0 {
		return a.dialSession(ctx)
	}
	return a.dialIn(ctx, systemSocketDir)
}

func (a *address) dialTCP(ctx context.Context, defaultPort string) (net.Conn, error) {
	conn, err := new(net.Dialer).DialContext(ctx, "tcp", net.JoinHostPort(a.host, cmp.Or(a.port, defaultPort)))
	if err != nil {
		return nil, fmt.Errorf("%w; check that the daemon listens there", err)
	}
	return conn, nil
}

func dialSocket(ctx context.Context, path string) (net.Conn, error) {
	conn, err := new(net.Dialer).DialContext(ctx, "unix", path)
	switch {
	case errors.Is(err, fs.ErrPermission):
		return nil, fmt.Errorf("%w; %s", err, accessRemedy)
	case err != nil:
		return nil, fmt.Errorf("%w; check that libvirtd or virtqemud is running", err)
	}
	return conn, nil
}

func nobodyListens(err error) bool {
	return errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ECONNREFUSED)
}

// modularDaemon names the daemon that serves only this address's driver.
func (a *address) modularDaemon() string { return "virt" + a.driver + "d" }

// byMode returns the modular name, the monolithic one or both, as the URI's mode allows. The preferred one comes first.
func (a *address) byMode(modular, monolithic string) []string {
	switch a.params["mode"] {
	case "direct":
		return []string{modular}
	case "legacy":
		return []string{monolithic}
	}
	return []string{modular, monolithic}
}

func (a *address) dialIn(ctx context.Context, dir string) (conn net.Conn, err error) {
	for _, name := range a.byMode(a.modularDaemon()+"-sock", monolithicSocket) {
		if conn, err = dialSocket(ctx, filepath.Join(dir, name)); !nobodyListens(err) {
			break
		}
	}
	return conn, err
}

// dialSession reaches the user's own daemon, and starts it if need be.
func (a *address) dialSession(ctx context.Context) (conn net.Conn, err error) {
	base := os.Getenv("XDG_RUNTIME_DIR")
	if base == "" {
		if base, err = os.UserCacheDir(); err != nil {
			return nil, err
		}
	}
	dir := filepath.Join(base, "libvirt")
	if conn, err = a.dialIn(ctx, dir); !nobodyListens(err) || os.Getenv("LIBVIRT_AUTOSTART") == "0" {
		return conn, err
	}
	if err := a.startSessionDaemon(); err != nil {
		return nil, err
	}
	err = poll.Until(ctx, time.Hour, 100*time.Millisecond, func() (bool, error) {
		if conn, err = a.dialIn(ctx, dir); nobodyListens(err) {
			return false, nil
		}
		return true, err
	})
	return conn, err
}

func (a *address) startSessionDaemon() error {
	for _, name := range a.byMode(a.modularDaemon(), "libvirtd") {
		for _, candidate := range []string{name, "/usr/sbin/" + name} {
			path, err := exec.LookPath(candidate)
			if err != nil {
				continue
			}
			// If two tasks start a daemon at once, one daemon exits on finding the other's pid file.
			daemon := exec.Command(path, "--timeout=120") //nolint:gosec,noctx // it must outlive the task
			daemon.Dir = "/"
			daemon.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
			if err := daemon.Start(); err != nil {
				return fmt.Errorf("start the user's daemon: %w", err)
			}
			return daemon.Process.Release()
		}
	}
	return fmt.Errorf("the user's daemon is not running, and neither %s nor libvirtd is installed", a.modularDaemon())
}
