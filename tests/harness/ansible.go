package harness

import (
	"bytes"
	"cmp"
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/stretchr/testify/require"
	"go.yaml.in/yaml/v3"

	"github.com/brisk-virt/brisk.virt/pkg/module"
	"github.com/brisk-virt/brisk.virt/tests/lab"
)

// Play is one run of ansible-playbook.
type Play struct {
	// Ansible defaults to lab.AnyAnsible.
	Ansible lab.Ansible
	// File is a playbook's path, absolute or from the repository's root, or its name in the collection. Text is its content instead.
	File, Text string
	// Inventory is INI text. The default is localhost alone, over the local connection.
	Inventory string
	// Vars are extra variables.
	Vars      map[string]any
	Env, Args []string
	// Collections replaces the path from Install.
	Collections string
	// Mounts is a shell script that prepares a private mount namespace for the run.
	Mounts string
}

// PlayResult is what a run did.
type PlayResult struct {
	Output string
	Status int
	Tasks  []TaskResult
	// Failed counts unreachable hosts too, and not the failures that a task ignores.
	Changed, Failed int
}

// TaskResult is one task on one host.
type TaskResult struct {
	Task, Host string
	// Status is ok, changed, skipped, failed, ignored or unreachable.
	Status string
	Result map[string]any
	// At is when the result arrived, in seconds on a clock without a fixed start.
	At float64
}

// Task returns the result of the last task with this name, which must exist.
func (r PlayResult) Task(t lab.T, name string) map[string]any {
	t.Helper()
	var found map[string]any
	for _, task := range r.Tasks {
		if task.Task == name {
			found = task.Result
		}
	}
	require.NotNil(t, found, "no task named %q ran:\n%s", name, r.Output)
	return found
}

// Playbook runs the real ansible-playbook with the installed collection. A failed play does not fail the test.
func Playbook(t lab.T, play Play) PlayResult {
	t.Helper()
	if play.Ansible.Bin == "" {
		play.Ansible = lab.AnyAnsible(t)
	}
	if play.Collections == "" {
		play.Collections = Install(t, play.Ansible)
	}
	cmd := AnsibleCommand(t, play.Ansible, "ansible-playbook", play.Args...)
	write := func(name, content string) string {
		path := filepath.Join(cmd.Dir, name)
		require.NoError(t, os.WriteFile(path, []byte(content), 0o600))
		return path
	}

	local := "localhost ansible_connection=local ansible_remote_tmp=" + cmd.Dir + "/tmp ansible_python_interpreter=" + play.Ansible.Python
	cmd.Args = append(cmd.Args, "-i", write("inventory", cmp.Or(play.Inventory, local)))
	if len(play.Vars) > 0 {
		cmd.Args = append(cmd.Args, "-e", "@"+write("vars.json", string(asJSONText(t, play.Vars))))
	}
	if play.File == "" {
		play.File = write("play.yml", play.Text)
	} else if !filepath.IsAbs(play.File) && !strings.HasPrefix(play.File, "brisk.virt.") {
		play.File = filepath.Join(lab.Root(), play.File)
	}
	cmd.Args = append(cmd.Args, play.File)
	results := write("results", "")
	cmd.Env = append(cmd.Env, "ANSIBLE_COLLECTIONS_PATH="+play.Collections, "BRISK_RESULTS="+results,
		"ANSIBLE_CALLBACK_PLUGINS="+filepath.Join(lab.Root(), "tests/ansible/callback_plugins"), "ANSIBLE_STDOUT_CALLBACK=record")
	cmd.Env = append(cmd.Env, play.Env...)
	if play.Mounts != "" {
		lab.Need(t, exec.Command("unshare", "--mount", "true").Run() == nil, "the right to mount in a namespace")
		cmd.Path = lab.Program("unshare")
		cmd.Args = append([]string{"unshare", "--mount", "sh", "-ec", play.Mounts + "\nexec \"$@\"", "sh"}, cmd.Args...)
	}

	var result PlayResult
	result.Output, result.Status = Output(t, cmd)
	result.readTasks(t, results)
	return result
}

func (r *PlayResult) readTasks(t lab.T, path string) {
	t.Helper()
	lines, err := os.ReadFile(path)
	require.NoError(t, err)
	for line := range bytes.Lines(lines) {
		var task TaskResult
		require.NoError(t, json.Unmarshal(line, &task))
		r.Tasks = append(r.Tasks, task)
		switch task.Status {
		case "changed":
			r.Changed++
		case "failed", "unreachable":
			r.Failed++
		}
	}
}

// ThroughAnsible runs one task locally with --diff and returns its result, which has failed: true if it failed.
// A name without dots is one of this collection's modules. Templates in args are left alone.
func ThroughAnsible(t lab.T, name string, args map[string]any, check bool, env []string) map[string]any {
	t.Helper()
	if !strings.Contains(name, ".") {
		name = module.Collection + "." + name
	}
	task := map[string]any{"name": "task", name: args, "check_mode": check}
	text := literalYAML(t, []any{map[string]any{"hosts": "localhost", "gather_facts": false, "tasks": []any{task}}})
	run := Playbook(t, Play{Text: text, Env: env, Args: []string{"--diff"}})
	result := run.Task(t, "task")
	// Ansible hides this key from callbacks.
	if run.Failed > 0 {
		result["failed"] = true
	}
	return result
}

func asJSONText(t lab.T, value any) []byte {
	t.Helper()
	text, err := json.Marshal(value)
	require.NoError(t, err)
	// YAML would read this character as a line break.
	return bytes.ReplaceAll(text, []byte("\u0085"), []byte(`\u0085`))
}

var templateStart = regexp.MustCompile(`\{[{%#]`)

// literalYAML writes value so that Ansible evaluates nothing in it.
func literalYAML(t lab.T, value any) string {
	t.Helper()
	var document yaml.Node
	require.NoError(t, yaml.Unmarshal(asJSONText(t, value), &document))
	var mark func(node *yaml.Node)
	mark = func(node *yaml.Node) {
		if templateStart.MatchString(node.Value) {
			node.Tag = "!unsafe"
		}
		for _, child := range node.Content {
			mark(child)
		}
	}
	mark(&document)
	text, err := yaml.Marshal(&document)
	require.NoError(t, err)
	return string(text)
}
