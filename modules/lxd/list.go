// Package lxd has the modules for LXD and Incus, each under both of its names.
package lxd

import (
	"slices"

	"github.com/canonical/lxd/shared/api"

	"github.com/brisk-virt/brisk.virt/pkg/fleet"
	"github.com/brisk-virt/brisk.virt/pkg/lxd"
	"github.com/brisk-virt/brisk.virt/pkg/lxd/acl"
	"github.com/brisk-virt/brisk.virt/pkg/lxd/forward"
	"github.com/brisk-virt/brisk.virt/pkg/lxd/image"
	"github.com/brisk-virt/brisk.virt/pkg/lxd/instance"
	"github.com/brisk-virt/brisk.virt/pkg/lxd/network"
	"github.com/brisk-virt/brisk.virt/pkg/lxd/pool"
	"github.com/brisk-virt/brisk.virt/pkg/lxd/profile"
	"github.com/brisk-virt/brisk.virt/pkg/lxd/project"
	"github.com/brisk-virt/brisk.virt/pkg/lxd/volume"
	"github.com/brisk-virt/brisk.virt/pkg/module"
)

// Modules lists the LXD and Incus modules.
func Modules() []module.Module {
	return slices.Concat(
		instanceModules(), profileModules(), projectModules(), networkModules(), aclModules(), forwardModules(),
		poolModules(), volumeModules(), snapshotModules(), backupModules(), imageModules(), serverModules(), certificateModules(),
		infoModules(), fleetModules(), exportModules(), insideModules(),
	)
}

// Backend lists the kinds that fleets and exports have.
func Backend() fleet.Backend[*lxd.Client] {
	return fleet.Backend[*lxd.Client]{
		Kinds: []module.Kind[*lxd.Client]{
			project.Kind(), pool.Kind(), acl.Kind(), network.Kind(), forward.Kind(), image.Kind(), volume.Kind(), profile.Kind(), instance.Kind(),
		},
		Home: home,
	}
}

// home adds the project to a fleet's identity, so that fleets of one name in different projects do not prune each other.
func home(client *lxd.Client, defaults map[string]any) string {
	given, _ := lxd.Text(defaults["project"])
	if project := client.In(module.Tidy(given)).Project; project != api.ProjectDefaultName {
		return project
	}
	return ""
}
