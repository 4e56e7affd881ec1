package template

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"github.com/brisk-virt/brisk.virt/pkg/module"
	"github.com/brisk-virt/brisk.virt/pkg/proxmox"
)

func (w *Wish) Plan(have snapshot) (plan module.Plan, err error) {
	plan.Destructive, plan.Blocked = w.Absent(), have.denials
	volume, msg := w.volume(), "already exists"
	if have.file != nil {
		volume = have.file.VolID
	}
	// Only beside state: absent does force speak of users.
	if w.Absent() {
		have.sharing.Guard(&plan, w.force)
	} else {
		have.sharing.GuardStrictly(&plan)
	}
	switch {
	case w.Absent() && have.file == nil:
		plan.Missing, msg = have.lacking, "is already deleted"
	case w.Absent():
		plan.Destroy("delete", func(ctx context.Context) error { return w.client.DeleteFile(ctx, have.node, volume) }, proxmox.Destroyed(volume)...)
		plan.Ends, msg = w.names(), "deleted"
	case have.file == nil, have.condition == halfCopied, w.force && have.condition != matches:
		plan.Missing, plan.Makes, volume = have.lacking, w.names(), w.volume()
		msg, err = w.planTransfer(&plan, have)
	default:
		w.assessStored(&plan, have)
	}
	if staged := have.staged; staged != nil && !slices.ContainsFunc(plan.Steps, func(step module.Step) bool { return step.Action == "replace" }) {
		plan.Add("clean up", func(ctx context.Context) error { return w.client.DeleteFile(ctx, have.node, staged.VolID) }, proxmox.Destroyed(staged.VolID)...)
	}
	// Playbooks match these texts, so they are the Python module's.
	if msg = "template with volid=" + volume + " " + msg; w.url != "" && w.checksum != "" && len(plan.Makes) > 0 {
		msg = "Checksum verified, " + msg
	}
	plan.Result = module.Data{"volid": volume, "msg": msg}
	return plan, err
}

// assessStored reports any known problem with a file that the task leaves as it is.
func (w *Wish) assessStored(plan *module.Plan, have snapshot) {
	switch otherSize := have.size != 0 && have.size != have.file.Size; {
	case have.condition == matches:
	case have.condition == differs, otherSize && w.checksum != "":
		plan.Blocked = append(plan.Blocked, errors.New("the stored file does not have the checksum; set force to replace it, or correct checksum"))
	case otherSize:
		plan.Warnings = append(plan.Warnings, fmt.Sprintf("the stored file has %d bytes, and src has %d; set force to replace it", have.file.Size, have.size))
	case have.condition == unreadable:
		plan.Warnings = append(plan.Warnings, fmt.Sprintf("the stored file is not compared with checksum; "+
			"that takes Datastore.AllocateTemplate on /storage/%s, Sys.AccessNetwork on /nodes/%s, and a name of letters, digits and _.-", w.storage, have.node))
	}
}

func (w *Wish) planTransfer(plan *module.Plan, have snapshot) (done string, err error) {
	change := module.Changed(nil, "present", "volumes", w.volume())
	if have.file != nil && have.file.VolID == w.volume() {
		plan.Destructive, change.Before, change.After = true, "present", "replaced"
	}
	source := proxmox.Params{"url": w.url}.Set("checksum-algorithm", w.algorithm).Set("checksum", w.checksum)
	action, done := "download", "uploaded"
	do := func(ctx context.Context) error { return w.download(ctx, have.node, w.name, source) }
	switch {
	case have.unsendable != nil:
		plan.Missing = append(plan.Missing, have.unsendable)
		fallthrough
	case w.src != "":
		action, do = "upload", func(ctx context.Context) error { return w.upload(ctx, have.node, w.name) }
	case w.url != "":
	case have.appliance != nil:
		done, source = "downloaded", proxmox.Params{"url": have.appliance.Location}
		if algorithm, sum := w.expected(have); sum != "" {
			source["checksum-algorithm"], source["checksum"] = algorithm, sum
		}
		if w.algorithm == "sha512" && !strings.EqualFold(w.checksum, cmp.Or(have.appliance.SHA512, w.checksum)) {
			return done, errors.New("the node lists another checksum for the appliance; correct checksum, or leave it out")
		} else if w.checksum != "" && w.algorithm != "sha512" {
			// The API for appliances only verifies the node's own checksum, not the task's.
			break
		}
		do = func(ctx context.Context) error {
			params := proxmox.Params{"storage": w.storage, "template": w.name}
			return w.client.Write(ctx, http.MethodPost, proxmox.NodePath(have.node, "/aplinfo"), params, w.client.Limits.Copy)
		}
	case have.lacking != nil:
	case w.content == "vztmpl":
		plan.Missing = append(plan.Missing, fmt.Errorf("node '%s' lists no such appliance; give src or url, or check the name with pveam update and pveam available", have.node))
	default:
		plan.Missing = append(plan.Missing, errors.New("there is nothing to make it from; give src or url"))
	}
	if fetch := do; change.Before != nil && have.condition != halfCopied {
		action, do = "replace", func(ctx context.Context) error { return w.replace(ctx, have, source, fetch) }
	}
	plan.Add(action, func(ctx context.Context) error {
		err := do(ctx)
		w.placed = err == nil
		return err
	}, change)
	return done, w.checkEnding()
}

func (*Wish) Report(context.Context, module.Outcome[snapshot]) (module.Data, error) { return nil, nil }
