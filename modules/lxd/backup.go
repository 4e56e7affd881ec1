package lxd

import (
	"github.com/brisk-virt/brisk.virt/pkg/argspec"
	"github.com/brisk-virt/brisk.virt/pkg/lxd"
	"github.com/brisk-virt/brisk.virt/pkg/lxd/backup"
	"github.com/brisk-virt/brisk.virt/pkg/module"
)

func backupModules() []module.Module {
	return singles(names{LXD: "lxd_backup", Incus: "incus_backup"}, backupDoc,
		func() module.Wish[*lxd.Client] { return new(backup.Wish) })
}

func backupDoc() module.Doc {
	return module.Doc{
		Summary: "Save an LXD or Incus instance or volume to a file",
		Description: "Streams the backup of an instance or a custom volume to a private file, unless that file exists, and leaves nothing on the server.\n\n" +
			"M(brisk.virt.lxd_container) and M(brisk.virt.lxd_storage_volume) restore it with C(source: {type: backup, path: FILE}), and so does the clients' C(import).",
		Notes: []string{
			"The server needs room for its own copy while the task runs.",
			"An instance's backup does not hold its attached volumes. Files that a running instance writes meanwhile may be incomplete in " +
				"the backup.",
		},
		Returns: []module.Return{
			module.ActionsReturn,
			{Name: "old_state", Type: argspec.Str, Sample: `"absent"`, Doc: "Whether the file existed before the task: C(present) or C(absent)."},
			{Name: "backup", Type: argspec.Dict, Sample: `{"dest": "/srv/backups/web.tar.gz", "size": 104857600}`,
				Doc: "The file, with its size in bytes. Check mode does not know the size of a new one."},
		},
		Examples: `
- name: Save an instance once a day
  brisk.virt.lxd_backup:
    instance: web
    dest: "/srv/backups/web-{{ now(fmt='%F') }}.tar.gz"

- name: Keep only the latest backup of a volume, without its snapshots
  brisk.virt.lxd_backup:
    pool: default
    volume: web-data
    dest: /srv/backups/web-data.tar.gz
    snapshots: false
    force: true
`,
	}
}
