package vm

import (
	"context"
	"strconv"
	"strings"

	"github.com/brisk-virt/brisk.virt/pkg/argspec"
	"github.com/brisk-virt/brisk.virt/pkg/module"
	"github.com/brisk-virt/brisk.virt/pkg/proxmox"
)

// Kind makes the VMs a section of fleets and exports.
func Kind() module.Kind[*proxmox.Client] {
	return module.Kind[*proxmox.Client]{
		Section: "vms", Module: "proxmox_kvm", Machine: true, Removal: []string{"force", "timeout", "purge"}, List: listAll, Named: named, Sweep: sweep,
		Doc: "A key that is a number is the VM's id. Settings are applied without C(update) and C(update_unsafe), and the VM keeps its " +
			"disks and MAC addresses. " +
			"A VM is only renamed if its entry sets C(update). One that is to be removed is shut down first.\n\n" +
			"C(config) takes the API's keys that have no option, such as C(affinity).",
		New: func() module.Entry[*proxmox.Client] {
			return &entry{Wish{whole: true, settings: append(settings(), setting{name: "config", kind: dict})}}
		},
	}
}

// entry is a Wish that always applies its settings. The module, like the Python one, only does so with update.
type entry struct{ Wish }

// Spec lets a numeric key beside clone stand alone. That is newid, and the source is then found by its name.
func (e *entry) Spec() argspec.Spec {
	spec := e.Wish.Spec()
	spec.RequiredOneOf = [][]string{{"name", "vmid", "newid"}}
	return spec
}

func (e *entry) Check(run *module.Run) error {
	if e.keepsName = !e.update; !e.sideJob() {
		e.update, e.updateUnsafe = e.update || !run.Given("update"), e.updateUnsafe || !run.Given("update_unsafe")
	}
	return e.Wish.Check(run)
}

// sweep drops the options that would make the entry ignore its state.
func sweep(args map[string]any, _ bool) {
	for _, name := range []string{"migrate", "delete", "revert"} {
		delete(args, name)
	}
}

func named(key string, args map[string]any) {
	id := "vmid"
	if args["clone"] != nil {
		id = "newid"
	}
	isNumber := key != "" && strings.Trim(key, "0123456789") == ""
	if _, given := args[id]; isNumber && !given {
		args[id] = key
	} else if !isNumber && args["name"] == nil {
		args["name"] = key
	}
}

func listAll(ctx context.Context, client *proxmox.Client, run *module.Run) (all []module.Found, err error) {
	guests, err := client.Guests(ctx, proxmox.QEMU)
	exporter := &Wish{client: client, run: run, settings: settings()}
	for _, guest := range guests {
		id := strconv.Itoa(guest.ID)
		all = append(all, module.Found{
			Ref: proxmox.IDRef(guest.ID), Name: guest.Name(), Qualifier: id, Owner: guest.Owner(),
			Identity: module.Data{"vmid": guest.ID}.Put("name", guest.Name()),
			Export:   func(ctx context.Context) (module.Data, error) { return exporter.export(ctx, guest) },
		})
	}
	return all, err
}
