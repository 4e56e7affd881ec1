// Package modules lists the collection's modules. The binary, the generated
// files and the shared tests all go by this list.
package modules

import (
	"os"
	"slices"

	"github.com/brisk-virt/brisk.virt/modules/libvirt"
	"github.com/brisk-virt/brisk.virt/modules/lxd"
	"github.com/brisk-virt/brisk.virt/modules/proxmox"
	"github.com/brisk-virt/brisk.virt/pkg/inventory"
	"github.com/brisk-virt/brisk.virt/pkg/module"
)

// All returns every module.
func All() []module.Module { return slices.Concat(lxd.Modules(), libvirt.Modules(), proxmox.Modules()) }

// Inventories returns every inventory plugin.
func Inventories() []inventory.Plugin {
	return append(lxd.Inventories(), libvirt.Inventory(), proxmox.Inventory())
}

// ForPlugins returns the tasks that the inventory and connection plugins run on the controller. Each writes to the program's
// own standard streams.
func ForPlugins() []module.Module {
	tasks := lxd.Connections()
	for _, plugin := range Inventories() {
		tasks = append(tasks, plugin.Module(os.Stdout))
	}
	return tasks
}
