// Package proxmoxcompare runs the same tasks through community.proxmox and through this
// collection, each on simulators of its own, and compares the results and the clusters.
package proxmoxcompare

import (
	"encoding/json"
	"fmt"
	"maps"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/brisk-virt/brisk.virt/tests/harness"
	"github.com/brisk-virt/brisk.virt/tests/lab"
	"github.com/brisk-virt/brisk.virt/tests/pvesim"
)

func TestMain(m *testing.M) { lab.Main(m) }

type args = map[string]any

type step struct {
	module string
	args   args
}

// story is a few tasks on a cluster of their own.
type story struct {
	name  string
	seed  func(*pvesim.Server)
	steps []step
	// differences lists all that differs, and the migration guide explains each entry.
	differences differences
}

// facts maps flattened keys to values: "2.msg" is in the second task's result, and "100.config.cores" is on the cluster.
type facts = map[string]string

// differences maps a key to Python's value and ours. An empty value is an absent one.
type differences map[string][2]string

// failuresKey holds the wording of failures, which is shown but not compared.
const failuresKey = "failures"

const systemPython = "/usr/bin/python3"

func proxmoxerPath() string {
	return filepath.Join(lab.Tools(), "proxmoxer/usr/lib/python3/dist-packages")
}

func compare(t *testing.T, stories []story) {
	t.Parallel()
	ansible := lab.CurrentAnsible(t)
	probe := exec.Command(systemPython, "-B", "-c", "import proxmoxer, requests")
	probe.Env = []string{"PYTHONPATH=" + proxmoxerPath()}
	lab.Need(t, probe.Run() == nil, "proxmoxer 2 and requests")

	python, ours := tell(t, ansible, "community.proxmox", stories), tell(t, ansible, "brisk.virt", stories)
	for i, story := range stories {
		assert.Equal(t, merge(story.differences), differ(python[i], ours[i]),
			"%s\nPython: %v\nours: %v", story.name, python[i][failuresKey], ours[i][failuresKey])
		if !strings.HasPrefix(story.name, "refuse") {
			assert.Empty(t, ours[i][failuresKey], story.name)
		}
	}
}

func differ(python, ours facts) differences {
	found := differences{}
	for key := range merge(python, ours) {
		_, inPython := python[key]
		guest, _, isDetail := strings.Cut(key, ".")
		switch {
		case key == failuresKey, python[key] == ours[key]:
		case resultKey.MatchString(key) && !inPython: // our results may say more
		case isDetail && (python[guest] == "") != (ours[guest] == ""): // the guest's absence says it all
		default:
			found[key] = [2]string{python[key], ours[key]}
		}
	}
	return found
}

func merge[M ~map[string]V, V any](all ...M) M {
	merged := M{}
	for _, m := range all {
		maps.Copy(merged, m)
	}
	return merged
}

// tell runs all the stories in one playbook, and returns the facts of each.
func tell(t *testing.T, ansible lab.Ansible, collection string, stories []story) []facts {
	var tasks []any
	sims, before := make([]*pvesim.Server, len(stories)), make([]pvesim.Cluster, len(stories))
	for i, story := range stories {
		sims[i] = pvesim.Start(t)
		if story.seed != nil {
			story.seed(sims[i])
		}
		before[i] = sims[i].Cluster()
		login := sims[i].PasswordLogin()
		// community.proxmox 1.5 has no ca_path.
		delete(login, "ca_path")
		login["validate_certs"] = false
		for n, step := range story.steps {
			tasks = append(tasks, args{
				"name": fmt.Sprint(story.name, " ", n+1), "ignore_errors": true, collection + "." + step.module: merge(login, step.args),
			})
		}
	}
	text, err := json.Marshal([]args{{
		"hosts": "localhost", "gather_facts": false, "tasks": tasks,
		"environment": args{"PYTHONPATH": proxmoxerPath(), "PYTHONDONTWRITEBYTECODE": "1"},
	}})
	require.NoError(t, err)
	run := harness.Playbook(t, harness.Play{
		Ansible: ansible, Text: string(text), Vars: args{"ansible_python_interpreter": systemPython, "ansible_pipelining": true},
	})
	require.Len(t, run.Tasks, len(tasks), run.Output)

	all := make([]facts, len(stories))
	for i, story := range stories {
		sims[i].Idle()
		all[i] = clusterFacts(sims[i].Cluster())
		for n := range story.steps {
			addResult(all[i], n+1, run.Tasks[0])
			run.Tasks = run.Tasks[1:]
		}
		maskRandom(all[i], before[i])
	}
	return all
}

var resultKey = regexp.MustCompile(`^\d{1,2}\.`)

func addResult(into facts, n int, task harness.TaskResult) {
	failed := task.Status == "ignored"
	flatten(into, fmt.Sprint(n, ".failed"), failed)
	flatten(into, fmt.Sprint(n, ".changed"), task.Result["changed"] == true)
	if failed {
		into[failuresKey] += fmt.Sprintf("(%d) %v ", n, task.Result["msg"])
		return
	}
	for key, value := range task.Result {
		if !strings.HasPrefix(key, "_") && !slices.Contains([]string{"invocation", "warnings", "deprecations", "diff"}, key) {
			flatten(into, fmt.Sprint(n, ".", key), value)
		}
	}
}

// flatten keeps a text that looks like a number apart from the number.
func flatten(into facts, key string, value any) {
	switch value := value.(type) {
	case map[string]any:
		for name, item := range value {
			flatten(into, key+"."+name, item)
		}
	case []any:
		into[key+".length"] = fmt.Sprint(len(value))
		for i, item := range value {
			flatten(into, fmt.Sprint(key, ".", i), item)
		}
	case string:
		if into[key] = value; json.Valid([]byte(value)) {
			into[key] = `"` + value + `"`
		}
	default:
		text, _ := json.Marshal(value)
		into[key] = string(text)
	}
}

func clusterFacts(cluster pvesim.Cluster) facts {
	found := facts{}
	for id, guest := range cluster.Guests {
		found[fmt.Sprint(id)] = fmt.Sprintf("%s on %s, %d boots, pool %q", guest.Status, guest.Node, guest.Boots, guest.Pool)
		for key, value := range guest.Config {
			found[fmt.Sprint(id, ".config.", key)] = value
		}
		if guest.Login != (pvesim.Login{}) {
			found[fmt.Sprint(id, ".login")] = fmt.Sprint(guest.Login)
		}
		for key, value := range guest.Pending {
			found[fmt.Sprint(id, ".pending.", key)] = value
		}
		for _, key := range guest.PendingDeletes {
			found[fmt.Sprint(id, ".pending.", key)] = "deleted"
		}
		for name, snapshot := range guest.Snapshots {
			found[fmt.Sprint(id, ".snapshot.", name)] = fmt.Sprintf("%q %s", snapshot.Description, snapshot.Config["vmstate"])
		}
	}
	for name, pool := range cluster.Pools {
		found["pool "+name] = fmt.Sprint(pool)
	}
	for _, v := range cluster.Volumes {
		if v.Of != 0 {
			found[fmt.Sprint("backups of ", v.Of)] += fmt.Sprintf("%s %q %t;", v.Format, v.Notes, v.Protected)
			continue
		}
		found[v.ID] = fmt.Sprintf("%d MiB %q", v.Size/pvesim.MiB, v.Data)
	}
	return found
}

var random = regexp.MustCompile(`(?i)BC:24:11(:[0-9A-F]{2}){3}|[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}|[0-9a-f]{40}|UPID:\S+|ctime=\d+|\$5\$\S+`)

// maskRandom replaces each of the server's random values with KEPT if the cluster had it at the start, and otherwise with
// NEW.
func maskRandom(found facts, before pvesim.Cluster) {
	old := strings.ToUpper(fmt.Sprint(before))
	for key, value := range found {
		found[key] = random.ReplaceAllStringFunc(value, func(drawn string) string {
			switch {
			case strings.HasPrefix(drawn, "ctime"):
				return "ctime"
			case strings.Contains(old, strings.ToUpper(drawn)):
				return "KEPT"
			}
			return "NEW"
		})
	}
}
