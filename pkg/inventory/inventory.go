// Package inventory holds what the inventory plugins share: the hosts and groups that a back end finds, and their output.
package inventory

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"io"
	"runtime"
	"runtime/debug"
	"slices"
	"strings"
	"sync"

	"github.com/brisk-virt/brisk.virt/pkg/argspec"
	"github.com/brisk-virt/brisk.virt/pkg/module"
)

// Plugin is one inventory plugin as Ansible sees it.
type Plugin struct {
	Name string
	// Replaces is the full name of the Python plugin that this is a drop-in for.
	Replaces string
	// AnyFileName means that the inventory file's name need not end in the plugin's name.
	AnyFileName bool
	// FilterOption is the option that holds the Jinja conditions, which the Python side evaluates.
	FilterOption string
	// HostTemplates are the options that the Python side evaluates for each host, and so passes on as they are.
	HostTemplates []string
	Doc           func() module.Doc
	New           func() Source
}

// Source is a plugin's options. List is called once its fields are filled.
type Source interface {
	argspec.Declarer
	List(ctx context.Context, run *module.Run) (*Inventory, error)
}

// Inventory is what a source finds.
type Inventory struct {
	// Groups exist even if they stay empty. A parent comes before its children.
	Groups []Group `json:"groups"`
	Hosts  []*Host `json:"hosts"`
}

// Group is a group of hosts, within another one if Parent is set.
type Group struct {
	Name   string `json:"name"`
	Parent string `json:"parent"`
}

// Host is one machine.
type Host struct {
	Name string `json:"name"`
	// LongName replaces Name if other machines have the same name. If it is empty, the host keeps its name. The Python side
	// decides, since only the hosts that pass its filters count.
	LongName string `json:"long_name"`
	// RenamedVars are added if the host does not keep its name.
	RenamedVars module.Data `json:"renamed_vars"`
	// ID distinguishes the machine from those that other inventory sources find.
	ID     string      `json:"id"`
	Vars   module.Data `json:"vars"`
	Groups []string    `json:"groups"`
	// Bare means that the options for filters, groups and keyed_groups do not apply to the host.
	Bare bool `json:"bare"`
	// Naming, if set, gives the host its name.
	Naming *Naming `json:"naming"`
}

// Naming is the option that holds the template for a host's name, and the variables for it.
type Naming struct {
	Option string      `json:"option"`
	Vars   module.Data `json:"vars"`
}

// AddGroup adds a group that may stay empty.
func (i *Inventory) AddGroup(name, parent string) { i.Groups = append(i.Groups, Group{name, parent}) }

// Module makes a task of the plugin. It writes the inventory to output and not into the result,
// where a password that is also a common word would be masked in names and addresses.
func (p Plugin) Module(output io.Writer) module.Module {
	return module.Module{Name: p.Name + "_inventory", ReadOnly: true, New: func() module.Task { return task{p.New(), output} }}
}

type task struct {
	Source
	output io.Writer
}

func (t task) Run(ctx context.Context, run *module.Run) error {
	// The run is short and makes much garbage. With the default, collecting it takes a tenth of the time.
	debug.SetGCPercent(400)
	found, err := t.List(ctx, run)
	if err != nil {
		return err
	}
	found.dropBraces()
	err = Each(found.Hosts, runtime.NumCPU(), func(host *Host) (err error) {
		id := sha256.Sum256([]byte(host.ID))
		host.ID = hex.EncodeToString(id[:8])
		host.Vars, err = shown(host.Vars, run.Reveals())
		return err
	})
	if err != nil {
		return err
	}
	return json.NewEncoder(t.output).Encode(found)
}

// withoutBraces removes template markers from names, because Ansible may evaluate a name wherever it came from.
var withoutBraces = strings.NewReplacer("{", "_", "}", "_").Replace

func (i *Inventory) dropBraces() {
	for _, host := range i.Hosts {
		host.Name, host.LongName = withoutBraces(host.Name), withoutBraces(host.LongName)
		for at, group := range host.Groups {
			host.Groups[at] = withoutBraces(group)
		}
	}
	for at, group := range i.Groups {
		i.Groups[at] = Group{withoutBraces(group.Name), withoutBraces(group.Parent)}
	}
}

// shown masks values that look like secrets. It goes through JSON, to reach the text inside any Go type.
func shown(vars module.Data, reveal bool) (module.Data, error) {
	if reveal {
		return vars, nil
	}
	text, err := json.Marshal(vars)
	if err != nil {
		return nil, err
	}
	var plain map[string]any
	decoder := json.NewDecoder(bytes.NewReader(text))
	decoder.UseNumber()
	err = decoder.Decode(&plain)
	redact(plain)
	return plain, err
}

func redact(value any) any {
	switch v := value.(type) {
	case string:
		return module.Redact(v)
	case []any:
		for at := range v {
			v[at] = redact(v[at])
		}
	case map[string]any:
		for key := range v {
			v[key] = redact(v[key])
		}
	}
	return value
}

// Gaps collects the machines that could not be read in full, for one warning. It is safe for concurrent use.
type Gaps struct {
	mu    sync.Mutex
	names []string
	cause error
}

// Note adds a machine.
func (g *Gaps) Note(name string, cause error) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.names = append(g.names, name); g.cause == nil {
		g.cause = cause
	}
}

// Warn gives the warning, if there is a gap. The consequence says what the inventory lacks.
func (g *Gaps) Warn(run *module.Run, consequence string) {
	if slices.Sort(g.names); g.names != nil {
		run.Warn(fmt.Sprintf("%s: %s (%v)", module.Abridge(slices.Compact(g.names)), consequence, g.cause))
	}
}
