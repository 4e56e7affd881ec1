package domainxml

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"github.com/beevik/etree"

	"github.com/brisk-virt/brisk.virt/pkg/libvirt/xmldef"
)

type (
	attrs    = xmldef.Attrs
	children = xmldef.Children
	node     = xmldef.Node
)

// book builds the comparison rules for one wish. The rules name only what the daemon adds, drops or respells. Everything
// else is compared as written, so that elements of any libvirt version count.
type book struct {
	wish *etree.Element
	// inDevice is what it means when only the daemon has some detail of a device.
	inDevice xmldef.Omission
}

func filledIn() xmldef.Value              { return xmldef.Value{Omitted: xmldef.Tolerated} }
func byDefault(value string) xmldef.Value { return xmldef.Value{Default: value} }
func ignored() *xmldef.Rule               { return &xmldef.Rule{Omitted: xmldef.Ignored} }

// element describes an element with any content besides what is named.
func element(omitted xmldef.Omission, named attrs, inside children) *xmldef.Rule {
	rule := *xmldef.Anything(omitted)
	rule.OtherChildren.Normalize = inKiB
	rule.Attrs, rule.Children, rule.Omitted, rule.Normalize = named, inside, xmldef.Removed, inKiB
	return &rule
}

func strict(named attrs, inside children) *xmldef.Rule { return element(xmldef.Removed, named, inside) }

func container(rule *xmldef.Rule) *xmldef.Rule {
	rule.Container = true
	return rule
}

func tolerated(rule *xmldef.Rule) *xmldef.Rule {
	rule.Omitted = xmldef.Tolerated
	return rule
}

// toleratedIf describes an element that the daemon adds in one particular form.
func toleratedIf(rule *xmldef.Rule, added func(*node) bool) *xmldef.Rule {
	rule.OmittedIf = func(n *node) xmldef.Omission {
		if added(n) {
			return xmldef.Tolerated
		}
		return xmldef.Removed
	}
	return rule
}

func keyed(rule *xmldef.Rule, key func(*node) string) *xmldef.Rule {
	rule.Key = key
	return rule
}

func normalized(rule *xmldef.Rule, normalize func(*node)) *xmldef.Rule {
	rule.Normalize = normalize
	return rule
}

func withText(value xmldef.Value) *xmldef.Rule {
	rule := container(strict(nil, nil))
	rule.Text = &value
	return rule
}

// inKiB converts a size in the text or in an attribute to KiB, which libvirt stores and assumes by default.
func inKiB(n *node) {
	unit := n.Attr("unit")
	convert := func(number string) string {
		size, ok := xmldef.Bytes(number, unit)
		if !ok {
			return number
		}
		n.Set("unit", "")
		return strconv.FormatUint(size/1024+min(size%1024, 1), 10)
	}
	if unit != "" {
		n.Text = convert(n.Text)
		n.Set("size", convert(n.Attr("size")))
		n.Set("memory", convert(n.Attr("memory")))
	}
}

func remove(parent *node, unwanted func(*node) bool) {
	parent.Children = slices.DeleteFunc(parent.Children, unwanted)
}

func storedRules(wish *etree.Element) *xmldef.Rule { return book{wish, xmldef.Removed}.domain() }

// liveRules returns rules that tolerate any details that a running guest gains, since they are too many to name.
func liveRules(wish *etree.Element) *xmldef.Rule {
	rule := book{wish, xmldef.Tolerated}.domain()
	for name := range strings.FieldsSeq("title description metadata currentMemory genid seclabel") {
		rule.Children[name] = ignored()
	}
	rule.Children["vcpus"] = xmldef.Anything(xmldef.Tolerated) // once a processor has been plugged in
	rule.Children["resource"] = xmldef.Anything(xmldef.Tolerated)
	rule.Children["cpu"].Children["feature"].Omitted = xmldef.Tolerated
	rule.Children["cpu"].Children["vendor"] = xmldef.Anything(xmldef.Tolerated)
	rule.Children["cpu"].Children["model"] = xmldef.Anything(xmldef.Tolerated)
	rule.Children["cpu"].Children["model"].Attrs = attrs{"fallback": {Omitted: xmldef.Ignored}}
	rule.Children["cpu"].Attrs["check"] = xmldef.Value{Omitted: xmldef.Ignored}
	rule.Children["cpu"].Attrs["match"] = xmldef.Value{Omitted: xmldef.Ignored}
	// QEMU is given whole MiB.
	rule.Children["memory"].Normalize = func(n *node) {
		inKiB(n)
		if size, err := strconv.ParseUint(n.Text, 10, 64); err == nil {
			n.Text = strconv.FormatUint((size+1023)/1024, 10)
		}
	}
	return rule
}

func (b book) has(path string) bool { return b.wish.FindElement(path) != nil }

func (b book) domain() *xmldef.Rule {
	kept := func(spell func(string) string) *xmldef.Rule {
		return &xmldef.Rule{Text: &xmldef.Value{Spell: spell, Omitted: xmldef.Kept}, Omitted: xmldef.Kept}
	}
	vcpu := withText(xmldef.Value{Spell: xmldef.Number, Default: "1"})
	vcpu.Attrs = attrs{"placement": byDefault("static")}
	genid := kept(xmldef.UUID)
	genid.Omitted = xmldef.Removed
	inside := children{
		"uuid": kept(xmldef.UUID), "genid": genid, "metadata": xmldef.Metadata(),
		"title": withText(xmldef.Value{}), "description": withText(xmldef.Value{}),
		"vcpu": normalized(vcpu, func(n *node) {
			if n.Attr("current") == n.Text || n.Text == "" && n.Attr("current") == "1" {
				n.Set("current", "")
			}
		}),
		"os": b.os(), "cpu": cpu(), "features": b.features(), "devices": b.devices(),
		"clock":       container(strict(attrs{"offset": byDefault("utc")}, children{"timer": keyed(strict(nil, nil), xmldef.By("name"))})),
		"on_poweroff": withText(byDefault("destroy")), "on_reboot": withText(byDefault("restart")), "on_crash": withText(byDefault("destroy")),
		"memory": strict(nil, nil), "seclabel": seclabel(),
	}
	// A template's loop may leave any of these empty.
	for name := range strings.FieldsSeq("pm cputune memtune blkiotune numatune memoryBacking perf " + qemuNamespace + "commandline") {
		inside[name] = container(strict(nil, nil))
	}
	return normalized(strict(attrs{"id": {Omitted: xmldef.Ignored}}, inside), dropDerivedMemory)
}

const qemuNamespace = "{http://libvirt.org/schemas/domain/qemu/1.0}"

// dropDerivedMemory removes sizes that follow from others: libvirt adds up the NUMA cells, and caps the balloon.
func dropDerivedMemory(root *node) {
	kib := func(text string) uint64 {
		size, _ := strconv.ParseUint(text, 10, 64)
		return size
	}
	total, cells := kib(root.Child("memory").Content()), root.Child("cpu", "numa").All("cell")
	if len(cells) > 0 {
		total = 0
		for _, cell := range cells {
			total += kib(cell.Attr("memory"))
		}
	}
	remove(root, func(n *node) bool {
		return n.Name == "memory" && len(cells) > 0 && len(n.Attrs) == 0 || n.Name == "currentMemory" && kib(n.Text) >= total
	})
}

func (b book) os() *xmldef.Rule {
	inside := children{"type": strict(attrs{"arch": filledIn(), "machine": filledIn()}, nil), "cmdline": withText(xmldef.Value{}),
		"bootmenu": container(strict(nil, nil)), "smbios": container(strict(attrs{"mode": byDefault("none")}, nil))}
	named := attrs{}
	if b.has("os[@firmware]") || b.has("os/loader") {
		// The daemon completes the firmware's description.
		named["firmware"] = filledIn()
		inside["loader"], inside["firmware"] = xmldef.Anything(xmldef.Tolerated), xmldef.Anything(xmldef.Tolerated)
		inside["nvram"] = xmldef.Anything(xmldef.Tolerated)
		inside["firmware"].Children = children{"feature": keyed(xmldef.Anything(xmldef.Tolerated), xmldef.By("name"))}
	}
	return normalized(strict(named, inside), func(os *node) {
		if boots := os.All("boot"); len(boots) == 1 && boots[0].Attr("dev") == "hd" {
			remove(os, func(n *node) bool { return n == boots[0] })
		}
	})
}

func seclabel() *xmldef.Rule {
	return normalized(strict(nil, children{"imagelabel": ignored()}), func(label *node) {
		if relabels := cmp.Or(label.Attr("type"), "dynamic") == "dynamic"; label.Attr("relabel") == map[bool]string{true: "yes", false: "no"}[relabels] {
			label.Set("relabel", "")
		}
	})
}

func cpu() *xmldef.Rule {
	model := toleratedIf(strict(attrs{"fallback": filledIn()}, nil), func(n *node) bool {
		return slices.Contains([]string{"", "qemu64", "qemu32", "cortex-a15", "cortex-a57", "qemu", "POWER9"}, n.Text)
	})
	return container(strict(attrs{"mode": byDefault("custom"), "match": filledIn(), "check": filledIn(), "migratable": filledIn()}, children{
		"model":    model,
		"topology": strict(attrs{"dies": byDefault("1"), "clusters": byDefault("1")}, nil),
		"feature":  keyed(strict(attrs{"policy": byDefault("require")}, nil), xmldef.By("name")),
		"numa":     strict(nil, children{"cell": strict(attrs{"id": filledIn()}, nil)}),
	}))
}

func (b book) features() *xmldef.Rule {
	rule := container(strict(nil, children{
		"gic":    xmldef.Anything(xmldef.Tolerated),
		"hyperv": strict(attrs{"mode": byDefault("custom")}, nil),
	}))
	rule.OtherChildren = strict(attrs{"state": byDefault("on")}, nil)
	if b.has("os[@firmware]") {
		rule.Children["smm"] = tolerated(strict(attrs{"state": byDefault("on")}, nil)) // for a firmware with secure boot
	}
	return rule
}
