package lab

import (
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"sync"
	"syscall"
)

var atExit struct {
	sync.Mutex
	funcs   []func()
	running sync.Mutex
}

// AtExit has Main call f before the process ends. The last function added runs first.
func AtExit(f func()) {
	atExit.Lock()
	defer atExit.Unlock()
	atExit.funcs = append(atExit.funcs, f)
}

// Main is the body of a TestMain: it runs m, tears down what is shared, also when interrupted, and exits.
func Main(m interface{ Run() int }) {
	signals := make(chan os.Signal, 1)
	signal.Notify(signals, syscall.SIGINT, syscall.SIGTERM)
	go func() { exit(128 + int((<-signals).(syscall.Signal))) }()
	exit(m.Run())
}

func exit(status int) {
	atExit.running.Lock()
	for {
		atExit.Lock()
		last := len(atExit.funcs) - 1
		if last < 0 {
			os.Exit(status)
		}
		f := atExit.funcs[last]
		atExit.funcs = atExit.funcs[:last]
		atExit.Unlock()
		f()
	}
}

// SharedDir returns a new folder that every user can traverse and that lasts until the process ends.
func SharedDir(t T, name string) string {
	t.Helper()
	base, err := baseDir()
	check(t, err)
	dir, err := os.MkdirTemp(base, name+"-")
	check(t, err)
	check(t, os.Chmod(dir, 0o755))
	return dir
}

// baseDir ignores TMPDIR, which may be private, or too long for the path of a socket.
var baseDir = sync.OnceValues(func() (string, error) {
	dir, err := os.MkdirTemp("/var/tmp", "brisk-lab-")
	if err != nil {
		return "", err
	}
	sweep, err := janitor(`chmod -R u+rwX "$1"; rm -rf "$1"`, dir)
	if err != nil {
		return "", err
	}
	// This goes first in the list, so that it runs after everything that uses the folder has stopped.
	atExit.Lock()
	defer atExit.Unlock()
	atExit.funcs = append([]func(){func() { report(sweep()) }}, atExit.funcs...)
	return dir, os.Chmod(dir, 0o755)
})

// janitor starts a shell that runs script, until it succeeds, once sweep is called or this process
// is gone. So even a panic or SIGKILL leaves nothing behind.
func janitor(script string, args ...string) (sweep func() error, err error) {
	program := `read -r _; for _ in $(seq 600); do if (` + script + `); then exit 0; fi; sleep 0.1; done; exit 1`
	cmd := exec.Command("/bin/sh", append([]string{"-c", program, "janitor"}, args...)...)
	cmd.Dir = "/"
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	lifeline, err := cmd.StdinPipe()
	if err != nil {
		return nil, err
	}
	return sync.OnceValue(func() error {
		_ = lifeline.Close()
		if err := cmd.Wait(); err != nil {
			return fmt.Errorf("cannot remove %v: %w", args, err)
		}
		return nil
	}), cmd.Start()
}

func report(err error) {
	if err != nil {
		fmt.Fprintln(os.Stderr, "lab:", err)
	}
}

// Shared returns a T whose clean-ups wait for the end of the process, to start a server that outlives the test.
func Shared(t T) T { return sharedT{t} }

type sharedT struct{ T }

func (sharedT) Cleanup(f func())  { AtExit(f) }
func (t sharedT) TempDir() string { return SharedDir(t, "tmp") }
