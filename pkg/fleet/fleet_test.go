package fleet

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestOrder(t *testing.T) {
	const chain = `machines: {a: {uses: b}, b: {uses: n}}, nets: {n: {uses: d}}, disks: {d: }`
	for name, c := range map[string]struct{ before, task, log string }{
		"from the options":            {"", chain, "write d, write n, write b, write a"},
		"from the plans alone":        {"", `defaults: {hidden: true}, machines: {a: {uses: b}, b: }`, "write b, write a"},
		"after, waits included":       {"", `machines: {a: {after: b}, b: {waits: true}}`, "write b, ready b, write a"},
		"after in another section":    {"", `machines: {a: }, nets: {n: {after: a}}, disks: {d: {after: nets/n}}`, "write a, write n, write d"},
		"after in the defaults":       {"", `defaults: {after: b}, machines: {a: , b: }`, "write b, write a"},
		"reversed for the task":       {chain, chain + `, state: absent, delete_volumes: true`, "delete a, delete b, delete n, delete d"},
		"reversed by who uses what":   {chain, `defaults: {state: absent}, machines: {a: , b: }, nets: {n: {state: absent}}`, "delete a, delete b, delete n"},
		"after reversed for the task": {`machines: {a: , b: }`, `state: absent, machines: {a: , b: {after: a}}`, "delete b, delete a"},
		"after kept for entries":      {`machines: {a: , b: }`, `defaults: {state: absent}, machines: {a: {after: b}, b: }`, "delete b, delete a"},
		"after beats a suggestion":    {`machines: {a: , b: }`, `defaults: {state: absent}, machines: {a: , b: {uses: a, after: a}}`, "delete a, delete b"},
		"a user lets go first":        {`nets: {n: }, machines: {a: {uses: n}}`, `nets: {n: {state: absent}, m: }, machines: {a: {uses: m}}`, "write m, write a, delete n"},
	} {
		t.Run(name, func(t *testing.T) {
			server := new(toyServer)
			require.False(t, server.run(t, c.before).Failed)
			predicted := server.run(t, c.task+`, _ansible_check_mode: true`)
			assert.Empty(t, predicted.Warnings)
			result := server.run(t, c.task)
			require.False(t, result.Failed, result.Msg)
			assert.Equal(t, c.log, strings.Join(server.log, ", "))
			assert.Equal(t, predicted.Actions, result.Actions)
			assert.False(t, server.run(t, c.task).Changed)
		})
	}
}

func TestRefusalsComeBeforeAnyWrite(t *testing.T) {
	for task, phrase := range map[string]string{
		`machines: {a: {after: b}, b: {after: a}}`:                           "a after b after a",
		`machines: {a: {uses: b}, b: {uses: a}}`:                             "cycle",
		`machines: {a: {after: a}}`:                                          "a after a",
		`machines: {a: {after: nobody}}`:                                     `a: after names "nobody"`,
		`machines: {a: {after: x}}, nets: {x: , y: }, disks: {x: {name: z}}`: "write it as disks/x",
		`machines: {a: {uses: nothing}}`:                                     "a: nothing does not exist",
		`machines: {a: {usse: b}}`:                                           `entry "a" of machines`,
		`machines: {a: text}`:                                                "must be a map",
		`machines: {"false": }`:                                              "quote the key",
		`machines: {a: , b: {name: a}}`:                                      "both mean it",
		`machines: {a: {uses: old}}, nets: {old: {state: absent}}`:           "it needs old, which this task removes",
		`nets: {used: {state: absent}}`:                                      "in use by user",
		`defaults: {name: x}`:                                                "defaults: Unsupported",
		`serial: -1`:                                                         "serial must be",
		`name: "a b"`:                                                        "is not valid",
		`prune: true`:                                                        "prune needs",
		`machines: {a: {password: hunter22, waits: hunter22}}`:               "********",
	} {
		server := new(toyServer)
		server.run(t, `nets: {old: , used: }, machines: {user: {uses: used}}`)
		if !strings.Contains(task, "disks") {
			task += `, disks: {sound: }`
		}
		result := server.run(t, task)
		assert.Contains(t, result.Msg, phrase, task)
		assert.True(t, result.Failed && !result.Changed && len(server.log) == 0, task)
	}
}

func TestLimits(t *testing.T) {
	const six = `defaults: {waits: true}, machines: {a: , b: , c: , d: , e: , f: }`
	for options, c := range map[string]struct {
		busy int
		took time.Duration
	}{
		`parallel: 8`:            {6, time.Hour + time.Second},
		`parallel: 2`:            {6, time.Hour + 3*time.Second},
		`serial: 2`:              {2, 3 * (time.Hour + time.Second)},
		`serial: 3, parallel: 1`: {3, 2*time.Hour + 4*time.Second},
	} {
		server := new(toyServer)
		result := server.run(t, six+", "+options)
		require.False(t, result.Failed, result.Msg)
		assert.Equal(t, c.busy, server.mostBusy, options)
		assert.Equal(t, c.took, result.took, options)
	}
}

func TestAFailureHoldsBackItsFollowersOrWithSerialAll(t *testing.T) {
	const task = `machines: {a: , b: {waits: true, fails: wait}, c: {uses: b}, d: {after: c}, e: }`
	server := new(toyServer)
	result := server.run(t, task)
	assert.Equal(t, "a b e", server.names())
	assert.Contains(t, result.Msg, "1 of 5 machines failed: b: not ready (already done: write); not touched because of that: c, d")
	assert.Equal(t, "not touched, because it comes after c", result.Machines["d"]["msg"])

	// The second run has nothing to change in the object that is not ready, and must still stop there.
	server = new(toyServer)
	for range 2 {
		result = server.run(t, task+`, serial: 1`)
		assert.Equal(t, "a b", server.names())
		assert.Equal(t, "not touched, because b failed", result.Machines["e"]["msg"])
	}
}

func TestWhatPruneAndAbsentLeave(t *testing.T) {
	const all = `nets: {n: }, disks: {d: , found: }, machines: {a: {uses: n}, b: , adopted: }`
	for task, left := range map[string]string{
		`name: f, prune: true, machines: {a: {uses: n}}, disks: {found: }`:                  "a adopted d found n",
		`name: f, prune: true, nets: {m: }, machines: {b: }`:                                "adopted b d found m",
		`name: f, prune: true, nets: {}, machines: {}, disks: {found: }`:                    "a adopted b d found n",
		`name: g, prune: true, machines: {c: }`:                                             "a adopted b c d found n",
		`name: f, prune: true, machines: {a: {uses: n}, new-b: {fails: write}}`:             "a adopted b d found n",
		`name: f, prune: true, nets: {n: {state: absent}}, machines: {new: {fails: write}}`: "a adopted b d found n",
		`name: f, state: absent, ` + all:                                                    "found",
		`state: absent, ` + all:                                                             "d found",
		`state: absent, delete_volumes: true, ` + all:                                       "",
		`state: absent, disks: {d: , found: {state: absent}}`:                               "a adopted b d n",
	} {
		server := new(toyServer)
		server.run(t, `disks: {found: }, machines: {adopted: }`)
		server.run(t, `name: f, `+all)
		result := server.run(t, task)
		assert.Equal(t, strings.Contains(task, "fails"), result.Failed, result.Msg)
		assert.Equal(t, left, server.names(), task)
	}
}

func TestPruningTakesTheServersNamesExactly(t *testing.T) {
	server := &toyServer{objects: map[string]toyObject{"a\n": {kind: "machines", owner: "f"}}}
	server.run(t, `name: f, prune: true, machines: {a: {name: "a\n"}}`)
	assert.Equal(t, "a", server.names())
}

func TestAnEntryOverTheDefaults(t *testing.T) {
	result := new(toyServer).run(t, `defaults: {notes: "x=1 y=1"}, machines: {a: {notes: {"y": "2"}}, b: {notes: }}`)
	assert.Equal(t, map[string]any{"x": "1", "y": "2"}, result.Machines["a"]["notes"])
	assert.Equal(t, map[string]any{"x": "1", "y": "1"}, result.Machines["b"]["notes"])
}

// The toy server refuses to create an object before what it uses, or to delete it before its users.
func TestRandomGraphsComeAndGo(t *testing.T) {
	for seed := range uint64(30) {
		random := rand.New(rand.NewPCG(seed, 0))
		names := random.Perm(12)
		var entries []string
		for i, name := range names {
			var uses []string
			for _, earlier := range names[:i] {
				if random.IntN(4) == 0 {
					uses = append(uses, fmt.Sprint("m", earlier))
				}
			}
			entries = append(entries, fmt.Sprintf("m%d: {uses: [%s], hidden: %t, waits: %t}", name, strings.Join(uses, ", "), random.IntN(2) == 0, random.IntN(2) == 0))
		}
		server, task := new(toyServer), fmt.Sprintf("parallel: %d, serial: %d, machines: {%s}", 1+random.IntN(4), random.IntN(3), strings.Join(entries, ", "))
		require.Empty(t, server.run(t, task).Msg, task)
		require.Len(t, server.objects, len(names))
		require.Empty(t, server.run(t, task+", state: absent").Msg, task)
		require.Empty(t, server.objects)
	}
}
