package domainxml

import (
	"testing"

	"github.com/beevik/etree"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/brisk-virt/brisk.virt/pkg/libvirt/xmldef"
)

func domain(t *testing.T, inside string) *etree.Element {
	root, err := xmldef.Parse("<domain>"+inside+"</domain>", "domain")
	require.NoError(t, err)
	return root
}

func TestMACsFollowAliasesBeforeNetworks(t *testing.T) {
	stored := domain(t, `<devices>
		<interface type='network'><mac address='52:54:00:00:00:01'/><source network='a'/></interface>
		<interface type='network'><mac address='52:54:00:00:00:02'/><source network='a'/><alias name='ua-x'/></interface>
		<interface type='network'><mac address='52:54:00:00:00:03'/><source network='a'/></interface></devices>`)
	definition, _, err := Reconcile(stored, domain(t, `<devices>
		<interface type='network'><source network='a'/></interface>
		<interface type='network'><source network='b'/><alias name='ua-x'/></interface>
		<interface type='network'><mac address='52:54:0:0:0:1'/><source network='c'/></interface></devices>`))
	require.NoError(t, err)
	var macs []string
	for _, nic := range definition.FindElements("devices/interface") {
		macs = append(macs, xmldef.Attr(nic, "mac", "address"))
	}
	assert.Equal(t, []string{"52:54:00:00:00:03", "52:54:00:00:00:02", "52:54:00:00:00:01"}, macs)
}

func TestUEFIGuestKeepsItsVariableStore(t *testing.T) {
	stored := domain(t, `<os firmware='efi'><type>hvm</type><firmware><feature enabled='no' name='secure-boot'/></firmware>
		<loader readonly='yes' type='pflash'>/code.fd</loader><nvram template='/vars.fd'>/web_VARS.fd</nvram></os>`)
	definition, changes, err := Reconcile(stored, domain(t, `<os firmware='efi'><type>hvm</type></os>`))
	require.NoError(t, err)
	assert.Empty(t, changes)
	assert.Equal(t, "/web_VARS.fd", text(definition, "os/nvram"))

	definition, changes, err = Reconcile(stored, domain(t, `<os><type>hvm</type></os>`))
	require.NoError(t, err)
	assert.NotEmpty(t, changes)
	assert.Empty(t, text(definition, "os/nvram"))
}

func FuzzReconcileLeavesTheWishAlone(f *testing.F) {
	f.Add(`<domain><memory unit='G'>1</memory><os><type machine='q35'/></os><devices><console/><disk><target dev='v'/></disk>` +
		`<interface><mac address='1'/></interface><graphics listen='::'/><controller type='pci'/></devices></domain>`)
	f.Fuzz(func(t *testing.T, xml string) {
		wish, err := xmldef.Parse(xml, "domain")
		if err != nil {
			return
		}
		definition, _, err := Reconcile(nil, wish)
		require.NoError(t, err)
		require.Equal(t, xmldef.Format(wish), xmldef.Format(definition))
		_, _, _ = Reconcile(definition, wish)
		running := Running{Live: definition, Stored: definition}
		running.Pending(wish)
		running.CarrySlots(wish.Copy())
		require.Equal(t, xmldef.Format(definition), xmldef.Format(wish))
	})
}

func TestDefaultDevicesFollowTheBoard(t *testing.T) {
	for board, defaults := range map[string][2]string{
		"arch='x86_64' machine='pc'": {"rtl8139", "cirrus"}, "arch='aarch64' machine='virt-9.0'": {"virtio", "virtio"},
		"arch='riscv64' machine='virt'": {"virtio", "virtio"}, "arch='s390x' machine='s390-ccw-virtio'": {"virtio", "virtio"},
		"arch='ppc64le' machine='pseries'": {"rtl8139", "vga"},
	} {
		stored := func(nic, video string) *etree.Element {
			return domain(t, `<os><type `+board+`>hvm</type></os><devices><graphics type='vnc'/><video><model type='`+video+`'/></video>
				<interface type='user'><mac address='52:54:00:00:00:01'/><model type='`+nic+`'/></interface></devices>`)
		}
		wish := domain(t, `<os><type>hvm</type></os><devices><graphics type='vnc'/><interface type='user'/></devices>`)
		_, changes, err := Reconcile(stored(defaults[0], defaults[1]), wish)
		require.NoError(t, err)
		assert.Empty(t, changes, board)
		_, changes, err = Reconcile(stored("e1000", "qxl"), wish)
		require.NoError(t, err)
		assert.Len(t, changes, 2, board)
	}
}
