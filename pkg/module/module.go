// Package module is the runtime that every module shares: Ansible's protocol,
// secrets, and the path from observation through plan to result.
package module

import (
	"context"

	"github.com/brisk-virt/brisk.virt/pkg/argspec"
)

// Collection is the name that the modules go by in playbooks.
const Collection = "brisk.virt"

// Module is one module as Ansible sees it.
type Module struct {
	Name string
	// Group is the back end, and the action group for module_defaults.
	Group string
	// Replaces is the full name of the Python module that this is a drop-in for, if any.
	Replaces string
	// ReadOnly modules never change anything.
	ReadOnly bool
	// Doc is a function so that starting the binary builds no documentation.
	Doc func() Doc
	New func() Task
}

// Task is a module's parameter struct. Run is called once its fields are filled.
// It must return soon after ctx is cancelled.
type Task interface {
	argspec.Declarer
	Run(ctx context.Context, run *Run) error
}

// Doc is what ansible-doc shows beside the options. Text is in Ansible's markup.
type Doc struct {
	Summary string
	// Description has a blank line between paragraphs.
	Description string
	Notes       []string
	// Examples is a YAML list of tasks.
	Examples string
	Returns  []Return
}

// Return documents one key of the result.
type Return struct {
	Name string
	Type argspec.Type
	// When says when the key is returned; empty means on success.
	When string
	Doc  string
	// Sample is JSON text.
	Sample   string
	Contains []Return
}

// ActionsReturn documents the key that the runtime adds for every module that can change something.
var ActionsReturn = Return{
	Name: "actions", Type: argspec.List, When: "always", Sample: `["create", "start"]`,
	Doc: "The steps that were completed, in order. In check mode, the steps that would be taken.",
}

const revealOption = "reveal"

// RevealOption declares the option that every module has. The runtime reads it.
func RevealOption() argspec.Option {
	return argspec.Option{Name: revealOption, Type: argspec.Bool, Default: false,
		Doc: "Shows the secrets that results and diffs otherwise hide, such as passwords and cloud-init data. " +
			"Consider C(no_log) for such a task. The values of options that are secrets themselves stay masked."}
}

// Data is a set of result keys. Values are anything that encoding/json takes.
type Data map[string]any
