package ansible

import (
	"fmt"
	"path/filepath"
	"strconv"
	"strings"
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
			{"lxd_profile", `config: {limits.cpu: 0,1}`, "config.limits.cpu: YAML ends the value at its first comma"},
			{"proxmox_kvm", `net: {net0: virtio,bridge=vmbr1,tag=20}`, "net.net0: YAML ends the value at its first comma"},
			{"proxmox_kvm", `tags: [null]`, "tags: an entry has no value"},
			{"lxd_fleet", `profiles: {2024-01-05: {}}`, "profiles: YAML read the key 2024-01-05 as a date"},
			{"lxd_profile", `config: {user.v: .inf}`, "config.user.v: YAML reads .inf"},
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

// eachThatKnowsOrigins leaves out the versions before 2.19, which do not record where a number was written.
func eachThatKnowsOrigins(t *testing.T, test func(*testing.T, lab.Ansible)) {
	t.Helper()
	ansibles := []lab.Ansible{lab.CurrentAnsible(t)}
	if !testing.Short() {
		ansibles = append(ansibles, lab.NewestAnsible(t))
	}
	withAnsibles(t, ansibles, test)
}

func TestSafetyWholeNumbersThatYAMLAlteredAreRefused(t *testing.T) {
	eachThatKnowsOrigins(t, func(t *testing.T, ansible lab.Ansible) {
		name, folder := newInstanceName(), t.TempDir()
		password := writeFile(t, filepath.Join(folder, "password"), "lab", 0o600)
		vault := writeFile(t, filepath.Join(folder, "vault.yml"), "pin: 0135724\n", 0o600)
		said, status := harness.Output(t, harness.AnsibleCommand(t, ansible, "ansible-vault", "encrypt", "--vault-password-file", password, vault))
		require.Zero(t, status, said)
		windows := writeFile(t, filepath.Join(folder, "windows.yml"), "\ufeffsaved: {größe: 1, at: &time 12:30}\r\nalias: *time\r\n", 0o600)

		refusals := []struct{ module, args, phrase string }{
			{"lxd_network_acl", `ingress: [{action: allow, protocol: tcp, destination_port: 22:25}]`, "ingress.destination_port: YAML reads a number with a colon"},
			{"lxd_profile", `config: {user.code: 007}`, "config.user.code: YAML reads a number with a leading zero"},
			{"lxd_profile", `config: {user.build: 2024_01}`, "drops its spelling"},
			{"lxd_profile", `description: 0x10`, "drops its spelling"},
			{"lxd_profile", `devices: {eth0: {type: nic, vlan: "{{ item }}"}}`, "devices.eth0.vlan: YAML reads a number with a leading zero"},
			{"lxd_profile", `devices: {010: {type: none}}`, "devices: YAML read a key as 8"},
			{"lxd_profile", `config: {user.at: "{{ alias }}"}`, "quote the value at " + windows + ":1:"},
			{"lxd_profile", `config: {user.pin: "{{ pin }}"}`, "quote the value at " + vault + ":1:6"},
			{"lxd_network", `config: {dns.search: a.example,b.example}`, "config.dns.search: YAML ends the value at its first comma"},
			{"lxd_profile", `config: {limits.cpu:2}`, "config: YAML needs a space after a key's colon"},
			{"lxd_profile", `config: {user.built: 2024-01-05T10:00:00Z}`, "config.user.built: YAML reads it as a time"},
			{"lxd_profile", `description: 2024-01-05 10:00:00`, "description: YAML reads it as a time"},
			{"proxmox_disk", `serial: 2024_01`, "drops its spelling"},
			{"lxd_file", `dest: /etc/motd, content: hello, mode: 511`, "mode: YAML reads 511 as a decimal number"},
		}
		var tasks []string
		for _, each := range refusals {
			tasks = append(tasks, fmt.Sprintf(`{brisk.virt.%s: {name: %s, url: "{{ url }}", %s}, ignore_errors: true, vars: {item: 010}}`,
				each.module, name, each.args))
		}
		tasks = append(tasks, fmt.Sprintf(`{brisk.virt.lxd_profile: {name: %s, url: "{{ url }}", config: {limits.processes: 1_000,
 user.at: "12:30", user.plain: 750, user.zero: 0, user.gone: , user.a=b: null,
 user.day: 2024-01-05, user.time: 2024-01-05T10:00:00, user.sum: "{{ alias + 1 }}"}}, check_mode: true, diff: true}`, name))
		result := localHost(t).ok(t, harness.Play{
			Ansible: ansible, Text: playOf(tasks...), Args: []string{"--vault-password-file", password, "-e", "@" + vault, "-e", "@" + windows},
		})

		require.Len(t, result.Tasks, len(tasks))
		for i, each := range refusals {
			assert.Equal(t, "ignored", result.Tasks[i].Status, each.args)
			assert.Contains(t, result.Tasks[i].Result["msg"], each.phrase, each.args)
		}
		assert.Equal(t, vars{"limits.processes": "1000", "user.at": "12:30", "user.plain": "750", "user.zero": "0", "user.sum": "751",
			"user.day": "2024-01-05", "user.time": "2024-01-05T10:00:00"},
			harness.Result(result.Tasks[len(refusals)].Result).At("diff", "after", "config"))
		assert.NotContains(t, result.Output, "135724")
		assert.NotContains(t, result.Output, strconv.Itoa(0o135724))
		assert.ErrorContains(t, lab.LXD(t).TryQuery("GET", "/1.0/profiles/"+name, nil, nil), "404")
	})
}

func TestSafetyAnInventoryFilesAlteredNumberIsRefused(t *testing.T) {
	eachThatKnowsOrigins(t, func(t *testing.T, ansible lab.Ansible) {
		source := writeFile(t, filepath.Join(t.TempDir(), "lxd.yml"), "plugin: brisk.virt.lxd\nurl: unix:/nowhere\nproject: 010\n", 0o600)
		cmd := harness.AnsibleCommand(t, ansible, "ansible-inventory", "-i", source, "--graph")
		cmd.Env = append(cmd.Env, "ANSIBLE_COLLECTIONS_PATH="+harness.Install(t, ansible))
		said, _ := harness.Output(t, cmd)
		assert.Contains(t, strings.Join(strings.Fields(said), " "), "project: YAML reads a number with a leading zero")
	})
}

func TestSafetyAnInventoryFilesMistypedSecretIsNotShown(t *testing.T) {
	upToTheNewest(t, func(t *testing.T, ansible lab.Ansible) {
		for written, phrase := range map[string]string{"{hunter2}": "takes text", "[hunter2]": "takes text", `"{{ hunter2 }}"`: "cannot be evaluated"} {
			source := writeFile(t, filepath.Join(t.TempDir(), "lxd.yml"), "plugin: brisk.virt.lxd\nurl: unix:/nowhere\ntrust_token: "+written+"\n", 0o600)
			cmd := harness.AnsibleCommand(t, ansible, "ansible-inventory", "-i", source, "--graph", "-vvv")
			cmd.Env = append(cmd.Env, "ANSIBLE_COLLECTIONS_PATH="+harness.Install(t, ansible))
			said, _ := harness.Output(t, cmd)
			assert.Contains(t, strings.Join(strings.Fields(said), " "), "trust_token "+phrase)
			assert.NotContains(t, said, "hunter2")
		}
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
