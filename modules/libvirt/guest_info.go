package libvirt

import (
	"context"

	"github.com/brisk-virt/brisk.virt/pkg/argspec"
	"github.com/brisk-virt/brisk.virt/pkg/libvirt"
	"github.com/brisk-virt/brisk.virt/pkg/libvirt/guest"
	"github.com/brisk-virt/brisk.virt/pkg/libvirt/snapshots"
	"github.com/brisk-virt/brisk.virt/pkg/module"
)

func guestInfoModule() module.Module {
	return module.Module{Name: "virt_info", Group: libvirt.Group, ReadOnly: true, Doc: guestInfoDoc, New: func() module.Task { return &guestInfoTask{} }}
}

type guestInfoTask struct {
	libvirt.Connection
	name, ipSource string
}

func (t *guestInfoTask) Spec() argspec.Spec {
	return argspec.Join(argspec.Spec{Options: []argspec.Option{
		{Name: "name", Into: &t.name, Aliases: []string{"guest"}, Doc: "The only guest to describe. If there is none of that name, the list is empty."},
		guest.SourceOption(&t.ipSource),
	}}, t.Connection.Spec())
}

func (t *guestInfoTask) Run(ctx context.Context, run *module.Run) error {
	return use(ctx, &t.Connection, "guests", func(client *libvirt.Client) error {
		guests, err := guest.Describe(ctx, client, run, t.name, t.ipSource)
		if err == nil {
			run.Set(module.Data{"guests": guests})
		}
		return err
	})
}

func guestInfoDoc() module.Doc {
	return module.Doc{
		Summary:     "Describe libvirt guests",
		Description: "Returns the state, hardware, disks, addresses and snapshots of one guest or of all, as data. A running guest is described as it runs, and any other as it is stored.",
		Returns:     []module.Return{{Name: "guests", Type: argspec.List, Doc: "The guests, in order of name.", Contains: guestDetails()}},
		Examples: `
- name: Read one guest
  brisk.virt.virt_info:
    name: web
  register: found

- name: Show its first MAC and its address
  ansible.builtin.debug:
    msg: "{{ found.guests[0].interfaces[0].mac }} has {{ found.guests[0].ip_address }}"
`,
	}
}

func guestDetails() []module.Return {
	key := func(name string, kind argspec.Type, sample, doc string) module.Return {
		return module.Return{Name: name, Type: kind, Sample: sample, Doc: doc}
	}
	text := func(name, sample, doc string) module.Return { return key(name, argspec.Str, `"`+sample+`"`, doc) }
	return []module.Return{
		text("name", "web", "Its name."), text("uuid", "cd6924b9-e61f-498b-a1c1-8db3f475c6b6", "Its UUID."),
		text("state", "running", "V(running), V(paused), V(shutdown), V(crashed) or V(suspended)."),
		key("persistent", argspec.Bool, "true", "Whether it has a stored definition."),
		key("autostart", argspec.Bool, "true", "Whether it starts with the host."),
		key("restart_required", argspec.Bool, "false", "Whether it runs with other hardware or settings than are stored."),
		text("description", "The shop", "Its description."), text("hypervisor", "kvm", "The type of the domain."),
		text("arch", "x86_64", "Its architecture."), text("machine", "pc-q35-7.2", "Its board."), text("firmware", "efi", "V(bios) or V(efi)."),
		key("memory", argspec.Int, "2147483648", "Its memory, in bytes."), key("max_memory", argspec.Int, "4294967296", "The maximum to "+
			"which that can be raised without a restart."),
		key("vcpus", argspec.Int, "2", "Its processors."), key("max_vcpus", argspec.Int, "4", "The maximum to which that can be raised "+
			"without a restart."),
		text("ip_address", "192.168.122.57", "Its first address, IPv4 before IPv6, or none."),
		{Name: "disks", Type: argspec.List, Doc: "Its disks and CD drives. A key that does not apply is none.", Contains: []module.Return{
			text("target", "vda", "libvirt's name for the drive."), text("device", "disk", "V(disk), V(cdrom), V(floppy) or V(lun)."), text("bus", "virtio", "Its bus."),
			text("source", "/srv/vms/web.qcow2", "The image as the definition names it, also on another server."),
			text("path", "/srv/vms/web.qcow2", "The image's file or device."), text("pool", "vms", "The pool that holds "+
				"it."), text("volume", "web.qcow2", "The volume's name in that pool."),
			text("format", "qcow2", "The format in which the guest opens it."), key("readonly", argspec.Bool, "false", "Whether the guest can only read it."),
			key("size", argspec.Int, "21474836480", "The size that the guest sees, in bytes."), key("allocation", argspec.Int, "1073741824", "The bytes that the image takes up."),
		}},
		{Name: "interfaces", Type: argspec.List, Doc: "Its network interfaces. A key that does not apply is none.", Contains: []module.Return{
			text("mac", "52:54:00:7e:0e:6d", "The MAC address."), text("type", "network", "V(network), V(bridge), V(direct) and so on."),
			text("network", "default", "The libvirt network."), text("bridge", "virbr0", "The host's bridge."), text("model", "virtio", "The card."),
			text("device", "vnet0", "The name of its device on the host."), text("link", "up", "V(up) or V(down)."),
			key("addresses", argspec.List, `["192.168.122.57"]`, "Its IP addresses, without link-local ones."), text("ip_source", "lease", "Where the addresses were found."),
		}},
		key("graphics", argspec.List, `[{"type": "vnc", "listen": "127.0.0.1", "port": 5900}]`, "Its graphical consoles."),
		{Name: "snapshots", Type: argspec.List, Doc: "Its snapshots, the oldest first.", Contains: snapshots.Returns()},
		text("xml", "<domain type='kvm'>...</domain>", "The definition that is in effect. Secrets are left out or masked, unless the task sets O(reveal)."),
	}
}
