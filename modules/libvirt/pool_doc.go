package libvirt

import (
	"strings"

	"github.com/brisk-virt/brisk.virt/pkg/argspec"
	"github.com/brisk-virt/brisk.virt/pkg/module"
)

func poolDoc() module.Doc {
	return module.Doc{
		Summary: "Manage a libvirt storage pool",
		Description: "One task with O(state=active) and O(xml) defines a pool, builds it, starts it and sets O(autostart).\n\n" +
			"Changed XML is stored. A running pool is restarted for it only while it has no volumes; otherwise RV(restart_required) says so.",
		Notes: []string{
			"Without O(command=build), a task builds only a pool that it has just defined. " +
				"Its device is formatted only if it is seen to be blank, or if O(mode) allows it.",
			"O(state=deleted) removes a directory pool with all its files, and a volume group with its logical volumes. " +
				"Of a mounted pool it removes only the mount point.",
			"Without O(force), a pool is not stopped, removed, deleted, formatted or moved to other storage if a guest would lose access to a disk.",
			"libvirt cannot tell whether a stopped pool is built, so O(command=build) and O(command=delete) report a change for it every time.",
		},
		Returns: poolReturns(),
		Examples: `
- name: Have a pool of disk images
  brisk.virt.virt_pool:
    name: vms
    state: active
    autostart: true
    xml: |
      <pool type='dir'>
        <target><path>/srv/vms</path></target>
      </pool>

- name: Notice a file that was copied into it
  brisk.virt.virt_pool:
    name: vms
    command: refresh

- name: Read the sizes and volumes of all pools
  brisk.virt.virt_pool:
    command: info
  register: storage

- name: Forget the pool, and keep its files
  brisk.virt.virt_pool:
    name: vms
    state: absent

- name: Destroy the pool and every volume in it
  brisk.virt.virt_pool:
    name: vms
    state: deleted
`,
	}
}

func poolReturns() []module.Return {
	const entries = `{"vms": {"state": "active", "status": "running", "type": "dir", "path": "/srv/vms", "autostart": "yes", "persistent": "yes", ` +
		`"size_total": "107374182400", "size_used": "1073741824", "size_available": "106300440576", "volume_count": 1, "volumes": ["web.qcow2"]}}`
	all := []module.Return{
		{Name: "restart_required", Type: argspec.Bool, When: "when the task defines the pool", Sample: "false", Doc: "Whether the pool runs with another definition than the task's."},
		{Name: "created", Type: argspec.Str, When: "when the pool is new", Sample: `"vms"`, Doc: "The pool's name."},
		{Name: "msg", Type: argspec.Raw, When: "when a state or O(autostart) changed something", Sample: "0", Doc: "Always 0 on success, as " +
			"in the Python module. On failure, the reason."},
		{Name: "status", Type: argspec.Str, When: "with O(command=status)", Sample: `"active"`, Doc: "V(active) or V(inactive)."},
		{Name: "get_xml", Type: argspec.Str, When: "with O(command=get_xml)", Sample: `"<pool type='dir'>...</pool>"`, Doc: "The definition that is in effect."},
		{Name: "list_pools", Type: argspec.List, When: "with O(command=list_pools)", Sample: `["vms"]`, Doc: "The pools' names, sorted."},
		{Name: "pools", Type: argspec.Dict, When: "with O(command=info)", Sample: entries,
			Doc: "Each pool by name. Where they apply, C(host), C(source_path), C(format) and C(devices) describe its source."},
		{Name: "ansible_facts", Type: argspec.Dict, When: "with O(command=facts)", Sample: `{"ansible_libvirt_pools": {}}`, Doc: "C(ansible_libvirt_pools) is the same as RV(pools)."},
	}
	for command := range strings.FieldsSeq("build create start stop destroy delete undefine refresh") {
		all = append(all, module.Return{Name: command, Type: argspec.Int, When: "with O(command=" + command + ")", Sample: "0", Doc: "The " +
			"command's return code, which is 0, or null if there was nothing to do."})
	}
	return all
}
