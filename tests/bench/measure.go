package main

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/brisk-virt/brisk.virt/tests/harness"
	"github.com/brisk-virt/brisk.virt/tests/lab"
)

// task is a playbook's task.
type task = map[string]any

type args = harness.Args

var floorTask = task{"ansible.builtin.raw": "true", "changed_when": false}

// stage is where plays run.
type stage struct {
	t         lab.T
	inventory string
	env, args []string
	become    bool
}

// The Python modules need the distribution's libraries.
const python = " ansible_python_interpreter=/usr/bin/python3"

func localStage(t lab.T) stage {
	return stage{t: t, inventory: "localhost ansible_connection=local ansible_remote_tmp=" + t.TempDir() + python}
}

func sshStage(t lab.T, hosts ...*lab.SSHHost) stage {
	s := stage{t: t}
	for i, host := range hosts {
		s.inventory += fmt.Sprint("host", i, python)
		vars := host.Vars()
		for _, name := range slices.Sorted(maps.Keys(vars)) {
			s.inventory += fmt.Sprintf(" %s=%q", name, vars[name])
		}
		s.inventory += "\n"
	}
	return s
}

func (s stage) withEnv(env ...string) stage {
	s.env = slices.Concat(s.env, env)
	return s
}

// withSudo insists on it, where Ansible would skip sudo because the login user is root already.
func (s stage) withSudo() stage {
	s.become = true
	return s.withEnv("ANSIBLE_BECOME_ALLOW_SAME_USER=true")
}

func timed(do func()) (milliseconds float64) {
	start := time.Now()
	do()
	return float64(time.Since(start)) / float64(time.Millisecond)
}

// play times a whole run of ansible-playbook, which must change something or nothing, as told.
func (s stage) play(changes bool, tasks ...task) float64 {
	_, elapsed := s.run(changes, tasks...)
	return elapsed
}

func (s stage) run(changes bool, tasks ...task) (result harness.PlayResult, elapsed float64) {
	text, err := json.Marshal([]any{task{"hosts": "all", "gather_facts": false, "become": s.become, "tasks": append([]task{}, tasks...)}})
	require.NoError(s.t, err)
	ansible := lab.CurrentAnsible(s.t)
	play := harness.Play{Ansible: ansible, Collections: harness.Install(s.t, ansible), Text: string(text), Inventory: s.inventory, Env: s.env, Args: s.args}
	elapsed = timed(func() { result = harness.Playbook(s.t, play) })
	require.Zero(s.t, result.Status, result.Output)
	require.Equal(s.t, changes, result.Changed > 0, result.Output)
	return result, elapsed
}

// cost is the time that one more of a task that changes nothing adds to a play.
func (s stage) cost(each task, added int) float64 {
	// The first task also opens the connection and finds Python.
	result, _ := s.run(false, slices.Repeat([]task{each}, 1+added)...)
	require.Len(s.t, result.Tasks, 1+added)
	return (result.Tasks[added].At - result.Tasks[0].At) * 1000 / float64(added)
}

// taskRounds is higher than for other work, because a short round is more easily disturbed.
func taskRounds() int { return 3 * *rounds }

// compare measures ours, Python's and, if wanted, the floor, in turn in each round.
func (s stage) compare(work string, ours, theirs task, withFloor bool) comparison {
	c := comparison{work: work}
	s.play(false, ours, theirs) // fills the caches and opens the connection
	for range taskRounds() {
		c.ours = append(c.ours, s.cost(ours, 20))
		c.python = append(c.python, s.cost(theirs, 5))
		if withFloor {
			c.floor = append(c.floor, s.cost(floorTask, 20))
		}
	}
	return c
}
