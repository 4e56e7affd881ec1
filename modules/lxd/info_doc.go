package lxd

import (
	"github.com/brisk-virt/brisk.virt/pkg/argspec"
	"github.com/brisk-virt/brisk.virt/pkg/module"
)

const (
	hiddenNote = "Sensitive configuration values, such as passwords, C(environment.*) keys and cloud-init data, are hidden unless O(reveal) is set. " +
		"If you pass a hidden value to the module that manages the object, the stored value is kept."
	poolSample   = `[{"name": "default", "driver": "dir", "description": "", "status": "Created", "locations": ["none"], "config": {"source": "/srv/lxd"}, "used_by": []}]`
	volumeSample = `[{"name": "data", "pool": "default", "type": "custom", "content_type": "filesystem", "description": "", "location": "none", "config": {"size": "10GiB"}, "used_by": []}]`
)

func infoDoc() module.Doc {
	const when = "when gathered"
	list := func(name, doc, sample string) module.Return {
		return module.Return{Name: name, Type: argspec.List, When: when, Doc: doc, Sample: sample}
	}
	return module.Doc{
		Summary: "Read the state of an LXD or Incus server",
		Description: "Returns the server's description, and lists of the objects in one project, or in all projects. " +
			"Each object has the fields that the server gives it, " +
			"and each list is in the order of the names.",
		Notes: []string{hiddenNote, "A project that does not exist gives a warning and empty lists."},
		Returns: []module.Return{
			{Name: "server", Type: argspec.Dict, When: when, Doc: "The server's configuration, environment and API extensions.",
				Sample: `{"api_version": "1.0", "config": {}, "environment": {"server": "lxd", "server_version": "5.0.2", "server_clustered": false}}`},
			{Name: "instances", Type: argspec.List, When: when, Doc: "The containers and virtual machines, with these keys added.", Contains: []module.Return{
				{Name: "state", Type: argspec.Str, Sample: `"started"`, Doc: "C(started), C(stopped), C(frozen) or C(error), or a passing state such as C(stopping)."},
				{Name: "addresses", Type: argspec.Dict, Sample: `{"eth0": ["10.0.3.15"]}`, Doc: "The global IPv4 addresses by interface."},
				{Name: "ipv6_addresses", Type: argspec.Dict, Sample: `{"eth0": ["fd42:1::5"]}`, Doc: "The global IPv6 addresses by interface."},
				{Name: "runtime", Type: argspec.Dict, Sample: `{"pid": 4242, "processes": 12, "memory": {"usage": 8388608}}`, Doc: "What the server measures: processes, memory, disks and interfaces."},
			}},
			list("snapshots", "The instances' snapshots, each with the name of its instance.", `[{"name": "before-upgrade", "instance": "web", "created_at": "2031-04-17T12:00:00Z"}]`),
			list("profiles", "The profiles.", `[{"name": "default", "description": "", "config": {}, "devices": {}, "used_by": []}]`),
			list("projects", "All projects of the server.", `[{"name": "default", "description": "", "config": {"features.images": "true"}, "used_by": []}]`),
			list("networks", "The networks. The host's own interfaces are among them, with C(managed) false.",
				`[{"name": "lxdbr0", "type": "bridge", "managed": true, "config": {"ipv4.address": "10.0.3.1/24"}, "used_by": []}]`),
			list("storage_pools", "The storage pools.", poolSample),
			list("storage_volumes", "The volumes of every type, each with the name of its pool.", volumeSample),
			list("images", "The images, in the order of their fingerprints.", `[{"fingerprint": "782b268a2905", "aliases": [{"name": "debian", "description": ""}], "type": "container"}]`),
		},
		Examples: `
- name: List the instances of a project, with their addresses
  brisk.virt.lxd_info:
    project: shop
    gather: [instances]
  register: shop

- name: List every instance of the server
  brisk.virt.lxd_info:
    all_projects: true
    gather: [instances]
  register: everything

- name: Learn which subnet the server chose
  brisk.virt.lxd_info:
    gather: [networks]
    name: backend-net
  register: backend

- name: List the snapshots of one instance
  brisk.virt.lxd_info:
    gather: [snapshots]
    instance: web
  register: web
`,
	}
}

func poolInfoDoc() module.Doc {
	return module.Doc{
		Summary:     "List the storage pools of an LXD or Incus server",
		Description: "Returns the part of M(brisk.virt.lxd_info) that is about storage pools, with a filter by driver.",
		Notes:       []string{hiddenNote},
		Returns:     []module.Return{{Name: "storage_pools", Type: argspec.List, Doc: "The pools, in the order of their names.", Sample: poolSample}},
		Examples: `
- name: List the pools that can take quick snapshots
  brisk.virt.lxd_storage_pool_info:
    type: [btrfs, zfs]
  register: quick
`,
	}
}

func volumeInfoDoc() module.Doc {
	return module.Doc{
		Summary:     "List the volumes of an LXD or Incus storage pool",
		Description: "Returns the part of M(brisk.virt.lxd_info) that is about the volumes of one pool, with a filter by type.",
		Notes:       []string{hiddenNote},
		Returns:     []module.Return{{Name: "storage_volumes", Type: argspec.List, Doc: "The volumes, in the order of their names.", Sample: volumeSample}},
		Examples: `
- name: List the custom volumes of a pool
  brisk.virt.lxd_storage_volume_info:
    pool: default
    type: custom
  register: custom
`,
	}
}
