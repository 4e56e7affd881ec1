package network

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/brisk-virt/brisk.virt/pkg/libvirt/xmldef"
)

var newest = xmldef.Version(99, 0, 0)

func dumpOf(t testing.TB, children string) *Dump {
	dump, err := parseDump("<network><name>a</name><uuid>u</uuid>" + children + "</network>")
	require.NoError(t, err)
	return dump
}

func TestSameMeaning(t *testing.T) {
	lease := func(attributes string) string {
		return "<ip address='10.0.0.1'><dhcp><host name='a' ip='10.0.0.2'><lease " + attributes + "/></host></dhcp></ip>"
	}
	for a, b := range map[string]string{
		`<ip address='10.0.0.1' netmask='255.255.240.0'/>`: `<ip family='ipv4' address='10.0.0.01' prefix='20'/>`,
		`<ip address='172.16.0.1'/>`:                       `<ip address='172.16.0.1' prefix='16'/>`,
		`<route address='0.0.0.0' gateway='10.0.0.2'/>`:    `<route address='0.0.0.0' netmask='0.0.0.0' gateway='10.0.0.2' metric='1'/>`,
		`<forward mode='hostdev'><pf dev='a'/></forward>`:  `<forward mode='hostdev'><pf dev='a'/><address type='pci' bus='0x3'/></forward>`,
		`<forward mode='none' dev='a'/><bridge stp='no'/>`: `<domain localOnly='yes'/>`,
		lease(`expiry='120'`):                              lease(`expiry='7200' unit='seconds'`),
		lease(`expiry='0'`):                                lease(`expiry='0' unit='hours'`),
	} {
		assert.Empty(t, xmldef.Changes(dumpOf(t, a).node, dumpOf(t, b).node), a)
	}
}

func TestAnInterfaceInUseWaitsForARestart(t *testing.T) {
	want := dumpOf(t, `<forward mode='passthrough' dev='b'/>`).node
	const pool = `<forward mode='passthrough'><interface dev='a' %s/><interface dev='b'/></forward>`
	assert.True(t, planPatch(dumpOf(t, fmt.Sprintf(pool, "")), want).complete)
	assert.Equal(t, patch{}, planPatch(dumpOf(t, fmt.Sprintf(pool, "connections='1'")), want))
}

func TestReservationsFollowARenumberedSubnet(t *testing.T) {
	have := dumpOf(t, `<ip address='10.0.0.1' prefix='24'><dhcp><host name='a' ip='10.0.0.2'/></dhcp></ip>`)
	wish := dumpOf(t, `<ip address='10.9.0.1' prefix='24'/><ip address='10.0.0.254' prefix='24'/>`).node.Source
	want := makeTarget(wish, newest, []*Dump{have}, have)
	assert.Equal(t, "a", want.node.All("ip")[1].Child("dhcp", "host").Attr("name"))
}

// The test counts allocations, because time cannot be measured reliably on a busy machine.
func TestWorkGrowsLinearlyWithTheReservations(t *testing.T) {
	work := func(count int) float64 {
		var hosts strings.Builder
		for i := range count {
			fmt.Fprintf(&hosts, "<host name='h%d' ip='10.0.%d.%d'/>", i, i/250, i%250)
		}
		const subnet = "<ip address='10.0.0.1' prefix='16'><dhcp>%s</dhcp></ip>"
		have, wish := dumpOf(t, fmt.Sprintf(subnet, &hosts)), dumpOf(t, fmt.Sprintf(subnet, "<host name='h1' ip='10.0.99.1'/>"))
		return testing.AllocsPerRun(1, func() {
			require.Len(t, planPatch(have, makeTarget(wish.node.Source, newest, []*Dump{have}, have).node).updates, 2)
		})
	}
	assert.Less(t, work(2000), 11*work(200))
}

// FuzzTarget compares any two definitions.
func FuzzTarget(f *testing.F) {
	files, err := filepath.Glob("testdata/netxml/*.xml")
	require.NoError(f, err)
	previous := "<network/>"
	for _, file := range files {
		text, err := os.ReadFile(file)
		require.NoError(f, err)
		f.Add(previous, string(text))
		f.Add(string(text), string(text))
		previous = string(text)
	}
	f.Fuzz(func(t *testing.T, stored, given string) {
		have, err := parseDump(stored)
		wish, wishErr := xmldef.Parse(given, "network")
		if err != nil || wishErr != nil {
			return
		}
		want := makeTarget(wish, newest, []*Dump{have}, have)
		if planned := planPatch(have, want.node); planned.complete && len(planned.updates) > 0 {
			assert.NotEmpty(t, planned.changes, "updates must show in the diff")
		}
		sent, err := xmldef.Parse(xmldef.Format(want.node.Source), "network")
		require.NoError(t, err)
		accepted, _ := rules().ReadWish(sent, newest, have.node)
		assert.Empty(t, xmldef.Changes(want.node, accepted), "the XML that is sent means something else")
	})
}
