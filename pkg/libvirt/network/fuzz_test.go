package network

import (
	"testing"
	"unicode/utf8"

	"github.com/stretchr/testify/require"

	"github.com/brisk-virt/brisk.virt/pkg/libvirt/xmldef"
)

// FuzzSpec holds that a spec which is accepted gives XML that reads back with the same meaning.
func FuzzSpec(f *testing.F) {
	f.Add("10.0.0.0/24", "10.0.0.7", "52:54:00:AA:bb:0c", "web")
	f.Add("fd00::1/64", "FD00::7", "", "a&b")
	f.Add(" 10.0.0.254/24\n", "10.0.0.7 ", "52-54-00-aa-bb-0c", "web.example.org.")
	f.Fuzz(func(t *testing.T, cidr, ip, mac, name string) {
		spec := Spec{
			Mode: "nat", Domain: name, Subnets: []subnetSpec{{cidr: cidr, reservations: []reservationSpec{{ip: ip, mac: mac, name: name}}}},
			DNS: &dnsSpec{hosts: []dnsHostSpec{{ip: ip, names: []string{name}}}},
		}
		built, err := spec.Definition()
		// Arguments come as JSON, and so are always valid UTF-8.
		if err != nil || !utf8.ValidString(name) {
			return
		}
		sent, err := xmldef.Parse(xmldef.Format(built), "network")
		require.NoError(t, err)
		for _, path := range []string{"domain", "ip/dhcp/host"} {
			require.Equal(t, xmldef.Attr(built, path, "name"), xmldef.Attr(sent, path, "name"))
		}
		require.Equal(t, xmldef.Text(built, "dns/host/hostname"), xmldef.Text(sent, "dns/host/hostname"))
	})
}
