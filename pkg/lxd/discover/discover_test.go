package discover

import (
	"encoding/json"
	"testing"

	"github.com/canonical/lxd/shared/api"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/brisk-virt/brisk.virt/pkg/lxd"
	"github.com/brisk-virt/brisk.virt/pkg/module"
)

// machine is a cluster's virtual machine that has renamed its NIC, and runs Docker and WireGuard.
func machine(own ...string) *guest {
	link := func(mac string, addresses ...string) (link api.InstanceStateNetwork) {
		for _, address := range addresses {
			link.Addresses = append(link.Addresses, api.InstanceStateNetworkAddress{Address: address, Scope: "global"})
		}
		link.Hwaddr = mac
		return link
	}
	return &guest{
		Instance: api.Instance{
			Name: "vm", Location: "one", StatusCode: api.Running, Config: map[string]string{"volatile.eth0.hwaddr": "00:16:3e:00:00:0a"},
			ExpandedDevices: map[string]map[string]string{"eth0": {"type": "nic"}},
		},
		links: map[string]api.InstanceStateNetwork{
			"docker0": link("02:42:00:00:00:01", "172.17.0.1"), "enp5s0": link("00:16:3E:00:00:0A", own...), "wg0": link("", "10.9.0.2"),
		},
	}
}

func TestAddressIsTheGuestsOwn(t *testing.T) {
	for _, c := range []struct {
		own               []string
		preferred, family string
		want              any
	}{
		{[]string{"fd42::5", "10.0.0.5"}, "", "inet", "10.0.0.5"},
		{[]string{"10.0.0.5", "fd42::5"}, "", "inet6", "fd42::5"},
		{[]string{"fd42::5"}, "", "inet", "fd42::5"},
		{[]string{"10.0.0.5"}, "wg", "inet", "10.9.0.2"},
		{[]string{"169.254.3.4"}, "", "inet", nil},
	} {
		s := &lxdSource{preferred: c.preferred, family: c.family}
		s.via, s.addressing.SetHost, s.connection = "ssh", true, lxd.Connection{Flavour: lxd.LXD, URL: "unix:/none", APITimeout: 1, OperationTimeout: 1}
		at, err := connect(t.Context(), new(module.Run), s.connection, "")
		require.NoError(t, err)
		vars := s.describe(at, machine(c.own...), nil, c.preferred != "").Vars
		assert.Equal(t, c.want, vars["ansible_host"])
		assert.Equal(t, c.want != nil, vars["ansible_connection"] == "ssh")
	}
}

func TestGroupBy(t *testing.T) {
	for _, c := range []struct {
		kind, attribute string
		want            bool
	}{{"location", "one", true}, {"location", "two", false}, {"vlanid", "7", true}, {"vlanid", "8", false}, {"network_range", "10.0.0.5", true},
		{"network_range", "10.0.0.0/255.255.255.0", true}, {"network_range", "10.0.0.0/255.255.255.252", false}, {"pattern", `\Z`, true}} {
		matches, err := newMatcher(c.kind, c.attribute)
		require.NoError(t, err)
		assert.Equal(t, c.want, matches(machine("10.0.0.5"), map[string]uint64{"lan": 7}), c)
	}
	for kind, attribute := range map[string]string{"colour": "red", "pattern": "(?!x)", "network_range": "10.0.0.0/33", "vlanid": "x", "os": ""} {
		_, err := newMatcher(kind, attribute)
		assert.Error(t, err, kind)
	}
}

func TestGroupByAsPeopleWriteIt(t *testing.T) {
	rules, err := parseGroupBy(map[string]any{"here": map[string]any{"type": "location", "attribute": "one\n"}})
	require.NoError(t, err)
	assert.True(t, rules[0].matches(machine("10.0.0.5"), nil))
	_, err = parseGroupBy(map[string]any{"kinetic": map[string]any{"type": "release", "attribute": json.Number("22.1")}})
	assert.ErrorContains(t, err, "quote it")
}

func TestAFiltersChoicesMayHaveSpaces(t *testing.T) {
	g := new(guest)
	g.Status = "Stopped"
	assert.True(t, pairFilter("status", "running, stopped")(g))
}

func TestFiltersMayShareALine(t *testing.T) {
	g := new(guest)
	g.Status, g.Type, g.Description = "Stopped", "container", "the web shop"
	for line, want := range map[string]bool{
		"status=stopped type=container": true, "status=stopped  type=virtual-machine": false, "description=the web shop status=stopped": true,
	} {
		all, err := parseFilters([]string{line})
		require.NoError(t, err)
		assert.Equal(t, want, all.pass(g), line)
	}
}

func TestARemoteWithoutANameIsRefused(t *testing.T) {
	_, err := (&incusSource{remotes: []string{"local", ""}}).List(t.Context(), nil)
	assert.ErrorContains(t, err, "an entry without a name")
}
