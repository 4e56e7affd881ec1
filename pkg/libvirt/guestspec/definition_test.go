package guestspec

import (
	"testing"

	"github.com/beevik/etree"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/brisk-virt/brisk.virt/pkg/argspec"
	"github.com/brisk-virt/brisk.virt/pkg/libvirt/xmldef"
)

type args = map[string]any

func parse(t *testing.T, text string) *etree.Element {
	root, err := xmldef.Parse(text, "domain", "capabilities")
	require.NoError(t, err)
	return root
}

func define(t *testing.T, options args, facts Facts) (*etree.Element, error) {
	var spec Spec
	_, err := argspec.Parse(spec.Spec(), "test", options)
	require.NoError(t, err)
	facts.XML = parse(t, "<domain><name>g</name></domain>")
	return spec.Definition(facts)
}

func TestDefaultsComeFromTheHost(t *testing.T) {
	host := parse(t, `<capabilities><host><cpu><arch>x86_64</arch></cpu></host>
		<guest><os_type>hvm</os_type><arch name='x86_64'><machine>pc</machine><machine>q35</machine><domain type='qemu'/><domain type='kvm'/></arch></guest>
		<guest><os_type>hvm</os_type><arch name='aarch64'><machine>virt</machine><domain type='qemu'/></arch></guest></capabilities>`)
	for arch, wanted := range map[string][]string{"": {"kvm", "q35", "host-passthrough", ""}, "aarch64": {"qemu", "virt", "maximum", "efi"}} {
		root, err := define(t, args{"arch": arch}, Facts{Capabilities: host})
		require.NoError(t, err)
		assert.Equal(t, wanted, []string{xmldef.Attr(root, ".", "type"), xmldef.Attr(root, "os/type", "machine"), xmldef.Attr(root, "cpu", "mode"), xmldef.Attr(root, "os", "firmware")})
	}
	_, err := define(t, args{"arch": "aarch64", "hypervisor": "kvm"}, Facts{Capabilities: host})
	assert.ErrorContains(t, err, "no KVM")
}

func TestPCIAddress(t *testing.T) {
	root, err := define(t, args{"host_devices": []any{args{"pci": " 3b:00.1"}}}, Facts{})
	require.NoError(t, err)
	assert.Equal(t, `<address domain="0x0" bus="0x3b" slot="0x00" function="0x1"/>`, xmldef.Format(root.FindElement("devices/hostdev[@type='pci']/source/address")))
}

func TestTargetsGoPastZ(t *testing.T) {
	assert.Equal(t, []string{"a", "z", "aa", "ba"}, []string{letters(0), letters(25), letters(26), letters(52)})
}

func TestFaultsNameTheirOption(t *testing.T) {
	disk, nic := args{"pool": "p", "volume": "v"}, args{"network": "n", "mac": "52:54:00:00:00:01"}
	for phrase, options := range map[string]args{
		"spec.max_memory: it is less":           {"memory": "2G", "max_memory": "1G"},
		"spec.vcpus: it must":                   {"vcpus": "0"},
		"spec.cpu: 1 sockets of 2 cores":        {"vcpus": "3", "cpu": args{"cores": "2"}},
		"spec.secure_boot":                      {"firmware": "bios", "secure_boot": true},
		"spec.disks[1]: an earlier entry":       {"disks": []any{disk, disk}},
		"spec.disks[0]: its pool, volume":       {"disks": []any{args{"pool": "p", "volume": ""}}},
		"spec.disks[0].path":                    {"disks": []any{args{"path": "web.qcow2"}}},
		"spec.cloud_init: no disk":              {"cloud_init": args{}},
		"spec.interfaces[0].mac":                {"interfaces": []any{args{"network": "n", "mac": "41135085296"}}},
		"spec.interfaces[1].mac: an earlier":    {"interfaces": []any{nic, nic}},
		"spec.graphics.password":                {"graphics": args{"password": "123456789"}},
		"spec.host_devices[0]: \"180.0\" is no": {"host_devices": []any{args{"pci": "180.0"}}},
	} {
		_, err := define(t, options, Facts{})
		assert.ErrorContains(t, err, phrase)
	}
}

func TestNullMetaDataTakesTheDefault(t *testing.T) {
	files, setsID, err := (&CloudInit{metaData: args{"instance-id": nil, "local-hostname": "www"}}).Files("web")
	require.NoError(t, err)
	assert.False(t, setsID)
	assert.Equal(t, "instance-id: web\nlocal-hostname: www\n", files["meta-data"])
}
