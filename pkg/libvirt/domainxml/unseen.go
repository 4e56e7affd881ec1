package domainxml

import (
	"github.com/beevik/etree"

	"github.com/brisk-virt/brisk.virt/pkg/libvirt/xmldef"
)

// carryPasswords keeps what an ordinary dump leaves out, so that defining a dump opens no console and locks no disk.
func carryPasswords(stored, wish *etree.Element) {
	for _, old := range stored.FindElements("devices/graphics[@passwd]") {
		for _, graphics := range wish.FindElements("devices/graphics") {
			if attr(graphics, ".", "type") == attr(old, ".", "type") && graphics.SelectAttr("passwd") == nil {
				graphics.CreateAttr("passwd", attr(old, ".", "passwd"))
			}
		}
	}
	location := func(source *etree.Element) [4]string {
		return [4]string{attr(source, ".", "protocol"), attr(source, ".", "name"), attr(source, "host", "name"), attr(source, "..", "device")}
	}
	for _, old := range stored.FindElements("devices/disk//source[cookies]") {
		for _, source := range wish.FindElements("devices/disk//source") {
			if location(source) == location(old) && source.SelectElement("cookies") == nil {
				source.AddChild(old.SelectElement("cookies").Copy())
			}
		}
	}
}

// carryTPM keeps the settings that lead to an emulated TPM's state. With another version or
// place the guest would get an empty TPM, and without its key the state cannot be read.
func carryTPM(stored, wish *etree.Element) {
	const path = "devices/tpm/backend[@type='emulator']"
	old, backend := stored.FindElement(path), wish.FindElement(path)
	if old == nil || backend == nil {
		return
	}
	for _, setting := range old.Attr {
		if backend.SelectAttr(setting.Key) == nil {
			backend.CreateAttr(setting.Key, setting.Value)
		}
	}
	for setting := range old.ChildElementsSeq() {
		if backend.SelectElement(setting.Tag) == nil {
			backend.AddChild(xmldef.Detach(setting))
		}
	}
}

// carryVariableStore keeps the path of the UEFI variables for an <nvram> that only names a template.
func carryVariableStore(stored, wish *etree.Element) {
	if nvram := wish.FindElement("os/nvram"); nvram != nil && len(nvram.Child) == 0 {
		nvram.SetText(text(stored, "os/nvram"))
	}
}
