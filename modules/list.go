// Package modules lists the collection's modules. The binary, the generated
// files and the shared tests all go by this list.
package modules

import (
	"slices"

	"github.com/brisk-virt/brisk.virt/modules/libvirt"
	"github.com/brisk-virt/brisk.virt/modules/lxd"
	"github.com/brisk-virt/brisk.virt/modules/proxmox"
	"github.com/brisk-virt/brisk.virt/pkg/module"
)

// All returns every module.
func All() []module.Module { return slices.Concat(lxd.Modules(), libvirt.Modules(), proxmox.Modules()) }
