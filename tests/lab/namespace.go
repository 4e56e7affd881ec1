package lab

import (
	"bufio"
	"bytes"
	"crypto/rand"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"time"
)

// patience bounds every wait that is expected to succeed, on however loaded a machine.
const patience = 5 * time.Minute

const systemPath = "PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"

// Namespace is a private network, mount table, process tree, host name and cgroup tree, with an empty /run.
// Other files, and so Unix sockets, are shared with the host.
//
// Its first process only reads a pipe from this one. When that closes, for whatever reason, the
// kernel ends every process inside and drops the mounts and the network.
type Namespace struct {
	// Dir is a folder that every user can traverse and that goes with the namespace.
	Dir string

	holder  *exec.Cmd
	cgroups []cgroup
	close   func()
}

// NewNamespace returns a namespace that lasts as long as t; see Shared.
// Inside, each folder in hide that exists is replaced by an empty one.
func NewNamespace(t T, name string, hide ...string) *Namespace {
	t.Helper()
	return newNamespace(t, name, "", hide)
}

// newNamespace takes its programs and their configuration from root, unless that is empty.
func newNamespace(t T, name, root string, hide []string) *Namespace {
	t.Helper()
	Need(t, os.Geteuid() == 0, "root, to run real servers")
	Need(t, canUnshare(), "permission to create namespaces")
	Need(t, Program("ip") != "", "iproute2")
	cgroups, err := planCgroups("brisk-lab-" + rand.Text()[:10])
	check(t, err)
	n := &Namespace{Dir: SharedDir(t, name), cgroups: cgroups}
	var dirs []string
	for _, group := range cgroups {
		dirs = append(dirs, group.dir)
	}
	sweep, err := janitor(removeCgroups, dirs...)
	check(t, err)

	n.holder = exec.Command("/bin/sh", "-ec", n.holderScript(name, root, hide))
	n.holder.Env = []string{systemPath}
	n.holder.Dir = "/"
	n.holder.SysProcAttr = &syscall.SysProcAttr{Setsid: true, Cloneflags: syscall.CLONE_NEWPID}
	var stderr bytes.Buffer
	n.holder.Stderr = &stderr
	lifeline, err := n.holder.StdinPipe()
	check(t, err)
	stdout, err := n.holder.StdoutPipe()
	check(t, err)
	n.close = sync.OnceFunc(func() {
		_ = lifeline.Close()
		report(sweep())
		_ = n.holder.Wait()
		report(os.RemoveAll(n.Dir))
	})
	t.Cleanup(n.close)
	AtExit(n.close)

	for _, group := range cgroups {
		check(t, group.create())
	}
	check(t, n.holder.Start())
	if line, _ := bufio.NewReader(stdout).ReadString('\n'); line != "ready\n" {
		n.Close()
		t.Fatalf("lab: cannot set up the namespace %s: %s", name, &stderr)
	}
	return n
}

var canUnshare = sync.OnceValue(func() bool {
	return exec.Command("unshare", "--net", "--mount", "--pid", "--fork", "true").Run() == nil
})

func (n *Namespace) holderScript(name, root string, hide []string) string {
	var outside, inside strings.Builder
	// A fresh sysfs shows this network's interfaces rather than the host's.
	inside.WriteString("mount -n -t proc proc /proc; umount -n -l /sys; mount -n -t sysfs sysfs /sys\n")
	if root != "" {
		// Each namespace gets its own writable copy of /etc. Between the two mounts, only the library cache does not match
		// /usr.
		fmt.Fprintf(&inside, "cp -a %[1]s/etc %[2]s; mount -n --bind %[2]s /etc; mount -n --bind -o ro %[1]s/usr /usr; hash -r\n",
			quote(root), quote(filepath.Join(n.Dir, "etc")))
	}
	for _, dir := range append([]string{"/run", cgroupRoot}, hide...) {
		fmt.Fprintf(&inside, "[ ! -d %[1]s ] || mount -n -t tmpfs -o mode=755 tmpfs %[1]s\n", quote(dir))
	}
	for _, group := range n.cgroups {
		outside.WriteString(joinCgroup(group.dir))
		inside.WriteString(group.mountScript())
	}
	// The shell reaps orphans while it waits for cat.
	fmt.Fprintf(&inside, "mkdir -m 1777 /run/lock; echo %s >/proc/sys/kernel/hostname; ip link set lo up; echo ready; cat; exit", quote(name))
	return outside.String() + "exec unshare --net --mount --uts --cgroup /bin/sh -ec " + quote(inside.String())
}

// Close ends every process in the namespace and removes Dir.
func (n *Namespace) Close() { n.close() }

// Command returns a command that runs inside, with only PATH and HOME in its environment.
func (n *Namespace) Command(args ...string) *exec.Cmd {
	enter := []string{"--target", strconv.Itoa(n.holder.Process.Pid), "--net", "--mount", "--uts", "--pid", "--cgroup", "--"}
	cmd := exec.Command("nsenter", append(enter, args...)...)
	cmd.Env = []string{systemPath, "HOME=" + n.Dir}
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	return cmd
}

// Run runs a command inside and returns its standard output.
func (n *Namespace) Run(t T, args ...string) string {
	t.Helper()
	return output(t, n.Command(args...))
}

func output(t T, cmd *exec.Cmd) string {
	t.Helper()
	text, err := tryOutput(cmd)
	if err != nil {
		t.Fatalf("lab: %v", err)
	}
	return text
}

func tryOutput(cmd *exec.Cmd) (string, error) {
	var stdout, stderr bytes.Buffer
	cmd.Stdout, cmd.Stderr, cmd.WaitDelay = &stdout, &stderr, patience
	if err := cmd.Start(); err != nil {
		return "", err
	}
	defer time.AfterFunc(patience, func() { _ = cmd.Process.Kill() }).Stop()
	if err := cmd.Wait(); err != nil {
		return "", fmt.Errorf("%s: %w\n%s%s", cmd, err, &stdout, &stderr)
	}
	return stdout.String(), nil
}

// Process is a daemon in a namespace.
type Process struct {
	namespace *Namespace
	name      string
	logPath   string
	pidPath   string
	exited    chan struct{}
}

// Start runs a daemon inside, with env added to its environment and its output appended to logPath.
// The daemon must stay in the foreground.
func (n *Namespace) Start(t T, logPath string, env []string, args ...string) *Process {
	t.Helper()
	log, err := os.OpenFile(logPath, os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o600)
	check(t, err)
	defer func() { _ = log.Close() }()
	p := &Process{n, filepath.Base(args[0]), logPath, "/run/lab-" + rand.Text() + ".pid", make(chan struct{})}
	enter := n.Command(append([]string{"/bin/sh", "-ec", `echo $$ >"$0"; exec "$@"`, p.pidPath}, args...)...)
	var join strings.Builder
	for _, group := range n.cgroups {
		join.WriteString(joinCgroup(group.leaf()))
	}
	cmd := exec.Command("/bin/sh", append([]string{"-ec", join.String() + `exec "$@"`, "sh"}, enter.Args...)...)
	cmd.Env, cmd.SysProcAttr = append(enter.Env, env...), enter.SysProcAttr
	cmd.Stdout, cmd.Stderr = log, log
	check(t, cmd.Start())
	go func() {
		_ = cmd.Wait() // Await shows the log, which says more than the status
		close(p.exited)
	}()
	return p
}

// Await calls ready until it succeeds, and fails with the daemon's log if the daemon ends first.
func (p *Process) Await(t T, ready func() error) {
	t.Helper()
	deadline := time.After(patience)
	for err := ready(); err != nil; err = ready() {
		select {
		case <-time.After(25 * time.Millisecond):
		case <-p.exited:
			t.Fatalf("lab: %s ended: %v\n%s", p.name, err, p.log())
		case <-deadline:
			t.Fatalf("lab: %s is not ready after %v: %v\n%s", p.name, patience, err, p.log())
		}
	}
}

// Stop sends SIGTERM to a daemon that has been ready, and waits for it to end.
func (p *Process) Stop(t T) {
	t.Helper()
	p.end(t, `kill "$pid"`)
}

// Kill ends a daemon at once, and the named programs among the namespace's processes, as a power cut would.
func (p *Process) Kill(t T, helpers ...string) {
	t.Helper()
	p.end(t, `kill -KILL "$pid"
		for process in /proc/[0-9]*; do
			read -r name <"$process/comm" || continue
			for helper; do [ "$name" != "$helper" ] || kill -KILL "${process#/proc/}" || true; done
		done`, helpers...)
}

func (p *Process) end(t T, script string, args ...string) {
	t.Helper()
	p.namespace.Run(t, append([]string{"/bin/sh", "-ec", `read -r pid <"$0"; ` + script, p.pidPath}, args...)...)
	select {
	case <-p.exited:
	case <-time.After(patience):
		t.Fatalf("lab: %s still runs %v after its signal\n%s", p.name, patience, p.log())
	}
}

func (p *Process) log() []byte {
	log, _ := os.ReadFile(p.logPath)
	return log[max(0, len(log)-8192):]
}
