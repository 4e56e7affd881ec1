package inside_test

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/brisk-virt/brisk.virt/tests/harness"
	"github.com/brisk-virt/brisk.virt/tests/lab"
)

// hostLine is the guest in an inventory, with the variables of the Python plugins.
func (g guest) hostLine(alias, more string) string {
	return fmt.Sprintf("%s ansible_connection=brisk.virt.%s ansible_%[2]s_host=%s.example.org ansible_%[2]s_project=%[4]s %s\n", alias, g.Kind, g.name, g.project, more)
}

// transferAction stands in for copy and fetch, which need Python in the guest.
const transferAction = `from ansible.plugins.action import ActionBase
class ActionModule(ActionBase):
    def run(self, tmp=None, task_vars=None):
        there, sent, back = (self._task.args[name] for name in ("there", "sent", "back"))
        self._connection.put_file(sent, there)
        self._connection.fetch_file(there, back)
        data = open(sent, "rb").read()
        code, output, errors = self._connection.exec_command("tee /tmp/copy; cat /tmp/copy >&2", in_data=data, sudoable=False)
        return {"exact": [code, output == data, errors == data]}
`

const connectionPlay = `
- hosts: guest
  gather_facts: false
  tasks:
    - {name: streams, raw: "echo out; echo 'Error: Instance is not running' >&2; exit 127", ignore_errors: true}
    - {name: killed, raw: "kill -9 $$", ignore_errors: true}
    - {name: user, raw: "echo $(id -u) $PWD", remote_user: app}
    - {name: become, raw: id -u, become: true, become_method: su, become_user: app}
    - {name: binary, transfer: {there: "/tmp/it's here", sent: "{{ sent }}", back: "{{ back }}"}}
    - {name: denied, transfer: {there: /etc/passwd, sent: "{{ sent }}", back: "{{ back }}"}, remote_user: app, ignore_errors: true}
    - {name: cutter, raw: "printf '#!/bin/sh\\n/bin/sh \"$@\" | head -c 1000\\n' >/tmp/cutter; chmod +x /tmp/cutter"}
    - {name: cut, transfer: {there: /tmp/cut, sent: "{{ sent }}", back: "{{ back }}"}, ignore_errors: true,
       vars: {ansible_lxd_executable: /tmp/cutter, ansible_incus_executable: /tmp/cutter}}
    - {name: ours, brisk.virt.lxd_info: {url: "unix:/mnt/none"}, ignore_errors: true}
    - {name: blank, raw: "true", vars: {ansible_lxd_url: "", ansible_incus_url: ""}, ignore_errors: true}
    - {name: lost, raw: "touch /mnt/waiting; sleep 600", ignore_unreachable: true}
    - {name: down, raw: "true", ignore_unreachable: true, vars: {ansible_lxd_host: down, ansible_incus_host: down}}
    - {name: gone, raw: "true", ignore_unreachable: true, vars: {ansible_lxd_host: gone, ansible_incus_host: gone}}
`

func TestConnection(t *testing.T) {
	eachAnsible(t, func(t *testing.T, ansible lab.Ansible) {
		for _, kind := range lab.Kinds(t) {
			s := siteOf(t, kind)
			g := s.create(s.project(), unique("c"), nil).start().addUser()
			s.create(g.project, "down", nil)
			stopped := make(chan error, 1)
			go func() {
				// This fails only if the play never gets that far, and the guest is deleted.
				_ = g.Command("exec", "--project", g.project, g.name, "--", "sh", "-c", "until [ -e /mnt/waiting ]; do usleep 200000; done").Run()
				stopped <- g.TryQuery("PUT", g.path("/state"), args{"action": "stop", "force": true}, nil)
			}()
			data, back := randomBytes(5<<20), filepath.Join(t.TempDir(), "back")
			result := play(t, harness.Play{
				Ansible: ansible, Text: connectionPlay, Inventory: g.hostLine("guest", ""), Vars: args{"sent": writeFile(t, "sent", data), "back": back},
				Env: append(s.Env(), "ANSIBLE_ACTION_PLUGINS="+filepath.Dir(writeFile(t, "transfer.py", transferAction))),
			})
			require.NoError(t, <-stopped)

			assert.Subset(t, result.Task(t, "streams"), args{"rc": 127.0, "stdout": "out\n", "stderr": "Error: Instance is not running\n"})
			assert.Equal(t, 137.0, result.Task(t, "killed")["rc"])
			assert.Equal(t, "1000 /home/app\n", result.Task(t, "user")["stdout"])
			assert.Equal(t, "1000\n", result.Task(t, "become")["stdout"])
			assert.Equal(t, []any{0.0, true, true}, result.Task(t, "binary")["exact"])
			fetched, err := os.ReadFile(back)
			require.NoError(t, err)
			assert.True(t, string(fetched) == data, "the file came back changed")
			assert.Regexp(t, "cannot read /tmp/cut .*only a part arrived", result.Task(t, "cut")["msg"])
			assert.Contains(t, result.Task(t, "denied")["msg"], "Permission denied")
			assert.Contains(t, result.Task(t, "ours")["msg"], "unix:/mnt/none: the socket does not exist", "our module did not run in the container")
			assert.Contains(t, result.Task(t, "blank")["msg"], "_url is blank")
			for task, phrase := range map[string]string{"lost": g.name, "down": "is stopped", "gone": "does not exist"} {
				assert.Equal(t, true, result.Task(t, task)["unreachable"], "%s: %v", task, result.Task(t, task))
				assert.Contains(t, result.Task(t, task)["msg"], phrase)
			}
		}
	})
}

// passwordSudo asks for a password as sudo -S does, and then runs the command.
const passwordSudo = `#!/bin/sh
while [ "$1" != -u ]; do [ "$1" = -p ] && prompt=$2; shift; done
shift 2
while printf %s "$prompt" >&2 && read -r word; do [ "$word" = "s3 cret" ] && exec "$@"; echo "Sorry, try again." >&2; done
exit 1
`

func TestBecomeWithAPassword(t *testing.T) {
	eachAnsible(t, func(t *testing.T, ansible lab.Ansible) {
		g := anySite(t).running().addUser()
		g.task("file", args{"dest": "/bin/sudo", "content": passwordSudo, "mode": "0755"}).Start(t).Result(t)
		result := play(t, harness.Play{Ansible: ansible, Inventory: g.hostLine("guest", "ansible_user=app ansible_"+g.Kind+"_url="+g.URL()), Text: `
- hosts: guest
  gather_facts: false
  become: true
  tasks:
    - {name: right, raw: "cat; echo done", vars: {ansible_become_password: s3 cret}}
    - {name: wrong, raw: "true", vars: {ansible_become_password: other}, ignore_errors: true}
`})
		assert.Subset(t, result.Task(t, "right"), args{"stdout": "done\n", "stderr": ""})
		assert.Contains(t, result.Task(t, "wrong")["msg"], "Incorrect sudo password")
	})
}

// overSSH returns the environment in which ssh://far leads to the server, whose socket the login's profile names.
func overSSH(t *testing.T, server *lab.Server) (host *lab.SSHHost, env []string) {
	host = lab.SSH(t)
	profile := "export " + strings.Join(server.Env(), " ") + "\necho Welcome\n"
	require.NoError(t, os.WriteFile(filepath.Join(host.Home, ".bashrc"), []byte(profile), 0o600))
	// The wrapper notes each control socket, so that no tunnel outlives the test.
	controls := filepath.Join(t.TempDir(), "controls")
	wrapper := writeFile(t, "ssh", fmt.Sprintf("#!/bin/sh\nfor word; do case $word in *.ssh) echo $word >>%s;; esac; done\nexec %s -F %s \"$@\"\n",
		controls, lab.Program("ssh"), host.Config))
	t.Cleanup(func() {
		sockets, _ := os.ReadFile(controls)
		for socket := range strings.FieldsSeq(string(sockets)) {
			_ = exec.Command(lab.Program("ssh"), "-F", os.DevNull, "-S", socket, "-O", "exit", "far").Run() // most are named twice
			_ = os.Remove(strings.TrimSuffix(socket, ".ssh") + ".api")
		}
	})
	return host, []string{"PATH=" + filepath.Dir(wrapper) + ":" + os.Getenv("PATH")}
}

func TestModulesOverSSH(t *testing.T) {
	onBoth(t, func(t *testing.T, s site) {
		g := s.running()
		host, env := overSSH(t, s.Server)
		through := func(task harness.Task, url string) harness.Task {
			task.Env = env
			return task.With(args{"url": url})
		}
		write := through(g.task("file", args{"dest": "/mnt/it", "content": "far"}), "ssh://root@far"+s.Socket)
		assert.True(t, write.Start(t).Result(t).Changed())
		assert.False(t, write.Start(t).Result(t).Changed())
		log, err := os.ReadFile(host.LogPath)
		require.NoError(t, err)
		assert.Equal(t, 1, strings.Count(string(log), "Accepted publickey"), "tasks do not share a login")

		read := g.task("exec", args{"cmd": "cat /mnt/it"})
		assert.Equal(t, "far", through(read, "ssh://far").OK(t)["stdout"])
		through(read, "ssh://far"+s.Dir+"/none").Fails(t, "that host has no "+s.Dir+"/none")
		through(read, "ssh://nosuchuser@far"+s.Socket).Fails(t, "Permission denied", "without a prompt")
		assert.NotContains(t, through(read, "ssh://root:hunter22@far").Fails(t, "cannot hold a password").String(), "hunter22")
	})
}

func TestExample(t *testing.T) {
	lab.Slow(t)
	t.Parallel()
	for kind, ansible := range map[string]lab.Ansible{lab.KindLXD: lab.AnyAnsible(t), lab.KindIncus: lab.NewestAnsible(t)} {
		t.Run(kind, func(t *testing.T) {
			t.Parallel()
			server := lab.NewServer(t, kind, lab.Options{})
			server.ImportCloudInit(t)
			env := server.Env()
			if kind == lab.KindIncus {
				_, env = overSSH(t, server)
				env = append(env, "LXD_URL=ssh://root@far"+server.Socket)
			}
			example := harness.Play{
				Ansible: ansible, File: "examples/lxd/inside/site.yml", Env: append(env, "ANSIBLE_COLLECTIONS_SCAN_SYS_PATH=false"),
				Args: []string{"-i", filepath.Join(lab.Root(), "examples/lxd/inside/shop.lxd.yml")},
				Vars: args{"debian_image": "cloud-init", "busybox_image": "busybox"},
			}
			assert.Equal(t, 5, play(t, example).Changed)
			assert.Zero(t, play(t, example).Changed)
			s := site{server, t}
			assert.Equal(t, "name = shop-app\npeers = shop-app, shop-edge\n", guest{s, "shop-app", "default"}.sh("cat /etc/shop.conf"))
			assert.Equal(t, "name = shop-edge\npeers = shop-app, shop-edge\n", guest{s, "shop-edge", "default"}.sh("cat /etc/shop.conf; test -d /var/lib/shop"))

			guest{s, "shop-app", "default"}.sh("useradd --create-home --uid 1000 --non-unique app")
			example.File, example.Text, example.Vars = "", pythonPlay, args{"back": filepath.Join(t.TempDir(), "back")}
			play(t, example)
		})
	}
}

// pythonPlay uses the features of Ansible that the example does not.
const pythonPlay = `
- hosts: shop-app
  gather_facts: false
  vars: {ansible_python_interpreter: /usr/bin/python3}
  tasks:
    - {copy: {dest: /home/app/mine, content: mine}, remote_user: app, register: copied, vars: {ansible_pipelining: false}}
    - {fetch: {src: /home/app/mine, dest: "{{ back }}", flat: true}}
    - {command: id -u, become: true, become_method: su, become_user: app, register: became}
    - {command: head -n1 /etc/shop.conf, async: 300, poll: 1, register: background}
    - {raw: hostname, delegate_to: shop-edge, register: delegated}
    - assert:
        that:
          - copied.uid == 1000 and lookup('file', back) == 'mine'
          - became.stdout == '1000'
          - background.stdout == 'name = shop-app'
          - delegated.stdout_lines == ['shop-edge']
`
