package lxdobjects_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/brisk-virt/brisk.virt/tests/harness"
	"github.com/brisk-virt/brisk.virt/tests/lab"
)

// Here Ansible's own parser and templates make the values, as they do for a user.
const unquotedPlay = `
- hosts: localhost
  gather_facts: false
  vars: {empty: "", cpus: 2}
  tasks:
    - brisk.virt.lxd_profile:
        name: "{{ profile }}"
        config: {limits.cpu: "{{ cpus }}", security.nesting: true, user.ver: "1.10", environment.KEY: real}
        devices:
          tty: {type: unix-char, path: /dev/ttyS9, mode: "0660", uid: 1000, required: false}
    - brisk.virt.lxd_info: {gather: [profiles], name: "{{ profile }}"}
      register: info
    - name: given back
      brisk.virt.lxd_profile:
        name: "{{ profile }}"
        config: "{{ info.profiles[0].config }}"
        devices: "{{ info.profiles[0].devices }}"
    - ignore_errors: true
      block:
        - name: is octal
          brisk.virt.lxd_profile:
            name: "{{ profile }}"
            devices: {tty: {type: unix-char, path: /dev/ttyS9, mode: 0660}}
        - name: is a MAC address
          brisk.virt.lxd_profile:
            name: "{{ profile }}"
            devices:
              eth0:
                type: nic
                hwaddr: 52:54:00:12:34:56
        - name: quote it
          brisk.virt.lxd_profile: {name: "{{ profile }}", config: {user.ver: 1.10}}
        - name: project is blank
          brisk.virt.lxd_profile: {name: "{{ profile }}", project: "{{ empty }}", state: absent}
`

func TestSafetyValuesAsAnsibleReadsThem(t *testing.T) {
	lab.Slow(t)
	t.Parallel()
	p := site{lab.LXD(t), t}.profile()
	run := harness.Playbook(t, harness.Play{Text: unquotedPlay, Env: p.Env(), Vars: args{"profile": p.name}})
	require.Zero(t, run.Status, run.Output)
	require.Equal(t, false, run.Task(t, "given back")["changed"])
	for _, phrase := range []string{"is octal", "is a MAC address", "quote it", "project is blank"} {
		require.Contains(t, run.Task(t, phrase)["msg"], phrase)
	}
	require.Equal(t, args{"limits.cpu": "2", "security.nesting": "true", "user.ver": "1.10", "environment.KEY": "real"}, p.at("config"))
	require.Equal(t, args{"type": "unix-char", "path": "/dev/ttyS9", "mode": "0660", "uid": "1000", "required": "false"}, p.at("devices", "tty"))
}
