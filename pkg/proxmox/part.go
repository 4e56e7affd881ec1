package proxmox

import (
	"cmp"

	"github.com/brisk-virt/brisk.virt/pkg/argspec"
	"github.com/brisk-virt/brisk.virt/pkg/module"
)

// Spec declares the options by which a module for a part of a VM, such as a disk, names the VM.
func (s *Selector) Spec() argspec.Spec {
	return argspec.Spec{
		Options: []argspec.Option{
			{Name: "name", Into: &s.Name, Selects: BlankRemedy, Doc: "The VM's name. Without O(vmid) the VM is found by it, so it must be unique."},
			{Name: "vmid", Into: &s.ID, Selects: BlankRemedy, Doc: "The VM's id. If O(name) is given too, the VM must have that name."},
		},
		RequiredOneOf: [][]string{{"name", "vmid"}},
	}
}

// PlanWithout is the plan for a part of a guest that is missing.
func (s Selector) PlanWithout(removes bool) module.Plan {
	if removes {
		return module.Plan{Destructive: true, Warnings: []string{s.Missing().Error()}, Result: module.Data{"msg": s.Missing().Error()}}
	}
	return module.Plan{Missing: []error{s.Missing()}}
}

// PlanAsIfEmpty lists the steps for a guest that is missing, as if an earlier task made it with nothing in it.
func (s Selector) PlanAsIfEmpty(planFor func(*Guest) (module.Plan, error)) module.Plan {
	plan := s.PlanWithout(false)
	// A refusal is ignored, since the guest that the earlier task creates may well satisfy the plan.
	if trial, err := planFor(&Guest{Place: Place{ID: s.ID, Type: QEMU}, State: Stopped, Config: map[string]string{"name": s.Name}}); err == nil {
		plan.Steps = trial.Steps
	}
	return plan
}

// Admit refuses a guest that is unfinished, or is not the one that the task means.
func (s Selector) Admit(guest *Guest) error { return cmp.Or(guest.Finished(), s.Confirm(guest)) }

// Returns documents the keys that every module for a part of a guest has.
func Returns(sampleMsg string) []module.Return {
	return []module.Return{
		{Name: "vmid", Type: argspec.Int, When: "when the guest exists", Doc: "The guest's id.", Sample: "115"},
		{Name: "msg", Type: argspec.Str, Doc: "What happened, in a sentence.", Sample: `"` + sampleMsg + `"`},
	}
}
