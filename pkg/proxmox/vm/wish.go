// Package vm manages a cluster's QEMU virtual machines.
package vm

import (
	"errors"
	"fmt"
	"strings"

	"github.com/brisk-virt/brisk.virt/pkg/argspec"
	"github.com/brisk-virt/brisk.virt/pkg/module"
	"github.com/brisk-virt/brisk.virt/pkg/proxmox"
)

// Wish is what a task wants of one VM. With clone, that is the copy.
type Wish struct {
	// Timeout is the option timeout.
	Timeout int

	settings []setting

	name, node, state, pool, digest, defaults string
	vmid, newid                               int
	clone, snapname, storage, format, target  string
	archive, remove, revert                   string
	full, force, skiplock, template           bool
	update, updateUnsafe                      bool
	migrate, withLocalDisks                   bool
	purge, destroyUnreferenced                bool

	address proxmox.AddressWait

	client           *proxmox.Client
	run              *module.Run
	selector, source proxmox.Selector
	// given holds the task's settings by API key. An empty value asks for an unset key.
	// wanted is the same with its placeholders resolved against the VM that was last observed.
	given, wanted proxmox.Params
	// made is the id under which this task created the VM, and reserved the one that a fleet means it to get.
	made, reserved int
	// whole makes the task reach its state from any other, as a fleet does: it shuts down a VM that is to be removed, and
	// starts a new one that is to be paused.
	whole bool
	// keepsName refuses a VM that has the task's id and another name, in place of renaming it.
	keepsName bool
}

func (v *Wish) Spec() argspec.Spec {
	if v.settings == nil {
		v.settings = settings()
	}
	spec := argspec.Spec{
		Options:           append(v.vmOptions(), v.creationOptions()...),
		MutuallyExclusive: [][]string{{"delete", "revert"}, {"delete", "update"}, {"revert", "update"}, {"clone", "delete"}, {"clone", "revert"}},
		RequiredOneOf:     [][]string{{"name", "vmid"}},
	}
	spec.Options = append(spec.Options, v.address.Spec("That takes O(agent), and the QEMU guest agent in the guest.").Options...)
	for i := range v.settings {
		spec.Options = append(spec.Options, v.settings[i].option())
	}
	return spec
}

func (v *Wish) vmOptions() []argspec.Option {
	return []argspec.Option{
		{Name: "name", Into: &v.name, Selects: proxmox.BlankRemedy,
			Doc: "The VM's name, a DNS name. Without O(vmid) the VM is found by it, so it must be unique.\n\n" +
				"A VM that is found by its id must have this name. Only O(update) renames one, and not to the name of another VM."},
		{Name: "vmid", Into: &v.vmid, Selects: proxmox.BlankRemedy,
			Doc: "The VM's id. A new VM without one gets the next free id. With O(clone), this is the id of the source."},
		{Name: "node", Into: &v.node, Doc: "The node on which to create the VM, or to which O(migrate) moves it. An existing VM is found on any node."},
		{Name: "state", Into: &v.state, Default: "present", Choices: choices("present started absent stopped restarted current template paused hibernated"),
			Doc: "V(present) creates a missing VM and leaves the power state alone. V(current) only reads. " +
				"V(template) converts the VM to a template, which cannot be undone.\n\n" +
				"V(started) also resumes a paused or hibernated VM. V(restarted), V(paused) and V(hibernated) leave a stopped VM off.\n\n" +
				"With O(update) or O(clone), every state except V(absent) and V(current) first creates or updates the VM."},
		{Name: "update", Into: &v.update, Default: false,
			Doc: "Applies the settings that differ to an existing VM, and fills its empty disk and network slots. Without it, differences only give a warning."},
		{Name: "update_unsafe", Into: &v.updateUnsafe, Default: false,
			Doc: "Lets O(update) also change disks, network devices and shared folders that exist. " +
				"The volume and the MAC address are kept: a disk may grow, but is never replaced, shrunk or detached."},
		{Name: "delete", Into: &v.remove, Selects: proxmox.BlankRemedy,
			Doc: "Keys to remove from the configuration, separated by commas and named as in the API. The task then does nothing else.\n\n" +
				"A disk that is removed becomes C(unusedN). Removing C(unusedN) destroys the volume."},
		{Name: "revert", Into: &v.revert, Selects: proxmox.BlankRemedy,
			Doc: "Keys whose pending change to drop, separated by commas. The task then does nothing else."},
		{Name: "migrate", Into: &v.migrate, Default: false, Doc: "Moves the VM to O(node), live if it runs. The task then does nothing else."},
		{Name: "with_local_disks", Into: &v.withLocalDisks, Default: false, Doc: "Lets O(migrate) copy the disks of a running VM that are not on shared storage."},
		{Name: "force", Into: &v.force,
			Doc: "With V(stopped), V(absent) and V(template), cuts the power of a guest that has not shut down within O(timeout); " +
				"without this option, the last two states leave a running VM alone. " +
				"With V(restarted), resets the VM instead of rebooting it, or stops and starts it if changes are pending or it has a " +
				"cloud-init drive.\n\n" +
				"It also lets a volume be destroyed, converted or migrated although another guest has attached it."},
		{Name: "timeout", Into: &v.Timeout, Default: proxmox.DefaultTimeout,
			Doc: "Seconds to wait for each operation. With the default, a clone, restore, import, migration or hibernation may take an " +
				"hour, and a start may take as long as the server allows. Any other value above 0 limits those too.\n\n" +
				"With O(force), V(0) cuts the power at once."},
		{Name: "purge", Into: &v.purge, Default: false, Doc: "With V(absent), also takes the VM out of HA, replication and backup jobs. A VM with an HA resource or a replication job cannot be removed without it."},
		{Name: "destroy_unreferenced_disks", Into: &v.destroyUnreferenced, Default: false,
			Doc: "With V(absent), also destroys volumes that bear the VM's id but are not in its configuration."},
		{Name: "pool", Into: &v.pool, Doc: "The resource pool that the VM belongs to."},
		{Name: "template", Into: &v.template, Doc: "Makes the VM a template. That cannot be undone."},
		{Name: "digest", Into: &v.digest, Doc: "Refuses to change settings unless the configuration still has this SHA-1 digest."},
		{Name: "skiplock", Into: &v.skiplock, Doc: "Acts on a VM although it is locked. Only for C(root@pam) with a password."},
	}
}

func (v *Wish) creationOptions() []argspec.Option {
	return []argspec.Option{
		{Name: "clone", Into: &v.clone, Selects: proxmox.BlankRemedy,
			Doc: "The name of a VM or template to copy. If the task has O(vmid), the source is found by that id, and this option may be any " +
				"text except another VM's name.\n\n" +
				"The task is then about the copy, which is found by O(newid) or else by O(name). " +
				"A new copy gets all of the task's settings; a copy that exists is only changed with O(update)."},
		{Name: "newid", Into: &v.newid, Selects: proxmox.BlankRemedy, Doc: "The id of the copy that O(clone) makes. By default the next free one."},
		{Name: "full", Into: &v.full, Default: true, Doc: "Whether O(clone) copies the disks. V(false) makes a linked clone, which needs a template."},
		{Name: "snapname", Into: &v.snapname, Doc: "The snapshot of the source that O(clone) copies."},
		{Name: "storage", Into: &v.storage, Doc: "The storage for the disks of a full clone or of a restored O(archive)."},
		{Name: "format", Into: &v.format, Choices: choices("cloop cow qcow qcow2 qed raw vmdk unspecified"),
			Doc: "The disk format of a full clone. V(unspecified) is the same as leaving it out."},
		{Name: "target", Into: &v.target, Doc: "The node for the copy that O(clone) makes, if not O(node). " +
			"A full clone from or to local storage is made on its source's node and then migrated."},
		{Name: "archive", Into: &v.archive, Doc: "A backup, as a volume id or a path, from which to restore the VM if it is missing. An existing VM is never overwritten, not even with O(force)."},
		{Name: "proxmox_default_behavior", Into: &v.defaults, Default: "no_defaults", Choices: choices("compatibility no_defaults"),
			Doc: "V(compatibility) gives a new VM the defaults of the module's early versions, such as C(cpu=kvm64), C(ostype=l26) and C(onboot=1). " +
				"With V(no_defaults), what the task leaves out is up to the server."},
	}
}

func choices(words string) (list []any) {
	for word := range strings.FieldsSeq(words) {
		list = append(list, word)
	}
	return list
}

func (v *Wish) On(client *proxmox.Client) module.Job {
	v.client = client.WithTimeout(v.Timeout)
	return module.NewJob(v.run, v)
}

func (v *Wish) Check(run *module.Run) error {
	for _, word := range []*string{&v.name, &v.node, &v.clone, &v.target, &v.storage, &v.pool, &v.snapname, &v.archive, &v.digest} {
		*word = strings.TrimSpace(*word)
	}
	v.run, v.selector = run, proxmox.Selector{ID: v.vmid, Name: v.name}
	if v.clone != "" {
		v.selector.ID, v.source = v.newid, proxmox.Selector{ID: v.vmid, Name: v.clone}
		if v.newid == 0 && v.name == "" {
			return errors.New("a clone needs name or newid, or each run would make another")
		}
		if err := v.source.Check(); err != nil {
			return err
		}
	}
	err := v.selector.Check()
	if err != nil {
		return err
	}
	if v.given, err = v.wantedConfig(); err == nil {
		v.wanted = v.given
		err = v.checkOptions()
	}
	if err != nil {
		return fmt.Errorf("%s: %w", v, err)
	}
	return nil
}

func (v *Wish) checkOptions() error {
	switch {
	case v.Timeout < 0:
		return errors.New("timeout must be 0 or more")
	case v.migrate && v.node == "":
		return errors.New("migrate needs node, the node to move the VM to")
	case v.clone != "" && v.archive != "":
		return errors.New("clone and archive are two sources for one VM; give one of them")
	case v.clone != "" && v.selector == v.source, v.clone != "" && v.newid != 0 && v.newid == v.vmid:
		return errSelfClone
	}
	return nil
}

var errSelfClone = errors.New("the clone cannot be told from its source; give it another name or newid")

func (v *Wish) String() string { return v.selector.String() }

func (v *Wish) Locks() []string {
	if v.onlyReads() {
		return nil
	}
	return v.client.Locks(v.selector)
}

// sideJob tells whether the task uses delete, revert or migrate. It then ignores state, as the Python module does.
func (v *Wish) sideJob() bool { return v.remove != "" || v.revert != "" || v.migrate }

func (v *Wish) onlyReads() bool { return v.state == "current" && !v.sideJob() }

// shapes tells whether the task may change the VM's settings.
func (v *Wish) shapes() bool { return !v.sideJob() && v.state != "absent" && v.state != "current" }

// creates tells whether the task makes a missing VM.
func (v *Wish) creates() bool {
	return v.shapes() && (v.state == "present" || v.update || v.clone != "")
}
