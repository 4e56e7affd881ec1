// Package container manages a cluster's LXC containers.
package container

import (
	"errors"
	"fmt"
	"strings"

	"github.com/brisk-virt/brisk.virt/pkg/argspec"
	"github.com/brisk-virt/brisk.virt/pkg/module"
	"github.com/brisk-virt/brisk.virt/pkg/proxmox"
	"github.com/brisk-virt/brisk.virt/pkg/proxmox/property"
)

// Wish is what a task wants of one container. With clone, that is the copy.
type Wish struct {
	// Timeout is the option timeout.
	Timeout int

	settings
	hostname, node, state, pool string
	vmid, clone                 int
	cloneType, storage          string
	ostemplate, password, keys  string
	remove                      []string
	update, force, unprivileged bool
	purge, destroyUnreferenced  bool
	address                     proxmox.AddressWait

	client   *proxmox.Client
	run      *module.Run
	selector proxmox.Selector
	// given holds the task's settings by API key. An empty value asks for an unset key.
	given proxmox.Params
	// made is the id under which this task created the container, and reserved the one that a fleet means it to get.
	made, reserved int
	// whole makes the task reach its state from any other and always apply its settings, as a fleet does.
	whole bool
}

func (c *Wish) Spec() argspec.Spec {
	own := argspec.Spec{
		Options:           append(c.containerOptions(), c.creationOptions()...),
		RequiredOneOf:     [][]string{{"vmid", "hostname"}},
		MutuallyExclusive: [][]string{{"clone", "ostemplate"}, {"disk", "disk_volume"}, {"storage", "disk_volume"}, {"mounts", "mount_volumes"}},
	}
	return argspec.Join(own, c.spec(), c.address.Spec("The node reads it from the container, which needs no agent."))
}

func (c *Wish) containerOptions() []argspec.Option {
	return []argspec.Option{
		{Name: "hostname", Into: &c.hostname, Selects: proxmox.BlankRemedy,
			Doc: "The container's name, a DNS name. Without O(vmid) the container is found by it, so it must be unique.\n\n" +
				"A container that is found by its id must have this name. To rename it, set O(update) in the task itself; the default is " +
				"not enough."},
		{Name: "vmid", Into: &c.vmid, Selects: proxmox.BlankRemedy, Doc: "The container's id. A new one without it gets the next free id."},
		{Name: "node", Into: &c.node, Doc: "The node on which to create the container. One that exists is found on any node, and stays there."},
		{Name: "state", Into: &c.state, Default: "present", Choices: []any{"present", "absent", "stopped", "started", "restarted", "template"},
			Doc: "V(present) creates or updates the container, and leaves the power state alone. " +
				"V(restarted) does not start a stopped container. V(template) converts it to a template, which cannot be undone.\n\n" +
				"With O(ostemplate) or O(clone), or if the task itself sets O(update), every state except V(absent) first creates or " +
				"updates the container."},
		{Name: "update", Into: &c.update, Default: true,
			Doc: "Applies the settings that differ to a container that exists. Otherwise differences only give a warning. " +
				"A task with O(clone) updates an existing copy only if it sets this option explicitly."},
		{Name: "delete", Into: &c.remove,
			Doc: "Keys to remove from the configuration, named as in the API. A mount point's volume becomes C(unusedN). Removing C(unusedN) destroys the volume."},
		{Name: "force", Into: &c.force, Default: false,
			Doc: "With V(present), destroys an existing, stopped container and creates it again, on every run.\n\n" +
				"With the other states, kills a container that has not shut down within O(timeout); without this option, V(absent) and " +
				"V(template) leave a running container alone. With it, those two states also go ahead although another guest has " +
				"attached one of its volumes."},
		{Name: "timeout", Into: &c.Timeout, Default: proxmox.DefaultTimeout,
			Doc: "Seconds to wait for each operation. With the default, an operation that fills, copies or destroys a volume may take an " +
				"hour. Any other value above 0 limits those too.\n\nWith O(force), V(0) kills the container at once."},
		{Name: "purge", Into: &c.purge, Default: false,
			Doc: "With V(absent), also takes the container out of HA, replication and backup jobs. One with an HA resource or a replication job cannot be removed without it."},
		{Name: "destroy_unreferenced_disks", Into: &c.destroyUnreferenced, Default: false,
			Doc: "With V(absent), also destroys volumes that bear the container's id but are not in its configuration."},
		{Name: "pool", Into: &c.pool, Doc: "The resource pool that the container belongs to."},
	}
}

func (c *Wish) creationOptions() []argspec.Option {
	return []argspec.Option{
		{Name: "ostemplate", Into: &c.ostemplate, Doc: "The file from which to make a missing container, as in C(local:vztmpl/debian-13.tar.zst). See M(brisk.virt.proxmox_template)."},
		{Name: "password", Into: &c.password, Secret: true, Doc: "The password of root in a container that is made from O(ostemplate), of 5 characters or more. The server cannot change it later."},
		{Name: "pubkey", Into: &c.keys, Doc: "The public SSH keys of root in a container that is made from O(ostemplate), one on each line. The server cannot change them later."},
		{Name: "unprivileged", Into: &c.unprivileged, Default: true, Doc: "Whether a container that is made from O(ostemplate) is unprivileged. The server cannot change that later."},
		{Name: "storage", Into: &c.storage, Default: "local",
			Doc: "The storage for a new root disk that names none, and for all disks of a full clone. " +
				"If the task leaves this out, a clone stays on its source's storages."},
		{Name: "clone", Into: &c.clone, Selects: proxmox.BlankRemedy,
			Doc: "The id of a container or template from which to copy a missing container. The copy gets all of the task's settings."},
		{Name: "clone_type", Into: &c.cloneType, Default: "opportunistic", Choices: []any{"full", "linked", "opportunistic"},
			Doc: "V(linked) needs a template, and stays on its storage. V(opportunistic) is V(linked) for a template whose storage allows that, and otherwise V(full)."},
	}
}

func (c *Wish) On(client *proxmox.Client) module.Job {
	c.client = client.WithTimeout(c.Timeout)
	return module.NewJob(c.run, c)
}

func (c *Wish) Check(run *module.Run) (err error) {
	for _, word := range []*string{&c.hostname, &c.node, &c.pool, &c.storage, &c.ostemplate} {
		*word = strings.TrimSpace(*word)
	}
	c.keys = property.Lines(strings.TrimPrefix(c.keys, "\ufeff"))
	c.run, c.selector = run, proxmox.ContainerSelector(c.vmid, c.hostname)
	if err := c.selector.Check(); err != nil {
		return err
	}
	if c.given, err = c.wantedConfig(); err == nil {
		err = c.checkOptions()
	}
	if err != nil {
		return fmt.Errorf("%s: %w", c, err)
	}
	return nil
}

func (c *Wish) checkOptions() error {
	switch {
	case c.Timeout < 0:
		return errors.New("timeout must be 0 or more")
	case c.ipAddress != "":
		return errors.New("ip_address was for OpenVZ, and the server refuses it; give the address in netif, as in net0: name=eth0,bridge=vmbr0,ip=192.0.2.10/24")
	case c.overwrites() && c.whole:
		return errors.New("force with state: present would destroy the container on every run; leave force out, or give the entry another state")
	case c.overwrites() && c.run.Given("update"):
		return errors.New("force with state: present makes the container anew, and update keeps it; give one of them")
	case c.clone != 0 && c.clone == c.vmid:
		return errSelfClone
	case c.clone != 0:
		return c.source().Check()
	}
	return nil
}

var errSelfClone = errors.New("the clone cannot be told from its source; give it another hostname or vmid")

func (c *Wish) String() string { return c.selector.String() }

func (c *Wish) source() proxmox.Selector { return proxmox.ContainerSelector(c.clone, "") }

// Locks includes the source of a clone, since the server copies a container only once at a time.
func (c *Wish) Locks() []string {
	return append(c.client.Locks(c.selector), c.client.Locks(c.source())...)
}

func (c *Wish) hasSource() bool { return c.clone != 0 || c.ostemplate != "" }

func (c *Wish) overwrites() bool { return c.force && c.state == "present" }

// creates tells whether the task makes a missing container.
func (c *Wish) creates() bool { return c.hasSource() && !c.Absent() }

// finishes tells whether the task is of the kind that left the container unfinished.
func (c *Wish) finishes(guest *proxmox.Guest) bool {
	return c.clone != 0 && guest.Bears(proxmox.CloneMark)
}

// mayConfigure tells whether the task may change the settings of an existing container.
func (c *Wish) mayConfigure(guest *proxmox.Guest) bool {
	implied := c.clone == 0 && (c.state == "present" || c.ostemplate != "")
	return !c.Absent() && (c.update && (implied || c.whole || c.run.Given("update")) || c.finishes(guest))
}

// renames tells whether the task renames the container that has its id. A clone is named when it is made, so for a clone
// another name means another container.
func (c *Wish) renames(guest *proxmox.Guest) bool {
	return c.update && c.run.Given("update") && c.clone == 0 && !c.Absent() && c.selector.Confirm(guest) != nil
}
