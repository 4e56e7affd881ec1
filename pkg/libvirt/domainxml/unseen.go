package domainxml

import (
	"github.com/beevik/etree"

	"github.com/brisk-virt/brisk.virt/pkg/libvirt/xmldef"
)

// carryPasswords keeps the passwords that an ordinary dump leaves out. Otherwise defining such a dump would leave a console
// unprotected, or a disk inaccessible.
func carryPasswords(stored, wish *etree.Element) {
	for _, old := range stored.FindElements("devices/graphics[@passwd]") {
		for _, graphics := range wish.FindElements("devices/graphics") {
			if xmldef.Attr(graphics, ".", "type") == xmldef.Attr(old, ".", "type") && graphics.SelectAttr("passwd") == nil {
				graphics.CreateAttr("passwd", xmldef.Attr(old, ".", "passwd"))
			}
		}
	}
	location := func(source *etree.Element) [4]string {
		return [4]string{xmldef.Attr(source, ".", "protocol"), xmldef.Attr(source, ".", "name"), xmldef.Attr(source, "host", "name"), xmldef.Attr(source, "..", "device")}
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

// carryVariableStore keeps the path of the UEFI variables. It keeps their template only if the firmware stays the same.
func carryVariableStore(stored, wish *etree.Element) {
	old, nvram := stored.FindElement("os/nvram"), wish.FindElement("os/nvram")
	switch {
	case old == nil:
	case nvram != nil && len(nvram.Child) == 0:
		nvram.SetText(old.Text())
	case nvram == nil && IsEFI(wish) && xmldef.Attr(wish, "os/loader", "stateless") != "yes":
		nvram = old.Copy()
		if !sameFirmware(stored, wish) {
			nvram.RemoveAttr("template")
			nvram.RemoveAttr("templateFormat")
		}
		wish.SelectElement("os").AddChild(nvram)
	}
}

func sameFirmware(stored, wish *etree.Element) bool {
	if loader := text(wish, "os/loader"); loader != "" {
		return loader == text(stored, "os/loader")
	}
	enabled := map[string]string{}
	for _, feature := range stored.FindElements("os/firmware/feature") {
		enabled[xmldef.Attr(feature, ".", "name")] = xmldef.Attr(feature, ".", "enabled")
	}
	for _, feature := range wish.FindElements("os/firmware/feature") {
		if enabled[xmldef.Attr(feature, ".", "name")] != xmldef.Attr(feature, ".", "enabled") {
			return false
		}
	}
	secure := xmldef.Attr(wish, "os/loader", "secure")
	return xmldef.Attr(stored, "os", "firmware") == "efi" && (secure == "" || secure == xmldef.Attr(stored, "os/loader", "secure"))
}
