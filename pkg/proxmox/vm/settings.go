package vm

import (
	"cmp"
	"slices"

	"github.com/brisk-virt/brisk.virt/pkg/argspec"
)

// setting is an option that goes into the VM's configuration.
type setting struct {
	name string
	kind argspec.Type
	// key is the API's name, if it is another. The keys of a dict without sub-options are API names themselves.
	key     string
	choices string
	sub     *argspec.Spec
	// encode replaces the usual way from the option's value to the API's.
	encode func(value any) (string, error)
	// old is the default under proxmox_default_behavior: compatibility.
	old string
	doc string

	value any
}

func (s *setting) apiKey() string { return cmp.Or(s.key, s.name) }

// takesSwitch tells whether this is a text setting that also accepts a boolean.
func (s *setting) takesSwitch() bool { return s.name == "agent" || s.name == "hotplug" }

func (s *setting) option() argspec.Option {
	option := argspec.Option{Name: s.name, Into: &s.value, Type: s.kind, Choices: choices(s.choices), Sub: s.sub, Doc: s.doc,
		Secret: s.name == "cipassword", NotSecret: s.name == "sshkeys",
		AnyScalar: s.takesSwitch(), TakesMasks: slices.Contains(maskable, s.name)}
	if s.kind == argspec.List {
		option.Elements = argspec.Str
	}
	return option
}

const (
	text   = argspec.Str
	number = argspec.Int
	flag   = argspec.Bool
	list   = argspec.List
	dict   = argspec.Dict
)

func settings() []setting {
	return slices.Concat(generalSettings(), hardwareSettings(), deviceSettings(), cloudInitSettings())
}

func generalSettings() []setting {
	return []setting{
		{name: "description", kind: text, doc: "The notes that the web interface shows. As with every text setting, an empty value removes it."},
		{name: "tags", kind: list, encode: encodeTags, doc: "All of the VM's tags. Their order and case do not matter."},
		{name: "onboot", kind: flag, old: "1", doc: "Starts the VM when its node boots."},
		{name: "startup", kind: text, doc: "The VM's place in the order in which the node starts and stops its guests, as in " +
			"C(order=2,up=30,down=60)."},
		{name: "autostart", kind: flag, old: "0", doc: "Asks for a restart after a crash. The server stores this, and ignores it."},
		{name: "protection", kind: flag, doc: "Makes the server refuse to remove the VM or its disks."},
		{name: "lock", kind: text, choices: "migrate backup snapshot rollback", doc: "Locks the VM, as the named operation would."},
		{name: "hookscript", kind: text, doc: "A script that the node runs around each start and stop, as in C(local:snippets/hook.sh)."},
		{name: "agent", kind: text, encode: encodeSwitch, doc: "Whether the guest runs the QEMU agent: a boolean, or options as in C(1,fstrim_cloned_disks=1)."},
		{name: "ostype", kind: text, old: "l26", choices: "other wxp w2k w2k3 w2k8 wvista win7 win8 win10 win11 l24 l26 solaris",
			doc: "The guest's operating system, for which the server tunes the VM. V(l26) is any current Linux."},
		{name: "boot", kind: text, old: "cnd", doc: "The devices to boot from, as in C(order=scsi0;net0), or the old letters as in C(cdn)."},
		{name: "bootdisk", kind: text, doc: "The disk that the letter C(c) in O(boot) stands for."},
		{name: "reboot", kind: flag, doc: "With V(false), the VM stops when the guest reboots. This is a setting; to reboot, use O(state=restarted)."},
		{name: "freeze", kind: flag, doc: "Starts the VM with its CPUs halted."},
		{name: "hotplug", kind: text, encode: encodeSwitch, doc: "What may change while the VM runs, as in C(network,disk,usb,cpu,memory). C(0) is nothing, and C(1) the default."},
		{name: "localtime", kind: flag, doc: "Keeps the hardware clock in local time."},
		{name: "startdate", kind: text, doc: "The hardware clock's time at each start: C(now), C(2030-01-31) or C(2030-01-31T12:00:00)."},
		{name: "tdf", kind: flag, doc: "Corrects the drift of the guest's clock."},
		{name: "keyboard", kind: text, doc: "The keyboard layout of the VNC console, as in C(de)."},
		{name: "migrate_downtime", kind: number, doc: "Seconds for which a live migration may halt the guest."},
		{name: "migrate_speed", kind: number, doc: "The most MB/s that a migration may use. V(0) is no limit."},
		{name: "args", kind: text, doc: "More arguments for the QEMU process. Only for C(root@pam) with a password. Results only show them with O(reveal)."},
	}
}

func hardwareSettings() []setting {
	return []setting{
		{name: "cores", kind: number, old: "1", doc: "Cores in each CPU socket."},
		{name: "sockets", kind: number, old: "1", doc: "The number of CPU sockets."},
		{name: "vcpus", kind: number, doc: "How many of the cores are plugged in."},
		{name: "cpu", kind: text, old: "kvm64", doc: "The CPU model and its options, as in C(host) or C(x86-64-v2-AES,flags=+pcid)."},
		{name: "cpulimit", kind: number, doc: "The most CPU time that the VM gets, in cores. V(0) is no limit."},
		{name: "cpuunits", kind: number, old: "1000", doc: "The VM's weight when VMs compete for CPU time."},
		{name: "memory", kind: number, old: "512", doc: "Memory in MiB."},
		{name: "balloon", kind: number, old: "0", doc: "The MiB to which ballooning may reduce the memory. V(0) turns ballooning off."},
		{name: "shares", kind: number, doc: "The VM's weight when ballooning shares out memory."},
		{name: "hugepages", kind: text, choices: "any 2 1024", doc: "Backs the memory with huge pages of this many MiB."},
		{name: "allow_ksm", key: "allow-ksm", kind: flag, doc: "Lets the node merge the VM's memory pages with equal ones."},
		{name: "numa_enabled", key: "numa", kind: flag, doc: "Shows the guest a NUMA topology."},
		{name: "numa", kind: dict, doc: "NUMA nodes C(numa0) to C(numa7), each as in C(cpus=0-3,memory=4096,hostnodes=0,policy=bind)."},
		{name: "kvm", kind: flag, old: "1", doc: "Uses hardware virtualisation."},
		{name: "acpi", kind: flag, old: "1", doc: "Gives the VM ACPI, without which it cannot be asked to shut down."},
		{name: "bios", kind: text, choices: "seabios ovmf", doc: "The firmware. V(ovmf) is UEFI, and keeps its variables on O(efidisk0)."},
		{name: "machine", kind: text, doc: "The chipset, as in C(q35). The version to which the server pins a Windows guest is kept."},
		{name: "smbios", key: "smbios1", kind: text, doc: "SMBIOS type 1 fields, as in C(serial=42,family=web). The VM's UUID is kept unless one is given."},
		{name: "scsihw", kind: text, choices: "lsi lsi53c810 virtio-scsi-pci virtio-scsi-single megasas pvscsi", doc: "The model of the SCSI controller."},
		{name: "vga", kind: text, old: "std", doc: "The display, as in C(std), C(serial0) or C(qxl,memory=32)."},
		{name: "spice_enhancements", kind: text, doc: "SPICE features, as in C(foldersharing=1,videostreaming=all)."},
		{name: "tablet", kind: flag, old: "0", doc: "Gives the VM a USB tablet, which keeps the console's pointer in step."},
		{name: "watchdog", kind: text, doc: "A watchdog device, as in C(i6300esb,action=reset)."},
		{name: "rng0", kind: text, doc: "A source of entropy, as in C(/dev/urandom,max_bytes=1024)."},
	}
}

func deviceSettings() []setting {
	return []setting{
		{name: "scsi", kind: dict, doc: "Drives C(scsi0) to C(scsi30). C(lvm:32,discard=on) is a new disk of 32 GiB on the storage C(lvm); " +
			"C(lvm:0,import-from=VOLUME) is a copy of an image; C(lvm:cloudinit) is the cloud-init drive; C(local:iso/a.iso,media=cdrom) is a CD.\n\n" +
			"On a disk that exists, options that the task leaves out are kept."},
		{name: "virtio", kind: dict, doc: "Drives C(virtio0) to C(virtio15), written as for O(scsi)."},
		{name: "sata", kind: dict, doc: "Drives C(sata0) to C(sata5), written as for O(scsi)."},
		{name: "ide", kind: dict, doc: "Drives C(ide0) to C(ide3), written as for O(scsi)."},
		{name: "efidisk0", kind: dict, encode: encodeStateDisk, doc: "The disk for UEFI variables. One that exists is never replaced.",
			sub: &argspec.Spec{Options: []argspec.Option{
				{Name: "storage", Doc: "The storage on which to make it."},
				{Name: "format", Doc: "Its format, as in C(raw) or C(qcow2)."},
				{Name: "efitype", Choices: choices("2m 4m"), Doc: "The size of the variable store. Secure Boot needs V(4m)."},
				{Name: "pre_enrolled_keys", Type: flag, NotSecret: true, Doc: "Enrols the usual vendors' keys, which turns Secure Boot on."},
			}}},
		{name: "tpmstate0", kind: dict, encode: encodeStateDisk, doc: "The disk for the state of a TPM. One that exists is never replaced.",
			sub: &argspec.Spec{Options: []argspec.Option{
				{Name: "storage", Required: true, Doc: "The storage on which to make it."},
				{Name: "version", Default: "2.0", Choices: choices("1.2 2.0"), Doc: "The version of the TPM."},
			}}},
		{name: "net", kind: dict, doc: "Network devices C(net0) to C(net31), each as in C(virtio,bridge=vmbr0,tag=10).\n\n" +
			"The text describes the whole device, except that it keeps its MAC address unless one is given."},
		{name: "hostpci", kind: dict, doc: "PCI devices of the node, C(hostpci0) to C(hostpci15), each as in C(0000:01:00.0,pcie=1) or C(mapping=gpu)."},
		{name: "usb", kind: dict, doc: "USB devices C(usb0) to C(usb13), each as in C(host=1234:5678) or C(spice)."},
		{name: "serial", kind: dict, doc: "Serial ports C(serial0) to C(serial3), each C(socket) or a device of the node."},
		{name: "parallel", kind: dict, doc: "Parallel ports C(parallel0) to C(parallel2), each a device of the node."},
		{name: "audio", kind: dict, doc: "The sound card C(audio0), as in C(device=intel-hda,driver=spice)."},
		{name: "virtiofs", kind: dict, doc: "Shared folders C(virtiofs0) to C(virtiofs9), each as in C(dirid=data,cache=always)."},
	}
}

func cloudInitSettings() []setting {
	return []setting{
		{name: "ciuser", kind: text, doc: "The user that cloud-init sets up, in place of the image's own."},
		{name: "cipassword", kind: text, encode: encodeVerbatim, doc: "That user's password, or its hash. To see whether it differs, the API user needs C(VM.Config.Cloudinit).\n\n" +
			"The ten asterisks that the server shows in its place keep the stored password."},
		{name: "sshkeys", kind: text, encode: encodeKeys, doc: "That user's public SSH keys, one on each line, as plain text."},
		{name: "ipconfig", kind: dict, doc: "Addresses C(ipconfig0) to C(ipconfig31) for the network device of the same number, each as in C(ip=dhcp) or C(ip=192.0.2.10/24,gw=192.0.2.1)."},
		{name: "nameservers", key: "nameserver", kind: list, doc: "The DNS servers that cloud-init sets."},
		{name: "searchdomains", key: "searchdomain", kind: list, doc: "The DNS search domains that cloud-init sets."},
		{name: "ciupgrade", kind: flag, doc: "Has cloud-init upgrade the packages at the first boot."},
		{name: "citype", kind: text, choices: "nocloud configdrive2", doc: "The layout of the cloud-init drive."},
		{name: "cicustom", kind: text, doc: "Files that replace the generated cloud-init data, as in C(user=local:snippets/web.yml)."},
	}
}
