package guestspec

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/beevik/etree"

	"github.com/brisk-virt/brisk.virt/pkg/libvirt/domainxml"
	"github.com/brisk-virt/brisk.virt/pkg/libvirt/xmldef"
)

// Facts is what a definition depends on beside the spec. With only XML, the definition serves to check the spec.
type Facts struct {
	// XML is what the task gives beside the spec, or an otherwise empty <domain> with the name.
	XML    *etree.Element
	HasXML bool
	// Stored and Live are nil for a guest that does not exist, or does not run.
	Stored, Live *etree.Element
	// Capabilities are the host's. They are only needed where NeedsCapabilities says so.
	Capabilities *etree.Element
	// Places has an entry for each image that has been looked for.
	Places map[Image]Place
}

// NeedsCapabilities is false for a guest that has its defaults already.
func (s *Spec) NeedsCapabilities(stored *etree.Element) bool {
	return stored == nil || s.arch != "" && s.arch != xmldef.Attr(stored, "os/type", "arch")
}

// builder takes each part of the definition from the first source that has it: the spec, the XML, the stored guest or a
// default. It remembers the first error.
type builder struct {
	*Spec
	Facts
	root, devices *etree.Element
	// old is the stored definition, or an empty one.
	old *etree.Element
	err error
}

// Definition checks the spec and writes it as a <domain>. It does no I/O.
func (s *Spec) Definition(facts Facts) (*etree.Element, error) {
	b := &builder{Spec: s, Facts: facts, root: facts.XML.Copy(), old: cmp.Or(facts.Stored, etree.NewElement("domain"))}
	b.devices = xmldef.Ensure(b.root, "devices")
	for _, write := range []func(){
		b.board, b.keepRest, b.keepLists, b.writeMemory, b.processors, b.writeFirmware,
		b.drives, b.nics, b.consoles, b.shares, b.passThrough, b.helpers, b.settings,
	} {
		write()
	}
	return b.root, b.err
}

func (b *builder) require(holds bool, option, format string, args ...any) {
	if !holds && b.err == nil {
		b.err = fmt.Errorf("spec.%s: %s", option, fmt.Sprintf(format, args...))
	}
}

func (b *builder) has(path string) bool { return b.root.FindElement(path) != nil }

// inherit copies the stored elements at the paths into a parent.
func (b *builder) inherit(parent *etree.Element, paths ...string) {
	for _, path := range paths {
		for _, element := range b.old.FindElements(path) {
			parent.AddChild(element.Copy())
		}
	}
}

// replace gives the root a new element in the place of any that the XML has.
func (b *builder) replace(tag string, attributes ...string) *etree.Element {
	xmldef.Remove(b.root, tag)
	return xmldef.Add(b.root, tag, attributes...)
}

func (b *builder) isX86() bool {
	return slices.Contains([]string{"x86_64", "i686"}, xmldef.Attr(b.root, "os/type", "arch"))
}

func (b *builder) family() string { return domainxml.Family(xmldef.Attr(b.root, "os/type", "machine")) }

func (b *builder) board() {
	kind, capabilities := xmldef.Ensure(b.root, "os", "type"), cmp.Or(b.Capabilities, etree.NewElement("capabilities"))
	arch := cmp.Or(b.arch, kind.SelectAttrValue("arch", ""), xmldef.Attr(b.old, "os/type", "arch"), xmldef.Text(capabilities, "host/cpu/arch"))
	if arch != xmldef.Attr(b.old, "os/type", "arch") {
		b.old = etree.NewElement("domain") // nothing of another architecture fits
	}
	hypervisor, machine := cmp.Or(b.old.SelectAttrValue("type", ""), "qemu"), xmldef.Attr(b.old, "os/type", "machine")
	known := b.Capabilities == nil
	for _, offer := range capabilities.FindElements("guest[os_type='hvm']/arch") {
		if offer.SelectAttrValue("name", "") != arch {
			continue
		}
		if known = true; offer.FindElement("domain[@type='kvm']") != nil {
			hypervisor = "kvm"
		}
		b.require(b.hypervisor != "kvm" || hypervisor == "kvm", "hypervisor", "the host has no KVM for %s; enable it, or leave hypervisor out", arch)
		for _, modern := range []string{"virt", "q35"} {
			if offer.FindElement("machine[text()='"+modern+"']") != nil {
				machine = modern
			}
		}
	}
	b.require(known, "arch", "the host cannot run %s guests; check the name, or install QEMU for it", arch)
	b.root.CreateAttr("type", cmp.Or(b.hypervisor, b.root.SelectAttrValue("type", hypervisor)))
	kind.SetText(cmp.Or(kind.Text(), "hvm"))
	kind.CreateAttr("arch", arch)
	if machine = cmp.Or(b.machine, kind.SelectAttrValue("machine", machine)); machine != "" {
		kind.CreateAttr("machine", machine)
	}
	// Each device that is added to a running guest needs a free port. An existing guest keeps the ones that it has.
	if isNew := b.family() != domainxml.Family(xmldef.Attr(b.old, "os/type", "machine")); isNew && (b.family() == "q35" || b.family() == "virt") &&
		!b.has("devices/controller[@type='pci']") {
		const ports = 14
		xmldef.Add(b.devices, "controller", "type", "pci", "index", "0", "model", "pcie-root")
		for index := range ports {
			xmldef.Add(b.devices, "controller", "type", "pci", "index", strconv.Itoa(index+1), "model", "pcie-root-port")
		}
	}
}

func (b *builder) writeMemory() {
	const mib = 1 << 20
	write := func(tag string, size int64) {
		b.replace(tag, "unit", "MiB").SetText(strconv.FormatInt((size+mib-1)/mib, 10))
	}
	switch {
	case b.memory != nil:
		most := *cmp.Or(b.maxMemory, b.memory)
		b.require(*b.memory >= mib, "memory", "it must be at least 1MiB")
		b.require(most >= *b.memory, "max_memory", "it is less than memory; raise it")
		write("memory", most)
		write("currentMemory", *b.memory)
	case b.has("memory"):
	case b.old.SelectElement("memory") != nil:
		b.inherit(b.root, "memory", "currentMemory")
	default:
		write("memory", 1024*mib)
	}
}

func (b *builder) processors() {
	if b.vcpus != nil {
		most := *cmp.Or(b.maxVCPUs, b.vcpus)
		b.require(*b.vcpus > 0, "vcpus", "it must be at least 1")
		b.require(most >= *b.vcpus, "max_vcpus", "it is less than vcpus; raise it")
		vcpu := xmldef.Ensure(b.root, "vcpu")
		vcpu.CreateAttr("current", strconv.Itoa(*b.vcpus))
		vcpu.SetText(strconv.Itoa(most))
	} else if !b.has("vcpu") {
		b.inherit(b.root, "vcpu")
	}
	given := cmp.Or(b.cpu, &cpuSpec{})
	model, hypervisor := given.model, b.root.SelectAttrValue("type", "")
	if !b.has("cpu") && hypervisor != b.old.SelectAttrValue("type", "") {
		model = cmp.Or(model, map[string]string{"kvm": "host-passthrough", "qemu": "maximum"}[hypervisor])
	} else if !b.has("cpu") {
		b.inherit(b.root, "cpu")
		b.dropUnfitLayout()
	}
	if model != "" {
		cpu := xmldef.Ensure(b.root, "cpu")
		cpu.Attr = nil
		if xmldef.Remove(cpu, "model", "vendor"); slices.Contains([]string{"host-passthrough", "host-model", "maximum"}, model) {
			cpu.CreateAttr("mode", model)
		} else {
			cpu.CreateElement("model").SetText(model)
		}
	}
	if cmp.Or(given.sockets, given.cores, given.threads) != nil {
		b.topology(given)
	}
}

// dropUnfitLayout removes an inherited topology or NUMA layout that was made for another number of processors, or for other memory.
func (b *builder) dropUnfitLayout() {
	_, vcpus := domainxml.VCPUs(b.root)
	_, oldVCPUs := domainxml.VCPUs(b.old)
	_, memory := domainxml.Memory(b.root)
	if _, oldMemory := domainxml.Memory(b.old); vcpus != oldVCPUs {
		xmldef.Remove(b.root, "cpu/topology", "cpu/numa")
	} else if memory != oldMemory {
		xmldef.Remove(b.root, "cpu/numa")
	}
}

func (b *builder) topology(given *cpuSpec) {
	sockets, cores, threads := *cmp.Or(given.sockets, new(1)), *cmp.Or(given.cores, new(1)), *cmp.Or(given.threads, new(1))
	if b.require(min(sockets, cores, threads) > 0, "cpu", "sockets, cores and threads must be at least 1"); b.err != nil {
		return
	}
	if b.vcpus == nil && xmldef.Text(b.XML, "vcpu") == "" {
		b.replace("vcpu").SetText(strconv.Itoa(sockets * cores * threads))
	}
	total, _ := strconv.Atoi(strings.TrimSpace(xmldef.Text(b.root, "vcpu")))
	if given.sockets == nil {
		sockets = max(1, total/cores/threads)
	} else if given.cores == nil {
		cores = max(1, total/sockets/threads)
	}
	b.require(sockets*cores*threads == total, "cpu", "%d sockets of %d cores with %d threads are not the guest's maximum of %d processors; make them agree",
		sockets, cores, threads, total)
	xmldef.Remove(b.root, "cpu/topology")
	xmldef.Add(xmldef.Ensure(b.root, "cpu"), "topology", "sockets", strconv.Itoa(sockets), "cores", strconv.Itoa(cores), "threads", strconv.Itoa(threads))
}

func (b *builder) writeFirmware() {
	os, secure := b.root.SelectElement("os"), b.secureBoot != nil && *b.secureBoot
	b.require(!secure || b.firmware != "bios", "secure_boot", "it needs firmware: efi")
	inXML, wasEFI := b.has("os[@firmware]") || b.has("os/loader"), domainxml.IsEFI(b.old)
	isNewARM := b.old.SelectElement("name") == nil && xmldef.Attr(b.root, "os/type", "arch") == "aarch64"
	switch efi := b.firmware == "efi" || secure || b.firmware == "" && (domainxml.IsEFI(b.root) || !inXML && (wasEFI || isNewARM)); {
	case inXML && efi == domainxml.IsEFI(b.root) && b.secureBoot == nil:
	case !efi && !wasEFI && b.keepsRest():
		b.inheritFirmware(os)
	case !efi:
		os.RemoveAttr("firmware")
		xmldef.Remove(os, "firmware", "loader", "nvram")
	case !inXML && wasEFI && (b.secureBoot == nil || secure == domainxml.HasSecureBoot(b.old)):
		if b.inheritFirmware(os); !b.has("features/smm") && b.old.FindElement("features/smm") != nil {
			b.inherit(xmldef.Ensure(b.root, "features"), "features/smm")
		}
	default:
		os.CreateAttr("firmware", "efi")
		xmldef.Remove(os, "firmware", "loader")
		features := os.CreateElement("firmware")
		for _, name := range []string{"enrolled-keys", "secure-boot"} {
			xmldef.Add(features, "feature", "enabled", map[bool]string{true: "yes", false: "no"}[secure], "name", name)
		}
	}
}

func (b *builder) inheritFirmware(os *etree.Element) {
	if chosen := xmldef.Attr(b.old, "os", "firmware"); chosen != "" {
		os.CreateAttr("firmware", chosen)
	}
	b.inherit(os, "os/firmware", "os/loader", "os/nvram")
}

func (b *builder) settings() {
	usual := b.isX86() && !b.keepsRest()
	if usual {
		xmldef.Ensure(b.root, "features", "apic")
	}
	if usual || domainxml.IsEFI(b.root) && (!domainxml.IsEFI(b.old) || !b.keepsRest()) {
		xmldef.Ensure(b.root, "features", "acpi")
	}
	if b.clock != "" {
		xmldef.Ensure(b.root, "clock").CreateAttr("offset", b.clock)
	}
	if b.description != "" {
		unfit := func(r rune) bool { return r < ' ' && !strings.ContainsRune("\t\r\n", r) || r == 0xfffe || r == 0xffff }
		b.require(!strings.ContainsFunc(b.description, unfit), "description", "it holds a control character, which XML cannot; remove it")
		b.replace("description").SetText(b.description)
	}
	order := b.bootOrder
	if order == nil && len(b.CDROMs) > 0 && !b.has("os/boot") && !b.has("devices/*/boot") {
		order = []string{"hd", "cdrom"}
	}
	if order != nil {
		xmldef.Remove(b.root, "os/boot", "devices/*/boot")
	}
	for _, device := range order {
		xmldef.Add(b.root.SelectElement("os"), "boot", "dev", device)
	}
}
