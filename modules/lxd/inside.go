package lxd

import (
	"slices"

	"github.com/brisk-virt/brisk.virt/pkg/argspec"
	"github.com/brisk-virt/brisk.virt/pkg/lxd"
	"github.com/brisk-virt/brisk.virt/pkg/lxd/command"
	"github.com/brisk-virt/brisk.virt/pkg/lxd/file"
	"github.com/brisk-virt/brisk.virt/pkg/module"
)

// insideModules lists the modules that work inside an instance.
func insideModules() []module.Module {
	return slices.Concat(
		twins(names{LXD: "lxd_file", Incus: "incus_file"}, fileDoc,
			func(connection lxd.Connection) module.Task { return &insideTask{single{connection, new(file.Wish)}} }),
		twins(names{LXD: "lxd_exec", Incus: "incus_exec"}, execDoc,
			func(connection lxd.Connection) module.Task { return &insideTask{single{connection, new(command.Wish)}} }),
	)
}

type insideTask struct{ single }

// Conceal also keeps what goes into the instance out of the result's invocation, since any of it can be a secret.
func (t *insideTask) Conceal(args map[string]any) map[string]any {
	shown := t.Connection.Conceal(args)
	for _, name := range []string{"content", "stdin", "environment", "env"} {
		if shown[name] != nil {
			shown[name] = module.Hidden
		}
	}
	return shown
}

func fileDoc() module.Doc {
	const exists = "unless the path is absent"
	return module.Doc{
		Summary: "Manage a file or folder inside an LXD or Incus instance",
		Description: "Writes, changes or deletes one path through the server's API, so the instance needs no Python, shell or network. " +
			"A container may be stopped, unless the path is on one of its disk devices. A virtual machine must run its agent.\n\n" +
			"New content is written beside the file and then renamed, so a failed write leaves the old file. A link at O(dest) is replaced, not followed. " +
			"If it leads to a folder, the task is refused.",
		Notes: []string{
			"The diff shows text of up to 128 KiB line by line. It hides the content of a file that not every user may read, unless O(reveal) is set.",
			"A file with new content keeps its mode and owner, but not its ACLs, extended attributes or other hard links.",
		},
		Returns: []module.Return{
			{Name: "dest", Type: argspec.Str, Doc: "The path.", Sample: `"/etc/motd"`},
			{Name: "state", Type: argspec.Str, Doc: "V(present), V(directory) or V(absent).", Sample: `"present"`},
			{Name: "mode", Type: argspec.Str, When: exists, Doc: "The permissions in octal.", Sample: `"0644"`},
			{Name: "uid", Type: argspec.Int, When: exists, Doc: "The owner's number in the instance.", Sample: "1000"},
			{Name: "gid", Type: argspec.Int, When: exists, Doc: "The group's number in the instance.", Sample: "1000"},
			{Name: "size", Type: argspec.Int, When: "for a file", Doc: "The size in bytes.", Sample: "42"},
		},
		Examples: `
- name: Write a file
  brisk.virt.lxd_file:
    instance: web
    dest: /etc/motd
    content: "Managed by Ansible.\n"

- name: Fill in a template, for a user of the instance
  brisk.virt.lxd_file:
    instance: web
    dest: /etc/shop.conf
    content: "{{ lookup('ansible.builtin.template', 'shop.conf.j2') }}"
    owner: www-data
    mode: "0600"

- name: Copy a program from the controller
  brisk.virt.lxd_file:
    instance: web
    dest: /usr/local/bin/shop
    src: shop
    mode: "0755"
`,
	}
}

func execDoc() module.Doc {
	const ran = "always, and null if the command did not run"
	return module.Doc{
		Summary: "Run a command inside an LXD or Incus instance",
		Description: "Runs one command through the server's API, so the instance needs no Python, shell or network. It must be running.\n\n" +
			"The results are those of M(ansible.builtin.command). As in that module, check mode predicts a task that has O(creates) or " +
			"O(removes), and skips any other.",
		Notes: []string{
			"RV(stdout) and RV(stderr) each hold the first 8 MiB, and a warning says when there was more. Bytes that are not UTF-8 are replaced.",
			"Output that has the shape of a secret, such as C(password=...) or a private key, is masked unless O(reveal) is set.",
		},
		Returns: []module.Return{
			{Name: "cmd", Type: argspec.List, Doc: "The command's words.", Sample: `["uname", "-s"]`},
			{Name: "rc", Type: argspec.Int, When: "unless the command was cut short", Doc: "The exit code. It is 127 for a program that does not exist.", Sample: "0"},
			{Name: "stdout", Type: argspec.Str, Doc: "The standard output. Ansible adds C(stdout_lines).", Sample: `"Linux"`},
			{Name: "stderr", Type: argspec.Str, Doc: "The standard error. Ansible adds C(stderr_lines).", Sample: `"no such file"`},
			{Name: "start", Type: argspec.Str, When: ran, Doc: "When the command began.", Sample: `"2031-04-17 12:00:00.104213"`},
			{Name: "end", Type: argspec.Str, When: ran, Doc: "When it ended.", Sample: `"2031-04-17 12:00:00.125871"`},
			{Name: "delta", Type: argspec.Str, When: ran, Doc: "How long it took.", Sample: `"0:00:00.021658"`},
			{Name: "skipped", Type: argspec.Bool, When: "in check mode, without O(creates) and O(removes)", Doc: "The task cannot be predicted.", Sample: "true"},
		},
		Examples: `
- name: Make a key once
  brisk.virt.lxd_exec:
    instance: web
    cmd: ssh-keygen -t ed25519 -N '' -f /root/.ssh/id_ed25519
    creates: /root/.ssh/id_ed25519

- name: Use a shell, as another user
  brisk.virt.lxd_exec:
    instance: web
    argv: [sh, -c, "ls | wc -l"]
    user: www-data
    chdir: /var/www
  register: pages
  changed_when: false
`,
	}
}
