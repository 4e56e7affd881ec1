package inside_test

import (
	"encoding/json"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/canonical/lxd/shared"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/brisk-virt/brisk.virt/tests/faults"
	"github.com/brisk-virt/brisk.virt/tests/harness"
	"github.com/brisk-virt/brisk.virt/tests/lab"
)

// withDockerBridge waits for the guest's address, returns it, and adds an interface whose name sorts first.
func (g guest) withDockerBridge() string {
	return strings.TrimSpace(g.sh(`until ip -4 -o address show eth0 | grep -q inet; do usleep 50000; done
		ip link add docker0 type bridge; ip address add 172.17.0.1/16 dev docker0; ip link set docker0 up
		ip -4 -o address show eth0 | sed 's,.*inet \([0-9.]*\)/.*,\1,'`))
}

func TestLXDInventoryIsADropIn(t *testing.T) {
	onlyOnce(t)
	s := site{lab.LXD(t), t}
	project := s.project()
	address := s.create(project, "web", args{"config": args{"image.release": "Stable"}}).start().withDockerBridge()
	s.create(project, "db", nil)
	by := func(kind string, attribute any) args { return args{"type": kind, "attribute": attribute} }
	l := lister{t, lab.CurrentAnsible(t), s.Env()}
	ours, theirs := l.both("community.general.lxd", args{"url": s.URL(), "project": project, "groupby": args{
		"os": by("os", "BusyBox"), "release": by("release", "stable"), "pattern": by("pattern", "^w"), "profile": by("profile", "default"),
		"range": by("network_range", "10.77.0.0/24"), "vms": by("type", "virtual-machine"), "project": by("project", project), "vlan": by("vlanid", 7),
	}})
	assert.Equal(t, "local", theirs.hosts["db"]["ansible_connection"])
	theirs.hosts["db"]["ansible_connection"] = "brisk.virt.lxd"
	ours.sameAs(t, theirs)
	assert.Equal(t, address, ours.hosts["web"]["ansible_host"])
	assert.Empty(t, ours.said)

	assert.Contains(t, l.try(source(t, "brisk.virt.lxd", args{"project": "typo"})).said, `project "typo" does not exist`)
}

func TestIncusInventoryIsADropIn(t *testing.T) {
	t.Parallel()
	s := site{lab.Incus(t), t}
	shop, other := s.project(), s.project()
	address := s.create(shop, "web", args{"config": args{"user.role": "front"}}).start().withDockerBridge()
	s.create(shop, "db", args{"description": "Orders"})
	s.create(other, "web", nil)
	l := lister{t, lab.CurrentAnsible(t), s.Env()}
	options := args{
		"remotes": []string{"local:" + shop, "local:" + other}, "host_domain": "example.org",
		"compose": args{"kind": "ansible_incus_type"}, "keyed_groups": []args{{"key": "ansible_incus_status", "prefix": "is"}},
	}
	ours, theirs := l.both("community.general.incus", options)
	ours.sameAs(t, theirs)
	assert.Equal(t, address, ours.hosts["web."+shop+".local.example.org"]["ansible_host"])

	short := l.list(source(t, "brisk.virt.incus", args{"remotes": []string{"local:" + shop, "local:" + other, "nowhere"}, "host_fqdn": false}))
	assert.ElementsMatch(t, []string{"db", "web." + shop + ".local", "web." + other + ".local"}, short.names())
	assert.Contains(t, short.said, `lacks the instances of remote "nowhere"`)

	if testing.Short() {
		return
	}
	for _, filters := range [][]string{{"status=running"}, {"w"}, {"d.*", "type=container"}, {"user.role=front"}, {"ipv4=10.77.0.0/24"}} {
		options["filters"] = filters
		ours, theirs := l.both("community.general.incus", options)
		ours.sameAs(t, theirs)
	}
}

func TestInventoryKeepsTextAndSecrets(t *testing.T) {
	eachAnsible(t, func(t *testing.T, ansible lab.Ansible) {
		const template = "{{ 6 * 7 }}"
		s, secret, cache := site{lab.Incus(t), t}, faults.KnownBytes(), t.TempDir()
		g := s.create(s.project(), unique("c"), args{"description": template, "config": args{
			"user.note": template, "environment.DSN": secret, "user.repository": "https://me:" + secret + "@example.org/",
		}}).start()
		file := source(t, "brisk.virt.incus", args{
			"url": "{{ lookup('env', 'SERVER') }}", "project": g.project, "host_fqdn": false, "connection": "api", "trust_password": secret,
			"compose": args{"copied": "ansible_incus_description ~ '!'"}, "host_filters": []string{"ansible_incus_status == 'Running'"},
			"cache": true, "cache_plugin": "jsonfile", "cache_connection": cache,
		})
		env := []string{"SERVER=" + s.URL()}
		result := play(t, harness.Play{Ansible: ansible, Env: env, Args: []string{"-i", file}, Text: `
- hosts: all:!localhost
  gather_facts: false
  tasks:
    - {name: inside, raw: hostname}
    - {name: text, debug: {msg: "{{ ansible_incus_description }} {{ ansible_incus_config['user.note'] }} {{ copied }}"}}
`})
		assert.Equal(t, g.name+"\n", result.Task(t, "inside")["stdout"])
		assert.Equal(t, template+" "+template+" "+template+"!", result.Task(t, "text")["msg"])

		files, err := filepath.Glob(cache + "/*")
		require.NoError(t, err)
		require.Len(t, files, 1)
		cached, err := os.ReadFile(files[0])
		require.NoError(t, err)
		assert.Contains(t, string(cached), "environment.DSN")
		assert.NotContains(t, string(cached), secret)

		g.stop()
		assert.Equal(t, []string{g.name}, lister{t, ansible, env}.list(file).names(), "the cache is not used")
		assert.Empty(t, lister{t, ansible, []string{"SERVER=" + s.Socket}}.list(file).names(), "the cache outlasts a change of the options")
	})
}

func TestInventoryOfAllProjectsAndTwoServers(t *testing.T) {
	onlyOnce(t)
	first, second := site{lab.LXD(t), t}, site{lab.Incus(t), t}
	name, project := unique("twin"), first.project()
	first.create("default", name, nil)
	first.create(project, name, nil)
	second.create("default", name, nil)
	of := func(s site) string {
		return source(t, "brisk.virt.lxd", args{"url": s.URL(), "all_projects": true, "filters": []string{"ansible_lxd_host == '" + name + "'"}})
	}
	found := lister{t, lab.AnyAnsible(t), nil}.list(of(first), of(second), of(first))
	require.ElementsMatch(t, []string{name, name + "." + project, name + ".default"}, found.names())
	assert.Equal(t, first.URL(), found.hosts[name]["ansible_lxd_url"])
	assert.Equal(t, second.URL(), found.hosts[name+".default"]["ansible_lxd_url"])
}

func TestInstancesInNoGroupStayApartFromGroupsOfTheirName(t *testing.T) {
	eachAnsible(t, func(t *testing.T, ansible lab.Ansible) {
		s := anySite(t)
		project := s.project()
		for _, name := range []string{"web", "all"} {
			s.create(project, name, args{"source": args{"type": "none"}})
		}
		found := lister{t, ansible, nil}.list(writeFile(t, "static.ini", "[web]\nforeign\n"), source(t, "brisk.virt.lxd", args{"url": s.URL(), "project": project}))
		assert.Equal(t, []string{"all." + project, "web"}, found.members["ungrouped"])
		assert.Equal(t, found.members["ungrouped"], found.groups["ungrouped"])
	})
}

func TestInventoryConnectionAndFilesOverHTTPS(t *testing.T) {
	lab.Slow(t)
	t.Parallel()
	s := site{lab.Incus(t), t}
	g, dir := s.create(s.project(), unique("c"), nil).start(), t.TempDir()
	url, serverCert := s.HTTPS(t)
	require.NoError(t, shared.GenCert(dir+"/client.crt", dir+"/client.key", true, shared.CertOptions{}))
	token := strings.TrimSpace(s.CLI(t, "config", "trust", "add", "--quiet", unique("client")))
	file := source(t, "brisk.virt.lxd", args{"url": url, "client_cert": dir + "/client.crt", "trust_token": token, "project": g.project, "connection": "{{ 'API' | lower }}"})
	result := play(t, harness.Play{Args: []string{"-i", file}, Text: `[{hosts: "all:!localhost", gather_facts: false, tasks: [{name: inside, raw: hostname}]}]`})
	assert.Equal(t, g.name+"\n", result.Task(t, "inside")["stdout"])

	harness.Converges(t, g.task("file", args{
		"url": url, "client_cert": dir + "/client.crt", "server_cert": serverCert, "project": g.project, "dest": "/mnt/it", "content": "x",
	}), g.tree("/mnt"))
}

// Virtual machines cannot run in the lab, so a fake server lists two and never answers for their state.
func TestSilentAgentsCostOneWarning(t *testing.T) {
	onlyOnce(t)
	machine := func(name string) args {
		return args{"name": name, "type": "virtual-machine", "status": "Running", "status_code": 103}
	}
	socket := filepath.Join(lab.SharedDir(t, "silent"), "socket")
	listener, err := net.Listen("unix", socket)
	require.NoError(t, err)
	server := &httptest.Server{Listener: listener, Config: &http.Server{ReadHeaderTimeout: time.Minute}}
	server.Config.Handler = http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path != "/1.0/instances" {
			<-r.Context().Done()
			return
		}
		_ = json.NewEncoder(w).Encode(args{"type": "sync", "metadata": []args{machine("one"), machine("two")}})
	})
	server.Start()
	t.Cleanup(server.Close)

	options := args{"url": "unix:" + socket, "all_projects": true, "type_filter": "both", "agent_timeout": 1}
	found := lister{t, lab.AnyAnsible(t), nil}.list(source(t, "brisk.virt.lxd", options))
	assert.Equal(t, []string{"one", "two"}, found.names())
	assert.Equal(t, "brisk.virt.lxd", found.hosts["one"]["ansible_connection"])
	assert.Equal(t, 1, strings.Count(found.said, "[WARNING]"), found.said)
	assert.Contains(t, found.said, "raise agent_timeout")
}
