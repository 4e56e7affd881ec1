// Package guestspec turns a common guest in plain YAML into a definition.
package guestspec

import "github.com/brisk-virt/brisk.virt/pkg/argspec"

// leastBareMemory keeps a number of KiB, as the XML has it, from being taken for bytes.
const leastBareMemory = 256 << 20

// Spec is a common guest. A field that is nil or "" was not given.
type Spec struct {
	Disks     []Disk
	CDROMs    []CDROM
	CloudInit *CloudInit

	memory, maxMemory         *int64
	vcpus, maxVCPUs           *int
	cpu                       *cpuSpec
	hypervisor, arch, machine string
	firmware                  string
	secureBoot, tpm           *bool
	console, agent, rng       *bool
	bootOrder                 []string
	interfaces                []nicSpec
	graphics                  *graphicsSpec
	folders                   []folderSpec
	hostDevices               []hostDeviceSpec
	description, clock, video string
}

// Spec declares the sub-options.
func (s *Spec) Spec() argspec.Spec {
	const kept = " If it is left out, an existing guest keeps its own"
	const usual = " By default this is on for a new guest."
	return argspec.Spec{
		RequiredBy: map[string][]string{"max_memory": {"memory"}, "max_vcpus": {"vcpus"}},
		Options: []argspec.Option{
			{Name: "memory", Into: &s.memory, Type: argspec.Bytes, BareFrom: leastBareMemory, Doc: "The memory, such as V(2GiB)." + kept + ", and a new one gets 1 GiB."},
			{Name: "max_memory", Into: &s.maxMemory, Type: argspec.Bytes, BareFrom: leastBareMemory,
				Doc: "How far O(spec.memory) can be raised without a restart. Without a balloon driver, the guest always uses this maximum."},
			{Name: "vcpus", Into: &s.vcpus, Doc: "The number of processors." + kept + ", and a new one gets 1."},
			{Name: "max_vcpus", Into: &s.maxVCPUs, Doc: "How far O(spec.vcpus) can be raised without a restart."},
			{Name: "cpu", Into: &s.cpu, Doc: "The processor's model and topology."},
			{Name: "hypervisor", Into: &s.hypervisor, Choices: []any{"kvm", "qemu"}, Doc: "V(qemu) emulates the processor." + kept + ", and a new one gets V(kvm) if the host has it."},
			{Name: "arch", Into: &s.arch, Doc: "The architecture, such as V(aarch64)." + kept + ", and a new one gets the host's."},
			{Name: "machine", Into: &s.machine, Doc: "The board, such as V(q35), V(pc) or V(virt)." + kept + ", and a new x86 guest gets V(q35)."},
			{Name: "firmware", Into: &s.firmware, Choices: []any{"bios", "efi"}, Doc: "The firmware." + kept + ", and a new one gets V(bios) on x86 and V(efi) on ARM."},
			{Name: "secure_boot", Into: &s.secureBoot, Doc: "Whether UEFI boots only signed code. " +
				"It implies V(efi)." + kept + ", and a new one does not have it."},
			{Name: "tpm", Into: &s.tpm, Doc: "Whether it has an emulated TPM 2.0, for which the host needs C(swtpm)." + kept + ", and a new " +
				"one does not have it."},
			{Name: "disks", Into: &s.Disks, Doc: "The hard disks. A new guest boots from the first. " +
				"A disk is identified by its volume or path. If a disk is dropped from the list, its volume is never deleted." + kept + "."},
			{Name: "cdroms", Into: &s.CDROMs, Doc: "The CD drives. An entry without an image is an empty drive." + kept +
				". An empty list also removes a seed's drive that O(spec.cloud_init) no longer asks for."},
			{Name: "interfaces", Into: &s.interfaces, Doc: "The network interfaces. " +
				"Each is identified by its MAC, or else by its network or bridge." + kept + "."},
			{Name: "boot_order", Into: &s.bootOrder, Choices: []any{"hd", "cdrom", "network"}, Doc: "The kinds of device that the firmware " +
				"tries to boot from, in order. For a new guest, that is by default the disk, and then any CD."},
			{Name: "cloud_init", Into: &s.CloudInit, Doc: "Makes a seed disk for cloud-init, and gives it to the guest as a CD. The result does not repeat it."},
			{Name: "console", Into: &s.console, Doc: "Whether it has a serial console, for C(virsh console)." + usual},
			{Name: "agent", Into: &s.agent, Doc: "Whether it has the channel for the QEMU guest agent." + usual},
			{Name: "rng", Into: &s.rng, Doc: "Whether it gets random numbers from the host." + usual},
			{Name: "graphics", Into: &s.graphics, Doc: "A graphical console. A new guest has none by default."},
			{Name: "video", Into: &s.video, Doc: "The video card, such as V(virtio), V(qxl) or V(none). A new x86 guest gets V(vga), since some cloud images do not boot without a card."},
			{Name: "shared_folders", Into: &s.folders, Doc: "Folders of the host that the guest can mount."},
			{Name: "host_devices", Into: &s.hostDevices, Doc: "PCI and USB devices of the host that the guest takes over."},
			{Name: "clock", Into: &s.clock, Choices: []any{"utc", "localtime"}, Doc: "The time of the guest's clock. A new guest gets V(utc), and Windows expects V(localtime)."},
			{Name: "description", Into: &s.description, Verbatim: true, Doc: "Free text."},
		},
	}
}

type cpuSpec struct {
	model                   string
	sockets, cores, threads *int
}

func (s *cpuSpec) Spec() argspec.Spec {
	return argspec.Spec{Options: []argspec.Option{
		{Name: "model", Into: &s.model, Doc: "V(host-passthrough), V(host-model), V(maximum), or a name such as V(EPYC). " +
			"If it is left out, an existing guest keeps its own, and a new one gets V(host-passthrough) under KVM and V(maximum) under emulation."},
		{Name: "sockets", Into: &s.sockets, Doc: "The number of sockets. If only O(spec.cpu.cores) or O(spec.cpu.threads) is given, it is " +
			"computed from the number of processors."},
		{Name: "cores", Into: &s.cores, Doc: "The cores in a socket. If it is left out and O(spec.cpu.sockets) is given, it is computed " +
			"from the number of processors."},
		{Name: "threads", Into: &s.threads, Doc: "The threads in a core."},
	}}
}

// Image is a volume or a path, or for a CD drive nothing.
type Image struct{ Pool, Volume, Path string }

func (i *Image) spec() argspec.Spec {
	return argspec.Spec{
		MutuallyExclusive: [][]string{{"volume", "path"}}, RequiredTogether: [][]string{{"pool", "volume"}},
		Options: []argspec.Option{
			{Name: "pool", Into: &i.Pool, Doc: "The pool that holds the volume. It must be active."},
			{Name: "volume", Into: &i.Volume, Doc: "The volume's name."},
			{Name: "path", Into: &i.Path, Doc: "An existing file or device of the daemon's host, in place of a volume."},
		},
	}
}

// Disk is a hard disk.
type Disk struct {
	Image
	Size                               *int64
	Format, Backing, Clone, SourcePool string

	Readonly, Shareable bool

	bus, cache, serial string
}

// Spec declares the sub-options.
func (d *Disk) Spec() argspec.Spec {
	return argspec.Join(d.spec(), argspec.Spec{
		RequiredOneOf:     [][]string{{"volume", "path"}},
		MutuallyExclusive: [][]string{{"path", "backing_volume", "clone_source"}, {"path", "size"}, {"path", "source_pool"}},
		Options: []argspec.Option{
			{Name: "size", Into: &d.Size, Type: argspec.Bytes,
				Doc: "The minimum size, such as V(20GiB). A missing volume is made, and a smaller one grown. " +
					"After an external snapshot, the newest layer grows."},
			{Name: "backing_volume", Into: &d.Backing, Doc: "The volume that a new one is an overlay of."},
			{Name: "clone_source", Into: &d.Clone, Doc: "The volume that a new one is a copy of."},
			{Name: "source_pool", Into: &d.SourcePool, Doc: "The pool of the backing volume or the clone's source, if that is not the " +
				"disk's own pool."},
			{Name: "format", Into: &d.Format, Doc: "The image's format. By default a new file is V(qcow2), a device is V(raw), and an " +
				"existing image is opened in the format that it has."},
			{Name: "bus", Into: &d.bus, Choices: []any{"virtio", "scsi", "sata", "ide", "usb"}, Doc: "The bus. By default a new disk gets V(virtio), and an attached one keeps its own."},
			{Name: "cache", Into: &d.cache, Choices: []any{"none", "writeback", "writethrough", "directsync", "unsafe"}, Doc: "How the host caches the disk."},
			{Name: "serial", Into: &d.serial, Doc: "A serial number, by which the guest finds the disk under C(/dev/disk/by-id)."},
			{Name: "readonly", Into: &d.Readonly, Default: false, Doc: "Whether the guest can only read it."},
			{Name: "shareable", Into: &d.Shareable, Default: false, Doc: "Whether other guests may write to it at the same time. " +
				"Such a disk must be raw, and a new one is made raw."},
		},
	})
}

// CDROM is a CD drive.
type CDROM struct {
	Image
	bus string
}

// Spec declares the sub-options.
func (c *CDROM) Spec() argspec.Spec {
	return argspec.Join(c.spec(), argspec.Spec{Options: []argspec.Option{
		{Name: "bus", Into: &c.bus, Choices: []any{"sata", "scsi", "ide", "usb"}, Doc: "The bus. By default a new drive gets the board's own, and an existing one keeps its own."},
	}})
}

type nicSpec struct {
	network, bridge, mac, model, link string
	mtu, vlan                         *int
}

func (s *nicSpec) Spec() argspec.Spec {
	either := [][]string{{"network", "bridge"}}
	return argspec.Spec{MutuallyExclusive: either, RequiredOneOf: either, Options: []argspec.Option{
		{Name: "network", Into: &s.network, Doc: "A libvirt network."},
		{Name: "bridge", Into: &s.bridge, Doc: "A bridge of the host."},
		{Name: "mac", Into: &s.mac, Doc: "The MAC address. Quote it, since YAML reads some as numbers. By default one is chosen, which then stays."},
		{Name: "model", Into: &s.model, Doc: "The card, such as V(e1000e). By default a new interface gets V(virtio), and an existing one keeps its own."},
		{Name: "link", Into: &s.link, Default: "up", Choices: []any{"up", "down"}, Doc: "Whether the cable is plugged in."},
		{Name: "mtu", Into: &s.mtu, Doc: "The MTU."},
		{Name: "vlan", Into: &s.vlan, Doc: "A VLAN tag. It needs Open vSwitch, or libvirt 11."},
	}}
}

type graphicsSpec struct {
	kind, listen, password string
	port                   *int
}

func (s *graphicsSpec) Spec() argspec.Spec {
	return argspec.Spec{Options: []argspec.Option{
		{Name: "type", Into: &s.kind, Default: "vnc", Choices: []any{"vnc", "spice", "none"}, Doc: "The protocol. V(none) removes the console."},
		{Name: "listen", Into: &s.listen, Default: "127.0.0.1", Doc: "The host's address that it is served on."},
		{Name: "port", Into: &s.port, Doc: "The port. By default libvirt picks a free one at each start."},
		{Name: "password", Into: &s.password, Secret: true, Doc: "The password, of at most 8 characters for VNC. If it is left out, a stored one stays."},
	}}
}

type folderSpec struct {
	path, tag, driver string
	readonly          bool
}

func (s *folderSpec) Spec() argspec.Spec {
	return argspec.Spec{Options: []argspec.Option{
		{Name: "path", Into: &s.path, Required: true, Doc: "The folder on the daemon's host."},
		{Name: "tag", Into: &s.tag, Required: true, Doc: "The name by which the guest mounts it."},
		{Name: "driver", Into: &s.driver, Default: "virtiofs", Choices: []any{"virtiofs", "9p"},
			Doc: "V(virtiofs) needs C(virtiofsd) on the host, and makes the guest's memory shared."},
		{Name: "readonly", Into: &s.readonly, Default: false, Doc: "Whether the guest can only read it. With V(virtiofs), that needs libvirt 11."},
	}}
}

type hostDeviceSpec struct{ pci, usb string }

func (s *hostDeviceSpec) Spec() argspec.Spec {
	either := [][]string{{"pci", "usb"}}
	return argspec.Spec{MutuallyExclusive: either, RequiredOneOf: either, Options: []argspec.Option{
		{Name: "pci", Into: &s.pci, Doc: "The address as C(lspci) shows it, in quotes, such as V(0000:03:00.0)."},
		{Name: "usb", Into: &s.usb, Doc: "The vendor and product as C(lsusb) shows them, in quotes, such as V(046d:c52b)."},
	}}
}

// CloudInit is the content and the place of a seed disk.
type CloudInit struct {
	Pool, Volume string

	userData, networkConfig any
	metaData                map[string]any
}

// Spec declares the sub-options.
func (c *CloudInit) Spec() argspec.Spec {
	return argspec.Spec{Options: []argspec.Option{
		{Name: "user_data", Into: &c.userData, TakesMasks: true, Doc: "A dictionary is written as cloud-config, and text as it is."},
		{Name: "meta_data", Into: &c.metaData,
			Doc: "The meta-data. C(local-hostname) is by default the guest's name. C(instance-id) is at first the guest's name too, and then stays unless it is given."},
		{Name: "network_config", Into: &c.networkConfig, TakesMasks: true, Doc: "The network configuration, as a dictionary or as text."},
		{Name: "pool", Into: &c.Pool, Doc: "The seed's pool. By default it is that of the first disk."},
		{Name: "volume", Into: &c.Volume, Doc: "The seed's name. By default it is the guest's, followed by C(-seed.iso)."},
	}}
}
