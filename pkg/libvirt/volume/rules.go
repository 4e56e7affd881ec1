package volume

import "github.com/brisk-virt/brisk.virt/pkg/libvirt/xmldef"

// rules is all that libvirt knows of a volume. It only serves to find what libvirt would drop.
func rules() *xmldef.Rule {
	text := &xmldef.Rule{Text: &xmldef.Value{}}
	size := &xmldef.Rule{Text: &xmldef.Value{}, Attrs: xmldef.Attrs{"unit": {}}}
	format := &xmldef.Rule{Attrs: xmldef.Attrs{"type": {}}}
	permissions := &xmldef.Rule{Children: xmldef.Children{"mode": text, "owner": text, "group": text, "label": text}}
	// Only a dump has these.
	reported := &xmldef.Rule{Omitted: xmldef.Ignored}
	return &xmldef.Rule{
		Attrs: xmldef.Attrs{"type": {}},
		Children: xmldef.Children{
			"name": text, "key": text, "capacity": size, "allocation": size, "physical": reported, "source": reported,
			"target": {Children: xmldef.Children{
				"path": text, "format": format, "permissions": permissions, "timestamps": reported,
				"encryption": xmldef.Anything(xmldef.Removed), "compat": text, "nocow": {}, "clusterSize": size,
				"features": {Children: xmldef.Children{"lazy_refcounts": {}, "extended_l2": {}}},
			}},
			"backingStore": {Children: xmldef.Children{"path": text, "format": format, "permissions": permissions, "timestamps": reported}},
		},
	}
}
