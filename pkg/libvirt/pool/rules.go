package pool

import (
	"path"
	"strconv"
	"strings"

	"github.com/brisk-virt/brisk.virt/pkg/libvirt/xmldef"
)

// rules describes the XML of a pool of one type.
func rules(kind string) *xmldef.Rule {
	ignored := &xmldef.Rule{Omitted: xmldef.Ignored}
	// The daemon fills these in from the directory that it finds.
	found := func(spell func(string) string, unset string) *xmldef.Rule {
		return &xmldef.Rule{Container: true, Text: &xmldef.Value{Spell: spell, Default: unset, Omitted: xmldef.Tolerated}}
	}
	target := &xmldef.Rule{Container: true, Children: xmldef.Children{
		"path": {Text: &xmldef.Value{Spell: path.Clean}},
		"permissions": {Container: true, Children: xmldef.Children{
			"mode": found(octal, ""), "owner": found(xmldef.Number, "-1"), "group": found(xmldef.Number, "-1"), "label": found(nil, ""),
		}},
	}}
	switch kind {
	case "logical", "zfs":
		target.Children["path"] = ignored // it follows from the source's name
	case "rbd", "gluster", "sheepdog", "iscsi-direct":
		target = ignored
	}
	return &xmldef.Rule{
		Attrs: xmldef.Attrs{"type": {}},
		Children: xmldef.Children{
			"name": {Text: &xmldef.Value{}}, "uuid": {Text: &xmldef.Value{Spell: xmldef.UUID}, Omitted: xmldef.Kept},
			"capacity": ignored, "allocation": ignored, "available": ignored,
			"source": sourceRule(kind), "target": target,
			"features": container(), "refresh": container(),
			"{http://libvirt.org/schemas/storagepool/fs/1.0}mount_opts":   container(),
			"{http://libvirt.org/schemas/storagepool/rbd/1.0}config_opts": container(),
		},
	}
}

func container() *xmldef.Rule {
	return &xmldef.Rule{Container: true, OtherChildren: xmldef.Anything(xmldef.Removed)}
}

func sourceRule(kind string) *xmldef.Rule {
	source := &xmldef.Rule{Container: true, Children: xmldef.Children{}}
	if kind == "dir" {
		return source
	}
	for name := range strings.FieldsSeq("host adapter auth initiator vendor product protocol") {
		source.Children[name] = xmldef.Anything(xmldef.Removed)
	}
	defaultFormat := map[string]string{"fs": "auto", "netfs": "auto", "logical": "lvm2", "disk": "unknown"}[kind]
	source.Children["format"] = &xmldef.Rule{Container: true, Attrs: xmldef.Attrs{"type": {Default: defaultFormat}}}
	source.Children["name"] = &xmldef.Rule{Text: &xmldef.Value{}, Omitted: xmldef.Tolerated}
	source.Children["dir"] = &xmldef.Rule{Attrs: xmldef.Attrs{"path": {Spell: path.Clean}}}
	source.Children["device"] = &xmldef.Rule{
		Many: true, Key: xmldef.By("path"), Attrs: xmldef.Attrs{"path": {}, "part_separator": {}},
		Children: xmldef.Children{"freeExtent": {Omitted: xmldef.Ignored}},
	}
	return source
}

func octal(text string) string {
	if mode, err := strconv.ParseUint(text, 8, 32); err == nil {
		return "0" + strconv.FormatUint(mode, 8)
	}
	return text
}
