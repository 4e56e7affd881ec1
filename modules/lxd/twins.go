package lxd

import (
	"strings"

	"github.com/brisk-virt/brisk.virt/pkg/lxd"
	"github.com/brisk-virt/brisk.virt/pkg/module"
)

// names are a module's names in the two flavours.
type names struct {
	LXD, Incus string
	// Replaces is the Python module that the LXD name is a drop-in for, if any.
	Replaces string
	ReadOnly bool
}

// twins returns the same module under its LXD name and its Incus name. The doc is written for the LXD name.
func twins(names names, doc func() module.Doc, newTask func(lxd.Connection) module.Task) []module.Module {
	return []module.Module{
		{
			Name: names.LXD, Group: string(lxd.LXD), Replaces: names.Replaces, ReadOnly: names.ReadOnly,
			Doc: func() module.Doc { return withTwin(doc(), names.Incus, "Incus") },
			New: func() module.Task { return newTask(lxd.Connection{Flavour: lxd.LXD}) },
		},
		{
			Name: names.Incus, Group: string(lxd.Incus), ReadOnly: names.ReadOnly,
			Doc: func() module.Doc {
				forIncus := doc()
				forIncus.Examples = strings.NewReplacer("brisk.virt.lxd_container", "brisk.virt.incus_instance",
					"brisk.virt.lxd_", "brisk.virt.incus_").Replace(forIncus.Examples)
				return withTwin(forIncus, names.LXD, "LXD")
			},
			New: func() module.Task { return newTask(lxd.Connection{Flavour: lxd.Incus}) },
		},
	}
}

func withTwin(doc module.Doc, twin, server string) module.Doc {
	doc.Notes = append(doc.Notes, "M("+module.Collection+"."+twin+") is the same module, but looks for "+server+" first.")
	doc.Returns = append(doc.Returns, lxd.LogsReturn)
	return doc
}
