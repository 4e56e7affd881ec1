// Package harness runs modules as Ansible does, and holds the proofs that all of them share.
package harness

import (
	"bytes"
	"encoding/json"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/brisk-virt/brisk.virt/tests/lab"
)

// Args are a task's options.
type Args = map[string]any

// Task is one call of a module, always with --diff.
type Task struct {
	Module string
	Args   Args
	// Env is added to an environment that holds only PATH and an empty HOME.
	Env       []string
	Check     bool
	Verbosity int
	// User runs the module as somebody else.
	User *syscall.Credential
}

// With returns a copy of the task with more options.
func (task Task) With(args Args) Task {
	merged := Args{}
	maps.Copy(merged, task.Args)
	maps.Copy(merged, args)
	task.Args = merged
	return task
}

// InCheckMode returns a copy of the task that runs with --check.
func (task Task) InCheckMode() Task {
	task.Check = true
	return task
}

var binary struct {
	sync.Mutex
	path, home string
}

// Binary builds the modules' binary, once for the process.
func Binary(t lab.T) string {
	t.Helper()
	binary.Lock()
	defer binary.Unlock()
	if binary.path == "" {
		path := filepath.Join(lab.SharedDir(t, "binary"), "brisk-virt")
		flags, err := os.ReadFile(filepath.Join(lab.Root(), "modules/cmd/brisk-virt/gcflags"))
		require.NoError(t, err)
		build := exec.Command("go", "build", "-gcflags="+strings.TrimSpace(string(flags)), "-ldflags=-s -w", "-o", path, "./modules/cmd/brisk-virt")
		build.Dir, build.Env = lab.Root(), append(os.Environ(), "CGO_ENABLED=0")
		output, err := build.CombinedOutput()
		require.NoError(t, err, "%s", output)
		binary.path, binary.home = path, lab.SharedDir(t, "home")
	}
	return binary.path
}

// Process is a module that is running.
type Process struct {
	*exec.Cmd
	// Done is closed when the module has ended.
	Done           chan struct{}
	stdout, stderr bytes.Buffer
	task           Task
}

// hang is far more than any task of the tests needs, even on a busy machine.
const hang = 10 * time.Minute

// Input is what Ansible would send.
func (task Task) Input(t lab.T) []byte {
	t.Helper()
	input, err := json.Marshal(task.With(Args{
		"_ansible_module_name": task.Module, "_ansible_check_mode": task.Check, "_ansible_diff": true, "_ansible_verbosity": task.Verbosity,
	}).Args)
	require.NoError(t, err)
	return input
}

// Start runs the binary in the background.
func (task Task) Start(t lab.T) *Process {
	t.Helper()
	process := &Process{Cmd: exec.Command(Binary(t)), Done: make(chan struct{}), task: task}
	process.Env = append([]string{"PATH=" + os.Getenv("PATH"), "HOME=" + binary.home}, task.Env...)
	process.Dir = "/"
	process.Stdin, process.Stdout, process.Stderr = bytes.NewReader(task.Input(t)), &process.stdout, &process.stderr
	process.SysProcAttr = &syscall.SysProcAttr{Credential: task.User}
	require.NoError(t, process.Start())
	watchdog := time.AfterFunc(hang, func() { _ = process.Process.Signal(syscall.SIGQUIT) })
	go func() {
		_ = process.Wait() // Result looks at the exit status
		watchdog.Stop()
		close(process.Done)
	}()
	return process
}

// Kill ends the module at once, and waits for that.
func (p *Process) Kill() {
	_ = p.Process.Kill()
	<-p.Done
}

// Result waits for the module, and checks that it kept to the protocol.
func (p *Process) Result(t lab.T) Result {
	t.Helper()
	<-p.Done
	var result Result
	require.NoError(t, json.Unmarshal(p.stdout.Bytes(), &result), "not exactly one JSON result:\n%s\n%s", &p.stdout, &p.stderr)
	require.Empty(t, p.stderr.String(), "the module wrote to standard error")
	require.Equal(t, result.Failed(), !p.ProcessState.Success(), "the exit status disagrees with %s", result)
	require.Contains(t, result, "changed")
	if result.Failed() {
		require.NotContains(t, result.Msg(), "\n", "a failure is one line")
		require.NotContains(t, result.Msg(), "internal error")
	}
	requireDocumented(t, p.task, result)
	return result
}

// Run returns the task's result, failed or not. With BRISK_THROUGH_ANSIBLE=1, the task goes
// through ansible-playbook and the installed tarball.
func (task Task) Run(t lab.T) Result {
	t.Helper()
	if os.Getenv("BRISK_THROUGH_ANSIBLE") != "" && task.User == nil && task.Verbosity == 0 {
		return ThroughAnsible(t, task.Module, task.Args, task.Check, task.Env)
	}
	return task.Start(t).Result(t)
}

// OK runs a task that must succeed.
func (task Task) OK(t lab.T) Result {
	t.Helper()
	result := task.Run(t)
	require.False(t, result.Failed(), "%s failed: %s", task.Module, result.Msg())
	return result
}

// Fails runs a task that must fail with a message that holds each of the phrases.
func (task Task) Fails(t lab.T, phrases ...string) Result {
	t.Helper()
	result := task.Run(t)
	require.True(t, result.Failed(), "%s should have failed: %s", task.Module, result)
	for _, phrase := range phrases {
		require.Contains(t, result.Msg(), phrase)
	}
	return result
}

// Result is a module's result, as decoded JSON.
type Result map[string]any

// Changed is the result's changed.
func (r Result) Changed() bool { return r["changed"] == true }

// Failed is the result's failed.
func (r Result) Failed() bool { return r["failed"] == true }

// Msg is the result's msg.
func (r Result) Msg() string {
	msg, _ := r["msg"].(string)
	return msg
}

// Actions is the result's actions, nil when there are none.
func (r Result) Actions() []string { return r.Strings("actions") }

// Warnings is all of the result's warnings, a line each.
func (r Result) Warnings() string { return strings.Join(r.Strings("warnings"), "\n") }

// At returns the value under a path of keys, or nil.
func (r Result) At(path ...string) any {
	var value any = map[string]any(r)
	for _, key := range path {
		branch, _ := value.(map[string]any)
		value = branch[key]
	}
	return value
}

// Strings returns the list of strings under a path of keys.
func (r Result) Strings(path ...string) (texts []string) {
	list, _ := r.At(path...).([]any)
	for _, item := range list {
		text, _ := item.(string)
		texts = append(texts, text)
	}
	return texts
}

func (r Result) String() string {
	text, _ := json.Marshal(r)
	return string(text)
}
