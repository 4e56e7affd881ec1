package ansible

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/brisk-virt/brisk.virt/tests/harness"
	"github.com/brisk-virt/brisk.virt/tests/lab"
)

// The other suites hand over values that already have their types. Here Ansible reads them from text, as users write it.

func TestSafetyWhatYAMLAndJinjaRetypeIsRefused(t *testing.T) {
	upToTheNewest(t, func(t *testing.T, ansible lab.Ansible) {
		name := newInstanceName()
		refusals := []struct{ module, args, phrase string }{
			{"lxd_profile", `devices: {d: {type: unix-char, path: /dev/null, mode: 0660}}`, `"0660"`},
			{"lxd_profile", `config: {user.ver: 1.10}`, "quote it"},
			{"lxd_profile", `config: {user.ver: "{{ version }}"}`, "quote it"},
			{"lxd_profile", `description: no`, "quote it"},
			{"lxd_profile", `description: 1.10`, "quote it"},
			{"lxd_fleet", `profiles: {22.10: {description: old}}`, "profiles: YAML read a key as 22.1"},
			{"lxd_profile", `devices: {no: {type: none}}`, "devices: YAML read a key as False"},
			{"lxd_container", `state: absent, project: "{{ empty }}"`, "project is blank"},
			{"lxd_container", `state: absent, project: "{{ nothing }}"`, "project is blank"},
		}
		var tasks []string
		for _, each := range refusals {
			tasks = append(tasks, fmt.Sprintf(`{brisk.virt.%s: {name: %s, url: "{{ url }}", %s}, ignore_errors: true,
 vars: {version: 1.10, empty: "", nothing: null}}`, each.module, name, each.args))
		}
		result := localHost(t).ok(t, harness.Play{Ansible: ansible, Text: playOf(tasks...)})

		require.Len(t, result.Tasks, len(refusals))
		for i, each := range refusals {
			assert.Equal(t, "ignored", result.Tasks[i].Status, each.args)
			assert.Contains(t, result.Tasks[i].Result["msg"], each.phrase, each.args)
		}
		assert.ErrorContains(t, lab.LXD(t).TryQuery("GET", "/1.0/profiles/"+name, nil, nil), "404")
	})
}

func TestSafetyVerboseOutputShowsNoSecretInsideAnOption(t *testing.T) {
	eachAnsible(t, func(t *testing.T, ansible lab.Ansible) {
		const secret = "s3cr3t"
		tasks := []string{
			`brisk.virt.virt: {command: define, uri: "{{ uri }}", xml: "<domain type='qemu'><name>g</name><memory>65536</memory>
 <os><type>hvm</type></os><devices><graphics type='vnc' passwd='{{ secret }}'/></devices></domain>"}`,
			`brisk.virt.virt_volume: {name: seed, pool: p, state: present, uri: "{{ uri }}", cloudinit_config: {USERDATA: "runcmd: [x {{ secret }}]"}}`,
			`brisk.virt.lxd_profile: {name: never-made, url: "{{ url }}", config: {user.DB_PASSWORD: "{{ secret }}", user.meta-data: "{{ secret }}"}}`,
			`brisk.virt.lxd_profile: {name: never-made, url: "{{ url }}", config: {environment: {DSN: "{{ secret }}"}}}, ignore_errors: true`,
		}
		for i, task := range tasks {
			tasks[i] = "{" + task + "}"
		}
		result := localHost(t).ok(t, harness.Play{
			Ansible: ansible, Text: playOf(tasks...), Args: []string{"-vvvv", "--check", "--diff"},
			Vars: vars{"secret": secret, "uri": lab.Libvirt(t).URI()},
		})

		require.Len(t, result.Tasks, len(tasks))
		assert.Equal(t, len(tasks)-1, result.Changed, result.Output)
		assert.Contains(t, result.Output, "passwd='********'")
		assert.NotContains(t, result.Output, secret)
	})
}
