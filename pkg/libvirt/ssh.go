package libvirt

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"time"
)

// tunnel is a connection through the standard streams of an ssh process.
type tunnel struct {
	net.Conn
	ssh    *exec.Cmd
	stderr bytes.Buffer
	exited chan struct{}
}

func (a *address) dialSSH() (net.Conn, error) {
	ours, theirs, err := socketPair()
	if err != nil {
		return nil, err
	}
	defer func() { _ = theirs.Close() }()
	t := &tunnel{Conn: ours, exited: make(chan struct{})}
	t.ssh = exec.Command(cmp.Or(a.params["command"], "ssh"), a.sshArguments()...) //nolint:gosec,noctx // Close ends it
	t.ssh.Stdin, t.ssh.Stdout, t.ssh.Stderr = theirs, theirs, &t.stderr
	// A ControlPersist master may keep standard error open.
	t.ssh.WaitDelay = 100 * time.Millisecond
	if err := t.ssh.Start(); err != nil {
		_ = ours.Close()
		return nil, fmt.Errorf("%w; install the OpenSSH client", err)
	}
	go func() {
		_ = t.ssh.Wait() // standard error says more than the status
		close(t.exited)
	}()
	return t, nil
}

func socketPair() (net.Conn, *os.File, error) {
	syscall.ForkLock.RLock()
	defer syscall.ForkLock.RUnlock()
	pair, err := syscall.Socketpair(syscall.AF_UNIX, syscall.SOCK_STREAM, 0)
	if err != nil {
		return nil, nil, err
	}
	syscall.CloseOnExec(pair[0])
	syscall.CloseOnExec(pair[1])
	ours, theirs := os.NewFile(uintptr(pair[0]), "tunnel"), os.NewFile(uintptr(pair[1]), "ssh")
	defer func() { _ = ours.Close() }()
	conn, err := net.FileConn(ours)
	if err != nil {
		return nil, nil, errors.Join(err, theirs.Close())
	}
	return conn, theirs, nil
}

func (a *address) sshArguments() []string {
	// Nobody is there to answer a prompt.
	args := []string{"-T", "-e", "none", "-o", "BatchMode=yes"}
	for _, option := range [][2]string{{"-p", a.port}, {"-l", a.user}, {"-i", a.params["keyfile"]}} {
		if option[1] != "" {
			args = append(args, option[:]...)
		}
	}
	if file := a.params["known_hosts"]; file != "" {
		args = append(args, "-o", `UserKnownHostsFile="`+file+`"`)
	}
	if a.flag("no_verify") || a.params["known_hosts_verify"] == "ignore" {
		args = append(args, "-o", "StrictHostKeyChecking=no")
	} else if a.params["known_hosts_verify"] == "auto" {
		args = append(args, "-o", "StrictHostKeyChecking=accept-new")
	}
	return append(args, "--", a.host, "sh -c "+shellQuote(a.relayScript()))
}

// relayScript joins the remote shell's standard streams to the daemon's socket.
func (a *address) relayScript() string {
	helper := "exec virt-ssh-helper " + shellQuote(a.name)
	// Without -q, Debian's nc stays on after the client has gone.
	netcat := fmt.Sprintf(`if %[1]s -q 2>&1 | grep -q "requires an argument"; then q=-q0; else q=; fi; exec %[1]s $q -U %[2]s`,
		shellQuote(cmp.Or(a.params["netcat"], "nc")), shellQuote(cmp.Or(a.params["socket"], systemSocketDir+"/"+monolithicSocket)))
	switch {
	case a.params["proxy"] == "native":
		return helper
	case a.params["proxy"] == "netcat" || a.params["netcat"] != "" || a.params["socket"] != "":
		return netcat
	case a.path == "/session":
		return helper // only the helper can find a user's socket
	}
	return "if command -v virt-ssh-helper >/dev/null; then " + helper + "; fi; " + netcat
}

func shellQuote(word string) string { return "'" + strings.ReplaceAll(word, "'", `'\''`) + "'" }

func (t *tunnel) Close() error {
	err := t.Conn.Close()
	_ = t.ssh.Process.Kill() // it may have ended already
	<-t.exited
	return err
}

// lastWords returns the end of ssh's standard error, once the other end has closed.
func (t *tunnel) lastWords() string {
	select {
	case <-t.exited:
	case <-time.After(2 * time.Second):
		return ""
	}
	said := oneLine(t.stderr.String())
	return strings.ToValidUTF8(said[max(0, len(said)-400):], "")
}
